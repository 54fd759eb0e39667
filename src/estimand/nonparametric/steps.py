"""The curve of steps that suits a sample, and the limits of its distribution function."""

import math
from bisect import bisect_left
from functools import cached_property
from typing import Any

import numpy as np

from estimand.data.sample import Sample
from estimand.nonparametric import coarsen
from estimand.nonparametric.curve import Curve
from estimand.nonparametric.life_table import LifeTable, ReverseLifeTable
from estimand.nonparametric.segments import Segments
from estimand.nonparametric.turnbull import Turnbull


class Steps:
    """Nothing is computed until it is asked for.

    Args:
        sample: Rows of any kind.
        discrete: The values are true counts: limits are not interpolated.
        positive: No value can be negative.
    """

    def __init__(self, sample: Sample, *, discrete: bool = False, positive: bool = False) -> None:
        self.sample, self.discrete, self.positive = sample, discrete, positive
        self.derived: dict[object, Any] = {}
        """What other modules have worked out from these steps, and need again."""

    @cached_property
    def complete(self) -> bool:
        """Whether every row is exact and none entered late."""
        segments = self.segments
        return bool(self.sample.exact.all()) and not (segments.conditional or segments.staggered)

    @cached_property
    def curve(self) -> Curve:
        """The maximum-likelihood curve of the values as recorded."""
        sample, method = self.sample, "turnbull"
        if self.complete:
            method = "empirical"
        elif (sample.exact | sample.right).all():
            method = "kaplan-meier"
        elif (sample.exact | sample.left).all() and not self.segments.staggered:
            method = "reverse kaplan-meier"
        return self.engine.curve(method)

    @cached_property
    def _table(self) -> LifeTable | ReverseLifeTable | None:
        segments = self.segments
        if LifeTable.suits(segments):
            return LifeTable(segments)
        if not segments.staggered and LifeTable.suits(mirrored := segments.mirrored()):
            return ReverseLifeTable(segments, mirrored)
        return None

    @property
    def overlaps(self) -> bool:
        """Whether rows overlap in such a way that the numbers at risk are unknown."""
        return self._table is None

    @cached_property
    def engine(self) -> LifeTable | ReverseLifeTable | Turnbull:
        segments = self.segments
        if self._table:
            return self._table
        if coarsen.too_large(segments):
            return Turnbull(coarsen.coarsen(segments), slack=coarsen.CELL)
        return Turnbull(segments)

    @property
    def conditional(self) -> bool:
        """Whether every unit entered late, so that the curve is of those past the first entry."""
        return self.segments.conditional

    @cached_property
    def nonnegative(self) -> bool:
        """Whether no recorded number is negative, in which case no unit is taken to be."""
        below_zero = self.sample.left & (self.sample.upper == 0)
        return bool(self.segments.points[0] >= 0) and (self.discrete or not below_zero.any())

    @property
    def hides_its_spread(self) -> bool:
        """Whether non-detects leave the curve only one value, from which to judge no tail."""
        ends = self.curve.end
        return bool(self.nonnegative and self.sample.left.any() and ends[0] == ends[-1] < np.inf)

    def cdf_limit(self, x: float, alpha: float, upper: bool) -> float:
        """A limit of F(x)."""
        segments, segment = self.engine.segments, self.segment_at(x)
        if segments.conditional and segment < segments.origin - 1:
            return float(upper)
        # Within a gap, the failures that span it may lie on either side of x.
        return self.engine.limit(segment, upper or segment % 2 == 1, alpha, upper)

    def invert(self, p: float, alpha: float, upper: bool) -> float:
        """A limit of a quantile: the recorded value at which the opposite limit of F reaches p."""
        segments = self.engine.segments

        def reached(segment: int) -> bool:
            return self.engine.limit(segment, True, alpha, not upper, p) >= p

        segment = bisect_left(range(segments.top), True, segments.origin, key=reached)
        if segment == segments.origin and not (upper or segments.conditional):
            return -math.inf
        return float((segments.ends if upper else segments.starts)[segment])

    def segment_at(self, x: float) -> int:
        return self.engine.segments.locate(math.floor(x) if self.discrete else x)

    @cached_property
    def segments(self) -> Segments:
        return Segments.of(self.sample, self.discrete)
