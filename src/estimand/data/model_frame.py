"""From a table and a formula to a design: which rows are used, and as which numbers."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.terms import Terms
from estimand.data.censored_response import read_response
from estimand.data.columns.accounting import account_for_mean
from estimand.data.columns.assignment import complete_roles
from estimand.data.columns.dates import Dating
from estimand.data.columns.modes import read_modes
from estimand.data.columns.roles import FLAG_OPTIONS, RESPONSE_OPTIONS, Roles, named_roles
from estimand.data.columns.source import Source
from estimand.data.columns.totals import refuse_totals
from estimand.data.columns.usage import terms_of
from estimand.data.columns.variables import Factor, Variable, at_rows, missing_rows, read_variables
from estimand.data.design import Design, Rows, check_finite, offset_of, refuse_rows, role_key
from estimand.data.formula import INTERCEPT, Formula, parse
from estimand.data.io.table import Column, Indices
from estimand.data.life_table import Matching
from estimand.data.sample import Flags
from estimand.data.vocabulary import folded, terms
from estimand.data.wording import listed, quoted, rows_named

MAX_UNITS = 10_000_000

ROLES = (*RESPONSE_OPTIONS, *FLAG_OPTIONS, "count", "entry")
EXTRAS = ("weights", "offset", "exposure", "trials", "cluster")
DATING = ("as_of", "unit", "date_order")
MORTALITY = ("background", "age", "sex")
_NUMBERS = ("weights", "offset", "exposure", "trials", "count")
_SUCCESSES = terms(
    "1, true, yes, y, ja, oui, si, sí, success, positive, present, case, event, dead, died"
)


def build_design(
    formula: str,
    source: Source,
    options: Mapping[str, Any],
    response_kind: str = "mean",
    repeats: bool = True,
) -> Design:
    """Read the columns that a formula and the options use, and leave out incomplete rows.

    Args:
        formula: Such as "y ~ x + z", or "~ x + z" where options name the response.
        source: The table.
        options: Any of `ROLES` and `EXTRAS`, each a column's name, an array with one item a row,
            or None; any of `DATING` and `MORTALITY`; a formula as `spread`; and for lifetimes,
            a column of failure modes as `mode`.
        response_kind: "lifetime" is read as any sample is, "mean" must not be censored, and a
            "proportion" cannot be.
        repeats: Whether a row of lifetimes is repeated for each of its units, where they fit.
    """
    given = {role: options[role] for role in EXTRAS if options.get(role) is not None}
    columns = {role_key(role): source.extra(role, it) for role, it in given.items()}
    named = {
        role: it if isinstance(it, str) else source.extra(role, it)
        for role in ROLES
        if (it := options.get(role)) is not None
    }
    matching = Matching.of(source, *map(options.get, (*MORTALITY, "unit")))
    if matching and response_kind != "lifetime":
        raise InputError("background mortality needs a lifetime family, such as weibull")
    columns |= {role_key(role): it for role, it in matching.columns.items()} if matching else {}
    mode = source.table.column(options["mode"], "mode") if options.get("mode") else None
    beside = [mode] if mode else []
    roles = named_roles(source, named | {"label": "none"}, [*columns.values(), *beside])
    if {"weights", "trials"} & given.keys():
        roles.declined.add("weights")  # which stand in for a count
    spread = _parse_spread(options.get("spread"), roles)
    columns |= {name: source.column(name) for name in (spread.predictors if spread else ())}
    roles.reserved = [*columns.values(), *beside]
    is_found = response_kind == "lifetime" and _find_response(formula, roles)
    parsed = _parse(formula, roles)
    columns |= {name: source.column(name) for name in (*parsed.outcomes, *parsed.predictors)}
    if parsed.response_is_column and columns[parsed.response] in map(
        columns.get, (*parsed.predictors, *(spread.predictors if spread else ()))
    ):
        raise InputError(f"{quoted(parsed.response)} is on both sides of the formula")
    roles.reserved = [*columns.values(), *beside]
    if roles.is_open(*RESPONSE_OPTIONS) and parsed.outcomes:
        roles.columns["value"] = columns[parsed.outcomes[0]]
        roles.is_settled = bool(roles.flags)

    variables: dict[str, Variable] = {}
    if matching:
        variables = {role_key(role): it for role, it in matching.variables.items()}
        source.echo.append(matching.echo(roles))
    if response_kind == "lifetime":
        dating = Dating(*map(options.get, DATING))
        dating = replace(dating, unit=None) if "start" not in named else dating
        read_response(roles, dating, parsed, columns, variables, is_found, mode)
    elif "count" in roles.columns:
        columns[role_key("count")] = roles.columns["count"]
    variables |= read_variables(
        source,
        {name: column for name, column in columns.items() if name not in variables},
        factors=parsed.declared_factors | (spread.declared_factors if spread else set()),
        texts=[role_key("cluster")]
        if "cluster" in given and _needs_texts(columns[role_key("cluster")])
        else [],
        numbers=[role_key(role) for role in _NUMBERS],
    )
    if response_kind != "lifetime" and parsed.outcomes:
        account_for_mean(roles, can_be_censored=response_kind == "mean")
        if not isinstance(recorded := variables[parsed.outcomes[0]], Factor):
            refuse_totals(roles, recorded)
    of_response = ("count", "event", "upper", "entry", "closed_left")
    given |= {role: None for role in of_response if role_key(role) in variables}

    numbers = source.table.row_numbers[source.rows]
    incomplete = _incomplete(source, columns, variables, numbers)
    kept = ~incomplete
    for role in ("count", "weights", "trials", "exposure"):
        if role in given:
            kept &= ~_counts_for_nothing(role, variables, parsed, numbers, kept, source.notes)
    if not kept.any():
        raise InputError("no row is left to fit. " + " ".join(source.notes))
    used = np.zeros(source.table.row_numbers.size, bool)
    used[source.rows[kept]] = True
    places: Flags | Indices = kept
    if "count" in given:
        counts = np.asarray(variables[key := role_key("count")])
        total = _units(columns[key], counts, kept, numbers, source.echo)
        if response_kind != "lifetime" or (repeats and total <= MAX_UNITS):
            if total > MAX_UNITS:
                raise InputError(
                    f"{columns[key]} adds up to more than {MAX_UNITS:,} units; give it as weights, "
                    "with the model's covariance"
                )
            del given["count"], variables[key]
            places = np.repeat(np.flatnonzero(kept), counts[kept].astype(int))
    if not (rows := numbers[places]).size == np.count_nonzero(kept) == kept.size:
        variables = {name: at_rows(it, places) for name, it in variables.items()}
    found = {role: variables.pop(role_key(role)) for role in given}
    arrays: dict[str, NDArray[Any]] = {
        role: _codes(it) if role == "cluster" else np.asarray(it) for role, it in found.items()
    }
    offsets: dict[str, str | None] = {
        r: it if isinstance(it := given[r], str) else None
        for r in ("offset", "exposure")
        if r in given
    }
    if offsets:
        arrays["offset"] = offset_of(arrays, rows)
        arrays.pop("exposure", None)

    response, outcomes = _response(parsed, parsed.left(variables, rows.size), arrays, rows)
    if outcomes:
        source.echo.append(
            f"The model is for {quoted(parsed.response)} being {quoted(outcomes[1])}, "
            f"not {quoted(outcomes[0])}."
        )
    shared: dict[str, Any] = {
        "response_name": parsed.response, "response": response, "extras": arrays, "rows": rows,
        "used": used, "dropped": numbers[incomplete], "outcomes": outcomes, "offsets": offsets,
    }  # fmt: skip
    if matching:
        shared["matched"] = partial(matching.matched, roles=roles)
    right = _right_side(parsed, variables, columns, rows, source.echo)
    if spread is not None:
        own = _right_side(spread, variables, columns, rows, source.echo) | shared
        own["offsets"] = {}
        right["spread"] = Design(formula=options["spread"], echo=(), notes=(), **own)
    if response_kind == "lifetime":
        right["words"] = terms_of(
            roles, bool(np.min(arrays.get("event", 0)) < 0), options.get("unit")
        )
    if mode:
        running = np.broadcast_to(arrays.get("event", 1.0) == 0, rows.size)
        right["modes"] = read_modes(roles, mode, source.rows[places], running)
        right["words"] |= Terms("reliability")
    echo, notes = (tuple(dict.fromkeys(texts)) for texts in (source.echo, source.notes))
    return Design(formula=formula, echo=echo, notes=notes, **(shared | right))


def _right_side(
    parsed: Formula, variables: Mapping[str, Variable], columns: Mapping[str, Column], rows: Rows,
    echo: list[str],
) -> dict[str, Any]:  # fmt: skip
    """The fields of a design that come from the terms."""
    matrix, encoding = parsed.right(variables, rows.size)
    if not encoding.names:
        raise InputError("the formula has no term; 'y ~ 1' fits a constant")
    if INTERCEPT in parsed.predictors:
        raise InputError(f"a formula has its own {INTERCEPT!r}; rename that column or leave it out")
    is_plain = encoding.spec is None and list(encoding.names[1:]) == parsed.predictors
    if not is_plain:
        check_finite(matrix, encoding.names, rows)
    levels = {
        name: it.levels if isinstance(it := variables[name], Factor) else None
        for name in parsed.predictors
    }
    echo += [
        f"In {columns[name]}, the reference level is {quoted(its[0])}."
        for name, its in levels.items()
        if its and f"{name}[T.{its[-1]}]" in encoding.names
    ]
    return {
        "matrix": matrix,
        "encoding": encoding,
        "levels": levels,
        # A plain sum's columns are the matrix's own, and the others may be the caller's arrays.
        "variables": {
            name: matrix[:, place] if is_plain else copy(variables[name])
            for place, name in enumerate(parsed.predictors, 1)
        },
        "declared_factors": frozenset(parsed.declared_factors),
    }


def _terms_alone(formula: str, roles: Roles) -> Formula:
    return parse(f"_ {formula}", [column.name for column in roles.unused() if column.named])


def _parse_spread(spread: Any, roles: Roles) -> Formula | None:
    if spread is not None and not (isinstance(spread, str) and spread.strip().startswith("~")):
        raise InputError(f"spread is a formula with no left side, as in '~ arm', not {spread!r}")
    return None if spread is None else _terms_alone(spread, roles)


def _find_response(formula: str, roles: Roles) -> bool:
    """Where nothing names the lifetimes, find them among the columns that the formula leaves."""
    if not (str(formula).strip().startswith("~") and roles.is_open(*RESPONSE_OPTIONS)):
        return False
    covariates = map(roles.source.column, _terms_alone(formula, roles).predictors)
    roles.reserved = [*roles.reserved, *covariates]
    complete_roles(roles)
    return True


def _parse(formula: str, roles: Roles) -> Formula:
    """A response that options name becomes the formula's left side."""
    names = [column.name for column in roles.unused() if column.named]
    if response := next((roles.columns[r] for r in RESPONSE_OPTIONS if r in roles.columns), None):
        left, tilde, right = str(formula).partition("~")
        if left.strip(" `") not in ("", response.name):
            raise InputError("options name the response, so write the formula as '~ x + z'")
        formula = f"`{response.name}` {tilde}{right}"
    return parse(formula, names)


