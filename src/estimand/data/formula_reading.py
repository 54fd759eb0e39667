"""The groups of whatever the main job is given, with any formula and sampling weights."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from estimand.core.arrays import as_floats
from estimand.core.errors import InputError
from estimand.data.columns import grouping
from estimand.data.columns.source import Source
from estimand.data.convert import as_sample
from estimand.data.design import Design, refuse_rows
from estimand.data.group import Group, by_mode
from estimand.data.io.table import Indices
from estimand.data.model_frame import DATING, MORTALITY, ROLES, build_design
from estimand.data.reading import Reading, read_groups
from estimand.data.sample import Sample
from estimand.data.wording import listed, rows_named

MODEL_OPTIONS = ("formula", "spread", "weights")
_OF_SOURCE = ("where", "rows", "sheet", "decimal", "encoding")
# Rows with a missing value are always left out, and counted.
_TAKEN = (*ROLES, *DATING, *MORTALITY, *_OF_SOURCE, *MODEL_OPTIONS, "by", "mode", "skip_missing")


def read(data: Any, **columns: Any) -> Reading:
    """The groups of any data, given the options for reading a table and any formula or weights."""
    columns = {name: it for name, it in columns.items() if it is not None}
    if isinstance(data, Reading):
        if columns:
            raise InputError(
                f"the table has been read already, so it takes no {listed(list(columns))}"
            )
        return data
    if isinstance(data, str | os.PathLike | Mapping) or hasattr(type(data), "columns"):
        has_model = any(name in columns for name in MODEL_OPTIONS)
        return (_with_formula if has_model else read_groups)(data, **columns)
    if "".join(str(columns.get("formula")).split()) == "~1":
        del columns["formula"]
    if others := sorted(columns.keys() - {"weights"}):
        raise InputError(f"{listed(others)} needs a table: a path, a mapping or a data frame")
    sample = as_sample(data)
    return Reading.of(
        _weighted_group(sample, columns["weights"]) if columns else Group(None, sample)
    )


def _with_formula(table: Any, **given: Any) -> Reading:
    """`given` has `MODEL_OPTIONS`, and those of `read_groups`.

    A group has a design only if the formula has covariates. Otherwise it is a plain sample.
    """
    given = _checked(given)
    source = Source(table, **{name: given.get(name) for name in _OF_SOURCE})
    by = [source.table.column(name, "by") for name in given.get("by", ()) if name != "none"]
    parts: Sequence[tuple[str, Indices]] = [("", source.rows)]
    if by:
        parts, remarks = grouping.split_rows(source.table, by, source.rows)
        source.notes += remarks
    groups, value_name, has_covariates = [], "value", False
    for name, rows in parts:
        part = copy(source)
        if by:
            part.rows, part.part, part.filters = rows, rows, [*source.filters, *by]
        try:
            design = build_design(given.get("formula", "~ 1"), part, given, "lifetime", False)
        except InputError as error:
            if not name:
                raise
            groups.append(Group(name, None, error))
            continue
        if {source.column(each) for each in design.levels} & set(by):
            raise InputError("a column of by is in the formula; give its values as at instead")
        groups.append(_group(name or None, design))
        value_name, has_covariates = design.response_name, groups[-1].design is not None
    headings = [column.name for column in by]
    if "mode" in given:
        groups = [each for group in groups for each in by_mode(group)]
        headings.append(source.table.column(given["mode"], "mode").name)
    heading = ", ".join([*headings, "condition"] if has_covariates else headings) or None
    if isinstance(weights := given.get("weights"), str):
        column = source.table.column(weights, "weights")
        source.echo.append(f"The sampling weights are in {column}.")
    echo, notes = (tuple(dict.fromkeys(texts)) for texts in (source.echo, source.notes))
    table = source.table
    return Reading(tuple(groups), table.name, table.sha256, value_name, heading, echo, notes)


def _weighted_group(sample: Sample, weights: Any) -> Group:
    """A sample with a sampling weight for each row. Rows of no weight are left out, and named."""
    weights = as_floats("weights", weights, sample.counts.size)
    numbers = np.arange(1, weights.size + 1) if sample.row_numbers is None else sample.row_numbers
    refuse_rows(numbers, ~np.isfinite(weights), "weights", weights, "it must be a finite number")
    refuse_rows(numbers, weights < 0, "weights", weights, "it cannot be negative")
    if not weights.any():
        raise InputError("no row is left to fit: every weight is 0")
    if not weights.all():
        note = f"Left out {rows_named(numbers[weights == 0].tolist())}, where 'weights' is 0."
        sample = sample.take(np.flatnonzero(weights)).described((*sample.notes, note), sample.terms)
    return Group(None, sample, weights=weights[weights > 0])


def _group(name: str | None, design: Design) -> Group:
    has_covariates = bool(design.levels or (design.spread and design.spread.levels))
    return Group(
        name,
        design.sample.described((), design.words),
        modes=design.modes,
        design=design if has_covariates else None,
        weights=design.extras.get("weights"),
    )


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    given = {name: it for name, it in given.items() if it is not None and it is not False}
    if given.get("mode") == "none":
        del given["mode"]
    if "mode" in given and "background" in given:
        raise InputError("--background does not go with --mode")
    for name, it in given.items():
        if name not in _TAKEN:
            raise InputError(f"{name} does not go with a formula or weights")
        if name in ROLES and isinstance(it, list) and it and isinstance(it[0], str) and len(it) < 3:
            if len(it) > 1:
                raise InputError(f"with a formula or weights, give {name} once")
            given[name] = it[0]
    if isinstance(given.get("by"), str):
        given["by"] = [given["by"]]
    return given
