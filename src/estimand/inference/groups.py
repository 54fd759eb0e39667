"""Estimates for each group of a table, where one group's failure does not lose the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from estimand.core.errors import EstimandError, InputError, NoEstimateError, check_choice
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import Progress, part_of, progress_from
from estimand.core.result import ResultBase
from estimand.core.terms import Terms
from estimand.data.reading import Group, Reading
from estimand.inference.contrast import KINDS, Contrast, contrast
from estimand.inference.models.model import Model
from estimand.inference.modes import INDEPENDENCE, Shares, shares_in
from estimand.inference.options import Options
from estimand.inference.outcomes import Outcome, attempt, document
from estimand.inference.request import KEYWORDS, Request
from estimand.inference.results import ConditionalEstimate, Estimate, estimate_from
from estimand.inference.strategies import strategies_of
from estimand.targets import Target

FEW_GROUPS = 4
"""Up to this many groups, each also gets the average and the nonparametric answer."""


@dataclass(frozen=True, repr=False)
class GroupEstimates(ResultBase):
    """Every target in every group, group by group, and each group's contrast with the reference."""

    reading: Reading
    targets: tuple[Target, ...]
    strategy: str
    options: Options
    estimates: tuple[Outcome[Estimate], ...]
    reference: str | None
    contrasts: tuple[Outcome[Contrast], ...]

    @property
    def errors(self) -> list[tuple[str | None, EstimandError]]:
        """Each distinct failure, with its group."""
        outcomes: list[Outcome[Any]] = [*self.estimates, *self.contrasts]
        errors = [(o.group.name, o.error) for o in outcomes if o.error]
        return list({(name, str(error)): (name, error) for name, error in errors}.values())

    @property
    def terms(self) -> Terms:
        """The field whose words it is printed in, and the unit if all groups have the same."""
        shown = [group.sample.terms for group in self.reading.groups if group.sample] or [Terms()]
        unit = shown[0].unit * (len({terms.unit for terms in shown}) == 1)
        return self.options.terms_for(Terms(shown[0].field, unit))

    def compared(self, progress: bool | Progress = False) -> "GroupEstimates":
        """With the nonparametric answer and the average beside each, if the groups are few."""
        if len(self.reading.groups) > FEW_GROUPS:
            return self
        with progress_from(progress) as show:
            estimates = tuple(
                _compared(outcome, part_of(show, index, len(self.estimates)))
                for index, outcome in enumerate(self.estimates)
            )
        return replace(self, estimates=estimates)

    @cached_property
    def shares(self) -> Shares:
        """Each failure mode's share of the failures and cumulative incidence, by group and mode."""
        return shares_in(self.reading, self.options)

    def _share(self, group: Group) -> dict[str, Any]:
        share = self.shares.get(group.place) if group.place else None
        return share._asdict() if share else {}

    def _records(self) -> list[dict[str, Any]]:
        outcomes: list[Outcome[Any]] = [*self.estimates, *self.contrasts]
        rows = []
        for outcome in outcomes:
            named = outcome.group.keys | {"kind": "estimate", "target": str(outcome.target)}
            found = outcome.result._records() if outcome.result else [{"error": str(outcome.error)}]
            rows += [named | row | self._share(outcome.group) for row in found]
        return rows

    def to_dict(self) -> dict[str, Any]:
        whole = document(self.reading, self.estimates)
        for outcome, row in zip(self.estimates, whole["results"], strict=True):
            row |= self._share(outcome.group)
        if self.contrasts:
            whole["contrasts"] = [
                o.to_dict() | {"reference": self.reference} for o in self.contrasts
            ]
        return whole

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """As `Estimate.plot`. Up to six groups share one set of axes, unless `separate` is true."""
        return self._render("plot", kind, ax, **options)

    def to_html(self, **options: Any) -> str:
        """The report: one page that needs no other file."""
        return self._render("page", **options)

    def to_csv(self) -> str:
        """One row for each estimate and contrast, for a spreadsheet."""
        return self._render("csv")


@dataclass(frozen=True, repr=False)
class ConditionEstimates(GroupEstimates):
    """Each group is a condition of one joint fit, or with `by` of that group's own fit."""

    def compared(self, progress: bool | Progress = False) -> "ConditionEstimates":
        return self


