"""Estimates under given conditions. Expected values are from theory, or the simulated truth."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import optimize, stats

import estimand as es
from estimand.cli import run
from estimand.likelihood.covariates.jeffreys import Jeffreys

CAPACITORS = str(Path(__file__).parents[3] / "examples" / "capacitors.csv")
FORMULA, USE = "~ arrhenius(temperature) + log(voltage)", {"temperature": 150, "voltage": 200}
B10 = es.Quantile(0.1)

X = np.repeat(np.arange(1.0, 5), 4)
Y = 3 - 0.5 * X + 0.4 * np.random.default_rng(0).normal(size=16)
NORMAL = {"hours": np.exp(Y), "x": X}
SLOPE, LEVEL = np.polyfit(X, Y, 1)
SD = math.sqrt(((Y - LEVEL - SLOPE * X) ** 2).sum() / 14)


def exact_b10(share):
    """At x = 0, from the noncentral t."""
    root = math.sqrt(1 / 16 + 2.5**2 / 20)
    return math.exp(LEVEL + SD * root * stats.nct.ppf(share, 14, stats.norm.ppf(0.1) / root))


def trial(n=300, seed=0):
    """Two arms with ages, whose errors have two humps."""
    rng = np.random.default_rng(seed)
    arm, age = np.arange(n) % 2, rng.normal(60, 10, n)
    error = 0.3 * rng.normal(size=n) + 1.5 * (rng.random(n) < 0.4)
    life = np.exp(0.5 * arm - 0.03 * (age - 60) + error)
    table = {"time": np.minimum(life, 6), "died": life <= 6, "age": age}
    return table | {"arm": np.array(["old", "new"])[arm]}


def in_trial(target, data=None, **options):
    options = {"formula": "time ~ arm + age", "event": "died", "draws": 1000} | options
    return es.estimate(data or trial(), target, **options)


def test_the_calibrated_limits_of_a_lognormal_are_the_exact_ones():
    result = es.estimate(NORMAL, B10, "lognormal", formula="~ x", at={"x": 0}, draws=3999)
    assert result.interval == "calibrated"
    assert_allclose([result.lower, result.upper], [exact_b10(0.025), exact_b10(0.975)], 0.04)
    p = es.p_value(
        NORMAL, B10, exact_b10(0.1), "greater", families="lognormal", formula="~ x", at={"x": 0}
    )
    assert p == approx(0.1, abs=0.02)


def test_the_default_is_near_the_exact_interval_and_no_narrower():
    result = es.estimate(NORMAL, B10, formula="hours ~ x", at={"x": 0}, draws=4000)
    exact = np.log([exact_b10(0.025), exact_b10(0.975)])
    assert np.ptp(exact) < math.log(result.upper / result.lower) < 1.5 * np.ptp(exact)
    assert math.log(result.value) == approx(math.log(exact_b10(0.5)), abs=0.1)
    assert result.beyond_data
    assert "outside" in [note.code for note in result.notes]
    assert "x=0" in repr(result)


def test_many_coefficients_do_not_shrink_the_errors():
    rng = np.random.default_rng(0)
    names, ratios = [f"x{j}" for j in range(25)], []
    for _ in range(3):
        x, y = rng.normal(size=(100, 25)), rng.normal(size=100)
        table = dict(zip(names, x.T, strict=True)) | {"t": np.exp(y)}
        options = {"formula": f"t ~ {'+'.join(names)}", "at": dict.fromkeys(names, 0), "draws": 500}
        low, high = es.estimate(table, [B10, es.Quantile(0.9)], **options)
        sd = math.sqrt(np.linalg.lstsq(np.column_stack((y**0, x)), y)[1][0] / 74)
        ratios.append(math.log(high.value / low.value) / (2 * stats.norm.ppf(0.9) * sd))
    assert np.mean(ratios) == approx(1, abs=0.08)


def test_the_prior_is_jeffreys_for_an_exponential_with_two_arms():
    """An arm's information is its expected number of failures."""
    arm, stop = np.arange(20) % 2, 0.5
    life = np.linspace(0.1, 2, 20)
    lower, upper = np.minimum(life, stop), np.where(life < stop, life, np.inf)
    prior = Jeffreys.of(np.log(lower), np.log(upper), np.column_stack((arm**0, arm)), np.ones(20))
    points = np.array([[0.0, 0.0], [0.5, 2.0]])

    def log_odds(points, y):
        return np.log(np.expm1(np.exp(y - points @ prior.columns.T)))

    expected = np.log(-np.expm1(-stop * np.exp(-points.cumsum(axis=1)))).sum(axis=1) / 2
    assert np.diff(prior.log_density(points, 2, log_odds)) == approx(np.diff(expected), abs=1e-4)


@pytest.mark.parametrize(("families", "tolerance"), [("lognormal", 0.02), ("life", 0.06)])
def test_a_contrast_comes_from_the_joint_fit(families, tolerance):
    options = {"formula": "~ x", "draws": 4000}
    target = es.Quantile(0.5, given=0)  # with no constraint, so nothing is calibrated
    one, other = (es.estimate(NORMAL, target, families, at={"x": x}, **options) for x in (2, 3))
    ratio = es.contrast(other, one, "ratio")
    exact = SLOPE + SD / math.sqrt(20) * stats.t.ppf([0.025, 0.975], 14)
    assert_allclose(np.log([ratio.lower, ratio.upper]), exact, atol=tolerance)
    assert_allclose(one.coefficients["x"][1:], exact, atol=tolerance)
    assert one.acceleration({"x": 3}).lower == approx(1 / ratio.upper, rel=0.01)


