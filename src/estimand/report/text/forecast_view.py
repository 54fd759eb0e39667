"""Forecasts as sentences, tables, CSV and a methods paragraph."""

import math
from collections.abc import Iterator
from typing import Any

from estimand import __version__
from estimand.core.strict import strict
from estimand.inference.forecasts.result import Forecast, GroupForecasts, Period
from estimand.inference.groups import FEW_GROUPS
from estimand.report.text.methods_text import on_the_excess, on_the_prior
from estimand.report.text.parts import View, number, percent, plain, table
from estimand.report.text.sentences import capitalised, sample_text, subjects
from estimand.report.text.spreadsheet import csv_text

_ON_THE_METHOD = {"strategy", "reach", "one-sided", "in-service", "competing-modes", "sum-of-modes"}
_CURVES = {
    "flexible": "drawn from the posterior of a flexible curve centred on {}",
    "average": "drawn from the posterior under {}",
    "nonparametric": "drawn from the beta product of the life table; the upper limit allows for "
    "one more failure, and counts every unit that gets older than the data",
}
_ESTIMATES = {
    "flexible": "the median over the curves of the expected number",
    "average": "the expected number under the maximum-likelihood fit",
    "select": "the expected number under the candidate with the largest weight",
    "nonparametric": "the expected number under the product-limit curve",
}


