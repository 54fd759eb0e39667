"""Means over a model's whole sample, at each point of a grid of parameters."""

import math
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from estimand.core.arrays import MAX_ROWS, Floats, numbers, product_grid, unique_rows
from estimand.core.calls import OverRows, over_named_rows, quietly
from estimand.core.errors import InputError, check_choice
from estimand.data.convert import as_sample
from estimand.data.sample import Sample
from estimand.data.units import check_complete, has_counts, one_unit_a_row
from estimand.numerics.quadrature import IntegrationError, series
from estimand.risk.models.expectation import Expected
from estimand.risk.models.integration import Integration
from estimand.risk.models.laws import ALWAYS_WHOLE, MOST_OUTCOMES, Law, check_total, outcomes_of
from estimand.risk.models.model import Model

_MOST_CELLS = 50_000_000
_UNLIKELY = math.log(1e-19)
_ADVICE = "state the model for a sufficient statistic, or use es.risk.simulate"


class _TooLargeError(InputError):
    """The samples cannot all be listed."""


def over_samples(
    estimator: Any, what: str = "the estimator", names: tuple[str, ...] = ()
) -> Callable[[Floats], Floats]:
    """An estimator as a function of many samples, one a row."""
    return getattr(estimator, "over_samples", None) or OverRows(estimator, what, names)


def as_numbers_or_sample(data: Any) -> Any:
    """A file or SciPy's `CensoredData` becomes a `Sample`. A table's rows stay observations."""
    is_sample = isinstance(data, str | PathLike | Mapping) or hasattr(data, "num_censored")
    return as_sample(data) if is_sample else data


def units_under(model: Model | None, sample: Sample) -> Sample:
    """The sample with one unit a row, which must match the rows of the model's covariates."""
    if model is not None and model.has_covariates:
        if has_counts(sample) and sample.n != model.n:
            raise InputError(
                f"the sample's counts add up to {sample.n:,} units, but the covariates have "
                f"{model.n:,} rows; give them a row for each unit"
            )
        model.check_rows(sample.n)
    return one_unit_a_row(sample)


def observations(data: Any, model: Model | None = None) -> Floats:
    """Checked, complete data, one observation a row."""
    if isinstance(data := as_numbers_or_sample(data), Sample):
        check_complete(data, "this needs a complete sample, but es.mle and es.fit do not")
        data = units_under(model, data).lower
    y = np.atleast_1d(numbers("the data", data))
    if y.ndim > 2 or y.size > MAX_ROWS:
        raise InputError(f"the data must be up to {MAX_ROWS:,} numbers, one observation a row")
    if model:
        model.check_rows(len(y))
    return y[:, 0] if y.shape[1:] == (1,) else y


def target_values(model: Model, target: Any, thetas: Floats) -> Floats:
    """What is estimated, at each row: a parameter by name, a function of all, or else all."""
    if target is None:
        return thetas[:, 0] if len(model.names) == 1 else thetas
    return values_of(model.names, target, thetas)


def finite_targets(model: Model, target: Any, thetas: Floats, advice: str = "") -> Floats:
    values = target_values(model, target, thetas)
    if len(bad := np.argwhere(~np.isfinite(values))):
        raise InputError(f"the target is not finite at {model.describe(thetas[bad[0, 0]])}{advice}")
    return values


def values_of(names: tuple[str, ...], target: Any, thetas: Floats) -> Floats:
    if not callable(target):
        return thetas[:, names.index(check_choice("parameter", target, names))]
    return over_named_rows(target, names, "the target")(thetas)


