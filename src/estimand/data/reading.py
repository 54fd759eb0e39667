"""Samples from tables, with an account of how the table was read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.data.columns import grouping, modes, species
from estimand.data.columns.accounting import looks_like_group
from estimand.data.columns.assignment import complete_roles
from estimand.data.columns.dates import Dating
from estimand.data.columns.observations import Observations, read_observations
from estimand.data.columns.roles import FLAG_OPTIONS, named_roles
from estimand.data.columns.shipments import Shipments
from estimand.data.columns.sides import refuse_unknown_side
from estimand.data.columns.source import Source
from estimand.data.columns.usage import UNIT, terms_of
from estimand.data.columns.variables import Variable, at_rows, read_variables
from estimand.data.group import Group as Group
from estimand.data.group import by_mode, shipment_groups
from estimand.data.io.table import Column, Indices
from estimand.data.life_table import Matching
from estimand.data.sample import Sample
from estimand.data.vocabulary import UNITS, folded, name_key
from estimand.data.wording import LONGEST_LIST, listed, option, rows_named

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Reading:
    """The groups of a table, in order of first appearance, and how they were read."""

    groups: tuple[Group, ...]
    name: str
    """The file's name without its folders, or a description of the source."""
    sha256: str | None
    value_name: str
    by: str | None
    echo: tuple[str, ...]
    """What each column and code was taken to mean, and which rows were left out."""
    notes: tuple[str, ...]
    """What deserves a second look, such as an unused column that looks like a flag."""

    @classmethod
    def of(cls, *groups: Group, by: str | None = None) -> "Reading":
        """That of samples which were not read from a table."""
        notes = groups[0].sample.notes if groups[0].sample else ()
        return cls(groups, "a sample", None, "value", by, (), notes)


@checks_keywords(passes_on=lambda: OPTIONS)
def read_sample(source: Any, **columns: Any) -> Sample:
    """Read one sample from a table. The options are those of `read_groups`, except `by`.

    The sample's `notes` say what deserves a second look; `read_groups` gives the whole account.
    """
    for name in ("by", "mode"):
        if columns.pop(name, None) is not None:
            raise InputError(f"read_sample gives one sample; use read_groups for {name}")
    reading = read_groups(source, **columns)
    if len(reading.groups) > 1:
        raise InputError("read_sample gives one sample; use read_groups for several values")
    sample = reading.groups[0].sample
    assert sample is not None  # without groups, an error is raised
    return sample.described(reading.notes, sample.terms)


