"""The prior's bound on the far tail of a curve of positive values, which makes its mean finite.

The bound is on the slope of the log of the value against the logit of F. A power-law tail x^-a has
the slope 1 / a, so its mean is finite if the slope is below 1. The bound begins at eight times the
slope that the curves have in their upper half, and within two logits falls nearly to `FAR_SLOPE`.
With `FAR_SLOPE` throughout, the upper limit of a high quantile of very skewed values would miss
over 40% of the time. With a slower fall, the mean of such values would be estimated far too high.
"""

import math

import numpy as np

from estimand.core.arrays import Floats
from estimand.distributions.piecewise import PiecewiseCurves
from estimand.jit.decorators import entry

FAR_SLOPE = 0.7
"""That of a tail that falls as x^-1.43."""

_FAR_LOGIT = 2.0  # the tail begins at the last event, or at the 88% point if that comes later
_FIRST_BOUND = 8.0  # as a multiple of the slope in the upper half
_DECAY = 0.4  # in logits


def with_bounded_tail(curves: PiecewiseCurves, last_event: int) -> PiecewiseCurves:
    """The curves, drawn in wherever they pass the bound beyond the knot `last_event`.

    A curve that levels off is left as it is, and so are curves on the whole line.
    """
    rises_to_one = curves.cured() == 0
    if curves.origin is None or not rises_to_one.any():
        return curves
    starts = np.maximum(curves.logits[last_event], _FAR_LOGIT)
    some = np.flatnonzero(rises_to_one)[:: 1 + curves.draws // 2000]
    few = curves.take(some)
    upper_half = (few.knot_at(starts[some]) - few.knot_at(0.0)) / starts[some]
    allowance = max(_FIRST_BOUND * float(np.median(upper_half)) - FAR_SLOPE, 0.0)
    bounded = curves.through(curves.knots.copy(), curves.logits)
    starts[~rises_to_one] = np.inf
    _draw_in(bounded.knots[last_event:], bounded.logits[last_event:], starts, allowance)
    return bounded


@entry
def _draw_in(knots: Floats, logits: Floats, starts: Floats, allowance: float) -> None:
    """Shorten in place the part of each piece that lies beyond its draw's start, if too long."""
    pieces = len(knots) - 1
    for draw in range(len(starts)):
        lost = 0.0
        for k in range(pieces):
            end = logits[k + 1, draw]
            rise = end - logits[k, draw]
            in_tail = min(end - starts[draw], rise)
            if in_tail > 0.0:
                bound = FAR_SLOPE
                if k < pieces - 1:  # the last piece goes on for ever
                    bound += allowance * math.exp((starts[draw] + in_tail / 2 - end) / _DECAY)
                slope = (knots[k + 1, draw] - lost - knots[k, draw]) / rise
                lost += in_tail * max(slope - bound, 0.0)
            knots[k + 1, draw] -= lost
