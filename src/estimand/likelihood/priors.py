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


class Survivors(NamedTuple):
    """Made-up units that were watched from the start, and outlasted a time."""

    time: float
    units: float


def survivors_to_entry(entries: Floats, weights: Floats, units: float) -> Survivors:
    """The prior under left truncation: 1.5 units that reach the first entry, if all entered late.

    Without them, nearly all the population might have failed unseen. Their number is in
    proportion to the share of the `units` that have one of these entries, so that no row or
    weight can switch the prior on or off.
    """
    return Survivors(float(entries.min()), _REACHED_ENTRY * float(weights.sum()) / units)


def widest_scale(span: float, on_log: bool) -> float:
    """Where the prior on the scale ends softly, given the range of the data on the model's scale.

    With one or two events, a flat prior on the log scale would leave no posterior.
    """
    return max(span, 3.0) if on_log else 10 * (span or 1.0)


def log_wall(log_scale: Floats, widest: float) -> Floats:
    """The log prior of a scale: flat up to the widest, and falling beyond it."""
    return -0.5 * (np.maximum(log_scale - np.log(widest), 0.0) / WALL_SD) ** 2
