"""Turnbull's curve for overlapping intervals, and its likelihood-ratio limits."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from estimand.data.sample import Floats
from estimand.nonparametric.curve import Curve
from estimand.nonparametric.hazards import Spans, maximise
from estimand.nonparametric.segments import Indices, Segments, add_up

# A continuity correction: units added on the tested side of x, and taken from the other. They
# bring the limits for a plain binomial count close to Clopper and Pearson's.
ADDED, TAKEN = 0.5, 0.25
KEPT_PROFILES = 64


class Turnbull:
    """The nonparametric maximum-likelihood curve. `slack` widens limits by that many segments."""

    def __init__(self, segments: Segments, slack: int = 0) -> None:
        self.segments, self.slack = segments, slack
        pairs, row = np.unique(
            segments.first * (segments.top + 1) + segments.last, return_inverse=True
        )
        self.first, self.last = np.divmod(pairs, segments.top + 1)
        self.counts = add_up(row, segments.counts, pairs.size)
        self.opens = np.append(segments.tally(segments.first) > 0, False)
        # Mass gains by lying just before an entry, as it does before a row's end.
        self.closes = np.append(segments.tally(segments.entry) > 0, False)
        self.closes[self.last + 1] = True
        self._profiles: dict[tuple[int, bool], _Profile] = {}

    @cached_property
    def fitted(self) -> "_Cells":
        cells = _Cells(self)
        cells.fit()
        return cells

    def curve(self, method: str) -> Curve:
        cells, segments = self.fitted, self.segments
        # Every unit left fails in the first cell that none outlasts.
        final = int(cells.survivors.argmin())
        holding = np.flatnonzero(cells.hazards[:final] > 0)
        first, last = self._extents()
        failure = self.last < segments.top
        if not (failure & (self.first <= first[final]) & (first[final] <= self.last)).any():
            last[final] = segments.top  # no failure lies there: the units were only lost from sight
        kept = np.append(holding, final)
        cdf = np.append(-np.expm1(-cells.hazards[holding].cumsum()), 1.0)
        return Curve(method, segments.starts[first[kept]], segments.ends[last[kept]], cdf)

    def _extents(self) -> tuple[Indices, Indices]:
        """The first and last segment that each cell's mass can lie in.

        With late entry, two cells can be in the same failures' intervals and have as many
        survivors. The likelihood then cannot tell them apart.
        """
        cells, failure = self.fitted, self.last < self.segments.top
        begun = self.first[failure].searchsorted(cells.first, side="right")
        ended = np.sort(self.last[failure]).searchsorted(cells.first)
        _, earliest, twins = np.unique(
            [begun + ended, cells.survivors], axis=1, return_index=True, return_inverse=True
        )
        last = np.zeros(earliest.size, dtype=np.intp)
        np.maximum.at(last, twins.ravel(), cells.last)
        return cells.first[earliest][twins.ravel()], last[twins.ravel()]

    def limit(
        self, segment: int, inclusive: bool, alpha: float, upper: bool, versus: float | None = None
    ) -> float:
        """As `LifeTable.limit`. With `versus`, only which side of it the limit is on is right."""
        segments = self.segments
        segment -= not inclusive
        if segment < segments.origin:
            return 0.0
        if upper and segment >= segments.blind:
            return 1.0
        segment = min(segment + self.slack, segments.blind - 1) if upper else segment - self.slack
        if not upper and segment < self.last.min():
            return 0.0
        if (segment, upper) not in self._profiles:
            if len(self._profiles) == KEPT_PROFILES:
                self._profiles.clear()
            self._profiles[segment, upper] = _Profile(self, min(segment, segments.top - 1), upper)
        return self._profiles[segment, upper].limit(max(-special.ndtri(alpha), 1e-3), versus)


class _Cells:
    """The stretches that can hold mass, given the sample and a made-up row that ends at a segment.

    That row is a failure at or below the segment if `upper`, else a unit still running there.
    """

    def __init__(self, data: Turnbull, segment: int | None = None, upper: bool = False) -> None:
        segments, self.upper = data.segments, upper
        opens, closes = data.opens.copy(), data.closes.copy()
        first, last, weights = data.first, data.last, data.counts
        if segment is not None and upper:
            opens[segments.origin] = closes[segment + 1] = True
            first, last = np.append(first, segments.origin), np.append(last, segment)
            weights = np.append(weights, 0.0)
        elif segment is not None:
            opens[segment + 1] = True
        cuts = np.flatnonzero(opens | closes)
        innermost = opens[cuts[:-1]] & closes[cuts[1:]]
        self.first, self.last = cuts[:-1][innermost], cuts[1:][innermost] - 1
        self.survivors = segments.survivors[self.first]
        self.below = self.first <= (-1 if segment is None else segment)

        before = np.zeros(segments.top + 2, dtype=np.intp)
        before[self.first + 1] = 1
        before = before.cumsum()
        spans = Spans(before[first], before[last + 1], self.first.size)
        # A cell that no unit outlasts has infinite hazard, so the rows that cover it are certain.
        certain = (self.survivors == 0) & (upper | ~self.below)
        live = spans.by_row(certain.astype(np.float64)) == 0
        self.spans = Spans(spans.begin[live], spans.stop[live], spans.cells)
        self.weights = weights[live]
        self.hazards: Floats = np.zeros(spans.cells)
        if segment is not None:
            home = self.last.searchsorted(data.fitted.first)
            self.hazards = add_up(home, data.fitted.hazards, spans.cells)

    def fit(self, units: float = 0.0) -> float:
        """Fit with so many units in the made-up row, and return the log-likelihood."""
        if self.upper:
            self.weights[-1] = units
        survivors = self.survivors if self.upper else self.survivors + units * self.below
        self.hazards, loglik = maximise(self.spans, self.weights, survivors, self.hazards)
        return loglik


class _Point(NamedTuple):
    push: float
    root: float
    cdf: float


class _Profile:
    """The profile likelihood of F at a segment, on one side of its maximum.

    A made-up row's likelihood depends on that F alone. So a free fit with more and more such units
    is also the best fit with F held where it lands, and no constrained solver is needed.
    """

    def __init__(self, data: Turnbull, segment: int, upper: bool) -> None:
        self.cells, self.upper, self.n = _Cells(data, segment, upper), upper, data.counts.sum()
        self.peak, cdf = self._fit(0.0)
        self.points = [_Point(0.0, 0.0, cdf)]

    def limit(self, z: float, versus: float | None) -> float:
        """The F at which the root of the likelihood ratio is z."""
        sign = 1 if self.upper else -1
        for _ in range(100):
            inside = max(point for point in self.points if point.root <= z)
            outside = min((point for point in self.points if point.root > z), default=None)
            if versus is not None:
                if sign * (inside.cdf - versus) > 0:
                    return inside.cdf
                if outside and sign * (outside.cdf - versus) < 0:
                    return outside.cdf
            nearest = sorted(self.points, key=lambda point: abs(point.root - z))[:2]
            if abs(nearest[0].root - z) < 1e-6:
                # One more secant step is free, and makes limits that are equal come out equal.
                one, other = nearest
                slope = (other.cdf - one.cdf) / (other.root - one.root or math.inf)
                return one.cdf + slope * (z - one.root)
            if outside is None and inside.push > 1e6 * self.n:
                return float(self.upper)
            if outside and outside.push - inside.push < 1e-6 * outside.push:
                return outside.cdf
            push = self._next_push(z, inside, outside, nearest)
            loglik, cdf = self._fit(push)
            self.points.append(_Point(push, math.sqrt(2 * max(self.peak - loglik, 0)), cdf))
        return outside.cdf if outside else float(self.upper)

    def _next_push(
        self, z: float, inside: _Point, outside: _Point | None, nearest: list[_Point]
    ) -> float:
        if len(nearest) == 1:  # start from the answer for a binomial count
            tested = inside.cdf if self.upper else 1 - inside.cdf
            return z * math.sqrt(self.n * tested / max(1 - tested, 1 / self.n)) + z * z / 2
        one, other = nearest
        push = math.inf
        if one.root != other.root:
            push = one.push + (z - one.root) * (other.push - one.push) / (other.root - one.root)
        if outside is None:
            return min(push, 10 * inside.push) if push > inside.push else 10 * inside.push
        return push if inside.push < push < outside.push else (inside.push + outside.push) / 2

    def _fit(self, push: float) -> tuple[float, float]:
        """The corrected log-likelihood and F, with `push` further made-up units."""
        loglik = self.cells.fit(ADDED + push)
        hazard = float(self.cells.hazards[self.cells.below].sum())
        cdf = -math.expm1(-hazard)
        tested, other = (math.log(cdf), -hazard) if self.upper else (-hazard, math.log(cdf))
        return loglik - push * tested - TAKEN * other, cdf
