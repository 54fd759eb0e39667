from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import estimand as es


def test_under_a_named_family_the_whole_unit_is_its_modes_in_series():
    rng = np.random.default_rng(0)
    times = np.array([900 * rng.weibull(0.8, 80), 300 * rng.weibull(4, 80), np.full(80, 320)])
    table = {"hours": times.min(axis=0), "mode": np.array(["a", "b", ""])[times.argmin(axis=0)]}
    targets = [es.Survival(200), es.Quantile(0.9), es.Mean(), es.Layer(0, 250), es.TailMean(0.9)]
    found = es.estimate_groups(table, targets, "weibull", mode="mode", draws=79, compare=False)
    laws = [es.fit(group.sample, "weibull").to_scipy() for group in found.reading.groups[1:]]

    def survival(x):
        return laws[0].sf(x) * laws[1].sf(x)

    share, quantile, mean, restricted, tail = (o.result.value for o in found.estimates[:5])
    assert tail == approx(quantile + 10 * integrate.quad(survival, quantile, 2000)[0], rel=2e-3)
    assert [share, survival(quantile)] == approx([survival(200), 0.1])
    assert [mean, restricted] == approx([integrate.quad(survival, 0, t)[0] for t in (2000, 250)])


def test_constant_rates_add_up():
    table = {"hours": np.arange(1.0, 31), "mode": ["a", "b", ""] * 10}
    found = es.estimate_groups(table, es.Hazard(1), "exponential", mode="mode", compare=False)
    whole, expected = found.estimates[0].result, stats.gamma(20, scale=1 / 465)
    assert whole.value == approx(expected.mean())
    assert [whole.lower, whole.upper] == approx(expected.ppf([0.025, 0.975]), rel=0.04)


@pytest.mark.parametrize(
    ("form", "strategy"),
    [
        *product(["intervals", "whole periods"], ["flexible", "nonparametric"]),
        ("intervals", "average"),
    ],
)
def test_modes_found_at_inspections_have_their_own_rates(form, strategy):
    """The table has the expected counts of two exponential modes, inspected up to 5."""
    rates, units, ends = {"a": 0.6, "b": 0.15}, 20_000, np.arange(1.0, 6)
    total = sum(rates.values())
    failing = units * np.exp(-total * (ends - 1)) * -np.expm1(-total)
    counts = [*(failing * rate / total for rate in rates.values()), [units * np.exp(-total * 5)]]
    table = {"count": np.round(np.concatenate(counts)), "mode": [*"aaaaabbbbb", ""]}
    if form == "intervals":
        table |= {"lower": [*ends - 1, *ends - 1, 5], "upper": [*ends, *ends, np.inf]}
    else:
        table |= {"time": [*ends, *ends, 5]}
    found = es.estimate_groups(table, es.Survival(3), strategy=strategy, mode="mode", draws=999)
    values = [outcome.result.value for outcome in found.estimates]
    assert values == approx(np.exp(-3 * np.array([total, *rates.values()])), rel=0.02)
    # Had the rivals always struck first, a mode's survival would differ by many standard errors.
    assert [outcome.result.beyond_data for outcome in found.estimates] == [False, True, True]
