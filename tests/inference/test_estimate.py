import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats

import estimand as es

LIFE = ["weibull", "gamma", "lognormal", "loglogistic"]
B10, FEW, INF = es.Quantile(0.1), {"draws": 199}, math.inf


def weibull(n, seed=0):
    return 10 * np.random.default_rng(seed).weibull(1.5, n)


@pytest.mark.parametrize(
    ("criterion", "penalty"),
    [
        ("aic", lambda k: 2 * k),
        ("bic", lambda k: k * math.log(70)),
        ("aicc", lambda k: 2 * k + 2 * k * (k + 1) / (70 - k - 1)),
    ],
)
def test_weights_follow_the_criterion_and_priors(fans, criterion, penalty):
    families = ["exponential", es.Candidate("weibull", prior=3), "lognormal"]
    result = es.estimate(fans, B10, families, "select", criterion=criterion, **FEW)
    logliks = np.array(
        [12 * math.log(12 / 344440) - 12, -135.152719943, es.fit(fans, "lognormal").loglik]
    )
    weights = [1, 3, 1] * np.exp(logliks - penalty(np.array([1, 2, 2])) / 2)
    assert [c.weight for c in result.candidates] == approx(weights / weights.sum())
    assert result.value == result.candidates[weights.argmax()].value
    assert result.n == 70


def test_the_average_is_the_target_of_the_mixture(fans):
    targets = [B10, es.Cdf(3000), es.Survival(3000), es.RestrictedMean(9000)]
    quantile, cdf, survival, area = es.estimate(fans, targets, strategy="average", **FEW)
    weights, fits = (
        [c.weight for c in quantile.candidates],
        [es.fit(fans, f).to_scipy() for f in LIFE],
    )
    assert np.dot(weights, [fit.cdf(quantile.value) for fit in fits]) == approx(0.1)
    assert cdf.value == approx(np.dot(weights, [fit.cdf(3000) for fit in fits]))
    assert (survival.lower, survival.upper) == approx((1 - cdf.upper, 1 - cdf.lower))
    assert area.value == approx(
        np.dot(
            weights,
            [fit.expect(lambda x: min(x, 9000), ub=9000) + 9000 * fit.sf(9000) for fit in fits],
        )
    )


def test_an_implausible_candidate_is_left_out_of_the_average():
    x = 50 + weibull(40)
    result = es.estimate(x, B10, "exponential,lognormal", "average", **FEW)
    assert not result.candidates[0].plausible
    assert result.value == approx(es.fit(x, "lognormal").quantile(0.1))


def test_one_infinite_mean_opens_the_limit_but_not_the_estimate():
    sample = es.Sample([1, 4, 9, 30, 70, 100], censored=[0] * 5 + [1], counts=[1] * 5 + [9])
    result = es.estimate(sample, es.Mean(), strategy="average", **FEW)
    assert result.candidates[3].value == INF
    assert result.lower < result.value < result.upper == INF
    assert any("loglogistic" in note and "restricted mean" in note for note in result.notes)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["upper"] is None


def test_a_falling_gompertz_opens_the_mean():
    x = stats.expon(scale=5).ppf((np.arange(40) + 0.5) / 40)  # a level hazard, so it may be falling
    result = es.estimate(
        es.Sample(np.minimum(x, 4), censored=x > 4),
        es.Mean(),
        "exponential,gompertz",
        "average",
        **FEW,
    )
    assert 0 < result.lower < result.upper == INF
    assert any("gompertz" in note for note in result.notes)


@pytest.mark.parametrize(
    ("options", "strategy"),
    [
        ({}, "flexible"),
        ({"families": "extremes"}, "flexible"),
        ({"families": "weibull", "strategy": "flexible"}, "flexible"),
        ({"families": "weibull"}, "average"),
        ({"interval": "profile"}, "average"),
    ],
)
def test_auto_is_flexible_unless_one_family_or_an_interval_is_named(options, strategy):
    assert es.estimate(weibull(30), B10, **options, **FEW).strategy == strategy


def test_auto_extrapolates_a_probability_beyond_every_value():
    x = weibull(30)
    far = es.estimate(x, es.Survival(3 * x.max()), **FEW)
    assert far.upper < 1 - 0.025 ** (1 / 30)


def test_what_the_data_leave_undetermined_is_not_made_up():
    with pytest.raises(es.NoEstimateError, match="identical"):
        es.estimate([36.5] * 7, B10)
    seen_once = es.estimate(es.Sample.from_intervals([0, 5], [5, INF], counts=[19, 21]), B10, **FEW)
    assert math.isnan(seen_once.value)
    assert (seen_once.lower, seen_once.upper) == approx((0, 5), rel=1e-3)
    assert es.estimate([0] * 20, es.Mean(), "discrete", "average", **FEW).lower == 0


