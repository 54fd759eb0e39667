"""The default with a formula, where a pure shift is false. Expected values are the truth's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import optimize, stats

import estimand as es
from estimand.inference.covariates.points import Points, Rows


def plateau(t, x):
    """Proportional hazards, with a share that never fails."""
    return np.exp(0.9 * np.expm1(-t / 1.5) * np.exp(0.5 * x))


def plateau_trial(x, rng):
    hazards = rng.exponential(size=x.size) / (0.9 * np.exp(0.5 * x))
    lives = -1.5 * np.log(np.maximum(1 - hazards, 1e-300))
    ends = rng.uniform(5, 8, x.size)
    return {"time": np.minimum(lives, ends), "failed": lives <= ends, "x": x}


def test_a_formula_that_only_names_arms_gives_each_its_kaplan_meier_curve():
    table = plateau_trial(np.arange(800) % 2, np.random.default_rng(0))
    arms = es.estimate(table, es.Survival(5), formula="~ x", at={"x": [0, 1]}, draws=2000)
    for x, arm in enumerate(arms):
        assert arm.value == approx(np.mean(table["time"][x::2] > 5), abs=0.02)
        assert "own-curve" in [note.code for note in arm.notes]


@pytest.mark.parametrize("units", [1500, 12_000])
@pytest.mark.parametrize("time", [0.3, 5])
def test_an_effect_on_the_hazard_is_not_forced_into_a_shift(units, time):
    rng = np.random.default_rng(units)
    table = plateau_trial(rng.standard_normal(units), rng)
    options = {"formula": "~ x", "at": {"x": [-1, 1]}, "draws": 2000, "level": 0.99}
    low, high = es.estimate(table, es.Survival(time), **options)
    gap, truth = es.contrast(low, high), plateau(time, -1) - plateau(time, 1)
    assert gap.lower < truth < gap.upper < gap.lower + 8 / np.sqrt(units)


@pytest.mark.parametrize(("units", "samples"), [(200, 25), (6000, 2)])
def test_late_entry_with_a_covariate_always_has_an_answer(units, samples):
    for seed in range(samples):
        rng = np.random.default_rng(seed)
        x, entry = rng.standard_normal(units), rng.uniform(0, 1, units) * (np.arange(units) % 4 > 0)
        truth = stats.fisk(2, scale=np.exp(0.5 * x))
        table = {"time": truth.isf(rng.random(units) * truth.sf(entry)), "entry": entry, "x": x}
        result = es.estimate(table, es.Survival(1), formula="time ~ x", at={"x": 0}, draws=400)
        assert "tempered" not in [note.code for note in result.notes]
        assert result.value == approx(0.5, abs=2.5 / np.sqrt(units))


def test_the_gradient_is_that_of_the_likelihood():
    rng = np.random.default_rng(0)
    lower = rng.normal(size=90)
    upper = lower + np.resize([0, np.inf, 0.7], 90)
    rows = Rows(
        lower, upper, rng.uniform(0.5, 2, 90), np.zeros(90), rng.normal(size=(90, 3)), np.arange(90)
    )
    points = Points.of(rows, np.array([-1.5, -0.4, 0.3, 1.6]), anchor=1, departing=2)
    coefficients = 0.2 * rng.standard_normal(4 + 3 + 4 * 2)
    numerical = optimize.approx_fprime(coefficients, lambda at: points.log_likelihood(at)[0], 1e-7)
    assert_allclose(points.log_likelihood(coefficients)[1], numerical, atol=1e-3)


def test_with_equal_slopes_the_likelihood_is_the_logistic():
    y = np.linspace(-3, 3, 40)
    is_seen = np.arange(40) % 3 > 0
    rows = Rows(
        y, np.where(is_seen, y, np.inf), np.ones(40), np.zeros(40), np.zeros((40, 1)), np.arange(40)
    )
    points = Points.of(rows, np.array([-1.0, 0.0, 1.0]), anchor=1, departing=1)
    exact = np.where(is_seen, stats.logistic.logpdf(y), stats.logistic.logsf(y)).sum()
    assert points.log_likelihood(np.zeros(3 + 1 + 3))[0] == approx(exact)


def checks_with(effect, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.standard_normal((2, 200))
    table = {"t": np.exp(effect(a, b) + 0.5 * rng.standard_normal(200)), "a": a, "b": b}
    return {check.name: check for check in es.regress("t ~ a + b", table, "lognormal").checks}


def test_the_checks_find_a_bend_and_an_interaction():
    bent = checks_with(lambda a, b: a + 0.3 * b**2)["linearity"]
    assert (bent.is_passed, bent.covariate) == (False, "b")
    assert not checks_with(lambda a, b: a + 0.3 * a * b)["additivity"].is_passed


def test_the_checks_keep_their_level_where_the_formula_is_right():
    found = [checks_with(lambda a, b: a - b, seed) for seed in range(200)]
    assert stats.kstest([it["additivity"].p_value for it in found], "uniform").pvalue > 0.001
    rejected = sum(not it["linearity"].is_passed for it in found)
    assert rejected <= stats.binom.ppf(0.999, 200, 0.05)


def test_a_large_sample_is_followed_into_its_tail():
    """The errors are a Weibull's own quantiles, so any error left is the curve's."""
    errors = -np.log((np.arange(2000) + 0.5) / 2000)
    x = np.repeat(np.linspace(-1, 1, 5), errors.size)
    table = {"time": np.tile(errors, 5) * np.exp(0.4 * x), "x": x}
    targets = [es.Survival(time) for time in (3, 4, 5, 6)]
    for found in es.estimate(table, targets, formula="time ~ x", at={"x": 0}, draws=2000):
        assert abs(found.value - np.exp(-found.target.x)) < (found.upper - found.lower) / 8