class Enumeration:
    """Every sample of a discrete model that matters at any of `thetas`.

    Attributes:
        samples: One a row, or single numbers if a sample is one observation.
        whole: Whether no possible sample was left out.
    """

    method = "enumeration"

    def __init__(self, model: Model, thetas: Floats) -> None:
        self.model, self.thetas, self.whole = model, thetas, True
        self._values, self._logs = self._observations(thetas)
        self._picks = self._combinations()
        self.samples = self._values[self._picks] if model.n > 1 else self._values

    def _observations(self, thetas: Floats) -> tuple[Floats, Floats]:
        """The outcomes at the extreme parameters, and then at any that these do not cover."""
        pending = {int(i) for i in (*thetas.argmin(axis=0), *thetas.argmax(axis=0))}
        seen, lists = np.zeros(len(thetas), bool), []
        while pending:
            for index in pending:
                with self.model.blamed_at(thetas[index]):
                    self._law = self.model.law(thetas[index])
                    lists.append(self._listed(self._law))
                seen[index] = True
            values = unique_rows(np.concatenate(lists))
            if len(values) * len(thetas) > _MOST_CELLS:
                raise InputError(
                    f"{len(values):,} outcomes at {len(thetas):,} points pass the limit of "
                    f"{_MOST_CELLS:,} probabilities; use fewer points or narrower bounds"
                )
            logs = self.model.log_densities(values, thetas)
            totals = np.exp(logs).sum(axis=1)
            lacking = np.flatnonzero((totals < 1 - 1e-11) & ~seen)
            pending = set(lacking[:: 1 + len(lacking) // 16].tolist())
        worst = int(abs(totals - 1).argmax())
        if self.whole or len(values) < MOST_OUTCOMES / 4 or totals[worst] > 1:
            with self.model.blamed_at(thetas[worst]):
                check_total(totals[worst])
        return values, logs

    def _listed(self, law: Law) -> Floats:
        axes = [outcomes_of(part)[0] for part in law.parts]
        self.whole &= all(part.support.size <= ALWAYS_WHOLE for part in law.parts)
        if len(axes) == 1:
            return axes[0]
        _check_count(math.prod(map(len, axes)))
        return product_grid(axes)

    def _combinations(self) -> Any:
        n, count = self.model.n, len(self._values)
        if n == 1:
            return None
        if n > 64:
            raise _TooLargeError(f"a sample of {n:,} is too large to enumerate; {_ADVICE}")
        kind = np.min_scalar_type(count)
        if self.whole and count**n <= MOST_OUTCOMES:
            return np.indices((count,) * n, kind).reshape(n, -1).T
        self.whole, best = False, self._logs.max(axis=0)
        order = np.argsort(-best).astype(kind)
        picks, totals = np.zeros((1, 0), kind), np.zeros(1)
        for left in range(n - 1, -1, -1):
            room = totals + left * best.max() - _UNLIKELY
            counts = np.searchsorted(-best[order], room)
            _check_count(int(counts.sum()))
            rows = np.repeat(np.arange(len(picks)), counts)
            added = order[np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)]
            picks, totals = np.column_stack([picks[rows], added]), totals[rows] + best[added]
        # Estimators often fail on constant samples at an end, however unlikely these are.
        ends = [np.full((1, n), end, kind) for end in {0, count - 1} if n * best[end] <= _UNLIKELY]
        return np.concatenate([picks, *ends])

    def log_probabilities(self, index: int) -> Floats:
        logs = self._logs[index]
        if self._picks is None:
            return logs
        return np.asarray(sum(logs[column] for column in self._picks.T))

    def prepared(self, statistic: Callable[[Floats], Floats]) -> Callable[[Any], Floats]:
        """The statistic as a function of what `mean` passes on. It is computed only once."""
        return statistic(self.samples).__getitem__

    def mean(self, index: int, function: Callable[[Any], Floats], rtol: float = 1e-10) -> Expected:
        logs = self.log_probabilities(index)
        possible = np.flatnonzero(logs > -np.inf)
        weights, values = np.exp(logs[possible]), function(possible)
        if self.samples.ndim == 1:
            if not self.whole:  # far up an endless tail, a function may overflow harmlessly
                kept = (weights > 0) | (possible < weights.argmax()) | self._law.support.bounded
                possible, weights, values = possible[kept], weights[kept], values[kept]
            return Expected(
                *series(self.samples[possible], weights, values, self._law.support.ends)
            )
        total, error = series(self.samples[possible], weights, values)
        if not self.whole and (fringe := logs[possible] < _UNLIKELY + 7).any():
            doubt, sizes = weights[fringe] @ abs(values[fringe]), abs(values)
            growing = sizes[fringe].max(axis=0) > sizes[~fringe].max(axis=0, initial=0)
            if (growing & (doubt > 1e-6 * (weights @ sizes))).any():
                raise IntegrationError("{integral} diverges, or converges too slowly")
            error = error + doubt
        return Expected(total, error)

    def left_out(self, index: int) -> float:
        return 0.0 if self.whole else max(0.0, 1 - np.exp(self.log_probabilities(index)).sum())


def enumeration(model: Model, thetas: Floats) -> Enumeration | None:
    """None unless the model is discrete, with one distribution for all observations."""
    if model.has_covariates:
        return None
    with model.blamed_at(thetas[0]), quietly():
        law = model.law(thetas[0])
        parts, discrete = law.parts, law.is_discrete
    if len(parts) > 1 and model.n > 1:
        raise InputError("a tuple of distributions stands for the whole sample, so n must be 1")
    with quietly():
        return Enumeration(model, thetas) if discrete else None


Engine = Enumeration | Integration


def engines_for(
    model: Model, thetas: Floats, groups: Sequence[Sequence[Any]], draws: int, rng: Any
) -> list[Engine]:
    """One for each group of statistics whose joint means are wanted."""
    try:
        if listed := enumeration(model, thetas):
            return [listed] * len(groups)
    except _TooLargeError:
        if model.n == 1:
            raise
    return [Integration(model, thetas, group, draws, rng) for group in groups]


def _check_count(count: int) -> None:
    if count > MOST_OUTCOMES:
        raise _TooLargeError(
            f"there are more than the limit of {MOST_OUTCOMES:,} samples; {_ADVICE}"
        )
