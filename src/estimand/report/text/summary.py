"""Every estimate and contrast in one table each."""

from collections.abc import Sequence

from estimand.inference.contrast import Contrast
from estimand.inference.groups import GroupEstimates
from estimand.inference.outcomes import Outcome
from estimand.inference.results import Estimate
from estimand.report.text.parts import Table, View, plain, table
from estimand.report.text.sentences import limits_header, limits_text, strategy_name, value_text


def summary(results: GroupEstimates, most_rows: int | None = None) -> View:
    by, options = results.reading.by, results.options
    limits = limits_header(options.level, options.side)
    shown = results.estimates[:most_rows]
    headers = (str(by), "Quantity", "Estimate", limits, "Strategy")
    yield _table(headers, [_row(results, o, _strategy(o)) for o in shown], grouped=by is not None)
    if any(outcome.result and outcome.result.beyond_data for outcome in shown):
        yield plain("* The estimate or a limit lies beyond the data, and is an extrapolation.")
    if kind := next((o.result.kind for o in results.contrasts if o.result), None):
        word = "minus" if kind == "difference" else "over"
        rows = [
            [f"{o.group.name} {word} {results.reference}", *_row(results, o)[1:]]
            for o in results.contrasts[:most_rows]
        ]
        yield _table((str(by), "Quantity", kind.title(), limits), rows, grouped=True)
    if len(shown) < len(results.estimates):
        yield plain(
            f"These are the first {len(shown):,} of {len(results.estimates):,} estimates; "
            "--csv writes them all."
        )


def _table(headers: Sequence[str], rows: list[list[str]], grouped: bool) -> Table:
    skip = int(not grouped)
    words = [index - skip for index in (0, 1, 3, 4)]
    return table(headers[skip:], (row[skip:] for row in rows), words)


def _row(
    results: GroupEstimates, outcome: Outcome[Estimate] | Outcome[Contrast], *more: str
) -> list[str]:
    assert outcome.target is not None
    result = outcome.result
    numbers = [value_text(result), limits_text(result)] if result else ["none", ""]
    sample, is_ratio = outcome.group.sample, getattr(result, "kind", None) == "ratio"
    terms = results.options.terms_for(sample.terms) if sample else results.terms
    unit = "" if is_ratio else outcome.target.unit_in(terms)
    name = outcome.target.name_in(terms) + f", {unit}" * bool(unit)
    return [str(outcome.group.name), name, *numbers, *more]


def _strategy(outcome: Outcome[Estimate]) -> str:
    result = outcome.result
    return strategy_name(result) + "\u00a0*" * result.beyond_data if result else ""
