"""Generalised linear models by maximum likelihood, on plain arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import special

from estimand.core.arrays import Floats
from estimand.core.errors import NoEstimateError
from estimand.data.basis import Basis, SparseRows, basis_of
from estimand.numerics.linalg import inverse_root
from estimand.numerics.newton import TOLERANCE, maximise
from estimand.numerics.roots import crossing
from estimand.regression.families import Family
from estimand.regression.glm import separation


@dataclass(frozen=True, eq=False)
class Glm:
    """A family and its data. Coefficients are those of the basis's columns."""

    family: Family
    basis: Basis
    response: Floats
    weights: Floats
    offset: Floats | float
    sparse: SparseRows | None = None
    """The model matrix itself, where Firth's method gains from its zeros."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.response.size, self.basis.centre.size

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    @cached_property
    def shares(self) -> Floats:
        """The weights under which the columns are orthonormal."""
        return self.weights / self.weights.mean() if self.is_weighted else self.weights

    @cached_property
    def least_unit(self) -> float:
        """Tiny weights or rates must not pass for a fit that is already close."""
        size = self.response.max() if self.family.counts else 1.0
        return min(1.0, float(self.weights.max() * size)) or 1.0

    def is_slight(self, step: Floats) -> bool:
        """Whether a step changes no row's odds or rate in the first six digits."""
        is_ratio = self.family.is_canonical and not self.family.has_dispersion
        return is_ratio and bool(np.abs(self.basis.columns.times(step)).max() < 5e-7)

    def start(self) -> Floats:
        """A constant mean, as nearly as the columns allow."""
        y = self.response
        mean = self.shares @ y / y.size
        if not self.family.has_dispersion:
            mean = (y.size * mean + 0.25 * min(1, mean or 1)) / (y.size + 0.5)
        elif self.family.link == "log" and mean <= 0:
            mean = np.abs(y).mean()
        return self.basis.columns.sums((self.family.predictor(mean) - self.offset) * self.shares)


class Likelihood:
    """A model's log-likelihood at some coefficients, for a dispersion of 1."""

    def __init__(self, model: Glm, coef: Floats) -> None:
        self.model, self.coef = model, coef
        self.eta = model.basis.columns.times(coef)
        self.eta += model.offset
        self.terms = model.family.terms(self.eta, model.response)
        self.scores, self.row_information = self.terms.score, self.terms.information
        if model.is_weighted:
            self.scores = model.weights * self.scores
            self.row_information = model.weights * self.row_information
        self.reuse_below = max(1e-3, 2e-5 * self.eta.size) if model.family.is_canonical else None
        self.loss = float(model.weights.dot(self.terms.loss))
        self.value = -self.loss
        self.unit = (
            2 * self.loss / self.eta.size if model.family.has_dispersion else model.least_unit
        )
        self._curvature: Floats | None = None
        self._gradient: Floats | None = None

    @property
    def gradient(self) -> Floats:
        if self._gradient is None:
            self._gradient = self.model.basis.columns.sums(self._row_gradients())
        return self._gradient

    def _row_gradients(self) -> Floats:
        """The derivative of `value` by each row's linear predictor."""
        return self.scores

    def curvature(self) -> Floats:
        """The expected information."""
        if self._curvature is None and self.model.sparse:
            back = self.model.basis.to_original
            self._curvature = back.T @ self.model.sparse.gram(self.row_information) @ back
        elif self._curvature is None:
            self._curvature = self.model.basis.columns.gram(self.row_information)
        return self._curvature


@dataclass(frozen=True, eq=False)
class GlmFit:
    """A fitted model. `coef` and `cov` belong to the columns of the matrix that was given."""

    point: Likelihood

    @property
    def model(self) -> Glm:
        return self.point.model

    @property
    def coef(self) -> Floats:
        return self.model.basis.to_original @ self.point.coef

    @property
    def cov(self) -> Floats:
        """The model-based covariance."""
        back = self.model.basis.to_original
        return self.dispersion * back @ np.linalg.solve(self.point.curvature(), back.T)

    @cached_property
    def dispersion(self) -> float:
        """Pearson's statistic over n - p, or 1 for a family without a dispersion."""
        if not self.model.family.has_dispersion:
            return 1.0
        return self.pearson / self.df if self.df else math.nan

    @property
    def pearson(self) -> float:
        informed = self.point.row_information > 0
        scores = self.point.scores[informed]
        return float(scores @ (scores / self.point.row_information[informed]))

    @property
    def df(self) -> int:
        return self.point.eta.size - self.point.coef.size

    @cached_property
    def deviance(self) -> float:
        return self.model.family.deviance(self.point.loss, self.model.response, self.model.weights)

    @cached_property
    def loglik(self) -> float:
        return self.model.family.loglik(self.deviance, self.model.response, self.model.weights)


def model_of(
    matrix: Floats,
    response: Floats,
    family: Family,
    weights: Floats | None = None,
    offset: Floats | None = None,
    names: Sequence[str] | None = None,
) -> Glm:
    basis = basis_of(matrix, names, weights)
    weights = np.ones(response.size) if weights is None else weights
    return Glm(family, basis, response, weights, 0.0 if offset is None else offset)


