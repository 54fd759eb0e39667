"""One family's maximum-likelihood fit to one sample."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.errors import InputError, NoEstimateError, check_choice
from estimand.core.result import ResultBase, parameter_records
from estimand.data.convert import as_sample
from estimand.data.sample import Floats, Sample
from estimand.families.contract import DENSITY, LOWER, OK, UPPER
from estimand.likelihood.axis import Axis
from estimand.likelihood.background import BackgroundRows, check_positive
from estimand.likelihood.causes import misfit_row, why_no_maximum
from estimand.likelihood.condense import MOST_ROWS, condense
from estimand.likelihood.curves import FamilyCurves, value_under
from estimand.likelihood.limits import (
    normal_critical,
    parameter_limit,
    profile_limits,
    tail_error,
    wald_limits,
)
from estimand.likelihood.model import Fitted, ParametricModel
from estimand.likelihood.rows import Rows, table_of
from estimand.likelihood.unbounded import Unbounded, cholesky_of, wald_interval
from estimand.numerics.weights import penalty
from estimand.targets import Target, check_target


@dataclass(frozen=True, eq=False, repr=False)
class Fit(ResultBase):
    """A fitted distribution. `cov` is the inverse observed information, in the order of `params`.

    A parameter that was fixed, or that stands on a bound, has a standard error of zero. With
    background mortality the parameters are those of the excess hazard, and the rest is all-cause.
    """

    family: str
    params: dict[str, float]
    se: dict[str, float]
    cov: Floats = field(repr=False)
    loglik: float
    fixed: dict[str, float]
    k: int
    """The number of parameters that were estimated."""
    sample: Sample = field(repr=False)
    fitted: Fitted = field(repr=False)

    @property
    def n(self) -> int:
        """The number of units, censored or not, which AICc and BIC use."""
        return self.sample.n

    @property
    def notes(self) -> tuple[str, ...]:
        """What deserves a second look in the table that the sample was read from."""
        return self.sample.notes

    @property
    def knots(self) -> list[float]:
        """A spline's, in the log of the value, from the first boundary knot to the last."""
        family = self.fitted.model.family
        return self.fitted.record["knots"][0, : family.knots + 2].tolist() * bool(family.with_knots)

    @property
    def aic(self) -> float:
        return penalty("aic", self.k, self.n) - 2 * self.loglik

    @property
    def aicc(self) -> float:
        return penalty("aicc", self.k, self.n) - 2 * self.loglik

    @property
    def bic(self) -> float:
        return penalty("bic", self.k, self.n) - 2 * self.loglik

    @property
    def cholesky(self) -> Floats:
        """The lower triangular L with L L' = `cov`."""
        return cholesky_of(self.cov)

    @property
    def unbounded(self) -> Unbounded:
        """The parameters, covariance and Cholesky factor on scales such as the log, to draw on."""
        return Unbounded.of(self.fitted.model.family.parameters, self.params, self.cov)

    def quantile(self, p: ArrayLike) -> Any:
        p = np.asarray(p, dtype=float)
        if not ((p > 0) & (p < 1)).all():
            raise InputError("the probability of a quantile must lie between 0 and 1")
        return _plain(self.fitted.at_hazard(-np.log1p(-p)))

    def cdf(self, x: ArrayLike) -> Any:
        return _plain(np.exp(self.fitted.log_of(LOWER, x)))

    def survival(self, x: ArrayLike) -> Any:
        return _plain(np.exp(self.fitted.log_of(UPPER, x)))

    def density(self, x: ArrayLike) -> Any:
        """The density; for counts, the probability of each."""
        return _plain(np.exp(self.fitted.log_of(DENSITY, x)))

    def mean(self) -> float:
        return float(FamilyCurves(self.fitted).mean()[0])

    def value(self, target: Target) -> float:
        # At or below zero, positive families still have a value for it, though it has no interval.
        check_target(target).check_support(False, self.fitted.model.family.discrete)
        return value_under(self.fitted, target)

    def interval(
        self, of: Target | str, level: float = 0.95, method: str = "profile"
    ) -> tuple[float, float]:
        """Limits for a target, or a parameter by name, that take this family as given.

        `method` is "profile" or "wald", which works on the log of a positive number and the log
        odds of a share. `estimate` allows for the choice of family.
        A profile limit is NaN if the fit that is constrained to it does not converge.
        """
        z = normal_critical(tail_error(level, "both"))
        methods = {"profile": profile_limits, "wald": wald_limits}
        limits = methods[check_choice("method", method, methods)]
        if not isinstance(of, str):
            axis = Axis.of(check_target(of), [self.fitted])
            of.check_support(axis.frame.positive, axis.frame.discrete)
            return limits(self.fitted, axis, z)
        parameters = {p.name: p for p in self.fitted.model.family.parameters}
        parameter = parameters[check_choice("parameter", of, parameters)]
        if of in self.fixed:
            return self.fixed[of], self.fixed[of]
        if method == "wald":
            return wald_interval(parameter, self.params[of], z * self.se[of])
        lower, upper = (parameter_limit(self.fitted, parameter, root) for root in (-z, z))
        return lower, upper

    def to_scipy(self) -> Any:
        """The same distribution as a `scipy.stats` object."""
        from scipy import stats

        if not (self.knots or self.sample.background):
            return self.fitted.model.family.to_scipy(stats, **{**self.fixed, **self.params})
        methods: dict[str, Any] = {"_pdf": self.density, "_cdf": self.cdf, "_sf": self.survival}
        methods |= {"_ppf": self.quantile}
        wrapped = {name: _as_method(method) for name, method in methods.items()}
        return type("Fitted", (stats.rv_continuous,), wrapped)(a=0, name=self.family)()

    def _records(self) -> list[dict[str, Any]]:
        return parameter_records(self.params, se=self.se)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({"knots": self.knots} if self.knots else {})

    _json_keys = (
        *("family", "params", "se", "fixed", "loglik", "k", "n"),
        *("aic", "aicc", "bic", "cov"),
    )


