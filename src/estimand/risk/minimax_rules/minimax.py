"""Minimax rules, with a bound on the minimax risk from each side."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimand.core.arrays import Floats, product_grid
from estimand.core.calls import quietly
from estimand.core.errors import InputError, check_number, check_whole
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import seed_from
from estimand.core.result import ResultBase
from estimand.core.strict import strict
from estimand.numerics.modes import grid_maxima
from estimand.risk.bayes.decisions import POWERS
from estimand.risk.bayes.distributions import Points
from estimand.risk.bayes.rule import BayesRule
from estimand.risk.losses import Loss, LossLike, loss_from
from estimand.risk.minimax_rules.experiments import Experiment, experiment_for
from estimand.risk.minimax_rules.games import (
    MixedStrategy,
    bayes_decisions,
    equalising_beta,
    is_settled,
    least_favourable,
    risks_of,
)
from estimand.risk.models.model import Model, model_from
from estimand.risk.models.partition import keys_of
from estimand.risk.models.samples import finite_targets
from estimand.risk.models.spaces import Space, space_from
from estimand.risk.rules import Rule, TableRule

_MOST_POINTS, _MOST_CHECKED, _MOST_CELLS = 1500, 25_000, 2000
_ROUNDS = 25


@checks_keywords
class RandomisedRule(Rule):
    """A rule that draws its decision.

    Attributes:
        table: For each outcome, its decisions with their probabilities.
    """

    def __init__(self, model: Model, statistic: Any, table: dict[Any, dict[float, float]]) -> None:
        self.model, self._statistic, self.table = model, statistic, table

    def __repr__(self) -> str:
        return f"A randomised rule for {self.model!r}"

    def probabilities(self, data: Any) -> dict[float, float]:
        """The decisions for one sample, with their probabilities."""
        samples, shape = self._samples(data)
        if len(samples) != 1:
            raise InputError(f"give one sample, not an array of the shape {shape}")
        if (key := keys_of(self._statistic(samples))[0]) not in self.table:
            raise self._why_not(samples[0])
        return self.table[key]

    def draw(self, data: Any, rng: Any) -> float:
        """One decision for one sample."""
        choices = self.probabilities(data)
        generator = np.random.default_rng(seed_from(rng))
        return float(generator.choice(list(choices), p=list(choices.values())))

    def over_samples(self, samples: Floats) -> Floats:
        raise InputError("this rule is randomised: use its probabilities(data) or draw(data, rng)")


@dataclass(frozen=True, eq=False, repr=False)
class Minimax(ResultBase):
    """A rule and a prior that together enclose the minimax risk."""

    lower: float
    """The Bayes risk of `prior`. No rule has a lower maximum risk."""
    upper: float
    """The maximum risk of `rule` on the fine grid."""
    rule: Any
    """A function of the sample, or if `randomised` a `RandomisedRule`."""
    prior: Points
    """Least favourable, to within the gap. There may be others."""
    randomised: bool
    converged: bool
    """Whether the bounds are within the tolerance of each other, and the rule is settled even at
    outcomes that the prior makes very rare. The bounds hold either way."""
    at: dict[str, Floats]
    """The fine grid."""
    risk: Floats
    """The rule's risk along it."""
    loss: str
    method: str

    @property
    def value(self) -> float:
        """The minimax risk: the middle of the bounds."""
        return (self.lower + self.upper) / 2

    @property
    def support(self) -> list[tuple[dict[str, float], float]]:
        """The prior's points that have a weight above 0.0001, each with its weight."""
        return [
            (dict(zip(self.prior.names, theta.tolist(), strict=True)), float(weight))
            for theta, weight in zip(self.prior.values, self.prior.weights, strict=True)
            if weight > 1e-4
        ]

    def _records(self) -> dict[str, Any]:
        return self.at | {"risk": self.risk}

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON, with the whole prior."""
        keys = ("value", "lower", "upper", "converged", "randomised", "loss", "method")
        values = dict(zip(self.prior.names, self.prior.values.T.tolist(), strict=True))
        prior = {"values": values, "weights": self.prior.weights.tolist()}
        return strict({key: getattr(self, key) for key in keys} | {"prior": prior})


@checks_keywords
def minimax(
    model: Model,
    *,
    loss: LossLike = "squared",
    target: Any = None,
    decisions: Any = None,
    points: int | None = None,
    tolerance: float = 1e-4,
) -> Minimax:
    """The rule with the least maximum risk, and a least favourable prior.

    The prior is sought on a grid. Its rule is checked on a finer one, whose worst points join the
    grid until the bounds meet.

    Args:
        model: With bounded parameters, and discrete or with a sufficient statistic of one number.
        loss: As for `exact_risk`.
        target: The one number that is estimated, as for `exact_risk`.
        decisions: What may be decided, written like a parameter's values. By default, anything
            from the target's least value to its greatest.
        points: On each parameter's first grid. By default 51, or fewer for several parameters.
        tolerance: The gap between the bounds to aim for, as a share of the risk.
    """
    model, cost = model_from(model), loss_from(loss)
    tolerance = check_number("tolerance", tolerance, 0, 1)
    thetas, rows = _grids(model, points)
    truths = finite_targets(model, target, thetas, "; narrow the bounds")
    if truths.ndim > 1:
        raise InputError("say with target= which one number is estimated")
    cost(truths, truths)  # refuses truths at which the loss has no meaning
    experiment = experiment_for(model, thetas)
    smooth = cost.name in POWERS and cost.name != "weighted" and decisions is None
    game = (
        _Smooth(experiment, truths, cost) if smooth else _Mixed(experiment, truths, cost, decisions)
    )
    with quietly():
        for attempt in range(_ROUNDS):
            weights, lower, risks = game.solve(rows, tolerance)
            met = risks.max() - lower <= tolerance * abs(lower)
            worst = _worst(risks, rows, tolerance, len(model.names) == 1)
            if met or not len(worst) or attempt == _ROUNDS - 1 or len(rows) > _MOST_POINTS:
                break
            rows = np.union1d(rows, worst)
        if isinstance(game, _Smooth):
            own, gap = game.probabilities[rows], risks.max() - lower
            if len(model.names) == 1 and not is_settled(own, weights, risks[rows], tolerance / 100):
                every = np.arange(len(truths))
                beta = game.judged(every, equalising_beta(game.probabilities, truths, cost))
                met &= is_settled(own, weights, risks[rows], tolerance)
                if beta[2].max() - beta[1] <= (gap if met else tolerance * lower):
                    rows, (weights, lower, risks), met = every, beta, True
            met &= is_settled(game.probabilities[rows], weights, risks[rows], tolerance)
        prior = Points(model.columns(thetas[rows]), weights)
    rule = game.rule(model) if isinstance(game, _Mixed) else BayesRule(model, prior, cost, target)
    upper = float(risks.max())
    return Minimax(
        min(float(lower), upper), upper, rule, prior, isinstance(rule, RandomisedRule),
        bool(met), model.columns(thetas), risks, cost.name, experiment.method,
    )  # fmt: skip


def _grids(model: Model, points: int | None) -> tuple[Floats, Any]:
    """The fine grid, and its rows that make up the first one."""
    count = len(model.names)
    points = {1: 51, 2: 11}.get(count, 5) if points is None else points
    points, finer = check_whole("points", points, 2, _MOST_POINTS), {1: 16, 2: 4}.get(count, 2)
    axes: list[Floats] = []
    firsts = []
    for name, space in zip(model.names, model.spaces, strict=True):
        if not space.bounded:
            raise InputError(f"a minimax rule needs bounded parameters, but {name} is {space}")
        size = int(space.size) if space.discrete else (points - 1) * finer + 1
        if size * math.prod(map(len, axes)) > _MOST_CHECKED:
            raise InputError(f"the grid passes the limit of {_MOST_CHECKED:,} points")
        axes.append(
            space.members() if space.discrete else np.linspace(space.lower, space.upper, size)
        )
        firsts.append(np.unique(np.linspace(0, size - 1, points).round().astype(int)))
    rows = np.ravel_multi_index(np.meshgrid(*firsts, indexing="ij"), [len(axis) for axis in axes])
    return product_grid(axes), rows.ravel()


def _worst(risks: Floats, rows: Any, tolerance: float, line: bool) -> Any:
    """Rows off the grid at which the risk is markedly above any on it."""
    above = risks > risks[rows].max() + tolerance / 8 * abs(risks[rows].max())
    if line:
        some = np.flatnonzero(above)
        above &= np.isin(np.arange(len(risks)), grid_maxima(risks))
        above[some[:: 1 + len(some) // 8]] = True  # a plateau has no one peak
    found = np.flatnonzero(above)
    return found[np.argsort(-risks[found])[:100]]


class _Smooth:
    def __init__(self, experiment: Experiment, truths: Floats, loss: Loss) -> None:
        self.probabilities, self.truths, self.loss = experiment.probabilities, truths, loss

    def solve(self, rows: Any, tolerance: float) -> tuple[Floats, float, Floats]:
        own = self.probabilities[rows]
        own = own[:, own.max(axis=0) > 1e-200]
        prior = least_favourable(own, self.truths[rows], self.loss, min(tolerance / 10, 1e-10))
        return self.judged(rows, prior)

    def judged(self, rows: Any, prior: Floats) -> tuple[Floats, float, Floats]:
        """A prior on these rows, its Bayes risk, and its rule's risk at every row."""
        seen = self.probabilities[rows].max(axis=0) > 1e-200
        probabilities = self.probabilities[:, seen]
        decisions = bayes_decisions(probabilities[rows], self.truths[rows], self.loss, prior)
        risks = risks_of(probabilities, self.truths, self.loss, decisions)
        risks[self.probabilities[:, ~seen].sum(axis=1) > 1e-12] = np.inf  # it has no answer there
        return prior, prior @ risks[rows], risks


