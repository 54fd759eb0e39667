"""The floor: within the data, no limit lies inside the nonparametric one at twice its error rate.

That bounds how often a limit can miss, whatever the population. Past the ends of the data, each
limit keeps its last value on the side that monotonicity needs, and is free on the other.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from estimand.data.extent import Extent
from estimand.data.sample import Flags, Sample
from estimand.nonparametric.overlap import OverlapLimits
from estimand.nonparametric.steps import Steps


@dataclass(frozen=True, eq=False)
class Floor:
    """The limits of F and of its quantiles that serve as floors, at the error rate `alpha`."""

    steps: Steps

    @classmethod
    def of(cls, steps: Steps) -> "Floor":
        """The same one each time, since its readings of the sample take a while."""
        return steps.derived.setdefault("floor", cls(steps))

    @property
    def _above_zero(self) -> bool:
        return self.steps.positive and not self.steps.discrete

    @cached_property
    def is_watched_from_the_start(self) -> bool:
        """Otherwise a thin first risk set leaves the nonparametric limits close to open."""
        sample = self.steps.sample
        late = sample.entry > 0 if self._above_zero else sample.late
        return bool(sample.counts[late].sum() <= sample.n / 2)

    @cached_property
    def _readings(self) -> tuple[Steps, Steps]:
        """With the commoner kind of censoring kept."""
        sample = self.steps.sample
        left = sample.left | (self._above_zero & sample.interval & (sample.lower == 0))
        mirrored = sample.counts[left].sum() > sample.counts[sample.right].sum()
        return self._keeping(left) if mirrored and not sample.late.any() else self.mean_readings

    @cached_property
    def mean_readings(self) -> tuple[Steps, Steps]:
        """A mean's limits would put every non-detect at zero, or at its limit, if it were kept."""
        return self._keeping(self.steps.sample.right)

    def _keeping(self, censored: Flags) -> tuple[Steps, Steps]:
        """For the lower limit of F and the upper: the sample, censored on one side only.

        Any other row is put at the end of its interval that makes that limit the narrowest. So
        the floor is exact at the ends of bins, and is hardly moved by one odd row. As rows overlap
        these readings can err either way, and Turnbull's limits correct them.
        """
        sample = self.steps.sample
        kept = sample.exact | censored
        if kept.all():
            return self.steps, self.steps
        ends = np.concatenate((sample.lower, sample.upper, sample.entry))
        ends = ends[np.isfinite(ends)]
        readings = []
        for end, far in ((sample.lower, ends.min()), (sample.upper, ends.max())):
            at = np.where(np.isfinite(end), end, far)
            if end is sample.lower:  # just past it, so that the row does not count at its start
                at = at + 1e-9 * np.maximum(np.abs(at), 1e-3 * np.ptp(ends)) * np.isfinite(end)
            bounds = (np.where(kept, own, at) for own in (sample.lower, sample.upper))
            readings.append(
                Steps(Sample.from_intervals(*bounds, entry=sample.entry).weighted(sample.counts))
            )
        return readings[0], readings[1]

    @cached_property
    def _overlap(self) -> OverlapLimits | None:
        return OverlapLimits(self.steps.segments) if self.steps.overlaps else None

    def _cdf_limit(self, x: float, alpha: float, upper: bool) -> float:
        limit = self._readings[upper].cdf_limit(x, alpha, upper)
        return self._overlap.cdf(x, alpha, upper, limit) if self._overlap else limit

    def _inverse(self, p: float, alpha: float, upper_cdf: bool) -> float:
        limit = self._readings[upper_cdf].invert(p, alpha, not upper_cdf)
        return self._overlap.quantile(p, alpha, upper_cdf, limit) if self._overlap else limit

    @cached_property
    def span(self) -> tuple[float, float]:
        """From the first event to the last, and on for as long as a few units are at risk."""
        extent = Extent.of(self.steps.sample)
        return extent.first_event, extent.last_followed

    def _beyond_every_unit(self, alpha: float) -> float:
        """The share below which a quantile's limit would be the most extreme value for ever."""
        return -math.expm1(math.log1p(-alpha) / self.steps.sample.n)

    def _carried(self, alpha: float, upper: bool) -> float:
        """The limit of F that holds past the end of the span."""
        first, last = self.span
        if upper:
            return min(self._cdf_limit(last, alpha, True), 1 - self._beyond_every_unit(alpha))
        sample = self.steps.sample
        if sample.exact[sample.upper == first].all():  # tied, it may be the least that there is
            return min(self._cdf_limit(first, alpha, False), self._beyond_every_unit(alpha))
        return self._cdf_limit(first, alpha, False)

    def cdf(self, x: float, alpha: float, upper: bool) -> float:
        first, last = self.span
        if self.steps.discrete:
            x = math.floor(x)
        if x < first if upper else x > last:
            return float(not upper)
        if x >= last if upper else x < first:
            return self._carried(alpha, upper)
        return self._cdf_limit(x, alpha, upper)

    def quantile(self, p: float, alpha: float, upper_cdf: bool) -> float:
        first, last = self.span
        if upper_cdf:
            if p > self._carried(alpha, True):
                return math.inf
            return max(self._inverse(p, alpha, True), first)
        if p <= self._carried(alpha, False):
            return -math.inf
        return min(max(self._inverse(p, alpha, False), first), last)
