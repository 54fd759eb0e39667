"""One family's fit to units with covariates, and its distribution under any conditions."""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from estimand.core.errors import InputError
from estimand.data.sample import Floats
from estimand.families import location_scale
from estimand.families.contract import LIMIT, ROWS
from estimand.jit.decorators import entry
from estimand.jit.jets import curvature_at, jet_length, slope_at
from estimand.jit.pointers import advance, call, pointer
from estimand.likelihood.covariates.arranging import WORK_ROWS, arrange, move_origin
from estimand.likelihood.covariates.profile import CONSTRAINED, FREE, HELD, compile_profile
from estimand.likelihood.covariates.terms import COLUMNS, SOURCE, TERMS, compile_line
from estimand.likelihood.covariates.units import Units
from estimand.likelihood.model import REPORTED, Fitted, ParametricModel, Precision, copy_models
from estimand.targets.constraint import Constraint

QUANTILE, NATURAL = -1, -2
"""What `at_thetas` gives, beside the density and the tails."""


def directions(model: ParametricModel) -> Floats:
    """The coordinates of theta that a row's location moves: in a mixture, each component's."""
    names = model.family.kernel.NATURAL
    stem = names[0].rstrip("1") if names[0].endswith("1") else None
    return np.array([j == 0 or name[:-1] == stem for j, name in enumerate(names)], float)


def reported_sign(model: ParametricModel) -> int:
    """From the first natural parameter to the one that the coefficients are of."""
    return -1 if model.family.kernel.NATURAL[0].startswith("minus_") else 1


def shifts_values(model: ParametricModel) -> bool:
    """Whether covariates shift y, as in an accelerated failure time model."""
    family = model.family
    own = ("location", "loc", "mean1", "location1") + ("log_scale", "scale") * family.on_log
    return family.kernel.NATURAL[0] in own and "threshold" not in family.kernel.NATURAL


def has_spread(model: ParametricModel) -> bool:
    """Whether it has a second parameter to estimate."""
    return len(model.family.kernel.NATURAL) > 1 and math.isnan(model.blank()["fixed"][0, 1])


def can_vary_spread(model: ParametricModel) -> bool:
    """Whether the second coordinate of theta is one that a predictor can move."""
    return model.family.kernel.NATURAL[1:2] in (("log_scale",), ("log_shape",), ("shape",))


def check_family(model: ParametricModel, spreads: int) -> None:
    if model.family.discrete:
        raise InputError(f"with covariates, {model.name} is a family of regress, not of estimate")
    if (directions(model) * ~np.isnan(model.blank()["fixed"][0, : len(directions(model))])).any():
        raise InputError(f"{model.name} fixes the parameter that the covariates act on")
    if spreads and not can_vary_spread(model):
        raise InputError(f"{model.name} has no one shape that a spread formula could act on")


class TermTable:
    """A TERMS record, with the memory that it points into. The solver takes it for ROWS."""

    def __init__(self, model: ParametricModel, units: Units) -> None:
        kernel, self.units, self.on_log = model.family.kernel, units, model.family.on_log
        size, width = len(kernel.NATURAL), len(units.columns)
        room = units.weights.size + np.count_nonzero(units.entry > -np.inf) + 1
        room += 8 * (room % 512 == 0)  # or every column would compete for one set of the cache
        self.terms, self.work = np.empty((COLUMNS + width, room)), np.empty((WORK_ROWS, room))
        self.state, self.whole = np.zeros((4 + 2 * size + 2 * width, width)), np.zeros(1, TERMS)
        record = self.whole[0]
        record["room"], record["locations"], record["spreads"] = (
            room,
            units.locations,
            units.spreads,
        )
        record["direction"][:size], record["shifts"] = directions(model), shifts_values(model)
        record["divides"] = kernel.NATURAL[:2] == location_scale.NATURAL
        is_line = getattr(kernel, "prepare", None) is location_scale.prepare
        if is_line and not units.spreads and not np.any(units.background):
            record["line_at"] = compile_line(kernel).address
        self._point_into_memory()

    def _point_into_memory(self) -> None:
        self.whole["terms_at"], self.whole["state_at"] = (
            memory.ctypes.data for memory in (self.terms, self.state)
        )
        self.record: np.ndarray = np.ndarray(1, ROWS, self.whole.data)

    def link(self, record: np.ndarray) -> None:
        """A profiled model's record needs nothing from its rows."""

    def copy(self, search: int, own_terms: bool = False) -> Self:
        """With coefficients of its own, so that no search depends on an earlier one."""
        other = copy(self)
        other.whole, other.state = np.frombuffer(bytearray(self.whole), TERMS), self.state.copy()
        other.terms = self.terms.copy() if own_terms else self.terms
        other.whole["search"] = search
        other._point_into_memory()
        return other


