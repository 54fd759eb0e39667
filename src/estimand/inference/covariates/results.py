"""An estimate under given conditions, with the coefficients behind it."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.errors import InputError
from estimand.core.notes import Note
from estimand.core.result import Ratio
from estimand.core.strict import strict
from estimand.data.formula import INTERCEPT
from estimand.data.reading import Group, Reading
from estimand.data.sample import Floats
from estimand.inference.covariates.conditions import rows_in
from estimand.inference.covariates.joint import JointFit
from estimand.inference.groups import GroupEstimates
from estimand.inference.outcomes import Outcome
from estimand.inference.results import Estimate
from estimand.likelihood.covariates.checks import Check
from estimand.likelihood.covariates.fit import NATURAL, reported_sign
from estimand.likelihood.covariates.parameters import acts_on_hazard, acts_on_logs
from estimand.targets import Quantile


@dataclass(frozen=True, repr=False)
class ConditionalEstimate(Estimate):
    """`at` has the covariates that are held. Those in `averaged` are as in the sample."""

    analysis: Any = field(compare=False)

    @property
    def at(self) -> dict[str, Any]:
        return dict(self.analysis.condition.at)

    @property
    def averaged(self) -> tuple[str, ...]:
        return tuple(self.analysis.condition.averaged)

    @property
    def checks(self) -> tuple[Check, ...]:
        """Tests of a common shape and of lack of fit, under the best candidate."""
        return tuple(self.analysis.joint.checks)

    @property
    def acts_on(self) -> str:
        """What the coefficients are of: "log value", "value" or "log hazard"."""
        joint = self.analysis.joint
        if self.strategy != "flexible" and acts_on_hazard(joint.best.model):
            return "log hazard"
        on_log = joint.on_log if self.strategy == "flexible" else acts_on_logs(joint.best.model)
        return "log value" if on_log else "value"

    @cached_property
    def coefficients(self) -> dict[str, Ratio]:
        """Each term's, with a two-sided posterior interval that allows for the choice of family."""
        joint: JointFit = self.analysis.joint
        if not joint.layout.units.locations:
            return {}
        is_flexible = self.strategy == "flexible"
        drawn = joint.errors.drawn.effects.location if is_flexible else _family_coefficients(joint)
        drawn = drawn @ joint.layout.location.to_original[:, 1:].T
        has_intercept = INTERCEPT in joint.design.names  # without one, only differences are drawn
        pairs = zip(joint.design.names, drawn.T, strict=True)
        return {n: self._summary(own) for n, own in pairs if has_intercept and n != INTERCEPT}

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
        analysis, (rows, several) = self.analysis, rows_in(at)
        if not analysis.positive:
            raise InputError("an acceleration factor needs families for positive values")
        factors, joint = [], analysis.joint
        is_shift = self.strategy == "flexible" and not joint.layout.units.spreads
        for condition in map(joint.condition, rows):
            if is_shift and condition.shares.size == analysis.condition.shares.size == 1:
                gap = (analysis.condition.rows - condition.rows)[0]
                factors.append(self._summary(np.exp(joint.errors.drawn.effects.location @ gap)))
                continue
            other = type(analysis)(joint, condition, analysis.sample)
            own, tested = analysis.paired_draws(other, Quantile(0.5), self.strategy)
            with np.errstate(all="ignore"):
                factors.append(self._summary(own / tested))
        return factors if several else factors[0]

    def alone(self) -> GroupEstimates:
        """As the only result of a table, which is what views take."""
        analysis = self.analysis
        design, group = analysis.joint.design, Group(analysis.condition.name, analysis.sample)
        by = "condition" if group.name else None
        reading = Reading(
            (group,), "a table", None, design.response_name, by, design.echo, design.notes
        )
        outcomes: Any = (Outcome(group, self.target, self),)
        return GroupEstimates(
            reading, (self.target,), self.strategy, analysis.options, outcomes, None, ()
        )

    def _summary(self, draws: Floats) -> Ratio:
        shares = 0.5, (1 - self.level) / 2, (1 + self.level) / 2
        return Ratio(*np.quantile(draws, shares, method="inverted_cdf").tolist())

    def to_dict(self) -> dict[str, Any]:
        design = self.analysis.joint.design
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


def _family_coefficients(joint: JointFit) -> Floats:
    """Of the columns, from the candidates whose coefficients mean what the best one's do."""

    def meaning(fit: Any) -> tuple[bool, bool]:
        return acts_on_hazard(fit.model), acts_on_logs(fit.model)

    drawn = []
    for fit, points in joint.family_draws[0]:
        if meaning(fit) == meaning(joint.best):
            unit = fit.slopes_of(fit.at_thetas(points[:, : fit.size], NATURAL, [0]))[:, :, 0]
            unit *= reported_sign(fit.model)
            drawn.append(points[:, fit.size : fit.size + fit.units.locations] * unit)
    return np.vstack(drawn)


def conditional(estimate: Any) -> ConditionalEstimate:
    analysis, target = estimate.analysis, estimate.target
    condition, ensemble = analysis.condition, analysis.ensemble
    notes = [_reworded(note, bool(condition.at)) for note in estimate.notes]
    notes[2:2] = [*condition.notes, *analysis.joint.notes(estimate.strategy)]
    candidates = tuple(
        replace(fit, value=float(target.value(ensemble.mixed([member]))))
        if member.usable and (condition.shares.size > 1 or condition.expected)
        else fit
        for fit, member in zip(estimate.candidates, ensemble.members, strict=True)
    )
    own = {each.name: getattr(estimate, each.name) for each in fields(estimate)}
    own |= {"notes": tuple(notes), "candidates": candidates}
    own["beyond_data"] = estimate.beyond_data or bool(condition.outside)
    return ConditionalEstimate(**own)


def _reworded(note: Note, is_moved: bool) -> Note:
    if note.code != "reach" or not is_moved:
        return note
    text = f"With the data carried to these conditions, {note[0].lower()}{note[1:]}"
    return Note("reach" if " beyond " in note or " after " in note else "within", text)
