"""The results that show more in a notebook than they print."""

from estimand.data.reading import Group
from estimand.inference.contrast import Contrast
from estimand.inference.groups import GroupEstimates
from estimand.inference.outcomes import Outcome
from estimand.inference.results import Estimate
from estimand.report.text import terminal
from estimand.report.text.modes_view import mode_shares
from estimand.report.text.parts import View, plain, reading_lines, table
from estimand.report.text.sentences import (
    contrast_headline,
    limits_header,
    limits_text,
    value_text,
)
from estimand.report.text.summary import summary

_MOST_ROWS = 200


def estimate_view(result: Estimate) -> View:
    return terminal.one_estimate(Outcome(Group(None, result.model.sample), result.target, result))


def groups_view(results: GroupEstimates) -> View:
    yield from summary(results, _MOST_ROWS)
    yield from mode_shares(results)
    for group, error in results.errors[:_MOST_ROWS]:
        yield plain(error if group is None else f"{group}: {error}", "check")
    yield from reading_lines(results.reading)
    yield plain("Print the result to see each estimate's notes and candidates.", "aside")


def contrast_view(result: Contrast) -> View:
    yield plain(contrast_headline(result), "answer")
    rows: dict[str, Estimate | Contrast] = {
        "Group": result.estimate,
        "Reference": result.reference,
        result.kind.title(): result,
    }
    yield table(
        ("", "Estimate", limits_header(result.level, result.side)),
        ((name, value_text(row), limits_text(row)) for name, row in rows.items()),
        left=(0, 2),
    )
    yield from map(plain, result.notes)
