"""A grid for samples of overlapping intervals that are too large to fit as they are."""

from dataclasses import replace

import numpy as np

from estimand.data.sample import Floats
from estimand.fitting.nonparametric.slots import Indices, Slots

MOST_POINTS = 4000
MOST_ROWS = 12_000
CELL = 4  # slots from one edge of the grid to the next: gap, centre, gap, edge


def too_large(slots: Slots) -> bool:
    if slots.points.size > MOST_POINTS:
        return True
    if slots.first.size <= MOST_ROWS:
        return False
    pairs = np.sort(slots.first * (slots.top + 1) + slots.last)
    return bool(np.count_nonzero(np.diff(pairs)) > MOST_ROWS)


def coarsen(slots: Slots) -> Slots:
    """Move bounds and entries to the nearest edge of a grid, and exact values to a cell's centre.

    Rounding every bound outward would bias the curve, since it shortens the watch on survivors
    only. The nearest edge errs equally both ways, as the actuarial life table does.
    """
    failure_ends = (
        slots.failures[1::2] + slots.tally(np.where(slots.last < slots.top, slots.first, 0))[2::2]
    )
    chosen = [_spaced(failure_ends, 128), _spaced(np.ones(slots.points.size), 48)]
    edges = slots.points[np.unique(np.concatenate(chosen))]
    points = np.empty(2 * edges.size - 1)
    points[::2], points[1::2] = edges, (edges[1:] + edges[:-1]) / 2
    top = 2 * points.size

    nearest = CELL * points[1::2].searchsorted(slots.points) + 1
    above = edges.searchsorted(slots.points)
    centre = CELL * above + np.where(edges[above] == slots.points, 1, -1)
    begins = np.concatenate([[0], np.repeat(nearest + 1, 2)])
    first = begins[slots.first]
    last = np.append(np.repeat(nearest, 2), top)[slots.last]
    collapsed = first > last
    first[collapsed] = last[collapsed] = centre[slots.last[collapsed] // 2]
    # A unit that fails in the cell where it entered is watched from the start of that cell.
    entry = np.minimum(begins[slots.entry], np.maximum(first - (first - 2) % CELL, 0))
    entry = np.maximum(entry, begins[slots.origin])
    return replace(
        slots, points=points, first=first, last=last, entry=entry, origin=int(entry.min())
    )


def _spaced(weights: Floats, count: int) -> Indices:
    """Indices that cut the weight into shares, smaller ones in the tails. Both ends are kept."""
    total = weights.cumsum()
    ramp = np.linspace(0, 1, count)
    shares = ramp**3 * (10 - 15 * ramp + 6 * ramp**2)
    return np.minimum(total.searchsorted(shares * total[-1]), weights.size - 1)