def test_errors_that_follow_no_candidate():
    old, new = in_trial(es.Survival(2), trial(3000), at={"arm": ["old", "new"], "age": 60})
    for result, shift in ((old, 0), (new, 0.5)):
        truth = stats.norm.sf(math.log(2) - shift, [0, 1.5], 0.3) @ [0.6, 0.4]
        assert result.value == approx(truth, abs=0.03)
    assert old.coefficients["age"].value == approx(-0.03, abs=0.002)
    assert any(note.code == "contradicted" for note in old.using("select").notes)


@pytest.mark.parametrize("spread", [None, "~ arm"])
def test_a_covariate_left_out_is_averaged_over_the_sample(spread):
    data = trial(120)
    data["age"] = np.resize([40.0, 40, 55, 55, 80, 80, 80, 80], 120)
    options = {"formula": "time ~ arm + age", "event": "died", "draws": 400, "spread": spread}
    mixed = es.curves(data, at={"arm": "new"}, **options)
    parts = [es.curves(data, at={"arm": "new", "age": age}, **options) for age in (40, 55, 80)]
    for answer, tolerance in (
        (lambda curves: curves.survival(2.0), 0.005),
        (lambda curves: curves.restricted_mean(5.0), 0.01),
    ):
        assert_allclose(
            answer(mixed), [0.25, 0.25, 0.5] @ np.array([*map(answer, parts)]), atol=tolerance
        )


def test_one_family_averaged_over_the_sample():
    result = in_trial(es.Quantile(0.3), families="weibull", at={"arm": "new"})
    fit = es.regress("time ~ arm + age", trial(), "weibull", event="died")
    at = {"arm": "new", "age": trial()["age"]}
    exact = optimize.brentq(lambda t: fit.survival(t, at, method="wald").value.mean() - 0.7, 0.1, 9)
    assert result.value == approx(exact, rel=2e-3)
    assert result.lower < exact < result.upper
    assert (result.interval, result.averaged) == ("posterior", ("age",))


def test_the_profile_interval_is_that_of_regress():
    options = {"families": "weibull", "interval": "profile"}
    result = es.estimate(CAPACITORS, B10, formula="~ temperature + voltage", at=USE, **options)
    assert_allclose([result.lower, result.upper], [550.03116071, 2362.7189448], 1e-5)  # from R


def test_units_threads_and_pickling_change_nothing():
    data, at = trial(60), {"arm": "new", "age": 70}
    one = in_trial(B10, data, at=at, threads=1)
    assert in_trial(B10, data, at=at, threads=2).to_dict() == one.to_dict()
    assert pickle.loads(pickle.dumps(one)).using("auto") == one
    moved = data | {"time": data["time"] * 1e6, "age": data["age"] + 1e5}
    # Rounding sends the two chains apart, so only many draws can show that they agree.
    exact = in_trial(B10, data, at=at, draws=20_000)
    other = in_trial(B10, moved, at=at | {"age": 70 + 1e5}, draws=20_000)
    assert other.lower / 1e6 == approx(exact.lower, rel=0.05)


@pytest.mark.parametrize("options", [{}, {"formula": "~ age", "at": {"age": 60}}])
@pytest.mark.parametrize("families", ["life", "weibull"])
def test_sampling_weights(options, families):
    """Short lives are sampled four times as often, and weighted back."""
    rng = np.random.default_rng(0)
    life = rng.weibull(2, 1500)
    weights = np.where(life < 0.7, 1.0, 4.0)
    kept = rng.random(life.size) < 1 / weights
    table = {"time": life[kept]} | ({"age": rng.normal(60, 5, kept.sum())} if options else {})
    one, other = (
        es.estimate(
            table, es.Quantile(0.5), families, weights=k * weights[kept], draws=1000, **options
        )
        for k in (1, 1024)
    )
    assert (other.lower, other.value, other.upper) == approx((one.lower, one.value, one.upper))
    assert one.lower < math.sqrt(math.log(2)) < one.upper < 1.25 * one.lower


def test_the_command_and_its_files(tmp_path, capsys):
    words = ["estimate", CAPACITORS, "--formula", FORMULA, "--quantile", "0.1", "--draws", "500"]
    words += ["--at", "temperature=150", "--at", "voltage=200", "--at", "voltage=250"]
    files = ["--report", tmp_path / "a.html", "--csv", tmp_path / "a.csv"]
    assert not run([*words, "--contrast", "ratio", "--json", *map(str, files)])
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    first = printed["results"][0]
    alone = es.estimate(CAPACITORS, B10, formula=FORMULA, at=USE, draws=500)
    assert (first["at"], first["lower"]) == (USE, alone.lower)
    higher = es.estimate(CAPACITORS, B10, formula=FORMULA, at=USE | {"voltage": 250}, draws=500)
    assert printed["contrasts"][0]["value"] == es.contrast(higher, alone, "ratio").value
    page = (tmp_path / "a.html").read_text()
    assert page.count("<img") == 4
    assert all(text in page for text in ("activation energy", "common shape", "Acceleration"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": {"dose": 1}}, "the covariates are 'arm' and 'age'"),
        ({"at": {"arm": "newer"}}, "no level 'newer'"),
        ({"at": {"age": "old"}}, "is a number"),
        ({"at": {"age": [1, 2], "arm": ["new"] * 3}}, "equally many"),
        ({"at": {"age": -1}, "formula": "time ~ log(age)"}, "no value there"),
        ({"at": {"age": 1}, "formula": None, "value": "time"}, "needs a formula"),
        ({"strategy": "nonparametric"}, "no nonparametric"),
        ({"families": "weibull(scale=2)"}, "the parameter that the covariates act on"),
        ({"spread": "time ~ arm"}, "no left side"),
        ({"interval": "wald"}, "every covariate"),
        ({"weights": -np.ones(300)}, "cannot be negative"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(es.InputError, match=message):
        in_trial(B10, **options)
