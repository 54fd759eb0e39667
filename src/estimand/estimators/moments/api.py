"""The method of moments, with the delta method's covariance."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.calls import quietly
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.data.wording import LONGEST_LIST, listed, quoted
from estimand.estimators.inputs import by_name
from estimand.estimators.mle.objective import domain_from
from estimand.estimators.mle.starts import given_starts
from estimand.estimators.moments.implied import Powers, Statistics
from estimand.estimators.moments.roots import Match, MomentRoot, find_roots
from estimand.estimators.outcomes import RootError
from estimand.estimators.result import Result
from estimand.estimators.sandwich import kind_named, sandwich
from estimand.risk.models.model import Model, is_model, model_from
from estimand.risk.models.samples import observations

_UNSTABLE_SHIFT, _UNSTABLE_ERROR = 0.25, 0.5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MomentEstimate(Result):
    """The parameters at which a model's moments are the data's."""

    outcome: str
    """ "root", "several roots", "unstable", "impossible data", or "boundary" (no errors)."""
    roots: tuple[dict[str, float], ...]
    """Every root that was found within the bounds, beginning with `params`."""
    cov_type: str
    model_cov: Floats
    """From the model's higher moments; NaN if they are infinite or not given."""
    empirical_cov: Floats
    """From the data's higher moments."""

    _more_json_keys = ("outcome", "roots", "cov_type", "model_cov", "empirical_cov")


@checks_keywords
def moments(
    model: Any,
    data: Any,
    parameters: Mapping[str, Any] | None = None,
    *,
    statistics: Callable[[Floats], Any] | None = None,
    start: Any = None,
    cov: str | None = None,
) -> MomentEstimate:
    """Match the first p moments, for p parameters. A whole-number parameter is not rounded.

    Args:
        model: An `es.Model`; or a function of the parameters, by name, that returns E y,
            E y^2 and so on. With 2p of those, the model-based covariance is available.
        data: One observation a row.
        parameters: For a function, each name with its bounds, as in `es.Model`.
        statistics: Match the means of these in place of the powers. It takes the data and returns
            n rows by p columns. A function given as `model` then returns their means.
        start: Places to search from. Of several roots, the nearest to the first is the estimate;
            without a start it is the likeliest.
        cov: "model", the default where it is available, or "HC0", from the data's moments.

    Raises:
        RootError: Its `outcome` is "no root", "outside" (the bounds) or "singular".
    """
    y, formulas = observations(data), None if is_model(model) else model
    if (formulas is None) != (parameters is None):
        raise InputError("give either an es.Model, or a moment function and its parameters")
    if formulas is not None and (not callable(formulas) or hasattr(formulas, "rvs")):
        model_from(formulas)
    domain = model_from(model) if formulas is None else domain_from(parameters)
    domain.check_has_law()
    cov = None if cov is None else kind_named(cov, ("model", "HC0"))
    if any(space.values is not None or space.size == 1 for space in domain.spaces):
        raise InputError("moments cannot be matched over a set of values; use es.mle")
    if domain.has_covariates:
        raise InputError("moments need rows with one distribution; for covariates, use es.solve")
    starts = given_starts(domain, start)

    def matched(sample: Floats) -> Match:
        if statistics is None:
            return Powers(domain, formulas, sample)
        return Statistics(domain, formulas, sample, statistics)

    with quietly():
        match = matched(y)
        roots = _in_order(find_roots(match, y, starts), match, y, starts)
        root = roots[0]
        model_cov, empirical_cov, kind, notes = _covariances(match, root, len(y), cov)
        chosen = model_cov if kind == "model" else empirical_cov
        flags = {
            "boundary": "The root is on the boundary, so no standard error is given."
            if root.inverse is None else "",
            "impossible data": _impossible_rows(match, root, y),
            "several roots": "There are several roots. The others found are "
            f"{'; '.join(domain.describe(r.theta) for r in roots[1:LONGEST_LIST])}."
            if len(roots) > 1 else "",
            "unstable": _instability(matched, domain, root, y, chosen),
        }  # fmt: skip
    flags = {outcome: note for outcome, note in flags.items() if note}
    named = tuple(by_name(domain.names, r.theta) for r in roots)
    return MomentEstimate(
        method=f"Method of moments, with {kind} covariance",
        params=named[0],
        cov=chosen,
        n=len(y),
        notes=(*(Note(key.replace(" ", "-"), text) for key, text in flags.items()), *notes),
        outcome=next(iter(flags), "root"),
        roots=named,
        cov_type=kind,
        model_cov=model_cov,
        empirical_cov=empirical_cov,
        _bounds=domain.bounds,
    )


