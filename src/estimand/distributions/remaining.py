"""Remaining life: the distribution of X - age, given that X exceeds the age."""

import math

import numpy as np

from estimand.core.arrays import Floats
from estimand.distributions.curves import Curves, Indices, PerDraw, Transformed

_NEVER_REACHED = 690.0  # a cumulative hazard at which survival underflows


def given(curves: Curves, age: float) -> Curves:
    """The curves of the further life of units that have outlasted the age.

    Under a curve by which no unit gets so old, no life remains.
    """
    return _Remaining(curves, age)


class _Remaining(Transformed):
    def __init__(self, whole: Curves, age: float) -> None:
        super().__init__(whole)
        self.whole, self.age, self.origin = whole, age, 0.0
        so_far = whole.cumulative_hazard(age)
        self._is_reached = so_far < _NEVER_REACHED
        self._so_far = np.where(self._is_reached, so_far, 0.0)

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        further = self.whole.cumulative_hazard(self.age + np.maximum(x, 0.0)) - self._so_far
        return np.where(self._is_reached, np.maximum(further, 0.0), np.inf)

    def hazard_at(self, x: float) -> Floats:
        return self.whole.hazard_at(self.age + x)

    def take(self, indices: Indices) -> Curves:
        return _Remaining(self.whole.take(indices), self.age)

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        total_age = self.whole.value_at(self._so_far + cumulative_hazard)
        return np.where(self._is_reached, np.maximum(total_age - self.age, 0.0), 0.0)

    def limited_mean(self, horizon: float, force: float) -> Floats:
        if horizon == math.inf and not force:
            return self.mean_excess(0.0)
        return super().limited_mean(horizon, force)

    def mean_excess(self, x: PerDraw) -> Floats:
        return np.where(self._is_reached, self.whole.mean_excess(self.age + x), 0.0)

    def cured(self) -> Floats:
        return np.minimum(self.whole.cured() * np.exp(self._so_far), 1.0)
