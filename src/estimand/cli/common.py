"""What the commands share: the options that say how a table is read, output and exit statuses."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, TextIO

from cyclopts import App, Parameter

from estimand.core.errors import EstimandError, InputError, NoEstimateError

if TYPE_CHECKING:
    from estimand.data.reading import Reading

NO_ESTIMATE, BAD_INPUT = 1, 2

File = Annotated[str, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class Columns:
    """How the table is read. An option is needed only where the table is ambiguous.

    Args:
        value: The column of values, which may be written `<2`, `>240` or `1200+`. May repeat.
        event: A column that is true for a failure. COLUMN=CODE names the codes that are true.
        censored: A column that is true for a unit still running.
        nondetect: A column that is true where the value is a detection limit.
        lower: The column of lower bounds, in place of --value.
        upper: The column of upper bounds.
        start: The column of dates from which lifetimes run, in place of --value.
        end: The column of dates on which they ended; empty for a unit still running.
        as_of: The date until which such units ran.
        unit: The unit of the values, if their header has none. Between dates, and for --background:
            days, weeks, months or years.
        date_order: dmy, mdy or ymd, where the dates leave it in doubt.
        count: The column of units in each row.
        entry: The column of late entry times.
        shipped: The column of units shipped, in a table with a row for each period of shipment
            and a column for each period of return (a Nevada chart).
        mode: The column of failure modes, for an answer for each mode and for the whole unit.
        background: A life table, with the columns age, a yearly rate or qx, and optionally sex.
            The models then describe the excess hazard, and answers are all-cause.
        age: The column of ages in years at time zero, for --background.
        sex: The column of sexes, if the life table has them.
        by: A column of groups, each analysed on its own. May repeat.
        where: Keep only the rows with COLUMN=VALUE. May repeat.
        rows: The rows of data, as a spreadsheet numbers them, such as 2-31.
        skip_missing: Leave out the rows that have no value, and say how many.
        label: The column of species.
        geometric_mean: Merge the rows of a species into their geometric mean.
        sheet: The sheet of a workbook.
        decimal: The decimal mark: point or comma.
        encoding: The encoding of a text file that is neither Unicode nor Windows-1252.
    """

    value: list[str] | None = None
    event: list[str] | None = None
    censored: list[str] | None = None
    nondetect: list[str] | None = None
    lower: str | None = None
    upper: str | None = None
    start: str | None = None
    end: str | None = None
    as_of: str | None = None
    unit: str | None = None
    date_order: str | None = None
    count: str | None = None
    entry: str | None = None
    shipped: str | None = None
    mode: str | None = None
    background: str | None = None
    age: str | None = None
    sex: str | None = None
    by: list[str] | None = None
    where: list[str] | None = None
    rows: str | None = None
    skip_missing: bool = False
    label: str | None = None
    geometric_mean: bool = False
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def read(self, file: str, **model: Any) -> "Reading":
        """`model` has any formulas and weights."""
        from estimand.data.formula_reading import read

        return read(file, **asdict(self), **model)


def conditions_from(at: list[str]) -> dict[str, list[str]]:
    """Columns of new data. A column that is given once holds for every prediction."""
    columns: dict[str, list[str]] = {}
    for item in at:
        name, equals, value = item.partition("=")
        if not equals:
            raise InputError(f"--at takes COLUMN=VALUE, not {item!r}")
        columns.setdefault(name.strip(), []).append(value)
    size = max(map(len, columns.values()), default=0)
    if any(len(values) not in (1, size) for values in columns.values()):
        raise InputError(f"--at: give each column either once or {size} times")
    return {name: values * (size // len(values)) for name, values in columns.items()}


def refuse_fractions(app: App, words: Sequence[str]) -> None:
    """The parser would round 10.5 for an option that takes a whole number."""
    _, (*_, command), rest = app.parse_commands(words)
    parts = [part for word in rest for part in word.split("=", 1)]
    doubtful = [(option, text) for option, text in pairwise(parts) if _is_fraction(text)]
    for argument in (
        command.assemble_argument_collection() if doubtful and command is not app else ()
    ):
        for option, text in doubtful:
            if option in argument.names and argument.hint in (int, int | None, list[int]):
                raise InputError(f"{option} must be a whole number, not {text!r}")


def _is_fraction(text: str) -> bool:
    """Or beyond any float. 1e4 and 10.0 are whole, and what is no number is left to the parser."""
    try:
        return math.isinf(float(text)) or Decimal(text) != Decimal(text).to_integral_value()
    except (ValueError, ArithmeticError):
        return False


def show(view: Iterable[Any]) -> None:
    from rich.console import Console

    from estimand.report.text.console import WIDTH, renderable
    from estimand.report.text.parts import Line

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(width=None if sys.stdout.isatty() else 200)
    for part in view:
        # A sentence stays on one line in a pipe or a file, where it is searched or copied.
        is_line = isinstance(part, Line)
        console.print(
            renderable(part, not console.options.ascii_only),
            soft_wrap=is_line and not console.is_terminal,
            width=WIDTH if is_line and console.is_terminal else None,
        )


def show_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def complain(message: object) -> None:
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(message))
    try:
        print(f"estimand: {text}", file=sys.stderr, flush=True)
    except OSError:  # the exit status still tells
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Python flushes a stream again on exit, and would report the same fault."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def status_of(error: EstimandError) -> int:
    return NO_ESTIMATE if isinstance(error, NoEstimateError) else BAD_INPUT


def report_errors(errors: Iterable[tuple[str | None, EstimandError]]) -> int:
    """Tell of each group's error, and return the exit status of the worst."""
    status = 0
    for group, error in errors:
        complain(error if group is None else f"{group}: {error}")
        status = max(status, status_of(error))
    return status


def show_outcomes(
    reading: "Reading", outcomes: list[Any], view: Callable[[Any], Any], json: bool
) -> int:
    """Print each group's result or error, and return the exit status."""
    from estimand.inference.outcomes import document
    from estimand.report.text.parts import group_by_group

    if any(outcome.result for outcome in outcomes):
        show_json(document(reading, outcomes)) if json else show(
            group_by_group(reading, outcomes, view)
        )
    return report_errors((o.group.name, o.error) for o in outcomes if o.error)
