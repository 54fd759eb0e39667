"""Python's handle on a compiled family, and on its fit to some rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.errors import InputError, check_choice
from estimand.data.sample import Floats
from estimand.families import contract
from estimand.families.catalogue import FAMILIES
from estimand.families.contract import FAILED, LIMIT, MODEL, OK
from estimand.families.family import Family
from estimand.families.kernels import functions_of
from estimand.jit.jets import curvature_at, jet_length
from estimand.likelihood.rows import Rows
from estimand.likelihood.solver import entries
from estimand.likelihood.solver.constraints import compile_excess
from estimand.likelihood.solver.newton import compile_solver
from estimand.targets.constraint import Constraint


class Precision(NamedTuple):
    tolerance: float
    """The gain in log-likelihood at which a last Newton step is trusted."""
    rough: bool
    """Whether to skip the search for rival maxima, and integrate to six digits and not ten."""


REPORTED = Precision(1e-11, rough=False)
BATCH = Precision(1e-6, rough=False)  # leaves an error of about 1e-7 standard errors
SIMULATED = Precision(1e-3, rough=True)  # leaves an error of about 1e-4 in a signed root


def find_family(family: Any) -> Family:
    if isinstance(family, Family):
        return family
    if hasattr(family, "logsf"):
        from estimand.families.from_scipy import from_scipy

        return from_scipy(family)
    return FAMILIES[check_choice("family", family, FAMILIES)]


@cache
def _blank(family: Family, precision: Precision) -> np.ndarray:
    record = np.zeros(1, MODEL)
    shared = {"maximise": compile_solver(), "excess": compile_excess()}
    for name, function in (functions_of(family.kernel) | shared).items():
        record[f"{name}_at"] = function.address
    for name in ("on_log", "discrete", "local", "heavy", "shrinks", "starts", "reach"):
        record[name] = getattr(family, name)
    record["tolerance"], record["rough"] = precision
    record["size"], record["fixed"] = len(family.kernel.NATURAL), np.nan
    record["tail"] = family.tail % record["size"]
    record["cured"] = len(family.base.kernel.NATURAL) if family.base else 0
    for index, sign in family.escapes.items():
        record["escapes"][0, index] = sign
    record["at_lower"] = record["at_upper"] = LIMIT
    for edge in family.edges:
        record["at_upper" if edge.upper else "at_lower"][0, edge.index] = edge.status
    for index, value in family.constants.items():
        record["fixed"][0, index] = value
    return record


@dataclass(frozen=True)
class ParametricModel:
    """A family, with any parameters that the user fixed."""

    family: Family
    fixed: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, family: Any, fixed: Mapping[str, float] | None = None) -> Self:
        found = find_family(family)
        if fixed is not None and not isinstance(fixed, Mapping):
            raise InputError(f"fixed must map names to values, as in {{'shape': 2}}, not {fixed!r}")
        fixed = {**found.defaults, **(fixed or {})}
        if found.with_knots:
            found = found.with_knots(fixed.pop("knots", found.knots))
        known = {p.name: p for p in (*found.parameters, *found.settings)} if fixed else {}
        for name, value in (fixed or {}).items():
            known[check_choice(f"{found.name} parameter", name, known)].natural(value)
        for name in (setting.name for setting in found.settings):
            if name not in (fixed or {}):
                raise InputError(
                    f'{found.name} needs its {name}: give "{found.name}({name}=U)" as the family, '
                    f"or in a fit fixed={{'{name}': U}}. For data that are excesses, U is 0"
                )
        return cls(found, {name: float(value) for name, value in (fixed or {}).items()})

    def __reduce__(self) -> tuple[Any, ...]:
        family = getattr(self.family.kernel, "distribution", self.family.name)
        return ParametricModel.of, (family, self.settings)

    @property
    def settings(self) -> dict[str, float]:
        """What `fixed` was given as: the fixed parameters, and a spline's number of knots."""
        return {**({"knots": self.family.knots} if self.family.with_knots else {}), **self.fixed}

    @property
    def name(self) -> str:
        settings = ", ".join(f"{name}={value:.15g}" for name, value in self.settings.items())
        return f"{self.family.name}({settings})" if settings else self.family.name

    @property
    def is_positive(self) -> bool:
        """Whether it is for continuous values that start at zero."""
        return self.family.on_log or (self.family.name == "gpd" and not self.fixed["threshold"])

    @property
    def free_count(self) -> int:
        return sum(parameter.name not in self.fixed for parameter in self.family.parameters)

    def blank(self, precision: Precision = REPORTED) -> np.ndarray:
        """A MODEL record that is ready to be fitted. The first call compiles the family."""
        record = copy_models(_blank(self.family, precision))
        for parameter in (*self.family.parameters, *self.family.settings) if self.fixed else ():
            if parameter.name in self.fixed:
                record["fixed"][0, parameter.index] = parameter.natural(self.fixed[parameter.name])
                record["shrinks"] &= parameter.index > 1
        return record

    def fit(self, rows: Rows) -> "Fitted":
        record = self.blank()
        rows.link(record)
        entries.fit(record, rows.record)
        # Noise in numerical derivatives can end a search on a level stretch far along a runaway.
        if record["status"][0] == OK and hasattr(kernel := self.family.kernel, "neighbours"):
            for name, value in kernel.neighbours(record["theta"][0]):
                if name not in self.fixed:
                    other = ParametricModel(self.family, {**self.fixed, name: value}).blank()
                    rows.link(other)
                    entries.fit(other, rows.record)
                    if other["status"][0] == OK and other["loglik"] > record["loglik"] - 1e-3:
                        record["status"] = LIMIT
        return Fitted(self, record, rows)


