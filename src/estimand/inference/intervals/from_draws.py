"""The posterior interval: order statistics of the target under drawn curves, and their floor."""

import math
from functools import cached_property

import numpy as np

from estimand.core.notes import Note
from estimand.core.parallel import Progress, silent
from estimand.data.sample import Floats
from estimand.inference.intervals.method import Bound, ByLimits


class FromDraws(ByLimits):
    """Order statistics keep a quantile and the distribution function inverse to each other.

    Under `average` and `select`, a limit is the outermost of the plausible families' own. Pooling
    the families by their weights would miss too often where a minor one is true.
    """

    interval = "posterior"

    @property
    def draws(self) -> int:
        return self.model.draws(self.strategy).curves.draws

    @cached_property
    def values(self) -> list[Floats]:
        """The target under each curve, for each of the rival sets of curves."""
        return [self.target.value(it) for it in self.model.draws(self.strategy).rivals]

    @cached_property
    def _ascending(self) -> list[Floats]:
        if self._rounds_outward:
            continuous = self.model.draws(self.strategy).curves.continuous()
            return [np.sort(self.target.value(continuous))]
        return [np.sort(values) for values in self.values]

    @cached_property
    def _rounds_outward(self) -> bool:
        """Whether it is a quantile of rounded values, whose limits go out to recordable ones."""
        is_rounded = self.strategy == "flexible" and self.model.recording.step > 0
        return is_rounded and self.target.quantile_share is not None

    def _as_recorded(self, value: float, sign: int) -> float:
        if not self._rounds_outward:
            return value
        recording = self.model.recording
        if sign >= 0 or recording.counts:
            return float(recording.round_up(value))
        below = float(recording.round_down(value))
        return below if recording.origin is None or below > recording.origin else value

    def value(self) -> float:
        if self.strategy != "flexible":
            return self._fitted_value()
        ascending = self._ascending[0]
        middle = (ascending.size - (self.target.direction > 0)) // 2
        return self._as_recorded(float(ascending[middle]), 0)

    def _outermost(self, share: float, sign: int) -> float:
        return sign * max(sign * order_statistic(it, share, sign) for it in self._ascending)

    def _posterior_limit(self, sign: int, alpha: float) -> float:
        return self._in_range(self._as_recorded(self._outermost(alpha, sign), sign))

    def _floor(self, sign: int, alpha: float) -> float:
        """The nonparametric limit at twice the error rate, but not beyond the life table.

        With sampling weights that limit is itself approximate, so it keeps the error rate.
        """
        data, target = self.model.nonparametric, self.target
        if self.strategy != "flexible" or data is None:
            return -sign * math.inf
        floor = data.floor(target, alpha / 2 if self.model.is_weighted else alpha, sign > 0)
        if sign == target.direction and (population := self.model.population(self.strategy)):
            return sign * min(sign * floor, sign * float(target.value(population)[0]))
        return floor

    def limit(self, sign: int, alpha: float) -> float:
        both = self._posterior_limit(sign, alpha), self._floor(sign, alpha)
        return self._in_range(max(both) if sign > 0 else min(both))

    def bound(self, sign: int, progress: Progress = silent) -> Bound:
        limit = self.limit(sign, self.alpha)
        if limit != self._posterior_limit(sign, self.alpha):
            rate = "" if self.model.is_weighted else " at twice the error rate"
            text = (
                f"The {'lower' if sign < 0 else 'upper'} limit is the nonparametric one{rate}, "
                "which lies farther out than the curve's own."
            )
            return Bound(limit, note=Note("floor", text))
        return Bound(limit, self._monte_carlo_error(sign))

    def _monte_carlo_error(self, sign: int) -> float:
        """Half the distance between the order statistics one standard error either way."""
        curves = self.model.draws(self.strategy).curves
        size, alpha = curves.draws + 1, self.alpha
        error = math.sqrt(alpha * (1 - alpha) / (size * curves.efficiency))
        near, far = (
            self._outermost(it, sign) for it in (alpha + error, max(alpha - error, 1 / size))
        )
        return abs(far - near) / 2 if math.isfinite(near) else 0.0


def order_statistic(ascending: Floats, share: float, sign: int) -> float:
    """The value with this share of the draws beyond it, at the lower (-1) or upper (1) end.

    A draw that has no value counts at both ends.
    """
    known = int(ascending.searchsorted(np.nan))
    rank = min(math.floor(share * (ascending.size + 1) + 1e-9), ascending.size)
    rank -= ascending.size - known
    return sign * math.inf if rank < 1 else float(ascending[rank - 1 if sign < 0 else known - rank])


def paired_independently(own: Floats, other: Floats) -> tuple[Floats, Floats]:
    """Two groups share a seed, and so the random numbers of a draw. Pairs lie far apart instead."""
    size = min(own.size, other.size)
    return own[:size], np.roll(other[:size], size // 2 + 1)
