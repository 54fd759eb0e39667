"""The estimators, each a multiple of one of three mean squares.

They are the mean square about the sample mean, that about the nearest candidate, and an average of
those about all candidates, with weights that fall as a power. The Bayes rules are such averages.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, as_floats
from estimand.core.errors import InputError, NoEstimateError, check_choice, check_number

METHODS = {
    "umvu": "UMVU",
    "mle": "MLE",
    "mre": "MRE",
    "pmle": "pMLE",
    "pmre": "pMRE",
    "iter": "ITER",
    "lb1": "LB1",
    "plb1": "PLB1",
    "lb": "LB",
    "bayes": "Bayes",
}
"""The name of each method, and how it is printed."""

PLAIN_METHODS = tuple(METHODS)[:8]
"""Those that take no options."""

LOSSES = ("squared", "stein", "scaled")
_OWNERS = {"alpha": "lb", "tolerance": "iter"} | dict.fromkeys(
    ("prior_weights", "kappa", "beta", "loss"), "bayes"
)
OPTIONS = tuple(_OWNERS)
"""The options that belong to one method or another."""

Strategy = Literal["ignore", "select", "average"]


@dataclass(frozen=True, eq=False)
class VarianceRule:
    """An estimator at one sample size."""

    method: str
    strategy: Strategy
    factor: float
    """For ITER, the factor with one candidate; otherwise the data decide it."""
    power: float = 0.0
    offset: float = 0.0
    """What the prior adds to each mean square."""
    prior: Floats | None = None


class VariancePrior(NamedTuple):
    weights: Floats
    shape: float
    """Of the posterior's inverse gammas."""
    beta: float


def check_prior(
    n: int,
    candidates: int,
    prior_weights: ArrayLike | None = None,
    kappa: float = 1.0,
    beta: float = 0.0,
) -> VariancePrior:
    weights = np.ones(candidates)
    if prior_weights is not None:
        weights = as_floats("prior_weights", prior_weights)
    if weights.size != candidates:
        raise InputError(f"there are {weights.size:,} prior weights for {candidates:,} candidates")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        raise InputError("the prior weights must be finite, not negative, and not all zero")
    if not 0 <= check_number("beta", beta) <= 1e300:
        raise InputError(f"beta must be from 0 to 1e300, not {beta!r}")
    shape = n / 2 - 1 + check_number("kappa", kappa, -1e15, 1e15)
    if shape <= 0:
        raise NoEstimateError(
            f"the posterior is improper: with n = {n:,}, kappa must exceed {1 - n / 2:g}"
        )
    weights /= weights.max()
    return VariancePrior(weights / weights.sum(), shape, float(beta))


def bayes_rule(n: int, prior: VariancePrior, loss: str = "squared") -> VarianceRule:
    power = prior.shape + LOSSES.index(check_choice("loss", loss, LOSSES))
    if power <= 1:
        raise NoEstimateError(
            f"the posterior mean is infinite: with n = {n:,}, kappa must exceed {2 - n / 2:g}; "
            "raise it, or use the stein or scaled loss"
        )
    factor = n / (2 * (power - 1))
    return VarianceRule("bayes", "average", factor, power, 2 * prior.beta / n, prior.weights)


def check_options(methods: Sequence[str], options: dict) -> dict:
    """The options that were given. One that no method would use is a mistake."""
    for method in methods:
        check_choice("method", method, METHODS)
    for name, value in options.items():
        owner = _OWNERS[name]
        if value is not None and owner not in methods:
            raise InputError(f"{name} goes with the method {owner!r}")
    return {name: value for name, value in options.items() if value is not None}


def methods_using(options: dict) -> list[str]:
    return list(dict.fromkeys(_OWNERS[name] for name in options if options[name] is not None))


def prior_options(options: dict) -> dict:
    return {name: options[name] for name in ("prior_weights", "kappa", "beta") if name in options}


def options_for(method: str, options: dict) -> dict:
    return {name: value for name, value in options.items() if _OWNERS[name] == method}


def rule_for(method: str, n: int, candidates: int, options: dict) -> VarianceRule:
    if method == "bayes":
        prior = check_prior(n, candidates, **prior_options(options))
        return bayes_rule(n, prior, options.get("loss", "squared"))
    if method == "lb":
        if "alpha" not in options:
            raise InputError("the method 'lb' needs alpha; 'lb1' is the one with alpha = n/2")
        return VarianceRule(method, "average", 1.0, check_number("alpha", options["alpha"], 0))
    extra = {"umvu": -1, "mre": 1, "pmre": 2, "iter": 2, "plb1": 2}.get(method, 0)
    if method in ("lb1", "plb1"):
        return VarianceRule(method, "average", n / (n + extra), n / 2)
    return VarianceRule(
        method, "ignore" if method in ("umvu", "mle", "mre") else "select", n / (n + extra)
    )


def power_weights(
    least: float | Floats, excess: Floats, power: float, prior: Floats | None
) -> Floats:
    """Weights in proportion to `prior * (least + excess) ** -power`, along the last axis.

    They are not normalised. The smallest excess must be zero, and each prior weight positive.
    """
    # Powers overflow, and a difference of logarithms loses the digits that a large power needs.
    scores = np.log1p(excess / least)
    with np.errstate(over="ignore"):
        scores *= -power
    if prior is not None:
        scores += np.log(prior)
        scores -= scores.max(axis=-1, keepdims=True)
    return np.exp(scores, out=scores)