def _in_order(roots: list[MomentRoot], match: Match, y: Floats, starts: Floats) -> list[MomentRoot]:
    if len(roots) > 1 and len(starts):
        sizes = np.ptp([root.theta for root in roots], axis=0)
        return sorted(roots, key=lambda r: np.nansum(((r.theta - starts[0]) / sizes) ** 2))
    if len(roots) > 1 and match.formulas is None:
        return sorted(roots, key=lambda root: -_log_densities(match.model, root, y).sum())
    return sorted(roots, key=lambda root: (-root.theta).tolist())


def _log_densities(model: Model, root: MomentRoot, y: Floats) -> Floats:
    whole = [space.discrete for space in model.spaces]
    return model.log_density(y, np.where(whole, np.floor(root.theta + 1e-9), root.theta))


def _covariances(
    match: Match, root: MomentRoot, n: int, asked: str | None
) -> tuple[Floats, Floats, str, tuple[str, ...]]:
    lacking = np.full((match.p, match.p), np.nan)
    if root.inverse is None:
        return lacking, lacking, asked or "model", ()
    by_model, empirical = (
        sandwich(root.inverse, variance / n)
        for variance in (match.model_variance(root.theta), match.empirical_variance())
    )
    notes: tuple[str, ...] = ()
    if not (np.isfinite(by_model).all() and (by_model.diagonal() > 0).all()):
        by_model = lacking
        if match.formulas is None:
            text = (
                "The fitted model has no finite variance for these moments, so the estimate is "
                "far from normal, and no standard error can be trusted."
            )
            notes = (Note("infinite-variance", text),)
        elif asked == "model":
            raise InputError(
                f"the model's covariance needs the first {2 * match.p} raw moments, all finite, "
                "and a mean small enough beside the spread to leave them some digits"
            )
    kind = asked or ("model" if match.formulas is None or by_model is not lacking else "HC0")
    if n <= match.p or not (empirical.diagonal() > 0).all():
        empirical = lacking
        text = "Too few rows differ to give an empirical standard error."
        notes += (Note("no-spread", text),) * (kind != "model")
    return by_model, empirical, kind, notes


def _impossible_rows(match: Match, root: MomentRoot, y: Floats) -> str:
    if match.formulas is not None or root.inverse is None:
        return ""
    rows = np.array([y.argmin(), y.argmax()]) if y.ndim == 1 else np.arange(len(y))
    rows = rows[_log_densities(match.model, root, y[rows]) == -np.inf]
    if not len(rows):
        return ""
    return f"Row {rows[-1] + 1}, {y[rows[-1]]}, is impossible under the fitted model."


def _instability(
    matched: Callable[[Floats], Match],
    model: Model,
    root: MomentRoot,
    y: Floats,
    cov: Floats,
) -> str:
    """For a whole-number parameter such as the binomial N (Olkin, Petkau and Zidek 1981)."""
    whole = [axis for axis, space in enumerate(model.spaces) if space.discrete]
    if not whole or y.ndim > 1 or root.inverse is None:
        return ""
    raised, moved = y.copy(), None
    raised[y.argmax()] += 1
    with suppress(RootError):
        roots = find_roots(matched(raised), raised, root.theta[None])
        moved = min((r.theta for r in roots), key=lambda theta: np.abs(theta - root.theta).sum())
    opening = "The estimate is unstable: adding 1 to the largest value"
    if moved is None:
        return f"{opening} leaves no root."
    for axis in whole:
        size, shift = abs(root.theta[axis]), abs(moved[axis] - root.theta[axis])
        if shift > _UNSTABLE_SHIFT * size or math.sqrt(cov[axis, axis]) > _UNSTABLE_ERROR * size:
            return (
                f"{opening} moves {quoted(model.names[axis])} from {root.theta[axis]:.4g} to "
                f"{moved[axis]:.4g}. Do not rely on the intervals of {listed(model.names)}."
            )
    return ""
