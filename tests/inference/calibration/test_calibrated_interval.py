"""Where theory has an exact interval, the calibrated one must be it."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import estimand as es
from estimand.assessment.trial import Trial
from estimand.inference.intervals.exact import NoncentralT
from estimand.inference.options import options_from

X = np.array([3.1, 4.7, 5.2, 6.8, 7.4, 9.9, 12.5, 19.0])
MANY = {"draws": 19_999}


def assert_limits(result, lower, upper):
    assert result.lower == approx(lower, abs=4 * result.lower_error)
    assert result.upper == approx(upper, abs=4 * result.upper_error)
    assert max(result.lower_error, result.upper_error) < 0.03 * (upper - lower)


def test_lognormal_quantile_has_the_noncentral_t_limits(monkeypatch):
    monkeypatch.setattr(NoncentralT, "refusal", lambda _: "the calibration is under test")
    y = np.log(X)
    factors = stats.nct(7, -stats.norm.ppf(0.05) * math.sqrt(8)).ppf([0.975, 0.025]) / math.sqrt(8)
    result = es.estimate(X, es.Quantile(0.05), ["lognormal"], **MANY)
    assert_limits(result, *np.exp(y.mean() - factors * y.std(ddof=1)))


def test_normal_mean_has_students_limits():
    expected = stats.ttest_1samp(X - 9, 0).confidence_interval(0.9)
    assert_limits(es.estimate(X - 9, es.Mean(), ["normal"], level=0.9, **MANY), *expected)
    p = es.p_value(X, es.Mean(), 5, "greater", families=["normal"], **MANY)
    assert p == approx(stats.ttest_1samp(X, 5, alternative="greater").pvalue, abs=0.006)


@pytest.mark.parametrize(
    ("target", "of_mean"),
    [(es.Mean(), lambda m: m), (es.ReturnLevel(25, rate=4), lambda m: m * math.log(100)),
     (es.Survival(2), lambda m: math.exp(-2 / m)), (es.Cdf(2), lambda m: -math.expm1(-2 / m)),
     (es.RestrictedMean(10), lambda m: -m * math.expm1(-10 / m))],
)  # fmt: skip
def test_exponential_targets_have_the_chi_square_limits(target, of_mean):
    # Late entry only shifts an exponential, so the limits are the same with it.
    for entry in (0, np.arange(8.0)):
        result = es.estimate(es.Sample(X + entry, entry=entry), target, ["exponential"], **MANY)
        assert result.value == approx(of_mean(X.mean()))
        assert_limits(
            result, *sorted(map(of_mean, 2 * X.sum() / stats.chi2(16).ppf([0.975, 0.025])))
        )


def test_a_poisson_mean_has_garwoods_limits():
    result = es.estimate([0, 2, 1, 0, 3, 1], es.Mean(), ["poisson"], **MANY)
    assert (result.lower, result.upper) == approx(
        (stats.chi2(14).ppf(0.025) / 12, stats.chi2(16).ppf(0.975) / 12), rel=0.03
    )
    quantile = es.estimate([0, 2, 1, 0, 3, 1], es.Quantile(0.9), ["poisson"])
    assert (quantile.lower, quantile.upper) == tuple(
        stats.poisson.ppf(0.9, [result.lower, result.upper])
    )
    assert es.estimate([0] * 6, es.Mean(), ["poisson"], **MANY).upper == approx(
        -math.log(0.025) / 6, rel=0.05
    )


@pytest.mark.parametrize("failure", [10, 400, 990])
def test_a_single_failure_gives_the_exact_exponential_bound(failure):
    def as_long(mean):  # no failure, or one that is later still
        survive = math.exp(-1000 / mean)
        return survive**20 + 20 * survive**19 * (math.exp(-failure / mean) - survive)

    sample = es.Sample([failure, 1000], censored=[0, 1], counts=[1, 19])
    exact = optimize.brentq(lambda mean: as_long(mean) - 0.05, 1e3, 1e5)
    for seed in range(4):
        result = es.estimate(sample, es.Mean(), "exponential", side="lower", rng=seed, **MANY)
        assert result.lower == approx(exact, rel=0.04)
    p = es.p_value(sample, es.Mean(), 30_000, "greater", families="exponential")
    assert p == approx(as_long(30_000), abs=0.04)


def test_one_inspection_gives_clopper_and_pearsons_limits():
    sample = es.Sample.from_intervals([0, 5], [5, math.inf], counts=[9, 31])
    result = es.estimate(sample, es.Cdf(5), ["exponential"], **MANY)
    assert (result.lower, result.upper) == approx(
        tuple(stats.binomtest(9, 40).proportion_ci()), rel=0.03
    )


@pytest.mark.parametrize("strategy", ["average", "nonparametric"])
def test_the_interval_inverts_the_test(strategy):
    x, target = np.random.default_rng(2).weibull(1.5, 60), es.Quantile(0.07)
    result = es.estimate(x, target, strategy=strategy)
    for limit, alternative in ((result.lower, "greater"), (result.upper, "less")):
        assert es.p_value(x, target, limit, alternative, strategy=strategy) == approx(
            0.025, abs=0.003
        )
    assert es.p_value(x, target, result.value, strategy=strategy) > 0.4
    for absurd in (1e-30, 1e30):
        assert es.p_value(x, target, absurd, strategy=strategy) < 0.03


def test_the_cheap_test_has_the_verdict_of_the_full_one(fans):
    target = es.Quantile(0.1)
    for value in (900, 1250, 1400, 3000, 5400, 5900, 9000):
        p = [
            es.p_value(fans, target, value, side, strategy="average", draws=199)
            for side in ("greater", "less")
        ]
        verdict = Trial(fans, options_from(), target, value).verdict("average")
        assert verdict[1:] == (p[0] <= 0.025, p[1] <= 0.025)


def test_the_stated_monte_carlo_error_is_the_spread_over_seeds():
    results = [
        es.estimate(X, es.Quantile(0.1), "weibull,lognormal", "average", rng=seed)
        for seed in range(25)
    ]
    stated = np.mean([result.upper_error for result in results])
    assert np.std([result.upper for result in results], ddof=1) == approx(stated, rel=0.45)


def test_a_seed_gives_the_same_result_on_any_number_of_threads(fans):
    def run(rng, threads):
        return es.estimate(
            fans, es.Quantile(0.1), strategy="average", draws=499, rng=rng, threads=threads
        )

    assert run(7, 1) == run(7, 3)
    assert run(8, 2).lower != run(7, 2).lower
    fresh = run(None, 2)
    assert run(fresh.seed, 1) == fresh


TRUTHS = [stats.weibull_min(1.5), stats.gamma(2), stats.lognorm(0.8), stats.fisk(2.5)]
DESIGNS = {
    "n = 10": (10, 0.05, lambda truth, x, rng: math.inf),
    "n = 28": (28, 0.05, lambda truth, x, rng: math.inf),
    "n = 50": (50, 0.99, lambda truth, x, rng: math.inf),
    "stopped": (50, 0.01, lambda truth, x, rng: truth.ppf(0.1)),
    "random censoring": (30, 0.9, lambda truth, x, rng: 1.6 * truth.rvs(30, random_state=rng)),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_coverage(design):
    """A small version of the study in benchmarks/study.py."""
    (n, p, stop), rng, samples = DESIGNS[design], np.random.default_rng(0), 200
    missed = np.zeros((len(TRUTHS), 2, 2))
    for row, truth in zip(missed, TRUTHS, strict=True):
        value = truth.ppf(p)
        for x in truth.rvs((samples, n), random_state=rng):
            ends = stop(truth, x, rng)
            sample = es.Sample(np.minimum(x, ends), censored=x > ends)
            trial = Trial(
                sample, options_from(rng=rng, threads=1, draws=999), es.Quantile(p), value
            )
            if trial.model.ensemble.usable:
                row += [trial.verdict(strategy)[1:] for strategy in ("average", "auto")]
    assert missed.max() <= stats.binom(samples, 0.025).isf(1e-4)
    assert missed.sum(axis=0).max() <= stats.binom(4 * samples, 0.025).isf(1e-3)
    assert missed[:, 0].sum() >= 5  # an interval that never missed would be needlessly wide
