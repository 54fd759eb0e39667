"""The first-order bias of maximum likelihood, removed afterwards or prevented, for any model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.calls import quietly
from estimand.core.errors import InputError, NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.estimators.inputs import by_name, numbers_of
from estimand.estimators.mle.api import mle
from estimand.estimators.mle.objective import Objective, log_likelihood
from estimand.estimators.mle.starts import given_starts
from estimand.estimators.outcomes import MaximumError, RootError
from estimand.estimators.result import Result
from estimand.estimators.sandwich import invert
from estimand.numerics.derivatives import hessian, jacobian
from estimand.numerics.roots import scoring_root
from estimand.risk.exact.information import information
from estimand.risk.models.expectation import expectation
from estimand.risk.models.model import Model, model_from
from estimand.risk.models.samples import observations


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BiasReduced(Result):
    """An estimate without its bias of order 1/n. `cov` is the inverse expected information."""

    outcome: str
    """ "corrected"; or "outside", with no standard errors, if it has left the bounds."""
    mle: dict[str, float] | None
    """None if the likelihood has no maximum."""
    bias: dict[str, float]
    """The first-order bias of the MLE: at the MLE for Cox-Snell, at the estimate for Firth."""

    _more_json_keys = ("outcome", "mle", "bias")


@checks_keywords
def cox_snell(model: Model, data: Any, *, start: Any = None) -> BiasReduced:
    """The MLE less its first-order bias there (Cox and Snell 1968). Arguments are as in `mle`.

    Raises:
        NoEstimateError: The likelihood has no smooth maximum inside the bounds, or the model is
            not regular.
    """
    y = _checked(model := model_from(model), data)
    fit = mle(model, y, start=start)
    if np.isnan(fit.cov).any():
        raise MaximumError(
            f"the correction needs a smooth maximum inside the bounds, but the outcome is "
            f"{fit.outcome!r}; es.firth may still give an estimate",
            fit.outcome,
        )
    theta, n, cov, notes = numbers_of(fit), len(y), None, fit.notes
    with quietly():
        bias = unit_bias(model, theta)[0] / n
        corrected = theta - bias
        room = np.minimum(corrected - model.lower, model.upper - corrected)
        inside = bool((room > 1e-6 * np.abs(bias)).all())
        if inside:
            cov = unit_bias(model, corrected)[1] / n
        else:
            text = "The correction leaves the bounds, so it cannot be used; try es.firth."
            notes += (Note("outside", text),)
    return BiasReduced.of(
        model.names, corrected, cov, method="Maximum likelihood less the Cox-Snell bias", n=n,
        notes=notes, outcome="corrected" if inside else "outside", mle=fit.params,
        bias=by_name(model.names, bias), _bounds=model.bounds,
    )  # fmt: skip


@checks_keywords
def firth(model: Model, data: Any, *, start: Any = None) -> BiasReduced:
    """The root of Firth's (1993) adjusted score, which often exists where the MLE does not.

    It depends on how the model is parametrised. The arguments are those of `mle`.

    Raises:
        NoEstimateError: The adjusted score has no root, or the model is not regular.
    """
    y, plain = _checked(model := model_from(model), data), None
    starts = [*given_starts(model, start), model.inside()]
    try:
        fit = mle(model, y, start=start)
        plain, notes = fit.params, fit.notes if len(fit.maxima) > 1 else ()
        starts.insert(0 if np.isfinite(fit.cov).all() else len(starts), numbers_of(fit))
    except MaximumError as error:
        notes = (Note("no-mle", f"Plain maximum likelihood fails: {error}."),)
    failures = []
    with quietly():
        objective = log_likelihood(model, y)
        for theta in starts:
            if objective.bounds.surround(theta):
                try:
                    theta, bias, cov = _adjusted_root(objective, theta)
                except NoEstimateError as error:
                    failures.append(error)
                    continue
                return BiasReduced.of(
                    model.names, theta, cov, method="Firth's bias-reduced estimate", n=len(y),
                    notes=notes, outcome="corrected", mle=plain,
                    bias=by_name(model.names, bias), _bounds=model.bounds,
                )  # fmt: skip
    raise failures[0]


def _checked(model: Model, data: Any) -> Floats:
    if any(space.discrete for space in model.spaces):
        raise InputError("bias reduction needs derivatives, so every parameter must be continuous")
    if model.has_covariates:
        raise InputError('for covariates, use es.regress with method="firth"')
    model.check_has_law()
    return observations(data)


def unit_bias(model: Model, theta: Floats) -> tuple[Floats, Floats]:
    """n times the first-order bias, and the inverse of one observation's information.

    By Bartlett's third identity the bias is -i^-1 E[u tr(i^-1 (H + u u'))] / 2n, for the score u
    and the Hessian H of one observation. So no third derivative is needed.
    """
    known = information(model, theta)
    if not known.regular:
        raise NoEstimateError(
            f"the model is not regular at {model.describe(theta)}, so the bias formula does not "
            "hold: Bartlett's identities fail, as at a kink or when the support moves with a "
            "parameter"
        )
    unit = known.expected / known.n
    inverse = invert(unit, model.names, "the information", 1e-9)

    def adjustment(y: Floats) -> Floats:
        score, second = (
            np.nan_to_num(model.derivative(order, y, theta)) for order in (jacobian, hessian)
        )
        second += score[:, :, None] * score[:, None]
        return np.einsum("ij,nij->n", inverse, second)[:, None] * score

    mean = expectation(adjustment, model.law(theta), 1e-6, 1e-7 * np.sqrt(unit.diagonal())).value
    return -inverse @ mean / 2, inverse


def _adjusted_root(objective: Objective, start: Floats) -> tuple[Floats, Floats, Floats]:
    """The root of the adjusted score, with the bias and the covariance there."""
    model, bounds, n = objective.model, objective.bounds, objective.n
    bias, cov = (part / n for part in unit_bias(model, start))
    scales = np.sqrt(cov.diagonal()) / bounds.slopes(start)
    scales = np.where(bounds.is_bounded, np.minimum(scales, 1), scales)

    def scoring_step(shift: Floats) -> Floats:
        nonlocal bias, cov
        theta = bounds.move(start, shift * scales)
        try:
            bias, cov = (part / n for part in unit_bias(model, theta)) if shift.any() else first
        except (NoEstimateError, InputError):
            return shift * np.nan
        reach = np.sqrt(n * cov.diagonal())
        score = jacobian(objective, theta, scale=reach, lower=bounds.lower, upper=bounds.upper)
        return (cov @ score - bias) / bounds.slopes(theta) / scales

    first = bias, cov
    if (shift := scoring_root(scoring_step, np.zeros(len(start)), 1e-7)) is not None:
        found = bounds.move(start, shift * scales), bias, cov
        # On a long way toward a bound the steps may dwindle too, but nothing pulls back.
        if np.abs(shift).max() < 5 or np.abs(scoring_step(shift + np.sign(shift))).max() > 1e-4:
            return found
    raise RootError("no root of the adjusted score was found inside the bounds; give a start")
