"""The default on kinds of data that no candidate fits, and against values known from theory."""

import json
import math
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import estimand as es

FEW = {"draws": 4000}


def evenly(distribution, n):
    """A sample with no sampling error."""
    return distribution.ppf((np.arange(n) + 0.5) / n)


def codes(result):
    return [note.code for note in result.notes]


def holds(result, truth):
    return result.lower <= truth <= result.upper


@pytest.fixture(scope="module")
def two_humps():
    return np.concatenate((evenly(stats.norm(2, 0.25), 110), evenly(stats.norm(4.3, 0.4), 190)))


def test_failures_by_month_with_ties_at_the_end_of_observation():
    truth, months = stats.weibull_min(1.5, scale=120), np.arange(1, 25)
    failed = np.round(10_000 * np.diff(truth.cdf(np.arange(25))))
    counts = [*failed, 10_000 - failed.sum()]
    sample = es.Sample([*months, 24], censored=[0] * 24 + [1], counts=counts)
    median, later = es.estimate(sample, [es.Quantile(0.5), es.Survival(36)], **FEW)
    assert median.value == approx(truth.median(), rel=0.2) and holds(median, truth.median())
    assert later.value == approx(truth.sf(36), abs=0.01) and holds(later, truth.sf(36))
    assert median.beyond_data and "rounded" in codes(median)


def test_bounded_values_with_one_censored_row():
    truth = stats.beta(0.7, 1.1, scale=680)
    x = evenly(truth, 1000)
    result = es.estimate(es.Sample([*x, 50], censored=[0] * 1000 + [1]), es.Quantile(0.997), **FEW)
    assert result.value == approx(truth.ppf(0.997), rel=0.01)
    assert result.lower < truth.ppf(0.997) < result.upper < 700


def test_the_upper_limit_of_a_mean_with_hot_spots_and_a_non_detect():
    x = np.concatenate((evenly(stats.lognorm(0.5, scale=0.5), 70), [6, 11, 19, 52, 170]))
    sample = es.Sample(x, nondetect=np.arange(75) == 0)
    result, plain = (es.estimate(s, es.Mean(), side="upper") for s in (sample, x))
    assert result.upper > x.mean() + stats.t.ppf(0.95, 74) * stats.sem(x)
    assert result.upper == approx(plain.upper, rel=0.15)


def test_binned_data_with_two_humps(two_humps):
    edges = np.arange(1, 6, 0.25)
    binned = es.Sample.from_intervals(
        edges[:-1], edges[1:], counts=np.histogram(two_humps, edges)[0]
    )
    result = es.estimate(binned, es.Quantile(0.5), **FEW)
    assert 3.75 < result.value < 4.05 and holds(result, np.median(two_humps))


def test_a_plateau_is_followed():
    weak = evenly(stats.weibull_min(1.3, scale=150), 600)
    stops = np.linspace(800, 1200, 5)
    sample = es.Sample([*weak, *stops], event=[1] * 600 + [0] * 5, counts=[1] * 600 + [880] * 5)
    quantile, share = es.estimate(sample, [es.Quantile(0.15), es.Cdf(1100)], **FEW)
    assert quantile.value > 1200 and share.value == approx(0.12, abs=0.004)


def test_reliability_falls_with_age_where_few_are_at_risk():
    ages = np.arange(50, 2100, 100)
    counts = [*np.ceil(200 * 0.78 ** np.arange(ages.size)), *[1] * 6]
    values = [*ages, 260, 330, 470, 940, 1080, 1510]
    sample = es.Sample(values, event=[0] * ages.size + [1] * 6, counts=counts)
    results = [es.estimate(sample, es.Survival(x), **FEW) for x in range(1200, 2400, 100)]
    assert (np.diff([(r.value, r.lower, r.upper) for r in results], axis=0) <= 0).all()


def test_a_restricted_mean_allows_for_early_failures():
    x = np.concatenate(([3, 11], evenly(stats.norm(70, 12), 148)))
    result = es.estimate(x, es.RestrictedMean(24), **FEW)
    values = np.minimum(x, 24)
    assert result.lower < values.mean() - 1.64 * stats.sem(values) and result.upper > values.mean()


def test_survival_at_a_recorded_value_is_binomial():
    sample = es.Sample([1, 2, 3, 4, 4], counts=[250, 220, 130, 100, 300], censored=[0, 0, 0, 0, 1])
    for x in (2, 2.6):
        result = es.estimate(sample, es.Survival(x))
        expected = stats.binomtest(530, 1000).proportion_ci()
        assert (result.lower, result.upper) == approx(tuple(expected), abs=0.006)


@pytest.mark.parametrize("unit", [1, 0.1, 2.54])
def test_a_rounded_quantile_is_a_recorded_value_and_its_limits_go_outward(unit):
    truth = stats.norm(21.2, 5)
    x = unit * 3 * np.round(evenly(truth, 400) / 3)
    result = es.estimate(x, es.Quantile(0.5), **FEW)
    assert np.divide([result.lower, result.value, result.upper], unit) == approx([18, 21, 21])
    assert es.estimate(x, es.Mean(), **FEW).value == approx(x.mean(), rel=0.003)


