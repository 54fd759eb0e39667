"""What every set of drawn distributions answers. One fitted distribution is a single draw."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimand.core.arrays import Floats, as_floats
from estimand.core.errors import InputError, check_number
from estimand.core.result import ResultBase
from estimand.distributions.areas import area_under, discounted
from estimand.distributions.inversion import invert_cumulative_hazard

PerDraw = float | Floats
"""One number for all the draws, or an array with a number for each."""

Indices = NDArray[np.intp]


class Curves(ResultBase, ABC):
    """Distribution functions drawn from a posterior, as `estimand.curves` returns them.

    `cdf`, `survival`, `quantile` and `hazard` return a row for each draw, and a column for each
    point if they are given several. `mean`, `restricted_mean` and `cured` return one number a draw.

    A subclass states `cumulative_hazard`, `hazard_at` and `take`. The other methods follow from
    those numerically, and a subclass that has a quicker way overrides them.

    Attributes:
        draws: The number of curves.
        origin: The value below which no curve has any probability, or None if there is none.
        discrete: Whether the curves are step functions.
        seed: The seed that repeats the draws.
        efficiency: The effective sample size of the draws, as a share of their number.
    """

    _json_keys = ("draws", "seed", "efficiency")

    def __init__(
        self, draws: int, origin: float | None, seed: int = 0, efficiency: float = 1.0
    ) -> None:
        self.draws, self.origin, self.seed, self.efficiency = draws, origin, seed, efficiency
        self.discrete = False

    @abstractmethod
    def cumulative_hazard(self, x: PerDraw) -> Floats:
        """Minus the log of the survival at x. A single curve also takes an array of points."""

    @abstractmethod
    def hazard_at(self, x: float) -> Floats:
        """The derivative of the cumulative hazard at x."""

    @abstractmethod
    def take(self, indices: Indices) -> "Curves":
        """The draws that have these indices, in that order."""

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        """The least value at which each curve reaches this cumulative hazard, or infinity."""
        return invert_cumulative_hazard(self, cumulative_hazard)

    def bracket(self, cumulative_hazard: PerDraw) -> tuple[Floats, Floats]:
        """Values that enclose `value_at`. By default they span all that a value can be."""
        lowest = -np.inf if self.origin is None else self.origin
        return np.full(self.draws, lowest), np.full(self.draws, np.inf)

    def landmarks(self, start: Floats, rises: Sequence[float]) -> list[Floats]:
        """About where the cumulative hazard has risen so much, for a quadrature's panels."""
        so_far = np.nan_to_num(self.cumulative_hazard(start), posinf=0.0)
        return [self.value_at(so_far + rise) for rise in rises]

    def limited_mean(self, horizon: float, force: float) -> Floats:
        """The mean of min(X, horizon), with time t weighted by exp(-force t)."""
        start = self.value_at(1e-12) if self.origin is None else np.full(self.draws, self.origin)
        start = np.minimum(start, horizon)
        return discounted(start, force) + area_under(self, start, horizon, force)

    def mean_excess(self, x: PerDraw) -> Floats:
        """The mean of X - x, given that X exceeds x: the mean residual life."""
        return area_under(self, np.broadcast_to(x, self.draws), math.inf, 0.0)

    def return_level(self, period: float, rate: float = 1.0) -> Floats:
        """The value exceeded once in `period` periods on average, with `rate` values a period."""
        return self.quantile(1 - 1 / (period * rate))

    def continuous(self) -> "Curves":
        """The curves of the values before they were rounded."""
        return self

    def without_heaps(self) -> "Curves":
        """The curves with their jumps at heaps of tied values spread over the gaps before them."""
        return self

    def cdf(self, x: ArrayLike) -> Floats:
        """The probability of a value at or below x."""
        return _at_each("x", x, lambda point: -np.expm1(-self.cumulative_hazard(point)))

    def survival(self, x: ArrayLike) -> Floats:
        """The probability of a value above x."""
        return _at_each("x", x, lambda point: np.exp(-self.cumulative_hazard(point)))

    def hazard(self, x: ArrayLike) -> Floats:
        """The density over the survival."""
        return _at_each("x", x, self.hazard_at)

    def quantile(self, p: ArrayLike) -> Floats:
        """The value with a share p at or below it."""

        def at(share: float) -> Floats:
            check_number("the probability of a quantile", share, 0, 1)
            return self.value_at(-math.log1p(-share))

        return _at_each("p", p, at)

    def mean(self) -> Floats:
        """The mean, which is infinite for a curve that levels off or whose tail is too heavy."""
        return self.limited_mean(math.inf, 0.0)

    def restricted_mean(self, horizon: float, force: float = 0.0) -> Floats:
        """The mean of min(X, horizon), with time t weighted by exp(-force t)."""
        return self.limited_mean(check_number("the horizon", horizon), force)

    def stop_loss(self, x: PerDraw) -> Floats:
        """The mean of max(X - x, 0)."""
        survival = np.exp(-self.cumulative_hazard(x))
        return np.where(survival > 0, self.mean_excess(x), 0.0) * survival

    def layer(self, lower: float, upper: float) -> Floats:
        """The mean of the part of X that lies between two finite values."""
        area = self.limited_mean(upper, 0.0) - self.limited_mean(lower, 0.0)
        return np.clip(area, 0.0, upper - lower)

    def cured(self) -> Floats:
        """The share that never fails: zero for a curve that does not level off."""
        return np.zeros(self.draws)


class Transformed(Curves):
    """Curves that are made from other curves, whose draws they pair in order."""

    def __init__(self, *parts: Curves) -> None:
        origins = [part.origin for part in parts]
        super().__init__(
            draws=max(part.draws for part in parts),
            origin=None if None in origins else min(it for it in origins if it is not None),
            seed=parts[0].seed,
            efficiency=min(part.efficiency for part in parts),
        )
        self.parts, self.discrete = parts, parts[0].discrete


def _at_each(name: str, points: ArrayLike, at: Callable[[float], Floats]) -> Floats:
    values = as_floats(name, np.ravel(points))
    if np.isnan(values).any() or not values.size:
        raise InputError(f"{name} must be one or more numbers")
    columns = [at(value) for value in values.tolist()]
    return np.column_stack(columns) if np.ndim(points) else columns[0]
