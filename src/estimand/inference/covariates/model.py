"""The model of the population that a joint fit describes under one condition."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from estimand.core.notes import Note
from estimand.core.result import Ratio
from estimand.data.extent import Extent
from estimand.data.recording import Recording
from estimand.data.sample import Floats, Sample
from estimand.distributions.background import all_cause, general_population
from estimand.distributions.curves import Curves, Indices
from estimand.distributions.mixtures import mixture
from estimand.distributions.rounding import rounded
from estimand.inference.conditions import Condition, split
from estimand.inference.covariates.coefficients import acts_on, coefficients_of
from estimand.inference.covariates.curves import excess_curves_under
from estimand.inference.covariates.joint import JointFit
from estimand.inference.covariates.simulation import (
    MOST_UNITS,
    ConditionSimulation,
    Replicas,
    averaged_score,
)
from estimand.inference.efficiency import nudged_points
from estimand.inference.ensemble import Ensemble
from estimand.inference.models.model import DrawOwner, Draws, Model
from estimand.inference.models.sample import SampleModel
from estimand.likelihood.covariates.checks import Check
from estimand.likelihood.covariates.fit import CovariateFit
from estimand.likelihood.curves import FamilyCurves
from estimand.likelihood.model import Fitted
from estimand.nonparametric import Nonparametric
from estimand.targets import Target
from estimand.targets.constraint import Constraint


class _EnsembleAt(Ensemble):
    """Each member is its candidate's distribution where the columns have certain values."""

    def __init__(self, joint: JointFit, origin: Floats) -> None:
        fits: list[Any] = [member.fitted for member in joint.members]
        moved = zip(joint.members, (fit.at(origin) for fit in fits), strict=True)
        super().__init__([replace(member, fitted=fit, condensed=fit) for member, fit in moved], {})

    @property
    def undetermined(self) -> bool:
        return False

    def score(self, constraint: Constraint) -> float:
        members = [member for member in self.usable if member.weight > 1e-7]
        roots = [member.fitted.constrain(constraint)[0] for member in members]
        return float(averaged_score(np.array(roots), np.array([m.weight for m in members])))


