"""The nonparametric curve as things to draw, thinned to what a page can show."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from estimand.data.sample import Floats
from estimand.inference.models.model import Model
from estimand.nonparametric.curve import CURVE_NAMES
from estimand.report.text.parts import number

MOST_MASSES = 400
MOST_MARKS = 120
_MOST_HAZARD_BINS = 12


class Masses(NamedTuple):
    """F rises from `before` to `after` somewhere from `start` to `end`."""

    start: Floats
    end: Floats
    before: Floats
    after: Floats


class Observed:
    def __init__(self, model: Model, fitted_cdf: Callable[[float], float] | None) -> None:
        assert model.nonparametric is not None
        self.sample, self.curve = model.sample, model.nonparametric.curve
        self.discrete, self.entry = model.discrete, float(self.sample.entry.min())
        self.conditional = self.entry > (0 if model.positive else -math.inf)
        # With late entry the curve is conditional on outlasting the first entry, and the fits are
        # not. To be compared with them, it starts from the share that they put before that entry.
        self.unseen = fitted_cdf(self.entry) if self.conditional and fitted_cdf else 0.0

    @property
    def name(self) -> str:
        name = f"Data ({CURVE_NAMES[self.curve.method]})"
        if not self.conditional:
            return name
        how = "joined to the fit at" if self.unseen else "of those that outlast"
        return f"{name}, {how} the first entry, {number(self.entry)}"

    @property
    def thinned(self) -> bool:
        censored = np.concatenate(
            (self.sample.lower[self.sample.right], self.sample.upper[self.sample.left])
        )
        return self.curve.cdf.size > MOST_MASSES + 1 or np.unique(censored).size > MOST_MARKS

    @cached_property
    def masses(self) -> Masses:
        """Without the mass beyond the last unit still running, of which nothing was seen."""
        curve = self.curve
        kept = np.flatnonzero(curve.end < np.inf)
        if kept.size > MOST_MASSES:
            # Evenly up the page, and ever closer toward both tails, which probability paper opens.
            near_end = np.geomspace(1, kept.size, MOST_MASSES // 4).astype(int) - 1
            even = curve.cdf.searchsorted(np.linspace(0, curve.cdf[kept[-1]], MOST_MASSES // 2))
            kept = np.unique(np.concatenate((near_end, even, kept[-1] - near_end)))
        levels = self._levels
        return Masses(curve.start[kept], curve.end[kept], levels[kept], levels[kept + 1])

    def steps(self, low: float) -> tuple[Floats, Floats]:
        """The curve from `low` to where the data end, broken where it is not unique."""
        start, end, before, after = self.masses
        gap = np.where(start < end, np.nan, start)
        x = np.column_stack((np.maximum(start, low), gap, end)).ravel()
        y = np.column_stack((before, before, after)).ravel()
        first = max(low, self.entry) if self.conditional else low
        last = max(float(self.curve.start[-1]), *x[-1:], first)
        return np.r_[first, x, last], np.r_[self.unseen, y, y[-1] if y.size else self.unseen]

    def marks(self, running: bool) -> tuple[Floats, Floats]:
        """Where on the curve the units still running, or else the non-detects, were recorded."""
        sample = self.sample
        x = np.unique(sample.lower[sample.right] if running else sample.upper[sample.left])
        if x.size > MOST_MARKS:
            x = x[np.linspace(0, x.size - 1, MOST_MARKS).astype(int)]
        return x, self._levels[self.curve.end.searchsorted(x, side="right")]

    def ranked(self) -> tuple[Floats, Floats]:
        """Each row's value, and its Hazen position. A censored row is ranked at its limit."""
        sample = self.sample
        middle = np.where(sample.right, sample.lower, sample.upper)
        middle[sample.interval] = (sample.lower + middle)[sample.interval] / 2
        order = np.lexsort((sample.upper, sample.lower, middle))
        counts, positions = sample.counts[order], np.empty(middle.size)
        positions[order] = (counts.cumsum() - counts / 2) / sample.n
        return middle, positions

    def hazard(self, origin: float) -> tuple[Floats, Floats]:
        """Edges of bins with about equal shares of the failures, and the mean hazard in each."""
        curve, failures = self.curve, self.sample.n - self.sample.tally["right"]
        usable = np.flatnonzero((curve.cdf < 1) & (curve.end > origin))
        if not usable.size:
            return np.empty(0), np.empty(0)
        bins = min(_MOST_HAZARD_BINS, max(1, round(math.sqrt(failures) * 0.8)))
        shares = np.linspace(0, curve.cdf[usable[-1]], bins + 1)[1:]
        ends = np.unique(usable[curve.cdf[usable].searchsorted(shares)])
        edges = np.r_[max(origin, self.entry), curve.end[ends]]
        cumulative = -np.log1p(-np.r_[curve.at(edges[0])[0], curve.cdf[ends]])
        if curve.end[-1] == np.inf:  # the time watched after the last failure counts too
            edges[-1] = max(edges[-1], curve.start[-1])
        rates = np.diff(cumulative) / np.diff(edges)
        return edges, -np.expm1(-rates) if self.discrete else rates

    @cached_property
    def _levels(self) -> Floats:
        """F before each mass, and after the last."""
        return self.unseen + (1 - self.unseen) * np.r_[0.0, self.curve.cdf]
