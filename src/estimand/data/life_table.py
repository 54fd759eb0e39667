"""A life table, read and matched to the ages and sexes of a sample."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, as_floats
from estimand.core.errors import InputError, check_choice
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.data.background import OLDEST, Background, Mortality
from estimand.data.columns.dates import DAYS_IN
from estimand.data.columns.roles import Roles
from estimand.data.columns.source import Source
from estimand.data.columns.usage import terms_of
from estimand.data.columns.variables import Factor, Variable, at_rows, read_variables
from estimand.data.io.table import Column, Fault, Indices, text_of
from estimand.data.sample import Flags, Sample
from estimand.data.vocabulary import folded
from estimand.data.wording import listed, quoted

_HIGHEST_RATE = 50.0
_CLOSING_RATE = 2.0  # where qx is 1, those who reach the age live half a year
_SEXES = dict.fromkeys(("m", "males", "man", "men"), "male")
_SEXES |= dict.fromkeys(("f", "females", "woman", "women"), "female")


@dataclass(frozen=True)
class LifeTable:
    name: str
    by_sex: dict[str | None, Mortality]
    """Under None, if the table does not tell the sexes apart."""

    @classmethod
    def read(cls, data: Any) -> "LifeTable":
        try:
            source = Source(data)
            return cls(source.table.name, _mortality(source))
        except InputError as error:
            raise InputError(f"in the life table, {error}") from None

    @property
    def cautions(self) -> list[str]:
        """Where the table cannot be that of a whole human life."""
        tables = self.by_sex.values()
        age, rate = min((table.ages[-1], table.rates[-1]) for table in tables)
        if rate >= 0.1:
            return []
        return [
            f"The life table ends at age {age:g} with a yearly rate of only {rate:.3g}, which is "
            "used for all greater ages. Is it cut short, or are its rates daily?"
        ]

    def check_sex(self, is_given: bool) -> None:
        if is_given and None in self.by_sex:
            raise InputError("--sex needs a life table with a column 'sex'")
        if not is_given and len(self.by_sex) > 1:
            raise InputError("the life table has rates by sex; name the data's column with --sex")

    def matched(self, sample: Sample, ages: Floats, sexes: Variable | None, unit: str) -> Sample:
        def refuse(bad: Flags, reason: str, values: Any) -> None:
            if bad.any():
                row = int(bad.argmax())
                raise InputError(f"{sample.row_name(row)}: {reason.format(values[row])}")

        tables, strata = tuple(self.by_sex.values()), np.zeros(ages.size, np.intp)
        if sexes is not None:
            names, codes = _levels(sexes)
            refuse(codes < 0, "the sex is missing", codes)
            places = {sex: place for place, sex in enumerate(self.by_sex)}
            strata = np.array([places.get(_sex(name), -1) for name in names])[codes]
            if (strata < 0).any():
                row, known = int(strata.argmin()), listed([str(sex) for sex in self.by_sex])
                raise InputError(
                    f"{sample.row_name(row)}: the sex {quoted(names[codes[row]])} is not in the "
                    f"life table, which has {known}"
                )
        refuse(np.isnan(ages), "the age is missing", ages)
        refuse((ages < 0) | (ages > OLDEST), "{:g} is not an age in years", ages)
        first = np.array([table.ages[0] for table in tables])[strata]
        refuse(ages < first, "the age {:g} is below the first in the life table", ages)
        year = DAYS_IN["years"] / DAYS_IN[check_choice("unit", unit, DAYS_IN)]
        last_seen = np.where(sample.left, 0.0, sample.lower)
        reason = f"{{:g}} {unit} would be past the age of {OLDEST}; is --unit right?"
        refuse(ages + last_seen / year > OLDEST, reason, last_seen)
        background = Background(self.name, tables, strata, ages, sample.counts, year)
        matched, is_void = copy(sample), not any(table.rates.any() for table in tables)
        object.__setattr__(matched, "background", None if is_void else background)
        return matched


@checks_keywords
def with_background(
    sample: Sample, life_table: Any, *, age: ArrayLike, unit: str, sex: Any = None
) -> Sample:
    """The sample, with the mortality of the general population as a known part of its hazard.

    Families and the flexible curve then describe the excess hazard, and targets are all-cause,
    for the sample's own ages. For a table, `read_sample` takes the same options.

    Args:
        sample: Times to death.
        life_table: A path, a mapping of columns or a data frame. It has `age`, a yearly `rate` or
            `qx`, and optionally `sex`.
        age: In years at time zero, for each row or one for all.
        unit: That of the times: "days", "weeks", "months" or "years".
        sex: For each row or one for all, as the life table writes it.
    """
    if not isinstance(sample, Sample):
        raise InputError("with_background takes a Sample; for a table, use read_sample")
    table, size = LifeTable.read(life_table), sample.counts.size
    table.check_sex(sex is not None)
    ages = as_floats("age", [age] * size if np.isscalar(age) else age, size)
    sexes = None
    if sex is not None:
        texts: list[Any] = [sex] * size if np.isscalar(sex) else list(sex)
        names, codes = np.unique([text_of(text) for text in texts], return_inverse=True)
        if codes.size != size:
            raise InputError(f"sex has {codes.size} rows, but the sample has {size}")
        sexes = Factor(tuple(names.tolist()), codes)
    matched = table.matched(sample, ages, sexes, unit)
    return matched.described((*sample.notes, *table.cautions), Terms("health", unit))


@dataclass(frozen=True)
class Matching:
    """The options and columns that tie a table's rows to a life table."""

    table: LifeTable
    columns: Mapping[str, Column]
    variables: Mapping[str, Variable]
    unit: str | None

    @classmethod
    def of(
        cls, source: Source, background: Any, age: str | None, sex: str | None, unit: str | None
    ) -> "Matching | None":
        if background is None:
            if age is not None or sex is not None:
                raise InputError("--age and --sex go with --background, a life table")
            return None
        if age is None:
            raise InputError("--background needs --age, the column of ages in years at time zero")
        table = LifeTable.read(background)
        table.check_sex(sex is not None)
        named = {role: name for role, name in (("age", age), ("sex", sex)) if name is not None}
        columns = {role: source.table.column(name, role) for role, name in named.items()}
        variables = read_variables(source, columns, numbers=["age"], texts=["sex"])
        source.notes += table.cautions
        return cls(table, columns, variables, unit)

    def matched(self, sample: Sample, roles: Roles, at: Mapping[str, Any] | None = None) -> Sample:
        """`at` has columns that are held at one value, which may be the age or the sex."""
        for role, column in roles.columns.items():
            if column is self.columns["age"]:
                raise InputError(f"--age and --{role} both name {column}")
        assert sample.row_numbers is not None
        part = roles.source.table.row_numbers[roles.source.rows].searchsorted(sample.row_numbers)
        own = {role: at_rows(variable, part) for role, variable in self.variables.items()}
        held = {roles.source.column(name): value for name, value in (at or {}).items()}
        for role, column in self.columns.items():
            if column in held and role == "age":
                own[role] = as_floats("the age", [held[column]] * part.size)
            elif column in held:
                own[role] = Factor((text_of(held[column]),), np.zeros(part.size, np.intp))
        return self.table.matched(sample, np.asarray(own["age"]), own.get("sex"), self._unit(roles))

    def echo(self, roles: Roles) -> str:
        sex = f" and the sex in {self.columns['sex']}" if "sex" in self.columns else ""
        return (
            f"Background mortality is from {quoted(self.table.name)}, by the age in "
            f"{self.columns['age']}{sex}, with times in {self._unit(roles)}."
        )

    def _unit(self, roles: Roles) -> str:
        """As given, or as the header of the times has it."""
        if self.unit is None and terms_of(roles, False, None).unit not in DAYS_IN:
            raise InputError(
                "--background needs --unit, that of the times: days, weeks, months or years"
            )
        return terms_of(roles, False, self.unit).unit