def copy_models(*records: Any) -> np.ndarray:
    """MODEL records in one new array. NumPy's own copy goes field by field, and is slow."""
    return np.frombuffer(bytearray().join(records), MODEL)


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model at one value of its parameters: the maximum on `rows`, free or under a constraint."""

    model: ParametricModel
    record: np.ndarray
    rows: Rows

    def __reduce__(self) -> tuple[Any, ...]:
        return _relinked, (self.model, self.record, self.rows)

    @cached_property
    def status(self) -> int:
        return int(self.record["status"][0])

    @cached_property
    def loglik(self) -> float:
        return float(self.record["loglik"][0])

    @property
    def unconverged(self) -> bool:
        """Whether the search stopped short of a maximum, so that `loglik` is only a lower bound."""
        return self.status == FAILED and self.loglik > -math.inf

    def constrain(self, constraint: Constraint) -> tuple[float, "Fitted"]:
        """The signed root at the constraint, and the best fit that meets it.

        A search for a limit may pass over fits that are `unconverged`, but must not end on one.
        """
        constrained = copy_models(self.record)
        return entries.constrain(constrained, self.rows.record, constraint), Fitted(
            self.model, constrained, self.rows
        )

    def carried_to(self, rows: Rows) -> "Fitted":
        """The maximum on the rows that this fit's rows were condensed from."""
        if self.status > LIMIT:
            return self
        record = copy_models(self.record)
        entries.carry_over(record, rows.record)
        return Fitted(self.model, record, rows)

    @property
    def uncured(self) -> "Fitted":
        """The distribution of the units that do fail."""
        if not (index := self.record["cured"][0]):
            return self
        record = copy_models(self.record)
        record["fixed"][0, index] = 0.0
        return Fitted(self.model, record, self.rows)

    @property
    def excess(self) -> "Fitted":
        """The family's own distribution, without any background mortality."""
        if not self.record["background"][0]:
            return self
        return _relinked(self.model, self.record, Rows(self.rows.table, self.rows.on_log))

    def natural(self) -> tuple[Floats, Floats]:
        """The natural parameters by index, and their covariance."""
        values, covariance = np.empty(self.size), np.empty((self.size, self.size))
        entries.summarise(self.record, values, covariance)
        return values, covariance

    def variance(self, constraint: Constraint) -> tuple[float, float]:
        """How far the fit is above the constraint, and the delta method's variance of that."""
        return entries.excess_and_variance(self.record, constraint)

    @property
    def size(self) -> int:
        """The number of the solver's coordinates."""
        return len(self.model.family.kernel.NATURAL)

    @property
    def point(self) -> Floats:
        """The solver's coordinates at this fit."""
        return self.record["theta"][0, : self.size]

    def jets(self, thetas: Floats, natural: int = -1) -> Floats:
        """For each row of thetas, the jet of a natural parameter, or else of the log-likelihood."""
        jets = np.empty((len(thetas), jet_length(self.size)))
        entries.jets(self.record, self.rows.record, np.ascontiguousarray(thetas), natural, jets)
        return jets

    def logliks(self, points: Floats) -> Floats:
        """The log-likelihood at each row of points, up to a constant."""
        return self.jets(points)[:, 0]

    @property
    def information(self) -> Floats:
        """Minus the curvature of the log-likelihood at the point."""
        places = [[curvature_at(i, j) for i in range(self.size)] for j in range(self.size)]
        return -self.jets(self.point[None])[0][places]

    def settled(self) -> "Fitted":
        """After a constraint, the fit with everything that belongs to its point up to date."""
        return self

    def _thetas(self, thetas: Floats | None) -> Floats:
        return np.array(self.record["theta"][:, : self.size]) if thetas is None else thetas

    def log_of(self, what: int, x: ArrayLike, thetas: Floats | None = None) -> Floats:
        """The log density or a log tail at each x: under this fit, or each under its own theta."""
        x, thetas, family = np.asarray(x, dtype=float), self._thetas(thetas), self.model.family
        y = x.reshape(len(thetas), -1)
        if family.on_log:
            with np.errstate(divide="ignore"):
                y = np.log(np.maximum(y, 0))
        inside = np.isfinite(y)
        logs = np.ascontiguousarray(np.where(inside, y, self.record["centre"][0]))
        entries.log_points(self.record, thetas, what, logs)
        if what == contract.DENSITY and family.on_log:
            logs[inside] -= y[inside]
        elif what == contract.DENSITY and family.discrete:
            logs[inside] -= [
                math.lgamma(k + 1) if k >= 0 and k.is_integer() else math.inf for k in y[inside]
            ]
            logs[y < 0] = -np.inf
        if not inside.all():
            is_certain = ((y > 0) == (what == contract.LOWER)) & (what != contract.DENSITY)
            logs = np.where(inside, logs, np.where(is_certain, 0.0, -np.inf))
            logs[np.isnan(y)] = np.nan
        return logs.reshape(x.shape)

    def at_hazard(self, hazard: ArrayLike, thetas: Floats | None = None) -> Floats:
        """The values whose survival is exp(-hazard), under thetas as in `log_of`."""
        y, thetas = np.array(hazard, dtype=float, order="C"), self._thetas(thetas)
        entries.quantiles(self.record, thetas, y.reshape(len(thetas), -1))
        with np.errstate(over="ignore"):
            return np.exp(y) if self.model.family.on_log else y

    def quantile(self, p: float) -> float:
        return float(self.at_hazard(-math.log1p(-p)))


def _relinked(model: ParametricModel, record: np.ndarray, rows: Rows) -> Fitted:
    """A fit from another process, where the family's functions had other addresses."""
    record = copy_models(record)
    addresses = [name for name in MODEL.names or () if name.endswith("_at")]
    record[addresses] = model.blank()[addresses]
    rows.link(record)
    return Fitted(model, record, rows)
