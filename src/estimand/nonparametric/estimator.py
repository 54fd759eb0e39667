"""Estimates, limits and floors of any target, from the curve that suits the sample."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from estimand.core.notes import Note
from estimand.data.peaks import Peaks
from estimand.data.sample import Sample
from estimand.nonparametric import expectations, quantities, remaining
from estimand.nonparametric.quantities import Quantity, open_end
from estimand.nonparametric.steps import Steps
from estimand.targets import Target, check_target

_TRIALS = 1000  # for each peak: so many make a binomial count a Poisson one


class Nonparametric(Steps):
    """What a sample says about any target without a model."""

    def value(self, target: Target) -> float | None:
        """The estimate. None where the data do not reach the target or the curve is not unique."""
        return self.quantity(target).value()

    def limits(self, target: Target, alpha: float) -> tuple[float, float]:
        """Limits that each miss with probability at most about `alpha`. An open one is infinite."""
        quantity, (least, most) = self.quantity(target), target.range(False)
        return max(quantity.limit(alpha, False), least), min(quantity.limit(alpha, True), most)

    def floor(self, target: Target, alpha: float, upper: bool) -> float:
        """Under a limit whose own error rate is `alpha`. With no floor, the opposite infinity."""
        if 2 * alpha >= 1:
            return open_end(not upper)
        return self.quantity(target).floor(2 * alpha, upper)

    def why_no_value(self, target: Target) -> str:
        """A clause, for a target whose `value` is None."""
        return self.quantity(target).why_no_value()

    def notes(self, target: Target) -> tuple[Note, ...]:
        """What a reader of the estimate needs to know."""
        quantity = self.quantity(target)
        if quantity.value() is not None:
            return tuple(quantity.notes())
        text = f"There is no nonparametric estimate: {quantity.why_no_value()}."
        return Note("no-value", text), *quantity.notes()

    def quantity(self, target: Target) -> Quantity:
        return check_target(target).without_model(self)

    # The quantities among which a target chooses.

    def quantile(self, p: float) -> Quantity:
        return quantities.Quantile(self, p)

    def return_level(self, period: float, rate: float) -> Quantity:
        return self.quantile(1 - 1 / (period * rate))

    def probability(self, x: float, above: bool) -> Quantity:
        return quantities.Probability(self, x, above)

    def mean(self) -> Quantity:
        return expectations.Mean(self)

    def restricted_mean(self, horizon: float, force: float) -> Quantity:
        return expectations.RestrictedMean(self, horizon, force)

    def layer(self, lower: float, upper: float) -> Quantity:
        return expectations.Layer(self, lower, upper)

    def tail_mean(self, p: float) -> Quantity:
        return expectations.TailMean(self, p)

    def remaining(self, target: Target, age: float) -> Quantity:
        if ("survivors", age) not in self.derived:
            samples = remaining.remaining_samples(self.sample, age)
            made = {it: Nonparametric(it, positive=True) if it else None for it in samples}
            self.derived["survivors", age] = [made[sample] for sample in samples]
        return _RemainingLife(self, target, age, self.derived["survivors", age])

    def unknown(self, reason: str) -> Quantity:
        return quantities.Unknown(self, reason)


@dataclass(frozen=True)
class _RemainingLife(Quantity):
    target: Target
    age: float
    survivors: list[Nonparametric | None]
    """Of the remaining lives, as `remaining_samples` gives them."""

    def value(self) -> float | None:
        fit, other = self.survivors
        if fit is not other:
            masses = remaining.remaining_masses(self.steps.curve, self.age)
            fit = Nonparametric(masses) if masses else None
        return fit.value(self.target) if fit and not fit.conditional else None

    def limit(self, alpha: float, upper: bool) -> float:
        if not all(fit and not fit.conditional for fit in self.survivors):
            return open_end(upper)
        limits = [it.quantity(self.target).limit(alpha, upper) for it in set(self.survivors) if it]
        return max(limits) if upper else min(limits)

    def floor(self, alpha: float, upper: bool) -> float:
        fit = self.survivors[upper == (self.target.direction > 0)]
        if fit is None or fit.sample.right.all():
            return open_end(not upper)
        return fit.quantity(self.target).floor(alpha, upper)

    def why_no_value(self) -> str:
        return f"the data do not fix enough of the curve after {self.age:g}"

    def notes(self) -> Iterator[Note]:
        yield from ()


class NonparametricPeaks(Nonparametric):
    """All the values of a sample, whose peaks over a threshold may have a rate in time."""

    def __init__(self, peaks: Peaks) -> None:
        super().__init__(peaks.sample)
        self.peaks = peaks

    def return_level(self, period: float, rate: float) -> Quantity:
        expected = self.peaks.expected_in(period, rate)
        if self.peaks.years is None:
            return super().return_level(period, rate)
        exceeding = 1 / (expected * (_TRIALS + 1))
        return quantities.Quantile(self._poisson_process, 1 - exceeding, self.peaks.threshold)

    @cached_property
    def _poisson_process(self) -> Steps:
        """The peaks among very many trials, so that binomial limits are Poisson limits."""
        peaks, sample = self.peaks, self.sample
        ends = (
            np.append(end[peaks.is_peak], peaks.threshold) for end in (sample.lower, sample.upper)
        )
        counts = np.append(sample.counts[peaks.is_peak], _TRIALS * peaks.count)
        return Steps(Sample.from_intervals(*ends, counts=counts))
