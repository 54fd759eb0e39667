"""Fisher information, Bartlett's identities, and the Cramér-Rao bound."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from estimand.core.arrays import Floats, unique_rows
from estimand.core.calls import quietly
from estimand.core.errors import InputError, NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.core.result import ResultBase
from estimand.numerics.derivatives import changes_along, hessian, jacobian
from estimand.risk.models.expectation import expectation
from estimand.risk.models.laws import Law
from estimand.risk.models.model import Model, model_from
from estimand.risk.models.samples import engines_for, observations, over_samples, target_values


@dataclass(frozen=True, eq=False, repr=False)
class Information(ResultBase):
    """The information about the parameters at one point. Arrays are in the order of `at`."""

    at: dict[str, float]
    n: int
    expected: Floats
    """Of the whole sample: n times the mean of the score's outer product."""
    observed: Floats | None
    """Minus the Hessian of the data's log-likelihood, if there are data."""
    mean_score: Floats
    """Per observation. By Bartlett's first identity, 0."""
    discrepancy: Floats
    """Per observation, the mean outer product plus the mean Hessian. By the second identity, 0."""
    regular: bool
    """Whether both identities hold."""
    bound_applies: bool
    """Whether the Cramér-Rao bound holds. It survives a kink in the density, but not a jump."""
    method: str

    def _records(self) -> dict[str, Any]:
        return {"parameter": list(self.at)} | dict(zip(self.at, self.expected.T, strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class CramerRao(ResultBase):
    """The least variance of a statistic with a given mean, or the least covariance of several."""

    at: dict[str, float]
    n: int
    bound: Any
    mean: Any
    """The target's value, or the estimator's mean."""
    variance: Any = None
    """The estimator's variance or covariance."""
    efficiency: Any = None
    """The bound over the variance, for each coordinate."""
    error: Any = None
    """If the variance had to be simulated, its standard error."""

    @property
    def columns(self) -> dict[str, Floats]:
        """The mean and the bound of each coordinate, with any variance and efficiency."""
        columns = {"mean": np.ravel(self.mean), "bound": np.diag(np.atleast_2d(self.bound))}
        if self.variance is not None:
            columns["variance"] = np.diag(np.atleast_2d(self.variance))
            columns["efficiency"] = np.ravel(self.efficiency)
        if self.error is not None:
            columns["error"] = np.ravel(self.error)
        return columns

    def _records(self) -> dict[str, Floats]:
        return self.columns


@checks_keywords
def information(model: Model, at: Any, data: Any = None) -> Information:
    """Expected and observed information, with a check of Bartlett's identities.

    Args:
        model: With continuous parameters.
        at: One value of each parameter, inside its bounds.
        data: Observations, for the observed information. Their number then replaces `model.n`.
    """
    theta = (model := model_from(model)).point(at)
    for name, space, value in zip(model.names, model.spaces, theta, strict=True):
        if space.discrete or value in (space.lower, space.upper):
            where = "is discrete" if space.discrete else "is on its bound"
            raise InputError(f"information needs derivatives, but {name} {where}")
    law, size = model.law(theta), len(theta)

    def products(y: Floats) -> Floats:
        score = model.derivative(jacobian, y, theta)
        lacking = np.isnan(score).any(axis=1)
        score[lacking] = 0
        outer = (score[:, :, None] * score[:, None, :]).reshape(len(y), -1)
        return np.column_stack([lacking, score, outer])

    try:
        atol = np.append(1e-7, np.zeros(size + size**2))
        found = expectation(products, law, rtol=1e-8, atol=atol).value
    except NoEstimateError as reason:
        raise NoEstimateError(f"the model is not regular: for the score, {reason}") from None
    if found[0] > 1e-5:
        raise NoEstimateError(f"the log-density has no derivative at {model.describe(theta)}")
    mean_score, unit = found[1 : 1 + size], found[1 + size :].reshape(size, size)
    spread = np.sqrt(np.diag(unit))
    scale = np.outer(spread, spread)
    try:
        curvature = expectation(
            lambda y: np.nan_to_num(model.derivative(hessian, y, theta), nan=0.0),
            law, rtol=1e-5, atol=1e-5 * scale.ravel(),
        ).value  # fmt: skip
    except NoEstimateError:
        curvature = np.full((size, size), np.nan)
    centred = bool((abs(mean_score) <= 1e-5 * spread).all())
    regular = centred and bool((abs(unit + curvature) <= 1e-3 * scale).all())
    if regular and not spread.all():  # a flat density whose support moves has no score at all
        regular = centred = _root_is_smooth(model, law, theta, spread)
    applies = regular or (centred and _root_is_smooth(model, law, theta, spread))
    n, observed = model.n, None
    if data is not None:
        y = observations(data, model)
        n, observed = len(y), _observed(model, theta, y)
    return Information(
        dict(zip(model.names, theta.tolist(), strict=True)), n, n * unit, observed, mean_score,
        unit + curvature, regular, applies, "enumeration" if law.is_discrete else "quadrature",
    )  # fmt: skip


def _observed(model: Model, theta: Floats, y: Floats) -> Floats:
    if len(rows := np.flatnonzero(model.log_density(y, theta) == -np.inf)):
        raise InputError(f"row {rows[0] + 1} is impossible at {model.describe(theta)}")
    return -hessian(
        lambda t: model.log_density(y, t).sum(), theta, lower=model.lower, upper=model.upper
    )


def _root_is_smooth(model: Model, law: Law, theta: Floats, spread: Floats) -> bool:
    """Whether the squared Hellinger distance grows as the information says, step² i / 4.

    That is all the bound needs. Where the density jumps, it grows in proportion to the step.
    """
    for index, own in enumerate(spread):
        room = min(theta[index] - model.lower[index], model.upper[index] - theta[index])
        step = min(1e-3 / own if own else 1e-3 * (abs(theta[index]) or 1.0), room / 2)
        moved = model.law(theta + step * np.eye(len(theta))[index])
        try:
            distance = 0.0
            for base, other in ((law, moved), (moved, law)):
                distance += expectation(
                    lambda y, a=base, b=other: (  # type: ignore[misc]
                        np.expm1(np.minimum(b.log_density(y) - a.log_density(y), 0) / 2) ** 2
                    ),
                    base, rtol=1e-4,
                ).value.item()  # fmt: skip
        except NoEstimateError:
            return False
        if distance > 1.05 * (step * own) ** 2 / 4 + 1e-20:
            return False
    return True


@checks_keywords
def cramer_rao(
    model: Model,
    at: Any,
    *,
    target: Any = None,
    estimator: Any = None,
    draws: int = 20_000,
    rng: Any = 0,
) -> CramerRao:
    """The Cramér-Rao bound for a sample of `model.n`.

    Args:
        model: With continuous parameters.
        at: One value of each parameter.
        target: What is estimated without bias, as for `exact_risk`.
        estimator: Instead, a function of the sample. The bound is then for statistics with its
            mean, biased or not, and comes with its variance and efficiency.
        draws: As for `exact_risk`, and so is `rng`.

    Raises:
        NoEstimateError: If the model is not regular, or its parameters are not identifiable.
    """
    if target is not None and estimator is not None:
        raise InputError("give a target or an estimator, whose own mean is then the target")
    found, theta = information(model := model_from(model), at), model.point(at)
    if not found.bound_applies:
        scores = ", ".join(f"{value:.4g}" for value in found.mean_score)
        raise NoEstimateError(
            "the bound is withheld, as the model is not regular: Bartlett's identities fail (the "
            f"mean score is {scores}), as when the support moves with the parameter"
        )
    inverse = _inverse(model.names, found.expected)
    variance = error = None
    if estimator is not None:
        mean, variance, slopes, error = _moments(model, theta, found, estimator, draws, rng)
    else:
        mean = target_values(model, target, theta[None])[0]
        slopes = jacobian(
            lambda t: target_values(model, target, t[None])[0],
            theta, lower=model.lower, upper=model.upper,
        ).reshape(-1, len(theta))  # fmt: skip
        if not np.isfinite(slopes).all():
            raise NoEstimateError(f"the target has no derivative at {model.describe(theta)}")
    bound = slopes @ inverse @ slopes.T
    with quietly():
        efficiency = None if variance is None else np.diag(bound) / np.diag(variance)
    parts = bound, mean, variance, efficiency, error
    if np.ndim(mean) == 0:
        return CramerRao(found.at, model.n, *(x if x is None else x.item() for x in parts))
    return CramerRao(found.at, model.n, *parts)


def _inverse(names: tuple[str, ...], matrix: Floats) -> Floats:
    spread = np.sqrt(np.diag(matrix))
    scale = np.outer(*[np.where(spread > 0, spread, 1.0)] * 2)
    values, vectors = np.linalg.eigh(matrix / scale)
    if values[0] < 1e-9:
        involved = [name for name, x in zip(names, vectors[:, 0], strict=True) if abs(x) > 0.01]
        raise NoEstimateError(
            f"the information is singular: the model does not identify {' and '.join(involved)}"
        )
    return (vectors / values) @ vectors.T / scale


def _moments(
    model: Model, theta: Floats, known: Information, estimator: Any, draws: int, rng: Any
) -> tuple[Any, ...]:
    """An estimator's mean and covariance, its mean's slope, and any Monte Carlo error.

    The slope is its covariance with the score.
    """
    statistic, room = over_samples(estimator), np.minimum(theta - model.lower, model.upper - theta)
    # One step for all samples, since steps that each one finds for itself make the score rough.
    steps = (theta + 1e-3 * np.minimum((known.expected.diagonal() / known.n) ** -0.5, room)) - theta

    def scores(samples: Floats) -> Floats:
        y = samples.ravel() if model.n > 1 else samples
        y, where = unique_rows(y, return_inverse=True)
        changes = changes_along(partial(model.log_densities, y), theta, np.diag(steps))[0]
        found = np.nan_to_num(changes.T / steps, posinf=0, neginf=0)
        return found[where.ravel()].reshape(len(samples), -1, len(theta)).sum(axis=1)

    shape: tuple[int, ...] = ()

    def columns(samples: Any) -> Floats:
        nonlocal shape
        found = rule(samples)
        shape = found.shape[1:]
        return found.reshape(len(found), -1)

    def products(samples: Any) -> Floats:
        centred = columns(samples) - mean
        both = np.column_stack([centred, score(samples)])
        return (centred[:, :, None] * both[:, None, :]).reshape(len(both), -1)

    try:
        with quietly():
            (engine,) = engines_for(model, theta[None], [[statistic, scores]], draws, rng)
            rule, score = engine.prepared(statistic), engine.prepared(scores)
            mean = engine.mean(0, columns).value
            found, errors = (it.reshape(len(mean), -1) for it in engine.mean(0, products, 1e-7))
    except NoEstimateError as reason:
        raise NoEstimateError(f"the estimator has no finite variance: {reason}") from None
    error = errors.diagonal() if engine.method == "simulation" else None
    return mean.reshape(shape), found[:, : len(mean)], found[:, len(mean) :], error
