"""Newton's method for a maximum with known derivatives: scoring from afar, then BFGS steps."""

import math
from collections.abc import Callable
from typing import Protocol, TypeVar

import numpy as np

from estimand.core.arrays import Floats
from estimand.numerics.linalg import inverse_root

TOLERANCE = 1e-14
_NEAR = 1e-9
_MOST_CUTS = 40


class Point(Protocol):
    coef: Floats
    reuse_below: float | None
    """If the curvature is minus the Hessian itself, the gain below which a step barely moves it."""
    unit: float
    """The dispersion: the change in `value` that one unit of log-likelihood makes."""

    @property
    def value(self) -> float:
        """Not finite where the coefficients are not allowed."""

    @property
    def gradient(self) -> Floats: ...

    def curvature(self) -> Floats:
        """A positive definite stand-in for minus the Hessian."""


P = TypeVar("P", bound=Point)


def maximise(
    at: Callable[[Floats], P],
    point: P,
    free: Floats | None = None,
    tolerance: float = TOLERANCE,
    most_steps: int = 200,
    is_slight: Callable[[Floats], bool] | None = None,
) -> tuple[P, bool]:
    """The last point reached, and whether it is a maximum.

    Steps stay in the span of `free`. `tolerance` is a squared distance in standard errors.
    A somewhat longer last step will do if `is_slight` finds that it hardly changes any row.
    """
    if free is not None and not free.size:
        return point, math.isfinite(point.value)

    def slope_at(point: P) -> Floats:
        return point.gradient if free is None else point.gradient.dot(free)

    inverse = None
    for count in range(most_steps if math.isfinite(point.value) else 0):
        is_fresh = inverse is None
        if inverse is None and (inverse := _inverse(point.curvature(), free)) is None:
            break
        move = inverse.dot(slope := slope_at(point))
        step, gain = move if free is None else free.dot(move), float(move.dot(slope))
        is_lost = step.dot(step) <= 1e-28 * point.coef.dot(point.coef)
        is_near = is_slight and 0 <= gain <= _NEAR * point.unit and is_slight(step)
        if is_lost or is_near or 0 <= gain <= tolerance * point.unit:
            point.coef = point.coef + step  # too small a gain to be worth evaluating
            return point, True
        trial, share = _line_search(at, point, step, gain)
        if trial is None:
            if is_fresh:
                break
            inverse = None
            continue
        if point.reuse_below is None:
            keeps = gain < point.unit or count > 10
        else:
            keeps = gain < point.reuse_below * point.unit
        move, change = share * move, slope - slope_at(trial)
        if keeps and (curvature := float(move.dot(change))) > 0 and count % 50 != 49:
            # BFGS: cheaper than a new curvature, and it learns what a stand-in leaves out.
            moved = inverse.dot(change) / curvature
            half = move[:, None] * ((1 + float(change.dot(moved))) / (2 * curvature) * move - moved)
            inverse = inverse + half + half.T
        else:
            inverse = None
        point = trial
    return point, False


def _line_search(
    at: Callable[[Floats], P], point: P, step: Floats, gain: float
) -> tuple[P | None, float]:
    """The first of ever shorter steps that rises, and its share of the whole."""
    share, rounding = 1.0, 1e-6 * point.unit + 1e-13 * abs(point.value)
    for count in range(_MOST_CUTS if 0 < gain < math.inf else 0):
        trial = at(point.coef + share * step)
        rise = trial.value - point.value
        # Close to the top, rounding hides the rise, but the slope still shows an overshoot.
        if math.isfinite(rise) and (
            rise >= 1e-4 * share * gain
            or (rise > -rounding and step @ trial.gradient > -0.8 * gain)
        ):
            return trial, share
        share /= 2 if count < 4 else 4
    return None, 0.0


def _inverse(curvature: Floats, free: Floats | None) -> Floats | None:
    if free is not None:
        curvature = free.T @ curvature @ free
    if (root := inverse_root(curvature)) is None:
        # Rows with no information left can make it singular on the way; a ridge moves on.
        root = inverse_root(curvature + 1e-12 * curvature.trace() * np.eye(len(curvature)))
    return None if root is None else root.dot(root.T)
