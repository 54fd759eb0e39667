"""Peaks over a threshold: from the curves of the excesses to those of all the values."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.data.peaks import Peaks
from estimand.distributions.curves import Curves, Indices, PerDraw, Transformed


def exceedances(curves: Curves, peaks: Peaks) -> Curves:
    """The curves of the larger of a value and the threshold, given those of the excesses.

    A single curve takes the observed frequency of peaks. Each of several draws has a frequency of
    its own, from the binomial or Poisson posterior under Jeffreys' prior.
    """
    count, others = peaks.count, peaks.sample.n - peaks.count
    shares, counts = np.full(1, peaks.share), np.full(1, float(count))
    if curves.draws > 1:
        rng = np.random.default_rng([curves.seed, 3])
        counts = rng.standard_gamma(count + 0.5, curves.draws)
        shares = counts / (
            counts + (rng.standard_gamma(others + 0.5, curves.draws) if others else 0)
        )
    return _Exceedances(curves, peaks, _Frequencies(shares, counts / count))


@dataclass(frozen=True)
class _Frequencies:
    shares: Floats
    """The share of the values that exceed the threshold, in each draw."""
    relative_rates: Floats
    """The rate of peaks in time, as a multiple of the observed one."""


class _Exceedances(Transformed):
    def __init__(self, excesses: Curves, peaks: Peaks, frequencies: _Frequencies) -> None:
        super().__init__(excesses)
        self.excesses, self.peaks, self.frequencies = excesses, peaks, frequencies
        self.origin = peaks.threshold

    def _excess(self, x: PerDraw) -> PerDraw:
        if np.min(x) < self.peaks.threshold and self.peaks.share < 1:
            raise InputError(
                f"this quantity depends on the values below the threshold "
                f"{self.peaks.threshold:g}, which are not modelled; lower the threshold, or leave "
                "it out"
            )
        return x - self.peaks.threshold

    @property
    def _hazard_so_far(self) -> Floats:
        """The cumulative hazard at the threshold."""
        self.peaks.require_known_share()
        return -np.log(self.frequencies.shares)

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        return self._hazard_so_far + self.excesses.cumulative_hazard(self._excess(x))

    def hazard_at(self, x: float) -> Floats:
        return self.excesses.hazard_at(float(self._excess(x)))

    def take(self, indices: Indices) -> Curves:
        own = _Frequencies(
            self.frequencies.shares[indices], self.frequencies.relative_rates[indices]
        )
        return _Exceedances(self.excesses.take(indices), self.peaks, own)

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        if not np.ndim(cumulative_hazard):
            self.peaks.require_above_threshold(math.exp(-cumulative_hazard) / self.peaks.share)
        return self._level(cumulative_hazard - self._hazard_so_far, self.peaks.threshold)

    def quantile(self, p: ArrayLike) -> Floats:
        """Under a draw that puts it below the threshold, it has no lower bound."""
        values = super().quantile(p)
        return np.where(values > self.peaks.threshold, values, -np.inf)

    def return_level(self, period: float, rate: float = 1.0) -> Floats:
        expected = self.peaks.expected_in(period, rate)
        if self.peaks.years is None:
            return super().return_level(period, rate)
        return self._level(np.log(expected * self.frequencies.relative_rates), -np.inf)

    def _level(self, cumulative_hazard: Floats, otherwise: float) -> Floats:
        """The value at a cumulative hazard of the excesses, if that is positive."""
        excess = self.excesses.value_at(np.maximum(cumulative_hazard, 1e-300))
        return np.where(cumulative_hazard > 0, self.peaks.threshold + excess, otherwise)

    def limited_mean(self, horizon: float, force: float) -> Floats:
        if force:
            raise InputError("a discount does not go with a threshold")
        self._excess(-math.inf)
        return self._area_up_to(horizon)

    def layer(self, lower: float, upper: float) -> Floats:
        self._excess(lower)
        return np.clip(self._area_up_to(upper) - self._area_up_to(lower), 0.0, upper - lower)

    def _area_up_to(self, horizon: float) -> Floats:
        above = self.excesses.limited_mean(max(horizon - self.peaks.threshold, 0.0), 0.0)
        return min(self.peaks.threshold, horizon) + np.exp(-self._hazard_so_far) * above

    def mean_excess(self, x: PerDraw) -> Floats:
        excess = self._excess(x)
        return self.excesses.mean_excess(np.maximum(excess, 0.0)) - np.minimum(excess, 0.0)

    def cured(self) -> Floats:
        return self.frequencies.shares * self.excesses.cured()
