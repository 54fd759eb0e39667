"""Curves that jump at heaps of tied values, and the rates that lie behind the jumps.

Several heaps come from rounding or from inspections, so their units failed over the gap before
each. One or two are taken as real, as at a ceiling or at the end of a warranty.
"""

import numpy as np

from estimand.core.arrays import Floats
from estimand.distributions.curves import Curves, Indices, PerDraw, Transformed

_FEWEST_HEAPS = 3


def heaped(curves: Curves, heaps: Floats) -> Curves:
    """`heaps` has a row for the value at which each jump starts, and one for where it ends."""
    if heaps.shape[1] < _FEWEST_HEAPS:
        return curves
    gaps = np.diff(heaps[1], prepend=-np.inf, append=np.inf)
    starts = heaps[1] - np.minimum(gaps[:-1], gaps[1:])
    if curves.origin is not None:
        starts = np.maximum(starts, curves.origin)
    return _Heaped(_Spread(curves, np.vstack((starts, heaps))))


class _Spread(Transformed):
    """Each jump of the cumulative hazard is spread evenly, from a start to its own end."""

    def __init__(self, curves: Curves, spans: Floats) -> None:
        super().__init__(curves)
        self.curves, self.spans = curves, spans

    def _span_at(self, x: PerDraw) -> tuple[Floats, Floats, Floats]:
        """The start, the point up to which the curve is its own, and the rate that is added."""
        start, foot, end = self.spans[:, self.spans[2, :-1].searchsorted(x, side="right")]
        is_inside = (start <= x) & (x < end)
        jump = self.curves.cumulative_hazard(end) - self.curves.cumulative_hazard(foot)
        before_jump = np.minimum(x, foot - 1e-3 * (end - foot))
        return start, np.where(is_inside, before_jump, x), is_inside * jump / (end - start)

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        start, point, rate = self._span_at(x)
        return self.curves.cumulative_hazard(point) + rate * np.where(rate > 0, x - start, 0.0)

    def hazard_at(self, x: float) -> Floats:
        _, point, rate = self._span_at(x)
        return self.curves.hazard_at(float(point)) + rate

    def take(self, indices: Indices) -> "_Spread":
        return _Spread(self.curves.take(indices), self.spans)


class _Heaped(Transformed):
    """Everything but a rate is that of the values as recorded."""

    def __init__(self, spread: _Spread) -> None:
        super().__init__(spread.curves)
        self.curves, self.spread = spread.curves, spread

    def without_heaps(self) -> Curves:
        return self.spread

    def hazard_at(self, x: float) -> Floats:
        return self.spread.hazard_at(x)

    def take(self, indices: Indices) -> Curves:
        return _Heaped(self.spread.take(indices))

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        return self.curves.cumulative_hazard(x)

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        return self.curves.value_at(cumulative_hazard)

    def limited_mean(self, horizon: float, force: float) -> Floats:
        return self.curves.limited_mean(horizon, force)

    def cured(self) -> Floats:
        return self.curves.cured()
