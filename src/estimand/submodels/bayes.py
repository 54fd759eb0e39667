"""The posterior of the variance: a mixture of inverse gammas, one for each candidate."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammainc, gammaincc

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, NoEstimateError, check_choice, check_number
from estimand.core.keywords import checks_keywords
from estimand.core.result import ResultBase
from estimand.data.sample import Sample
from estimand.numerics.roots import crossing
from estimand.submodels.inputs import MAX_DISTANCE, Summary
from estimand.submodels.rules import (
    VariancePrior,
    VarianceRule,
    bayes_rule,
    check_prior,
    power_weights,
)

_LOG_RANGE = 708.0  # of floating-point numbers


def weigh(summary: Summary, power: float, offset: float, prior: Floats | None) -> Floats:
    """Each candidate's weight in an average."""
    possible = np.ones(summary.means.size, bool) if prior is None else prior > 0
    squares = summary.squares[possible]
    least, excess = float(squares.min()) + offset, squares - squares.min()
    weights = np.zeros(possible.size)
    if least == 0:
        weights[possible] = excess == 0
    elif excess.max() / MAX_DISTANCE**2 > least:
        raise InputError(
            f"a candidate is more than {MAX_DISTANCE:g} standard deviations from the data"
        )
    else:
        masses = None if prior is None else prior[possible]
        weights[possible] = power_weights(least, excess, power, masses)
    return weights / weights.sum()


def average(summary: Summary, rule: VarianceRule) -> tuple[float, Floats]:
    """The estimate of a rule that averages, and its weights."""
    weights = weigh(summary, rule.power, rule.offset, rule.prior)
    value = rule.factor * (float(weights @ summary.squares) + rule.offset)
    if math.isinf(value):
        raise InputError("the variance is too large to represent; use a larger unit")
    return value, weights


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(ResultBase):
    """The exact posterior of sigma^2. Its tuples follow the order of the candidates."""

    means: tuple[float, ...]
    weights: tuple[float, ...]
    """The posterior probability of each candidate."""
    shape: float
    scales: tuple[float, ...]
    """Given a candidate, sigma^2 is inverse gamma with `shape` and its scale."""
    _summary: Summary
    _prior: VariancePrior

    def estimate(self, loss: str = "squared") -> float:
        """The Bayes estimate under the "squared", "stein" or "scaled" (squared) loss."""
        return average(self._summary, bayes_rule(self._summary.n, self._prior, loss))[0]

    def mean(self) -> float:
        """The posterior mean, which exists if `shape` exceeds 1."""
        return self.estimate()

    @property
    def value(self) -> float:
        """The posterior mean."""
        return self.estimate()

    @property
    def lower(self) -> float:
        """The lower end of the 95% credible interval."""
        return self.quantile(0.025)

    @property
    def upper(self) -> float:
        """The upper end of the 95% credible interval."""
        return self.quantile(0.975)

    def cdf(self, variance: float) -> float:
        """The posterior probability that sigma^2 is at most `variance`."""
        if check_number("the variance", variance) <= 0:
            return 0.0
        return min(1.0, self._tail(math.log(variance), upper=False))

    def quantile(self, p: float) -> float:
        """The value below which sigma^2 lies with probability `p`."""
        p = check_number("p", p, 0, 1)
        return self._invert(min(p, 1 - p), upper=p > 0.5)

    def interval(self, level: float = 0.95, side: str = "both") -> tuple[float, float]:
        """The equal-tailed credible interval, or with `side` a "lower" or an "upper" bound."""
        both = check_choice("side", side, ("both", "lower", "upper")) == "both"
        tail = (1 - check_number("the level", level, 0, 1)) / (1 + both)
        return (
            0.0 if side == "upper" else self._invert(tail, upper=False),
            math.inf if side == "lower" else self._invert(tail, upper=True),
        )

    def _records(self) -> dict[str, Any]:
        return {"mean": self.means, "weight": self.weights, "scale": self.scales}

    @cached_property
    def _components(self) -> tuple[Floats, Floats]:
        weights = np.array(self.weights)
        return weights[weights > 0], np.array(self.scales)[weights > 0]

    def _tail(self, log_variance: float, upper: bool) -> float:
        weights, scales = self._components
        with np.errstate(over="ignore"):
            points = scales / math.exp(log_variance)
        return float(weights @ (gammainc if upper else gammaincc)(self.shape, points))

    def _invert(self, tail: float, upper: bool) -> float:
        def rising(log_variance: float) -> float:
            return self._tail(log_variance, upper) / tail * (-1 if upper else 1)

        weights, scales = self._components
        ends, step = (-_LOG_RANGE, _LOG_RANGE), 1 / math.sqrt(self.shape)
        start = float(np.clip(math.log(scales[weights.argmax()]) - math.log(self.shape), *ends))
        found = crossing(rising, -1 if upper else 1, start, step, ends, 1e-14)
        return 0.0 if found == ends[0] else math.inf if found == ends[1] else math.exp(found)


@checks_keywords
def posterior(
    x: Sample | ArrayLike,
    means: ArrayLike,
    *,
    prior_weights: ArrayLike | None = None,
    kappa: float = 1.0,
    beta: float = 0.0,
) -> Posterior:
    """The posterior of a normal variance whose mean is one of `means`.

    The prior density of the variance v is in proportion to `v ** -kappa * exp(-beta / v)`: an
    inverse gamma with shape `kappa - 1` and scale `beta`. The default, 1 / v, is the same in any
    unit.

    Args:
        x: A complete sample.
        means: The candidate means.
        prior_weights: The candidates' prior probabilities, in any scale; equal by default.
        kappa: The power in the prior.
        beta: The scale of the prior, in the unit of the variance.

    Raises:
        NoEstimateError: The posterior is improper.
    """
    return posterior_from(Summary.of(x, means), prior_weights=prior_weights, kappa=kappa, beta=beta)


def posterior_from(summary: Summary, **options: Any) -> Posterior:
    prior = check_prior(summary.n, summary.means.size, **options)
    with np.errstate(over="ignore"):
        scales = summary.n / 2 * summary.squares + prior.beta
    if np.isinf(scales).any():
        raise InputError("the sum of squares is too large to represent; use a larger unit")
    if not scales[prior.weights > 0].all():
        raise NoEstimateError(
            "the posterior is improper, as every value equals a candidate mean; use a beta above 0"
        )
    weights = weigh(summary, prior.shape, 2 * prior.beta / summary.n, prior.weights)
    return Posterior(
        tuple(summary.means.tolist()),
        tuple(weights.tolist()),
        prior.shape,
        tuple(scales.tolist()),
        summary,
        prior,
    )
