"""The weak priors that keep a posterior proper. Every kind of curve takes them from here."""

from typing import NamedTuple

import numpy as np

from estimand.data.sample import Floats

PRIOR_DEATHS = 0.5
"""With background mortality, a posterior takes so many more excess deaths within the span of the
data, as Jeffreys' prior would. With none, the background could explain every death."""

WALL_SD = 0.5
"""Beyond the widest scale, the prior on the log scale falls as a normal with this spread."""

_REACHED_ENTRY = 1.5
_EARLY_FAILURES = 3  # more than one, so that no single row decides
_SLOWEST_GROWTH = 0.1  # of the log cumulative hazard, over a unit of log time or the data's range


class Survivors(NamedTuple):
    """Made-up units that were watched from the start, and outlasted a time."""

    time: float
    units: float


def survivors_to_entry(
    lower: Floats, upper: Floats, entry: Floats, weights: Floats, on_log: bool
) -> Survivors:
    """The prior under left truncation, from rows on the model's scale, of which some are late.

    Without it, nearly all the population might have failed unseen. It adds 1.5 units that reach the
    first entry, times the share that entered late, so that no row or weight switches it on or off.

    It also takes the cumulative hazard to grow at least as the tenth root of time. The time that
    units were watched up to the first few failures then shows how little can have happened before
    they entered, so an entry long before any failure changes nothing.
    """
    late = np.isfinite(entry)
    ends = np.where(np.isfinite(upper), np.maximum(lower, entry), np.inf)
    order = ends.argsort()
    early = np.append(ends[order], np.inf)[weights[order].cumsum().searchsorted(_EARLY_FAILURES)]
    watched = (np.minimum(lower, early)[late] - entry[late]).clip(min=0.0)
    span = 1.0 if on_log else float(max(lower.max() - entry[late].min(), 0.0)) or 1.0
    shown = weights[late] @ np.minimum(_SLOWEST_GROWTH * watched / span, 1.0) / _EARLY_FAILURES
    units = _REACHED_ENTRY * weights[late].sum() / weights.sum() + shown
    return Survivors(float(entry[late].min()), float(units))


def widest_scale(span: float, on_log: bool) -> float:
    """Where the prior on the scale ends softly, given the range of the data on the model's scale.

    With one or two events, a flat prior on the log scale would leave no posterior.
    """
    return max(span, 3.0) if on_log else 10 * (span or 1.0)


def log_wall(log_scale: Floats, widest: float) -> Floats:
    """The log prior of a scale: flat up to the widest, and falling beyond it."""
    return -0.5 * (np.maximum(log_scale - np.log(widest), 0.0) / WALL_SD) ** 2
