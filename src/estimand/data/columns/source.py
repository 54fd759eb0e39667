"""A table that has been opened, with the rows that the options select from it."""

import re
from typing import Any

from estimand.core.arrays import check_row_order
from estimand.core.errors import InputError
from estimand.data.columns import grouping
from estimand.data.io.frames import column_from
from estimand.data.io.numerals import check_decimal
from estimand.data.io.sources import read_table
from estimand.data.io.table import Column
from estimand.data.wording import listed, quoted


class Source:
    """Every reading starts here, and adds to `echo` and `notes` as it goes."""

    def __init__(
        self,
        data: Any,
        *,
        where: Any = None,
        rows: str | None = None,
        sheet: str | int | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.decimal = check_decimal(decimal)
        spans = grouping.parse_spans(rows)
        last = max((last for _, last in spans), default=None)
        self.table = read_table(data, sheet, encoding, self.decimal, last_row=last)
        conditions = grouping.parse_conditions(self.table, where)
        self.rows, echo, notes = grouping.select_rows(self.table, conditions, spans)
        self.echo, self.notes = [*self.table.echo, *echo], [*self.table.notes, *notes]
        self.part = slice(None) if self.rows.size == self.table.row_numbers.size else self.rows
        """The same rows, as an index that copies nothing where they are all."""
        self.filters = [condition.column for condition in conditions]
        self.has_named_rows = bool(spans)
        self._data = data

    def column(self, name: str, asker: str | None = None) -> Column:
        """The column that an option names. With no `asker`, it is the formula that names it."""
        if len(found := self.table.matches(name)) > 1:
            raise InputError(f"{len(found)} columns are called {quoted(name)}; rename all but one")
        if not found:
            names = [column.name for column in self.table.columns]
            awkward = [whole for whole in names if name in re.findall(r"\w+", whole)]
            advice = (
                f"; write a name such as {quoted(awkward[0])} in `backticks`" if awkward else ""
            )
            if asker is not None:
                advice = "; for a column's logarithm, give it as exposure" if "log(" in name else ""
            raise InputError(
                f"{asker or 'the formula'} names {quoted(name)}, but there is no such column; "
                f"the columns are {listed(names)}{advice}"
            )
        return found[0]

    def extra(self, role: str, given: Any) -> Column:
        """A column named by an option, or given as an array with one item a row.

        Messages call an array by its role, and a `Column` by its own name.
        """
        if isinstance(given, str):
            return self.column(given, role)
        column = given if isinstance(given, Column) else column_from(role, given)
        size = self.table.row_numbers.size
        if column.cells.size != size:
            if (
                column.preview
                and all(map(self.table.matches, column.preview))
                and not column.is_typed
            ):
                raise InputError(f"{role} takes one column, not a list of names")
            raise InputError(f"{column} has {column.cells.size:,} rows, but the table has {size:,}")
        check_row_order(role, given, self._data)
        return column