@pytest.mark.parametrize("truth", [stats.poisson(0.4), stats.poisson(40), stats.nbinom(0.5, 0.06)])
def test_counts(truth):
    x = evenly(truth, 600)
    targets = [es.Mean(), es.Quantile(0.9), es.Cdf(truth.median()), es.RestrictedMean(2.5)]
    expected = [x.mean(), truth.ppf(0.9), truth.cdf(truth.median()), np.minimum(x, 2.5).mean()]
    results = es.estimate(x, targets, "discrete", **FEW)
    assert [r.value for r in results] == approx(expected, rel=0.05)
    assert all(map(holds, results, expected))
    assert all(v.is_integer() for v in (results[1].lower, results[1].value, results[1].upper))


@pytest.mark.parametrize(
    ("families", "truth"),
    [
        ("life", stats.gamma(3)),
        ("ssd", stats.lognorm(1.2)),
        ("survival", stats.gompertz(0.2)),
        ("extremes", stats.genextreme(-0.2, 100, 25)),
        ("real", stats.norm(-3, 2)),
        ("gpd(threshold=10),exponential", stats.genpareto(0.2, 10, 3)),
    ],
)
def test_every_preset_and_target_on_a_large_sample(families, truth):
    median = truth.median()
    expected = {
        es.Quantile(0.05): truth.ppf(0.05),
        es.ReturnLevel(50): truth.ppf(0.98),
        es.Survival(median): 0.5,
        es.Mean(): truth.mean(),
        es.Hazard(median): 2 * truth.pdf(median),
    }
    for result in es.estimate(evenly(truth, 2000), list(expected), families, **FEW):
        assert result.strategy == "flexible" and holds(result, expected[result.target])
        assert abs(result.value - expected[result.target]) < (result.upper - result.lower) / 4


def test_a_heap_at_a_ceiling_is_kept_there():
    x = np.append(evenly(stats.lognorm(0.5, scale=200), 180).clip(max=800), [1000] * 20)
    quantile, below, mean = es.estimate(x, [es.Quantile(0.95), es.Cdf(990), es.Mean()], **FEW)
    assert quantile.value == approx(1000, rel=0.002) and holds(quantile, 1000)
    assert below.value == approx(0.9, abs=0.02) and mean.value == approx(x.mean(), rel=0.03)


def test_late_entry_is_allowed_for():
    truth, rng = stats.weibull_min(2, scale=10), np.random.default_rng(0)
    entry = rng.uniform(0, 12, 1500)
    x = truth.isf(truth.sf(entry) * rng.random(1500))
    result = es.estimate(es.Sample(x, entry=entry), es.Quantile(0.5), **FEW)
    assert holds(result, truth.median()) and result.upper < 0.8 * np.median(x)


def test_a_runaway_shape_does_not_take_over():
    x = np.concatenate((np.ones(25), 1 + evenly(stats.expon(scale=9), 75)))
    wide, plain = (es.estimate(x, es.Quantile(0.99), f, **FEW) for f in ("survival", "life"))
    assert abs(math.log(wide.value / plain.value)) < math.log(plain.upper / plain.lower) / 5


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("side", ["right", "left", "none"])
def test_no_limit_lies_inside_the_nonparametric_one_at_twice_the_error_rate(two_humps, side, level):
    x, flags = two_humps[::4], np.arange(75) % 4 == 1
    sample = es.Sample(x, censored=flags * (side == "right"), nondetect=flags * (side == "left"))
    targets = [*map(es.Quantile, (0.2, 0.37, 0.6, 0.8)), *map(es.Cdf, (2, 3, 4.5))]
    ours = es.estimate(sample, targets, level=level, **FEW)
    free = es.estimate(sample, targets, strategy="nonparametric", level=2 * level - 1)
    for own, floor in zip(ours, free, strict=True):
        assert own.lower <= floor.lower and own.upper >= floor.upper


def test_the_floor_lets_go_beyond_the_data():
    x = evenly(stats.weibull_min(2, scale=10), 2000)
    stopped = es.Sample(np.minimum(x, 5), censored=x > 5)
    assert es.estimate(stopped, es.Quantile(0.6), **FEW).lower > 6


def test_the_estimate_is_read_from_the_curves(fans):
    curves = es.curves(fans, draws=999, rng=3)
    result = es.estimate(fans, es.Survival(30_000), draws=999, rng=3)
    assert curves.survival([30, 200]).shape == (999, 2) and curves.quantile(0.1).shape == (999,)
    drawn = np.sort(curves.survival(30_000))
    assert (result.value, result.upper) == (drawn[499], drawn[-25])
    assert curves.cdf(curves.quantile([0.3])[7])[7] == approx(0.3)
    assert curves.survival([-1, 0, math.inf])[0].tolist() == [1, 1, 0]
    assert json.loads(json.dumps(curves.to_dict()))["draws"] == 999 and "999" in repr(curves)


