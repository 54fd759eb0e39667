"""With sampling weights, an interval is about as wide as the survey's design makes it."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import estimand as es

LIFE = stats.weibull_min(1.5, scale=10)
Z = stats.norm.ppf(0.975)


def survey(rare, common):
    """Of 8,000 units, one in `rare` of the lowest tenth and one in `common` of the others."""
    low, high = 800 // rare, 7200 // common
    shares = np.append(
        (np.arange(low) + 0.5) / low / 10, 0.1 + 0.9 * (np.arange(high) + 0.5) / high
    )
    return {"time": LIFE.ppf(shares), "weight": np.repeat([float(rare), common], [low, high])}


def width_of_log_odds(table, x):
    """From the linearised variance of a weighted proportion."""
    weights, below = table["weight"] / table["weight"].sum(), table["time"] <= x
    share = weights @ below
    return 2 * Z * np.linalg.norm(weights * (below - share)) / (share * (1 - share))


def width(result):
    return special.logit(result.upper) - special.logit(result.lower)


@pytest.mark.parametrize("strategy", ["auto", "nonparametric"])
@pytest.mark.parametrize(("rare", "common"), [(2, 36), (20, 6)])
def test_each_probability_has_the_width_of_its_own_design_effect(rare, common, strategy):
    table, points = survey(rare, common), LIFE.ppf([0.05, 0.5, 0.8])
    targets = [es.Cdf(x) for x in points]
    results = es.estimate(table, targets, weights="weight", strategy=strategy, draws=4000)
    for x, result in zip(points, results, strict=True):
        assert 0.8 < width(result) / width_of_log_odds(table, x) < 1.25


@pytest.mark.parametrize("how", ["by", "formula", "mode", "covariate"])
def test_every_failure_and_a_few_survivors_fix_an_early_probability(how):
    table, end, x = survey(2, 36), LIFE.ppf(0.1), LIFE.ppf(0.05)
    expected = width_of_log_odds(table, x)
    failed, turn = table["time"] <= end, np.arange(600) % 2
    table |= {"time": np.minimum(table["time"], end), "failed": failed}
    arms = {name: np.tile(it, 2) for name, it in table.items()} | {
        "arm": np.repeat(["a", "b"], 600)
    }
    modes = np.where(failed, np.where(turn, "wear", "shock"), "")
    stress = np.random.default_rng(0).standard_normal(600)
    data, options = {
        "by": (arms, {"by": "arm"}),
        "formula": (arms, {"formula": "~ arm", "at": {"arm": "a"}}),
        "mode": (table | {"mode": modes}, {"mode": "mode"}),
        "covariate": (table | {"stress": stress}, {"formula": "~ stress", "at": {"stress": 0}}),
    }[how]
    found = es.estimate_groups(
        data, es.Cdf(x), value="time", weights="weight", draws=2000, **options
    )
    result = found.estimates[0].result
    assert result.value == approx(0.05, rel=0.1)
    assert 0.8 < width(result) / expected < (1.7 if how == "covariate" else 1.25)


def test_a_contrast_of_two_surveys_has_their_widths_added_in_squares():
    table, x = survey(2, 36), LIFE.ppf(0.05)
    result = es.estimate(table, es.Cdf(x), weights="weight", draws=4000)
    difference = es.contrast(result, es.estimate(table, es.Cdf(x), weights="weight", draws=4000))
    expected = np.sqrt(2) * (result.upper - result.lower)
    assert difference.upper - difference.lower == approx(expected, rel=0.1)


def test_one_unit_with_nearly_all_the_weight_is_worth_one():
    values = LIFE.ppf((np.arange(100) + 0.5) / 100)
    table = {"time": values, "weight": np.where(np.arange(100) == 50, 1e4, 1.0)}
    result = es.estimate(table, es.Quantile(0.5), weights="weight", draws=2000)
    assert result.lower < values[25] and values[75] < result.upper


def test_survival_on_a_plateau_is_known_as_well_as_where_it_begins():
    """Every failure and one survivor in ten. Most fail early, and a few long afterwards."""
    failures = np.append(np.linspace(0.1, 2, 290), np.linspace(2.5, 8, 10))
    table = {
        "time": np.append(failures, np.linspace(4, 20, 270)),
        "failed": np.arange(570) < 300,
        "weight": np.repeat([1.0, 10], [300, 270]),
    }
    early, late = es.estimate(table, [es.Survival(2), es.Survival(10)], weights="weight")
    # The log odds of a case-cohort sample have the variance 1 / cases + 1 / controls.
    assert [width(early), width(late)] == approx([2 * Z * np.sqrt(1 / 300 + 1 / 270)] * 2, rel=0.3)