@checks_keywords(passes_on=lambda: KEYWORDS)
def estimate_groups(
    reading: Any,
    target: Target | Sequence[Target],
    families: Any = "life",
    strategy: str = "auto",
    *,
    contrast: str | None = None,
    reference: str | None = None,
    compare: bool = True,
    progress: bool | Progress = False,
    **options: Any,
) -> GroupEstimates:
    """`estimate` for each group, failure mode and condition of a table, as one result.

    Each group gets the same seed, so its result is what it would be alone.

    Args:
        reading: A table, or what `read_groups` returns.
        target: The quantity, or a list of them.
        families: A preset, or a list of family names and `Candidate`s.
        strategy: As for `estimate`.
        contrast: "difference" or "ratio", to compare each group or condition with the reference.
        reference: Its name, or a part that only it has, such as "A" for "arm=A". By default the
            first.
        compare: If False, the other strategies are left until `compared` is called.
        progress: True for a progress bar, or a function of a description and the share done.
        **options: Those of `estimate`, such as `formula`, `at` and `weights`, and those of
            `read_groups`, such as `by` and `mode`. With `by`, each group has a fit of its own.
    """
    request = Request.of(reading, families, strategy, **options)
    targets = tuple(dict.fromkeys(target if isinstance(target, Sequence) else [target]))
    _check_contrast(request, contrast, reference)
    with progress_from(progress) as show:
        estimates = answer(request, targets, show)
    groups = tuple({id(outcome.group): outcome.group for outcome in estimates}.values())
    reference = _reference(groups, reference) if contrast else None
    contrasts = _contrasts(estimates, contrast, reference) if contrast else ()
    kind = ConditionEstimates if any(group.design for group in groups) else GroupEstimates
    table = replace(request.reading, groups=groups or request.reading.groups)
    results = kind(table, targets, strategy, request.options, estimates, reference, contrasts)
    return results.compared(progress) if compare else results


def answer(
    request: Request, targets: Sequence[Target], progress: Progress
) -> tuple[Outcome[Estimate], ...]:
    """Every target of every model of the request."""
    estimates: list[Outcome[Estimate]] = []
    for unit, of_unit in request.units(progress):
        tasks = [(opened, target) for opened in unit for target in targets]
        for index, (opened, target) in enumerate(tasks):
            share = part_of(of_unit, index, len(tasks))
            work = partial(_estimate, opened, target, request.strategy, share)
            estimates.append(attempt(opened.group, target, work))
    return tuple(estimates)


def _estimate(
    opened: Outcome[Model], target: Target, strategy: str, progress: Progress
) -> Estimate:
    found = estimate_from(opened.unwrap(), target, strategy, progress)
    is_a_mode = opened.group.keys.get("mode") is not None
    return replace(found, notes=(*found.notes, INDEPENDENCE)) if is_a_mode else found


def as_groups(estimate: Estimate) -> GroupEstimates:
    """One estimate as the only result of a table, which is what views take."""
    model, condition = estimate.model, estimate.model.condition
    group = Group(condition.name if condition else None, model.sample)
    reading = Reading.of(group, by="condition" if group.name else None)
    if isinstance(estimate, ConditionalEstimate):
        design = estimate.joint.design
        reading = replace(
            reading, name="a table", value_name=design.response_name, echo=design.echo
        )
    kind, outcomes = (
        ConditionEstimates if condition else GroupEstimates,
        (Outcome(group, estimate.target, estimate),),
    )
    return kind(reading, (estimate.target,), estimate.strategy, model.options, outcomes, None, ())


def _check_contrast(request: Request, kind: str | None, reference: str | None) -> None:
    """Refuse what is wrong before the work begins."""
    if kind is None:
        if reference is not None:
            raise InputError("a reference group needs a contrast: difference or ratio")
        return
    check_choice("contrast", kind, KINDS)
    groups = request.reading.groups
    if len({group.keys["group"] for group in groups}) * len(request.conditions) < 2:
        raise InputError(
            "a contrast needs two or more groups or conditions; name a column with --by, or "
            "repeat --at"
        )
    if not any(group.design for group in groups):  # a condition's name is known once it is read
        _reference(groups, reference)


def _reference(groups: Sequence[Group], reference: str | None) -> str:
    """A group's whole name, or any part that only it has, as in "arm=A" or "A"."""
    names = list(dict.fromkeys(str(group.keys["group"]) for group in groups))
    if reference is None:
        return names[0]
    matches = [n for n in names if reference in {*n.split(", "), *n.replace("=", ", ").split(", ")}]
    if len(matches) == 1 and reference not in names:
        return matches[0]
    return check_choice("reference group", reference, names)


def _compared(outcome: Outcome[Estimate], progress: Progress) -> Outcome[Estimate]:
    if (result := outcome.result) is None:
        return outcome
    others = (
        attempt(outcome.group, result.target, partial(result.using, strategy, progress)).result
        for strategy in ("nonparametric", "average")
        if strategy in strategies_of(result.model) and strategy != result.strategy
    )
    return replace(outcome, beside=tuple(filter(None, others)))


def _contrasts(
    estimates: Sequence[Outcome[Estimate]], kind: str, reference: str | None
) -> tuple[Outcome[Contrast], ...]:
    base = {
        (o.target, o.group.keys.get("mode")): o.result
        for o in estimates
        if o.group.keys["group"] == reference
    }

    def compare(outcome: Outcome[Estimate]) -> Contrast:
        against = base.get((outcome.target, outcome.group.keys.get("mode")))
        if outcome.result is None or against is None:
            raise NoEstimateError(
                f"no {kind}: it needs an estimate of {outcome.target} in both groups"
            )
        return contrast(outcome.result, against, kind)

    others = [outcome for outcome in estimates if outcome.group.keys["group"] != reference]
    return tuple(attempt(o.group, o.target, partial(compare, o)) for o in others)
