"""Firth's (1993) bias reduction."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, NoEstimateError
from estimand.data.basis import SparseRows
from estimand.numerics.linalg import inverse_root
from estimand.numerics.newton import maximise
from estimand.numerics.roots import scoring_root
from estimand.regression.glm.fit import Glm, Likelihood, fisher_scoring, head_start

_LINKS = {"binomial": ("logit", "probit", "cloglog"), "poisson": ("log",)}
_HIGH_LEVERAGE = 0.4


class Penalised(Likelihood):
    """The log-likelihood plus half the log-determinant of the information (Jeffreys' prior)."""

    def __init__(self, model: Glm, coef: Floats) -> None:
        super().__init__(model, coef)
        self.reuse_below = None
        sparse = model.sparse
        root = inverse_root(sparse.gram(self.row_information) if sparse else self.curvature())
        if root is None:
            self.value = -math.inf
        else:
            self._root = root
            self.value -= float(np.log(root.diagonal()).sum())
            self.value += float(np.log(abs(model.basis.rotation.diagonal())).sum()) if sparse else 0
        self._forms: Floats | None = None

    @property
    def root(self) -> Floats:
        """Of the inverse information."""
        sparse, back = self.model.sparse, self.model.basis.to_original
        return np.asarray(np.linalg.solve(back, self._root), float) if sparse else self._root

    @property
    def link_curvature(self) -> Floats:
        return (
            np.tanh(-0.5 * self.eta)
            if self.terms.link_curvature is None
            else self.terms.link_curvature
        )

    @property
    def forms(self) -> Floats:
        """The variance of each row's linear predictor."""
        if self._forms is None:
            self._forms = (self.model.sparse or self.model.basis.columns).quadratic_forms(
                self._root
            )
        return self._forms

    @property
    def leverages(self) -> Floats:
        return self.row_information * self.forms

    def _row_gradients(self) -> Floats:
        if (
            self.terms.link_curvature is None
        ):  # under the logit link, half the link's curvature is 1/2 - mean
            return self.scores + self.leverages * (self.terms.score - self.model.response + 0.5)
        return (
            self.scores + self.leverages * (self.terms.link_curvature + self.terms.weight_slope) / 2
        )

    @cached_property
    def may_be_multimodal(self) -> bool:
        """Whether single rows sway the penalty so much that there may be several maxima."""
        if self.leverages.max() > _HIGH_LEVERAGE:
            return True
        columns, shares = self.model.basis.columns, self.model.shares
        if (self.forms * shares).max() * self.curvature().trace() <= _HIGH_LEVERAGE:
            return False  # that bounds the leverages under least squares, and spares a pass
        return bool(
            (columns.quadratic_forms(np.eye(self.coef.size)) * shares).max() > _HIGH_LEVERAGE
        )


def fit_firth(model: Glm, matrix: Floats) -> tuple[Penalised, Penalised]:
    """The bias-reduced estimate, and the maximum of the penalised likelihood."""
    if model.family.link not in _LINKS.get(model.family.name, ()):
        raise InputError(
            "Firth's method is for the binomial family with the logit, probit or cloglog link, "
            "and for the poisson family with the log link"
        )
    model = replace(model, sparse=SparseRows.of(matrix, model.basis))
    with np.errstate(all="ignore"):
        at = partial(Penalised, model)
        peak, converged = maximise(at, _start(model), is_slight=model.is_slight)
        if not converged or peak.may_be_multimodal:
            origin = model.start()
            reach = fisher_scoring(model, tolerance=1e-2)[0].coef - origin
            for share in (0.03, 0.3, 1.0):
                other, found = maximise(at, at(origin + share * reach))
                if found and (not converged or other.value > peak.value + 1e-9):
                    peak, converged = other, True
        if not converged:
            raise NoEstimateError("the penalised likelihood's maximum was not found")
        return peak if model.family.is_canonical else _reduced_from(peak), peak


def _start(model: Glm) -> Penalised:
    """The penalty matters little until the last steps, and those without it are cheaper."""
    size, width = model.shape
    if size >= 5 * width:
        if (coef := head_start(model)) is None:
            coef = fisher_scoring(model, tolerance=1 if size >= 100 * width else size / 4)[0].coef
        point = Penalised(model, coef)
        if math.isfinite(point.value) and np.abs(point.root).max() < 30:
            return point
    return Penalised(model, model.start())


def _reduced_from(peak: Penalised) -> Penalised:
    model = peak.model
    axes = np.linalg.inv(np.linalg.cholesky(peak.curvature())).T  # units of a standard error

    def equations(shift: Floats, share: float) -> Floats:
        """From the gradient at a share of 0 to the equations whose root has no bias, at 1."""
        point = Penalised(model, peak.coef + axes @ shift)
        if not np.isfinite(point.value):
            return shift * np.nan
        adjustment = (
            point.leverages * (point.link_curvature + (1 - share) * point.terms.weight_slope) / 2
        )
        return model.basis.columns.sums(point.scores + adjustment) @ axes

    shift = np.zeros(peak.coef.size)
    found = scoring_root(partial(equations, share=1.0), shift, 1e-10)
    if found is None:  # follow the root in small steps
        for share in np.repeat(np.linspace(0.1, 1, 10), 30):
            step = np.clip(equations(shift, share), -1, 1)
            shift = shift + np.where(np.isnan(step), -np.sign(shift), step) / 5
        found = scoring_root(partial(equations, share=1.0), shift, 1e-10)
    if found is None:
        raise NoEstimateError(
            "the bias-reduced equations have no root that was found; try the logit link"
        )
    return Penalised(model, peak.coef + axes @ found)
