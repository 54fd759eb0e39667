"""Rao-Blackwell for the classical families: samples given the sufficient statistic, and the
closed forms."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import poch

from estimand.core.arrays import Floats, in_batches, unique_rows
from estimand.core.calls import quietly
from estimand.core.errors import (
    InputError,
    NoEstimateError,
    check_choice,
    check_number,
    check_whole,
)
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import seed_from
from estimand.core.result import ResultBase
from estimand.risk.models.expectation import expectation
from estimand.risk.models.laws import MOST_OUTCOMES, Law, ScipyLaw
from estimand.risk.models.model import Model
from estimand.risk.models.reductions import (
    Reduction,
    Statistic,
    is_unchanged,
    probes_of,
    reductions,
)
from estimand.risk.models.samples import observations, over_samples
from estimand.risk.models.spaces import Space
from estimand.risk.rules import Rule

# The parameters that a sufficient statistic makes irrelevant may have any value.
_FAMILIES: dict[str, tuple[str, dict[str, float]]] = {
    "poisson": ("poisson", {"mu": 1}),
    "binomial": ("binom", {"p": 0.5}),
    "exponential": ("expon", {}),
    "normal": ("norm", {}),
    "uniform": ("uniform", {}),
}
_CELLS_AT_ONCE, _MOST_CELLS, _MOST_DRAWS = 1_000_000, 200_000_000, 100_000_000


@dataclass(frozen=True, repr=False)
class ConditionalMean(ResultBase):
    """An estimator averaged over simulated samples with the data's sufficient statistic."""

    value: float
    monte_carlo_se: float
    """The error that simulation adds. It is not the estimate's standard error."""
    family: str
    draws: int
    seed: int


