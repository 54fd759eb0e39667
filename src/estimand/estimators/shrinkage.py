"""James-Stein shrinkage of several normal means, and its exact risk."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from estimand.core.arrays import Floats, finite_column
from estimand.core.errors import InputError, NoEstimateError, check_choice, check_number
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.result import ResultBase
from estimand.estimators.inputs import names_for
from estimand.estimators.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Shrunk(Result):
    """Means drawn toward a target. They are biased by design, and have no standard errors."""

    factor: float
    """The share of each distance from the target that is kept."""

    @property
    def value(self) -> Floats:
        """All the estimates, as an array."""
        return np.array(list(self.params.values()))

    _more_json_keys = ("factor",)


@dataclass(frozen=True, repr=False)
class SteinRisk(ResultBase):
    """Expected squared error, summed over the means."""

    risk: float
    bound: float
    """A simple upper bound, which holds for both rules."""
    unshrunk: float
    """The risk of the observations themselves."""


@checks_keywords
def james_stein(
    y: Any, sigma: float = 1.0, toward: Any = "mean", positive_part: bool = True
) -> Shrunk:
    """Shrink independent normal estimates, which lowers their total expected squared error.

    Args:
        y: One estimate of each mean, or a mapping from names to them.
        sigma: Their common, known standard error.
        toward: "mean" for their own mean, which needs four or more; or a number or one number
            each, chosen without looking at `y`, which needs three or more.
        positive_part: Stop at the target rather than pass it. That always lowers the risk.
    """
    values, sigma = _column("y", y), check_number("sigma", sigma, 0)
    target, free, distance = _departure(values, sigma, _aligned("toward", toward, y))
    factor = 1 - (free - 2) / distance if distance else -math.inf
    if positive_part:
        factor = max(factor, 0.0)
    elif math.isinf(factor):
        raise NoEstimateError("y equals the target, where only the positive part is defined")
    keys = list(y.keys()) if hasattr(y, "keys") else []
    named = len(set(map(str, keys))) == len(values)
    text = (
        f"Each keeps {factor:.4g} of its distance from the target. The total error is expected "
        "to fall, but a single estimate may get worse, and none has a standard error."
    )
    return Shrunk.of(
        names_for(keys if named else None, len(values), "mean"),
        target + factor * (values - target),
        None,
        method="James-Stein estimates",
        notes=(Note("shrunk", text),),
        factor=factor,
    )


@checks_keywords
def james_stein_proportions(
    successes: Any, trials: Any, toward: Any = "mean", positive_part: bool = True
) -> Shrunk:
    """Shrink proportions on the arcsine scale, where their variance is nearly constant.

    `trials` must be the same for all. `toward` is "mean" or proportions; see `james_stein`.
    """
    counts = _column("successes", successes)
    sizes = _spread_over("trials", _aligned("trials", trials, successes), len(counts))
    if (sizes != (n := float(sizes[0]))).any():
        raise InputError("the trials must be equal in number, or the variances would differ")
    if n < 1 or n % 1:
        raise InputError(f"trials must be a whole number from 1 up, not {n:g}")
    if (wrong := (counts < 0) | (counts > n) | (counts % 1 != 0)).any():
        row = wrong.argmax()
        raise InputError(f"row {row + 1}: {counts[row]:g} is not a count from 0 to {n:g}")
    if not isinstance(toward, str):
        shares = _spread_over("toward", _aligned("toward", toward, successes), len(counts))
        if ((shares < 0) | (shares > 1)).any():
            raise InputError("toward must be proportions, from 0 to 1")
        toward = np.arcsin(2 * shares - 1)
    angles: Any = np.arcsin(2 * counts / n - 1)
    if hasattr(successes, "keys") and len(set(keys := list(successes.keys()))) == len(counts):
        angles = dict(zip(keys, angles, strict=True))
    shrunk = james_stein(angles, 1 / math.sqrt(n), toward, positive_part)
    shares = (1 + np.sin(np.clip(shrunk.value, -math.pi / 2, math.pi / 2))) / 2
    return replace(
        shrunk,
        method="James-Stein proportions, shrunk on the arcsine scale",
        params=dict(zip(shrunk.params, shares.tolist(), strict=True)),
    )


@checks_keywords
def james_stein_risk(
    means: Any, sigma: float = 1.0, toward: Any = "mean", positive_part: bool = True
) -> SteinRisk:
    """The exact risk of `james_stein` with these arguments, when the true means are `means`."""
    from scipy.special import chdtr, chdtrc, gammaln, xlogy

    values, sigma = _column("means", means), check_number("sigma", sigma, 0)
    _, p, distance = _departure(values, sigma, _aligned("toward", toward, means))
    c = p - 2
    saving = least = c * c / (c + distance)
    if distance < 1e8:  # beyond that the bound is exact to rounding
        # The squared distance of y from the target is chi-squared on p + 2K, with K Poisson.
        rate, reach = distance / 2, 10 * math.sqrt(distance / 2) + 30
        k = np.arange(max(0, int(rate - reach)), rate + reach)
        logs, df = xlogy(k, rate) - gammaln(k + 1), p + 2 * k
        savings = c * c / (df - 2)
        if positive_part:
            savings = savings * chdtrc(df - 2, c) + 2 * p * chdtr(df, c) - df * chdtr(df + 2, c)
        saving = float(np.average(savings, weights=np.exp(logs - logs.max())))
    return SteinRisk(*((len(values) - less) * sigma * sigma for less in (saving, least, 0)))


def _column(name: str, given: Any) -> Floats:
    return finite_column(name, list(given.values()) if isinstance(given, Mapping) else given)


def _aligned(name: str, given: Any, like: Any) -> Any:
    """In the order of `like`, if both have names."""
    if not hasattr(given, "keys"):
        return given
    own = list(given.keys())
    if not hasattr(like, "keys") or own == (keys := list(like.keys())):
        return _column(name, given)
    if len(set(own)) < len(own) or set(own) != set(keys):
        raise InputError(f"{name} must have the same names as the values, or no names")
    return [given[key] for key in keys]


def _spread_over(name: str, given: Any, size: int) -> Floats:
    return finite_column(name, np.full(size, given) if isinstance(given, Real) else given, size)


def _departure(values: Floats, sigma: float, toward: Any) -> tuple[Floats, int, float]:
    """The target, the number of dimensions left to shrink, and the squared distance in sigmas."""
    with np.errstate(over="ignore"):
        if own := isinstance(toward, str):
            check_choice("target", toward, ["mean"])
            toward = values[0] + (values - values[0]).mean()
        target = _spread_over("toward", toward, len(values))
        if len(values) - own < 3:
            raise InputError(
                f"shrinking toward {'the mean' if own else 'a fixed target'} needs at least "
                f"{3 + own} values, not {len(values)}"
            )
        return target, len(values) - own, float((((values - target) / sigma) ** 2).sum())