def test_auto_needs_no_model_where_the_data_determine_none():
    passed = es.Sample.from_intervals([0, 1000], [1000, INF], counts=[2, 48])
    result = es.estimate(passed, es.Survival(1000), **FEW)
    assert (result.lower, result.upper) == approx(tuple(stats.binomtest(48, 50).proportion_ci()))
    assert (result.value, result.strategies["average"]) == approx((0.96, 0.96))
    last = es.estimate(
        es.Sample([1000, 1000], censored=[0, 1], counts=[1, 19]), es.Survival(900), side="lower"
    )
    assert last.lower == approx(0.05 ** (1 / 20))
    assert not any("candidate is right" in note for note in last.notes)


def test_a_probability_at_a_tie_is_the_kaplan_meier_curves():
    sample = es.Sample([103, 217, 1000, 1000], censored=[0, 0, 0, 1], counts=[3, 4, 8, 10])
    assert es.estimate(sample, es.Survival(1000), strategy="nonparametric").value == approx(10 / 25)


def test_inclusive_marks_on_counts():
    marked = {"claims": ["<1"] * 6 + ["1", "1", "2", "3+"]}
    plain = es.Sample([0, 1, 2, 2], counts=[6, 2, 1, 1], censored=[0, 0, 0, 1])
    expected = es.fit(plain, "poisson").params["mean"]
    assert es.fit(marked, "poisson").params["mean"] == approx(expected)
    assert es.estimate(marked, es.Mean(), "poisson", **FEW).value == approx(expected)


def test_the_readers_doubts_reach_the_result():
    table = {"time": weibull(12), "Zustand": ["defekt", "heil"] * 6}
    assert any("Zustand" in note for note in es.estimate(table, B10, **FEW).notes)


def test_a_bound_is_one_limit_of_the_interval(fans):
    both = es.estimate(fans, B10, strategy="average", level=0.9, **FEW)
    lower, upper = (
        es.estimate(fans, B10, strategy="average", side=s, **FEW) for s in ("lower", "upper")
    )
    assert (lower.lower, lower.upper, upper.lower, upper.upper) == approx(
        (both.lower, INF, 0, both.upper)
    )


def test_many_events_use_the_envelope_of_profiles():
    x = weibull(200)
    result = es.estimate(x, es.Quantile(0.01), strategy="average")
    limits = [
        es.fit(x, c.family).interval(es.Quantile(0.01)) for c in result.candidates if c.plausible
    ]
    assert result.interval == "envelope"
    assert (result.lower, result.upper) == approx((np.min(limits), np.max(limits)))
    assert es.p_value(x, es.Quantile(0.01), result.lower, "greater", strategy="average") == approx(
        0.025
    )


def test_the_usual_intervals_for_an_exponential_mean():
    x, z = weibull(12), stats.norm.ppf(0.975)
    wald, profile, bootstrap = (
        es.estimate(x, es.Mean(), ["exponential"], interval=kind)
        for kind in ("wald", "profile", "bootstrap")
    )
    assert (wald.lower, wald.upper) == approx(x.mean() * np.exp(np.array([-z, z]) / math.sqrt(12)))
    roots = [
        optimize.brentq(lambda r: 24 * (math.log(r) + 1 / r - 1) - z * z, *ends)
        for ends in ((0.1, 1), (1, 9))
    ]
    assert (profile.lower, profile.upper) == approx(x.mean() * np.array(roots))
    assert (bootstrap.lower, bootstrap.upper) == approx(
        stats.gamma(12, scale=x.mean() / 12).interval(0.95), rel=0.05
    )
    assert (
        "ignores the choice of model"
        in es.estimate(x, B10, strategy="select", interval="wald").notes[-1]
    )


def test_no_failures_give_weibayes_or_the_binomial_bound():
    sample = es.Sample([400, 900], censored=[1, 1], counts=[25, 35])
    known = es.estimate(sample, B10, "weibull(shape=2)", side="lower")
    scale = math.sqrt((25 * 400**2 + 35 * 900**2) / -math.log(0.05))
    assert known.lower == approx(scale * math.sqrt(-math.log(0.9)))
    assert math.isnan(known.value) and known.upper == INF
    assert es.p_value(sample, B10, known.lower, "greater", families="weibull(shape=2)") == approx(
        0.05
    )
    assert es.estimate(sample, es.Survival(400), side="lower").lower == approx(0.05 ** (1 / 60))
    assert es.estimate(sample, B10, side="lower").lower == 900
    with pytest.raises(es.NoEstimateError, match="no failures"):
        es.estimate(sample, es.Quantile(0.01))


def test_a_candidate_at_its_limit_stays_and_widens_the_interval():
    x = [9, 20, 29, 35, 40, 44, 47, 48.5, 49.4, 49.9]
    wide, narrow = (
        es.estimate(x, es.Quantile(0.05), f, "average", **FEW)
        for f in ("lognormal,gengamma", "lognormal")
    )
    assert wide.candidates[1].status == "limit" and wide.candidates[1].weight > 0.5
    assert wide.lower < narrow.lower


