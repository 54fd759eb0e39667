"""Every family and every kind of censoring, with covariates.

veteran.csv is the Veterans' Administration lung cancer trial (Kalbfleisch and Prentice 1980), from
R's survival package. Expected values are from flexsurvreg, or from SciPy.
"""

import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import optimize, stats

import estimand as es
from estimand.likelihood.covariates.fit import CovariateFit
from estimand.likelihood.covariates.layout import Layout

TRIAL = pd.read_csv(Path(__file__).with_name("veteran.csv")).eval("time = time / 100")
TRIAL = TRIAL.eval("karno = karno / 10")
# The log-likelihood, a coefficient and its error: karno's, then trt's in the shape.
# Last, the log-likelihood with a background hazard of diagtime / 200, without its survival.
FLEXSURV = {
    "weibull": (-126.39552148, 0.290715, 0.045571, -136.54229195, -0.032666, 0.128914, -130.096625),
    "gamma": (-125.73930019, 0.294973, 0.044205, -136.36963088, -0.077315, 0.132482, -130.115946),
    "lognormal": (-126.4426551, 0.372421, 0.047935, -131.9551143, 0.065313, 0.125808, -125.058324),
    "loglogistic": (-123.0864398, 0.359396, 0.04432, -130.705333, -0.021785, 0.148344, -123.902129),
    "exponential": (-126.96867318, 0.296546, 0.04832, None, None, None, -130.179836),
    "gompertz": (-126.8029638, -0.30278, 0.049704, -136.2891951, -0.022491, 0.103199, -129.782792),
    "gengamma": (-123.78780184, 0.330701, 0.049341, -131.14828755, 0.012436, 0.131711, -124.571152),
}  # fmt: skip


def fit(family, formula="time ~ karno + trt + celltype", data=TRIAL, **options):
    return es.regress(formula, data, family, event="status", **options)


@pytest.mark.parametrize("family", FLEXSURV)
def test_the_survival_families_match_flexsurv(family):
    loglik, coef, se, varied, shape_coef, shape_se, excess = FLEXSURV[family]
    result = fit(family)
    assert result.loglik == approx(loglik, abs=1e-6)
    assert (result.params["karno"], result.se["karno"]) == approx((coef, se), abs=2e-5)
    if varied:
        result = fit(family, "time ~ karno", spread="~ trt")
        name = next(name for name in result.params if name.endswith(":trt"))
        assert result.loglik == approx(varied, abs=1e-6)
        assert (result.params[name], result.se[name]) == approx((shape_coef, shape_se), abs=1e-4)
    result = fit(family, "time ~ karno")
    units = replace(Layout.of(result.design).units, background=TRIAL.diagtime.to_numpy() / 200)
    assert CovariateFit.of(es.Candidate(family).model, units).loglik == approx(excess, abs=1e-5)


