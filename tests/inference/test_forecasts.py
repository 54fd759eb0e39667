import csv
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import estimand as es
from estimand.cli import run

EXAMPLES = Path(__file__).parents[2] / "examples"
FEW = {"draws": 999, "threads": 1}


def fleet(n, seed=0):
    rng = np.random.default_rng(seed)
    lives, ages = 60 * rng.weibull(1.8, n), rng.uniform(0, 20, n)
    return es.Sample(np.minimum(lives, ages), censored=lives > ages)


def test_a_constant_rate_gives_the_negative_binomial():
    # The exact conditional limits for a Poisson count: the upper has one failure more.
    sample = es.Sample([5, 10], censored=[False, True], counts=[4, 10**6])
    found = es.forecast(sample, 40, "exponential", draws=50_000)
    assert found.value == approx(16, rel=1e-3)
    assert [found.lower, found.upper] == approx(
        stats.nbinom([4, 5], 0.2).ppf([0.025, 0.975]), abs=1
    )


def test_with_no_failures_there_is_only_a_bound():
    sample = es.Sample([10], censored=[True], counts=[10**5])
    found = es.forecast(sample, 10, "weibull(shape=2)", side="upper", draws=20_000)
    assert math.isnan(found.value) and found.lower == 0
    assert found.upper == stats.nbinom(1, 1 / 4).ppf(0.95)  # three times the exposure so far
    assert es.forecast(sample, 10).upper == 10**5


@pytest.mark.parametrize("warranty", [None, 15])
def test_the_expected_number_is_the_sum_over_the_units(warranty):
    sample = fleet(20_000)
    ages = sample.lower[sample.right & (sample.lower < (warranty or math.inf))]
    ends = np.minimum(ages + 6, warranty or math.inf)
    law = es.fit(sample, "weibull").to_scipy()
    found = es.forecast(sample, 6, "weibull", warranty=warranty, **FEW)
    assert found.running == ages.size
    assert found.value == approx((1 - law.sf(ends) / law.sf(ages)).sum(), rel=1e-5)
    curves = es.curves(sample, **FEW)
    by_curve = (1 - curves.survival(ends[::20]) / curves.survival(ages[::20])).mean(axis=1)
    flexible = es.forecast(sample, 6, warranty=warranty, **FEW)
    assert flexible.value == approx(np.median(by_curve) * ages.size, rel=0.04)


@pytest.mark.parametrize("strategy", ["flexible", "nonparametric", "average", "select"])
def test_periods_add_up_and_leave_the_total_alone(strategy):
    options = {"strategy": strategy, "warranty": 12, **FEW}
    whole, stepped = (es.forecast(fleet(2000), 5, step=step, **options) for step in (None, 2))
    assert [period.end for period in stepped.periods] == [2, 4, 5]
    assert sum(period.value for period in stepped.periods) == approx(whole.value)
    assert (stepped.lower, stepped.upper) == (whole.lower, whole.upper)
    plain = stats.poisson(whole.value).ppf([0.025, 0.975])
    assert whole.lower <= plain[0] and plain[1] <= whole.upper < 2 * plain[1]
    assert all(it.lower <= it.value <= it.upper <= it.total_upper for it in stepped.periods)


def test_with_no_model():
    # Of 100 that reached age 2, 10 failed in the next period. 50 are now of that age.
    sample = es.Sample.from_intervals([2, 3, 2], [3, None, None], counts=[10, 90, 50])
    found = es.forecast(sample, 1, strategy="nonparametric", warranty=3, draws=50_000)
    assert (found.running, found.value) == (50, approx(5))
    assert found.lower == stats.betabinom(50, 10, 91).ppf(0.025)
    assert found.upper == approx(stats.betabinom(50, 11, 90).ppf(0.975), abs=1)
    beyond = es.forecast(sample, 1, strategy="nonparametric", **FEW)
    assert math.isnan(beyond.value) and beyond.upper > 90


@pytest.mark.parametrize("horizon", [500, 1e7])
def test_modes_compete(horizon):
    table = EXAMPLES / "gearboxes.csv"
    whole, *modes = es.read_groups(table, mode="Mode").groups
    bearing, seal = (es.fit(group.sample, "weibull").to_scipy() for group in modes)
    ages = whole.sample.lower[whole.sample.right, None]
    x = ages + np.linspace(0, min(horizon, 20_000), 2001)
    chances = integrate.simpson(bearing.pdf(x) * seal.sf(x), x=x)
    found = es.forecast(table, horizon, "weibull", mode="Mode", **FEW)
    expected = chances @ (1 / (bearing.sf(ages) * seal.sf(ages))).ravel()
    assert found.modes["bearing"].value == approx(expected, rel=0.005)
    assert sum(mode.value for mode in found.modes.values()) == approx(found.value)


def test_the_flexible_whole_is_the_sum_of_its_modes():
    found = es.forecast(EXAMPLES / "gearboxes.csv", 900, mode="Mode", **FEW)
    pooled = es.forecast(EXAMPLES / "gearboxes.csv", 900, censored="Mode=", **FEW)
    assert pooled.lower < found.value < pooled.upper
    assert sum(mode.value for mode in found.modes.values()) == approx(found.value)
    assert pickle.loads(pickle.dumps(pooled)).to_dict() == pooled.to_dict()


def test_a_fleet_out_of_warranty_and_one_that_must_fail(fans):
    none = es.forecast(fans, 100, warranty=1, **FEW)
    assert (none.running, none.value, none.lower, none.upper) == (0, 0, 0, 0)
    every = es.forecast(fans, 1e100, "weibull", **FEW)
    assert [every.value, every.upper] == approx([58, 58])


@pytest.mark.parametrize(
    "options",
    [
        {"horizon": 0},
        {"horizon": 5, "step": 1e-3},
        {"horizon": 5, "warranty": -1},
        {"horizon": None},
    ],
)
def test_bad_windows(fans, options):
    with pytest.raises(es.InputError):
        es.forecast(fans, **options)


def test_nothing_is_running():
    with pytest.raises(es.InputError, match="still running"):
        es.forecast([1, 2, 3], 1)


def test_the_command_and_its_files(tmp_path, capsys):
    table = tmp_path / "table.csv"
    table.write_text((EXAMPLES / "gearboxes.csv").read_text().replace("seal", "=<b>$x^$"))
    words = ["forecast", str(table), "--mode=Mode", "--horizon=600", "--step=100", "--draws=199"]
    files = {name: tmp_path / f"out.{name}" for name in ("csv", "html")}
    assert run([*words, "--json", f"--csv={files['csv']}", f"--report={files['html']}"]) == 0
    results = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["results"]
    assert [row["mode"] for row in results] == [None, "bearing", "=<b>$x^$"]
    rows = list(csv.DictReader(files["csv"].read_text(encoding="utf-8-sig").splitlines()))
    assert (len(rows), rows[-1]["mode"]) == (18, "'=<b>$x^$")
    assert float(rows[5]["total"]) == results[0]["value"]
    page = files["html"].read_text(encoding="utf-8")
    assert "=&lt;b&gt;" in page and "estimand forecast table.csv" in page
