"""A unit lasts no longer than any of its failure modes, whatever else is asked for."""

import csv
from pathlib import Path

import numpy as np
import pytest
from designs import FEW, LIFETIMES, STRATEGIES, numbers
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import estimand as es

TARGETS = [es.Quantile(0.1), es.Quantile(0.99), es.Cdf(80), es.RestrictedMean(500)]


def field_data(seed, n=50, inspected=False):
    """An early mode and a wear-out mode, with some units still running."""
    rng = np.random.default_rng(seed)
    times = np.array([300 * rng.weibull(0.8, n), 150 * rng.weibull(4, n), rng.uniform(80, 250, n)])
    hours, mode = times.min(axis=0), np.array(["surge", "wear", ""])[times.argmin(axis=0)]
    if inspected:
        upper = np.where(mode == "", np.inf, 1.2 * hours)
        return {"lower": hours, "upper": upper, "mode": mode}
    return {"hours": hours, "mode": mode}


def assert_no_longer_lived(results, strategy=None):
    """With a strategy, its answers from the same fits are the ones compared."""
    for target in results.targets:
        whole, *modes = (
            o.result.using(strategy) if strategy and o.result else o.result
            for o in results.estimates
            if o.target == target
        )
        for mode in filter(None, modes if whole else ()):
            shorter, longer = (target.direction * np.array(numbers(it)) for it in (whole, mode))
            assert not (shorter > longer).any(), target


@pytest.mark.parametrize("families", LIFETIMES)
@pytest.mark.parametrize("strategy", [it for it in STRATEGIES if it != "select"])
@settings(max_examples=2)
@given(st.integers(0, 10**6), st.booleans())
def test_the_unit_and_its_modes(families, strategy, seed, inspected):
    table, few = field_data(seed, inspected=inspected), FEW | {"draws": 39}
    results = es.estimate_groups(
        table, TARGETS, families, strategy, mode="mode", compare=False, **few
    )
    assert_no_longer_lived(results)
    if strategy == "average":  # whose slow simulations serve `select` too
        assert_no_longer_lived(results, "select")


def test_device_g():
    """Meeker and Escobar (1998), Statistical Methods for Reliability Data, table 15.1."""
    cycles = {
        "surge": [2, 10, 13, 23, 23, 28, 30, 65, 80, 88, 106, 143, 173, 247, 261],
        "wear": [147, 181, 212, 245, 266, 275, 293],
        "": [300] * 8,
    }
    modes = [mode for mode, own in cycles.items() for _ in own]
    table = {"kilocycles": np.concatenate(list(cycles.values())), "mode": modes}
    assert_no_longer_lived(es.estimate_groups(table, TARGETS, mode="mode", compare=False))
    # The book's mean life of the two Weibulls in series.
    weibulls = es.estimate_groups(table, es.Mean(), "weibull", mode="mode", compare=False, **FEW)
    assert weibulls.estimates[0].result.value == approx(196.0, abs=0.1)


def accelerated_test(stress):
    rng, n = np.random.default_rng(0), stress.size
    times = [100 * np.exp(-stress) * rng.weibull(3, n), 30 * rng.weibull(1.5, n) / stress]
    modes = np.array(["crack", "leak"])[np.argmin(times, axis=0)]
    return {"hours": np.min(times, axis=0), "stress": stress, "mode": modes}


@pytest.mark.parametrize("families", ["life", "weibull"])
def test_an_accelerated_test_with_two_modes(families):
    table = accelerated_test(np.repeat([1.0, 2, 3], 150))
    targets, asked = [es.Survival(8), es.Quantile(0.99)], {"at": {"stress": 2}, "draws": 999}
    results = es.estimate_groups(
        table, targets, families, formula="hours ~ stress", mode="mode", **asked
    )
    assert_no_longer_lived(results)
    whole, *modes = (o.result.value for o in results.estimates[::2])
    assert whole == approx(np.prod(modes), abs=0.01)
    assert whole == approx(np.exp(-((0.08 * np.e**2) ** 3) - (8 / 15) ** 1.5), abs=0.06)


