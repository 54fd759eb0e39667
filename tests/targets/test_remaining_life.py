import json
import math
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import estimand as es
from estimand.cli import run
from estimand.distributions.curves import Curves


class Stated(Curves):
    """Curves that state only their survival, from parameters with a value for each draw."""

    def __init__(self, survival, parameter):
        self.law, self.parameter = survival, np.atleast_1d(parameter)
        super().__init__(self.parameter.size, origin=0.0)

    def cumulative_hazard(self, x):
        with np.errstate(all="ignore"):
            return -np.log(self.law(np.maximum(x, 0), self.parameter))

    def hazard_at(self, x):
        raise NotImplementedError

    def take(self, indices):
        return Stated(self.law, self.parameter[indices])


@pytest.mark.parametrize("shape", [0.4, 1.0, 8.0, np.linspace(0.7, 3, 500)])
def test_values_under_a_weibull(shape):
    whole, age = Stated(lambda x, k: np.exp(-((x / 100) ** k)), shape), 120.0
    law, tolerance = stats.weibull_min(np.atleast_1d(shape), scale=100), 1e-8
    assert es.Survival(30, given=age).value(whole) == approx(law.sf(150) / law.sf(age))
    assert es.Cdf(30, given=age).value(whole) == approx(1 - law.sf(150) / law.sf(age))
    quantile = law.isf(0.9 * law.sf(age)) - age
    assert es.Quantile(0.1, given=age).value(whole) == approx(quantile, rel=tolerance)
    # The mean remaining life is an incomplete gamma function.
    tail = stats.gamma.sf((age / 100) ** shape, 1 + 1 / shape) * law.mean() / law.sf(age)
    assert es.Mean(given=age).value(whole) == approx(tail - age, rel=1e-7)


def test_units_that_never_fail_and_tails_with_no_mean():
    def plateau(x, cured):
        return cured + (1 - cured) * np.exp(-x)

    cured, pareto = Stated(plateau, 0.6), Stated(stats.lomax.sf, 0.9)
    assert es.Quantile(0.5, given=1).value(cured) == math.inf
    assert [es.Mean(given=1).value(whole) for whole in (cured, pareto)] == [math.inf] * 2
    mostly_cured = Stated(plateau, [0.6] * 99 + [0])
    assert es.Mean(given=1).value(mostly_cured).tolist() == approx([math.inf] * 99 + [1])
    area = integrate.quad(lambda x: plateau(x, 0.6) * math.exp(-0.1 * x), 0, 3)[0]
    assert cured.restricted_mean(3, 0.1) == approx([area])


@pytest.mark.parametrize("strategy", ["flexible", "nonparametric"])
def test_from_age_zero_it_is_the_whole_life(fans, strategy):
    targets = [(es.Quantile, 0.1), (es.Survival, 3000), (es.Cdf, 3000)]
    whole, rest = (
        es.estimate(fans, [kind(x, given=age) for kind, x in targets], strategy=strategy, draws=999)
        for age in (None, 0)
    )
    for one, other in zip(whole, rest, strict=True):
        expected = approx([one.value, one.lower, one.upper], rel=2e-3)
        assert [other.value, other.lower, other.upper] == expected


def test_with_no_model_the_survivors_are_a_binomial_sample():
    found = es.estimate(np.arange(1, 21) / 10, es.Cdf(0.2, given=0.1), strategy="nonparametric")
    exact = stats.binomtest(2, 19).proportion_ci()
    assert [found.value, found.lower, found.upper] == approx([2 / 19, *exact])


def test_failures_on_either_side_of_the_age():
    sample = es.Sample.from_intervals([0, 0, 1, 2], [1, 2, 2, None], counts=[10, 20, 30, 40])
    found = es.estimate(sample, es.Survival(1, given=1), strategy="nonparametric")
    assert found.value == approx(40 / 85)  # the 20 divide as 10 to 30
    assert found.lower < 40 / 90 and found.upper > 40 / 70


def test_an_exponential_has_no_memory(fans):
    found = es.estimate(fans, es.Mean(given=5000), "exponential")
    exposure = fans.lower @ fans.counts
    assert found.value == approx(exposure / 12, rel=1e-6)
    expected = exposure / stats.gamma.ppf([0.975, 0.025], 12)
    assert [found.lower, found.upper] == approx(expected, rel=0.06)


def test_weibayes_with_no_failures():
    sample = es.Sample([100] * 20, censored=[True] * 20)
    found = es.estimate(sample, es.Survival(50, given=100), "weibull(shape=2)", side="lower")
    assert found.lower == approx(0.05 ** ((150**2 - 100**2) / (20 * 100**2)))


def test_the_command(fans_file, capsys):
    words = ["estimate", str(fans_file), "--given=2000", "--strategy=select", "--draws=99"]
    assert run([*words, "--survival=1000", "--mean", "--json"]) == 0
    results = json.loads(capsys.readouterr().out)["results"]
    assert [r["target"] for r in results] == ["survival(1000, given=2000)", "mean(given=2000)"]
    assert run([*words, "--hazard=10"]) == 2
    target = es.Quantile(p=0.1, given=5)
    assert pickle.loads(pickle.dumps(target)) == target != es.Quantile(0.1)
    with pytest.raises(es.InputError):
        es.Survival(1, given=-1)
