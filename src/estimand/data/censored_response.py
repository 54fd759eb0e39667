"""A formula's censored response, read as any sample is."""

import numpy as np

from estimand.core.errors import InputError
from estimand.data.columns.assignment import complete_roles
from estimand.data.columns.dates import Dating
from estimand.data.columns.modes import flag_from_modes
from estimand.data.columns.observations import read_observations
from estimand.data.columns.roles import Roles
from estimand.data.columns.sides import refuse_unknown_side
from estimand.data.columns.variables import Variable
from estimand.data.design import role_key
from estimand.data.formula import Formula
from estimand.data.io.numerals import is_word
from estimand.data.io.quantities import common_unit
from estimand.data.io.table import Column
from estimand.data.wording import quoted


def read_response(
    roles: Roles,
    dating: Dating,
    parsed: Formula,
    columns: dict[str, Column],
    variables: dict[str, Variable],
    has_roles: bool,
    mode: Column | None,
) -> None:
    """Add the times, their censoring, entries and counts, as they are read for any sample."""
    rows, value = roles.source.rows, roles.columns.get("value")
    if not parsed.outcomes or (
        value and all(map(is_word, value.preview)) and not common_unit(value.preview)
    ):
        raise InputError(f"the response {quoted(parsed.response)} must be one column of times")
    if not has_roles:
        complete_roles(roles)
    if mode:
        flag_from_modes(roles, mode, dating.as_of is not None)
    observed = read_observations(roles, dating)
    roles.source.table.refuse(observed.faults, rows)
    refuse_unknown_side(observed, [rows])
    lower, upper = (
        np.where(np.isfinite(end), end, np.nan) for end in (observed.lower, observed.upper)
    )
    event = np.select([np.isnan(upper), np.isnan(lower)], [0.0, -1.0], 1.0)
    for gap in observed.gaps:
        event[gap.rows] = np.nan
    event[observed.no_value.rows] = 1
    recorded, extras = np.where(np.isnan(lower), upper, lower), {}
    if ((lower != upper) & (event == 1) & ~observed.no_value.rows).any():
        extras["upper"] = np.where(np.isnan(upper), np.inf, upper)
    if observed.entry is not None:
        extras["entry"] = np.where(np.isfinite(observed.entry), observed.entry, -np.inf)
    if parsed.response_is_column:
        variables[parsed.response] = recorded[rows]
    elif extras:
        raise InputError("with intervals or late entry, the response must be a plain column")
    if roles.flags or (event != 1).any():
        extras["event"] = event
    if observed.closed_left is not None and observed.closed_left.any():
        extras["closed_left"] = observed.closed_left.astype(float)
    for role, values in extras.items():
        columns[key := role_key(role)] = (observed.gaps or [observed.no_value])[0].column
        variables[key] = values[rows]
    if observed.counts is not None:
        columns[key := role_key("count")] = roles.columns["count"]
        variables[key] = observed.counts[rows]