class ConditionModel(Model):
    """`sample` is that of all the units, and `at` has the covariates that are held."""

    def __init__(self, joint: JointFit, sample: Sample, at: Mapping[Any, Any]) -> None:
        super().__init__(sample, joint.options)
        self.joint, self._at, self._thinning = joint, at, 1

    @cached_property
    def condition(self) -> Condition:
        return self.joint.condition(self._at)

    def under(self, at: Mapping[Any, Any], thinning: int = 1) -> "ConditionModel":
        model = ConditionModel(self.joint, self.sample, at)
        model.stream, model._thinning = self.stream, thinning
        model.assumes_order = self.assumes_order
        return model

    def strata(self, groups: Indices) -> list[tuple[float, Model]]:
        strata: list[tuple[float, Model]] = []
        for share, condition in split(self.condition, groups):
            model = self.under(self._at, self._thinning)
            model.condition = condition
            strata.append((share, model))
        return strata

    @property
    def shared_fits(self) -> list[DrawOwner]:
        return [self.joint]

    @cached_property
    def _tested(self) -> SampleModel | None:
        """The model of this condition's own rows."""
        return self.joint.rows_alone(self.condition)

    @property
    def _group(self) -> SampleModel | None:
        """The same, if the formula only names groups. Sharing a shape would then gain little."""
        return self._tested if self.joint.names_only_groups else None

    def _alone(self, strategy: str) -> SampleModel | None:
        """The model of the condition's own rows, if the strategy answers from no others."""
        return {"flexible": self._group, "nonparametric": self._tested}.get(strategy)

    @property
    def is_weighted(self) -> bool:
        return (self._tested or self.joint).is_weighted

    def efficiency_for(self, target: Target, strategy: str) -> float | None:
        if not self.joint.is_weighted:
            return None
        if alone := self._alone(strategy):
            return alone.efficiency_for(target, strategy)
        best = self.joint.best
        nudged = self._mixed(best, nudged_points(best.point), 1.0)
        share = target.share_below(self.curve_of(best)) if strategy == "flexible" else None
        return self.joint.efficiency_for(target.value(nudged), share)

    def _counted_at(self, efficiency: float, strategy: str) -> Model:
        model = self.under(self._at, self._thinning)
        model.condition, model._tested = self.condition, self._tested
        if alone := self._alone(strategy):
            model._tested = cast(SampleModel, alone.at_efficiency(efficiency, strategy))
        else:
            model.joint = self.joint.at_efficiency(efficiency)
        return model

    def flexible_curves(self) -> Curves:
        if self._group:
            curves = self._group.excess_curves()
        else:
            drawn = self.joint.flexible_draws()
            curves = excess_curves_under(drawn, self.condition, self._thinning)
        population = self.condition.population
        return rounded(all_cause(curves, population) if population else curves, self.recording)

    def family_draws(self) -> Draws:
        members, curves = self.joint.plausible, []
        for member, (points, efficiency) in zip(members, self.joint.family_points, strict=True):
            curves.append(self._mixed(member.fitted, points, efficiency))
        return self._pooled(members, curves)

    def curve_of(self, fitted: Fitted) -> Curves:
        assert isinstance(fitted, CovariateFit)
        return self._mixed(fitted, fitted.point[None], 1.0)

    def _mixed(self, fit: Any, points: Floats, efficiency: float) -> Curves:
        """One family's curves at these points, over the units that the condition averages."""
        thetas = fit.thetas(self.condition.rows, points).swapaxes(0, 1)
        fits = self.condition.all_cause([fit] * len(thetas))
        parts = [
            FamilyCurves(own, theta, self.options.seed, efficiency)
            for own, theta in zip(fits, thetas, strict=True)
        ]
        return mixture(parts, self.condition.shares)

    def population(self, strategy: str) -> Curves | None:
        expected = self.condition.population
        if expected is None:
            return None
        curve = general_population(expected)
        return rounded(curve, self.recording) if strategy == "flexible" else curve

    @cached_property
    def _origin(self) -> Floats:
        return self.condition.shares @ self.condition.rows

    @cached_property
    def ensemble(self) -> Ensemble:
        return _EnsembleAt(self.joint, self._origin)

    @property
    def parameters(self) -> list[dict[str, float]]:
        return self.joint.parameters

    @property
    def nonparametric(self) -> Nonparametric | None:
        """With a background, the answer is for other ages than those of the condition's rows."""
        return self._tested.nonparametric if self._tested and not self.sample.background else None

    @cached_property
    def extent(self) -> Extent:
        """That of the data, carried to the condition by the best candidate."""
        if self._group or not self.condition.at:
            return Extent.of((self._group or self).sample)
        own = Extent.of(self.joint.residuals)
        x = self.joint.at_hazards(self.condition.rows, np.array(own[:4]))
        ends = x[:, 0].min(), x[:, 1].max(), x[:, 2].min(), x[:, 3].max()
        least, most, first, last = (float(f"{end:.4g}") for end in ends)
        return Extent(least, most, first, last, own.unfinished)

    @property
    def recording(self) -> Recording:
        return (self._group or self.joint).recording

    @property
    def shows_spread(self) -> bool:
        # A joint fit exists only if the formula leaves some.
        return self._group is None or self._group.shows_spread

    def fingerprint(self, strategy: str) -> bytes | None:
        return None if self._group and strategy == "flexible" else self.joint.fingerprint

    @property
    def why_no_profile(self) -> str | None:
        if self.sample.background:
            return "with covariates and a background there is no profile likelihood"
        if self.condition.shares.size > 1:
            return "this interval needs every covariate in at"
        return None

    @property
    def events(self) -> float:
        return self.joint.layout.units.events

    @cached_property
    def simulation(self) -> ConditionSimulation | None:
        if self.joint.is_weighted or self.sample.background or self.sample.n > MOST_UNITS:
            return None
        return ConditionSimulation(self.ensemble, Replicas(self.joint), self._origin)

    def notes(self, strategy: str) -> Iterator[Note]:
        yield from self.condition.notes
        if self._group and strategy == "flexible":
            yield Note(
                "own-curve", "The formula only names groups, so each has a curve of its own."
            )
            self.draws(strategy)
            yield from self._group.notes(strategy)
        elif strategy != "nonparametric":
            yield from self.joint.notes(strategy)

    def coefficients(self, strategy: str) -> dict[str, Ratio]:
        return coefficients_of(self.joint, strategy)

    def acts_on(self, strategy: str) -> str:
        return acts_on(self.joint, strategy)

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.joint.checks