def _incomplete(
    source: Source, columns: Mapping[str, Column], variables: Mapping[str, Variable], numbers: Rows
) -> Flags:
    gaps = {
        columns[name].name: gap for name, it in variables.items() if (gap := missing_rows(it)).any()
    }
    incomplete: Flags = reduce(np.logical_or, gaps.values(), np.zeros(numbers.size, bool))
    if gaps:
        source.notes.append(
            f"Left out {incomplete.sum():,} of {numbers.size:,} rows for a missing value in "
            f"{listed(list(gaps), 'or')}: {rows_named(numbers[incomplete].tolist())}."
        )
    return incomplete


def _units(column: Column, counts: Floats, kept: Flags, numbers: Rows, echo: list[str]) -> float:
    """Their number. A row repeated for each unit makes every covariance and criterion right."""
    is_broken = kept & (counts != np.rint(counts))
    reason = 'a count of units is a whole number; give weights, or count="none" (--count none)'
    refuse_rows(numbers, is_broken, column.name, counts, reason)
    total = float(counts[kept].sum())
    echo.append(f"By {column}, {np.count_nonzero(kept):,} rows stand for {total:,.0f} units.")
    return total


def _needs_texts(labels: Column) -> bool:
    """Whether labels could differ and yet be equal as floats, as long identifiers are."""
    return not labels.is_typed or bool((np.abs(labels.cells) > 2**53).any())


