"""The number of unweighted units that a weighted sample is worth, for one target.

A survey that takes many of the rare cases is worth many units for their share, and few for the
median. The size is the ratio of the target's variance for one unweighted unit to its sandwich
variance, under a working model that is as free as the strategy's curve.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from estimand.core.arrays import Floats
from estimand.data.recording import Recording
from estimand.data.sample import Sample
from estimand.distributions.curves import Curves
from estimand.distributions.piecewise import PiecewiseCurves
from estimand.likelihood.curves import FamilyCurves
from estimand.likelihood.model import Fitted
from estimand.nonparametric.curve import Curve
from estimand.targets import Target

_NUDGE = 1e-5
_HAIRLINE = 1e-4  # of the range of the values: an exact value is an interval of this width
_OUTER_ROWS = (6, 30)
"""The events beyond each outer knot. A few may all have small weights by chance, and many hide
the weights at the very end, so both are tried."""
_MOST_PIECES = 12


class WorkingModel:
    """`curves` has a fit, and then the same with each of its parameters nudged in turn."""

    def __init__(self, curves: Curves, rows: Sample, units: Floats, recording: Recording) -> None:
        """`rows` has weighted counts, and `units` the true ones."""
        lower, upper, entry = recording.bounds(rows)
        ends = np.concatenate((lower, upper))
        width = _HAIRLINE * np.ptp(ends[np.isfinite(ends)])
        ends = recording.unscaled([np.minimum(lower, upper - width), upper, entry])
        logliks = np.array(
            [_logliks(curves.take(np.array([k])), ends) for k in range(curves.draws)]
        )
        with np.errstate(invalid="ignore"):
            scores = np.nan_to_num(logliks[1:] - logliks[0], posinf=0, neginf=0) / _NUDGE
        shares = rows.counts / rows.counts.sum()
        self.curves = curves
        self._inverse = np.linalg.pinv((scores * shares) @ scores.T, 1e-10, hermitian=True)
        self._score_variance = (scores * shares**2 / units) @ scores.T

    def size_for(self, target: Target) -> float:
        """NaN if the target is infinite under this model, or does not depend on it."""
        values = target.value(self.curves)
        with np.errstate(all="ignore"):
            gradient = values[1:] - values[0]
            gradient = gradient / np.abs(gradient).max()
            influence = self._inverse @ gradient
            return float(gradient @ influence / (influence @ self._score_variance @ influence))


def _logliks(curve: Curves, ends: Floats) -> Floats:
    is_inner = np.isfinite(ends) & (ends > (-np.inf if curve.origin is None else curve.origin - 1))
    hazards = np.where(ends == np.inf, np.inf, 0.0)
    hazards[is_inner] = curve.cumulative_hazard(ends[is_inner])
    lower, upper, entry = hazards
    with np.errstate(all="ignore"):
        return entry - lower + np.log(-np.expm1(lower - upper))


def nudged_family(fitted: Fitted) -> Curves:
    theta = FamilyCurves(fitted).thetas
    return FamilyCurves(fitted, theta + _nudges(theta.size))


def nudged_free_curves(rows: Sample, curve: Curve, recording: Recording) -> Iterator[Curves]:
    """Lines of log odds through the nonparametric `curve`, with as many rows between all knots."""
    events = np.sort(rows.upper[~rows.right])
    for outer in _OUTER_ROWS:
        outer = min(outer, events.size // 3)
        pieces = min(math.ceil((events.size - 2 * outer) / _OUTER_ROWS[-1]), _MOST_PIECES)
        ranks = np.linspace(outer, events.size - 1 - outer, pieces + 1).round().astype(int)
        places = np.unique(events[ranks])
        logits = special.logit([np.mean(curve.at(place)) for place in places])
        knots = recording.scaled(places)
        kept = np.flatnonzero(np.isfinite(logits) & np.isfinite(knots))
        kept = kept[np.diff(logits[kept], prepend=-np.inf) > 100 * _NUDGE]
        if kept.size > 1:
            yield _with_tails(knots[kept], logits[kept], outer, recording)


def _with_tails(knots: Floats, logits: Floats, outer: int, recording: Recording) -> Curves:
    """Each tail has a slope of its own, and the upper one then ends, so that a mean is finite."""
    slopes, rise = np.diff(knots) / np.diff(logits), math.log(20 * outer)
    last = knots[-1] + rise * min(slopes[-1], np.median(slopes))
    knots = np.array([knots[0] - rise * slopes[0], *knots, last, last + np.ptp(knots) / 100])
    nudged = np.array([logits[0] - rise, *logits, logits[-1] + rise]) + _nudges(logits.size + 2)
    nudged = np.column_stack((nudged, nudged[:, -1] + 1)).T.copy()
    return PiecewiseCurves(knots[:, None].repeat(nudged.shape[1], 1), nudged, recording.origin)


def _nudges(parameters: int) -> Floats:
    return _NUDGE * np.eye(parameters + 1, parameters, -1)
