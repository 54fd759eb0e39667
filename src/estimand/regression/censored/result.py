"""A regression of censored values under one family: coefficients, ratios and predictions."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, NoEstimateError, check_choice, check_number
from estimand.core.notes import Note, has_code
from estimand.core.result import Ratio
from estimand.core.strict import strict
from estimand.data.design import Design
from estimand.data.formula import INTERCEPT
from estimand.data.wording import listed
from estimand.estimators.result import critical_value
from estimand.likelihood.background import check_positive
from estimand.likelihood.covariates.checks import Check, checks_of
from estimand.likelihood.covariates.existence import check_maximum, check_values, maximum
from estimand.likelihood.covariates.fit import CovariateFit, has_spread, shifts_values
from estimand.likelihood.covariates.layout import Layout
from estimand.likelihood.covariates.parameters import acts_on_hazard, acts_on_logs, parameters_of
from estimand.likelihood.covariates.weighting import design_effect
from estimand.likelihood.limits import tail_error
from estimand.likelihood.model import Fitted, ParametricModel, copy_models
from estimand.regression.censored.predictions import Predictor
from estimand.regression.covariance import CLUSTERED, SERIAL, Choice
from estimand.regression.response import weight_notes
from estimand.regression.result import Prediction, Regression

LOG_SCALE = "log(scale)"

_COVARIANCES = ("model", "HC0", "HC1", *CLUSTERED, *SERIAL)
_FEW_FAILURES = 30


@dataclass(frozen=True, eq=False, repr=False)
class LifetimePrediction(Prediction):
    """A quantile or a survival probability at each new row. `interval` says which."""

    target: str
    """Such as "10% quantile"."""
    side: str
    method: str
    """How the limits were found: "profile" or "wald"."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"target": self.target, "side": self.side, "method": self.method}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LifetimeRegression(Regression):
    """The formula's coefficients come first, and then the family's other parameters."""

    _layout: Layout
    _fit: CovariateFit
    _point_cov: Floats

    @property
    def scale(self) -> float:
        """The scale of the log times: the lognormal's sdlog, or one over the Weibull's shape.

        It is NaN for a family with no such parameter, or if it varies.
        """
        return math.nan if self.design.spread else math.exp(self.params.get(LOG_SCALE, math.nan))

    @property
    def failures(self) -> float:
        """The units that failed. Sampling weights count with a mean of 1."""
        return float(self._fit.units.weights @ (self._fit.units.upper < math.inf))

    @property
    def aic(self) -> float:
        """Akaike's criterion, which counts the family's own parameters too."""
        return 2 * (len(self.params) - self.loglik)

    @property
    def ratio_name(self) -> str | None:
        model = self._fit.model
        if self.design.spread or not model.family.on_log:
            return None
        return "hazard ratio" if acts_on_hazard(model) else "time ratio"

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Tests of a common shape and of lack of fit, as far as the data allow them."""
        fit = self._fit
        if "weights" in self.design.extras:
            share = 1 / design_effect(fit, self.design.sample.counts)
            fit = CovariateFit.of(fit.model, self._layout.tempered(share).units)
        return checks_of(fit, self.design)

    def hazard_ratios(self, level: float = 0.95) -> dict[str, Ratio]:
        """For each term, where hazards are proportional: the Weibull, exponential and Gompertz."""
        if not self.has_hazard_ratios:
            raise InputError(f"hazards are not proportional under this {self.family} model")
        slopes = np.zeros((len(self.design.names), len(self._point_cov)))
        slopes[:, self._fit.size :] = -self._layout.location.to_original[:, 1:]
        ratios = zip(self.design.names, self._ratios(slopes, self._fit.point, level), strict=True)
        return {name: ratio for name, ratio in ratios if name != INTERCEPT}

    def acceleration(self, at: Any, use: Any, level: float = 0.95) -> list[Ratio]:
        """For each row of `at`, how many times longer units last under the conditions `use`."""
        if self.ratio_name != "time ratio" or not shifts_values(self._fit.model):
            raise InputError(f"under this {self.family} model, each quantile has its own factor")
        (tested, offset), (used, used_offset) = map(self._layout.conditions, (at, use))
        if len(used) != 1:
            raise InputError("use is one set of conditions")
        own = parameters_of(self._fit, self._layout)
        width = len(self.design.names)
        rows = (used - tested) @ np.linalg.inv(self._layout.location.to_original)[1:]
        logs = rows @ own.values[:width] + used_offset - offset
        return self._ratios(rows @ own.slopes[:width], None, level, logs)

    @property
    def has_hazard_ratios(self) -> bool:
        is_weibull = self.family in ("weibull", "exponential")
        return not self.design.spread and (is_weibull or self.ratio_name == "hazard ratio")

    def _ratios(self, slopes: Floats, point: Any, level: float, logs: Any = None) -> list[Ratio]:
        logs = slopes @ point if logs is None else logs
        errors = np.sqrt(np.einsum("ij,ij->i", slopes @ self._point_cov, slopes))
        with np.errstate(over="ignore"):
            ends = np.exp(logs + critical_value(level, self.df) * np.outer([0, -1, 1], errors))
        return [Ratio(*each) for each in ends.T.tolist()]

    def quantile(
        self,
        p: float,
        at: Any = None,
        *,
        level: float = 0.95,
        side: str = "both",
        method: str = "profile",
    ) -> LifetimePrediction:
        """The time by which a share `p` has failed, with profile-likelihood limits.

        Args:
            p: 0.1 for the B10 life.
            at: The conditions: a mapping of columns or single values, a data frame or a path.
                By default, the rows that were fitted.
            level: The confidence level.
            side: "both", or "lower" or "upper" for one limit.
            method: "profile", or "wald", which is far quicker but needs many failures.
        """
        p = check_number("the quantile's p", p, 0, 1)
        found = self._predictor_at(at, level, side, method).quantile(p)
        target = f"{100 * p:.10g}% quantile{self._of_the_excess}"
        return LifetimePrediction(*found, level, "quantile", target, side, method)

    def survival(
        self,
        time: float,
        at: Any = None,
        *,
        level: float = 0.95,
        side: str = "both",
        method: str = "profile",
    ) -> LifetimePrediction:
        """The probability of lasting beyond `time`, with profile limits, as for `quantile`."""
        time = check_number("the time", time, 0 if self._fit.model.family.on_log else -math.inf)
        found = self._predictor_at(at, level, side, method).survival(time)
        target = f"probability of exceeding {time:.10g}{self._of_the_excess}"
        return LifetimePrediction(*found, level, "survival", target, side, method)

    def predict(
        self, data: Any = None, *, level: float = 0.95, method: str = "profile"
    ) -> LifetimePrediction:
        """The median life: `quantile(0.5, data)`."""
        return self.quantile(0.5, data, level=level, method=method)

    @property
    def _of_the_excess(self) -> str:
        return " under the excess hazard alone" * bool(self.design.sample.background)

    def _predictor_at(self, at: Any, level: float, side: str, method: str) -> Predictor:
        critical = critical_value(1 - 2 * tail_error(level, side), self.df)
        roots = np.where([side == "upper", side == "lower"], math.inf, critical) * [-1, 1]
        is_profile = check_choice("method", method, ("profile", "wald")) == "profile"
        return Predictor(
            self._fit, self._point_cov, *self._layout.conditions(at), roots, is_profile
        )

    def widened(self) -> "LifetimeRegression":
        """The same fit, with errors and limits that allow for having few failures.

        The variances grow by failures / (failures - coefficients), and the limits use Student's t.
        For complete lognormal data, that makes the coefficients' limits exact.
        """
        width, sample = len(self.design.names), self.design.sample
        df = max(sample.n - sample.tally["right"] - width, 1.0)
        return replace(
            self,
            cov=self.cov * (1 + width / df),
            df=min(self.df, df),
            notes=tuple(note for note in self.notes if not has_code(note, "few-failures")),
            _point_cov=self._point_cov * (1 + width / df),
        )

    def statistics(self) -> dict[str, float]:
        shape = {"shape": 1 / self.scale} if self.family in ("weibull", "loglogistic") else {}
        measures = {"failures": self.failures, "scale": self.scale} | shape
        return measures | {"log-likelihood": self.loglik, "AIC": self.aic}

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        hazards = self.hazard_ratios(level) if self.has_hazard_ratios else {}
        own = {
            "failures": self.failures,
            "scale": self.scale,
            "aic": self.aic,
            "spread": self.design.spread and self.design.spread.formula,
            "hazard_ratios": {name: ratio._asdict() for name, ratio in hazards.items()},
        }
        return super().to_dict(level) | strict(own)


def fit_lifetimes(
    design: Design, model: ParametricModel, cov: Any, lags: Any
) -> LifetimeRegression:
    usual = "HC0" if "weights" in design.extras else "model"
    choice = Choice.of(cov, lags, design, usual, robust="HC0")
    if choice.kind not in _COVARIANCES:
        raise InputError(
            f"lifetimes have no {choice.kind} covariance; choose {listed(_COVARIANCES, 'or')}"
        )
    if "count" in design.extras and choice.kind != "model":
        raise InputError("so many units take only the model's covariance, and no weights")
    if design.spread and not has_spread(model):
        raise InputError(f"{model.name} has no shape for the spread formula to act on")
    if design.sample.background:
        check_positive(model.family.on_log)
    check_values(design, model)
    layout = Layout.of(design)
    check_maximum(layout, model.family.on_log, has_spread(model) and model.family.shrinks)
    fit = maximum(layout, model)
    point_cov, found = fit.covariance, parameters_of(fit, layout)
    if choice.kind != "model":
        point_cov = choice.meat(fit.scores() @ point_cov)
        point_cov *= choice.factor(design.rows.size, found.values.size)
    if not np.isfinite(cov := found.slopes @ point_cov @ found.slopes.T).all():
        raise NoEstimateError(f"the {model.name} likelihood is too flat to give standard errors")
    kind = "lifetime" if model.family.on_log else "censored"
    result = LifetimeRegression.of(
        (*design.names, *found.names),
        found.values,
        (cov + cov.T) / 2,
        method=f"{model.name.capitalize()} {kind} regression",
        n=design.sample.n,
        df=choice.df(),
        design=design,
        family=model.family.name,
        link="log" if acts_on_logs(model) else "identity",
        covariance=choice,
        loglik=fit.loglik,
        _layout=layout,
        _fit=fit,
        _point_cov=point_cov,
    )
    return replace(result, notes=(*design.notes, *choice.notes, *_notes(result)))


def submodel(wide: Any, matrix: Floats) -> tuple[float, Floats, Floats]:
    """The log-likelihood, parameters and model-based covariance of a fit with other columns."""
    layout = Layout.of(wide.design, matrix)
    found = parameters_of(fit := maximum(layout, wide._fit.model), layout)
    return fit.loglik, found.values, found.slopes @ fit.covariance @ found.slopes.T


def standard(wide: Any) -> Fitted:
    """A log-location-scale fit's family, at location 0 and scale 1."""
    record = copy_models(wide._fit.record)
    record["fixed"][0, :2] = record["centre"] = 0.0
    return Fitted(wide._fit.model, record, wide._fit.rows)


def _notes(result: LifetimeRegression) -> list[str]:
    notes, design, width = [], result.design, len(result.params)
    if not design.extras.keys() & {"event", "upper"}:
        notes.append(
            "Every row is taken as a failure, since no column is read as a censoring flag."
        )
    if design.sample.background:
        notes.append(
            "The model is of the excess hazard, and so are its ratios and predictions. "
            "For all-cause survival, give `estimate` the formula."
        )
    if result.link == "log" and design.response_name.startswith(("log(", "np.log(", "log10(")):
        notes.append("The model takes the logarithm of the response itself: give plain times.")
    if (failures := design.sample.n - design.sample.tally["right"]) < _FEW_FAILURES + width:
        noun = "failure" if failures == 1 else "failures"
        text = (
            f"With only {failures} {noun} for {width} parameters, the limits are rough and tend "
            "to be too short."
        )
        notes.append(Note("few-failures", text))
    for name in design.names if result.ratio_name == "time ratio" else ():
        if name.startswith("arrhenius(") and ":" not in name:
            text = f"The coefficient of {name} is the activation energy, in eV."
            notes.append(Note("activation-energy", text))
    return notes + weight_notes(design.extras.get("weights", np.ones(1)), result.cov_type)
