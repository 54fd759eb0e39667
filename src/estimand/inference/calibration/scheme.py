"""How the units were observed, so that new samples can be drawn the same way."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimand.data.sample import Flags, Floats, Sample

MOST_TIMES = 24
"""Censoring and entry times are moved to the nearest of about this many, to bound a draw's cost."""

UNITS = np.dtype(
    [
        ("count", np.float64),
        # Places in the grid. A limit that is not known is -1, and is drawn beyond the failure.
        ("entry", np.int64),
        ("left", np.int64),
        ("right", np.int64),
        ("before", np.int64),
        ("after", np.int64),
        ("pattern", np.int64),  # -1 to borrow that of a random failure
    ],
    align=True,
)


class Scheme(NamedTuple):
    """A unit is seen if it exceeds its entry, and is then censored outside its two limits."""

    grid: Floats
    """Every entry and limit, between minus and plus infinity, which stand for none."""
    units: np.ndarray
    later: Floats
    """The cumulative hazard of right censoring, along the grid."""
    earlier: Floats
    """Its mirror image for left censoring, along the reversed grid."""
    schedule: Floats
    """The inspections that all units share, if they do."""
    patterns: Floats
    """Otherwise the end and width of each failure's interval, in logs if `geometric`."""
    geometric: bool
    horizon: float
    """Where a unit that never fails is last seen."""


def as_positive(sample: Sample) -> Sample:
    """Entry at zero is then none, and (0, u] beside exact values is a non-detect."""
    from_zero = sample.interval & (sample.lower == 0) & sample.exact.any()
    if not (from_zero.any() or (sample.late & (sample.entry <= 0)).any()):
        return sample
    return Sample.from_intervals(
        np.where(from_zero, -np.inf, sample.lower),
        sample.upper,
        counts=sample.counts,
        entry=np.where(sample.entry > 0, sample.entry, -np.inf),
        inspections=sample.inspections,
    )


def scheme_of(sample: Sample, grouped: bool = True) -> Scheme:
    """Unless the units are `grouped`, there is a record for each row."""
    schedule = _shared_schedule(sample)
    counts, lower, upper = sample.counts, sample.lower, sample.upper
    left = np.where(sample.left, upper, np.nan)
    right = np.where(sample.right, lower, np.nan)
    if schedule.size:
        left[:] = schedule[0]
    elif not (sample.exact | sample.interval).any():  # each unit was looked at once
        left = right = np.fmax(left, right)
    last = schedule[-1:] if schedule.size else np.empty(0)
    times = np.concatenate((sample.entry, left, right, last))
    weights = np.concatenate((counts, counts, counts, np.ones(last.size)))
    grid = _grid(times, weights, MOST_TIMES * (2 if sample.late.any() else 1))
    middles = np.concatenate(([-1e300], (grid[1:-2] + grid[2:-1]) / 2, [1e300]))[-(grid.size - 1) :]

    def nearest(values: Floats) -> NDArray[np.intp]:
        return np.where(np.isnan(values), -1, np.searchsorted(middles, values))

    units = np.empty(counts.size, UNITS)
    units["count"], units["entry"] = counts, np.where(sample.late, nearest(sample.entry), 0)
    units["left"], units["right"] = nearest(left), nearest(right)
    units["after"] = np.maximum(np.searchsorted(grid, upper), units["entry"] + 1).clip(
        max=grid.size - 1
    )
    units["before"] = np.where(
        sample.exact, np.searchsorted(grid, lower), np.searchsorted(grid, lower, side="right")
    ).clip(min=1) - 1  # fmt: skip
    later = _censoring_hazard(units["right"], units["after"], units["entry"], counts, grid.size)
    if schedule.size:
        later[nearest(last)[0] :] += _CERTAIN
    top = grid.size - 1
    mirrored = np.where(units["left"] < 0, -1, top - units["left"])
    earlier = _censoring_hazard(
        mirrored, top - units["before"], np.full(counts.size, -1), counts, grid.size
    )
    if not later.any():
        units["right"] = top
    if not earlier.any():
        units["left"] = 0
    units["pattern"] = -1
    patterns, geometric = np.empty((0, 2)), False
    if sample.interval.any() and not schedule.size:
        failed = sample.exact | sample.interval
        geometric = bool((lower[failed] > 0).all())
        ends = (
            np.log([lower[failed], upper[failed]])
            if geometric
            else np.array([lower[failed], upper[failed]])
        )
        repeats = counts[failed].astype(int)
        patterns = np.column_stack((ends[1], ends[1] - ends[0])).repeat(repeats, axis=0)
        units["pattern"][failed] = repeats.cumsum() - repeats
    horizon = float(np.where(sample.right, lower, upper).max())
    units = _grouped(units) if grouped else units
    return Scheme(grid, units, later, earlier, schedule, patterns, geometric, horizon)


