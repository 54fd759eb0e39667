"""The limits, against exact theory, and the rule that admits them."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import estimand as es
from estimand.data.sample import Sample
from estimand.nonparametric import Nonparametric
from estimand.targets import Cdf, Mean, Quantile, RestrictedMean, Survival

INF = np.inf
ALPHA = 0.025


def ranks(n, **options):
    return Nonparametric(Sample(np.arange(1, n + 1), **options))


def clopper_pearson(k, n):
    return approx(tuple(stats.binomtest(k, n).proportion_ci(1 - 2 * ALPHA)))


@pytest.mark.parametrize("k", [0, 1, 7, 19, 20])
def test_a_probability_has_clopper_pearson_limits(k):
    assert ranks(20).limits(Cdf(k + 0.5), ALPHA) == clopper_pearson(k, 20)
    assert ranks(20).limits(Survival(k), ALPHA) == clopper_pearson(20 - k, 20)


def test_censoring_away_from_the_point_changes_nothing():
    x = np.arange(1, 21)
    assert ranks(20, censored=x > 12).limits(Cdf(9), ALPHA) == clopper_pearson(9, 20)
    assert ranks(20, nondetect=x % 3 == 1).limits(Cdf(19), ALPHA) == clopper_pearson(19, 20)
    inspected = Sample.from_intervals([0, 1, 2], [1, 2, INF], counts=[3, 6, 11])
    assert Nonparametric(inspected).limits(Cdf(2), ALPHA) == clopper_pearson(9, 20)


def test_the_median_has_hettmansperger_and_sheathers_limits():
    n, k = 15, 4
    outer, inner = (1 - 2 * stats.binom.cdf(j - 1, n, 0.5) for j in (k, k + 1))
    share = (outer - 0.95) / (outer - inner)
    weight = (n - k) * share / (k + (n - 2 * k) * share)
    assert ranks(n).limits(Quantile(0.5), ALPHA) == approx((k + weight, n + 1 - k - weight))


def test_counts_have_the_exact_order_statistics():
    fit = Nonparametric(Sample(np.arange(1, 41)), discrete=True)
    expected = stats.quantile_test(np.arange(1, 41), p=0.3).confidence_interval(0.95)
    assert fit.limits(Quantile(0.3), ALPHA) == tuple(expected)


def test_the_one_sided_limit_of_b10_needs_29_units():
    assert ranks(28).limits(Quantile(0.1), 0.05)[0] == -INF
    assert ranks(29).limits(Quantile(0.1), 0.05)[0] == approx(1, abs=0.1)


def test_no_failures_give_the_binomial_bound():
    fit = Nonparametric(Sample([1000], censored=[True], counts=[29]))
    assert fit.limits(Survival(1000), 0.05) == approx((0.05 ** (1 / 29), 1))
    assert fit.limits(Survival(1001), 0.05) == (0, 1)
    assert fit.limits(Quantile(0.1), 0.05) == (1000, INF)
    assert fit.limits(Quantile(0.09), 0.05) == (-INF, INF)
    assert fit.limits(RestrictedMean(500), 0.05) == approx((500 * 0.05 ** (1 / 29), 500), abs=1)


def test_beta_product_limits_match_the_simulated_product():
    fit = ranks(12, event=[1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 0])
    rng = np.random.default_rng(0)
    product = rng.beta([12, 10, 7, 6], 1, (100_000, 4)).prod(axis=1)
    expected = np.quantile(product * rng.beta(4, 1, 100_000), ALPHA), np.quantile(product, 0.975)
    assert fit.limits(Survival(8.5), ALPHA) == approx(expected, abs=0.005)


def test_nondetects_mirror_right_censoring():
    rng = np.random.default_rng(1)
    x, flags = rng.normal(size=40), rng.random(40) < 0.3
    right, left = (
        Nonparametric(Sample(x, censored=flags)),
        Nonparametric(Sample(-x, nondetect=flags)),
    )
    lower, upper = right.limits(Quantile(0.3), ALPHA)
    assert left.limits(Quantile(0.7), ALPHA) == (-upper, -lower)
    assert left.limits(Cdf(0.2), ALPHA) == approx(right.limits(Survival(-0.2), ALPHA))


def test_likelihood_ratio_limits_solve_the_corrected_binomial_equation():
    """The wide rows cover both masses, so the likelihood is F^6 (1 - F)^14."""
    fit = Nonparametric(Sample.from_intervals([0, 3, 1], [2, 5, 4], counts=[6, 14, 5]))

    def limit(k, others):
        def loglik(p):
            return (k + 0.5) * np.log(p) + (others - 0.25) * np.log(1 - p)

        peak = (k + 0.5) / 20.5
        drop = stats.chi2.ppf(0.95, 1) / 2
        return optimize.brentq(lambda p: loglik(peak) - loglik(p) - drop, peak, 0.999)

    limits = fit.limits(Cdf(2.5), ALPHA)
    assert limits == approx((1 - limit(14, 6), limit(6, 14)), abs=1e-4)
    assert limits == approx(clopper_pearson(6, 20).expected, abs=0.015)


def test_restricted_mean_limits_match_simulated_dirichlet_weights():
    rng = np.random.default_rng(2)
    x = rng.exponential(size=30)
    weights = rng.dirichlet(np.ones(31), 50_000)
    lower = np.quantile(weights @ np.append(x.clip(max=2), 0), ALPHA)
    upper = np.quantile(weights @ np.append(x.clip(max=2), 2), 1 - ALPHA)
    assert Nonparametric(Sample(x)).limits(RestrictedMean(2), ALPHA) == approx(
        (lower, upper), abs=0.005
    )


def test_the_limits_of_a_large_samples_mean_are_the_normal_ones():
    x = np.random.default_rng(3).normal(size=40_000)
    expected = stats.norm.interval(0.95, x.mean(), stats.sem(x))
    assert Nonparametric(Sample(x)).limits(Mean(), ALPHA) == approx(expected, abs=3e-4)


def test_coverage_under_right_censoring():
    rng = np.random.default_rng(4)
    truths = {Quantile(0.5): np.log(2), RestrictedMean(1): 1 - np.exp(-1)}
    misses = np.zeros((2, 2))
    for life, stop in zip(
        rng.exponential(size=(600, 40)), rng.uniform(0, 4, (600, 40)), strict=True
    ):
        fit = Nonparametric(Sample(np.minimum(life, stop), event=life <= stop))
        for row, (target, truth) in zip(misses, truths.items(), strict=True):
            lower, upper = fit.limits(target, 0.1)
            row += lower > truth, upper < truth
    assert ((misses > 0.03 * 600) & (misses < 0.12 * 600)).all()


def test_limits_of_tied_values_are_recorded_values_that_hold():
    truth, rng = stats.binom(12, 0.4), np.random.default_rng(0)
    samples = truth.rvs((600, 40), random_state=rng) / 10
    for p in (0.226, 0.43):  # just past one step of the truth, and just short of the next
        limits = np.array([Nonparametric(Sample(x)).limits(Quantile(p), ALPHA) for x in samples])
        assert np.mean(limits[:, 0] > truth.ppf(p) / 10) < 0.035
        assert np.mean(limits[:, 1] < truth.ppf(p) / 10) < 0.035


def test_late_entry():
    assert ranks(50, entry=0).complete

    all_late = ranks(50, entry=0.5)
    assert not all_late.complete
    assert "conditional on surviving to 0.5" in all_late.notes(Quantile(0.5))[0]
    assert all_late.value(Cdf(0.2)) is None

    two_from_new = ranks(50, entry=np.where(np.arange(50) < 48, 0.5, 0))
    assert "only 2 units were at risk just after 0" in two_from_new.notes(Quantile(0.5))[0]
    assert two_from_new.limits(Survival(0.5), ALPHA)[0] == approx(ALPHA ** (1 / 2))


def test_counts_that_exclude_zero_are_conditional():
    fit = Nonparametric(Sample([1, 2, 3], entry=0), discrete=True)
    assert "entered late" in fit.notes(Mean())[0]


def test_a_limit_toward_the_end_of_a_heavy_tail_holds():
    truth = stats.fisk(2.5)
    samples = truth.rvs((8000, 20), random_state=0)
    limits = [Nonparametric(Sample(x)).limits(Quantile(0.99), 0.025)[0] for x in samples]
    assert np.mean(limits > truth.ppf(0.99)) < 0.032


def _seen_once(n, rng):
    """Two humps with 35% in the first, as in the waits between a geyser's eruptions."""
    values = np.where(rng.random(n) < 0.35, 54, 80) + 6 * rng.standard_normal(n)
    times = rng.uniform(40, 100, n)
    failed = values <= times
    return es.Sample.from_intervals(np.where(failed, 0, times), np.where(failed, times, np.inf))


def test_the_default_holds_across_a_gap_when_each_unit_is_seen_once():
    rng, truth = np.random.default_rng(0), 54 + 6 * stats.norm.ppf(0.2 / 0.35)
    results = [es.estimate(_seen_once(300, rng), es.Quantile(0.2), draws=400) for _ in range(60)]
    assert sum(it.lower > truth for it in results) <= stats.binom.ppf(0.99, 60, 0.05)


def test_the_default_is_no_wider_than_turnbulls_limits_for_many_units_seen_once():
    sample = _seen_once(3000, np.random.default_rng(0))
    default, free = (
        es.estimate(sample, es.Cdf(75), strategy=it, draws=1000) for it in ("auto", "nonparametric")
    )
    assert default.upper - default.lower < 1.2 * (free.upper - free.lower)
