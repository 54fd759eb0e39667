"""A grid for samples of overlapping intervals that are too large to fit as they are."""

from dataclasses import replace

import numpy as np

from estimand.data.sample import Floats
from estimand.nonparametric.segments import Segments

MOST_POINTS = 4000
MOST_ROWS = 10_000  # distinct ones
GRID_SIZES = (1200, 600, 400, 280, 200, 140)
TRIAL_ROWS = 100_000
CELL = 4  # segments from one edge of the grid to the next: gap, centre, gap, edge


def too_large(segments: Segments) -> bool:
    if segments.points.size > MOST_POINTS:
        return True
    pairs = np.sort(segments.first * (segments.top + 1) + segments.last)
    return bool(np.count_nonzero(np.diff(pairs)) > MOST_ROWS)


def coarsen(segments: Segments) -> Segments:
    """The sample on the finest grid that leaves few enough distinct rows."""
    failed = segments.last < segments.top
    bounds_a_failure = np.zeros(segments.top + 2, dtype=bool)
    bounds_a_failure[segments.last[failed]] = bounds_a_failure[segments.first[failed] - 1] = True
    failure_bounds = segments.points[bounds_a_failure[1 : segments.top : 2]]
    some_rows = slice(None, None, 1 + segments.first.size // TRIAL_ROWS)
    for size in GRID_SIZES:
        # A few edges follow all the values, in case failures are rare or end early.
        edges = np.union1d(spaced(failure_bounds, size), spaced(segments.points, size // 8))
        if not too_large(snap(segments, edges, some_rows)):
            break
    return snap(segments, edges, slice(None))


def snap(segments: Segments, edges: Floats, rows: slice) -> Segments:
    """Move bounds and entries to the nearest edge, and exact values to their cell's centre.

    Rounding every bound outward would bias the curve, since it shortens the watch on survivors
    only. The nearest edge errs equally both ways, as the actuarial life table does.
    """
    points = np.empty(2 * edges.size - 1)
    points[::2], points[1::2] = edges, (edges[1:] + edges[:-1]) / 2
    # For each old segment, the new one of the edge nearest to its start; the next's is its end.
    passed = segments.starts.searchsorted(points[1::2], side="right")
    sizes = np.diff(np.concatenate([[0, 1], passed, [segments.top + 1, segments.top + 2]]))
    moves = np.concatenate([[-1], CELL * np.arange(edges.size) + 1, [2 * points.size]])
    nearest = np.repeat(moves, sizes)

    first, last = nearest[segments.first[rows]] + 1, nearest[segments.last[rows] + 1]
    collapsed = first > last
    values = segments.ends[segments.last[rows][collapsed]]
    above = edges.searchsorted(values)
    first[collapsed] = last[collapsed] = CELL * above + np.where(edges[above] == values, 1, -1)
    # A unit that fails in the cell where it entered is watched from the start of that cell.
    entry = np.minimum(nearest[segments.entry[rows]] + 1, first - (first - 2) % CELL)
    entry = np.maximum(entry, nearest[segments.origin] + 1)
    return replace(
        segments,
        points=points,
        first=first,
        last=last,
        entry=entry,
        counts=segments.counts[rows],
        origin=int(entry.min()),
    )


def spaced(values: Floats, count: int) -> Floats:
    """Some of the ascending values, with both extremes, and closer together in the tails."""
    ramp = np.linspace(0, 1, count)
    return values[np.rint(ramp**2 * (3 - 2 * ramp) * (values.size - 1)).astype(np.intp)]