@dataclass(frozen=True, eq=False)
class Profiled(ParametricModel):
    """A model whose log-likelihood has the coefficients maximised out."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def blank(self, precision: Precision = REPORTED) -> np.ndarray:
        record = super().blank(precision)
        record["loglik_at"] = compile_profile().address
        return record


@dataclass(frozen=True, eq=False)
class CovariateFit(Fitted):
    """As a `Fitted`, it is the distribution at `origin`, and a constraint applies there.

    A *point* is theta and then the coefficients of the columns, which are in theta's units.
    """

    rows: Any
    origin: Floats | None = None
    """By default the centre of the columns."""

    @classmethod
    def of(cls, model: ParametricModel, units: Units) -> "CovariateFit":
        check_family(model, units.spreads)
        units = units if has_spread(model) else units.without_spread()
        model, on_log = Profiled(model.family, model.fixed), model.family.on_log
        rows: Any = TermTable(model, units)
        bounds = np.array([units.scaled(end, on_log) for end in (units.lower, units.upper)])
        columns = np.require(units.columns, float, ["C", "W"])
        size = len(model.family.kernel.NATURAL)
        _arrange(rows.whole, rows.record, size, bounds, units.given(on_log), columns, rows.work)
        record = model.fit(rows).record
        if on_log and np.any(units.offset):
            record["loglik"] -= (units.weights * units.offset) @ (units.lower == units.upper)
        fit = cls(model, record, rows)
        if fit.status <= LIMIT:
            _refresh(record, rows.whole, np.empty(0))
        return fit

    def __reduce__(self) -> tuple[Any, ...]:
        return _refitted, (self.model, self.units, self.origin)

    @property
    def units(self) -> Units:
        return self.rows.units

    @property
    def point(self) -> Floats:
        return np.append(self.record["theta"][0, : self.size], self.rows.state[0])

    @property
    def free(self) -> np.ndarray:
        """The entries of a point that were estimated and stand on no bound."""
        record, free = self.record[0], np.ones(self.point.size, bool)
        inside = (record["lower"] < record["theta"]) & (record["theta"] < record["upper"])
        free[: self.size] = inside[: self.size]
        return free

    def at(self, origin: Floats) -> "CovariateFit":
        """The same fit, as the distribution where the columns have these values."""
        origin = np.array(origin[: len(self.units.columns)], float)
        record, rows = copy_models(self.record), self.rows.copy(CONSTRAINED, own_terms=True)
        if self.status <= LIMIT:
            _refresh(record, rows.whole, origin - (0 if self.origin is None else self.origin))
        return CovariateFit(self.model, record, rows, origin)

    def constrain(self, constraint: Constraint) -> tuple[float, "CovariateFit"]:
        rows = self.rows.copy(CONSTRAINED)
        root, fitted = Fitted(self.model, self.record, rows).constrain(constraint)
        return root, replace(self, record=fitted.record, rows=rows)

    def settled(self) -> "CovariateFit":
        """After a constraint, with the coefficients that belong to its theta."""
        record, rows = copy_models(self.record), self.rows.copy(CONSTRAINED)
        _refresh(record, rows.whole, np.empty(0))
        return replace(self, record=record, rows=rows)

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        rows, size = self.rows.copy(HELD), self.size
        slopes, jets = np.zeros((size + 1, rows.terms.shape[1])), np.empty((1, jet_length(size)))
        rows.whole["slopes_at"] = slopes.ctypes.data
        _held(self.record, rows.whole, rows.state, self.point[None], jets)
        return slopes[:, : rows.whole["terms"][0]], jets[0]

    @property
    def information(self) -> Floats:
        """Minus the curvature of the log-likelihood at the point."""
        size, state, plain = self.size, self.rows.state, self.rows.whole["plain"][0]
        width = state.shape[1]
        lower = np.zeros((size + width, size + width))
        lower[:size, :size] = plain[
            [[curvature_at(i, j) for j in range(size)] for i in range(size)]
        ]
        lower[size:] = np.hstack((state[4 + size : 4 + 2 * size].T, state[4 + 2 * size :][:width]))
        return -np.tril(lower) - np.tril(lower, -1).T

    @cached_property
    def covariance(self) -> Floats:
        """Of the point, by the observed information; NaN where that is singular."""
        information, free = self.information, np.ix_(self.free, self.free)
        covariance: Any = np.zeros_like(information)
        try:
            root = np.linalg.inv(np.linalg.cholesky(information[free]))
        except np.linalg.LinAlgError:
            return covariance + np.nan
        covariance[free] = root.T @ root
        return covariance

    def scores(self) -> Floats:
        """Each unit's part of the gradient, with its weight: a row a unit."""
        slopes, units = self._derivatives[0], self.units
        sources = self.rows.terms[SOURCE, : slopes.shape[1]].astype(np.intp)
        *by_theta, by_spread = (np.bincount(sources, row, units.weights.size) for row in slopes)
        columns = units.columns - (0 if self.origin is None else self.origin[:, None])
        located = columns[: units.locations] * (directions(self.model) @ by_theta)
        return np.vstack((by_theta, located, columns[units.locations :] * by_spread), dtype=float).T

    def logliks(self, points: Floats) -> Floats:
        """At each row of `points`, up to a constant."""
        rows, jets = self.rows.copy(HELD), np.empty((len(points), jet_length(self.size)))
        _held(self.record, rows.whole, rows.state, np.ascontiguousarray(points), jets)
        return np.nan_to_num(jets[:, 0], nan=-np.inf, neginf=-np.inf)

    def thetas(self, conditions: Floats, points: Floats | None = None) -> Floats:
        """Under each row of conditions: by rows, or for several points by points and rows."""
        points, record = self.point if points is None else points, self.rows.whole[0]
        size, located, width = self.size, self.units.locations, len(self.units.columns)
        columns = (conditions[:, :width] - (0 if self.origin is None else self.origin)).T
        eta = points[..., size : size + located] @ columns[:located]
        thetas: Any = points[..., None, :size] + eta[..., None] * record["direction"][:size]
        if width > located:
            zeta = (points[..., size + located :] @ columns[located:])[..., None]
            if record["divides"]:
                thetas[..., :2] *= np.exp(-zeta)
            else:
                thetas[..., :2] += zeta * [record["tilt"], 1.0]
        return thetas

    def at_thetas(self, thetas: Floats, what: int, values: Any) -> Floats:
        """For each theta and each of its values on the last axis: the y at a cumulative hazard,
        the jet of a log density or a log tail at y, or the jet of a natural parameter by index."""
        shape = thetas.shape[:-1]
        values = np.array(np.broadcast_to(values, (*shape, np.shape(values)[-1])), float, order="C")
        flat = values.reshape(-1, values.shape[-1])
        jets = np.empty((*flat.shape, 0 if what == QUANTILE else jet_length(self.size)))
        _at_thetas(
            self.record, np.array(thetas.reshape(-1, self.size), order="C"), what, flat, jets
        )
        return values if what == QUANTILE else jets.reshape(*values.shape, jets.shape[2])

    def slopes_of(self, jets: Floats) -> Floats:
        return jets[..., [slope_at(j) for j in range(self.size)]]

    def distribution(self, theta: Floats) -> Fitted:
        record = copy_models(self.record)
        record["theta"][0, : self.size] = theta
        return Fitted(self.model, record, self.rows)