class _Mixed:
    def __init__(self, experiment: Experiment, truths: Floats, loss: Loss, decisions: Any) -> None:
        self.experiment, self.truths, self.loss = experiment, truths, loss
        self.space = space_from("decisions", decisions)
        if decisions is None:
            self.space = Space(truths.min(), truths.max())
        if not self.space.bounded or (self.space.discrete and self.space.size > _MOST_POINTS):
            raise InputError(f"decisions must be bounded, or at most {_MOST_POINTS:,} values")
        if experiment.cells.shape[1] > _MOST_CELLS:
            raise InputError(f"under this loss, a model may have {_MOST_CELLS:,} outcomes at most")
        if self.space.discrete:
            self.choices = self.space.members()
        else:
            own = np.unique(truths[self.space.holds(truths)])
            even = np.linspace(self.space.lower, self.space.upper, 1601)
            self.choices = np.union1d(own[:: 1 + len(own) // 2000], even)
        costs = loss(self.choices, truths[:, None])
        usable = np.isfinite(costs).all(axis=0)
        if not usable.any():
            raise InputError("no decision has a finite loss at every value of the parameters")
        self.choices = self.choices[usable]
        self.strategy = MixedStrategy(experiment.cells, costs[:, usable])

    def solve(self, rows: Any, tolerance: float) -> tuple[Floats, float, Floats]:
        prior = self.strategy.solve(rows, tolerance / 4)
        expected = (self.experiment.probabilities[rows].T * prior) @ self.strategy.costs[rows]
        return prior, expected.min(axis=1).sum(), self._risks()

    def _risks(self) -> Floats:
        """The risks of the drawn decision, or of its mean if that is allowed and as good."""
        outcome, decision = self.strategy.pairs.T
        weighted = self.strategy.shares * self.choices[decision]
        self.means = np.bincount(outcome, weighted).astype(np.float64)
        drawn = self.strategy.risks()
        of_means = risks_of(self.experiment.cells, self.truths, self.loss, self.means)
        allowed = self.space.holds(self.means).all() or not self.space.discrete
        self.averaged = allowed and of_means.max() <= drawn.max() + 1e-9 * abs(drawn.max())
        return of_means if self.averaged else drawn

    def rule(self, model: Model) -> Rule:
        labels, statistic = self.experiment.labels, self.experiment.statistic
        if self.averaged:
            return TableRule(model, statistic, labels, self.means)
        keys = keys_of(labels)
        table: dict[Any, dict[float, float]] = {key: {} for key in keys}
        for (outcome, pick), share in zip(self.strategy.pairs, self.strategy.shares, strict=True):
            if share > 0:
                table[keys[outcome]][float(self.choices[pick])] = float(share)
        return RandomisedRule(model, statistic, table)
