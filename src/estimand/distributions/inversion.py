"""Quantiles of curves that state only their cumulative hazard."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import Floats

_LARGEST_PLACE = 575.0  # the log of 1e250, beyond which a value counts as infinite
_TOLERANCE = 1e-10  # in the log of the cumulative hazard
_MOST_STEPS = 200


class Invertible(Protocol):
    """What the search needs of a set of curves."""

    draws: int
    origin: float | None
    discrete: bool

    def cumulative_hazard(self, x: float | Floats) -> Floats: ...

    def bracket(self, cumulative_hazard: float | Floats) -> tuple[Floats, Floats]: ...

    def take(self, indices: NDArray[np.intp]) -> "Invertible": ...


def invert_cumulative_hazard(curves: Invertible, wanted: float | Floats) -> Floats:
    """The least value at which each curve's cumulative hazard reaches the wanted one."""
    wanted = np.broadcast_to(wanted, curves.draws)
    low, high = curves.bracket(wanted)
    with np.errstate(all="ignore"):
        if curves.discrete:
            return _among_counts(curves, wanted, np.ceil(low), np.minimum(high, 2.0**52))
        places = np.clip(
            [_place(curves, low), _place(curves, high)], -_LARGEST_PLACE, _LARGEST_PLACE
        )
        found = _false_position(curves, np.log(wanted), places[0], places[1])
        values = np.where(found >= _LARGEST_PLACE, np.inf, _value(curves, found))
        return np.where(low == high, low, np.clip(values, low, high))


def _place(curves: Invertible, x: Floats) -> Floats:
    """A scale on which the log of a cumulative hazard is nearly straight."""
    return np.arcsinh(x) if curves.origin is None else np.log(x - curves.origin)


def _value(curves: Invertible, place: Floats) -> Floats:
    return np.sinh(place) if curves.origin is None else curves.origin + np.exp(place)


def _false_position(curves: Invertible, goal: Floats, low: Floats, high: Floats) -> Floats:
    """Anderson and Bjorck's method on all curves at once, with a bisection whenever it is slow."""

    def gap_at(place: Floats) -> Floats:
        return np.log(curves.cumulative_hazard(_value(curves, place))) - goal

    older, newer, older_gap, newer_gap = low, high, gap_at(low), gap_at(high)
    found = np.where(older_gap >= 0, low, high)
    active = (older_gap < 0) & (newer_gap > 0)
    for step in range(_MOST_STEPS):
        if not active.any():
            break
        if 16 * active.sum() < active.size:  # the last few are quicker on their own
            few = np.flatnonzero(active)
            ends = np.sort([older[few], newer[few]], axis=0)
            found[few] = _false_position(curves.take(few), goal[few], ends[0], ends[1])
            break
        trial = newer - newer_gap * (newer - older) / (newer_gap - older_gap)
        is_inside = (trial - older) * (trial - newer) < 0
        trial = np.where(is_inside & (step < 8 or step % 2 == 0), trial, (older + newer) / 2)
        gap = gap_at(trial)
        shrink, has_crossed = 1 - gap / newer_gap, gap * newer_gap < 0
        older_gap = np.where(has_crossed, newer_gap, older_gap * np.where(shrink > 0, shrink, 0.5))
        older, newer, newer_gap = np.where(has_crossed, newer, older), trial, gap
        found = np.where(active, trial, found)
        active &= (np.abs(gap) > _TOLERANCE) & (np.abs(newer - older) > 1e-15 * np.abs(newer))
    return found


def _among_counts(curves: Invertible, wanted: Floats, low: Floats, high: Floats) -> Floats:
    """Bisection on the whole numbers."""
    while (low < high).any():
        middle = np.floor((low + high) / 2)
        is_reached = curves.cumulative_hazard(middle) >= wanted
        low, high = np.where(is_reached, low, middle + 1), np.where(is_reached, middle, high)
    return high