def _sex(text: str) -> str:
    return _SEXES.get(folded(text), folded(text))


def _levels(variable: Variable) -> tuple[tuple[str, ...], Indices]:
    if isinstance(variable, Factor):
        return variable
    values, codes = np.unique(variable, return_inverse=True)
    return tuple(map(text_of, values.tolist())), np.where(np.isnan(variable), -1, codes)


def _mortality(source: Source) -> dict[str | None, Mortality]:
    table = source.table
    columns = {
        name: source.column(name, "its layout")
        for name in ("age", "rate", "qx", "sex")
        if table.matches(name)
    }
    measure = "rate" if "rate" in columns else "qx"
    if "age" not in columns or measure not in columns:
        raise InputError(
            "the columns must be 'age', 'rate' or 'qx', and optionally 'sex'; they are "
            f"{listed([column.name for column in table.columns])}"
        )
    ages, values = _ages(source, columns["age"]), _numbers(source, columns[measure])
    most, what = (
        (_HIGHEST_RATE, "a rate per person-year") if measure == "rate" else (1.0, "a probability")
    )

    def refuse(name: str, bad: Flags, reason: str) -> None:
        column, rows = columns[name], np.zeros(table.row_numbers.size, bool)
        rows[source.rows] = bad
        fault = Fault(column, rows, lambda row: f"{quoted(text_of(column.cells[row]))} {reason}")
        table.refuse([fault], source.rows)

    refuse("age", ~((ages >= 0) & (ages <= OLDEST)), "is not an age in years")
    refuse(measure, ~((values >= 0) & (values <= most)), f"is not {what}")
    sexes: Any = np.full(ages.size, None)
    if "sex" in columns:
        sexes = np.array([_sex(text) for text in columns["sex"].texts(source.rows)], object)
        refuse("sex", sexes == "", "is not a sex")
    found = {}
    for sex in dict.fromkeys(sexes):
        rows = np.flatnonzero(sexes == sex)
        rows = rows[ages[rows].argsort(kind="stable")]
        gaps = np.ones(ages.size)
        gaps[rows[1:]] = np.diff(ages[rows])
        refuse("age", gaps == 0, "comes twice; keep one row for each age and sex, of one year")
        rates = values[rows]
        if measure == "qx":
            refuse("age", gaps > 1, "is over a year on, so qx may not be yearly; give 'rate'")
            with np.errstate(divide="ignore"):
                rates = np.where(rates < 1, -np.log1p(-rates), _CLOSING_RATE)
        if values.any() and not rates[-1]:
            raise InputError(f"the {measure} at the last age is zero, so that none would die")
        found[sex] = Mortality(ages[rows], rates)
    return found


def _numbers(source: Source, column: Column) -> Floats:
    return np.asarray(read_variables(source, {"x": column}, numbers=["x"])["x"])


def _ages(source: Source, column: Column) -> Floats:
    """The last is often written as 110+."""
    if not column.is_typed:
        texts = [text_of(cell).removesuffix("+") for cell in column.cells.tolist()]
        column = Column(column.name, np.array(texts, object))
    return _numbers(source, column)
