"""The exact moments of the estimators that select a candidate."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from estimand.core.errors import check_number
from estimand.core.keywords import checks_keywords
from estimand.core.result import ResultBase
from estimand.numerics.roots import root_between
from estimand.submodels.inputs import Scenario, check_size
from estimand.submodels.selection import best_multiple, nearest_distance


@dataclass(frozen=True, repr=False)
class Moments(ResultBase):
    """The exact moments of pMLE / sigma^2."""

    n: int
    mean: float
    bias: float
    variance: float
    best_multiple: float
    """The c for which c pMLE has the least risk. It depends on the truth."""
    selection_probabilities: tuple[float, ...]
    """Of each candidate, in the order given."""
    computed: str = "exact"

    def risk(self, c: float = 1.0) -> float:
        """The risk of c pMLE for a fixed c. ITER's c is random, so this is not ITER's risk."""
        c = check_number("c", c, -1e50, 1e50)
        return c**2 * self.variance + (c * self.bias + (c - 1)) ** 2


@checks_keywords
def moments(n: int, means: ArrayLike, true_mean: float = 0.0, sigma: float = 1.0) -> Moments:
    """The exact mean and variance of pMLE / sigma^2, and each candidate's probability of selection.

    Args:
        n: The sample size.
        means: The candidate means.
        true_mean: The true mean, which need not be a candidate.
        sigma: The true standard deviation.
    """
    design = Scenario.of(n, means, true_mean, sigma)
    n, distance = design.n, nearest_distance(design.places)
    probabilities = np.empty(design.means.size)
    probabilities[design.order] = distance.probabilities
    bias, variance = selection_error(n, distance.mean, distance.variance)
    best = float(best_multiple(n, distance))
    return Moments(n, 1 + bias, bias, variance, best, tuple(probabilities.tolist()))


def selection_error(n: int, mean: Any, variance: Any) -> tuple[float, float]:
    """The bias and variance of pMLE / sigma^2, from the moments of the squared distance."""
    return float(mean - 1) / n, float(2 * (n - 1) + variance) / n**2


@dataclass(frozen=True, repr=False)
class WorstBias(ResultBase):
    """Where choosing between two candidates, one of them true, biases pMLE most."""

    t: float
    """Half of the gap between them, in standard errors."""
    delta: float
    """The gap, in standard deviations."""
    bias: float
    """As a share of sigma^2."""
    wrong_selection: float
    """The probability of selecting the other candidate."""
    computed: str = "exact"


@checks_keywords
def worst_bias(n: int) -> WorstBias:
    """The gap between two candidates at which pMLE has its largest bias, about -0.405 / n."""
    n = check_size(n)
    t = root_between(
        lambda t: math.exp(-t * t / 2) / math.sqrt(2 * math.pi) - 2 * t * ndtr(-t), 0, 1, 1e-15
    )
    delta = 2 * t / math.sqrt(n)
    return WorstBias(t, delta, moments(n, [0, delta]).bias, float(ndtr(-t)))
