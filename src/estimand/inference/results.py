"""An estimate, and how it is read from a model."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from estimand.core.errors import InputError, NoEstimateError
from estimand.core.notes import Note
from estimand.core.parallel import Progress, part_of, silent
from estimand.core.result import Ratio, ResultBase
from estimand.core.strict import strict
from estimand.core.terms import Terms
from estimand.inference import notes
from estimand.inference.conditions import Condition, rows_in
from estimand.inference.ensemble import Member
from estimand.inference.intervals.from_draws import paired_independently
from estimand.inference.intervals.method import Bound, Method
from estimand.inference.models.model import Model
from estimand.inference.options import SIGNS
from estimand.inference.reach import reach
from estimand.inference.strategies import choose, method_of, strategies_of
from estimand.likelihood.covariates.checks import Check
from estimand.targets import Quantile, Target, check_target


@dataclass(frozen=True)
class CandidateFit:
    """One candidate's fit to all the data. The numbers are NaN if it is set aside."""

    family: str
    status: str
    """One of "ok", "limit" (no maximum, so it stands at a wide bound) or "set aside"."""
    loglik: float
    weight: float
    value: float
    plausible: bool
    params: dict[str, float]
    reason: str | None

    def to_dict(self) -> dict[str, Any]:
        return strict(vars(self))


@dataclass(frozen=True, repr=False)
class Estimate(ResultBase):
    """An estimate with its interval.

    `value` is NaN where only a bound exists. An open limit is the end of the target's range, such
    as 0 or infinity.
    """

    target: Target
    value: float
    lower: float
    upper: float
    level: float
    side: str
    strategy: str
    interval: str
    """Its kind: posterior, calibrated, exact, envelope, nonparametric, bound, or as asked."""
    lower_error: float
    """The Monte Carlo standard error of the lower limit; zero if nothing was simulated for it."""
    upper_error: float
    beyond_data: bool
    """Whether the estimate, or a limit that was asked for, rests on an extrapolation."""
    notes: tuple[Note, ...]
    """First the strategy and why, then where the target lies in the data, then any cautions."""
    candidates: tuple[CandidateFit, ...]
    criterion: str
    draws: int
    seed: int
    model: Model = field(compare=False)

    @property
    def method(self) -> Method:
        """What found the estimate and its limits."""
        return method_of(self.model, self.target, self.strategy)

    @cached_property
    def strategies(self) -> dict[str, float]:
        """The estimate of each strategy that applies. `using` gives one's interval."""
        values = {}
        for strategy in strategies_of(self.model):
            with suppress(NoEstimateError):
                is_own = strategy == self.strategy
                values[strategy] = (
                    self.value if is_own else method_of(self.model, self.target, strategy).value()
                )
        self.model.spare_memory()
        return values

    @property
    def is_series(self) -> bool:
        """Whether it comes from the modes' fits, so that `candidates` play no part in it."""
        return bool(self.model.answering(self.strategy).modes)

    @property
    def at(self) -> dict[str, Any]:
        """The covariates that are held."""
        return dict(self.model.condition.at) if self.model.condition else {}

    @property
    def averaged(self) -> tuple[str, ...]:
        """The covariates that are as in the sample."""
        return self.model.condition.averaged if self.model.condition else ()

    @property
    def checks(self) -> tuple[Check, ...]:
        """A formula's tests against the data, under the best candidate."""
        return self.model.answering(self.strategy).checks

    @cached_property
    def coefficients(self) -> dict[str, Ratio]:
        """Each term's, with a two-sided posterior interval that allows for the choice of family."""
        return self.model.answering(self.strategy).coefficients(self.strategy)

    @property
    def acts_on(self) -> str | None:
        """What the coefficients are of: "log value", "value" or "log hazard"."""
        return self.model.basis.acts_on(self.strategy)

    @property
    def activation_energy(self) -> Ratio | None:
        """In eV, if the formula has one term arrhenius(celsius)."""
        terms = [name for name in self.coefficients if "arrhenius(" in name]
        is_plain = len(terms) == 1 and ":" not in terms[0] and self.acts_on == "log value"
        return self.coefficients[terms[0]] if is_plain else None

    def acceleration(self, at: Any) -> Any:
        """The median life under this estimate's conditions over that under `at`, with its limits.

        Several rows give a list. Unless the shape varies, every quantile has the same ratio.
        """
        if not self.model.positive:
            raise InputError("an acceleration factor needs families for positive values")

        def medians(model: Model) -> Any:
            return Quantile(0.5).value(model.answering(self.strategy).draws(self.strategy).curves)

        (rows, several), own = rows_in(at), medians(self.model)

        def factor(row: Any) -> Ratio:
            model = self.model.under(row)
            pairs = own, medians(model)
            fits = {it.fingerprint(self.strategy) for it in (self.model, model)}
            if None in fits and model.condition and model.condition.at != self.at:
                pairs = paired_independently(*pairs)
            with np.errstate(all="ignore"):
                return Ratio.of(np.divide(*pairs), self.level)

        factors = list(map(factor, rows))
        return factors if several else factors[0]

    @property
    def terms(self) -> Terms:
        """The field whose words it is printed in, and the data's unit."""
        return self.model.terms

    @property
    def data(self) -> dict[str, int]:
        """Units of each kind: exact, right, left and interval."""
        return dict(self.model.sample.tally)

    @property
    def n(self) -> int:
        """The number of units, censored or not, which AICc and BIC use."""
        return self.model.sample.n

    def using(self, strategy: str, progress: Progress = silent) -> "Estimate":
        """The same estimate by another strategy, without fitting again."""
        return estimate_from(self.model, self.target, strategy, progress)

    def limit(self, sign: int, progress: Progress = silent) -> float:
        """The lower (-1) or upper (1) limit at this error rate, even if it was not asked for."""
        if sign in SIGNS[self.side]:
            return self.lower if sign < 0 else self.upper
        return self.method.bound(sign, progress).value

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON: None stands for an open, infinite or missing number."""
        names = (
            *("strategy", "value", "lower", "upper", "level", "side", "interval", "draws", "seed"),
            *("lower_error", "upper_error", "beyond_data", "notes", "data", "criterion", "n"),
            "strategies",
        )
        fields = {"target": str(self.target)} | {name: getattr(self, name) for name in names}
        if self.model.peaks:
            fields["peaks"] = self.model.peaks.to_dict()
        return strict(fields) | {"candidates": [fit.to_dict() for fit in self.candidates]}

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw on `ax`, or on a new figure, and return the axes.

        `kind` is "probability", "distribution", "survival", "hazard", "forest", "return" or
        "threshold"; by default the one that suits the target.
        """
        return self._render("plot", kind, ax, **options)

    def to_html(self, **options: Any) -> str:
        """The report: one page that needs no other file."""
        return self._render("page", **options)


