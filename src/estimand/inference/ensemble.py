"""Every candidate's fit to one table of rows, with the weights and the averaged estimates."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.errors import NoEstimateError
from estimand.core.notes import Note
from estimand.data.sample import Floats, Sample
from estimand.families.contract import ALL_LEFT_CENSORED, ALL_RIGHT_CENSORED, LIMIT, OK, ROWS
from estimand.inference.candidates import Candidate
from estimand.inference.tail_area import MINOR_WEIGHT, observed_score
from estimand.likelihood.axis import Axis
from estimand.likelihood.background import BackgroundRows
from estimand.likelihood.causes import seen_at_one_point, why_no_maximum
from estimand.likelihood.condense import condense
from estimand.likelihood.curves import value_under
from estimand.likelihood.model import Fitted, ParametricModel, copy_models
from estimand.likelihood.rows import Rows, table_of
from estimand.numerics.weights import CRITERIA, PLAUSIBLE, penalty, weights_from
from estimand.targets import Target
from estimand.targets.constraint import Constraint


@dataclass(frozen=True, eq=False)
class Member:
    """One candidate in an ensemble."""

    candidate: Candidate
    fitted: Fitted
    """Its fit to all the rows."""
    condensed: Fitted
    """The same on the condensed rows, on which constraints are imposed."""
    log_prior: float
    """With the criterion's penalty taken off, so that its log-likelihood adds to a log weight."""
    weight: float
    plausible: bool
    reason: str | None
    """Why it is set aside or at its limit."""

    @property
    def usable(self) -> bool:
        return self.fitted.status <= LIMIT and self.log_prior > -math.inf

    @property
    def status(self) -> str:
        return "set aside" if not self.usable else "ok" if self.fitted.status == OK else "limit"


def _on_scales(table: Floats, sample: Sample, models: list[ParametricModel]) -> dict[bool, Rows]:
    return {
        on_log: BackgroundRows(sample, on_log) if sample.background else Rows(table, on_log)
        for on_log in {model.family.on_log for model in models}
    }


def members_of(
    candidates: Sequence[Candidate], full: Sequence[Any], condensed: Sequence[Fitted], n: int,
    criterion: str, coefficients: Sequence[int] = (),
    why: Callable[[Any], str | None] = why_no_maximum,
) -> tuple[Member, ...]:  # fmt: skip
    """With their weights. `coefficients` counts each candidate's parameters beyond its family's."""
    sizes = np.add([c.model.free_count for c in candidates], coefficients or 0).tolist()
    log_priors = [
        math.log(candidate.prior) - penalty(criterion, size, n) / 2 if len(candidates) > 1 else 0.0
        for candidate, size in zip(candidates, sizes, strict=True)
    ]
    scores = [
        fitted.loglik + log_prior if fitted.status <= LIMIT else -math.inf
        for fitted, log_prior in zip(full, log_priors, strict=True)
    ]
    weights = weights_from(scores) if max(scores) > -math.inf else np.zeros(len(scores))
    members = []
    for index, candidate in enumerate(candidates):
        fitted, weight, k = full[index], float(weights[index]), sizes[index]
        reason = None if fitted.status == OK else why(fitted)
        if fitted.status <= LIMIT and log_priors[index] == -math.inf:
            reason = f"{CRITERIA[criterion]} needs at least {k + 2} observations for {k} parameters"
            reason += f", and the data count as {n:,}"
        plausible = weight > 0 and weight >= PLAUSIBLE * float(weights.max())
        own = condensed[index], log_priors[index], weight, plausible, reason
        members.append(Member(candidate, fitted, *own))
    return tuple(members)


