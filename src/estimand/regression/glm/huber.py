"""Huber's regression: least squares for small residuals, least distance for large ones."""

import math
from functools import partial

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import NoEstimateError
from estimand.data.basis import Columns, gram
from estimand.estimators.robust.efficiency import normal_squares
from estimand.numerics.newton import maximise
from estimand.numerics.roots import crossing
from estimand.regression.covariance import Equations
from estimand.regression.glm.fit import Glm, least_squares

SCALES = ("mad", "proposal2")


class _Loss:
    """Minus Huber's loss, with residuals clipped at `bound`."""

    reuse_below: float | None = None

    def __init__(self, columns: Floats, y: Floats, bound: float, coef: Floats) -> None:
        self.columns, self.coef, self.bound = columns, coef, bound
        self.residuals = y - columns @ coef
        self.clipped = np.clip(self.residuals, -bound, bound)
        self.value = float(self.clipped @ (self.clipped / 2 - self.residuals))
        self.gradient = self.clipped @ columns
        self.unit = bound**2

    def curvature(self) -> Floats:
        """Clipped rows have none; a little keeps the matrix invertible."""
        sizes = np.maximum(np.abs(self.residuals), self.bound)
        return gram(self.columns, np.where(sizes > self.bound, 0.02 * self.bound / sizes, 1.0))


def fit_huber(model: Glm, k: float, rule: str) -> tuple[Floats, float, Equations]:
    """The coefficients, a scale that their own residuals give back, and the equations."""
    roots = np.sqrt(model.weights)
    columns = model.basis.columns.formed * roots[:, None]
    # Taking out the bulk of the response keeps the digits that a large mean would cost.
    level = model.basis.columns.sums(np.median(model.response - model.offset) * model.shares)
    y = (model.response - model.offset) * roots - columns @ level
    coef = least_squares(model).coef - level
    size, width = columns.shape
    floor = 1e-13 * np.median(np.abs(model.response * roots)) + 1e-13 * np.median(np.abs(y))
    first = _scale(y - columns @ coef, "mad", 0.0, size - width, k)
    least = floor or 1e-30 * first
    point, converged = _Loss(columns, y, k * first, coef), False

    def excess(log_ratio: float) -> float:
        """Of a scale over the one that its fit gives back, as a share."""
        nonlocal point, converged
        scale = first * math.exp(log_ratio)
        at = partial(_Loss, columns, y, k * scale)
        point, converged = maximise(at, at(point.coef), tolerance=1e-18)
        gap = scale - _scale(point.residuals, rule, k * scale, size - width, k)
        return 0.0 if abs(gap) <= floor / 100 else gap / scale

    if first > least:
        smallest = math.log(least / first)
        log_ratio = crossing(excess, 0.0, 0.0, 0.1, (smallest, 100))
        if log_ratio > smallest:
            if not (abs(excess(log_ratio)) < 1e-6 and converged):
                raise NoEstimateError(
                    f"the {rule} scale of the residuals does not settle; try the other scale"
                )
            return point.coef + level, first * math.exp(log_ratio), _equations(point, model)
    raise NoEstimateError("most rows lie exactly on one fit, so Huber's method finds no scale")


def _scale(residuals: Floats, rule: str, bound: float, df: int, k: float) -> float:
    if rule == "mad":
        return float(np.median(np.abs(residuals))) / 0.6745
    clipped = np.minimum(np.abs(residuals), bound)
    return math.sqrt(clipped @ clipped / (df * normal_squares(k)))


def _equations(point: _Loss, model: Glm) -> Equations:
    size, width = point.columns.shape
    inside = (np.abs(point.residuals) <= point.bound).astype(float)
    share = inside.mean()
    # Huber's (1981) small-sample factor
    factor = (1 + width * inside.var(ddof=1) / (size * share**2)) / share
    variance = point.clipped @ point.clipped / (size - width)
    return Equations(
        Columns(point.columns),
        point.clipped,
        np.ones(size),
        model.weights.mean() * np.eye(width),
        gram(point.columns, inside),
        float(variance * factor**2),
    )
