"""How good an estimating function is: Godambe information, the best weights, linear estimators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, finite_column, finite_table
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.result import ResultBase
from estimand.data.wording import listed
from estimand.estimators.equations.newton import Linearised, careful_bread
from estimand.estimators.equations.smoothness import Probe, jumps
from estimand.estimators.equations.system import System
from estimand.estimators.inputs import names_for
from estimand.estimators.outcomes import RootError
from estimand.estimators.result import Result
from estimand.estimators.sandwich import Covariance, SingularError, cluster_codes, invert, sandwich
from estimand.numerics.derivatives import jacobian
from estimand.numerics.linalg import covariance_root
from estimand.risk.models.expectation import expectation
from estimand.risk.models.laws import Law, is_distribution, law_from
from estimand.risk.models.model import is_model, model_from


@dataclass(frozen=True, eq=False, repr=False)
class Godambe(ResultBase):
    """For an estimating function Q. The larger `information` is, the better."""

    information: Floats
    """H' J^-1 H. It cannot exceed Fisher's information, which the score attains."""
    sensitivity: Floats
    """H, minus the expected derivative of Q."""
    variability: Floats
    """J, the variance of Q."""
    cov: Floats
    """The inverse of `information`: about the covariance of Q's root."""
    notes: tuple[str, ...] = ()

    def _records(self) -> Floats:
        return self.information


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearEstimate(Result):
    """An estimate B y with its exact covariance."""

    coefficients: Floats
    """B, p by n."""


@checks_keywords
def godambe(
    function: Callable[[Floats, Any], Any],
    data: Any,
    theta: Any,
    *,
    cluster: Any = None,
    lags: int | None = None,
) -> Godambe:
    """The information in one row about `theta`.

    The arguments are those of `solve`. In place of data observed or simulated at `theta`, a model
    or a scipy.stats distribution gives exact expectations, and then the equations may jump, as the
    median's does. A note says if the equations' mean is not zero.
    """
    if is_model(data) or is_distribution(data):
        if cluster is not None or lags is not None:
            raise InputError("cluster and lags need data; a model's rows are independent")
        if not is_model(data):
            return _exact(function, law_from(data), theta, None)
        theta = (model := model_from(data)).point(theta, "theta")
        return _exact(function, model.law(theta), theta, model.names)
    with np.errstate(all="ignore"):
        system = System(function, data, theta, None, None)
        point, n = system.starts[0], system.n
        dependence = Covariance.chosen(None, cluster_codes(cluster, data, n), lags, n)
        bread = careful_bread(system, point.theta, None)
        local = Linearised.at(point, bread, invert(bread, system.names))
        variability = dependence.meat(point.rows - point.total / n) * dependence.factor(n, system.p)
        information = bread.T @ invert(variability, system.names, "the equations' variance") @ bread
        if jumps(system, local, 2 * Probe(system, local, local.se).direction):
            raise RootError(
                "the equations jump, so their sensitivity needs a model in place of data",
                "not smooth",
            )
        bias = np.abs(point.total) / np.sqrt(variability.diagonal())
    notes = [Note("averages", f"These are averages over {n:,} rows, not exact expectations.")]
    if bias.max() > 4:
        text = f"The mean of equation {bias.argmax() + 1} is {bias.max():.3g} standard errors"
        notes.append(Note("biased", f"{text} from zero, so its root does not estimate theta."))
    cov = n * sandwich(local.inverse, variability)
    return Godambe(information / n, bread / n, variability / n, cov, tuple(notes))


def _exact(function: Any, law: Law, theta: Any, names: Any) -> Godambe:
    """The sensitivity is the slope of the equations' mean, which is smooth where they are not."""
    with np.errstate(all="ignore"):
        centres = [part.modes[0].centre for part in law.parts]
        trial = np.squeeze(np.tile(np.array(centres, float), (7, 1)))
        system = System(function, trial, theta, names, None)
        theta, p = system.starts[0].theta, system.p

        def rows(y: Floats, at: Floats = theta) -> Floats:
            return np.asarray(system.function(at, y), float).reshape(len(y), p)

        mean = expectation(rows, law).value
        variability = expectation(
            lambda y: np.einsum("ni,nj->nij", *[rows(y) - mean] * 2), law
        ).value
        bread = -jacobian(lambda at: expectation(partial(rows, at=at), law, 1e-12).value, theta)
    if not np.isfinite(bread).all():
        raise RootError("the mean of the equations has no derivative at theta", "not smooth")
    cov = sandwich(invert(bread, system.names, tolerance=1e-7), variability)
    information = bread.T @ invert(variability, system.names, "the equations' variance") @ bread
    bias = np.abs(mean) / np.sqrt(variability.diagonal())
    text = f"Equation {bias.argmax() + 1} has no mean of zero, so its root does not estimate theta."
    return Godambe(
        information, bread, variability, cov, (Note("biased", text),) * bool(bias.max() > 1e-6)
    )


@checks_keywords
def optimal_weights(slopes: ArrayLike, variance: ArrayLike) -> Floats:
    """The weights W that give W'(y - mu) the most information, in the shape of `slopes`.

    Args:
        slopes: The derivatives of the n means by the p parameters.
        variance: Of y: a number, one for each row, or an n by n covariance.
    """
    table = finite_table("slopes", slopes)
    root = _CovarianceRoot(variance, len(table))
    return root.divide(root.divide(table), transposed=True).reshape(np.shape(slopes))