@checks_keywords
def read_groups(
    source: Any,
    *,
    value: Names = None,
    event: Names = None,
    censored: Names = None,
    nondetect: Names = None,
    lower: str | None = None,
    upper: str | None = None,
    start: str | None = None,
    end: str | None = None,
    as_of: Any = None,
    unit: str | None = None,
    date_order: str | None = None,
    count: str | None = None,
    entry: str | None = None,
    shipped: str | None = None,
    mode: str | None = None,
    background: Any = None,
    age: str | None = None,
    sex: str | None = None,
    by: Names = None,
    beside: Names = None,
    where: Mapping[str, object] | Sequence[str] | None = None,
    rows: str | None = None,
    skip_missing: bool = False,
    sheet: str | int | None = None,
    label: str | None = None,
    geometric_mean: bool = False,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Reading:
    """Read a table into samples. An option is needed only where the table is ambiguous.

    A column is given by its header or its place from 1. "none" stops the search for one.

    Args:
        source: The path of a text file, a workbook or a Parquet file, "-" for standard input, a
            mapping of columns, or a pandas or polars data frame.
        value: The recorded values, which may be written `<2`, `>240` or `1200+`. Several columns
            are a group each, and take one flag each or one for all.
        event: A flag that is true for a failure. "COLUMN=CODE" names the code that is true,
            and "COLUMN=CODE,CODE" several.
        censored: The same for a unit that was still running.
        nondetect: The same for a value that is a detection limit.
        lower: Lower bounds, in place of `value`. An empty cell or `*` is an open end.
        upper: Upper bounds, likewise.
        start: Dates from which lifetimes run, in place of `value`.
        end: The dates on which they ended. A unit with none was still running.
        as_of: The date until which such units ran.
        unit: That of the values, if their header has none. Between dates it is "days" (the
            default), "weeks", "months" or "years".
        date_order: "dmy", "mdy" or "ymd", where the dates leave it in doubt.
        count: Units in each row.
        entry: Times of late entry.
        shipped: The units shipped, in a table with a row for each period of shipment and a column
            for each period of return (a Nevada chart).
        mode: Failure modes. Each is a group in which the other failures are right-censored, after
            one for the whole unit.
        background: A life table, as for `with_background`. The values are then in `unit`.
        age: Ages in years at time zero, for `background`.
        sex: Sexes, if the life table has them.
        by: Groups, in one column or several. A bad row is then its group's `error`.
        beside: Other columns to read, such as covariates, for each group's `columns`.
        where: The rows to keep: a mapping, or texts of the form "COLUMN=VALUE".
        rows: The rows of data, as a spreadsheet numbers them: "2-31", or "2-9,11-20".
        skip_missing: Leave out the rows that have no value, and count them in a note.
        sheet: The sheet of a workbook.
        label: Species, each of which may occur once in a group.
        geometric_mean: Merge the rows of a species into their geometric mean.
        decimal: The decimal mark: "point" or "comma" (or "." or ",").
        encoding: The encoding of a text file that is neither Unicode nor Windows-1252.

    Raises:
        InputError: The table cannot be read, cannot be true, or is ambiguous.
    """
    opened = Source(source, where=where, rows=rows, sheet=sheet, decimal=decimal, encoding=encoding)
    table = opened.table
    by_columns = [table.column(name, "by") for name in _several(by) if name != "none"]
    grouping.refuse_stacked_endpoints(table, opened.rows, by_columns)
    others = {name: opened.column(name, "the model") for name in _several(beside)}
    variables = read_variables(opened, others)
    values = [table.column(name, "value") for name in _several(value)]
    flags = {"event": event, "censored": censored, "nondetect": nondetect}
    options = {"lower": lower, "upper": upper, "start": start, "end": end}
    options |= {"count": count, "entry": entry, "label": label}
    mode_column = None if mode in (None, "none") else table.column(mode, "mode")
    if mode_column in (*by_columns, *values, *opened.filters):
        raise InputError(f"--mode and another option both name {mode_column}")
    matching = Matching.of(opened, background, age, sex, unit)
    if matching and (geometric_mean or mode_column or shipped):
        raise InputError("--background does not go with --mode, --shipped or --geometric-mean")
    dating, groups = Dating(as_of, None if start is None else unit, date_order), []
    if shipped is not None:
        given = flags | options | vars(replace(dating, unit=None)) | {"value": value, "mode": mode}
        given |= {"skip_missing": skip_missing, "geometric_mean": geometric_mean}
        if extra := [name.replace("_", "-") for name, setting in given.items() if setting]:
            raise InputError(f"--{extra[0]} has no use in a shipment table (--shipped)")
        shipments = Shipments.read(opened, shipped, [*by_columns, *others.values()])
        groups = shipment_groups(shipments, by_columns, variables, unit)
    for own in _each_value(values, flags) if shipped is None else ():
        reserved = [*by_columns, *others.values(), *values, *filter(None, [mode_column])]
        reserved += matching.columns.values() if matching else ()
        roles = named_roles(opened, own | options, reserved)
        roles.by = by_columns
        roles.declined |= {"by"} if "none" in _several(by) else set()
        if shared := set(by_columns) & set(roles.columns.values()):
            raise InputError(f"--by and another option both name {shared.pop()}")
        complete_roles(roles)
        if geometric_mean and ("label" not in roles.columns or others):
            raise InputError("--geometric-mean needs a column of species; name it with --label")
        if mode_column:
            if geometric_mean:
                raise InputError("--geometric-mean would merge rows of different failure modes")
            modes.flag_from_modes(roles, mode_column, as_of is not None)
        observations = read_observations(roles, dating)
        maker = _GroupMaker(observations, variables, geometric_mean, mode_column)
        opened.echo += [matching.echo(roles)] if matching else []
        maker.matching = matching
        found = maker.groups(skip_missing, own["value"] if len(values) > 1 else None)
        nondetects = any(group.sample and group.sample.left.any() for group in found)
        terms = terms_of(roles, nondetects, unit) | Terms("reliability" if mode_column else None)
        terms = Terms("health" if matching else None) | terms
        groups += [replace(g, sample=g.sample and g.sample.described((), terms)) for g in found]
    if by_columns:
        opened.echo.append(f"The groups are in {' and '.join(map(str, by_columns))}.")
    value_name = "time in service"
    if shipped is None:
        column = roles.columns.get("value") if len(values) < 2 else None
        value_name = column.name if column and column.named else "value"
        value_name = (unit or "days") if "start" in roles.columns else value_name
    if mode_column:
        groups = [each for group in groups for each in by_mode(group)]
    splitters = [column.name for column in (*by_columns, mode_column) if column]
    return Reading(
        groups=tuple(groups),
        name=table.name,
        sha256=table.sha256,
        value_name=value_name,
        by=", ".join(["column"] * (len(values) > 1) + splitters) or None,
        echo=tuple(dict.fromkeys(opened.echo)),
        notes=tuple(dict.fromkeys(opened.notes)),
    )


OPTIONS: tuple[str, ...] = tuple(read_groups.__kwdefaults__ or ())


def _several(names: Any) -> list[Any]:
    if isinstance(names, list | tuple):
        return list(names)
    return [] if names is None else [names]


def _each_value(values: list[Column], flags: Mapping[str, Names]) -> list[dict[str, Any]]:
    """The options for each column of values, which has flags of its own or shares one."""
    options: list[dict[str, Any]] = [{"value": value} for value in values] or [{"value": None}]
    for role in FLAG_OPTIONS:
        names = _several(flags[role])
        words = set(name_key(str(names[0])).split()) if len(names) == 1 else set()
        is_of_one = len(values) > 1 and any(words > set(value.key.split()) for value in values)
        if len(names) not in (0, 1, len(options)) or is_of_one:
            raise InputError(f'give --{role} once for each --value, in order; "none" is no flag')
        for own, name in zip(options, names * len(options), strict=False):
            own[role] = name
    return options


class _GroupMaker:
    """Makes each group's sample, and tells the source what there is to say about its rows."""

    def __init__(
        self,
        observations: Observations,
        variables: Mapping[str, Variable],
        geometric_mean: bool,
        mode: Column | None,
    ) -> None:
        self.observations, self.variables, self.mode = observations, variables, mode
        self.roles, self.geometric_mean = observations.roles, geometric_mean
        self.source = self.roles.source
        self.unit_columns = [
            column
            for column in self.roles.unused(UNITS)
            if any(UNIT.fullmatch(folded(text)) for text in column.preview)
        ]
        self.label = self.roles.columns.get("label")
        self.label_faults = [grouping.empty_names(self.label, "species")] if self.label else []
        self.averaged: list[str] = []
        self.matching: Matching | None = None

    def groups(self, skip_missing: bool, value: Column | None) -> list[Group]:
        """`value` is the column that starts each group's name, if there are several."""
        source, by = self.source, list(self.roles.by)
        rows = self._with_values() if skip_missing else source.rows
        parts, notes = grouping.split_rows(source.table, by, rows) if by else ([("", rows)], [])
        source.notes += notes[:LONGEST_LIST]
        refuse_unknown_side(self.observations, [part for _, part in parts])
        groups = []
        for name, part in parts:
            whole_name = ", ".join(filter(None, [value.name if value else "", name]))
            try:
                groups.append(self._group(whole_name or None, part))
            except InputError as error:
                if not whole_name:
                    raise
                groups.append(Group(whole_name, None, error.with_traceback(None)))
        if self.label:
            source.echo.append(f"The species are in {self.label}.")
        if self.averaged:
            names = listed(list(dict.fromkeys(self.averaged)))
            source.echo.append(
                f"Repeated results are merged into their geometric mean for {names}."
            )
        return groups

    def _with_values(self) -> Indices:
        rows, (column, is_missing, _) = self.source.rows, self.observations.no_value
        if (skipped := self.source.table.row_numbers[rows[is_missing[rows]]]).size == rows.size:
            raise InputError(f"no row has a value in {column}")
        if skipped.size:
            self.source.notes.append(
                f"Left out {skipped.size:,} of {rows.size:,} rows, which have no value in "
                f"{column}: {rows_named(skipped.tolist())}."
            )
        return rows[~is_missing[rows]]

    def _group(self, name: str | None, rows: Indices) -> Group:
        table, counts = self.source.table, self.observations.counts
        sample = self.observations.sample(rows)
        if self.matching:
            sample = self.matching.matched(sample, self.roles)
        if counts is not None:
            rows = rows[counts[rows] > 0]  # as the sample has
        for column in self.unit_columns:
            grouping.refuse_mixed_units(table, column, rows)
        columns = {
            name: at_rows(variable, np.searchsorted(self.source.rows, rows))
            for name, variable in self.variables.items()
        }
        causes = modes.read_modes(self.roles, self.mode, rows, sample.right) if self.mode else None
        if self.label is None:
            return Group(name, sample, columns=columns, modes=causes)
        table.refuse(self.label_faults, rows)
        # Beside a genus, the species may be only the second half of each name.
        halves = [it for it in self.roles.unused(["genus"]) if not _begins(self.label, it)]
        names, notes = grouping.joint_names([*halves[:1], self.label], rows, " ")
        self.source.notes += notes[:LONGEST_LIST]
        if len(names.texts) < rows.size:
            species.refuse_unnamed(names, table.row_numbers[rows])
            if not self.geometric_mean:
                remedy = "--label none if the rows are not meant to be different species"
                if found := [c for c in self.roles.unused() if looks_like_group(c, rows)]:
                    remedy = f"{option('by', found[0].name)} to keep its groups apart"
                species.refuse_repeats(names, table.row_numbers[rows], remedy)
            sample = species.geometric_means(sample, names, table.row_numbers[rows])
            self.averaged += [names.texts[code] for code in species.repeated(names)]
        return Group(name, sample, labels=tuple(names.texts), columns=columns, modes=causes)


def _begins(label: Column, genus: Column) -> bool:
    rows = np.arange(label.cells.size)
    return all(map(str.startswith, label.texts(rows), genus.texts(rows)))
