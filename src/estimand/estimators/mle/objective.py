"""What is maximised: a model's log-likelihood, or the sum of a user's function."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from estimand.core.arrays import Floats, parts_of, unique_rows
from estimand.core.calls import blaming
from estimand.core.errors import EstimandError, InputError, NoEstimateError
from estimand.data.sample import Sample
from estimand.data.units import why_not_complete
from estimand.numerics.bounds import Axes
from estimand.numerics.optimise import BLOCK, SumOfTerms, Terms
from estimand.risk.models.laws import Law
from estimand.risk.models.model import Model
from estimand.risk.models.samples import observations, units_under
from estimand.risk.models.spaces import Space

_PILOT_ROWS = 250


@dataclass(frozen=True, kw_only=True)
class Objective(SumOfTerms):
    """A sum to be maximised, with the names of its parameters and what the data say of them."""

    model: Model
    data_values: Floats
    """Numbers from the data, in order, which suggest where the parameters may lie."""
    pilot: "Objective | None" = None
    """A quicker function with about the same maxima."""
    may_spike: bool = False
    """Whether it may have a narrow peak where a parameter equals one of `data_values`."""

    @classmethod
    def of(cls, model: Model, terms: Terms, weights: Floats, values: Floats, **more: Any) -> Self:
        low, high = quantiles(values, 5)[[1, 3]]
        more["spread"] = float(high - low or values[-1] - values[0] or abs(low) or 1.0)
        more["bounds"] = model.bounds
        return cls(model=model, terms=terms, weights=weights, data_values=values, **more)

    @cached_property
    def continuous_axes(self) -> Axes:
        return np.flatnonzero([not space.discrete for space in self.model.spaces])

    def nearest_value(self, x: float) -> float:
        return float(self.data_values[np.abs(self.data_values - x).argmin()])


def domain_from(parameters: Any) -> Model:
    """Names and spaces for a function that is not a distribution."""
    return Model(lambda **_: None, parameters)


def is_family(model: Model) -> bool:
    """Whether the model is a family of scipy.stats itself, and not a function that gives one."""
    is_own = model.family is not None or hasattr(model.distribution, "ppf")
    return is_own and model.support is None and not model.has_covariates


class Censored(Model):
    """A model of the units of a `Sample`, each a row (lower, upper, entry, background).

    The last is the known hazard at an exact value, or the known chance of a death in an interval.
    The model then describes the excess hazard, with density f and survival S. An exact value adds
    log(f + background * S), and an interval log(S(lower) - S(upper) + background * S(upper)). The
    known part of the survival is a constant, and is left out as it is in `es.fit`.
    """

    def __init__(self, model: Model) -> None:
        vars(self).update(vars(model), _takes_arrays=None)

    def law(self, theta: Any) -> Law:
        law = super().law(theta)

        def formula(rows: Floats) -> Floats:
            lower, upper, entry, background = rows.T
            (above, beyond), (before, below) = (
                (law.log_tail(lower, side), law.log_tail(upper, side)) for side in (True, False)
            )
            # From the smaller tail, as two values near 1 would cancel
            gap = np.where(below < above, before - below, beyond - above)
            between = np.minimum(below, above) + np.log(-np.expm1(gap))
            logs = np.where(lower == upper, law.log_density(lower), between)
            if background.any():
                # An interval outside the model's support is NaN so far, yet other causes can act.
                logs = np.where(np.isnan(logs), -np.inf, logs)
                logs = np.logaddexp(logs, np.log(background) + beyond)
            return logs - law.log_tail(entry, True) if entry.max() > -np.inf else logs

        return Law(formula, Space())


def with_rows(model: Model, data: Any, starts: Floats) -> tuple[Model, Floats]:
    """The data with one unit a row, and the model of such rows."""
    if not isinstance(data, Sample) or why_not_complete(data) is None:
        return model, observations(data, model)
    units = units_under(model, _suited_to(model, data, starts))
    background = np.zeros(units.n)
    if units.background is not None:
        background = units.background.chances(units.lower, units.upper)
    return Censored(model), np.column_stack([units.lower, units.upper, units.entry, background])


def _suited_to(model: Model, sample: Sample, starts: Floats) -> Sample:
    """Apply the rules of `es.fit` for the parts whose meaning depends on the model.

    Under a discrete model `>=3` is `>2`, and background mortality needs a model of lifetimes.
    """
    if sample.closed_left is None and sample.background is None:
        return sample
    from estimand.likelihood.background import check_positive
    from estimand.likelihood.model import find_family

    if isinstance(model.family, str):  # it may have no form in scipy.stats
        family = find_family(model.family)
        is_discrete, is_lifetime = family.discrete, family.on_log
    else:
        law = _some_law(model, starts)
        is_discrete = getattr(law, "discrete", False)
        starts_at_zero = np.all(law.log_tail(np.zeros(1), upper=False) == -np.inf)
        is_lifetime = bool(starts_at_zero) and not is_discrete
    if sample.background is not None:
        check_positive(is_lifetime)
    return sample.for_counts() if is_discrete else sample


def _some_law(model: Model, starts: Floats) -> Law:
    """The distribution at the first of a few parameter vectors where the model gives one."""
    for theta in [*starts, *map(model.inside, (0.4, 0.6, 0.1))]:
        with suppress(EstimandError):
            return model.law(theta)
    return model.law(model.inside(0.9))


def quantiles(ordered: Floats, count: int) -> Floats:
    """Evenly spaced order statistics, from the least to the greatest."""
    return ordered[np.rint(np.arange(count) * (len(ordered) - 1) / (count - 1)).astype(int)]


def log_likelihood(model: Model, y: Floats) -> Objective:
    """With ties counted once, and a pilot if the distinct values are many."""
    values = y
    if isinstance(model, Censored):
        times = y[:, :3]  # the last column is the background
        values = times[np.isfinite(times)]
    ordered, counts = np.sort(values, axis=None), np.ones(len(y))
    if model.has_covariates:  # each row has its own distribution, so all stay in their order
        return Objective.of(model, log_densities(model, y), counts, ordered)
    if isinstance(model, Censored) or y.ndim == 1:
        y, ties = unique_rows(y, return_counts=True)
        counts = ties.astype(float)

    def on(rows: Floats, weights: Floats) -> Objective:
        takes_arrays = is_family(model) or model.support is not None
        return Objective.of(
            model,
            log_densities(model, rows),
            weights,
            ordered,
            is_vectorised=takes_arrays and len(rows) <= 2 * _PILOT_ROWS,
            may_spike=y.ndim == 1 and not is_family(model),  # none in scipy.stats does
        )

    if len(y) <= 2 * _PILOT_ROWS:
        return on(y, counts)
    # One value stands for each share of the data. The shares shrink to single rows at the ends,
    # where the terms change fastest and where a value may bound a parameter.
    shares = (1 - np.cos(np.linspace(0, np.pi, _PILOT_ROWS - 1))) / 2
    edges = np.unique(np.concatenate([[0, len(y)], np.rint(1 + shares * (len(y) - 2))])).astype(int)
    pilot = on(y[(edges[:-1] + edges[1:] - 1) // 2], np.add.reduceat(counts, edges[:-1]))
    return replace(on(y, counts), pilot=pilot)


def log_densities(model: Model, y: Floats) -> Terms:
    """Each observation's log-density, for many parameter vectors."""
    # A family treats each row alone, and its many temporary arrays are far faster in the cache.
    blocks = np.array_split(y, 2 * len(y) // BLOCK + 1) if is_family(model) else [y]

    def terms(thetas: Floats) -> Floats:
        found = np.concatenate([model.log_densities(block, thetas) for block in blocks], axis=1)
        if found.shape != (len(thetas), len(y)):
            raise InputError(
                f"the data have the shape {y.shape}, but the model must give one number for each "
                f"row, not the shape {found.shape[1:]}"
            )
        return found

    return guarded(terms, len(y))


def users_terms(
    function: Callable[[Floats, Any], Any], data: Any, trials: Floats
) -> tuple[Terms, int]:
    """The function's terms, and their number at the first of `trials` where it runs."""

    def rows(theta: Floats) -> Floats:
        with blaming("the function"):
            returned = function(theta, data)
            if np.iscomplexobj(returned):
                raise ValueError("the values are complex")
            return np.array(returned, dtype=float).squeeze()

    for index, theta in enumerate(trials, start=1):
        try:
            shape = rows(theta).shape
            break
        except InputError:
            if index == len(trials):
                raise
    if len(shape) != 1 or not shape[0]:
        raise InputError(
            f"the function must return one value a row, not their sum or shape {shape}"
        )

    def terms(thetas: Floats) -> Floats:
        found = [rows(theta) for theta in thetas]
        if any(one.shape != shape for one in found):
            raise InputError("the function's number of rows changed; give a row 0, don't drop it")
        return np.array(found)

    return guarded(terms, shape[0]), shape[0]


def guarded(terms: Terms, count: int) -> Terms:
    """With -inf where the function's arithmetic fails, as it may far from the estimate."""

    def safe(thetas: Floats) -> Floats:
        try:
            return terms(thetas)
        except InputError as error:
            if not isinstance(error.__cause__, ValueError | ArithmeticError):
                raise
        except NoEstimateError:
            pass
        if len(thetas) == 1:
            return np.full((1, count), -np.inf)
        return np.concatenate([safe(half) for half in np.array_split(thetas, 2)])

    return safe


def values_in(data: Any) -> Floats:
    """The finite numbers, in order, in an array or a table, or in a tuple or mapping of them."""
    found = [np.empty(0)]
    for part in parts_of(data):
        with suppress(TypeError, ValueError):
            found.append(np.asarray(part).astype(float, casting="same_kind").ravel())
    values = np.concatenate(found)
    values = np.sort(values[np.isfinite(values)])
    return values if len(values) else np.zeros(1)
