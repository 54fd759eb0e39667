"""The arrays that a regression is fitted to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.terms import Terms
from estimand.data.columns.variables import Factor, Variable, at_rows
from estimand.data.formula import Encoding, Term
from estimand.data.sample import Flags, Sample
from estimand.data.wording import quoted

Rows = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Design:
    """The rows that a regression uses, as arrays of finite numbers.

    Attributes:
        formula: The formula as given.
        response_name: Its left side.
        response: One number a row. Text with two levels is 0 and 1 (see `outcomes`), and
            successes with trials are the count of successes.
        matrix: The model matrix, with a column for each of `names`.
        extras: Whichever were given of `weights` (above 0), `offset` (with the log of any
            exposure added), `trials`, `cluster` (codes from 0), `event` (1 for a failure, 0 for a
            unit still running and -1 for one below its value), `upper` (the end of an interval
            that starts at the response), `entry`, `closed_left` (1 for a row written `>=k` or
            `<k`), and `count` where rows are not repeated.
        rows: The number of each row used, as a spreadsheet shows it. Under a count, it is
            repeated for each unit, as are the rows of the arrays.
        used: For every row of the table, whether it is used.
        dropped: The numbers of the rows left out for a missing value.
        outcomes: The texts that 0 and 1 stand for, if the response was text.
        echo: How the data were read.
        notes: What deserves a second look, which includes any rows left out.
        spread: The same rows under the formula for a lifetime's spread, if there is one.
        words: The field and the unit that a table of lifetimes showed.
    """

    formula: str
    response_name: str
    response: Floats
    matrix: Floats
    encoding: Encoding
    extras: Mapping[str, NDArray[Any]]
    rows: Rows
    used: Flags
    dropped: Rows
    outcomes: tuple[str, ...]
    levels: Mapping[str, tuple[str, ...] | None]
    """Each variable on the right, with its levels if it is text."""
    offsets: Mapping[str, str | None]
    """The column of `offset` and of `exposure` if given, or None for an array."""
    variables: Mapping[str, Variable]
    """Those on the right, in the rows used."""
    declared_factors: frozenset[str]
    echo: tuple[str, ...]
    notes: tuple[str, ...]
    spread: "Design | None" = None
    matched: Callable[..., Sample] | None = None
    """Gives the sample its background mortality, if there is one; with `at`, that at a held age."""
    words: Terms = Terms()  # noqa: RUF009
    modes: Factor | None = None
    """The failure mode of each row, if a column of them was named."""

    @cached_property
    def sample(self) -> Sample:
        """The response, with its censoring, entry and any counts."""
        event, response = self.extras.get("event", 1.0), self.response
        sample = Sample.from_intervals(
            np.where(event < 0, -np.inf, response),
            np.where(event == 0, np.inf, self.extras.get("upper", response)),
            counts=self.extras.get("count"),
            entry=self.extras.get("entry"),
            row_numbers=self.rows,
            closed_left=self.extras.get("closed_left"),
        )
        return self.matched(sample) if self.matched else sample

    def with_response(self, sample: Sample) -> "Design":
        """The same rows and covariates, with the values and censoring of another sample."""
        event = np.select([sample.right, sample.left], [0.0, -1.0], 1.0)
        extras = {**self.extras, "event": event, "upper": sample.upper}
        if "count" in extras:
            extras["count"] = sample.counts
        response = np.where(sample.left, sample.upper, sample.lower)
        return replace(self, response=response, extras=extras, modes=None)

    def take(self, places: NDArray[np.intp]) -> "Design":
        """Some of the rows in use, which may repeat."""
        return replace(
            self,
            response=self.response[places],
            matrix=self.matrix[places],
            extras={name: values[places] for name, values in self.extras.items()},
            rows=self.rows[places],
            variables={name: at_rows(it, places) for name, it in self.variables.items()},
            spread=self.spread and self.spread.take(places),
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.encoding.names

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.encoding.terms

    @property
    def size_text(self) -> str:
        """Such as "37 rows", or under a count "70 units"."""
        return f"{self.rows.size:,} {'units' if self.rows.size > self.used.sum() else 'rows'}"

    def columns_of(self, variable: str) -> list[int]:
        """The places in the model matrix of every term that has the variable."""
        return [
            place for term in self.terms if variable in term.variables for place in term.columns
        ]

    @cached_property
    def entangled(self) -> Flags:
        """The columns whose value in one row depends on other rows, as `x - np.median(x)` does.

        Such a term changes when a row is taken alone, above all a row at one of its extremes.
        """
        coded = [term for term in self.terms if set(term.factors) != set(term.variables)]
        parts: list[Any] = [self.matrix[:, term.columns].sum(axis=1) for term in coded]
        parts += [self.variables[n] for term in coded for n in term.variables if not self.levels[n]]
        probes = sorted({int(end) for part in parts for end in (part.argmin(), part.argmax())})
        found, size = np.zeros(len(self.names), bool), abs(self.matrix[probes]).max(0, initial=0)
        for row in probes:
            alone = {
                name: Factor(it.levels, it.codes[[row]]) if isinstance(it, Factor) else it[[row]]
                for name, it in self.variables.items()
            }
            try:
                found |= ~(abs(self.encoding.matrix(alone, 1)[0] - self.matrix[row]) <= 1e-9 * size)
            except InputError:
                found[[place for term in coded for place in term.columns]] = True
        return found

    def refuse(self, bad: Flags, reason: str) -> None:
        """If any response is bad, raise "row 7: 'y' is -1, but <reason>"."""
        refuse_rows(self.rows, bad, self.response_name, self.response, reason)


def role_key(role: str) -> str:
    """A name for an extra column that no formula can have."""
    return f"`{role}`"


def refuse_rows(rows: Rows, bad: Flags, subject: str, values: Floats, reason: str) -> None:
    if count := np.count_nonzero(bad):
        others = f" ({count - 1:,} more like it)" if count > 1 else ""
        raise InputError(
            f"row {rows[bad][0]}{others}: {quoted(subject)} is {values[bad][0]:.10g}, but {reason}"
        )


def offset_of(extras: Mapping[str, Floats], rows: Rows) -> Any:
    if (exposure := extras.get("exposure")) is None:
        return extras.get("offset", 0.0)
    refuse_rows(rows, exposure <= 0, "exposure", exposure, "it must be above 0")
    return extras.get("offset", 0.0) + np.log(exposure)


def check_finite(matrix: Floats, names: Any, rows: Rows) -> None:
    for name, column in zip(names, matrix.T, strict=True):
        refuse_rows(rows, ~np.isfinite(column), name, column, "it must be a finite number")
