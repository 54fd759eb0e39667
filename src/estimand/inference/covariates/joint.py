"""What the estimates under all conditions share: the fits, the draws and the checks."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from estimand.core.errors import InputError, NoEstimateError
from estimand.core.notes import Note
from estimand.data.columns.variables import Factor
from estimand.data.design import Design
from estimand.data.recording import Recording
from estimand.data.sample import Floats, Sample
from estimand.distributions.piecewise import PiecewiseCurves
from estimand.families.contract import UPPER
from estimand.inference.conditions import Condition, condition_of, units_at, variables_of
from estimand.inference.contradiction import contradiction
from estimand.inference.covariates.posterior import JointDraws, JointPosterior, Regression
from estimand.inference.efficiency import WorkingModel, free_curves, least_efficiency
from estimand.inference.ensemble import Member, members_of
from estimand.inference.flexible.centres import centres_for
from estimand.inference.models.model import DrawOwner
from estimand.inference.models.sample import SampleModel, rounding_notes
from estimand.inference.models.weighted import sample_model
from estimand.inference.options import Options
from estimand.likelihood.background import check_positive
from estimand.likelihood.covariates.checks import Check, checks_of, conditions_of, notes_on
from estimand.likelihood.covariates.existence import check_maximum, check_values, why_no_fit
from estimand.likelihood.covariates.fit import QUANTILE, CovariateFit, check_family, has_spread
from estimand.likelihood.covariates.layout import Layout
from estimand.likelihood.covariates.parameters import parameters_of
from estimand.likelihood.covariates.weighting import design_effect, weights_note
from estimand.likelihood.curves import FamilyCurves
from estimand.likelihood.model import ParametricModel
from estimand.likelihood.posterior import draw_parameters
from estimand.likelihood.rows import Rows
from estimand.nonparametric import Nonparametric
from estimand.targets import Quantile

_USUAL_CURVES = 4000
"""Fewer than for one sample, since each step of the sampler visits every row."""
_ROUNDED_UP_WITHIN = 0.25  # of a doubling, so that nearly equal weights cost nothing


class JointFit(DrawOwner):
    """Every candidate's fit to all the units. Nothing is drawn until it is needed.

    With sampling weights, a unit counts as `efficiency`: by default, the least for any parameter.
    """

    def __init__(self, design: Design, options: Options, efficiency: float | None = None) -> None:
        models = [candidate.model for candidate in options.candidates]
        self.design, self.options, layout = design, options, Layout.of(design)
        self.on_log = all(model.family.on_log for model in models)
        if design.sample.background:
            check_positive(self.on_log)
        for model in models:
            check_family(model, layout.units.spreads)
        if design.spread and not any(map(has_spread, models)):
            raise InputError("no candidate has a shape for the spread formula to act on")
        check_values(design, min(models, key=lambda model: model.family.on_log))
        shrinks = all(has_spread(model) and model.family.shrinks for model in models)
        check_maximum(layout, self.on_log, shrinks)
        self.efficiency = efficiency or 1.0
        self.layout = layout.tempered(self.efficiency)
        self.members = self._fitted(self.layout)
        if self.is_weighted and self.usable and not efficiency:
            self.efficiency = 1 / design_effect(self.best, design.sample.counts)
            self.layout = layout.tempered(self.efficiency)
            self.members = self._fitted(self.layout)
        if not self.usable:
            reasons = "; ".join(dict.fromkeys(str(member.reason) for member in self.members))
            is_too_small = any(member.log_prior == -np.inf for member in self.members)
            remedy = '; try criterion="aic", or one family' if is_too_small else ""
            raise NoEstimateError(f"no estimate: {reasons}{remedy}")
        super().__init__()
        self._sampler_notes: tuple[Note, ...] | None = None
        self._recounted: dict[float, JointFit] = {}

    def at_efficiency(self, efficiency: float) -> "JointFit":
        if efficiency not in self._recounted:
            self._recounted[efficiency] = JointFit(self.design, self.options, efficiency)
            self.sources = tuple(self._recounted.values())
        return self._recounted[efficiency]

    def efficiency_for(self, values: Floats, share: float | None) -> float | None:
        """Of a target that has these values at the best candidate's `nudged_points`.

        For a flexible curve it is at most that for the `share` of the residuals that it rests on.
        Each efficiency takes a sampler of its own, so it is rounded down to a power of two.
        """
        family, lines = self._working_models
        found = [family.efficiency(values)]
        if share is not None:
            target = Quantile(min(max(share, 1e-9), 1 - 1e-9))
            found += [model.efficiency(target.value(curves)) for curves, model in lines]
        least = least_efficiency(found)
        return least and 2.0 ** math.floor(math.log2(least) + _ROUNDED_UP_WITHIN)

    @cached_property
    def _working_models(self) -> tuple[WorkingModel, list[tuple[PiecewiseCurves, WorkingModel]]]:
        fit, weights, units = self.best, self.layout.units.weights, self.design.sample.counts
        family = WorkingModel((fit.scores() * fit.free).T / weights, weights, units)
        return family, free_curves(Nonparametric(self.residuals), units, Recording(0.0))

    def _fitted(self, layout: Layout) -> tuple[Member, ...]:
        candidates = self.options.candidates
        fits = [CovariateFit.of(candidate.model, layout.units) for candidate in candidates]
        extra = [len(fit.units.columns) for fit in fits]
        size = round(layout.units.weights.sum())
        return members_of(candidates, fits, fits, size, self.options.criterion, extra, why_no_fit)

    @property
    def is_weighted(self) -> bool:
        return "weights" in self.design.extras and bool(np.ptp(self.design.extras["weights"]))

    @property
    def usable(self) -> list[Member]:
        return [member for member in self.members if member.usable]

    @property
    def plausible(self) -> list[Member]:
        return [member for member in self.members if member.plausible]

    @property
    def best(self) -> Any:
        return max(self.usable, key=lambda member: member.weight).fitted

    @cached_property
    def fingerprint(self) -> bytes:
        """Fits with the same one, and the same options, have the same draws."""
        units = self.layout.units
        arrays = np.vstack((units.lower, units.upper, units.entry, units.weights, units.columns))
        return sha256(arrays.tobytes()).digest()

    def condition(self, at: Mapping[Any, Any]) -> Condition:
        effects, best = np.ones(len(self.layout.units.columns)), self.best
        effects[: len(best.units.columns)] = best.point[best.size :]
        return condition_of(self.layout, at, effects)

    @cached_property
    def parameters(self) -> list[dict[str, float]]:
        """Each candidate's, as `regress` names them; none if it is set aside."""

        def named(fit: Any) -> dict[str, float]:
            found = parameters_of(fit, self.layout)
            return dict(zip((*self.design.names, *found.names), found.values.tolist(), strict=True))

        return [named(member.fitted) if member.usable else {} for member in self.members]

    @cached_property
    def tested(self) -> np.ndarray | None:
        """Each row's condition, numbered from 0, if the conditions are few and repeat."""
        return conditions_of(self.design)

    @cached_property
    def tested_conditions(self) -> list[Condition]:
        """In the order of their numbers."""
        rows: Any = np.unique(self.tested, return_index=True)[1] if self.tested is not None else []
        columns = {
            name: np.array(it.levels, object)[it.codes] if isinstance(it, Factor) else it
            for name, it in variables_of(self.design).items()
        }
        return [self.condition({name: it[row] for name, it in columns.items()}) for row in rows]

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        return checks_of(self.best, self.design)

    @cached_property
    def residuals(self) -> Sample:
        """Cox and Snell's, under the best candidate: standard exponential if that is right."""
        fit, units = self.best, self.layout.units
        y = np.array(
            [
                units.scaled(end, fit.model.family.on_log)
                for end in (units.lower, units.upper, units.entry)
            ]
        ).T
        known = np.where(np.isfinite(y), y, fit.record["centre"][0])
        hazards = -fit.at_thetas(fit.thetas(units.columns.T), UPPER, known)[..., 0]
        lower, upper, entry = np.where(np.isfinite(y), hazards.clip(1e-100, 1e100), y).T
        lower[np.isinf(lower) & np.isinf(upper)] = 0.0
        entry[entry >= upper] = -np.inf
        return Sample.from_intervals(lower, upper, entry=entry).weighted(units.weights)

    @cached_property
    def whole_residuals(self) -> Sample:
        """With any background's cumulative hazard, which the deaths have too."""
        own, units = self.residuals, self.layout.units
        if (background := self.design.sample.background) is None:
            return own
        ends = np.array((units.lower, units.upper, units.entry))
        known = [background.cumulative_hazard(0 * x, x) for x in np.nan_to_num(ends, posinf=0)]
        lower, upper, entry = np.add((own.lower, own.upper, own.entry), known)
        return Sample.from_intervals(lower, upper, entry=entry).weighted(own.counts)

    def at_hazards(self, rows: Floats, hazards: Floats) -> Floats:
        """Under the best candidate, each row's values at some cumulative hazards."""
        fit = self.best
        y = fit.at_thetas(fit.thetas(rows), QUANTILE, np.clip(hazards, 1e-300, 700))
        with np.errstate(over="ignore"):
            return np.exp(y) if fit.model.family.on_log else y

    def carried(self, rows: Floats) -> Sample:
        """The units as if under other columns, each at the same point of its distribution."""
        own = self.residuals
        ends = np.column_stack((own.lower, own.upper, own.entry))
        rows = np.broadcast_to(rows, (len(ends), rows.shape[1]))
        moved = np.where(np.isfinite(ends), self.at_hazards(rows, ends).clip(-1e140, 1e140), ends)
        moved[moved[:, 2] >= moved[:, 1], 2] = -np.inf
        return Sample.from_intervals(moved[:, 0], moved[:, 1], entry=moved[:, 2]).weighted(
            own.counts
        )

    @cached_property
    def is_contradicted(self) -> bool:
        """Whether the residuals rule out the best candidate."""
        if self.is_weighted:
            return False
        rows = Rows(np.ones((3, 1)), True)
        standard = FamilyCurves(ParametricModel.of("exponential", {"rate": 1}).fit(rows))
        return contradiction(standard, Nonparametric(self.whole_residuals), 0.0) is not None

    def notes(self, strategy: str) -> Iterator[Note]:
        yield from notes_on(self.checks, self.design, strategy == "flexible")
        if strategy != "flexible" and self.is_contradicted:
            which = ", the best of the candidates" if len(self.members) > 1 else ""
            yield Note("contradicted", f"The residuals contradict {self.best.model.name}{which}.")
        if self.is_weighted:
            yield weights_note(self.design.sample.n, self.layout.units.weights)
        yield from rounding_notes(self.recording, strategy)
        if strategy == "flexible":
            if self._sampler_notes is None:
                self.flexible_draws()
            yield from self._sampler_notes or ()

    @cached_property
    def recording(self) -> Recording:
        return Recording.of(self.design.sample, 0.0 if self.on_log else None, False)

    def flexible_draws(self) -> JointDraws:
        def draw() -> JointDraws:
            options, data = self.options, Regression(self.layout, self.recording)
            centres = centres_for(self.members, self.recording, self.design.sample, options)
            count = options.enough(_USUAL_CURVES)
            posterior = JointPosterior(data, centres, count, options.seed, options.threads)
            drawn = posterior.draw_jointly()
            self._sampler_notes = tuple(posterior.notes(drawn.baseline, options.alpha))
            return drawn

        return self._owned("flexible", draw)

    @cached_property
    def names_only_groups(self) -> bool:
        """Whether each tested condition has a parameter of its own, as in `~ arm`."""
        return self.tested is not None and self.tested.max() == self.layout.units.locations

    def rows_alone(self, condition: Condition) -> SampleModel | None:
        """The model of the units that were tested under this very condition, if there are any."""
        if self.tested is None or condition.averaged or condition.groups.size > 1:
            return None
        if not (rows := units_at(self.design, condition.at)).any():
            return None
        weights = self.design.extras.get("weights")
        sample = self.design.sample.take(rows).described((), self.design.words)
        return sample_model(sample, self.options, None if weights is None else weights[rows])

    @property
    def family_points(self) -> list[tuple[Floats, float]]:
        """Each plausible candidate's posterior draws, and their efficiency."""

        def draw(member: Any) -> tuple[Floats, float]:
            rng = np.random.default_rng([self.options.seed, 2, self.members.index(member)])
            fit, count = member.fitted, self.options.family_curves
            return draw_parameters(fit, fit.units, count, rng)

        return self._owned("families", lambda: list(map(draw, self.plausible)))
