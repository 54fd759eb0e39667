"""An assessment as tables, and what to trust in a sentence."""

import math
from itertools import groupby

from estimand.assessment.api import HABIT, Assessment
from estimand.inference.options import SIGNS
from estimand.report.text.parts import View, digits_for, number, percent, plain, table
from estimand.report.text.sentences import sample_text
from estimand.risk.simulation.study import Row

_LIMITS = {-1: "lower", 1: "upper"}
_TOLERATED = 1.4  # times the stated rate: 3.5% for one limit of a 95% interval
_LEAST_MISSES = 10  # expected, for a verdict
_OFTEN = 0.1


def assessment_view(result: Assessment) -> View:
    limits = [_LIMITS[sign] for sign in SIGNS[result.side]]
    error = math.sqrt(result.alpha * (1 - result.alpha) / result.samples)
    yield plain(f"The {result.target.name}, from data like yours", "answer")
    yield plain(
        f"{result.samples:,} samples from each truth (seed {result.seed}), observed as yours were: "
        f"{sample_text(result.data)}."
    )
    yield plain(
        f"A limit should miss {percent(result.alpha)} of the time; chance moves such a figure by "
        f"about {100 * error:.1g}. The typical error is the median absolute one."
    )
    digits = digits_for(*(row["value"] for row in result.rows))
    for (truth, value), rows in groupby(result.rows, lambda row: (row["truth"], row["value"])):
        yield ""
        yield plain(f"Truth: {truth}, where it is {number(value, digits)}", "heading")
        yield table(
            (
                *("Strategy", "Bias", "RMSE", "Typical error", "Coverage"),
                *(f"{limit.title()} misses" for limit in limits),
                "No estimate",
            ),
            (
                (
                    row["strategy"],
                    *(number(row[name], 3) for name in ("bias", "rmse", "typical_error")),
                    _share(row["coverage"]),
                    *(_share(row[f"missed_{limit}"]) for limit in limits),
                    f"{row['no_estimate']:,}",
                )
                for row in rows
            ),
        )
    yield ""
    yield from map(plain, result.notes)
    if any(row["no_estimate"] for row in result.rows):
        yield plain(
            "Errors are over the samples with an estimate, and misses over those with limits, "
            "which may be open."
        )
    yield plain(advice(result), "answer")


def _share(share: float) -> str:
    return "none" if math.isnan(share) else f"{100 * share:.1f}%"


def advice(result: Assessment) -> str:
    def rows(strategy: str, candidate: bool) -> list[Row]:
        return [r for r in result.rows if (r["strategy"], r["candidate"]) == (strategy, candidate)]

    def worst(strategy: str, candidate: bool) -> float:
        rates = [
            r[f"missed_{limit}"] for r in rows(strategy, candidate) for limit in _LIMITS.values()
        ]
        return max((rate for rate in rates if not math.isnan(rate)), default=math.nan)

    def holds(strategy: str, candidate: bool) -> bool:
        tolerated = _TOLERATED * result.alpha
        return worst(strategy, candidate) <= tolerated + 2 * math.sqrt(tolerated / result.samples)

    inside, outside = _share(worst("auto", True)), _share(worst("auto", False))
    if not holds("auto", True):
        sound = [s for s in ("flexible", "average", "nonparametric") if holds(s, True)]
        trust = (
            f"Do not trust the default interval here: a limit missed up to {inside} even where a "
            f"candidate is true{f'; use the {sound[0]} strategy, which held' if sound else ''}."
        )
    elif result.samples < (enough := math.ceil(_LEAST_MISSES / result.alpha - 1e-6)):
        trust = (
            f"A limit of the default interval missed up to {inside}, but it takes {enough:,} "
            "samples a truth to tell that from chance."
        )
    elif holds("auto", False):
        trust = (
            f"Trust the default interval: a limit missed at most {inside} where a candidate is "
            f"true, and {outside} where none is."
        )
    else:
        trust = (
            "Trust the default interval as far as you trust the families near the target: a limit "
            f"missed at most {inside} where one is true"
            + f", but {outside} where none is" * bool(rows("auto", False))
            + "."
        )
    if (lacking := max(r["no_estimate"] for r in rows("auto", True)) / result.samples) > _OFTEN:
        trust += f" Up to {lacking:.0%} of samples like yours give no estimate at all."
    return (
        "Selecting one family and quoting its Wald interval missed up to "
        f"{_share(worst(HABIT, True))} where a candidate is true. {trust}"
    )