def fit_glm(
    matrix: Floats,
    response: Floats,
    family: Family,
    weights: Floats | None = None,
    offset: Floats | None = None,
    names: Sequence[str] | None = None,
) -> GlmFit:
    """The maximum-likelihood fit to finite arrays that lie in the family's range.

    Raises:
        NoEstimateError: Columns are collinear, or the likelihood has no maximum.
    """
    model = model_of(matrix, response, family, weights, offset, names)
    with np.errstate(all="ignore"):
        if family.is_linear:
            return GlmFit(least_squares(model))
        point, converged = fisher_scoring(model)
        if separation.is_possible(family) and not (converged and _is_finite_maximum(point)):
            separation.refuse(matrix, response, family, names)
        converged = converged and _is_interior(point)
    if not converged:
        remedy = (
            "a simpler formula"
            if family.link in ("log", "logit") and family.is_canonical
            else "another link"
        )
        raise NoEstimateError(
            f"the {family.name} likelihood with the {family.link} link has no maximum that keeps "
            f"every fitted mean inside its range; try {remedy}"
        )
    return _with_size(GlmFit(point)) if family.name == "negbinom" else GlmFit(point)


def _with_size(poisson: GlmFit) -> GlmFit:
    """The negative binomial fit, which is the Poisson one if no finite size is likelier."""
    point, y, weights = poisson.point, poisson.model.response, poisson.model.weights

    def falling(log_size: float) -> float:
        """Minus the slope of the profile log-likelihood."""
        nonlocal point
        family = replace(poisson.model.family, size=(size := math.exp(log_size)))
        at = partial(Likelihood, replace(poisson.model, family=family))
        point, converged = maximise(at, at(point.coef))
        if not converged:
            raise NoEstimateError("the negative binomial likelihood's maximum was not found")
        mean = np.exp(point.eta)
        slopes = special.digamma(y + size) - special.digamma(size) - np.log1p(mean / size)
        return -size * float(poisson.model.shares @ (slopes + (mean - y) / (size + mean)))

    mean, largest = np.exp(point.eta), math.log(1e5 * max(y.mean(), 1))
    excess = weights @ ((y - mean) ** 2 - y) / (weights @ mean**2)
    with np.errstate(all="ignore"):
        start = min(-math.log(excess), largest - 2) if excess > 0 else 0.0
        falling(log_size := crossing(falling, 0.0, start, 0.5, (-30, largest)))
    fit = GlmFit(point)
    return fit if log_size < largest and fit.loglik > poisson.loglik else poisson


def _is_finite_maximum(point: Likelihood) -> bool:
    """Whether a fit proves that there is no separation, which spares the linear programme.

    A Newton step changes the rows' scores so that they balance exactly. If none changes sign on
    the way, no direction can improve some rows and harm none (Stiemke's lemma).
    """
    root = inverse_root(curvature := point.curvature())
    if root is None or not np.abs(root).max() ** 2 * max(curvature.max(), 1e-2) < 1e8:
        return False  # the step would be lost in rounding
    moves = point.model.basis.columns.times(root @ (point.gradient @ root))
    return bool((np.abs(point.row_information * moves) <= np.abs(point.scores) / 2 + 1e-300).all())


def _is_interior(point: Likelihood) -> bool:
    """Under some links the steps also die away at the edge of the mean's range."""
    family = point.model.family
    if family.name == "gamma" or family.link in ("logit", "probit", "cloglog"):
        return True
    if family.counts and family.link == "log":
        return True
    if (root := inverse_root(point.curvature())) is None:
        return False
    beyond = Likelihood(point.model, point.coef + 4 * root @ (point.gradient @ root))
    is_settled = np.allclose(beyond.row_information, point.row_information, rtol=0.01, atol=0)
    return is_settled and math.isfinite(beyond.value)


def fisher_scoring(model: Glm, tolerance: float = TOLERANCE) -> tuple[Likelihood, bool]:
    """The maximum, or the last point reached if the second value is False."""
    at = partial(Likelihood, model)
    maximise_from = partial(maximise, at, tolerance=tolerance, is_slight=model.is_slight)
    if (start := head_start(model)) is not None:
        point, converged = maximise_from(at(start), most_steps=12)
        if converged:
            return point, True
    point = at(model.start())
    return maximise_from(point if math.isfinite(point.value) else _inside(model))


def head_start(model: Glm) -> Floats | None:
    """On many rows, the first steps are as well taken on a few of them."""
    size, width = model.shape
    if size < max(20_000, 1_000 * width):
        return None
    rows = slice(None, None, 23)  # a prime, which a balanced layout is unlikely to repeat by
    few = Glm(
        model.family,
        replace(model.basis, columns=model.basis.columns.at(rows)),
        model.response[rows].copy(),
        model.weights[rows].copy(),
        np.broadcast_to(model.offset, size)[rows].copy(),
    )
    strengths, axes = np.linalg.eigh(few.basis.columns.gram(few.shares))
    if strengths[0] < 0.3 / 23:
        return None  # they miss a rare level
    point, converged = maximise(
        partial(Likelihood, few), Likelihood(few, model.start()), tolerance=1
    )
    # Under the shares, all rows' products are the identity. Stretching the few's to match it
    # turns their curvature into a close one for all rows, and so gives one more cheap step.
    if not converged or (root := inverse_root(point.curvature())) is None:
        return None
    root = (axes * np.sqrt(strengths)) @ axes.T @ root
    return point.coef + root @ (Likelihood(model, point.coef).gradient @ root)


def least_squares(model: Glm) -> Likelihood:
    coef = model.basis.project(model.response - model.offset, model.shares)[0]
    point = Likelihood(model, coef)
    point._curvature = model.weights.mean() * np.eye(coef.size)
    return point


def _inside(model: Glm) -> Likelihood:
    """A start at which an offset does not push any mean out of its range."""
    level = model.basis.columns.sums(model.shares)
    centre = model.family.predictor(model.response.mean())
    points = (Likelihood(model, (centre - edge(model.offset)) * level) for edge in (np.min, np.max))
    return max(points, key=lambda point: np.nan_to_num(point.value, nan=-np.inf))
