"""The prior's bound on the far tail of a curve of positive values, which makes its mean finite.

The bound is on the slope of the log of the value against the logit of F. A power-law tail x^-a has
the slope 1 / a, so its mean is finite if the slope is below 1. The bound begins at twice the slope
that the curves have in their upper half, and dies away to `FAR_SLOPE`. With `FAR_SLOPE` throughout,
the upper limit of a high quantile of very skewed values would miss up to 45% of the time.
"""

import math

import numpy as np

from estimand.distributions.piecewise import PiecewiseCurves

FAR_SLOPE = 0.7
"""That of a tail that falls as x^-1.43."""

_FAR_LOGIT = 2.0  # the tail begins at the last event, or at the 88% point if that comes later
_FIRST_BOUND = 2.0  # as a multiple of the slope in the upper half
_DECAY = 3.0  # in logits


def with_bounded_tail(curves: PiecewiseCurves, last_event: int) -> PiecewiseCurves:
    """The curves, drawn in wherever they pass the bound beyond the knot `last_event`.

    A curve that levels off is left as it is, and so are curves on the whole line.
    """
    rises_to_one = curves.cured() == 0
    if curves.origin is None or not rises_to_one.any():
        return curves
    logits = curves.logits[last_event:]
    start = np.maximum(logits[0], _FAR_LOGIT)
    some = np.flatnonzero(rises_to_one)[:: 1 + curves.draws // 2000]
    few = curves.take(some)
    upper_half = (few.knot_at(start[some]) - few.knot_at(0.0)) / start[some]
    allowance = max(_FIRST_BOUND * float(np.median(upper_half)) - FAR_SLOPE, 0.0)

    rises, runs = np.diff(logits, axis=0), np.diff(curves.knots[last_event:], axis=0)
    in_tail = (logits[1:] - start).clip(0, rises)
    past_start = np.maximum(logits[1:] - in_tail / 2 - start, 0.0)
    past_start[-1] = math.inf  # the last piece goes on for ever
    bounds = FAR_SLOPE + allowance * np.exp(-past_start / _DECAY)
    slopes = runs / np.maximum(rises, 1e-100)
    bounded = (rises - in_tail) * slopes + in_tail * np.minimum(slopes, bounds)
    knots = curves.knots.copy()
    runs = np.where(rises_to_one, bounded, runs)
    knots[last_event + 1 :] = knots[last_event] + runs.cumsum(axis=0)
    return curves.through(knots, curves.logits)
