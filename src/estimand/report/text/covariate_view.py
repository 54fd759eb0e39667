"""Estimates under given conditions, and the joint fit that they rest on."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from estimand.core.result import Ratio
from estimand.inference.groups import GroupEstimates, as_groups
from estimand.inference.results import ConditionalEstimate
from estimand.numerics.weights import CRITERIA
from estimand.report.text import terminal
from estimand.report.text.parts import View, number, percent, plain, table
from estimand.report.text.sentences import (
    capitalised,
    name_of,
    sample_text,
    supported,
)

_MOST_COLUMNS = 4
_MOST_FACTORS = 12


def conditional_headline(result: ConditionalEstimate) -> str:
    name = result.condition.name
    return f"{name}: " * bool(result.at) + terminal.checked_headline(result)


def conditional_view(result: ConditionalEstimate) -> View:
    alone = as_groups(result)
    yield from terminal.answers(alone)
    yield from joint_fit(alone.estimates, True)


def condition_estimates(results: GroupEstimates) -> View:
    yield from terminal.answers(results)
    yield from grounds(results)


def grounds(results: GroupEstimates, details: bool = False) -> View:
    yield ""
    yield from (plain(line, "aside") for line in results.reading.echo)
    for outcomes in by_fit(results):
        yield ""
        yield from joint_fit(outcomes, details)


def by_fit(results: GroupEstimates) -> list[list[Any]]:
    """The outcomes that have a result, in a list for each joint fit."""
    fits: dict[object, list[Any]] = {}
    for outcome in results.estimates:
        if isinstance(outcome.result, ConditionalEstimate):
            fits.setdefault(outcome.result.joint, []).append(outcome)
    return list(fits.values())


def joint_fit(outcomes: Sequence[Any], details: bool) -> View:
    first = outcomes[0].result
    joint, design = first.joint, first.joint.design
    own = str(outcomes[0].group.name or "").removesuffix(first.condition.name or "")
    if own:
        yield plain(own.removesuffix(", "), "heading")
    spread = f", with the spread {design.spread.formula}" if design.spread else ""
    formula = f" The formula is {design.formula}{spread}." * bool(design.levels or spread)
    yield plain(f"{sample_text(first.data, first.terms)}.{formula}")
    yield from (plain(note) for note in first.notes if note.code == "check")
    if first.coefficients:
        yield ""
        yield from _coefficients(first)
    if first.at and not first.averaged and joint.on_log and joint.tested is not None:
        yield from _acceleration(first)
    if not first.is_series:
        yield ""
        yield from _candidates(outcomes)
    for _, some in groupby(outcomes, lambda outcome: outcome.group.name) if details else ():
        yield from terminal.how_found(list(some))


def _cells(ratio: Ratio) -> tuple[str, str]:
    return number(ratio.value, 3), f"{number(ratio.lower, 3)} to {number(ratio.upper, 3)}"


def _coefficients(result: ConditionalEstimate) -> View:
    energy, interval = result.activation_energy, f"{percent(result.level)} interval"
    rows = (
        (name, *_cells(own), "the activation energy, in eV" * (own is energy))
        for name, own in result.coefficients.items()
    )
    response = "hazard" if result.acts_on == "log hazard" else result.joint.design.response_name
    effect = f"Effect on {'log ' * (result.acts_on != 'value')}{response}"
    yield table(("Term", effect, interval, ""), rows, (0, 2, 3))


def _acceleration(result: ConditionalEstimate) -> View:
    """Where the estimate is for use conditions, beyond those of an accelerated test."""
    tested = result.joint.tested_conditions
    if result.condition.outside and len(tested) <= _MOST_FACTORS:
        factors = result.acceleration([condition.at for condition in tested])
        rows = ((it.name, *_cells(own)) for it, own in zip(tested, factors, strict=True))
        yield ""
        yield table(
            ("Tested at", "Acceleration", f"{percent(result.level)} interval"), rows, (0, 2)
        )
        text = f"The median at {result.condition.name}, over that as tested."
        yield plain(text, "aside")


def _candidates(outcomes: Sequence[Any]) -> View:
    shown, first = outcomes[:_MOST_COLUMNS], outcomes[0].result
    headers = [f"({place})" for place in range(1, len(shown) + 1)] if shown[1:] else ["Estimate"]

    def row(index: int, fit: Any) -> Sequence[str]:
        if fit.status == "set aside":
            return fit.family, "set aside"
        values = (supported(it.result.candidates[index].value, it.result) for it in shown)
        return fit.family, f"{fit.weight:.2f}", f"{fit.loglik:.2f}", *values

    yield table(
        ("Family", f"{CRITERIA[first.criterion]} weight", "Log-likelihood", *headers),
        (row(index, fit) for index, fit in enumerate(first.candidates)),
    )
    if shown[1:]:
        names = (", ".join(filter(None, [name_of(it.result), it.group.name])) for it in shown)
        keys = (f"{key} {capitalised(name)}" for key, name in zip(headers, names, strict=True))
        yield plain("; ".join(keys) + ".", "aside")


def on_the_model(result: Any) -> Iterator[str]:
    """For a report's methods."""
    joint, design = result.joint, result.joint.design
    if any(note.code == "own-curve" for note in result.notes):
        yield f"The formula {design.formula} only named groups, so each had a curve of its own."
        return
    if design.levels:
        what = "log of the values" if joint.on_log else "values"
        if result.strategy != "flexible":
            what = "scale or location of each family (the hazard, for a Gompertz or spline)"
        yield f"The covariates acted on the {what}, by the formula {design.formula}."
    if design.spread:
        yield f"The spread followed the formula {design.spread.formula}."
    if result.strategy == "flexible" and len(joint.layout.units.columns):
        yield (
            "That shift was only the centre of a prior: within the tested range, each covariate "
            "could also change the odds, the hazard and the shape, and act along a curve, by "
            "amounts that the data chose. The curve and all effects were drawn jointly."
        )
    if result.averaged:
        yield "Covariates that were not held were averaged over the sample, taken as fixed."
