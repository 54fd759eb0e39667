"""Whether a censored regression has a maximum, and if not, which term is to blame.

There is none if some change leaves the fit to every failure alone and only moves censored units
farther to their own side: either along the coefficients, or as the scale shrinks.
"""

from dataclasses import replace

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, NoEstimateError
from estimand.data.design import Design
from estimand.data.wording import listed, quoted, rows_named
from estimand.families.contract import LIMIT, OK, UNBOUNDED
from estimand.likelihood.causes import misfit_row, why_no_maximum
from estimand.likelihood.covariates.fit import CovariateFit
from estimand.likelihood.covariates.layout import Layout
from estimand.likelihood.model import ParametricModel
from estimand.numerics.separation import separating_columns

_EXACT_FIT = "the formula can pass through every failure exactly, so the scale shrinks to zero"


def check_values(design: Design, model: ParametricModel) -> None:
    if design.outcomes or "trials" in design.extras:
        raise InputError(f"the response {quoted(design.response_name)} must be one column of times")
    if model.family.on_log:
        sample = design.sample
        design.refuse((design.response < 0) | (sample.upper <= 0), "a lifetime must be above 0")
    if misfit := misfit_row(design.sample, model):
        raise InputError(misfit)


def check_maximum(layout: Layout, on_log: bool, shrinks: bool) -> None:
    units, design = layout.units, layout.design
    lower, upper = (units.scaled(end, on_log) for end in (units.lower, units.upper))
    has_lower, has_upper = lower > -np.inf, upper < np.inf
    if not has_upper.any():
        raise NoEstimateError("no unit has failed, so the likelihood has no maximum")
    if not has_lower.any():
        raise NoEstimateError("no value was detected, so the likelihood has no maximum")
    seen = np.flatnonzero(has_lower & has_upper)
    middles = (lower[seen] + upper[seen]) / 2
    few = slice(None, None, seen.size // (20 * len(design.names)) + 1)
    columns = units.columns[: units.locations]
    if seen.size and any(
        _has_full_rank(columns[:, seen[part]], middles[part]) for part in (few, slice(None))
    ):
        return
    pulls, told = has_lower * 1.0 - has_upper, has_lower | has_upper
    if culprits := separating_columns(design.matrix[told], pulls[told]):
        raise NoEstimateError(_unbounded(design, culprits, pulls))
    if not shrinks:
        return
    # Each end of an interval pulls as a censored row does.
    exact = lower == upper
    ends = (has_lower, lower, 1.0 - exact), (has_upper & ~exact, upper, -1.0 + exact)
    rows = np.vstack([np.column_stack((design.matrix, y))[own] for own, y, _ in ends])
    pulls = np.concatenate([pull[own] for own, _, pull in ends])
    if (rows[:, 0] == 1).all():
        rows[:, 1:] -= rows[np.abs(pulls).argmin(), 1:]
    # The added row keeps 1 / scale, the coefficient of minus the log time, from falling.
    rows = np.vstack([rows, np.arange(rows.shape[1]) == rows.shape[1] - 1])
    rows[-1] *= np.abs(rows[:-1, -1]).max() or 1.0
    if separating_columns(rows, np.append(pulls, -1)):
        raise NoEstimateError(
            f"{_EXACT_FIT} and the likelihood has no maximum; it needs more distinct failures or "
            "fewer terms"
        )


def _has_full_rank(columns: Floats, y: Floats) -> bool:
    """Then every change shows in some failure, which spares the linear programmes."""
    rows = np.vstack((np.ones(y.size), columns, (y - y[0]) / (np.ptp(y) or 1.0)))
    strengths = np.linalg.eigvalsh(rows @ rows.T)
    return bool(strengths[0] > 1e-10 * strengths[-1])


def _unbounded(design: Design, culprits: list[int], pulls: Floats) -> str:
    terms = [term for term in design.terms if term.factors and set(term.columns) & set(culprits)]
    names = listed([term.name for term in terms])
    subject = names if len(terms) == 1 else f"a combination of {names}"
    groups = np.unique(design.matrix[:, culprits], axis=0, return_inverse=True)[1].ravel()
    bare = (np.abs(np.bincount(groups, pulls)) == np.bincount(groups, pulls != 0))[groups]
    bare &= np.bincount(groups, design.sample.exact | design.sample.interval)[groups] == 0
    is_level = groups.max() <= len(culprits) and bare.any()
    where = f" ({rows_named(np.unique(design.rows[bare]).tolist())})" if is_level else ""
    what = f"none has failed{where}, so their life has no upper bound"
    if (pulls[bare] < 0).any():
        what = f"all are censored on one side{where}, so their values have no bound"
    return (
        f"{subject} sets apart units of which {what} and the likelihood has no maximum; merge or "
        "leave out such a group, or drop the term"
    )


def why_no_fit(fit: CovariateFit) -> str | None:
    """A clause on why the fit is not an ordinary maximum, if it is not."""
    if fit.status == OK and not np.isnan(fit.covariance).any():
        return None
    if fit.status == UNBOUNDED and fit.size == 2:
        return _EXACT_FIT
    if fit.status == OK:
        record = fit.record.copy()
        record["status"] = LIMIT
        fit = replace(fit, record=record)
    return why_no_maximum(fit)


def maximum(layout: Layout, model: ParametricModel) -> CovariateFit:
    fit = CovariateFit.of(model, layout.units)
    if cause := why_no_fit(fit):
        raise NoEstimateError(f"{model.name} has no maximum-likelihood fit: {cause}")
    return fit
