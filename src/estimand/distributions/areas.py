"""The area under survival curves, by Gauss-Legendre panels that end at each curve's quantiles."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from estimand.core.arrays import Floats

_PANEL_ENDS = (1e-10, 1e-6, 1e-4, 3e-3, 0.03, 0.15, 0.45, 1, 2, 3.5, 6, 10, 16, 25, 40)
"""Cumulative hazards, counted from the start. Survival changes smoothly between two of them."""

_DISCOUNTED_ENDS = (1, 3, 8, 18, 40)
"""The same for the discount factor, as multiples of one over the force."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_LARGEST = 1e250  # a value beyond this counts as infinite


class Integrable(Protocol):
    """What the quadrature needs of a set of curves."""

    origin: float | None

    def cumulative_hazard(self, x: float | Floats) -> Floats: ...

    def landmarks(self, start: Floats, rises: Sequence[float]) -> list[Floats]: ...


def discounted(x: float | Floats, force: float) -> Floats:
    """The length of the time from 0 to x, with time t weighted by exp(-force t)."""
    if not force:
        return np.asarray(x)
    return -np.expm1(-force * np.maximum(x, 0)) / force + np.minimum(x, 0)


def area_under(curves: Integrable, start: Floats, horizon: float, force: float) -> Floats:
    """The integral from start to horizon of exp(-force x) S(x) / S(start), for each curve.

    It is zero for a curve under which no unit reaches the start.
    """
    with np.errstate(all="ignore"):
        initial = curves.cumulative_hazard(start)
        is_reached = np.isfinite(initial)
        initial = np.where(is_reached, initial, 0.0)
        ends = curves.landmarks(start, _PANEL_ENDS)
        ends += [np.maximum(start, 0) + it / force for it in _DISCOUNTED_ENDS] if force else []
        edges = np.sort(np.fmin(np.fmax(ends, start), min(horizon, _LARGEST)), axis=0)
        # Panels are even in the log of the distance from this point, which suits a power-law tail.
        pole = 2 * edges[0] - edges[7] - 1e-300 if curves.origin is None else curves.origin
        area = discounted(edges[0], force) - discounted(start, force)
        for low, high in pairwise(edges):
            if (high > low).any():
                width = discounted(high, force) - discounted(low, force)
                area += width * _average_survival(curves, initial, (low, high), pole, force)
        if not force and (edges[-1] < horizon).any():
            area += _power_law_tail(curves, initial, edges[-1], horizon, pole)
        return np.where(is_reached, area, 0.0)


def _average_survival(
    curves: Integrable,
    initial: Floats,
    panel: tuple[Floats, Floats],
    pole: float | Floats,
    force: float,
) -> Floats:
    """The weights are normalised, so that the result is exact where a curve is level."""
    low, high = (np.log(np.maximum(end - pole, 1e-300)) for end in panel)
    total, weights = np.zeros((2, low.size))
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS, strict=True):
        x = pole + np.exp(low + node * (high - low))
        log_slope = (node - 1) * (high - low) - force * (np.maximum(x, 0) - panel[0].clip(min=0))
        own = weight * np.exp(np.maximum(log_slope, -700))
        total += own * np.exp(np.minimum(initial - curves.cumulative_hazard(x), 0.0))
        weights += own
    return total / weights


def _power_law_tail(
    curves: Integrable, initial: Floats, last: Floats, horizon: float, pole: float | Floats
) -> Floats:
    """The area beyond the last panel, where survival falls as the power that it has reached."""
    reached = curves.cumulative_hazard(last)
    power = curves.cumulative_hazard(pole + np.e * (last - pole)) - reached
    log_span = np.log((horizon - pole) / (last - pole))
    growth = np.where(power == 1, log_span, np.expm1((1 - power) * log_span) / (1 - power))
    tail = np.exp(initial - reached) * (last - pole) * growth
    return np.where(np.isnan(tail) | (last >= horizon), 0.0, tail)