@pytest.mark.parametrize("family", ["weibull", "gamma", "gompertz", "weibull-cure", "spline"])
def test_no_covariate_is_the_plain_fit(family):
    rng = np.random.default_rng(1)
    life = np.where(rng.random(80) < 0.7, rng.weibull(1.5, 80), 9.0)
    data = {"time": np.minimum(life, 3.0), "status": life < 3}
    plain = es.fit(es.Sample(data["time"], event=data["status"]), family)
    result = fit(family, "time ~ 1", data)
    assert result.loglik == approx(plain.loglik, abs=1e-7)
    assert result.quantile(0.2, {}).lower[0] == approx(plain.interval(es.Quantile(0.2))[0], 1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_every_kind_of_row_at_once(seed):
    rng = np.random.default_rng(seed)
    x, kind = rng.normal(size=60), np.arange(60) % 5
    life = np.exp(0.5 * x) * rng.gamma(2, size=60)
    lower = life * np.choose(kind, [1, 0.7, 0, 0.8, 1])
    upper = life * np.choose(kind, [1, np.inf, 1.5, 1.3, 1])
    entry, count = np.where(kind == 4, 0.3 * life, 0), 1 + np.arange(60) % 3
    lower[1] = 0  # still running at zero

    def loss(point):
        law = stats.gamma(math.exp(point[2]), scale=np.exp(point[0] + point[1] * x))
        terms = np.where(lower == upper, law.pdf(lower), law.cdf(upper) - law.cdf(lower))
        return -count @ np.log(terms / law.sf(entry))

    expected = optimize.minimize(loss, [0, 0.5, 0.7], method="Nelder-Mead", tol=1e-9)
    data = {"lower": lower, "upper": upper, "entry": entry, "count": count, "x": x}
    result = es.regress("~ x", data, "gamma", lower="lower", upper="upper")
    assert result.loglik == approx(-expected.fun, abs=1e-7)
    assert_allclose(list(result.params.values()), expected.x, atol=1e-5)


def test_a_covariate_moves_both_components_of_a_mixture():
    rng = np.random.default_rng(0)
    x, is_weak = np.arange(400) % 2, rng.random(400) < 0.3
    life = np.exp(0.7 * x - 2.0 * is_weak) * rng.weibull(4, 400)
    found = list(es.regress("t ~ x", {"t": life, "x": x}, "weibull-mixture").params.values())
    assert [found[0], found[1], found[3], found[5]] == approx([-2, 0.7, 0, 0.3], abs=0.08)


def test_nondetects_are_a_tobit_on_the_log_scale():
    data = TRIAL.assign(zinc=TRIAL.time.clip(0.2), nd=TRIAL.time < 0.2)[["zinc", "nd", "karno"]]
    logs = es.regress("log(zinc) ~ karno", data, "normal", nondetect="nd")
    mirrored = es.regress("I(1 / zinc) ~ karno", data, "lognormal", censored="nd")
    result = es.regress("zinc ~ karno", data, "lognormal", nondetect="nd")
    assert result.params == approx(logs.params)
    assert result.params["karno"] == approx(-mirrored.params["karno"])


def test_hazard_ratios_and_acceleration():
    result = fit("weibull")
    ratio = math.exp(-result.params["karno"] / result.scale)
    assert result.hazard_ratios()["karno"].value == approx(ratio)
    one, other = ({"karno": k, "trt": 1, "celltype": "large"} for k in (5, 6))
    assert result.acceleration(one, other)[0] == approx(result.ratios()["karno"])
    gompertz = fit("gompertz")
    assert gompertz.hazard_ratios()["trt"] == approx(gompertz.ratios()["trt"])
    with pytest.raises(es.InputError, match="not proportional"):
        fit("lognormal").hazard_ratios()
    assert pickle.loads(pickle.dumps(result)).quantile(0.5, one).lower == approx(
        result.quantile(0.5, one).lower
    )


def test_arrhenius_gives_the_activation_energy():
    celsius = np.repeat([80.0, 120, 160], 2)
    hours = np.exp(0.7 / (8.617333262e-5 * (celsius + 273.15)) + np.tile([-0.1, 0.1], 3))
    for formula in ("hours ~ arrhenius(c)", "hours ~ arrhenius(c + 0)"):
        result = es.regress(formula, {"hours": hours, "c": celsius}, "lognormal")
        assert list(result.params.values())[1] == approx(0.7)


def test_the_checks_are_exact_or_bartlett_for_complete_lognormal_data():
    rng = np.random.default_rng(0)
    x = np.repeat(np.arange(4.0), 8)
    y = 0.2 * x**2 + rng.normal(size=32) * (1 + x / 4)
    shape, lack = es.regress("t ~ x", {"t": np.exp(y), "x": x}, "lognormal").checks
    groups = y.reshape(4, 8)
    pure, whole = groups.var(axis=1).sum() * 8, np.polyfit(x, y, 1, full=True)[1][0]
    assert lack.p_value == approx(stats.f.sf((whole - pure) / 2 / (pure / 28), 2, 28))
    assert shape.p_value == approx(stats.bartlett(*groups).pvalue, rel=0.02)


def test_a_spline_or_every_level_may_hold_the_constant():
    by_level = fit("weibull", "time ~ 0 + celltype")
    assert by_level.loglik == approx(fit("weibull", "time ~ celltype").loglik)
    assert fit("weibull", "time ~ cr(karno, df=3)").loglik == approx(
        fit("weibull", "time ~ 0 + cr(karno, df=3)").loglik
    )
    with pytest.raises(es.InputError, match="needs an intercept"):
        fit("weibull", "time ~ 0 + karno")


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("time ~ karno + trt", "weibull", {"event": "status"}),
        ("status ~ karno + trt", "binomial", {}),
    ],
)
def test_nothing_depends_on_the_scale_of_sampling_weights(formula, family, options):
    weights = np.random.default_rng(0).uniform(1, 5, len(TRIAL))
    for work in (es.regress, es.regress_average):
        one, other = (
            work(formula, TRIAL, family, weights=weights * k, **options) for k in (1, 1e3)
        )
        assert other.params == approx(one.params)
        assert other.se == approx(one.se)
    assert other.importance == approx(one.importance)
    assert other.wide.cov_type.startswith("HC")


def test_a_batch_is_its_single_fits():
    rng = np.random.default_rng(0)
    x = rng.normal(3, size=(2, 30))
    life = np.exp(0.3 * x[0]) * rng.weibull(2, (5, 30))
    life[4] = 99.0
    times, running = np.minimum(life, 3), life > 3
    batch = es.fit_many(times, "weibull", running, covariates={"a": x[0], "b": x[1]})
    assert batch.converged.tolist() == [True] * 4 + [False]
    single = es.regress(
        "t ~ a + b", {"t": times[2], "a": x[0], "b": x[1]}, "weibull", censored=running[2]
    )
    found = [batch.loglik[2], batch.params["a"][2], np.log(batch.params["scale"][2])]
    assert_allclose(found, [single.loglik, single.params["a"], single.params["Intercept"]], 1e-5)