def test_unbounded_and_oversized_candidates_are_set_aside():
    tied = es.estimate([7.0] * 5, es.Mean(), "exponential,weibull", "average", **FEW)
    assert [c.status for c in tied.candidates] == ["ok", "set aside"]
    assert tied.value == approx(7)
    small = es.estimate([2, 3, 9], B10, "exponential,weibull", "average", **FEW)
    assert "at least 4 observations" in small.candidates[1].reason
    signed = es.estimate(weibull(20) - 5, es.ReturnLevel(50), "extremes", **FEW)
    assert [c.status for c in signed.candidates[2:]] == ["set aside"] * 2


def test_the_ssd_preset_averages_with_non_detects():
    x = np.random.default_rng(4).lognormal(2, 1.2, 20)
    result = es.estimate(
        es.Sample(np.maximum(x, 2), nondetect=x < 2), es.Quantile(0.05), "ssd", **FEW
    )
    assert sum(c.weight for c in result.candidates) == approx(1)
    assert 0 < result.lower < result.value < result.upper < x.max()


def test_the_mixture_keeps_ssdtools_bound_on_its_proportion():
    x = np.exp(np.concatenate((stats.norm.ppf((np.arange(18) + 0.5) / 18), [9, 11])))
    assert es.fit(x, "lognormal-mixture").params["proportion"] == approx(1 - 3 / 20)


def test_it_says_how_far_the_target_lies_beyond_the_data(fans):
    result = es.estimate(fans, es.Survival(23000), **FEW)
    assert result.beyond_data
    assert "2 times the largest value (11,500 hours)" in result.notes[1]


def test_a_result_survives_pickling(fans):
    result = es.estimate(fans, B10, **FEW)
    assert pickle.loads(pickle.dumps(result)).using("average") == result.using("average")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample": [3, 0, 4]}, "row 2: zero .*'real'"),
        ({"families": "poisson,gamma"}, "cannot be compared"),
        ({"families": "weibull,weibull"}, "twice"),
        ({"families": "lif"}, "did you mean 'life'"),
        ({"families": "weibull(shape)"}, "cannot read"),
        ({"families": []}, "from 1 to"),
        ({"level": 95}, "between 0 and 1"),
        ({"side": "left"}, "unknown side"),
        ({"strategy": "best"}, "unknown strategy"),
        ({"draws": 20}, "at least 39"),
        ({"rng": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"target": 0.1}, "Quantile"),
        ({"strategy": "tail"}, "choose from auto, flexible"),
        ({"strategy": "flexible", "interval": "wald"}, "average or select"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(es.InputError, match=message):
        es.estimate(**{"sample": weibull(12), "target": B10} | options)


@st.composite
def samples(draw):
    value = st.integers(1, 30).map(float) | st.floats(0.01, 1e4)
    kinds = draw(st.lists(st.sampled_from("eerli"), min_size=1, max_size=3))
    rows = draw(
        st.lists(
            st.tuples(value, st.sampled_from(kinds), st.sampled_from([1, 1, 2, 40])),
            min_size=1,
            max_size=12,
        )
    )
    lower = np.array([-INF if kind == "l" else x for x, kind, _ in rows])
    upper = [{"r": INF, "i": 2 * x}.get(kind, x) for x, kind, _ in rows]
    entry = lower / 2 if draw(st.integers(0, 4)) == 0 else None
    return es.Sample.from_intervals(lower, upper, counts=[count for *_, count in rows], entry=entry)


@settings(max_examples=150)
@given(
    samples(),
    st.sampled_from(
        [B10, es.Quantile(0.99), es.Cdf(5), es.Survival(20), es.Mean(), es.RestrictedMean(25)]
    ),
    st.sampled_from(["life", "life", "real", "ssd", "exponential"]),
    st.sampled_from(["auto", "average", "select", "nonparametric"]),
)
def test_any_sample_gives_ordered_limits_or_a_cause(sample, target, families, strategy):
    try:
        result = es.estimate(sample, target, families, strategy, draws=39, threads=1)
    except es.NoEstimateError as error:
        assert "None" not in str(error)
        return
    assert result.lower <= result.upper
    assert math.isnan(result.value) or result.lower <= result.value <= result.upper
    json.dumps(result.to_dict(), allow_nan=False)


@settings(max_examples=5)
@given(st.integers(-60, 60))
def test_the_interval_does_not_depend_on_the_unit(fans, power):
    unit = 3.6 * 10.0**power
    scaled = es.Sample.from_intervals(unit * fans.lower, unit * fans.upper, counts=fans.counts)
    first, second = (es.estimate(s, B10, strategy="average", **FEW) for s in (fans, scaled))
    assert (second.lower / unit, second.upper / unit) == approx(
        (first.lower, first.upper), rel=1e-4
    )
