"""The delta method: estimates and standard errors for functions of a result."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import EstimandError, InputError, NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.core.notes import has_code
from estimand.data.wording import listed
from estimand.estimators.inputs import names_of, numbers_of
from estimand.estimators.outcomes import named, notes_on
from estimand.estimators.result import WIDE_LIMITS, Result, withheld
from estimand.numerics.derivatives import jacobian

_MOST_OUTPUTS = 5000


@checks_keywords
def delta(
    result: Any, function: Callable[[dict[str, float]], Any], *, names: Sequence[str] | None = None
) -> Result:
    """Carry a result's covariance through a smooth function of its parameters.

    Args:
        result: Anything with `params` and `cov`: a fit, a regression or a result of the toolbox.
        function: Takes the parameters as a mapping by name. Returns a number, several numbers, or
            a mapping from names to numbers.
        names: Names for what it returns.

    A standard error is withheld, with a note, where the function has no derivative or a zero one.
    For an average of regressions, the limits are the wide model's.
    """
    if not isinstance(getattr(result, "params", None), Mapping) or not hasattr(result, "cov"):
        raise InputError("give first a result that has params and cov, then the function")
    keys, theta = list(result.params), numbers_of(result)
    cov = np.reshape(np.array(result.cov, dtype=float), (len(keys), len(keys)))
    free = cov.diagonal() != 0

    def call(moved: Floats) -> Any:
        point = theta.copy()
        point[free] = moved
        return function(dict(zip(keys, point.tolist(), strict=True)))

    def outputs(moved: Floats) -> Floats:
        try:
            return numbers_of(call(moved))
        except (ValueError, ArithmeticError, NoEstimateError):
            return values * np.nan

    with np.errstate(all="ignore"):
        returned = _at_estimate(call, theta[free], keys)
        values, labels = numbers_of(returned), names_of(returned, names)
        if len(values) > _MOST_OUTPUTS:
            raise InputError(
                f"the function returns more than the limit of {_MOST_OUTPUTS:,} values"
            )
        if not np.isfinite(values).all():
            raise NoEstimateError(
                f"{named(labels, ~np.isfinite(values))} is not finite at the estimate"
            )
        unknown, cov = np.isnan(cov.diagonal()[free]), np.nan_to_num(cov[np.ix_(free, free)])
        errors = np.sqrt(cov.diagonal())
        slopes = np.zeros((len(values), 0))
        if free.any():
            slopes = jacobian(outputs, theta[free], scale=errors)
        kinked, slopes = ~np.isfinite(slopes).all(axis=1), np.nan_to_num(slopes, posinf=0, neginf=0)
        carried = slopes @ cov @ slopes.T
        uncancelled = (np.abs(slopes) @ np.abs(cov) * np.abs(slopes)).sum(axis=1)
        curvature = np.zeros(len(values))
        for j in np.flatnonzero(carried.diagonal() > 0):  # go one standard error each way
            se = math.sqrt(carried[j, j])
            ends = (outputs(theta[free] + side * cov @ slopes[j] / se)[j] for side in (-1, 1))
            curvature[j] = abs(sum(ends) - 2 * values[j]) / se

    inherited = slopes[:, unknown].any(axis=1) & ~kinked
    cancelled = (carried.diagonal() < 1e-13 * uncancelled) & ~kinked & ~inherited
    level = (~(carried.diagonal() > 0) | (curvature > 1e4)) & ~kinked & ~inherited & ~cancelled
    lost = kinked | inherited | cancelled | level
    notes = notes_on(
        labels,
        (
            kinked,
            "no-derivative",
            "No standard error for {}: the function has no derivative at the estimate.",
        ),
        (inherited, "withheld", "No standard error for {}: it rests on one that was withheld."),
        (
            cancelled,
            "cancelled",
            "No standard error for {}: its variance cancels; centring the data may help.",
        ),
        (
            level,
            "zero-derivative",
            "No standard error for {}: the derivative vanishes beside the function's curvature.",
        ),
        (
            ~(curvature < 1) & ~lost,
            "nonlinear",
            "The limits of {} are rough: it curves within one standard error.",
        ),
    )
    notes += notes_on(keys, (~free, "known", "Taken as known, since fixed or on a bound: {}."))
    if (wide := getattr(result, "_for_limits", None)) is not None:
        wide = delta(wide, function, names=names)
        if not any(has_code(note, WIDE_LIMITS.code) for note in result.notes):
            notes += (WIDE_LIMITS,)
    return Result.of(
        labels,
        values,
        withheld((carried + carried.T) / 2, lost),
        method="Delta method",
        n=getattr(result, "n", None),
        df=getattr(result, "df", math.inf),
        notes=(*getattr(result, "notes", ()), *notes),
        _for_limits=wide,
    )


def _at_estimate(call: Callable[[Floats], Any], theta: Floats, keys: list[str]) -> Any:
    try:
        return call(theta)
    except EstimandError:
        raise
    except (ValueError, ArithmeticError) as error:
        raise NoEstimateError(f"the function is not defined at the estimate: {error}") from error
    except Exception as error:
        raise InputError(
            f"the function fails with {error!r}; it is given a mapping with keys {listed(keys)}"
        ) from error
