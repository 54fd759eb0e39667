"""All-cause survival: that under an excess hazard, times the general population's."""

import math
from functools import cached_property

import numpy as np

from estimand.core.arrays import Floats
from estimand.data.background import ExpectedSurvival
from estimand.distributions.curves import Curves, Indices, PerDraw, Transformed
from estimand.distributions.piecewise import FARTHEST_LOGIT, PiecewiseCurves, tabulate

_LAST_HAZARD = 30.0  # the general population's cumulative hazard at which a table ends


def all_cause(excess: Curves, expected: ExpectedSurvival) -> Curves:
    """The curves of units that have the general population's hazard as well as their own."""
    return _AllCause(excess, expected)


def general_population(expected: ExpectedSurvival) -> Curves:
    """The single curve of units that have no excess hazard."""
    knots = np.array([[0.0], [1.0]])
    return _AllCause(PiecewiseCurves(knots, np.full_like(knots, -FARTHEST_LOGIT), 0.0), expected)


def lifetime_knots(excess: Curves, expected: ExpectedSurvival) -> Floats:
    """Log times to start a table from: across the excess curves, and until nobody is left."""
    first, last = math.log(expected.step) - 12, math.log(expected.time_at(_LAST_HAZARD))
    few = excess.take(np.arange(0, excess.draws, 1 + excess.draws // 50))
    typical = np.median([few.value_at(it) for it in np.geomspace(1e-6, 10, 20)], axis=1)
    own = np.log(typical[(typical > 1e-250) & (typical < math.exp(last))])
    ends = last - np.array([0, 0.3, 1, 2, 4])
    return np.unique([first, *ends[ends > first], *own])


class _AllCause(Transformed):
    """Survival and hazards are exact. Quantiles and means come from a fine table, for speed."""

    def __init__(self, excess: Curves, expected: ExpectedSurvival) -> None:
        super().__init__(excess)
        self.excess, self.expected = excess, expected

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        return self.excess.cumulative_hazard(x) + self.expected.cumulative_hazard(x)

    def hazard_at(self, x: float) -> Floats:
        return self.excess.hazard_at(x) + (self.expected.hazard(x) if x > 0 else 0.0)

    def take(self, indices: Indices) -> Curves:
        taken = _AllCause(self.excess.take(indices), self.expected)
        if "_table" in vars(self):
            taken._table = self._table.take(indices)
        return taken

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        return self._table.value_at(cumulative_hazard)

    def limited_mean(self, horizon: float, force: float) -> Floats:
        return self._table.limited_mean(horizon, force)

    @cached_property
    def _table(self) -> PiecewiseCurves:
        def logits_at(y: Floats, indices: Indices | None) -> Floats:
            excess = self.excess if indices is None else self.excess.take(indices)
            hazards = np.array([excess.cumulative_hazard(x) for x in np.exp(y).tolist()])
            hazards = hazards.clip(1e-300, FARTHEST_LOGIT)
            hazards += self.expected.cumulative_hazard(np.exp(y))[:, None]
            return hazards + np.log(-np.expm1(-hazards))

        return tabulate(logits_at, lifetime_knots(self.excess, self.expected), self)
