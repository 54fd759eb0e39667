"""The loss that judges an estimate by the distribution that it stands for."""

import math

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.numerics.quadrature import DivergenceError
from estimand.risk.losses import Loss
from estimand.risk.models.expectation import expectation
from estimand.risk.models.model import Model, model_from

_AT_ONCE = 256


@checks_keywords
class EntropyLoss(Loss):
    """The Kullback-Leibler divergence of one observation, KL(truth || decision).

    Decisions are values of the model's parameters. The loss is infinite for one that is outside
    their bounds, or that rules out something possible.
    """

    name = "entropy"

    def __init__(self, model: Model) -> None:
        model = self.model = model_from(model)
        self.joint = len(model.names) > 1

    def _cost(self, decision: Floats, truth: Floats) -> Floats:
        decision, truth = np.broadcast_arrays(decision, truth)
        size = len(self.model.names)
        if self.joint and decision.shape[-1:] != (size,):
            raise InputError(f"this entropy loss needs decisions of {size} numbers")
        decisions = decision.reshape(-1, size)
        truths, whose = np.unique(truth.reshape(-1, size), axis=0, return_inverse=True)
        inside = self.model.bounds.contain(decisions)
        costs = np.where(np.isnan(decisions).any(axis=1), np.nan, np.inf)
        for index, theta in enumerate(self.model.grid(truths, "the truth")):
            rows = np.flatnonzero((whose.ravel() == index) & inside)
            for start in range(0, len(rows), _AT_ONCE):
                some = rows[start : start + _AT_ONCE]
                costs[some] = self._divergences(theta, decisions[some])
        return costs.reshape(decision.shape[:-1] if self.joint else decision.shape)

    def _divergences(self, theta: Floats, decisions: Floats) -> Floats:
        law = self.model.law(theta)

        def log_ratios(y: Floats) -> Floats:
            return (law.log_density(y) - self.model.log_densities(y, decisions)).T

        try:
            return np.maximum(expectation(log_ratios, law, atol=1e-14).value, 0)
        except DivergenceError:
            if len(decisions) == 1:
                return np.array([math.inf])
            halves = np.array_split(decisions, 2)
            return np.concatenate([self._divergences(theta, half) for half in halves])
