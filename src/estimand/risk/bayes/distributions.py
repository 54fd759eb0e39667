"""Distributions of the parameters: weighted points, or a density of one or two of them."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, numbers
from estimand.core.calls import blaming, quietly
from estimand.core.errors import InputError, NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.numerics.quadrature import (
    NODES,
    TO_SERIES,
    WEIGHTS,
    Axis,
    integrate,
    series,
    subdivided,
)
from estimand.numerics.roots import crossing, root_between
from estimand.risk.models.expectation import expectation
from estimand.risk.models.laws import Law, ScipyLaw, outcomes_of

Function = Callable[[Floats], Floats]
"""Of parameter vectors, one a row."""


def lone_parameter(thetas: Floats) -> Floats:
    return thetas[:, 0]


class ParameterLaw:
    """A prior or a posterior."""

    names: tuple[str, ...]
    method: str
    continuous = True

    def mean_of(self, function: Function) -> Floats:
        raise NotImplementedError

    def mean_of_costly(self, function: Function) -> Floats:
        """The same, for a function that is slow, or fails far out in the tails."""
        return self.mean_of(function)

    def points(self) -> tuple[Floats, Floats]:
        """Parameter vectors and weights that stand for it, roughly if it is continuous."""
        raise NotImplementedError

    def marginal(self, index: int) -> "ParameterLaw":
        return self

    def quantile_of(self, function: Function, p: Floats) -> Floats:
        return weighted_quantile(*self.values_of(function), p)

    def values_of(self, function: Function) -> tuple[Floats, Floats]:
        """One number at each of the points, with their weights."""
        thetas, weights = self.points()
        values = function(thetas)
        if values.ndim > 1:
            raise InputError("the quantity must be one number")
        known = np.isfinite(values)
        if weights[~known].sum() > 1e-12 * self.continuous:
            raise NoEstimateError("the quantity is not finite wherever the posterior has weight")
        return values[known], weights[known]


def weighted_quantile(values: Floats, weights: Floats, p: ArrayLike) -> Floats:
    """The least value with at least the share p at or below it."""
    return np.quantile(values, np.multiply(p, 1 - 1e-12), weights=weights, method="inverted_cdf")


@checks_keywords
class Points(ParameterLaw):
    """A prior or posterior on a grid, or as draws.

    Args:
        values: The values of a lone parameter, or each parameter's name with a column of them.
        weights: In any units. By default, equal. On an uneven grid, multiply the density by the
            width of each cell.
        log_weights: Their logarithms instead, up to a constant.
    """

    method = "weighted points"
    continuous = False

    def __init__(
        self, values: Any, weights: ArrayLike | None = None, *, log_weights: ArrayLike | None = None
    ) -> None:
        if hasattr(values, "columns"):
            values = {name: values[name] for name in values.columns}
        self.named = isinstance(values, Mapping)
        given = values if self.named else {"theta": values}
        columns = [np.atleast_1d(numbers(str(name), column)) for name, column in given.items()]
        if not columns or any(column.shape != (len(columns[0]),) for column in columns):
            raise InputError("the points must be one column, or names with columns of one length")
        self.names, self.values = tuple(map(str, given)), np.column_stack(columns)
        self.weights = _shares(len(self.values), weights, log_weights)

    def __repr__(self) -> str:
        return f"Points({len(self.values):,} values of {', '.join(self.names)})"

    def points(self) -> tuple[Floats, Floats]:
        return self.values[self.weights > 0], self.weights[self.weights > 0]

    def mean_of(self, function: Function) -> Floats:
        values, weights = self.points()
        with quietly():
            found = function(values)
            total = series(values, weights, found.reshape(len(values), -1))[0]
        return total.reshape(found.shape[1:])

    def marginal(self, index: int) -> "Points":
        return Points({self.names[index]: self.values[:, index]}, self.weights)


def _shares(size: int, weights: Any, log_weights: Any) -> Floats:
    if log_weights is not None:
        if weights is not None:
            raise InputError("give weights or log_weights, not both")
        with blaming("reading log_weights"):
            logs = np.array(log_weights, np.float64, ndmin=1)
        impossible = logs == -np.inf
        logs = numbers("log_weights", np.where(impossible, 0, logs))
        logs[impossible] = -np.inf
        weights = np.zeros(logs.shape) if impossible.all() else np.exp(logs - logs.max())
    shares = np.ones(size) if weights is None else np.atleast_1d(numbers("weights", weights))
    if shares.shape != (size,):
        raise InputError(f"there are {size:,} points, but {shares.size:,} weights")
    if shares.min() < 0 or not shares.any():
        raise InputError("weights cannot be negative, or all zero")
    shares = shares / shares.max()
    return shares / shares.sum()


class Density(ParameterLaw):
    """Of one parameter, known up to a constant."""

    method = "quadrature"

    def __init__(self, name: str, law: Law, noise: float = 0.0) -> None:
        """`noise` is the rounding error of the log-density."""
        self.names, self.law, self._rtol = (name,), law, max(1e-10, 100 * noise)
        self.continuous = not law.support.discrete
        if not self.continuous:
            self.method = "enumeration"

    def mean_of(self, function: Function) -> Floats:
        return expectation(
            lambda x: function(x[:, None]), self.law, self._rtol, normalised=False
        ).value

    def mean_of_costly(self, function: Function) -> Floats:
        near = copy(self.law)
        near.depth = 22.0
        try:
            return Density(self.names[0], near, noise=1e-10).mean_of(function)
        except NoEstimateError as reason:
            try:  # the function may yet level off farther out
                return self.mean_of(function)
            except InputError:
                raise reason from None

    @cached_property
    def _panels(self) -> tuple[Axis, Floats, Floats]:
        """The axis, edges on it that resolve the density, and the mass beyond each end."""
        with quietly():
            axis = self.law.axis()
            found = integrate(lambda x, _: np.ones((len(x), 1)), axis, rtol=self._rtol)
        return axis, found.edges, found.beyond[:, 0, 0]

    def nodes(self, pieces: int) -> tuple[Floats, Floats]:
        """Values and their log-densities times the half-width, with a row for each panel."""
        axis, edges, _ = self._panels
        edges = subdivided(edges, pieces)
        half = np.diff(edges)[:, None] / 2
        t = edges[:-1, None] + half * (NODES + 1)
        with quietly():
            x, logs, _ = axis.log_weight(t.ravel())
        return x.reshape(t.shape), logs.reshape(t.shape) - axis.top + np.log(half)

    def points(self, pieces: int = 4) -> tuple[Floats, Floats]:
        if self.continuous:
            x, logs = self.nodes(pieces)
            weights = np.exp(logs) * WEIGHTS
        else:
            x, logs = outcomes_of(self.law)
            weights = np.exp(logs - logs.max())
        return x[weights > 0][:, None], weights[weights > 0] / weights.sum()

    def quantile_of(self, function: Function, p: Floats) -> Floats:
        if function is lone_parameter and isinstance(self.law, ScipyLaw):
            return self.law.quantile(p)
        if function is lone_parameter and self.continuous:
            return self._own_quantile(p)
        values, weights = self.values_of(function)
        found = weighted_quantile(values, weights, p)
        for i, share in enumerate(p if self.continuous else ()):

            def excess(cut: float, share: float = share) -> float:
                return float(self.mean_of(lambda t: (function(t) <= cut).astype(float))) - share

            near = [share / 2, (1 + share) / 2]
            low, high = weighted_quantile(values, weights, near)
            atom = weights[values == found[i]].sum() > 2 * weights.max()
            if not atom and excess(low) < 0 < excess(high):
                found[i] = root_between(excess, low, high, 1e-10 * min(share, 1 - share))
        return found

    def _own_quantile(self, p: Floats) -> Floats:
        axis, edges, beyond = self._panels
        sums = legendre.legint(TO_SERIES @ np.exp(self.nodes(1)[1]).T, lbnd=-1)
        below = beyond[0] + np.append(0, np.cumsum(sums.sum(axis=0)))
        wanted = p * (below[-1] + beyond[1])
        panel = np.clip(np.searchsorted(below, wanted) - 1, 0, len(edges) - 2)
        place = np.array(list(map(_place_in_panel, sums.T[panel], wanted - below[panel])))
        t = edges[panel] + (place + 1) / 2 * np.diff(edges)[panel]
        with quietly():  # past the panels, the mass falls exponentially in t
            densities = np.exp(axis.log_weight(edges[[0, -1]])[1] - axis.top)
            spread = beyond / densities
            low = edges[0] + spread[0] * np.log(wanted / beyond[0])
            high = edges[-1] - spread[1] * np.log((below[-1] + beyond[1] - wanted) / beyond[1])
            t = np.where(wanted < below[0], low, np.where(wanted > below[-1], high, t))
            return axis.place(t)[0]


def _place_in_panel(cumulative: Floats, mass: float) -> float:
    """Where a Legendre series on -1 to 1 reaches the mass."""
    tolerance = 1e-15 * abs(mass)
    return crossing(lambda t: float(legendre.legval(t, cumulative)), mass, 0, 1, (-1, 1), tolerance)