@checks_keywords
def linear_information(
    slopes: ArrayLike, variance: ArrayLike, weights: ArrayLike | None = None
) -> Godambe:
    """The exact information of W'(y - mu), by default for `optimal_weights(slopes, variance)`."""
    table = finite_table("slopes", slopes)
    root, names = _CovarianceRoot(variance, len(table)), names_for(None, table.shape[1], "theta")
    used = optimal_weights(table, variance) if weights is None else _weights(weights, table)
    cov = root.covariance(_coefficients(table, root, weights, names))
    information = invert(cov, names, "the covariance")
    return Godambe(information, used.T @ table, root.covariance(used.T), cov)


@checks_keywords
def linear_estimator(
    x: ArrayLike,
    y: ArrayLike,
    variance: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    names: Sequence[str] | None = None,
) -> LinearEstimate:
    """Solve W'(y - X beta) = 0, when the variance of y is known.

    Args:
        x: The design X, n by p. No intercept is added.
        y: The responses.
        variance: Of y: a number, one for each row, or an n by n covariance.
        weights: W, n by p. The default gives generalised least squares, the best linear unbiased
            estimator; `weights=x` gives ordinary least squares.
        names: The parameters' names; otherwise the columns' own, or beta0, beta1 and so on.
    """
    table = finite_table("x", x)
    labels = names_for(
        getattr(x, "columns", None) if names is None else names, table.shape[1], "beta"
    )
    root = _CovarianceRoot(variance, len(table))
    coefficients = _coefficients(table, root, weights, labels)
    return LinearEstimate.of(
        labels,
        coefficients @ finite_table("y", finite_column("y", y), len(table)),
        root.covariance(coefficients),
        method="Generalised least squares" if weights is None else "Linear estimator",
        n=len(table),
        notes=(Note("known-variance", "The covariance is exact if the given variance is."),),
        coefficients=coefficients,
    )


@checks_keywords
def linear_covariance(coefficients: ArrayLike, variance: ArrayLike) -> Floats:
    """The exact covariance of B y, for B of n numbers or p by n, and `variance` as above."""
    table = finite_table("coefficients", coefficients)
    table = table.T if np.ndim(coefficients) == 1 else table
    return _CovarianceRoot(variance, table.shape[1]).covariance(table)


class _CovarianceRoot:
    """L, where L L' is the covariance of y. It is one column if the rows are independent."""

    def __init__(self, variance: Any, n: int) -> None:
        given = finite_table(
            "the variance", np.full(n, variance) if isinstance(variance, Real) else variance, n
        )
        if given.shape[1] not in (1, n):
            raise InputError(f"the variance must have 1 or {n:,} columns, not {given.shape[1]:,}")
        self.diagonal = given.shape[1] == 1
        variances = given[:, 0] if self.diagonal else given.diagonal()
        if (variances <= 0).any():
            raise InputError(f"row {variances.argmin() + 1}: the variance must be positive")
        factor = np.sqrt(given) if self.diagonal else covariance_root(given)
        if factor is None:
            raise InputError("the covariance must be symmetric and positive definite")
        self.factor = factor

    def divide(self, table: Floats, transposed: bool = False) -> Floats:
        if self.diagonal:
            return table / self.factor
        from scipy.linalg import solve_triangular

        return solve_triangular(self.factor, table, trans=int(transposed), lower=True)

    def covariance(self, coefficients: Floats) -> Floats:
        half = coefficients * self.factor.T if self.diagonal else coefficients @ self.factor
        return half @ half.T


def _weights(weights: ArrayLike, design: Floats) -> Floats:
    table = finite_table("weights", weights, len(design))
    if table.shape != design.shape:
        raise InputError(f"weights must have one column for each of {design.shape[1]} parameters")
    return table


def _coefficients(
    design: Floats, root: _CovarianceRoot, weights: ArrayLike | None, names: list[str]
) -> Floats:
    """B = (W'X)^-1 W', through orthogonal bases, which do not square the condition number."""
    if len(design) < len(names):
        raise InputError(f"{len(names)} parameters need at least as many rows, not {len(design)}")
    basis, inverse = _basis(root.divide(design) if weights is None else design, names, "the design")
    if weights is None:
        return inverse @ root.divide(basis, transposed=True).T
    instruments, _ = _basis(_weights(weights, design), names, "the table of weights")
    cosines = instruments.T @ basis
    if np.linalg.svd(cosines, compute_uv=False)[-1] < 1e-12:
        raise SingularError("the weights are orthogonal to the design, so they determine nothing")
    return inverse @ np.linalg.solve(cosines, instruments.T)


def _basis(table: Floats, names: list[str], what: str) -> tuple[Floats, Floats]:
    """Orthonormal columns Q with the same span, and the T for which Q = table @ T."""
    sizes = np.abs(table).max(axis=0)
    sizes[sizes == 0] = 1.0
    basis, lengths, turns = np.linalg.svd(table / sizes, full_matrices=False)
    if (weak := lengths <= 1e-13 * lengths[0]).any():
        lost = [names[j] for j in np.flatnonzero(np.abs(turns[weak]).max(axis=0) > 1e-4)]
        raise SingularError(f"{what} is collinear in {listed(lost)}", lost)
    return basis, turns.T / lengths / sizes[:, None]
