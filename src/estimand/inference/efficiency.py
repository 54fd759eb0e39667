"""The number of unweighted units that one unit of a weighted sample is worth, for one target.

A survey that takes many of the rare cases is worth many units for their share, and few for the
median. The efficiency is the inverse of the design effect: the target's variance for unweighted
units over its sandwich variance, under a working model that is as free as the strategy's curve.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from scipy import special

from estimand.core.arrays import Floats
from estimand.data.recording import Recording
from estimand.data.sample import Sample
from estimand.distributions.curves import Curves
from estimand.distributions.piecewise import PiecewiseCurves
from estimand.nonparametric import Nonparametric

_NUDGE = 1e-5
_HAIRLINE = 1e-4  # of the range of the values: an exact value is an interval of this width
_OUTER_ROWS = (6, 30)
"""The events beyond each outer knot. A few may all have small weights by chance, and many hide
the weights at the very end, so both are tried."""
_MOST_PIECES = 12
_LEAST_OF_OWN_ERROR = 1e-6


class WorkingModel:
    """`scores` has a row for each parameter. `counts` are weighted, and `units` are not."""

    def __init__(self, scores: Floats, counts: Floats, units: Floats) -> None:
        shares = counts / counts.sum()
        self._inverse = np.linalg.pinv((scores * shares) @ scores.T, 1e-10, hermitian=True)
        # A heavy unit draws the fit to itself, which hides its error. As in the HC3 covariance, its
        # score is enlarged by its leverage, but only by that which its extra weight gives it.
        own = shares / units
        leverages = (own - 1 / units.sum()).clip(0) * (scores * (self._inverse @ scores)).sum(
            axis=0
        )
        enlarged = scores / (1 - leverages).clip(_LEAST_OF_OWN_ERROR)
        self._score_variance = (enlarged * shares * own) @ enlarged.T * units.sum()
        self._of_heaviest = float(1 / (own.max() * units.sum()))

    @classmethod
    def of(cls, nudged: Curves, rows: Sample, units: Floats, recording: Recording) -> Self:
        """From the curves at `nudged_points`, and the rows with their weighted counts."""
        lower, upper, entry = recording.bounds(rows)
        ends = np.concatenate((lower, upper))
        width = _HAIRLINE * np.ptp(ends[np.isfinite(ends)])
        ends = np.array([np.minimum(lower, upper - width), upper, entry])
        curves = (nudged.take(np.array([index])) for index in range(nudged.draws))
        logliks = np.array([_logliks(curve, ends, recording) for curve in curves])
        with np.errstate(invalid="ignore"):
            scores = np.nan_to_num(logliks[1:] - logliks[0], posinf=0, neginf=0) / _NUDGE
        return cls(scores, rows.counts, units)

    def efficiency(self, values: Floats) -> float:
        """Of a target that has these values at `nudged_points`. NaN if they have no gradient."""
        with np.errstate(all="ignore"):
            gradient = values[1:] - values[0]
            gradient = gradient / np.abs(gradient).max()
            influence = self._inverse @ gradient
            ratio = gradient @ influence / (influence @ self._score_variance @ influence)
        return float(np.maximum(ratio, self._of_heaviest))


def least_efficiency(efficiencies: Iterable[float]) -> float | None:
    return min((it for it in efficiencies if 0 < it < math.inf), default=None)


def nudged_points(point: Floats) -> Floats:
    """The parameters in a row, and then with each of them nudged in turn."""
    return point + _NUDGE * np.eye(point.size + 1, point.size, -1)


def _logliks(curve: Curves, ends: Floats, recording: Recording) -> Floats:
    hazards, is_finite = np.where(ends == np.inf, np.inf, 0.0), np.isfinite(ends)
    hazards[is_finite] = curve.cumulative_hazard(recording.unscaled(ends[is_finite]))
    lower, upper, entry = hazards
    with np.errstate(all="ignore"):
        return entry - lower + np.log(-np.expm1(lower - upper))


def free_curves(
    data: Nonparametric, units: Floats, recording: Recording
) -> list[tuple[PiecewiseCurves, WorkingModel]]:
    """Lines of log odds through the nonparametric curve, nudged, with their working models."""
    nudged = _lines_through(data, recording)
    return [(it, WorkingModel.of(it, data.sample, units, recording)) for it in nudged]


def _lines_through(data: Nonparametric, recording: Recording) -> Iterator[PiecewiseCurves]:
    """Their inner knots have equally many events between them."""
    events = np.sort(data.sample.upper[~data.sample.right])
    if not events.size:
        return
    for outer in _OUTER_ROWS:
        outer = min(outer, events.size // 3)
        pieces = min(math.ceil((events.size - 2 * outer) / _OUTER_ROWS[-1]), _MOST_PIECES)
        ranks = np.linspace(outer, events.size - 1 - outer, pieces + 1).round().astype(int)
        # Where units are still running at the end, the line runs on to them.
        places = np.unique([*events[ranks], max(data.sample.lower.max(), events[-1])])
        logits = special.logit([np.mean(data.curve.at(place)) for place in places])
        knots = recording.scaled(places)
        kept = np.flatnonzero(np.isfinite(logits) & np.isfinite(knots))
        kept = kept[np.diff(logits[kept], prepend=-np.inf) > 100 * _NUDGE]
        if kept.size > 1:
            yield _with_tails(knots[kept], logits[kept], outer, recording)


def _with_tails(knots: Floats, logits: Floats, outer: int, recording: Recording) -> PiecewiseCurves:
    """Each tail has a slope of its own, and the upper one then ends, so that a mean is finite."""
    slopes, rise = np.diff(knots) / np.diff(logits), math.log(20 * outer)
    last = knots[-1] + rise * min(slopes[-1], np.median(slopes))
    knots = np.array([knots[0] - rise * slopes[0], *knots, last, last + np.ptp(knots) / 100])
    nudged = nudged_points(np.array([logits[0] - rise, *logits, logits[-1] + rise]))
    nudged = np.column_stack((nudged, nudged[:, -1] + 1)).T.copy()
    return PiecewiseCurves(knots[:, None].repeat(nudged.shape[1], 1), nudged, recording.origin)
