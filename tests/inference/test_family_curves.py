"""Posterior draws of the candidates, against the exact intervals that they must reproduce."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, stats

import estimand as es
from estimand.targets import Target


@dataclass(frozen=True)
class Percentile(Target):
    """A quantile that states no constraint."""

    p: float
    name = "percentile"

    def value(self, curves):
        return curves.quantile(self.p)


def curves_of(sample, families, draws=4000):
    return es.curves(sample, families, strategy="average", draws=draws, threads=1)


@pytest.mark.parametrize("n", [3, 6, 200])
def test_a_lognormal_quantile_gets_the_noncentral_t_limits(n):
    logs = np.random.default_rng(n).normal(1, 0.7, n)
    result = es.estimate(np.exp(logs), Percentile(0.9), "lognormal", draws=20_000, threads=1)
    pivot = stats.nct(n - 1, stats.norm.ppf(0.9) * math.sqrt(n))
    factors = (np.log([result.lower, result.upper]) - logs.mean()) / logs.std(ddof=1)
    assert pivot.cdf(factors * math.sqrt(n)) == pytest.approx([0.025, 0.975], abs=0.006)
    assert (result.interval, result.strategy, result.draws) == ("posterior", "average", 20_000)
    assert result.value == pytest.approx(math.exp(logs.mean() + stats.norm.ppf(0.9) * logs.std()))


def test_a_censored_exponential_mean_has_the_chi_squared_distribution():
    sample = es.Sample([3.0, 8, 20, 20, 20], censored=[0, 0, 1, 1, 1])
    means = curves_of(sample, "exponential").mean()
    assert stats.kstest(2 * 71 / means, stats.chi2(4).cdf).statistic < 0.035


@pytest.mark.parametrize("families", ["survival", "ssd", "extremes"])
def test_the_answers_of_one_draw_agree(families):
    curves = curves_of(es.Sample(np.random.default_rng(1).gamma(3, 2, 15)), families, draws=300)
    grid = np.linspace(0, 5, 401)
    survival = curves.survival(grid)
    area = curves.restricted_mean(5) - curves.restricted_mean(0)
    assert area == pytest.approx(integrate.simpson(survival, x=grid), rel=2e-3)
    assert ((curves.quantile(0.3) <= 4) == (curves.cdf(4) >= 0.3)).all()
    slope = (curves.cdf(4.0001) - curves.cdf(3.9999)) / 2e-4
    assert curves.hazard(4) * curves.survival(4) == pytest.approx(slope, rel=1e-3, abs=1e-8)
    assert (curves.mean() >= curves.restricted_mean(5) - 1e-9).all()


def test_select_shares_the_averages_limits_and_the_test_inverts_them():
    x, target = np.random.default_rng(2).weibull(2, 12), Percentile(0.5)
    average, select = (es.estimate(x, target, strategy=s, threads=1) for s in ("average", "select"))
    assert (select.lower, select.upper) == (average.lower, average.upper)
    assert select.value == max(select.candidates, key=lambda fit: fit.weight).value
    p = es.p_value(x, target, average.lower, "greater", strategy="average", threads=1)
    assert p == pytest.approx(0.025, abs=1e-3)