@dataclass(frozen=True, repr=False)
class ConditionalEstimate(Estimate):
    """An estimate under a formula with covariates, which is shown with its joint fit."""

    @property
    def condition(self) -> Condition:
        assert self.model.condition is not None
        return self.model.condition

    @property
    def joint(self) -> Any:
        """The fit that all the conditions share."""
        return vars(self.model.basis)["joint"]

    def to_dict(self) -> dict[str, Any]:
        design = self.joint.design
        own = {
            "formula": design.formula,
            "spread": design.spread and design.spread.formula,
            "at": self.at,
            "averaged": self.averaged,
            "acts_on": self.acts_on,
            "coefficients": {name: it._asdict() for name, it in self.coefficients.items()},
            "checks": [vars(check) for check in self.checks],
        }
        return super().to_dict() | strict(own)


def estimate_from(model: Model, target: Target, asked: str, progress: Progress) -> Estimate:
    options, target = model.options, check_target(target)
    strategy, why = choose(model, asked)
    method, signs = method_of(model, target, strategy), SIGNS[options.side]
    value = method.value()
    bounds = {
        sign: method.bound(sign, part_of(progress, index, len(signs)))
        for index, sign in enumerate(signs)
    }
    ends = dict(zip((-1, 1), map(Bound, target.range(model.positive)), strict=True))
    lower, upper = (bounds.get(sign, ends[sign]) for sign in (-1, 1))
    if math.isnan(value) and (lower.value, upper.value) == (ends[-1].value, ends[1].value):
        raise NoEstimateError(_why_nothing(model, target, strategy))
    limits = {"lower" if sign < 0 else "upper": bound.value for sign, bound in bounds.items()}
    beyond, place = reach(model, target, value, limits, strategy)
    cautions = notes.on_the_model(method.model, strategy, method)
    return (ConditionalEstimate if model.condition else Estimate)(
        target=target,
        value=value,
        # The selected estimate can lie outside limits that rest on all the evidence.
        lower=value if value < lower.value else lower.value,
        upper=value if value > upper.value else upper.value,
        level=options.level,
        side=options.side,
        strategy=strategy,
        interval=method.interval,
        lower_error=lower.error,
        upper_error=upper.error,
        beyond_data=beyond,
        notes=tuple(
            dict.fromkeys((why, place, *cautions, *notes.on_the_answer(method, value, bounds)))
        ),
        candidates=tuple(
            map(partial(_candidate_fit, model, target), model.ensemble.members, model.parameters)
        ),
        criterion=options.criterion,
        draws=method.draws,
        seed=options.seed,
        model=model,
    )


def _why_nothing(model: Model, target: Target, strategy: str) -> str:
    ensemble, data = model.ensemble, model.nonparametric
    if not ensemble.usable:
        advise = ensemble.bounded_side and not ensemble.known_shapes
        return (
            f"no estimate of {target}: {ensemble.why_empty()}, and the data set no bound on it at "
            f"this level{'; a known shape, as in weibull(shape=2), gives one' if advise else ''}"
        )
    if strategy != "nonparametric" or data is None:
        return f"no estimate of {target}: {ensemble.best.reason}"
    return f"no nonparametric estimate of {target}: {data.why_no_value(target)}"


def _candidate_fit(
    model: Model, target: Target, member: Member, params: dict[str, float]
) -> CandidateFit:
    name, fitted = member.candidate.model.name, member.fitted
    if not member.usable:
        return CandidateFit(name, member.status, math.nan, 0.0, math.nan, False, {}, member.reason)
    return CandidateFit(
        name,
        member.status,
        fitted.loglik,
        member.weight,
        float(target.value(model.curve_of(fitted))[0]),
        member.plausible,
        dict(params),
        member.reason,
    )