def test_means_and_hazards_are_those_of_each_curve(fans):
    curves = es.curves(fans, draws=3)
    x = np.geomspace(0.01, 20_000, 3000)
    survival, force = curves.survival(x), 1e-4
    area = integrate.trapezoid(survival * np.exp(-force * x), x)
    assert curves.restricted_mean(20_000, force) == approx(area, rel=1e-4)
    slope = np.diff(np.log(curves.survival([2500, 2500.01])))[:, 0] / 0.01
    assert curves.hazard(2500) == approx(-slope, rel=1e-4)
    light = es.curves(evenly(stats.weibull_min(4), 300), draws=3)
    assert light.mean() == approx(light.restricted_mean(1e3), rel=1e-3)


def test_the_p_value_is_the_test_that_the_interval_inverts(fans):
    floored = es.estimate(fans, es.Quantile(0.1), **FEW)
    below, above = (
        es.p_value(fans, floored.target, floored.lower + d, "greater", **FEW) for d in (-1, 1)
    )
    assert "floor" in codes(floored) and below <= 0.025 < above
    target = es.Quantile(0.3)
    result = es.estimate(fans, target, **FEW)
    assert es.p_value(fans, target, result.upper * 1.0001, "less", **FEW) <= 0.025 + 1e-6
    assert es.p_value(fans, target, result.upper * 0.9999, "less", **FEW) >= 0.025
    assert es.p_value(fans, target, result.value, **FEW) == approx(1, abs=0.01)


def test_a_contrast_of_large_groups_has_welchs_limits():
    first, second = evenly(stats.norm(20, 3), 800), evenly(stats.norm(15, 3), 800)
    pair = [es.estimate(x, es.Mean(), "real") for x in (first, second)]
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    result = es.contrast(*pair)
    assert (result.lower, result.upper) == approx(tuple(welch), abs=0.03)
    ratio = es.contrast(pair[0], pair[0], "ratio")
    assert math.log(ratio.upper) == approx(1.96 * math.sqrt(2) * stats.sem(first) / 20, rel=0.1)


def test_threads_and_pickling_change_nothing(fans):
    one, two = (es.estimate(fans, es.Mean(), threads=threads, **FEW) for threads in (1, 2))
    assert one == two
    assert pickle.loads(pickle.dumps(one)).using("flexible") == one.using("flexible")


def test_the_seed_moves_a_limit_by_about_its_stated_error(fans):
    results = [es.estimate(fans, es.Quantile(0.3), rng=seed, **FEW) for seed in range(12)]
    spread = np.std([result.upper for result in results], ddof=1)
    assert 0.4 < spread / np.mean([result.upper_error for result in results]) < 1.8


@pytest.mark.parametrize("families", ["lognormal", "life"])
def test_the_headline_says_when_the_data_contradict_the_families(two_humps, families):
    result = es.estimate(two_humps, es.Quantile(0.5), families, "average")
    free = result.using("nonparametric")
    assert "The data contradict" in repr(result) and f"{free.lower:.4g} to" in repr(result)
    assert "families-contradicted" in codes(es.estimate(two_humps, es.Quantile(0.5), **FEW))


def test_the_nonparametric_limit_is_shown_where_it_has_no_estimate(two_humps):
    stopped = es.Sample(np.minimum(two_humps, 4), censored=two_humps > 4)
    result = es.estimate(stopped, es.Quantile(0.9), "weibull", interval="profile")
    assert repr(result).splitlines()[0].endswith("With no model, the interval is 4 to infinity.")


def test_a_true_family_is_seldom_contradicted():
    rng, contradicted = np.random.default_rng(0), 0
    for index in range(100):
        x = 10 * rng.weibull(1.5, 300)
        sample = es.Sample(np.minimum(x, 15), censored=x > 15) if index % 2 else np.ceil(x)
        result = es.estimate(sample, es.Quantile(0.5), "weibull", interval="wald")
        contradicted += "contradicted" in codes(result)
    assert contradicted <= 3


def test_data_with_no_spread_have_no_curve():
    for sample in ([36.5] * 7, es.Sample([4, 9], censored=[1, 1])):
        with pytest.raises(es.NoEstimateError, match=r"identical|no failures"):
            es.curves(sample)


def test_a_return_level_over_a_threshold_has_its_test():
    peaks, target = 50 + np.random.default_rng(0).exponential(20, 80), es.ReturnLevel(100)
    options = {"threshold": 60, "years": 30, **FEW}
    upper = es.estimate(peaks, target, **options).upper
    below, above = (es.p_value(peaks, target, upper * k, "less", **options) for k in (0.99, 1.01))
    assert above <= 0.025 + 1e-6 and below > 0.024