@pytest.mark.parametrize("families", ["life", "weibull"])
@pytest.mark.parametrize("levels", [3, 150])
def test_averaged_over_a_covariate_each_unit_is_still_a_series(families, levels):
    stresses = np.linspace(1, 3, levels)
    table = accelerated_test(stresses.repeat(450 // levels))
    options = {"formula": "hours ~ stress", "mode": "mode", "draws": 399}
    averaged = es.estimate_groups(table, es.Survival(8), families, **options).estimates[0].result
    conditions = {"stress": stresses if levels == 3 else stresses[7::15]}
    each = es.estimate_groups(table, es.Survival(8), families, at=conditions, **options)
    assert averaged.value == approx(
        np.mean([o.result.value for o in each.estimates[::3]]), abs=4e-3
    )


def test_with_a_formula_a_unit_has_no_estimate_unless_every_mode_has_one():
    table = accelerated_test(np.repeat([1.0, 2, 3], 30))
    table["mode"][-2:] = "melt"
    options = {"formula": "hours ~ stress", "mode": "mode", "at": {"stress": 0.5}, **FEW}
    results = es.estimate_groups(table, es.Quantile(0.1), **options)
    whole, *modes = results.estimates
    assert "'melt'" in str(whole.error) and sum(mode.result is not None for mode in modes) == 2
    rows = list(csv.DictReader(results.to_csv().splitlines()))
    assert {row["mode"] for row in rows} == {"", "crack", "leak", "melt"}


@pytest.mark.parametrize("strategy", ["flexible", "average"])
def test_the_ratio_of_a_unit_s_life_to_a_mode_s_is_at_most_one(strategy):
    options = {"mode": "mode", "compare": False, **FEW}
    results = es.estimate_groups(field_data(0), es.Quantile(0.1), "life", strategy, **options)
    whole, *modes = (outcome.result for outcome in results.estimates)
    for mode in modes:
        assert es.contrast(whole, mode, "ratio").upper <= 1 + 1e-6


def test_weights_with_modes_are_repeated_rows():
    table, weights = field_data(1), np.arange(50) % 3 + 1
    repeated = {name: np.repeat(column, weights) for name, column in table.items()}
    weighted, plain = (
        es.estimate_groups(own, TARGETS, "weibull", mode="mode", compare=False, **given, **FEW)
        for own, given in ((table, {"weights": weights}), (repeated, {}))
    )
    assert_no_longer_lived(weighted)
    for one, other in zip(weighted.estimates, plain.estimates, strict=True):
        assert one.result.value == approx(other.result.value, rel=1e-4)


def test_remaining_size_over_a_threshold():
    """A generalised Pareto excess over a higher level has the same shape and a larger scale."""
    losses = np.random.default_rng(0).pareto(3, 2000)
    fit = es.fit(losses[losses > 1], "gpd", {"threshold": 1}).params
    law = stats.genpareto(fit["shape"], scale=fit["scale"] + 2 * fit["shape"])
    targets = [es.Mean(given=3), es.Quantile(0.5, given=3), es.Survival(1, given=3)]
    results = es.estimate(losses, targets, "gpd", threshold=1, **FEW)
    assert [it.value for it in results] == approx([law.mean(), law.median(), law.sf(1)], rel=1e-4)
    assert all(it.lower < it.value < it.upper for it in results)


def test_a_forecast_counts_the_deaths_of_the_background():
    rng, table = np.random.default_rng(0), Path(__file__).parents[2] / "examples/life-table.csv"
    lives = rng.exponential(8, 400)
    sample = es.Sample(np.minimum(lives, 3), censored=lives > 3)
    sample = es.with_background(sample, table, age=80, sex="F", unit="years")
    later, now = es.estimate(sample, [es.Survival(5), es.Survival(3)], "exponential")
    found = es.forecast(sample, 2, "exponential")
    assert found.value == approx((lives > 3).sum() * (1 - later.value / now.value), rel=0.02)
    assert found.lower < found.value < found.upper