def _refitted(model: ParametricModel, units: Units, origin: Floats | None) -> CovariateFit:
    fit = CovariateFit.of(model, units)
    return fit if origin is None else fit.at(origin)


@entry
def _arrange(
    rows: np.ndarray,
    heads: np.ndarray,
    size: int,
    bounds: Floats,
    given: Floats,
    columns: Floats,
    work: Floats,
) -> None:
    lower, upper = pointer(bounds[0]), pointer(bounds[1])
    arrange(rows[0], heads[0], size, lower, upper, given, columns, pointer(work))
    rows[0].search = FREE


@entry
def _refresh(models: np.ndarray, rows: np.ndarray, origin: Floats) -> None:
    """Work out the coefficients and all derivatives at the model's theta, about a new origin."""
    model = models[0]
    if origin.size:
        move_origin(model, rows[0], pointer(origin))
    rows[0].search = CONSTRAINED
    call(model.loglik_at, (model, pointer(model.theta), rows[0], pointer(model.jet)))


@entry
def _held(models: np.ndarray, rows: np.ndarray, state: Floats, points: Floats, out: Floats) -> None:
    model = models[0]
    for i in range(points.shape[0]):
        for j in range(state.shape[1]):
            state[0, j] = points[i, model.size + j]
        theta = advance(pointer(points), i * points.shape[1])
        call(model.loglik_at, (model, theta, rows[0], advance(pointer(out), i * out.shape[1])))


@entry
def _at_thetas(models: np.ndarray, thetas: Floats, what: int, values: Floats, jets: Floats) -> None:
    model, count, length = models[0], values.shape[1], jets.shape[2]
    for i in range(thetas.shape[0]):
        theta, own = advance(pointer(thetas), i * model.size), advance(pointer(values), i * count)
        out = advance(pointer(jets), i * count * length)
        if what == QUANTILE:
            call(model.quantiles_at, (model, theta, own, count, 1e-8))
        elif what == NATURAL:
            for j in range(count):
                call(model.describe_at, (model, theta, int(own[j]), advance(out, j * length)))
        else:
            call(model.points_at, (model, theta, what, own, count, out))
