"""A sample of possibly censored values, validated once."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimand.core.arrays import MAX_ROWS as MAX_ROWS
from estimand.core.arrays import Floats as Floats
from estimand.core.arrays import as_floats
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.data.background import Background

Flags = NDArray[np.bool_]

MAX_UNITS = 10**15  # below 2**53, so that sums of counts stay exact
MAX_MAGNITUDE = 1e150  # so that squares of values stay finite


@checks_keywords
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
    closed_left: Flags | None = None
    """Rows written `>=k` or `<k`, which differ from `>k` and `<=k` only for counts."""
    notes: tuple[str, ...] = ()
    """What deserves a second look in the table that the sample was read from."""
    terms: Terms = Terms()  # noqa: RUF009
    """The field and the unit that the table showed."""
    background: Background | None = None
    """Each row's mortality in the general population, from `with_background`."""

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
        lower = upper = recorded = as_floats("values", values)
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
    @checks_keywords
    def from_intervals(
        cls,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        counts: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        inspections: ArrayLike | None = None,
        row_numbers: ArrayLike | None = None,
        closed_left: ArrayLike | None = None,
    ) -> Self:
        """Rows that lie in `(lower, upper]`. NaN or infinity is an open end; equal ends are exact.

        `inspections` are the times at which every unit still in the study was looked at.
        `row_numbers` are what messages call the rows, such as their lines in a file.
        `closed_left` is true for the open-ended rows that mean `>= lower` or `< upper`.
        """
        low = as_floats("lower", lower)
        high = as_floats("upper", upper, low.size)
        low[np.isnan(low) | (low == np.inf)] = -np.inf
        high[np.isnan(high) | (high == -np.inf)] = np.inf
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
        if closed_left is not None:
            closed = self._flags("closed_left", closed_left, low.size)
            if closed.any():
                self._set(closed_left=closed & (np.isinf(low) | np.isinf(high)))
        self._finish(low, high, counts, entry)
        if inspections is not None:
            self._follow(np.unique(as_floats("inspections", inspections)))
        return self

    def for_counts(self) -> Self:
        """The sample as whole numbers: `>=3` is `>2`, and `<3` is `<=2`."""
        if self.closed_left is None or not self.closed_left.any():
            return self
        above, below = self.closed_left & self.right, self.closed_left & ~self.right
        lower = np.where(above, np.maximum(np.ceil(self.lower) - 1, self.entry), self.lower)
        return self.from_intervals(
            np.where(below, -np.inf, lower),
            np.where(below, np.ceil(self.upper) - 1, self.upper),
            counts=self.counts,
            entry=self.entry,
            inspections=self.inspections,
            row_numbers=self.row_numbers,
        ).described(self.notes, self.terms)

    def described(self, notes: tuple[str, ...], terms: Terms) -> Self:
        described = copy(self)
        vars(described).update(notes=notes, terms=terms)
        return described

    def weighted(self, counts: Floats) -> Self:
        """The same rows with other positive counts, which need not be whole."""
        weighted = copy(self)
        for cached in ("n", "tally", "is_weighted"):
            vars(weighted).pop(cached, None)
        vars(weighted).update(counts=counts)
        if self.background:
            vars(weighted).update(background=replace(self.background, counts=counts))
        return weighted

    @cached_property
    def is_weighted(self) -> bool:
        """Whether some count is not whole."""
        return bool((self.counts != np.floor(self.counts)).any())

    @cached_property
    def n(self) -> int:
        """The number of units."""
        return max(round(self.counts.sum()), 1)

    @property
    def events(self) -> float:
        """The number of units that say where the distribution lies."""
        left, right = self.counts @ self.left, self.counts @ self.right
        return float(self.counts.sum() - max(left, right))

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

    @checks_keywords
    def take(self, rows: ArrayLike, *, keep_counts: bool = True) -> Self:
        """A sample of some of the rows, each with all that is known about it.

        A row keeps its bounds, its entry, its number in messages and its background mortality.
        The inspections, notes and terms are those of the whole sample.

        Args:
            rows: Indices from 0, which may repeat, or a mask with one flag for each row.
            keep_counts: If false, each row that is taken stands for one unit.
        """
        try:
            places = np.arange(self.counts.size)[np.asarray(rows)]
        except (IndexError, ValueError):
            places = np.empty(0, np.intp)
        if places.ndim != 1 or places.size == 0:
            raise InputError(
                f"rows must pick at least one of the {self.counts.size:,} rows, by indices from 0 "
                "or by a mask"
            )
        counts = np.ones(places.size)
        if keep_counts:
            counts = self._counts(self.counts[places], places.size)
        taken = object.__new__(type(self))
        vars(taken).update({name: getattr(self, name) for name in self.__dataclass_fields__})
        taken._set(
            lower=self.lower[places],
            upper=self.upper[places],
            counts=counts,
            entry=self.entry[places],
            row_numbers=places + 1 if self.row_numbers is None else self.row_numbers[places],
            closed_left=None if self.closed_left is None else self.closed_left[places],
        )
        if self.background is not None:
            vars(taken).update(background=self.background.take(places, counts))
        return taken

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
        flags = as_floats(name, given, size)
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
        is_huge = [(abs(end) > MAX_MAGNITUDE) != np.isinf(end) for end in (lower, upper)]
        self._refuse(
            is_huge[0] | is_huge[1],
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
            if self.closed_left is not None:
                self._set(closed_left=self.closed_left[kept])
            lower, upper, units, entered = lower[kept], upper[kept], units[kept], entered[kept]
        self._set(lower=lower, upper=upper, counts=units, entry=entered)

    def _counts(self, given: ArrayLike, size: int) -> Floats:
        counts = as_floats("counts", given, size)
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
        entry = as_floats(
            "entry", [given] * lower.size if np.isscalar(given) else given, lower.size
        )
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