def _as_method(function: Callable[[ArrayLike], Any]) -> Any:
    return lambda self, x: function(x)


def _plain(values: Floats) -> Any:
    return float(values) if values.ndim == 0 else values


def fit(sample: Any, family: Any, fixed: Mapping[str, float] | None = None) -> Fit:
    """Fit one family by maximum likelihood.

    Args:
        sample: A `Sample`, or plain values, which are taken as a complete sample.
        family: A family's name, or a family from `scipy.stats`.
        fixed: Parameters to keep at given values, such as `{"shape": 2}`.

    Raises:
        InputError: A row is impossible under the family.
        NoEstimateError: The likelihood has no maximum. The message names the limit it runs into.
    """
    sample, model = as_sample(sample), ParametricModel.of(family, fixed)
    if sample.background:
        check_positive(model.family.on_log)
    sample = sample.for_counts() if model.family.discrete else sample
    if misfit := misfit_row(sample, model):
        raise InputError(misfit)
    table, on_log = table_of(sample), model.family.on_log
    is_slow = len(model.family.parameters) + model.family.starts > 3 and not model.family.knots
    if sample.background:
        fitted = model.fit(BackgroundRows(sample, on_log))
    elif table.shape[1] > (MOST_ROWS if model.free_count > 4 else 20_000) and is_slow:
        rough = model.fit(Rows(condense(table, model.family.discrete), on_log))
        fitted = rough.carried_to(Rows(table, on_log))
    else:
        fitted = model.fit(Rows(table, on_log))
    if fitted.status != OK:
        raise NoEstimateError(
            f"{model.name} has no maximum-likelihood fit: {why_no_maximum(fitted)}"
        )
    return summarise(fitted, sample)


def summarise(fitted: Fitted, sample: Sample) -> Fit:
    model = fitted.model
    values, covariance = (part.tolist() for part in fitted.natural())
    params, se, slopes = {}, {}, []
    for parameter in model.family.parameters:
        index, name = parameter.index, parameter.name
        params[name] = model.fixed.get(name, float(parameter.public(values[index])))
        slope = parameter.power * params[name] if parameter.power else 1.0
        slope = 0.0 if name in model.fixed else slope
        se[name] = abs(slope) * math.sqrt(max(covariance[index][index], 0.0))
        slopes.append((index, slope))
    cov = np.array([[a * covariance[i][j] * b for j, b in slopes] for i, a in slopes]) + 0.0
    return Fit(
        model.family.name,
        params,
        se,
        cov,
        fitted.loglik,
        model.settings,
        model.free_count,
        sample,
        fitted,
    )
