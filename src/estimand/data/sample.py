"""A sample of possibly censored values, validated once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimand.errors import InputError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

MAX_ROWS = 10_000_000
MAX_UNITS = 10**15  # below 2**53, so that sums of counts stay exact
MAX_MAGNITUDE = 1e150  # so that squares of values stay finite


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Sample:
    """Exact, right-, left- and interval-censored rows, with counts and late entry.

    Row i stands for `counts[i]` units that lie in `(lower[i], upper[i]]`, or at `lower[i]` if the
    two are equal. Open ends are infinite. The units were seen only because they exceeded
    `entry[i]`, which is minus infinity where there was no such condition. Counts are never
    expanded, and a row with a count of zero holds no unit and is not kept.

    Args:
        values: The recorded values.
        event: True where the value is a failure, False where the unit was still running.
        censored: The opposite of `event`: True where the unit was still running.
        nondetect: True where the value is a detection limit that the unit lies below.
        counts: Units in each row.
        entry: Late entry (left truncation) of each row, or one for all. NaN for none.
    """

    lower: Floats
    upper: Floats
    counts: Floats
    entry: Floats
    inspections: Floats | None
    row_numbers: NDArray[np.int64] | None
    """What messages call each row, if not its place counted from 1."""

    def __init__(
        self,
        values: ArrayLike,
        *,
        event: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        nondetect: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> None:
        if event is not None and censored is not None:
            raise InputError("give event or censored, not both: each is the other's opposite")
        lower = upper = recorded = _column("values", values)
        self._set(row_numbers=None, inspections=None)
        self._refuse(
            ~np.isfinite(recorded),
            lambda i: "the value is " + ("missing" if np.isnan(recorded[i]) else "infinite"),
        )
        running = None
        if event is not None:
            running = ~self._flags("event", event, recorded.size)
        elif censored is not None:
            running = self._flags("censored", censored, recorded.size)
        if running is not None:
            upper = np.where(running, np.inf, recorded)
        if nondetect is not None:
            below = self._flags("nondetect", nondetect, recorded.size)
            self._refuse(
                below & (upper == np.inf),
                lambda i: "it is marked both as a non-detect and as still running",
            )
            lower = np.where(below, -np.inf, recorded)
        self._finish(lower, upper, counts, entry)

    @classmethod
    def from_intervals(
        cls,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        counts: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        inspections: ArrayLike | None = None,
        row_numbers: ArrayLike | None = None,
    ) -> Self:
        """Rows that lie in `(lower, upper]`. NaN or infinity is an open end; equal ends are exact.

        `inspections` are the times at which every unit still in the study was looked at.
        `row_numbers` are what messages call the rows, such as their lines in a file.
        """
        low = _column("lower", lower)
        high = _column("upper", upper, low.size)
        low[~np.isfinite(low)] = -np.inf
        high[~np.isfinite(high)] = np.inf
        self = cls.__new__(cls)
        self._set(
            row_numbers=None if row_numbers is None else np.array(row_numbers, dtype=np.int64),
            inspections=None,
        )
        self._refuse(np.isinf(low) & np.isinf(high), lambda i: "both bounds are missing")
        self._refuse(
            low > high,
            lambda i: (
                f"lower bound {low[i]:.15g} exceeds upper bound {high[i]:.15g}; "
                "are the columns swapped?"
            ),
        )
        self._finish(low, high, counts, entry)
        if inspections is not None:
            self._follow(np.unique(_column("inspections", inspections)))
        return self

    @cached_property
    def n(self) -> int:
        """The number of units."""
        return int(self.counts.sum())

    @cached_property
    def exact(self) -> Flags:
        return self.lower == self.upper

    @cached_property
    def right(self) -> Flags:
        return self.upper == np.inf

    @cached_property
    def left(self) -> Flags:
        return self.lower == -np.inf

    @cached_property
    def interval(self) -> Flags:
        return ~(self.exact | self.right | self.left)

    @cached_property
    def late(self) -> Flags:
        """Rows with an entry time."""
        return self.entry > -np.inf

    @cached_property
    def tally(self) -> dict[str, int]:
        """Units of each kind: exact, right, left and interval."""
        kinds = ("exact", "right", "left", "interval")
        return {kind: int(self.counts.sum(where=getattr(self, kind))) for kind in kinds}

    def row_name(self, index: int) -> str:
        return f"row {index + 1 if self.row_numbers is None else self.row_numbers[index]}"

    def __repr__(self) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.tally.items() if count)
        return f"<Sample of {self.n}: {kinds}>"

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            if value is not None:
                value.flags.writeable = False
            object.__setattr__(self, name, value)

    def _refuse(self, bad: Flags, describe: Callable[[int], str]) -> None:
        if total := np.count_nonzero(bad):
            first = int(bad.argmax())
            others = f" ({total - 1:,} more like it)" if total > 1 else ""
            raise InputError(f"{self.row_name(first)}{others}: {describe(first)}")

    def _flags(self, name: str, given: ArrayLike, size: int) -> Flags:
        if type(given) is np.ndarray and given.dtype == bool and given.shape == (size,):
            return given
        flags = _column(name, given, size)
        self._refuse(
            (flags != 0) & (flags != 1),
            lambda i: f"{name} must be true or false (1 or 0), not {flags[i]:g}",
        )
        return flags == 1

    def _finish(
        self, lower: Floats, upper: Floats, counts: ArrayLike | None, entry: ArrayLike | None
    ) -> None:
        size = lower.size
        if size == 0:
            raise InputError("the sample is empty")
        farthest = np.maximum(-lower, upper)
        self._refuse(
            np.where(farthest == np.inf, np.abs(np.minimum(-lower, upper)), farthest)
            > MAX_MAGNITUDE,
            lambda i: f"the value is beyond {MAX_MAGNITUDE:g}; use a larger unit",
        )
        units = np.ones(size) if counts is None else self._counts(counts, size)
        if entry is None:
            entered = np.full(size, -np.inf)
        else:
            entered = self._entry(entry, lower, upper)
            lower = np.maximum(lower, entered)
        if counts is not None and not units.all():
            kept = units > 0
            numbers = np.arange(1, size + 1) if self.row_numbers is None else self.row_numbers
            self._set(row_numbers=numbers[kept])
            lower, upper, units, entered = lower[kept], upper[kept], units[kept], entered[kept]
        self._set(lower=lower, upper=upper, counts=units, entry=entered)

    def _counts(self, given: ArrayLike, size: int) -> Floats:
        counts = _column("counts", given, size)
        self._refuse(np.isnan(counts), lambda i: "the count is missing")
        self._refuse(counts < 0, lambda i: f"the count {counts[i]:g} is negative")
        self._refuse(
            counts != np.floor(counts), lambda i: f"the count {counts[i]:g} is not a whole number"
        )
        if not counts.any():
            raise InputError("the sample is empty: every count is zero")
        if counts.max() > MAX_UNITS or counts.sum() > MAX_UNITS:
            raise InputError(f"the counts add up to more than the limit of {MAX_UNITS:.0e} units")
        return counts

    def _entry(self, given: ArrayLike, lower: Floats, upper: Floats) -> Floats:
        entry = _column("entry", [given] * lower.size if np.isscalar(given) else given, lower.size)
        entry[~np.isfinite(entry)] = -np.inf
        last_seen = np.where(upper == np.inf, lower, upper)
        self._refuse(
            (entry >= upper) | (entry > last_seen),
            lambda i: (
                f"entry {entry[i]:.15g} is not before the value {last_seen[i]:.15g}; "
                "a unit is seen only if it outlasts its entry"
            ),
        )
        return entry

    def _follow(self, inspections: Floats) -> None:
        if inspections.size == 0 or not np.isfinite(inspections).all():
            raise InputError("inspections must be one or more finite times")
        passed = np.searchsorted(inspections, self.lower, side="right")
        self._refuse(
            self.exact | (~self.right & ~np.isin(self.upper, inspections)),
            lambda i: (
                f"the failure by {self.upper[i]:.15g} was not found at one of the inspections"
            ),
        )
        self._refuse(
            self.interval & (np.searchsorted(inspections, self.upper) > passed),
            lambda i: (
                f"the inspection at {inspections[passed[i]]:.15g} lies inside its interval; "
                "leave out inspections if units had different schedules"
            ),
        )
        self._set(inspections=inspections)


def _column(name: str, given: Any, size: int | None = None) -> Floats:
    """Copy one argument into a new array of floats, with NaN for whatever is missing."""
    if hasattr(given, "__len__") and getattr(given, "ndim", True) and len(given) > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows; use counts")
    if getattr(getattr(given, "dtype", None), "kind", "f") in "mMc":
        raise InputError(f"{name} must be plain numbers, not {given.dtype}")
    try:
        column = np.array(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(_why_not_numbers(name, given)) from None
    if hasattr(given, "mask") and isinstance(given, np.ma.MaskedArray):
        column[np.ma.getmaskarray(given)] = np.nan
    if column.ndim != 1:
        raise InputError(f"{name} must be one column of numbers, not of shape {column.shape}")
    if size is not None and column.size != size:
        raise InputError(f"{name} has {column.size} rows, but the sample has {size}")
    return column


def _why_not_numbers(name: str, given: Any) -> str:
    if np.iterable(given) and not isinstance(given, str):
        for row, cell in enumerate(given, start=1):
            try:
                float(np.nan if cell is None else cell)
            except (TypeError, ValueError, OverflowError):
                return f"row {row}: {cell!r} in {name} is not a number"
    return f"{name} must be one column of numbers, not {type(given).__name__}"