def _codes(variable: Variable) -> NDArray[np.intp]:
    labels = variable.codes if isinstance(variable, Factor) else variable
    return np.unique(labels, return_inverse=True)[1]


def _counts_for_nothing(
    role: str,
    variables: Mapping[str, Variable],
    parsed: Formula,
    numbers: Rows,
    kept: Flags,
    notes: list[str],
) -> Flags:
    """The rows with no weight, or with no trials or exposure and so no outcome."""
    values = np.asarray(variables[role_key(role)])
    refuse_rows(numbers, kept & (values < 0), role, values, "it cannot be negative")
    empty = kept & (values == 0)
    if role in ("trials", "exposure") and not isinstance(
        outcome := variables.get(parsed.response), Factor | None
    ):
        refuse_rows(numbers, empty & (outcome != 0), parsed.response, outcome, f"{role!r} is 0")
    if empty.any():
        notes.append(f"Left out {rows_named(numbers[empty].tolist())}, where {role!r} is 0.")
    return empty


def _response(
    parsed: Formula, left: Variable, extras: dict[str, Any], rows: Rows
) -> tuple[Floats, tuple[str, ...]]:
    """The response as numbers, and what 0 and 1 stand for. Two columns add `trials` to extras."""
    if isinstance(left, Factor):
        if len(left.levels) != 2:
            raise InputError(
                f"the response {quoted(parsed.response)} must hold numbers or two levels of text, "
                f"but it holds {listed(left.levels)}"
            )
        if folded(left.levels[0]) in _SUCCESSES and folded(left.levels[1]) not in _SUCCESSES:
            return (left.codes == 0).astype(float), left.levels[::-1]
        return left.codes.astype(float), left.levels
    if not parsed.response_is_column:
        check_finite(left.reshape(rows.size, -1), [parsed.response] * left[0].size, rows)
    if left.ndim == 1:
        return left.copy(), ()
    if left.shape[1] != 2 or "trials" in extras or not parsed.response.startswith("cbind("):
        raise InputError(
            "the response must be one column, or cbind(successes, failures) with no trials option"
        )
    refuse_rows(
        rows, left.min(axis=1) < 0, parsed.response, left.min(axis=1), "it cannot be negative"
    )
    extras["trials"] = trials = left.sum(axis=1)
    refuse_rows(rows, trials == 0, parsed.response, trials, "a row needs at least one trial")
    return left[:, 0].copy(), ()