class Ensemble:
    """The members, and the tail area that they give to a constraint."""

    def __init__(self, members: Sequence[Member], rows: Mapping[bool, Rows]) -> None:
        """`rows` are the condensed ones, on the log scale (True) and off it."""
        self.members, self._rows = tuple(members), rows
        self.usable = [member for member in members if member.usable]
        self.plausible = [member for member in members if member.plausible]

    @staticmethod
    def of(sample: Sample, candidates: Sequence[Candidate], criterion: str) -> "Ensemble":
        models, n = [candidate.model for candidate in candidates], sample.n
        short_table = table = table_of(sample)
        # Condensed rows would lose their ages, and move a spline's knots.
        if not (sample.background or any(model.family.knots for model in models)):
            short_table = condense(table, models[0].family.discrete)
        short_rows = _on_scales(short_table, sample, models)
        full = condensed = [model.fit(short_rows[model.family.on_log]) for model in models]
        if short_table is not table:
            rows = _on_scales(table, sample, models)
            full = [fitted.carried_to(rows[fitted.model.family.on_log]) for fitted in condensed]
        return Ensemble(members_of(candidates, full, condensed, n, criterion), short_rows)

    @property
    def best(self) -> Member:
        return max(self.usable, key=lambda member: member.weight)

    @cached_property
    def known_shapes(self) -> bool:
        """Whether every candidate has only its location or scale left to estimate."""
        return all(
            m.candidate.model.free_count == 1 and math.isnan(m.fitted.record["fixed"][0, 0])
            for m in self.members
        )

    @property
    def undetermined(self) -> bool:
        """Whether all units were seen at one point, whose one probability any spread can match."""
        return self.best.status == "limit" and seen_at_one_point(self.best.fitted)

    def why_empty(self) -> str:
        reasons = dict.fromkeys(member.reason for member in self.members)
        if len(reasons) == 1:
            return str(self.members[0].reason)
        return "; ".join(f"{m.candidate.model.name}: {m.reason}" for m in self.members)

    def axis(self, target: Target) -> Axis:
        return Axis.of(target, [member.condensed for member in self.usable])

    def score(self, constraint: Constraint) -> float:
        """The normal quantile of the averaged tail area U. It rises with the constraint."""
        return observed_score(*self._records, constraint)

    def unconverged(self, constraint: Constraint) -> str | None:
        """A clause on the candidates whose fit under the constraint did not converge, if any."""
        names = [
            member.candidate.model.name
            for member in self.usable
            if member.weight >= MINOR_WEIGHT
            and member.condensed.constrain(constraint)[1].unconverged
        ]
        return f"the constrained fit of {' and '.join(names)} did not converge" if names else None

    def require_convergence(self, constraint: Constraint, what: str) -> None:
        """For an answer that has no notes to carry a caution."""
        if cause := self.unconverged(constraint):
            raise NoEstimateError(f"no {what}: {cause}")

    @cached_property
    def _records(self) -> tuple[np.ndarray, np.ndarray, Floats]:
        models = copy_models(*(member.condensed.record for member in self.usable))
        rows = np.zeros(2, ROWS)
        for on_log, scale in self._rows.items():
            rows[int(on_log)] = scale.record[0]
        log_priors = [m.log_prior + m.fitted.loglik - m.condensed.loglik for m in self.usable]
        return models, rows, np.array(log_priors)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_records"}

    def place_at(self, axis: Axis, score: float, start: float | None = None) -> float:
        """Where the score is reached."""
        if start is None:
            start = axis.inside(value_under(self.best.fitted, axis.target))
        return axis.find(lambda place: self.score(axis.constraint(place)), score, start)

    @property
    def bounded_side(self) -> int:
        """-1 if the data bound the distribution from below only, 1 if from above only, else 0."""
        status = min(member.fitted.status for member in self.members)
        return {ALL_RIGHT_CENSORED: -1, ALL_LEFT_CENSORED: 1}.get(status, 0)


def convergence_note(
    ensemble: Ensemble, axis: Axis, place: float, sign: int, simulated_share: float
) -> Note | None:
    """A caution on the lower (-1) or upper (1) limit, if fits behind it did not converge.

    Such a fit overstates the evidence against a place, so an open limit stands in any case.
    """
    side = "lower" if sign < 0 else "upper"
    if place not in axis.ends and (cause := ensemble.unconverged(axis.constraint(place))):
        return Note("unconverged", f"The {side} limit may be too near the estimate: {cause} there.")
    if simulated_share:
        return Note(
            "unconverged-draws",
            f"For the {side} limit, a constrained fit did not converge in {simulated_share:.1%} of "
            "the simulated samples. Each was counted in the way that widens the interval.",
        )
    return None
