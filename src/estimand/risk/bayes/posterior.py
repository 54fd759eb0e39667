"""Posteriors, and their estimates under any loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.arrays import Floats, numbers, unwrapped
from estimand.core.errors import InputError, NoEstimateError, check_choice, check_number
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.result import ResultBase, parameter_records
from estimand.core.strict import lower_and_upper
from estimand.numerics.quadrature import DivergenceError
from estimand.risk.bayes.decisions import best_decision
from estimand.risk.bayes.distributions import Function, ParameterLaw, Points, lone_parameter
from estimand.risk.bayes.priors import prior_from
from estimand.risk.losses import LossLike, loss_from
from estimand.risk.models.laws import ScipyLaw
from estimand.risk.models.model import Model, model_from
from estimand.risk.models.samples import observations, values_of
from estimand.risk.models.spaces import space_from

_FEW_DRAWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(ResultBase):
    """A posterior distribution.

    Wherever a method takes `of`, that is a parameter's name or a function of the parameters by
    name. It may be left out if there is only one parameter.
    """

    _law: ParameterLaw
    n: int | None = None
    """The number of observations."""

    _json_keys = ("method", "params", "se", "cov", "n", "effective_points", "notes")

    @property
    def method(self) -> str:
        """ "conjugate", "quadrature", "enumeration" or "weighted points"."""
        return self._law.method

    @property
    def distribution(self) -> Any:
        """A conjugate posterior as a frozen scipy.stats distribution, and otherwise None."""
        law = getattr(self._law, "law", None)
        return law.source(**law.arguments) if isinstance(law, ScipyLaw) else None

    @property
    def effective_points(self) -> float | None:
        """For weighted points, the number of equally weighted ones that they are worth."""
        weights = getattr(self._law, "weights", None)
        return None if weights is None else float(1 / (weights @ weights))

    @cached_property
    def _marginals(self) -> dict[str, ParameterLaw]:
        return {name: self._law.marginal(i) for i, name in enumerate(self._law.names)}

    @cached_property
    def params(self) -> dict[str, float]:
        """The posterior means. One that does not exist is infinite or NaN."""
        if self.method == "conjugate":
            return {self._law.names[0]: float(self.distribution.mean())}
        return {
            name: _moment(distribution, 0.0, 1) for name, distribution in self._marginals.items()
        }

    @cached_property
    def se(self) -> dict[str, float]:
        """The posterior standard deviations."""
        if self.method == "conjugate":
            return {self._law.names[0]: float(self.distribution.std())}
        return {
            name: math.sqrt(_moment(self._marginals[name], mean, 2))
            if math.isfinite(mean)
            else abs(mean)
            for name, mean in self.params.items()
        }

    @cached_property
    def cov(self) -> Floats:
        """The posterior covariance, in the order of `params`."""
        mean, se = np.array(list(self.params.values())), np.array(list(self.se.values()))
        cov = np.full((len(se),) * 2, np.nan)
        if isinstance(self._law, Points):
            centred = self._law.values - mean
            cov = (centred.T * self._law.weights) @ centred
        elif len(se) == 2 and np.isfinite(se).all():
            # With the variances added, a covariance of 0 is not sought to a relative error.
            spread = self._law.mean_of(lambda t: ((t - mean) / se).prod(axis=1) + 2)
            cov[:] = (spread - 2) * se.prod()
        np.fill_diagonal(cov, se**2)
        return cov

    @property
    def value(self) -> Any:
        """The posterior mean: a number for one parameter, else one for each name."""
        return self.estimate()

    @property
    def lower(self) -> Any:
        """The lower end of the 95% credible interval, like `value`."""
        return self._ends[0]

    @property
    def upper(self) -> Any:
        """The upper end of the 95% credible interval, like `value`."""
        return self._ends[1]

    @cached_property
    def _ends(self) -> tuple[Any, Any]:
        if len(self._law.names) == 1:
            return self.interval()
        limits = self.limits()
        return {k: ends[0] for k, ends in limits.items()}, {k: e[1] for k, e in limits.items()}

    def _quantity(self, of: Any) -> tuple[ParameterLaw, Function]:
        names = self._law.names
        if callable(of):
            return self._law, lambda thetas: values_of(names, of, thetas)
        if of is None and len(names) > 1:
            raise InputError(f"say which parameter is meant: of= one of {', '.join(names)}")
        name = names[0] if of is None else check_choice("parameter", of, names)
        return self._marginals[name], lone_parameter

    def estimate(self, loss: LossLike = "squared", of: Any = None, *, decisions: Any = None) -> Any:
        """The decision with the least posterior expected loss, searched for globally.

        With several parameters and no `of`, this maps each name to its own estimate. `decisions`
        limits the choice, and is written like a parameter's values in a `Model`.

        Raises:
            NoEstimateError: If a moment that the loss needs diverges, or no decision is best.
        """
        cost, allowed = loss_from(loss), space_from("decisions", decisions)
        if of is None and len(self._law.names) > 1:
            if not cost.joint and cost.for_truth(np.ones(len(self._law.names))).joint:
                raise InputError(
                    "this loss is not a sum over the parameters, which are estimated one by one; "
                    "name one with of=, or use a WeightedLoss"
                )
            if cost.joint:
                cost(*np.zeros((2, len(self._law.names))))  # refuses a matrix of the wrong size
                if decisions is not None:
                    raise InputError("decisions cannot be limited under a weighted loss")
            return {k: self.estimate(cost, k, decisions=decisions) for k in self._law.names}
        if self.method == "conjugate" and (cost.name, of, decisions) == ("squared", None, None):
            return next(iter(self.params.values()))
        return best_decision(*self._quantity(of), cost, allowed)

    def expect(self, function: Callable[..., Any]) -> Any:
        """The posterior mean of a function of the parameters, such as `lambda p: p > 0.5`."""
        distribution, quantity = self._quantity(function)
        return unwrapped(distribution.mean_of(quantity))

    def quantile(self, p: Any, of: Any = None) -> Any:
        """The quantile or quantiles of a parameter, or of a function of the parameters."""
        shares = numbers("p", p)
        if not ((shares > 0) & (shares < 1)).all():
            raise InputError("p must lie between 0 and 1")
        distribution, quantity = self._quantity(of)
        return unwrapped(distribution.quantile_of(quantity, shares.ravel()).reshape(shares.shape))

    def interval(self, of: Any = None, level: float = 0.95) -> tuple[float, float]:
        """The credible interval with equal tails."""
        tail = (1 - check_number("the level (0.95 for 95%)", level, 0, 1)) / 2
        lower, upper = self.quantile([tail, 1 - tail], of).tolist()
        return lower, upper

    def limits(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Every parameter's credible interval."""
        return {name: self.interval(name, level) for name in self._law.names}

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        for name, mean in self.params.items():
            what, value = ("variance", self.se[name]) if math.isfinite(mean) else ("mean", mean)
            if not math.isfinite(value):
                unsure = " that can be computed" * math.isnan(value)
                notes.append(
                    Note("no-moment", f"The posterior of {name} has no finite {what}{unsure}.")
                )
        if isinstance(points := self._law, Points):
            worth = self.effective_points or 0
            if worth < min(_FEW_DRAWS, len(points.weights) / 20):
                text = (
                    f"The weight lies on about {worth:.3g} of {len(points.weights):,} points. If "
                    "they stand for a continuous distribution, use more of them there."
                )
                notes.append(Note("few-points", text))
        return tuple(notes)

    def _records(self) -> list[dict[str, Any]]:
        return parameter_records(self.params, self.se, self.limits())

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON, with None for a moment that does not exist."""
        return super().to_dict() | {"level": 0.95} | lower_and_upper(self.limits())


def _moment(distribution: ParameterLaw, centre: float, power: int) -> float:
    try:
        return float(distribution.mean_of(lambda thetas: (thetas[:, 0] - centre) ** power))
    except DivergenceError as reason:
        return reason.sign * math.inf
    except NoEstimateError:
        return math.nan


@checks_keywords
def posterior(model: Model | Points, data: Any = None, prior: Any = None) -> Posterior:
    """The posterior, in closed form if the prior is conjugate, and otherwise by quadrature.

    Args:
        model: The model. Or `Points` alone, for a posterior that is already a grid or draws.
        data: Independent observations, as many as there are, whatever `model.n` says.
        prior: A scipy.stats distribution; a mapping of names to independent ones; a function of
            the parameters that gives the log-density up to a constant; "flat"; or `Points`. It
            is cut to the parameters' bounds. Past two parameters, it must be `Points`.

    Raises:
        NoEstimateError: If the posterior is improper.
    """
    if isinstance(model, Points):
        if data is not None or prior is not None:
            raise InputError("to update points with data, pass a model first and them as the prior")
        return Posterior(model)
    model = model_from(model)
    stated, y = prior_from(model, prior), observations(data, model)
    return Posterior(stated.updated(y), len(y))
