"""One family's curves, at the fitted values of its parameters or at drawn ones."""

import math

import numpy as np

from estimand.core.errors import InputError
from estimand.data.sample import Floats
from estimand.distributions.curves import Curves, Indices, PerDraw
from estimand.families.contract import DENSITY, UPPER
from estimand.likelihood.model import Fitted
from estimand.likelihood.solver import entries
from estimand.likelihood.solver.constraints import LEAST_LOG_SURVIVAL
from estimand.targets import Target

MAX_COUNT_HORIZON = 2000
_CANCELS_BELOW = 1e-3  # the survival below which a difference of two means has too few digits
_END_OF_TIME = 1e250


class FamilyCurves(Curves):
    """`thetas` has the solver's coordinates, a row a draw. By default it is the fit's own."""

    def __init__(
        self, fitted: Fitted, thetas: Floats | None = None, seed: int = 0, efficiency: float = 1.0
    ) -> None:
        self.fitted = fitted
        own = fitted.record["theta"][:, : fitted.size]
        self.thetas = np.array(own if thetas is None else thetas, order="C")
        origin = 0.0 if fitted.model.is_positive or fitted.model.family.discrete else None
        super().__init__(len(self.thetas), origin, seed, efficiency)
        self.discrete = fitted.model.family.discrete

    def _each(self, x: PerDraw) -> Floats:
        return np.array(x, dtype=float) if np.ndim(x) else np.full(self.draws, x, dtype=float)

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        return -self.fitted.log_of(UPPER, self._each(x), self.thetas)

    def hazard_at(self, x: float) -> Floats:
        so_far = self.cumulative_hazard(x)
        with np.errstate(over="ignore", invalid="ignore"):
            ratio = np.exp(self.fitted.log_of(DENSITY, self._each(x), self.thetas) + so_far)
        return np.where(-so_far < LEAST_LOG_SURVIVAL, np.inf, ratio)

    def take(self, indices: Indices) -> "FamilyCurves":
        return FamilyCurves(self.fitted, self.thetas[indices], self.seed, self.efficiency)

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        return self.fitted.at_hazard(self._each(cumulative_hazard), self.thetas)

    def limited_mean(self, horizon: PerDraw, force: float) -> Floats:
        values = self._each(horizon)
        if not force and (values == math.inf).all():
            entries.means(self.fitted.record, self.thetas, values)
            return values
        if self.discrete and values.max() > MAX_COUNT_HORIZON:
            raise InputError(
                f"for counts, a restricted mean's horizon is at most {MAX_COUNT_HORIZON}"
            )
        entries.restricted_means(self.fitted.record, self.thetas, float(force), values)
        return values

    def mean_excess(self, x: PerDraw) -> Floats:
        x, mean, survival = self._each(x), self.mean(), np.exp(-self.cumulative_hazard(x))
        beyond = np.maximum(mean - self.limited_mean(x, 0.0), 0.0)
        excess = beyond / np.maximum(survival, 1e-300)
        far = np.flatnonzero((survival < _CANCELS_BELOW) & (mean < math.inf))
        if far.size and not self.discrete:
            excess[far] = Curves.mean_excess(self.take(far), x[far])
        return excess

    def cured(self) -> Floats:
        if not (self.fitted.model.family.escapes and self.fitted.record["escapes"].any()):
            return np.zeros(self.draws)
        return np.where(self.mean() == math.inf, self.survival(_END_OF_TIME), 0.0)


def value_under(fitted: Fitted, target: Target) -> float:
    """The target's value under one fit."""
    return float(target.value(FamilyCurves(fitted))[0])
