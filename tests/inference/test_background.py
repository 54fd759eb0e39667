"""Background mortality. The log-likelihoods are those of flexsurv 2.3.2 with `bhazard`."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import oracle
import pytest
from pytest import approx
from scipy import integrate, stats

import estimand as es
from estimand.inference.flexible.posterior import Posterior

EXAMPLES = Path(__file__).parents[2] / "examples"
MATCHED = {"background": EXAMPLES / "life-table.csv", "age": "AGE", "sex": "SEX", "unit": "months"}
CONTROL = {"PARAMCD": "OS", "ARM": "Control"}
TABLE = {"age": np.arange(111), "rate": 5e-5 * np.exp(0.09 * np.arange(111))}


def cumulative(age):
    rates = np.append(TABLE["rate"], np.full(200, TABLE["rate"][-1]))
    return np.interp(age, np.arange(rates.size + 1), np.append(0, rates.cumsum()))


def expected(ages, years):
    return np.exp(cumulative(ages) - cumulative(ages + np.asarray(years)[..., None])).mean(axis=-1)


def trial(n, scale, seed=0, cured=0.0):
    rng = np.random.default_rng(seed)
    ages, grid = rng.uniform(60, 90, n), np.arange(300)
    other = np.interp(cumulative(ages) + rng.exponential(size=n), cumulative(grid), grid) - ages
    own = np.where(rng.random(n) < cured, np.inf, scale * rng.weibull(1.3, n))
    death, end = np.minimum(other, own), rng.uniform(4, 8, n)
    sample = es.Sample(np.minimum(death, end), event=death < end)
    return es.with_background(sample, TABLE, age=ages, unit="years"), ages


@pytest.mark.parametrize(
    ("family", "loglik"),
    {
        "exponential": -968.640105718, "weibull": -960.78961577, "gamma": -961.045940538,
        "lognormal": -972.398185179, "loglogistic": -965.479170266, "gompertz": -962.729514207,
        "gengamma": -960.789559347, "spline": -960.767049809,
    }.items(),
)  # fmt: skip
def test_the_log_likelihood_is_flexsurvs(family, loglik):
    sample = es.read_sample(EXAMPLES / "trial.csv", where=CONTROL, **MATCHED)
    assert es.fit(sample, family).loglik == approx(loglik, abs=1e-6)


def test_every_kind_of_row_gives_the_maximum():
    plain = oracle.mixed_sample("weibull")
    ages = np.linspace(50, 90, plain.counts.size)
    fit = es.fit(es.with_background(plain, TABLE, age=ages, unit="years"), "weibull")
    lower, upper = plain.lower.clip(min=0), plain.upper.clip(max=200)

    def loglik(values):
        excess = stats.weibull_min(values[0], scale=values[1])
        spared = np.exp(cumulative(ages + lower) - cumulative(ages + upper))
        density = excess.pdf(lower) + TABLE["rate"][(ages + lower).astype(int)] * excess.sf(lower)
        chance = np.where(plain.exact, density, excess.sf(lower) - spared * excess.sf(upper))
        return plain.counts @ np.log(chance / excess.sf(plain.entry))

    found = list(fit.params.values())
    assert fit.loglik == approx(loglik(found), abs=1e-8)
    assert fit.loglik >= oracle.maximise(loglik, found) - 1e-7


@pytest.mark.parametrize("family", ["loglogistic", "weibull-cure"])
def test_a_fit_answers_for_all_causes_at_the_samples_ages(family):
    sample, ages = trial(300, 2, cured=0.4)
    fit = pickle.loads(pickle.dumps(es.fit(sample, family)))
    cured, base = fit.params.get("cured", 0), family.removesuffix("-cure")

    def survival(t):
        excess = oracle.call(base, list(fit.params.values())[:2], "sf", t)
        return (cured + (1 - cured) * excess) * expected(ages, t)

    years = np.linspace(0, 80, 8001)
    assert fit.survival([1, 10, 30]) == approx(survival([1, 10, 30]), rel=1e-3)
    assert survival(fit.quantile(0.9)) == approx(0.1, rel=1e-4)
    assert fit.mean() == approx(integrate.trapezoid(survival(years), years), rel=2e-4)
    slope = np.log(survival(19.999 + 1 / 24) / survival(20.001 + 1 / 24)) / 0.002
    assert fit.value(es.Hazard(20 + 1 / 24)) == approx(slope, rel=2e-3)
    lower, upper = fit.interval(es.Mean())
    assert 0.7 * fit.mean() < lower < fit.mean() < upper < 1.4 * fit.mean()


@pytest.mark.parametrize("strategy", ["flexible", "average", "select"])
@pytest.mark.parametrize("scale", [3, 1e6])
def test_no_limit_outlives_the_general_population(strategy, scale):
    sample, ages = trial(150, scale)
    years = np.array([0.01, 1, 5, 20, 40])
    *results, mean = es.estimate(
        sample, [*map(es.Survival, years), es.Mean()], "life", strategy, draws=2000
    )
    assert (np.array([r.upper for r in results]) <= expected(ages, years) * (1 + 1e-3)).all()
    grid = np.linspace(0, 80, 801)
    assert mean.upper <= integrate.trapezoid(expected(ages, grid), grid) * (1 + 1e-3)
    truths = expected(ages, years) * np.exp(-((years / scale) ** 1.3))
    assert [r.value for r in results[:3]] == approx(truths[:3], abs=0.09)
    for result, truth in zip(results[2:], truths[2:], strict=True):
        assert result.lower < truth + 1e-9 < result.upper + 2e-3


@pytest.mark.parametrize("kind", ["exact", "intervals", "rounded", "late"])
def test_the_flexible_curve_finds_the_excess(kind):
    sample, ages = trial(6000, 12)
    lower, upper, entry = sample.lower, sample.upper, None
    if kind == "late":
        entry = np.random.default_rng(1).uniform(-1, 1, ages.size).clip(min=0)
        lower, upper, ages, entry = (x[entry < lower] for x in (lower, upper, ages, entry))
    elif kind != "exact":  # followed for four years, in half years
        died = upper <= 4
        upper = np.where(died, np.ceil(2 * upper) / 2, np.inf)
        lower = np.where(died, upper - 0.5 * (kind == "intervals"), 4)
    sample = es.Sample.from_intervals(lower, upper, entry=entry)
    curves = es.curves(es.with_background(sample, TABLE, age=ages, unit="years"), draws=1000)
    years = np.array([1.0, 2.0, 4.0])
    relative = curves.survival(years) / expected(ages, years)
    assert (np.diff(relative, prepend=1) < 1e-3).all()  # an excess hazard is never negative
    assert np.median(relative, axis=0) == approx(np.exp(-((years / 12) ** 1.3)), abs=0.02)


def test_qx_units_and_a_table_of_zeros():
    sample, ages = trial(100, 3)
    in_days = es.Sample(sample.lower * 365.25, event=sample.exact)
    by_qx = {"age": TABLE["age"], "qx": -np.expm1(-TABLE["rate"])}
    fit = es.fit(es.with_background(in_days, by_qx, age=ages, unit="days"), "weibull")
    assert fit.mean() / 365.25 == approx(es.fit(sample, "weibull").mean())
    nobody = es.with_background(in_days, {"age": [0, 1], "rate": [0, 0]}, age=70, unit="days")
    assert es.fit(nobody, "weibull").params == es.fit(in_days, "weibull").params


def test_a_sample_that_outlives_the_table_is_pointed_out():
    sample, ages = trial(300, 1e6)
    older = es.with_background(sample, TABLE, age=ages + 15, unit="years")
    result = es.estimate(older, es.Survival(5), draws=1000)
    assert "healthier" in [note.code for note in result.notes]
    assert result.upper <= expected(ages + 15, 5) * (1 + 1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"unit": None}, "needs --unit"),
        ({"unit": "years", "background": {"age": [0, 1], "rate": [1, 1]}}, "column 'sex'"),
        ({"age": None}, "needs --age"),
        ({"age": "AVAL", "value": "AVAL"}, "both name"),
        ({"sex": None}, "rates by sex"),
        ({"background": None}, "go with --background"),
        ({"sex": "ARM"}, "row 2: the sex 'Control' is not in the life table"),
        ({"sex": None, "background": {"age": [80, 81], "qx": [0.1, 1]}}, "below the first"),
        ({"background": {"age": [0, 5], "qx": [0.1, 0.2]}}, "qx may not be yearly"),
        ({"background": {"age": [0, 0], "rate": [0.1, 0.2]}}, "comes twice"),
        ({"background": {"age": [0, 1], "rate": [0.1, -1]}}, "not a rate"),
        ({"background": {"age": [0, 1], "qx": [0.1, 1.2]}}, "not a probability"),
        ({"background": {"age": [0, 1], "deaths": [1, 2]}}, "the columns must be"),
    ],
)
def test_what_cannot_be_matched_is_refused(change, message):
    with pytest.raises(es.InputError, match=message):
        es.read_sample(EXAMPLES / "trial.csv", where=CONTROL, **MATCHED | change)


def test_what_cannot_use_a_background_says_so():
    sample = trial(50, 3)[0]
    for work in (
        lambda: es.fit(sample, "normal"),
        lambda: es.estimate(sample, es.Mean(), interval="bootstrap"),
        lambda: es.assess(sample, es.Mean()),
    ):
        with pytest.raises(es.InputError, match="background mortality"):
            work()


@pytest.mark.parametrize(
    ("family", "loglik", "effect"),
    [("weibull", -1838.30450263, 0.32382527), ("gompertz", -1841.68341333, -0.40817641)],
)
def test_a_regression_is_flexsurvs(family, loglik, effect):
    file, where = EXAMPLES / "trial.csv", {"PARAMCD": "OS"}
    result = es.regress("AVAL ~ ARM + AGE", file, family, where=where, **MATCHED)
    assert (result.loglik, result.params["ARM[T.Treatment]"]) == approx((loglik, effect), abs=1e-6)


@pytest.mark.parametrize("family", ["weibull", "gamma"])
def test_a_regression_on_nothing_is_the_fit_for_every_kind_of_row(family):
    plain = oracle.mixed_sample("weibull")
    table = {"lower": plain.lower, "upper": plain.upper, "entry": plain.entry}
    table |= {"count": plain.counts, "age": np.linspace(50, 90, plain.counts.size)}
    options = {name: name for name in table} | {"background": TABLE, "unit": "years"}
    fit = es.fit(es.read_sample(table, **options), family)
    assert es.regress("~ 1", table, family, **options).loglik == approx(fit.loglik, abs=1e-6)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_few_deaths_that_the_table_explains_still_give_an_answer(seed):
    sample, ages = trial(30, 100, seed)
    result = es.estimate(sample, es.Survival(10), "survival", draws=1000)
    assert result.lower < 0.9 * expected(ages, 10) < result.upper < expected(ages, 10) * 1.0001


@pytest.mark.parametrize("strategy", ["flexible", "average"])
@pytest.mark.parametrize("step", [0, 0.5])
def test_with_covariates_each_unit_keeps_its_own_age(strategy, step):
    """The old have the longer excess lives, so the two hazards cannot be averaged apart."""
    rng, n, grid = np.random.default_rng(4), 4000, np.arange(300)
    ages, arm = rng.choice([55.0, 70.0, 90.0], n), rng.integers(2, size=n)

    def scale(age, arm):
        return 3 * np.exp(0.05 * (age - 55) + 0.5 * arm)

    other = np.interp(cumulative(ages) + rng.exponential(size=n), cumulative(grid), grid) - ages
    death = np.minimum(other, scale(ages, arm) * rng.weibull(1.3, n))
    upper = np.where(death > 8, np.inf, np.ceil(death / step) * step if step else death)
    table = {"lower": np.minimum(upper - step, 8), "upper": upper, "age": ages, "arm": arm}
    results = es.estimate(
        table, es.Survival(6), "weibull,lognormal", strategy, draws=500, formula="~ arm + age",
        at=[{"arm": 1}, {"arm": 0, "age": 90}], background=TABLE, age="age", unit="years",
    )  # fmt: skip
    for result, (own, held) in zip(results, [(ages, 1), (90.0, 0)], strict=True):
        each = cumulative(own) - cumulative(own + 6) - (6 / scale(own, held)) ** 1.3
        assert result.value == approx(np.exp(each).mean(), abs=0.02)
        assert result.upper - result.lower < 0.07
        assert result.candidates[0].value == approx(result.value, abs=0.02)


def test_a_sampler_that_does_not_settle_is_tempered_and_says_so(monkeypatch):
    sample, draw = trial(200, 100)[0], Posterior._draw
    usual, attempts = es.estimate(sample, es.Survival(5), draws=2000), itertools.count()

    def fussy(posterior):
        return draw(posterior) if next(attempts) else None

    monkeypatch.setattr(Posterior, "_draw", fussy)
    tempered = es.estimate(sample, es.Survival(5), draws=2000)
    assert "tempered" in [note.code for note in tempered.notes]
    assert tempered.lower < usual.lower < tempered.value < usual.upper
