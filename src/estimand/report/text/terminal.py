"""Estimates for a terminal: the answers, what to check, and what they rest on."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

from estimand.inference.groups import FEW_GROUPS, GroupEstimates
from estimand.inference.outcomes import Outcome
from estimand.inference.results import Estimate
from estimand.report.text.evidence import evidence
from estimand.report.text.modes_view import mode_shares
from estimand.report.text.parts import Line, View, number, plain, table
from estimand.report.text.sentences import (
    capitalised,
    contrast_headline,
    headline,
    limits_header,
    limits_text,
    name_of,
    sample_text,
    strategy_name,
    tally_text,
    value_text,
)

_ON_THE_METHOD = {"strategy", "reach", "one-sided", "floor", "envelope", "left-out", "no-maximum"}
_ON_THE_METHOD |= {"within", "background", "peaks", "cure", "own-curve"}
"""The notes that say how an answer was found, and ask nothing of the user."""
_MOST_EXTRAPOLATIONS = 2
"""Those that get a line each."""


def group_estimates(results: GroupEstimates, details: bool = False) -> View:
    yield from answers(results)
    yield from grounds(results, details)


def answers(results: GroupEstimates) -> View:
    """The first screen: each answer, and then only what the user must check."""
    if many := len(results.reading.groups) > FEW_GROUPS:
        yield from _in_brief(results)
        if results.contrasts:
            yield ""
        yield from _contrast_lines(results)
    else:
        yield from headlines(results)
    yield from mode_shares(results)
    if lines := list(checks(results, many)):
        yield ""
        yield from lines


def headlines(results: GroupEstimates) -> View:
    for outcome in results.estimates:
        answer = headline(outcome.result) if outcome.result else f"No estimate of {outcome.target}."
        yield plain(_prefix(outcome.group.name) + answer, "answer")
    yield from _contrast_lines(results)


def _contrast_lines(results: GroupEstimates) -> View:
    for contrast in results.contrasts:
        if contrast.result:
            groups = str(contrast.group.name), str(results.reference)
            yield plain(contrast_headline(contrast.result, groups), "answer")


def checks(results: GroupEstimates, in_table: bool = False) -> View:
    """Each caution once, with the groups that it concerns unless it concerns all.

    `in_table` says that the answers are in a table, which marks extrapolations but has no room for
    the evidence against a family.
    """
    yield from (plain(f"Check: {note}", "check") for note in results.reading.notes)
    beyond: dict[str | None, list[str]] = {}
    for outcome in results.estimates:
        if outcome.result and outcome.result.beyond_data and math.isfinite(outcome.result.value):
            beyond.setdefault(outcome.group.name, []).append(name_of(outcome.result))
    if in_one_line := not in_table and sum(map(len, beyond.values())) > _MOST_EXTRAPOLATIONS:
        which = "; ".join(_prefix(group) + ", ".join(names) for group, names in beyond.items())
        text = "These reach beyond the data, where the sample cannot check an extrapolation"
        yield plain(f"Check: {text}. {capitalised(which)}.", "check")
    concerned: dict[str, dict[str | None, None]] = {}
    for outcome in results.estimates:
        for note in _cautions(outcome.result, in_table, in_one_line) if outcome.result else ():
            concerned.setdefault(note, {})[outcome.group.name] = None
    for note, names in concerned.items():
        everyone = len(names) == len(results.reading.groups)
        whose = "" if everyone else _prefix(_listed([str(name) for name in names]))
        yield plain(f"Check: {whose}{note}", "check")
    notes = (note for o in results.contrasts if o.result for note in o.result.notes)
    for note in dict.fromkeys(notes) if results.options.side == "both" else ():
        yield plain(f"Check: for the contrast: {note}", "check")


def _cautions(result: Estimate, in_table: bool, in_one_line: bool = False) -> Iterator[str]:
    is_listed = in_table or (in_one_line and math.isfinite(result.value))
    is_needed = dict.fromkeys(_ON_THE_METHOD, False) | {
        "reach": result.beyond_data and not is_listed,
        "strategy": math.isnan(result.value),
        "contradicted": in_table,  # or else it is in the headline
        # Nobody doubts that a site's mean concentration exists.
        "finite-mean": result.terms.field != "environment",
        "reading": False,
        "check": False,  # one that the formula passed
        # It is said under the shares, of which there are none with a formula.
        "independent-modes": result.model.condition is not None,
    }
    for note in result.notes:
        if is_needed.get(note.code, True):
            yield note


def grounds(results: GroupEstimates, details: bool = False) -> View:
    """How the data were read and, for a few groups, the other strategies and the candidates."""
    reading, few = results.reading, len(results.reading.groups) <= FEW_GROUPS
    yield ""
    for group in reading.groups if few else ():
        if sample := group.sample:
            terms = results.options.terms_for(sample.terms)
            name = reading.name if group.name is None else group.name
            yield plain(f"{name}: {sample_text(sample.tally, terms)}.")
    kept = (o for o in results.estimates if o.result and few and not details)
    peaks = (_prefix(o.group.name) + it for o in kept for it in _on_the_peaks(o.result))
    yield from map(plain, dict.fromkeys(peaks))
    yield from (plain(line, "aside") for line in reading.echo)
    for name, outcomes in groupby(results.estimates, lambda outcome: outcome.group.name):
        if (few or details) and (found := [outcome for outcome in outcomes if outcome.result]):
            yield ""
            if name is not None:
                yield plain(name, "heading")
            yield from evidence(found)
            yield from how_found(found) if details else ()


def _on_the_peaks(result: Estimate | None) -> list[str]:
    return [note for note in result.notes if note.code == "peaks"] if result else []


def how_found(outcomes: Sequence[Outcome[Estimate]]) -> View:
    """For one group: the notes on the method, and the Monte Carlo errors."""
    said: set[str] = set()
    for outcome in outcomes:
        result = outcome.result
        assert result is not None
        codes = _ON_THE_METHOD | ({"finite-mean"} if result.terms.field == "environment" else set())
        lines: list[str] = [note for note in result.notes if note.code in codes]
        for note in outcome.average.notes if outcome.average else ():
            if note.code not in {"strategy", "reach", "no-maximum"} and note not in result.notes:
                lines.append(f"For the average: {note}")
        lines = [line for line in lines if line not in said]
        said.update(lines)
        for each in (result, *outcome.beside):
            if errors := [e for e in (each.lower_error, each.upper_error) if 0 < e < math.inf]:
                limits = "limits" if len(errors) > 1 else "limit"
                lines.append(
                    f"Monte Carlo error of the {strategy_name(each)} {limits}: "
                    f"{' and '.join(number(error, 2) for error in errors)} "
                    f"({each.draws:,} draws, seed {each.seed})."
                )
        if lines:
            yield plain(f"{capitalised(name_of(result))}: {' '.join(lines)}", "aside")


def _checks_of(result: Estimate) -> list[Line]:
    notes = [*result.model.sample.notes, *_cautions(result, False)]
    return [plain(f"Check: {note}", "check") for note in notes]


def checked_headline(result: Estimate) -> str:
    return "\n".join([headline(result), *(line.text for line in _checks_of(result))])


def one_estimate(outcome: Outcome[Estimate]) -> View:
    result = outcome.result
    assert result is not None
    yield plain(headline(result), "answer")
    yield from _checks_of(result)
    yield plain(f"{sample_text(result.data, result.terms)}.")
    yield from evidence([outcome])
    yield from how_found([outcome])


def _listed(names: Sequence[str]) -> str:
    return ("; " if any(", " in name for name in names) else ", ").join(names)


def _prefix(group: str | None) -> str:
    return "" if group is None else f"{group}: "


def _in_brief(results: GroupEstimates) -> View:
    """One line a group, for when they are many."""
    by, options = str(results.reading.by), results.options
    for index, target in enumerate(results.targets):
        if index:
            yield ""
        outcomes = [outcome for outcome in results.estimates if outcome.target == target]
        terms = results.terms
        unit = target.unit_in(terms)
        yield plain(f"The {target.name_in(terms)} by {by}{f' ({unit})' * bool(unit)}", "answer")
        yield table(
            (by, "Estimate", limits_header(options.level, options.side), "Strategy", "Data"),
            map(_brief_row, outcomes),
            left=(0, 2, 3, 4),
        )
    if any(outcome.result and outcome.result.beyond_data for outcome in results.estimates):
        yield plain("* Beyond the data: the estimate or a limit is an extrapolation.")


def _brief_row(outcome: Outcome[Estimate]) -> tuple[object, ...]:
    if (result := outcome.result) is None:
        sample = outcome.group.sample
        data = tally_text(sample.tally, sample.terms) if sample else ""
        return outcome.group.name, "none", "", "", data
    strategy = strategy_name(result) + " *" * result.beyond_data
    data = tally_text(result.data, result.terms)
    return outcome.group.name, value_text(result), limits_text(result), strategy, data
