"""The conditions that an estimate is for. A covariate that is not given is averaged over."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from estimand.core.errors import InputError
from estimand.core.notes import Note
from estimand.data.background import ExpectedSurvival
from estimand.data.columns.variables import Factor, Variable
from estimand.data.design import Design
from estimand.data.new_rows import level_codes, matrix_at
from estimand.data.sample import Floats
from estimand.data.vocabulary import name_key
from estimand.data.wording import listed, quoted
from estimand.distributions.curves import Indices
from estimand.likelihood.background import AllCause
from estimand.likelihood.covariates.layout import Layout, refuse_far
from estimand.likelihood.model import Fitted

MOST_CONDITIONS = 200
_MOST_GROUPS = 40  # of units that are averaged over, beyond which like ones are taken together


@dataclass(frozen=True, eq=False)
class Condition:
    at: dict[str, Any]
    """The covariates that are held, each at a number or a level."""
    averaged: tuple[str, ...]
    rows: Floats
    """The layout's columns: one row, or one for each group of the units that are averaged over."""
    shares: Floats
    groups: Indices
    """The group of each unit, numbered in the order of their predictions."""
    units: Callable[[], Sequence[Floats]]
    """Gives each unit's columns and weight, which are too many to keep for every condition."""
    outside: tuple[str, ...] = ()
    """Clauses on how it lies outside the tested conditions."""
    expected: tuple[ExpectedSurvival, ...] = ()
    """With background mortality, that of each group: at its own ages, unless the age is held."""
    population: ExpectedSurvival | None = None
    """The same for all the groups together."""

    def means_of(self, function: Callable[[Floats], Floats]) -> Floats:
        """Each group's mean of a function of the columns, which need not be linear."""
        rows, weights = self.units()
        return _group_means(function(rows), weights, self.groups)[0]

    def all_cause(self, fits: Sequence[Fitted]) -> list[Fitted]:
        """From the excess hazard of each group."""
        return list(map(AllCause.of, fits, self.expected) if self.expected else fits)

    @property
    def name(self) -> str | None:
        held = [f"{name}={_text(value)}" for name, value in self.at.items()]
        return ", ".join(held) or ("whole sample" if self.averaged else None)

    @property
    def notes(self) -> Iterator[Note]:
        if self.outside:
            text = f"This lies outside the tested conditions: {'; '.join(self.outside)}."
            yield Note(
                "outside", f"{text} The answer holds only if the formula is right out there."
            )
        if self.averaged:
            names = listed(self.averaged)
            yield Note("standardised", f"The answer is averaged over the sample's own {names}.")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"


def variables_of(design: Design) -> dict[str, Variable]:
    return {**design.variables, **(design.spread.variables if design.spread else {})}


def rows_in(at: Any) -> tuple[list[Mapping[Any, Any]], bool]:
    """From a mapping of values or columns, a list of mappings or a data frame; and if several."""
    if at is None or isinstance(at, Mapping):
        columns = dict(at or {})
    elif hasattr(type(at), "columns"):
        columns = {name: list(at[name]) for name in at.columns}
    elif isinstance(at, Sequence) and at and all(isinstance(row, Mapping) for row in at):
        return list(at), True
    else:
        raise InputError(f"at maps covariates to values, as in {{'stress': 0.4}}, not {quoted(at)}")
    lists = {
        k: list(it) for k, it in columns.items() if np.iterable(it) and not isinstance(it, str)
    }
    if len(sizes := {len(it) for it in lists.values()}) > 1 or 0 in sizes:
        raise InputError("at must give each covariate one value, or equally many")
    rows = range(max(sizes, default=1))
    return [columns | {k: it[row] for k, it in lists.items()} for row in rows], bool(lists)


def condition_of(layout: Layout, given: Mapping[Any, Any], effects: Floats) -> Condition:
    """`effects` are rough coefficients, by which units are grouped for averaging."""
    design, units = layout.design, layout.units
    variables, at = variables_of(design), {}
    names = {name_key(name): name for name in variables} | {name: name for name in variables}
    for key, value in given.items():
        if (name := names.get(key) or names.get(name_key(str(key)))) is None:
            known = listed(list(variables)) or "none"
            raise InputError(f"at names {quoted(key)}, but the covariates are {known}")
        at[name] = _value(name, value, variables[name])
    averaged = tuple(name for name in variables if name not in at)
    members = partial(_units, layout, at)
    rows, weights = members()
    outside = tuple(_outside(layout, at, None if averaged else rows[0]))
    means, shares, codes = _grouped(rows, weights, effects, units.locations)
    if not (design.matched and (background := design.matched(design.sample, at=at).background)):
        return Condition(at, averaged, means, shares, codes, members, outside)
    expected = tuple(background.among(units.weights * (codes == k)) for k in range(shares.size))
    return Condition(
        at,
        averaged,
        means,
        shares,
        codes,
        members,
        outside,
        expected,
        background.among(units.weights),
    )