def _shared_schedule(sample: Sample) -> Floats:
    """The given inspections, or the rows' ends if no end falls inside another row's interval."""
    if sample.inspections is not None:
        return sample.inspections.copy()
    if sample.exact.any() or not sample.interval.any():
        return np.empty(0)
    lower, upper = sample.lower[~sample.right], sample.upper[~sample.right]
    ends = np.union1d(upper, lower[lower > sample.entry[~sample.right]])

    def inside(times: Floats) -> Flags:
        order = np.sort(lower), np.sort(upper)
        return np.searchsorted(order[0], times) > np.searchsorted(order[1], times, side="right")

    if inside(ends).any():
        return np.empty(0)
    stops = np.unique(sample.lower[sample.right])
    if stops.size > MOST_TIMES:
        stops = stops[-1:]
    schedule = np.union1d(ends, stops[~inside(stops)])
    return schedule[1:] if schedule[0] == 0 and not sample.left.any() else schedule


def _grid(times: Floats, counts: Floats, size: int) -> Floats:
    finite = np.isfinite(times)
    distinct, which = np.unique(times[finite], return_inverse=True)
    if distinct.size > size:
        # Closer together at both ends, where few units decide what is seen of a tail.
        shares = np.sin(np.linspace(0, np.pi / 2, size * 3 // 4)) ** 2
        units = np.bincount(which, counts[finite]).cumsum()
        by_units = np.searchsorted(units, shares * units[-1]).clip(max=distinct.size - 1)
        by_rank = np.linspace(0, distinct.size - 1, size // 4).astype(int)
        distinct = distinct[np.union1d(by_units, by_rank)]
    return np.concatenate(([-np.inf], distinct, [np.inf]))


_CERTAIN = 50.0  # a hazard that no draw outlasts


def _censoring_hazard(
    limit: np.ndarray, failure: np.ndarray, entry: np.ndarray, counts: Floats, size: int
) -> Floats:
    """The reverse Kaplan-Meier curve as a cumulative hazard. A failure hides a later limit."""
    known = limit >= 0
    stopped = np.bincount(limit[known], counts[known], size)
    gone = np.bincount(np.where(known, limit + 1, failure), counts, size + 1)[:size].cumsum()
    at_risk = (
        np.bincount(np.minimum(entry + 1, np.where(known, limit, failure)), counts, size).cumsum()
        - gone
    )
    share = np.divide(stopped, at_risk, out=np.zeros(size), where=stopped > 0)
    return np.where(share < 1, -np.log1p(-np.where(share < 1, share, 0)), _CERTAIN).cumsum()


def _grouped(units: np.ndarray) -> np.ndarray:
    """One record for all the units that are observed alike."""
    units["after"][units["right"] >= 0] = 0
    units["before"][units["left"] >= 0] = 0
    fields = [name for name in UNITS.names or () if name != "count"]
    key = np.zeros(units.size, np.int64)
    for name in fields:
        key = key * (units[name].max() + 2) + units[name] + 1
    _, first, which = np.unique(key, return_index=True, return_inverse=True)
    grouped = units[first]
    grouped["count"] = np.bincount(which, units["count"])
    return grouped