def count_text(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else number(value, 3 if value >= 1 else 2)


def limits_text(lower: float, upper: float, side: str) -> str:
    form = {
        "both": "{0:,.0f} to {1:,.0f}",
        "lower": "at least {0:,.0f}",
        "upper": "at most {1:,.0f}",
    }
    return form[side].format(lower, upper)


def interval_name(level: float, side: str) -> str:
    kind = "prediction interval" if side == "both" else f"{side} prediction limit"
    return f"{percent(level)} {kind}"


def _span(result: Forecast) -> str:
    window, terms = result.window, result.terms
    until = f", up to an age of {terms.amount(window.warranty)}" if window.warranty else ""
    ahead = "in the next" if terms.unit else "within a further"
    return f"{ahead} {terms.amount(window.horizon)}{until}"


def headline(result: Forecast) -> str:
    who = subjects(result.terms, result.model.sample.tally)
    events = result.terms.word("Failures", health="Events")
    value = "no estimate" if math.isnan(result.value) else f"about {count_text(result.value)}"
    limits = limits_text(result.lower, result.upper, result.side)
    return (
        f"{events} among {result.running:,} {who} {_span(result)}: {value}, with a "
        f"{interval_name(result.level, result.side)} of "
        f"{limits.removeprefix('at least ').removeprefix('at most ')}."
    )


def answers(results: GroupForecasts, most_rows: int | None = None) -> View:
    outcomes, options = results.forecasts[:most_rows], results.options
    if len(outcomes) <= FEW_GROUPS:
        for o in outcomes:
            sentence = headline(o.result) if o.result else "No forecast."
            yield plain(
                sentence if o.group.name is None else f"{o.group.name}: {sentence}", "answer"
            )
        return
    yield from [plain(f"Failures {_span(o.result)}", "answer") for o in outcomes if o.result][:1]
    yield table(
        (
            str(results.reading.by),
            "Running",
            "Estimate",
            interval_name(options.level, options.side),
        ),
        (
            (o.group.name, f"{it.running:,}", *_cells(it.value, it.lower, it.upper, it.side))
            if (it := o.result)
            else (o.group.name, "", "none")
            for o in outcomes
        ),
        left=(0, 3),
    )


def _cells(value: float, lower: float, upper: float, side: str) -> tuple[str, str]:
    return count_text(value), limits_text(lower, upper, side)


def periods_table(result: Forecast) -> View:
    limits, unit = interval_name(result.level, result.side), result.terms.unit
    yield table(
        (f"{capitalised(unit or 'time')} ahead", "Estimate", limits, "Running total", limits),
        (
            (
                f"{it.start:,.10g} to {it.end:,.10g}",
                *_cells(it.value, it.lower, it.upper, result.side),
                *_cells(it.total, it.total_lower, it.total_upper, result.side),
            )
            for it in result.periods
        ),
        left=(0, 2, 4),
    )


def remarks(results: GroupForecasts, checks: bool) -> View:
    """The cautions, or else the notes on the method: each once, with the groups it concerns."""
    concerned: dict[str, list[str]] = {note: [] for note in results.reading.notes if checks}
    for o in results.forecasts:
        for note in o.result.notes if o.result else ():
            is_check = note.code not in _ON_THE_METHOD
            is_check |= note.code == "reach" and bool(o.result and o.result.beyond_data)
            if is_check == checks and note.code != "reading":
                concerned.setdefault(note, []).append(str(o.group.name))
    for text, names in concerned.items():
        whose = f"{', '.join(names)}: " * (0 < len(names) < len(results.forecasts))
        yield plain(f"Check: {whose}{text}", "check") if checks else plain(whose + text, "aside")


def tally_of(result: Forecast) -> str:
    return f"{sample_text(result.model.sample.tally, result.terms)}."


def forecast_view(shown: Forecast | GroupForecasts) -> View:
    results = shown.as_groups()
    yield from answers(results)
    for outcome in results.forecasts if results.window.step else ():
        if outcome.result:
            yield ""
            yield from [plain(outcome.group.name, "heading")] * (outcome.group.name is not None)
            yield from periods_table(outcome.result)
    if checks := list(remarks(results, True)):
        yield ""
        yield from checks
    yield ""
    for outcome in results.forecasts:
        if outcome.result and outcome.group.keys.get("mode") is None:
            yield plain(f"{outcome.group.name or results.reading.name}: {tally_of(outcome.result)}")
    yield from (plain(line, "aside") for line in results.reading.echo)
    yield from remarks(results, False)


def forecast_csv(shown: Forecast | GroupForecasts) -> str:
    results = shown.as_groups()
    about = ("running", "warranty", "level", "side", "strategy", "draws", "seed", "notes")
    rows: list[dict[str, Any]] = []
    for row in results.to_dict()["results"]:
        rows += [row | strict(period) for period in row.get("periods", [{}])]
    return csv_text((*results.forecasts[0].group.keys, *Period._fields, *about), rows)


def methods(results: GroupForecasts) -> str:
    return " ".join(dict.fromkeys(_sentences(results)))


def _sentences(results: GroupForecasts) -> Iterator[str]:
    options = results.options
    yield (
        f"The forecast and its {interval_name(options.level, options.side)} were computed with "
        f"estimand {__version__}. Each running unit's probability of failure was conditioned on "
        "its present age, and failed units were not replaced."
    )
    names = ", ".join(candidate.model.name for candidate in options.candidates)
    for result in (outcome.result for outcome in results.forecasts if outcome.result):
        curves = _CURVES.get(result.strategy, _CURVES["average"]).format(names)
        if result.strategy == "average" and result.model.sample.right.all():
            curves = f"drawn from the confidence distribution of the scale of {names}"
        yield (
            f"The limits are quantiles of binomial counts simulated under each of {result.draws:,} "
            f"curves (seed {result.seed}), {curves}."
        )
        if result.strategy == "flexible":
            yield from on_the_prior(result.model, result.notes)
        if (table := result.model.sample.background) and result.strategy != "nonparametric":
            yield f"{on_the_excess(table)} The count is of deaths from any cause."
        if result.strategy != "nonparametric" and not result.model.sample.right.all():
            yield "For the upper limit, they were weighted as if one more unit had just failed."
        if not math.isnan(result.value):
            yield f"The estimate is {_ESTIMATES[result.strategy]}."
        if result.modes:
            yield "Each failure mode's hazard was estimated with the other modes right-censored."
        if result.modes and result.strategy == "flexible":
            yield "The modes' estimates were scaled to add up to that of the whole unit."