def common_groups(conditions: Sequence[Condition]) -> Indices:
    """Each unit's group, such that the units of a group are alike under every one of these fits."""
    own, width = np.array([condition.groups for condition in conditions]), 1
    while True:
        groups = np.unique(own // width, axis=1, return_inverse=True)[1].ravel()
        if groups.max() < 2 * _MOST_GROUPS:
            return groups
        width += 1


def split(condition: Condition, groups: Indices) -> list[tuple[float, Condition]]:
    """The share and the condition of each group of the units that are averaged over."""
    (rows, weights), strata = condition.units(), []
    means, shares = _group_means(rows, weights, groups)
    for group, share in enumerate(shares.tolist()):
        own = np.flatnonzero(groups == group)
        units = partial(tuple, (rows[own], weights[own]))
        stratum = Condition(condition.at, (), means[[group]], np.ones(1), 0 * own, units)
        strata.append((share, stratum))
    return strata


def _units(layout: Layout, at: Mapping[str, Any]) -> tuple[Floats, Floats]:
    rows = rows_with(layout, at)
    return rows, layout.units.weights if len(rows) > 1 else np.ones(1)


def rows_with(layout: Layout, at: Mapping[str, Any]) -> Floats:
    """Each unit's columns with some covariates held; or one row, if all are."""
    design, variables = layout.design, variables_of(layout.design)
    size = design.rows.size if variables.keys() - at.keys() else 1
    for name, value in at.items():
        own = variables[name]
        variables[name] = (
            Factor(own.levels, np.full(size, own.levels.index(value)))
            if isinstance(own, Factor)
            else np.full(size, value)
        )
    parts = []
    for part, centred in ((design, layout.location), (design.spread, layout.spread)):
        if part and centred:
            matrix = part.matrix
            if at or size == 1:
                matrix = matrix_at(part, {name: variables[name] for name in part.levels}, size)
            if not (finite := np.isfinite(matrix).all(axis=0)).all():
                raise InputError(f"at: {quoted(part.names[finite.argmin()])} has no value there")
            parts.append(centred.rows(matrix))
    refuse_far(rows := np.hstack(parts))
    return rows


def units_at(design: Design, at: Mapping[str, Any]) -> np.ndarray:
    """Which rows have these values."""
    variables, found = variables_of(design), np.ones(design.rows.size, bool)
    for name, value in at.items():
        own = variables[name]
        found &= own.codes == own.levels.index(value) if isinstance(own, Factor) else own == value
    return found


def _value(name: str, value: Any, own: Variable) -> Any:
    if isinstance(own, Factor):
        return own.levels[level_codes([str(value)], own.levels, name)[0]]
    truths = {"true": 1.0, "false": 0.0}
    try:
        number = truths.get(str(value).lower()) if str(value).lower() in truths else float(value)
    except (TypeError, ValueError):
        number = None
    if number is None or not np.isfinite(number):
        raise InputError(f"at: {quoted(name)} is a number, and cannot be {quoted(value)}")
    return number


def _outside(layout: Layout, at: Mapping[str, Any], row: Floats | None) -> Iterator[str]:
    variables, is_said = variables_of(layout.design), False
    for name, value in at.items():
        if not isinstance(own := variables[name], Factor) and not own.min() <= value <= own.max():
            is_said = True
            span = f"from {own.min():.6g} to {own.max():.6g}"
            yield f"{name} is {_text(value)}, and the data run {span}"
    if row is not None and not is_said and (located := layout.units.locations):
        columns = layout.units.columns[:located]
        # Between a few tested values, a curved term can have more leverage than any of them.
        if row[:located] @ row[:located] > 1.5 * np.einsum("ij,ij->j", columns, columns).max():
            yield "no unit had such a combination of covariates"


def _grouped(rows: Floats, weights: Floats, effects: Floats, located: int) -> tuple[Any, ...]:
    """Groups of like predictors, which are narrower toward the ends, each at its mean.

    With their shares, and the group of each row.
    """
    predictors: Any = [rows[:, :located] @ effects[:located], rows[:, located:] @ effects[located:]]
    predictors = [np.round(it / (np.abs(it).max() or 1), 12) for it in predictors]
    codes = np.unique(predictors[0] + 1j * predictors[1], return_inverse=True)[1]
    if codes.max() >= _MOST_GROUPS:
        codes, across = np.zeros(len(rows), int), 4 if np.ptp(predictors[1]) else 1
        for own, count in zip(predictors, (_MOST_GROUPS // across**0.5, across), strict=True):
            shares = np.sin(np.linspace(0, np.pi / 2, int(count) + 1)[1:-1]) ** 2
            cuts = np.quantile(own, shares, weights=weights, method="inverted_cdf")
            codes = codes * int(count) + cuts.searchsorted(own)
        codes = np.unique(codes, return_inverse=True)[1]
    return *_group_means(rows, weights, codes), codes


def _group_means(rows: Floats, weights: Floats, groups: Indices) -> tuple[Floats, Floats]:
    """Each group's mean row, and its share of the weight."""
    totals = np.bincount(groups, weights)
    sums = np.array([np.bincount(groups, weights * column) for column in rows.T])
    return (sums.reshape(-1, totals.size) / totals).T, totals / totals.sum()
