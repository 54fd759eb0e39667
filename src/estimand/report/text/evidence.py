"""What one group's answers rest on: the other strategies, and each candidate's fit."""

import math
from collections.abc import Sequence

from estimand.inference.ensemble import Member
from estimand.inference.outcomes import Outcome
from estimand.inference.results import CandidateFit, Estimate
from estimand.numerics.weights import CRITERIA, penalty
from estimand.report.text.parts import View, number, plain, table
from estimand.report.text.sentences import (
    capitalised,
    limits_header,
    limits_text,
    name_of,
    strategy_name,
    supported,
    value_text,
)

_CRITERIA = ("aic", "aicc", "bic")
_WIDEST_NAMES = 34
"""Characters of the targets' names that the candidates' table has room for."""


def evidence(outcomes: Sequence[Outcome[Estimate]]) -> View:
    results = [outcome.result for outcome in outcomes if outcome.result]
    first, several = results[0], len(results) > 1
    if any(outcome.beside for outcome in outcomes):
        shown = [(o.result, each) for o in outcomes if o.result for each in (o.result, *o.beside)]
        numbers = [(strategy_name(each), value_text(each), limits_text(each)) for _, each in shown]
        headers = ("Strategy", "Estimate", limits_header(first.level, first.side))
        if several:
            names = (capitalised(name_of(own)) * (each is own) for own, each in shown)
            rows = ((name, *row) for name, row in zip(names, numbers, strict=True))
            yield table(("Quantity", *headers), rows, (0, 1, 3))
            said = (
                f"{capitalised(strategy_name(each))} assumes {_assumption(each)}"
                for _, each in shown
            )
            yield from (plain(f"{text}.", "aside") for text in dict.fromkeys(said))
        else:
            rows = ((*row, _assumption(it)) for row, (_, it) in zip(numbers, shown, strict=True))
            yield table((*headers, "Assumes"), rows, (0, 2, 3))
        yield ""
    if any(candidate.weight for candidate in first.candidates) and not first.is_series:
        yield from _candidates(results)


def criteria(result: Estimate) -> View:
    """The table of fit that an appraisal asks for."""
    members = result.model.ensemble.usable

    def row(member: Member) -> Sequence[object]:
        model, loglik = member.candidate.model, member.fitted.loglik
        scores = (penalty(name, model.free_count, result.n) - 2 * loglik for name in _CRITERIA)
        cells = (f"{x:.2f}" if math.isfinite(x) else "" for x in (loglik, *scores))
        return model.name + " (at a bound)" * (member.status == "limit"), model.free_count, *cells

    if members:
        headers = "Family", "Parameters", "Log-likelihood", *(CRITERIA[name] for name in _CRITERIA)
        yield table(headers, map(row, members))
        yield plain(f"Lower criteria are better. AICc and BIC use n = {result.n:,}.", "aside")


def _assumption(result: Estimate) -> str:
    if result.strategy == "flexible":
        return "a curve near one of the families"
    if result.strategy == "nonparametric":
        if (data := result.model.nonparametric) and data.conditional:
            return f"no model, given survival to {result.model.sample.entry.min():.6g}"
        return "no model"
    which = "one of the families" if len(result.candidates) > 1 else "this family"
    if result.strategy == "select" and len(result.candidates) > 1:
        which = f"the {max(result.candidates, key=lambda fit: fit.weight).family}"
    is_contradicted = any(note.code == "contradicted" for note in result.notes)
    return which + (", which the data contradict" if is_contradicted else " throughout")


def _candidates(results: Sequence[Estimate]) -> View:
    first, several = results[0], len(results[0].candidates) > 1
    names = [capitalised(name_of(result)) for result in results]
    by_number = sum(map(len, names)) > _WIDEST_NAMES
    headers = [f"({place})" for place in range(1, len(names) + 1)] if by_number else names
    if by_number and len(results) == 1:
        headers, by_number = ["Estimate"], False

    def row(index: int, fit: CandidateFit) -> Sequence[str]:
        if fit.status == "set aside":
            return fit.family, *[""] * (len(results) + several), "set aside"
        values = (supported(result.candidates[index].value, result) for result in results)
        parameters = [f"{name} {number(value, 4)}" for name, value in fit.params.items()]
        parameters += ["at a bound"] * (fit.status == "limit")
        return fit.family, *[f"{fit.weight:.2f}"] * several, *values, ", ".join(parameters)

    weight = [f"{CRITERIA[first.criterion]} weight"] * several
    yield table(
        ("Family", *weight, *headers, "Parameters"),
        (row(index, fit) for index, fit in enumerate(first.candidates)),
        left=(0, 1 + several + len(results)),
    )
    if by_number:
        yield plain("; ".join(map(" ".join, zip(headers, names, strict=True))) + ".", "aside")
