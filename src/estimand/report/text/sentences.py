"""One-sentence answers, shared by every view."""

import math
from typing import TYPE_CHECKING

from estimand.core.terms import Terms, with_unit
from estimand.inference.options import SIGNS
from estimand.report.text.parts import number, percent

if TYPE_CHECKING:
    from estimand.inference.contrast import Contrast
    from estimand.inference.results import Estimate

_MOST_DIGITS = 12
_GENERAL = Terms()


def supported(x: float, result: "Estimate | Contrast") -> str:
    """`x` with the digits that the result's interval supports.

    That is three significant digits, but no fewer than show the distance from the estimate to a
    limit in two, and no more than show the whole interval in four.
    """
    if not math.isfinite(x) or x == 0:
        return number(x)
    known = [it for it in (result.value, result.lower, result.upper) if math.isfinite(it)]
    gaps = [abs(a - b) for a in known for b in known if a != b]
    place = _power(x) - 2
    if gaps:
        place = min(place, _power(max(gaps)) - 1)
        if result.lower < 0 < result.upper and len(known) == 3:
            place = max(place, _power(max(gaps)) - 3)
    if result.target.unit == "Probability" and 0.99 < x < 1:
        place = min(place, _power(1 - x) - 1)
    digits = min(_power(x) - place, _MOST_DIGITS - 1)
    if not -5 < _power(x) < 9:
        return f"{x:.{max(digits, 0)}e}" if digits >= 0 else "0"
    place = _power(x) - digits
    is_whole = all(it == round(it) for it in (x, *known))
    return f"{round(x, -place) + 0.0:,.{0 if is_whole else max(-place, 0)}f}"


def _power(x: float) -> int:
    return math.floor(math.log10(abs(x)))


def value_text(result: "Estimate | Contrast") -> str:
    return supported(result.value, result)


def limits_text(result: "Estimate | Contrast") -> str:
    """As in "1,200 to 5,300" or "at least 1,200"."""
    if result.side != "both" and getattr(result, result.side) == SIGNS[result.side][0] * math.inf:
        return f"no {result.side} limit"
    lower, upper = supported(result.lower, result), supported(result.upper, result)
    return {
        "both": f"{lower} to {upper}",
        "lower": f"at least {lower}",
        "upper": f"at most {upper}",
    }[result.side]


def limits_header(level: float, side: str) -> str:
    return f"{percent(level)} {'interval' if side == 'both' else f'{side} limit'}"


def name_of(result: "Estimate") -> str:
    return result.target.name_in(result.terms)


def strategy_name(result: "Estimate") -> str:
    """One named family is no average."""
    is_alone = len(result.candidates) == 1 and result.strategy in ("average", "select")
    return result.candidates[0].family if is_alone else result.strategy


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _answer(subject: str, result: "Estimate | Contrast", unit: str) -> str:
    def amount(text: str) -> str:
        return text if text.endswith("infinity") else with_unit(text, unit)

    if result.side == "both":
        kind, limits = "confidence interval", limits_text(result)
    else:
        kind = f"{result.side} confidence limit"
        limits = supported(getattr(result, result.side), result)
    if math.isnan(result.value):
        return (
            f"{subject} has no estimate, but a {percent(result.level)} {kind} of {amount(limits)}."
        )
    value = amount(value_text(result))
    return f"{subject} is {value}, with a {percent(result.level)} {kind} of {limits}."


def _without_limit(subject: str, result: "Estimate", unit: str, far: str) -> str:
    """The answer when the `far` limit is of no use. A check gives its number."""
    value, near = with_unit(value_text(result), unit), "upper" if far == "lower" else "lower"
    answer = f"{subject} is {value}, but the data set no useful {far} limit."
    if result.side != "both":
        return answer
    limit = supported(getattr(result, near), result)
    return f"{answer} The {near} end of its {percent(result.level)} confidence interval is {limit}."


def headline(result: "Estimate") -> str:
    """The answer, and any evidence against the families that it takes as true."""
    against = [note for note in result.notes if note.code == "contradicted"]
    subject, unit = f"The {name_of(result)}", result.target.unit_in(result.terms)
    answer = _answer(subject, result, unit)
    codes = {note.code for note in result.notes}
    for side in ("lower", "upper"):
        if f"no-useful-{side}-limit" in codes:
            answer = _without_limit(subject, result, unit, side)
    if "no-useful-estimate" in codes:
        answer = (
            f"{subject} is not fixed by the data: its {percent(result.level)} confidence interval "
            f"is {with_unit(limits_text(result), unit)}."
        )
    if "unfixed-mean" in codes:
        answer = f"{subject} may be infinite, so the data do not fix it."
        if result.side != "upper":
            kind = "confidence interval" if result.side == "both" else "lower confidence limit"
            lower = with_unit(supported(result.lower, result), unit)
            limits = f"{lower} to infinity" if result.side == "both" else lower
            answer += f" Its {percent(result.level)} {kind} is {limits}."
    return " ".join([answer, *against])


def contrast_headline(result: "Contrast", groups: tuple[str, str] | None = None) -> str:
    """`groups` are the names of the group and of its reference."""
    is_ratio, terms = result.kind == "ratio", result.estimate.terms
    which = f", {groups[0]} {'over' if is_ratio else 'minus'} {groups[1]}," if groups else ""
    subject = f"The {result.kind} {'of' if is_ratio else 'in'} the {name_of(result.estimate)}"
    return _answer(subject + which, result, "" if is_ratio else result.target.unit_in(terms))


def _are_lives(terms: Terms, tally: dict[str, int]) -> bool:
    """A loss at its policy limit, or a flood over the gauge, is right-censored too."""
    return bool(tally["right"]) and not terms.are_amounts


def subjects(terms: Terms, tally: dict[str, int]) -> str:
    """What the rows are of."""
    return terms.word(
        "units" if _are_lives(terms, tally) else "values",
        reliability="units",
        health="patients",
        ecotoxicology="species",
        environment="samples",
    )


def tally_text(tally: dict[str, int], terms: Terms = _GENERAL) -> str:
    """As in "12 failed, 58 still running"."""
    exact = "events" if _are_lives(terms, tally) else "detected" if tally["left"] else "exact"
    names = {
        "exact": terms.word(exact, reliability="failed", health="events", ecotoxicology="exact"),
        "interval": terms.word("interval-censored", reliability="failed (interval-censored)"),
        "left": terms.word("left-censored", environment="non-detects", ecotoxicology="non-detects"),
        "right": terms.word("right-censored", reliability="still running", health="censored"),
    }
    return ", ".join(
        f"{count:,} {name.removesuffix('s') if count == 1 else name}"
        for kind, name in names.items()
        if (count := tally[kind])
    )


def sample_text(tally: dict[str, int], terms: Terms = _GENERAL) -> str:
    """As in "70 units, 12 failed, 58 still running"."""
    size = sum(tally.values())
    parts = "none censored" if tally["exact"] == size else tally_text(tally, terms)
    return f"{size:,} {subjects(terms, tally)}, {parts}"
