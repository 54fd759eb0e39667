"""Every answer, band, export and forecast of a call comes from the same model."""

import numpy as np
import pytest
from designs import DRAWN, FEW, LIFETIMES, PRESETS, STRATEGIES, numbers, problems
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import estimand as es
from estimand.inference.flexible.posterior import Posterior

every_preset = pytest.mark.parametrize("families", PRESETS)
for_lifetimes = pytest.mark.parametrize("families", LIFETIMES)
with_curves = pytest.mark.parametrize("strategy", DRAWN)
a_few = settings(max_examples=3)


def values(sample, targets, families, strategy):
    """The estimates alone, which spares the simulation of calibrated limits."""
    first = es.estimate(sample, es.Functional(lambda c: c.cdf(9), "F"), families, strategy, **FEW)
    return np.array([first.method.about(target).value() for target in targets])


@every_preset
@with_curves
@a_few
@given(st.data())
def test_a_restricted_mean_rises_to_the_mean(families, strategy, data):
    sample = data.draw(problems(families)).sample
    horizons = (5, 30, 1500) if families == "discrete" else (20, 300, 1e7)
    targets = [*map(es.RestrictedMean, horizons), es.Mean()]
    if strategy == "flexible":
        results = es.estimate(sample, targets, families, strategy, **FEW)
        found = np.array([numbers(result) for result in results])
    else:
        found = values(sample, targets, families, strategy)
    assert (found[:-1] <= found[1:] + 1e-3).all()


@for_lifetimes
@with_curves
@a_few
@given(st.data())
def test_remaining_life_from_the_start_is_the_whole_life(families, strategy, data):
    sample = data.draw(problems(families)).sample
    whole, rest = (
        values(sample, [es.Mean(given=age), es.Quantile(0.3, given=age)], families, strategy)
        for age in (None, 0)
    )
    assert rest == approx(whole, rel=5e-3)


@every_preset
@with_curves
@a_few
@given(st.data())
def test_the_curves_that_users_get_are_those_behind_the_limits(families, strategy, data):
    sample = data.draw(problems(families)).sample
    target = es.Functional(lambda curve: curve.survival(9), "survival")
    result = es.estimate(sample, target, families, strategy, **FEW)
    drawn = np.sort(es.curves(sample, families, strategy=strategy, **FEW).survival(9))
    if strategy == "flexible":
        assert numbers(result) == approx(drawn[[99, 4, -5]])
    else:  # the outermost of several families' limits, with 2.5% of each one's draws beyond
        beyond = (drawn < result.lower).sum(), (drawn > result.upper).sum()
        assert max(beyond) <= 4 * sum(fit.plausible for fit in result.candidates)


@for_lifetimes
@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=2)
@given(st.data())
def test_an_exported_table_has_the_answer_at_each_time(families, strategy, data):
    sample = data.draw(problems(families)).sample
    result = es.estimate(sample, es.Survival(14), families, strategy, **FEW)
    row = es.survival_table(result, step=7, until=21).rows[2]
    assert [row["survival"], row["lower"], row["upper"]] == approx(numbers(result), nan_ok=True)


@for_lifetimes
@a_few
@given(st.data())
def test_a_forecast_adds_up_the_curves_chances_of_failing(families, data):
    sample = data.draw(problems(families, ["right", "late"])).sample
    is_running = sample.upper == np.inf
    ages, curves = sample.lower[is_running], es.curves(sample, families, strategy="flexible", **FEW)
    chances = 1 - curves.survival(ages + 5) / curves.survival(ages)
    expected = np.median(chances @ sample.counts[is_running])
    assert es.forecast(sample, 5, families, "flexible", **FEW).value == approx(expected, rel=1e-3)


def test_the_fans_have_one_mean(fans):
    mean, restricted = es.estimate(fans, [es.Mean(), es.RestrictedMean(1e7)])
    assert all(np.greater_equal(numbers(mean), numbers(restricted)))
    whole, rest = values(fans, [es.Mean(), es.Mean(given=0)], "life", "average")
    assert rest == approx(whole)


def test_one_named_family_gives_its_own_curves(fans):
    result = es.estimate(fans, es.Survival(30_000), "weibull")
    drawn = es.curves(fans, "weibull").survival(30_000)
    assert np.quantile(drawn, [0.025, 0.975]) == approx([result.lower, result.upper], abs=0.05)


def test_curves_over_a_threshold_are_those_of_all_the_values():
    losses = np.random.default_rng(0).pareto(2, 600)
    result = es.estimate(losses, es.Functional(lambda c: c.quantile(0.99), "q"), threshold=2, **FEW)
    drawn = np.sort(es.curves(losses, threshold=2, **FEW).quantile(0.99))
    assert numbers(result) == approx(drawn[[99, 4, -5]])


def test_each_group_runs_the_sampler_once(monkeypatch):
    runs, draw = [], Posterior.draw
    monkeypatch.setattr(Posterior, "draw", lambda self: runs.append(1) or draw(self))
    table = {"hours": np.random.default_rng(0).weibull(2, 50), "lot": [*"abcde"] * 10}
    results = es.estimate_groups(table, [es.Quantile(0.1), es.Mean()], by="lot", **FEW)
    results.to_html(), es.survival_table(results, 0.5).draws_to_csv()
    assert len(runs) == 5
