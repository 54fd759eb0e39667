"""An option that says nothing changes nothing."""

import numpy as np
import pytest
from designs import FEW, LIFETIMES, PRESETS, STRATEGIES, numbers, problem, problems
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import estimand as es

B10 = es.Quantile(0.1)


def answer(table, *arguments, **options):
    found = es.estimate_groups(table, B10, *arguments, compare=False, **options)
    return numbers(found.estimates[0].unwrap())


@pytest.mark.parametrize("families", PRESETS)
@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=2)
@given(st.data())
def test_equal_weights_no_covariates_and_one_group(families, strategy, data):
    table = data.draw(problems(families)).table
    n, columns = table["lower"].size, {name: name for name in table}
    plain = answer(table, families, strategy, **columns, **FEW)
    table = table | {"weight": np.full(n, 2.5), "one": np.ones(n), "lot": ["a"] * n}
    for neutral in ({"weights": "weight"}, {"formula": "~ 1"}, {"count": "one"}, {"by": "lot"}):
        found = answer(table, families, strategy, **columns, **neutral, **FEW)
        assert found == approx(plain, nan_ok=True), neutral


@pytest.mark.parametrize("families", LIFETIMES)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_single_failure_mode(families, strategy):
    table = problem(families, "right", 0).table
    table = {"hours": table["lower"], "mode": np.where(table["upper"] < np.inf, "wear", "")}
    plain = answer(table, families, strategy, censored="mode=", **FEW)
    assert answer(table, families, strategy, mode="mode", **FEW) == approx(plain, nan_ok=True)


@pytest.mark.parametrize("families", ["weibull", "life"])
@pytest.mark.parametrize("seed", range(3))
def test_nearly_equal_weights_keep_the_prior_for_late_entry(families, seed):
    rng = np.random.default_rng(seed)
    lives, entries = 10 * rng.weibull(1.5, 90), rng.uniform(6, 12, 90)
    table = {"hours": lives[lives > entries], "entry": entries[lives > entries]}
    target = es.Functional(lambda curve: curve.quantile(0.5), "median")
    plain, weighted = (
        es.estimate(table, target, families, value="hours", weights=weights)
        for weights in (None, np.linspace(1, 1.001, table["hours"].size))
    )
    # Another seed moves a limit by up to a tenth of the width, and so may the least change of data.
    tolerance = max(0.15, np.log(plain.upper / plain.lower) / 10)
    assert np.log(numbers(weighted)) == approx(np.log(numbers(plain)), abs=tolerance)


@pytest.mark.parametrize("families", ["weibull", "life"])
@pytest.mark.parametrize("censoring", ["none", "right", "late"])
def test_nearly_equal_weights_keep_the_calibrated_interval(families, censoring):
    sample = problem(families, censoring, 0).sample
    plain, weighted = (
        es.estimate(sample, B10, families, "average", weights=weights, **FEW)
        for weights in (None, np.linspace(1, 1.001, sample.n))
    )
    assert numbers(weighted) == approx(numbers(plain), rel=0.02)
