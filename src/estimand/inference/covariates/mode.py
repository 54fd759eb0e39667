"""The mode of a regression's posterior, and the sizes that the data give its departures."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from estimand.data.sample import Floats
from estimand.inference.covariates.effects import Effects
from estimand.inference.covariates.points import Points
from estimand.inference.covariates.term import Expansion
from estimand.numerics.newton import maximise
from estimand.numerics.weights import weights_from

_SIZES = np.array([0.2, 1.0, 3.0, 8.0])
_SIZE_PRIOR = np.array([0.7, 0.23, 0.06, 0.01])
"""How far one column departs from a shift. Chosen on the tuning cells of the coverage study."""
_SIZES_USED = _SIZES * [1.0, 1.5, 1.5, 1.5]
"""The size that fits best shrinks a real departure too far for the limits to hold, so more is
allowed. This is the undersmoothing that confidence bands for a curve need."""

_NEAR_ENOUGH = 0.1  # the squared distance from the mode, in standard deviations
_LEAST_CURVATURE = 0.05


@dataclass(eq=False)
class Mode:
    """A point has the logit at the anchor knot, the log slopes, and the parameters of `effects`."""

    points: Points
    effects: Effects
    slope_precision: Floats
    """That of the log slopes' prior, about the logistic."""
    sds: Floats
    """The prior standard deviation of each parameter."""
    coef: Floats

    reuse_below: float | None = 20.0
    unit: float = 1.0

    @cached_property
    def _to_coefficients(self) -> Floats:
        return block_diag(np.eye(1 + len(self.slope_precision)), self.effects.loadings)

    @cached_property
    def _prior_precision(self) -> Floats:
        return block_diag(1e-4, self.slope_precision, np.diag(self.sds**-2.0))

    @cached_property
    def _log_likelihood(self) -> tuple[float, Floats]:
        value, gradient = self.points.log_likelihood(self.coef @ self._to_coefficients)
        return value, self._to_coefficients @ gradient

    @cached_property
    def _information(self) -> Floats:
        information = self.points.information(self.coef @ self._to_coefficients)
        return self._to_coefficients @ information @ self._to_coefficients.T

    @cached_property
    def value(self) -> float:
        return self._log_likelihood[0] - float(self.coef @ self._prior_precision @ self.coef) / 2

    @property
    def gradient(self) -> Floats:
        return self._log_likelihood[1] - self._prior_precision @ self.coef

    def curvature(self) -> Floats:
        return self._curvature

    @cached_property
    def _curvature(self) -> Floats:
        """Away from a mode, curvature counts by its size alone."""
        values, axes = np.linalg.eigh(self._information + self._prior_precision)
        return (axes * np.maximum(np.abs(values), _LEAST_CURVATURE)) @ axes.T

    def moved(self, coef: Floats) -> Self:
        moved = replace(self, coef=coef)
        moved._to_coefficients = self._to_coefficients
        moved._prior_precision = self._prior_precision
        return moved

    def found(self) -> Self:
        """The sampler corrects for any error here, so a point near the mode will do."""
        return self.moved(maximise(self.moved, self, tolerance=_NEAR_ENOUGH, most_steps=60)[0].coef)

    @cached_property
    def spread(self) -> Floats:
        """From standard normals to the coefficients' posterior variation, given the baseline."""
        first = 1 + len(self.slope_precision)
        values, axes = np.linalg.eigh(self.curvature()[first:, first:])
        return (axes / np.sqrt(values)).T @ self._to_coefficients[first:]

    def expansion(self, exact: Points) -> Expansion:
        derivatives = self._log_likelihood[1], self._information
        loadings = self.effects.loadings
        return Expansion.of(exact, self.coef, derivatives, self.sds**-2.0, loadings)

    def likely_sds(self) -> Floats:
        """The prior standard deviations, averaged over the posterior of each departure's size.

        The other departures keep their sizes meanwhile.
        """
        first = 1 + len(self.slope_precision)
        covariance, sds = np.linalg.inv(self.curvature())[first:, first:], self.sds.copy()
        for own, departure in zip(self.effects.places, self.effects.departures, strict=True):
            # With its own prior taken out, what is left is the departure's marginal likelihood.
            precision = np.linalg.inv(covariance[own, own])
            scores = precision @ self.coef[first:][own]
            values, axes = np.linalg.eigh(precision - np.diag(self.sds[own] ** -2.0))
            information = (axes * values.clip(min=0.0)) @ axes.T
            variances = map(departure.variances, _SIZES)
            log_evidence = [_log_evidence(scores, information, it) for it in variances]
            used = np.sqrt([departure.variances(size) for size in _SIZES_USED])
            sds[own] = weights_from(np.log(_SIZE_PRIOR) + log_evidence) @ used
        return sds


def _log_evidence(scores: Floats, information: Floats, variances: Floats) -> float:
    """That of a normal likelihood under independent normal priors, up to a constant."""
    precision = information + np.diag(1 / variances)
    log_determinant = np.linalg.slogdet(precision)[1] + np.log(variances).sum()
    return float(scores @ np.linalg.solve(precision, scores) - log_determinant) / 2
