"""Answers in the user's words, with the digits that the interval supports."""

import math
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import estimand as es
from estimand.inference import groups
from estimand.report.text.sentences import limits_text, value_text

X = [3.0, 5, 6, 9, 12, 14, 19, 30]
FLAGS = [1, 1, 0, 1, 1, 0, 1, 1]
DISCOUNTED = es.RestrictedMean(24, discount=0.035, per=12)


@pytest.mark.parametrize(
    ("table", "target", "options", "words"),
    [
        ({"Life (h)": X, "failed": FLAGS}, es.Quantile(0.1), {}, ["B10 life is", "hours, with"]),
        ({"km": X, "failed": FLAGS}, es.Survival(2000), {}, ["reliability at 2,000 km is"]),
        ({"days": X, "failed": FLAGS}, es.Hazard(1), {}, ["rate at 1 day is", "per day,"]),
        ({"months": X, "died": FLAGS}, DISCOUNTED, {}, ["24 months (discounted at 3.5% a year)"]),
        ({"months": X, "died": FLAGS}, es.Mean(), {}, ["8 patients, 6 events, 2 censored"]),
        ({"species": [*"abcdefgh"], "conc (mg/L)": X}, es.Quantile(0.05), {}, ["HC5", "mg/L"]),
        ({"result": ["<3", *X[1:]]}, es.Mean(), {"side": "upper"}, ["95% upper confidence limit"]),
        ({"result": ["<3", *X[1:]]}, es.Quantile(0.92), {}, ["92nd percentile", "1 non-detect."]),
        ({"x": X}, es.ReturnLevel(100), {"families": "extremes"}, ["The 100-year level is"]),
        ({"x": X, "failed": FLAGS}, es.Quantile(0.1), {"terms": "general"}, ["10% quantile"]),
        ({"x": X, "event": FLAGS}, es.Quantile(0.5), {"terms": "health"}, ["median survival"]),
    ],
)
def test_the_table_or_the_preset_shows_the_field(table, target, options, words):
    printed = " ".join(str(es.estimate_groups(table, target, draws=39, **options)).split())
    assert [part for part in words if part not in printed] == []


def test_a_sample_keeps_its_terms_and_they_change_no_number(root):
    fans = es.read_sample(root / "examples/fans.csv")
    own, other = (es.estimate(fans, es.Quantile(0.1), draws=39, terms=t) for t in (None, "health"))
    assert str(own).startswith("The B10 life is") and "survival" in str(other)
    assert own.to_dict() | {"notes": None} == other.to_dict() | {"notes": None}
    with pytest.raises(es.InputError, match="did you mean 'health'"):
        es.estimate(fans, es.Mean(), terms="helth")


def test_printing_an_estimate_shows_what_to_check():
    answer, check = str(es.estimate(X, es.Quantile(0.999), draws=39)).splitlines()
    assert answer.startswith("The 99.9% quantile is") and "extrapolation" in check


def test_one_family_is_not_called_the_average(command, root):
    _, out, _ = command(root / "examples/fans.csv", "--mean", "--family=weibull", "--details")
    assert "average" not in out and "shape 1.058" in out


def test_the_answer_is_printed_before_the_other_strategies(command, root, monkeypatch, capsys):
    seen = []
    monkeypatch.setattr(groups, "_compared", lambda it, _: seen.append(capsys.readouterr()) or it)
    command(root / "examples/fans.csv", "--quantile", 0.1, "--draws=39")
    assert seen[0].out.startswith("The B10 life is")


def answer(value, lower, upper, target=es.Mean()):  # noqa: B008
    return SimpleNamespace(value=value, lower=lower, upper=upper, side="both", target=target)


@pytest.mark.parametrize(
    ("numbers", "printed"),
    [
        ((0.93800303, 0.6868, 0.99999981, es.Cdf(1)), "0.938 (0.687 to 0.99999981)"),
        ((2843.7, 1150.0, math.inf), "2,840 (1,150 to infinity)"),
        ((1000.0213, 1000.0111, 1000.0342), "1,000.021 (1,000.011 to 1,000.034)"),
        ((3.0, 1.0, 12.0), "3 (1 to 12)"),
        ((1e-7, -1.234, 1.456), "0 (-1.23 to 1.46)"),
        ((2.345e-9, 1e-9, 5.6e12), "2.35e-09 (1.00e-09 to 5.60e+12)"),
    ],
)
def test_digits(numbers, printed):
    result = answer(*numbers)
    assert f"{value_text(result)} ({limits_text(result)})" == printed


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e12, 1e12), st.floats(1e-8, 10), st.floats(0.01, 0.99))
def test_rounding_moves_nothing_by_much_of_the_interval(lower, relative_width, share):
    width = relative_width * max(abs(lower), 1e-30)
    result = answer(lower + share * width, lower, lower + width)
    texts = [value_text(result), *limits_text(result).split(" to ")]
    printed = [float(text.replace(",", "")) for text in texts]
    assert printed == pytest.approx([result.value, result.lower, result.upper], abs=0.051 * width)
