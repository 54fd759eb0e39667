"""The risk of estimators, exactly where that can be done."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.calls import quietly
from estimand.core.errors import InputError, NoEstimateError, check_choice
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.parallel import seed_from
from estimand.core.result import ResultBase
from estimand.data.wording import listed
from estimand.numerics.quadrature import DivergenceError, explain
from estimand.risk.bayes.priors import prior_from
from estimand.risk.exact.dominance import Curve, Dominance, dominance, highest
from estimand.risk.losses import LossLike, loss_from
from estimand.risk.models.model import Model, model_from
from estimand.risk.models.samples import Engine, engines_for, finite_targets, over_samples

_POINTS_AT_ONCE = 128
_CANCELLING = 1e-4


class Measures(NamedTuple):
    """Of one estimator, at one point or along a grid."""

    risk: Any
    error: Any
    bias: Any
    variance: Any
    infinite: Any
    undefined: Any
    left_out: Any
    method: Any


def _called(name: object) -> str:
    return "the estimator" if name == "estimator" else f"the estimator {name}"


class Problem:
    """A model, a loss and a target, with the estimators to judge."""

    def __init__(
        self, model: Model, estimators: Any, loss: LossLike, target: Any, draws: int, rng: Any
    ) -> None:
        self.model, self.target, self._simulation = model, target, (draws, seed_from(rng))
        self.loss = loss_from(loss)
        if callable(estimators):
            estimators = {"estimator": estimators}
        if not isinstance(estimators, Mapping) or not estimators:
            raise InputError("estimators must be a function, or map names to functions")
        names = model.names if target is None else (target,) if isinstance(target, str) else ()
        self.rules = {str(k): over_samples(f, _called(k), names) for k, f in estimators.items()}
        self.notes = dict[str, str]()

    def measure(self, thetas: Floats, names: Any, moments: bool = True) -> dict[str, Measures]:
        found: dict[str, list[Measures]] = {name: [] for name in names}
        truths = finite_targets(self.model, self.target, thetas)
        self.loss = self.loss.for_truth(truths[0])
        for start in range(0, len(thetas), _POINTS_AT_ONCE):
            some, groups = slice(start, start + _POINTS_AT_ONCE), [[self.rules[k]] for k in found]
            engines = engines_for(self.model, thetas[some], groups, *self._simulation)
            with quietly():
                rules = [it.prepared(rule) for it, (rule,) in zip(engines, groups, strict=True)]
                for index, truth in enumerate(truths[some]):
                    for name, engine, rule in zip(found, engines, rules, strict=True):
                        found[name].append(self._at(engine, index, name, rule, truth, moments))
        return {k: Measures(*map(np.array, zip(*rows, strict=True))) for k, rows in found.items()}

    def _at(
        self,
        engine: Engine,
        index: int,
        name: str,
        rule: Callable[[Any], Floats],
        truth: Floats,
        moments: bool,
    ) -> Measures:
        def columns(samples: Any) -> Floats:
            decisions = rule(samples)
            if decisions.shape[1:] != truth.shape:
                raise InputError(
                    f"{_called(name)} returns {decisions[0].size} number(s) for a target of "
                    f"{truth.size}; say what is estimated with target="
                )
            costs = self.loss(decisions, truth).reshape(len(decisions), -1).sum(axis=1)
            errors = (decisions - truth).reshape(len(decisions), -1)
            costs[np.isnan(costs) & np.isinf(errors).any(axis=1)] = np.inf
            costs[np.isnan(errors).any(axis=1)] = np.nan
            return np.column_stack([costs, errors, errors**2]) if moments else costs[:, None]

        def failures(samples: Any) -> Floats:
            costs = columns(samples)[:, 0]
            return np.column_stack([np.isinf(costs), np.isnan(costs)]).astype(float)

        def alone(column: int) -> tuple[float, float]:
            try:
                value, error = engine.mean(index, lambda samples: columns(samples)[:, [column]])
                return value[0], error[0]
            except NoEstimateError as reason:
                if column == 0:
                    self.notes.setdefault(name, explain(reason, integrand="the loss"))
                return reason.sign if isinstance(reason, DivergenceError) else math.nan, math.inf

        def about(bias: Floats) -> Floats:
            """The variance from centred values, as a large bias has cancelled its digits."""

            def centred(samples: Any) -> Floats:
                errors = (rule(samples) - (truth + bias)).reshape(len(samples), -1)
                return np.column_stack([errors, errors**2])

            try:
                shift, squares = engine.mean(index, centred, 1e-6).value.reshape(2, *truth.shape)
            except NoEstimateError:
                return np.full(truth.shape, np.nan)
            return np.maximum(squares - shift**2, 0)

        shares = np.zeros(2)
        try:
            means, errors = engine.mean(index, columns)
        except NoEstimateError:
            means, errors = np.array([alone(i) for i in range(1 + 2 * truth.size * moments)]).T
            means, errors = np.where(np.isinf(errors), means * np.inf, means), np.nan_to_num(errors)
            errors[~np.isfinite(means)] = 0
            shares = engine.mean(index, failures).value
        bias, squares = means[1:].reshape(2, *truth.shape) if moments else np.zeros(2)
        variance = np.where(np.isinf(squares), np.inf, np.maximum(squares - bias**2, 0))
        if (variance < _CANCELLING * squares).any():
            variance = about(bias)
        infinite, undefined = shares
        left_out = engine.left_out(index)
        return Measures(
            means[0], errors[0], bias, variance, infinite, undefined, left_out, engine.method
        )

    def risks(self, name: str, thetas: Floats) -> Floats:
        found = self.measure(thetas, [name], moments=False)[name]
        if (found.method == "simulation").any():
            raise NoEstimateError("its risk is only simulated; use es.risk.simulate over the prior")
        return found.risk


@dataclass(frozen=True, eq=False, repr=False)
class ExactRisk(ResultBase):
    """Risk curves. Each mapping gives an estimator's name an array along the grid."""

    at: dict[str, Floats]
    """Each parameter's values along the grid."""
    risk: dict[str, Floats]
    """Infinite where the expected loss diverges, and NaN where there is none."""
    error: dict[str, Floats]
    """An estimate of the risk's numerical error; if it is `simulated`, its standard error."""
    simulated: dict[str, Any]
    bias: dict[str, Floats]
    variance: dict[str, Floats]
    infinite: dict[str, Floats]
    """The probability of an infinite loss."""
    undefined: dict[str, Floats]
    """The probability that the estimator or its loss has no value."""
    left_out: float
    """The most probability, at any point, of the outcomes that were too unlikely to list."""
    loss: str
    method: str
    """Those used of "enumeration", "quadrature", "sufficiency", "symmetry" and "simulation"."""
    notes: tuple[str, ...]
    _problem: Problem

    _json_keys = ("loss", "method", "left_out", "rows", "notes")

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One dict for each point and estimator, ready for a data frame."""
        measures = ("risk", "error", "simulated", "bias", "variance", "infinite", "undefined")
        return [
            {name: values[i].item() for name, values in self.at.items()}
            | {"estimator": estimator}
            | {measure: getattr(self, measure)[estimator][i].tolist() for measure in measures}
            for i in range(len(next(iter(self.at.values()))))
            for estimator in self.risk
        ]

    def _curve(self, name: str | None) -> Curve:
        if name is None and len(self.risk) == 1:
            name = next(iter(self.risk))
        name = check_choice("estimator", name, self.risk)
        if np.isnan(self.risk[name]).any():
            raise NoEstimateError(f"{name} has no risk at some points: {self._problem.notes[name]}")

        def between(x: float) -> float:
            return float(self._problem.risks(name, np.array([[x]]))[0])

        thetas, spaces = np.column_stack(list(self.at.values())), self._problem.model.spaces
        is_line = len(spaces) == 1 and not spaces[0].discrete and not self.simulated[name].any()
        error = self.error[name] * np.where(self.simulated[name], 3, 1)
        return Curve(name, thetas, self.risk[name], error, between if is_line else None)

    def compare(self, first: str, second: str) -> Dominance:
        """Whether one estimator dominates the other on this grid, and where their risks cross."""
        return dominance(self._curve(first), self._curve(second))

    def maximum(self, estimator: str | None = None) -> tuple[float, dict[str, float]]:
        """The largest risk and where it is, refined between the points for a lone parameter."""
        value, theta = highest(self._curve(estimator))
        return value, dict(zip(self.at, theta.tolist(), strict=True))

    def integrated(self, prior: Any) -> dict[str, float]:
        """Each estimator's risk averaged over a proper prior, stated as for `posterior`.

        The grid plays no part: the risk is computed wherever the quadrature needs it.
        """
        distribution, found = prior_from(self._problem.model, prior).distribution(), {}
        for name in self.risk:
            try:
                found[name] = float(distribution.mean_of_costly(partial(self._problem.risks, name)))
            except DivergenceError as reason:
                found[name] = reason.sign * math.inf
            except NoEstimateError as reason:
                raise NoEstimateError(f"{name} has no integrated risk: {reason}") from None
        return found

    def plot(self, measure: str = "risk", x: str | None = None, ax: Any = None) -> Any:
        """Draw "risk", "bias" or "variance" against the parameter `x`, and return the axes."""
        return self._render("plot", measure, x, ax)


@checks_keywords
def exact_risk(
    model: Model,
    estimators: Any,
    at: Any,
    *,
    loss: LossLike = "squared",
    target: Any = None,
    draws: int = 20_000,
    rng: Any = 0,
) -> ExactRisk:
    """The risk, bias and variance of estimators, with no simulation where it can be avoided.

    Args:
        model: Its `n` is the size of a sample.
        estimators: A function, or names with functions. Each takes a sample as an array, or the
            observation itself if `model.n` is 1.
        at: The parameters' values. A mapping gives every combination of its lists.
        loss: A name, a `Loss`, or a function of the decision and the truth. For a vector target
            it is added over the coordinates, unless it gives one number for whole vectors.
        target: What is estimated: a parameter's name, or a function of the parameters. By
            default, all of them.
        draws: The number of samples, where a risk has to be simulated.
        rng: A seed or a NumPy Generator for those.
    """
    problem = Problem(model := model_from(model), estimators, loss, target, draws, rng)
    thetas = model.grid(at)
    found = problem.measure(thetas, problem.rules)
    by_measure = [{name: m[i] for name, m in found.items()} for i in range(len(Measures._fields))]
    notes = []
    for name, reason in problem.notes.items():
        measures = found[name]
        if np.isnan(measures.risk).any():
            what, share = "no risk", measures.undefined.max()
        else:
            what, share = "infinite risk", measures.infinite.max()
        probability = f" (probability up to {share:.3g})" if share else ""
        count = f"{(~np.isfinite(measures.risk)).sum():,} of {len(thetas):,} points"
        notes.append(
            Note("risk-not-finite", f"{name} has {what} at {count}: {reason}{probability}.")
        )
    risk, error, bias, variance, infinite, undefined, left_out, methods = by_measure
    simulated = {name: each == "simulation" for name, each in methods.items()}
    if names := [name for name, where in simulated.items() if where.any()]:
        text = f"The risk of {listed(names)} is simulated from {draws:,} samples, where it has ±."
        notes.append(Note("simulated", f"{text} That cannot show a risk to be infinite."))
    method = " and ".join(dict.fromkeys(np.concatenate([*methods.values()]).tolist()))
    return ExactRisk(
        model.columns(thetas), risk, error, simulated, bias, variance, infinite, undefined,
        float(np.max(list(left_out.values()))), problem.loss.name, method, tuple(notes), problem,
    )  # fmt: skip