def _checked(data: Any, family: str, trials: int | None) -> tuple[Floats, Reduction]:
    from scipy import stats

    name, arguments = _FAMILIES[check_choice("family", family, _FAMILIES)]
    y = observations(data)
    if y.ndim != 1:
        raise InputError(f"the data must be one column of numbers, not of shape {y.shape}")
    if trials is not None and family != "binomial":
        raise InputError("trials belongs to the binomial family")
    trials = check_whole("trials", 1 if trials is None else trials, 1, (10**9 - 1) // len(y))
    space = Space(
        -math.inf if family == "normal" else 0,
        {"binomial": trials, "poisson": 2**53 // len(y)}.get(family, math.inf),
        discrete=family in ("poisson", "binomial"),
    )
    if len(rows := np.flatnonzero(~space.holds(y))):
        hint = "; set trials=" if family == "binomial" and y[rows[0]] > trials else ""
        raise InputError(f"row {rows[0] + 1}: {y[rows[0]]:g} cannot be {family} data{hint}")
    law = ScipyLaw(getattr(stats, name), arguments | ({"n": trials} if name == "binom" else {}))
    return y, reductions(law, len(y))[-1]


def _draw(y: Floats, reduction: Reduction, size: int, rng: np.random.Generator) -> Floats:
    if len(y) == 1:
        return np.tile(y, (size, 1))
    return reduction.draw(np.repeat(reduction.statistic(y[None]), size, axis=0), rng)


@checks_keywords
def conditional_draws(
    data: Any, family: str, *, trials: int | None = None, draws: int = 10_000, rng: Any = 0
) -> Floats:
    """Samples, one a row, from the law of the data given their sufficient statistic.

    Args:
        data: Independent observations.
        family: "poisson", "binomial" or "exponential" (given the total), "normal" (given the mean
            and the sum of squares), or "uniform" from 0 (given the maximum).
        trials: In each binomial observation. By default 1.
        draws: The number of samples.
        rng: A seed or a NumPy Generator.
    """
    y, reduction = _checked(data, family, trials)
    draws = check_whole("draws", draws, 1, max(1, _MOST_CELLS // len(y)))
    return _draw(y, reduction, draws, np.random.default_rng(seed_from(rng)))


@checks_keywords
def conditional_mean(
    estimator: Any,
    data: Any,
    family: str,
    *,
    trials: int | None = None,
    draws: int = 10_000,
    rng: Any = 0,
) -> ConditionalMean:
    """Rao-Blackwellise an estimator by averaging it over `conditional_draws`.

    These statistics are complete, so an unbiased estimator becomes the UMVUE, but for the Monte
    Carlo error.
    """
    return _simulated(over_samples(estimator), *_checked(data, family, trials), family, draws, rng)


def _simulated(
    rule: Statistic, y: Floats, reduction: Reduction, family: str, draws: int, rng: Any
) -> ConditionalMean:
    draws, seed = check_whole("draws", draws, 2, _MOST_DRAWS), seed_from(rng)
    generator = np.random.default_rng(seed)
    batches = in_batches(np.empty(draws, bool), len(y), _CELLS_AT_ONCE)
    values = np.concatenate([rule(_draw(y, reduction, len(it), generator)) for it in batches])
    if values.ndim > 1:
        raise InputError("the estimator must return one number")
    if failed := int((~np.isfinite(values)).sum()):
        raise NoEstimateError(f"the estimator is not finite on {failed:,} of {draws:,} draws")
    error = float(values.std(ddof=1)) / math.sqrt(draws)
    return ConditionalMean(float(values.mean()), error, family, draws, seed)


class Classical(NamedTuple):
    """A model's complete sufficient statistic."""

    reduction: Reduction
    model: Model
    """The statistic's own."""
    probes: Floats
    """Samples on which to try other statistics."""

    def determines(self, statistic: Statistic) -> bool:
        with quietly():
            return self.reduction.holds(statistic, self.probes)


def classical(model: Model) -> Classical | None:
    """For a sample from a classical family, unless all such samples can be listed."""
    if model.n == 1 or model.has_covariates or any(space.discrete for space in model.spaces):
        return None
    first, law = model.inside(), model.law(model.inside())
    if model.n > 10_000 or not (candidates := reductions(law, model.n)):
        return None
    if law.support.size <= MOST_OUTCOMES ** (1 / model.n):
        return None
    others = first + np.diag(model.inside(0.43) - first)

    def ratios(y: Floats) -> Floats:
        logs = [model.log_density(y, theta).sum(axis=1) for theta in (first, *others)]
        return np.transpose(logs[1:] - logs[0])

    def reduced(place: int, /, **theta: Any) -> Law:
        return reductions(model.law([*theta.values()]), model.n)[place].law

    spaces, probes = dict(zip(model.names, model.spaces, strict=True)), probes_of(law, model.n)
    for place, reduction in enumerate(candidates):
        found = Classical(reduction, Model(partial(reduced, place), spaces), probes)
        if found.determines(ratios):
            # With fewer parameters than it has numbers, a sufficient statistic is not complete.
            return found if len(reduction.law.parts) <= len(first) else None
    return None


@checks_keywords
class ConditionalRule(Rule):
    """An estimator's mean given a classical model's sufficient statistic.

    Attributes:
        is_exact: So it is, if the estimator is a function of that statistic, or a sum of functions
            of single observations. Otherwise each value is simulated, and `simulated(data)` gives
            its error.
    """

    def __init__(self, model: Model, estimator: Any, statistic: Classical) -> None:
        self.model, self._reduction = model, statistic.reduction
        self._rule = rule = over_samples(estimator)
        self._is_reduced = statistic.determines(rule)

        def paired(y: Floats) -> Floats:
            return rule(y) + rule(y[::-1])

        def exchanged(y: Floats) -> Floats:
            """The two samples of a pair swap some of their values, which changes no such sum."""
            swaps = np.random.default_rng(0).random(y.shape) < 0.3
            return np.where(swaps | swaps[::-1], y[::-1], y)

        with quietly():
            self.is_exact = self._is_reduced or is_unchanged(paired, statistic.probes, exchanged)

    def __repr__(self) -> str:
        return (
            f"{'An exact' if self.is_exact else 'A simulated'} conditional mean for {self.model!r}"
        )

    def simulated(self, data: Any, draws: int = 10_000, rng: Any = 0) -> ConditionalMean:
        """The decision for one sample by simulation, with its Monte Carlo error."""
        y, law = self._samples(data)[0][0], self.model.law(self.model.inside())
        return _simulated(self._rule, y, self._reduction, getattr(law, "family", ""), draws, rng)

    def over_samples(self, samples: Floats) -> Floats:
        # The support may move with the parameter, so only its lower end and its kind are known.
        space = self.model.law(self.model.inside()).support
        space = space if space.discrete else Space(space.lower)
        possible = space.holds(samples).all(axis=1)
        if self._is_reduced:
            return np.where(possible, self._rule(samples).T, np.nan).T
        if not possible.all():
            raise self._why_not(samples[possible.argmin()])
        values, firsts, places = unique_rows(
            self._reduction.statistic(samples), return_index=True, return_inverse=True
        )
        if self.is_exact:
            return np.array(list(map(self._mean_given, values)))[places.ravel()]
        return np.array([self.simulated(samples[row]).value for row in firsts])[places.ravel()]

    def _mean_given(self, value: Any) -> Floats:
        """Every observation has the same law given the statistic, so one stands for them all."""

        def repeated(y: Floats) -> Floats:
            y = np.minimum(y, value) if self._reduction.capped else y
            return self._rule(np.repeat(y[:, None], self.model.n, 1))

        return expectation(repeated, self._reduction.single(value)).value


@checks_keywords
def umvue(
    data: Any,
    family: str,
    *,
    of: str | None = None,
    probability_of: int | None = None,
    at_most: float | None = None,
    trials: int | None = None,
) -> float:
    """The unbiased estimate of least variance, in closed form.

    Args:
        data: Independent observations.
        family: As for `conditional_draws`.
        of: "mean" or "variance"; for the normal also "sd", and for the uniform its "end". The
            default is the mean, or the uniform's end.
        probability_of: Instead, a count whose probability is estimated.
        at_most: Instead, a value whose cumulative probability is estimated.
        trials: In each binomial observation. By default 1.
    """
    y, reduction = _checked(data, family, trials)
    n, mean = len(y), y.mean()
    if sum(it is not None for it in (of, probability_of, at_most)) > 1:
        raise InputError("give only one of of, probability_of and at_most")
    if probability_of is not None:
        if family not in ("poisson", "binomial"):
            raise InputError("probability_of belongs to the Poisson and binomial families")
        count = check_whole("probability_of", probability_of, 0, 2**53)
        return float(np.exp(reduction.single(y.sum()).log_density(np.array(float(count)))))
    if at_most is not None:
        x = check_number("at_most", at_most)
        if n == 1 or not y.any() or (reduction.capped and x >= y.max()):
            return float(x >= y.max())
        return float(np.exp(reduction.single(reduction.statistic(y)).log_tail(np.array(x), False)))
    with quietly():
        size, squares = trials or 1, n * y.var()
        found = {
            "poisson": {"variance": mean},
            "binomial": {"variance": n * mean * (size - mean) / (n * size - 1)},
            "exponential": {"variance": n * mean**2 / (n + 1)},
            "normal": {
                "variance": squares / (n - 1),
                "sd": (squares / 2) ** 0.5 / poch((n - 1) / 2, 0.5),
            },
            "uniform": {
                "end": (end := (n + 1) / n * y.max()),
                "mean": end / 2,
                "variance": (n + 2) / n * y.max() ** 2 / 12,
            },
        }[family]
    found = {"mean": mean} | found
    of = check_choice("quantity", of or ("end" if family == "uniform" else "mean"), found)
    if not np.isfinite(found[of]):
        raise NoEstimateError(f"no estimator of the {of} is unbiased with one observation")
    return float(found[of])
