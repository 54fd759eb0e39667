"""The suite that every family inherits."""

import ctypes
import math
import pickle
from functools import cache

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import CONTINUOUS, COUNTS, FAMILIES, PARAMETERS, WHOLE_LINE
from pytest import approx
from scipy import integrate, optimize

import estimand as es
from estimand.families import catalogue
from estimand.families.contract import LOWER, OK, UPPER
from estimand.families.presets import PRESETS
from estimand.jit.jets import curvature_at, slope_at
from estimand.likelihood.axis import Axis
from estimand.likelihood.curves import value_under

_sample = cache(oracle.mixed_sample)
every_family = pytest.mark.parametrize("family", FAMILIES)


def fixed_fit(family, values=None):
    """The family at known parameters."""
    fixed = dict(zip(PARAMETERS[family], values or PARAMETERS[family].values(), strict=True))
    return oracle.fit([oracle.UNITS.get(family, 1.0)], family, fixed)


def test_no_family_escapes_this_suite():
    """Every cure form runs the same compiled code, so those of `field` stand for the rest."""
    bases = {(family.base or family).name for family in catalogue.FAMILIES.values()}
    assert bases | set(PRESETS["field"].families) == {*FAMILIES, "spline"}  # see test_spline.py


@every_family
def test_values_match_scipy(family):
    fit, values = fixed_fit(family), PARAMETERS[family].values()
    p = np.array([0.001, 0.05, 0.3, 0.5, 0.9, 0.999])
    x = oracle.call(family, values, "ppf", p)
    assert fit.quantile(p) == approx(x, rel=1e-9)
    x = x[np.isfinite(x)]
    assert fit.cdf(x) == approx(oracle.call(family, values, "cdf", x), rel=1e-10)
    assert fit.survival(x) == approx(oracle.call(family, values, "sf", x), rel=1e-9)
    assert fit.density(x) == approx(oracle.call(family, values, "pdf", x), rel=1e-10)
    assert fit.mean() == approx(oracle.call(family, values, "mean"), rel=1e-8)
    if family not in oracle.CURED:
        assert fit.to_scipy().cdf(x) == approx(fit.cdf(x), rel=1e-9)


@every_family
@pytest.mark.parametrize("discount", [0, 0.1])
def test_restricted_mean_is_the_area_under_the_curve(family, discount):
    def area(tail, start, end):
        def integrand(t):
            return oracle.call(family, PARAMETERS[family].values(), tail, t) * (1 + discount) ** -t

        return integrate.quad(integrand, start, end, points=range(1, 8) if end else None)[0]

    expected = area("sf", 0, 7.5) - (area("cdf", -60, 0) if family in WHOLE_LINE else 0)
    target = es.RestrictedMean(7.5, discount=discount, per=1)
    assert fixed_fit(family).value(target) == approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("family", "values"),
    [
        ("weibull", [0.08, 2]),
        ("weibull", [300, 1.001]),
        ("gamma", [0.01, 50]),
        ("lognormal", [0, 6]),
        ("loglogistic", [1, 0.01]),
        ("loggumbel", [0.3, 1]),
        ("gompertz", [-0.5, 0.2]),
        ("weibull-cure", [12, 1.001, 0.87]),
        ("weibull-cure", [0.3, 0.01, 0.001]),
        ("lognormal-cure", [0, 6, 0.4]),
        ("loglogistic-cure", [2, 0.5, 0.999]),
    ],
)
def test_restricted_mean_of_very_wide_and_narrow_distributions(family, values):
    def integrand(y):
        return math.exp(y + oracle.log_tails(family, values, math.exp(y))[1])

    expected = integrate.quad(integrand, -40, math.log(1000), points=[-0.1, 0, 0.1], limit=200)[0]
    assert fixed_fit(family, values).value(es.RestrictedMean(1000)) == approx(expected, rel=1e-7)


@every_family
def test_tails_keep_their_digits_far_out(family):
    fit, values = fixed_fit(family), PARAMETERS[family].values()
    if family in COUNTS:
        points = [0, 1, 7, 40, 900]
    elif family == "beta":
        points = [1e-40, 1e-5, 0.1, 0.6, 1 - 1e-6]
    else:
        points = [-10, -4, 30, 400, 1e5] if family in WHOLE_LINE else [1e-40, 1e-5, 0.1, 40, 2000]
    for x in points:
        ours = [fit.fitted.log_of(tail, x) for tail in (LOWER, UPPER)]
        assert ours == approx(oracle.log_tails(family, values, x), rel=1e-9, abs=1e-300), x


@pytest.mark.parametrize(
    ("family", "values"),
    [
        *(("gamma", [k, 1 / k]) for k in (1e-3, 0.04, 0.5, 1, 7, 30, 63, 65, 400, 2e4)),
        *(("gengamma", [0, 0.3, q]) for q in (-8, -1, -0.13, -0.04, 0.05, 0.12, 3)),
        *(("beta", shapes) for shapes in ([0.05, 3], [2, 3e6], [400, 900], [30, 4])),
        *(("logpearson3", [0, 0.3, skew]) for skew in (-0.6, 0.1, 0.7)),
        ("negbinom", [300, 0.3]),
        ("negbinom", [3, 1e5]),
        ("poisson", [80]),
    ],
)
def test_incomplete_gamma_and_beta_across_their_methods(family, values):
    fit = fixed_fit(family, values)
    for x in fit.quantile([1e-30, 1e-9, 1e-3, 0.3, 0.6, 0.99, 0.9995, 1 - 1e-6, 1 - 1e-14]):
        if x > 1e-300:
            ours = [fit.fitted.log_of(tail, x) for tail in (LOWER, UPPER)]
            assert ours == approx(oracle.log_tails(family, values, x), rel=1e-8), x


def test_gengamma_holds_its_nested_families():
    x = [0.3, 1.0, 4.0]
    for q, family, values in (
        (0, "lognormal", [0, 0.5]),
        (1, "weibull", [2, 1]),
        (0.5, "gamma", [4, 0.25]),
    ):
        fit = fixed_fit("gengamma", [0, 0.5, q])
        assert fit.cdf(x) == approx(oracle.call(family, values, "cdf", x), rel=1e-12)
        assert fit.mean() == approx(oracle.call(family, values, "mean"), rel=1e-12)


@every_family
def test_derivatives_match_finite_differences(family):
    fitted = oracle.fit(oracle.mixed_sample(family), family).fitted
    size, at = int(fitted.record["size"][0]), ctypes.c_void_p
    loglik = ctypes.CFUNCTYPE(None, at, at, at, at)(int(fitted.record["loglik_at"][0]))

    def jet(theta):
        out = np.empty(64)
        loglik(*(array.ctypes.data for array in (fitted.record, theta, fitted.rows.record, out)))
        return out

    theta = fitted.record["theta"][0, :size] + 0.03
    for i in range(size):
        step = 1e-5 * np.eye(size)[i]
        ahead, behind = jet(theta + step), jet(theta - step)
        assert jet(theta)[slope_at(i)] == approx((ahead[0] - behind[0]) / 2e-5, rel=1e-6, abs=1e-6)
        for j in range(size):
            change = (ahead[slope_at(j)] - behind[slope_at(j)]) / 2e-5
            assert jet(theta)[curvature_at(i, j)] == approx(change, rel=1e-6, abs=1e-6)


@every_family
def test_the_fit_is_the_maximum_of_scipys_likelihood(family):
    sample = oracle.mixed_sample(family)
    fit = oracle.fit(sample, family)
    values = np.array(list(fit.params.values()))

    def loglik(at):
        return oracle.loglik(family, at, sample)

    assert fit.loglik == approx(loglik(values), abs=1e-8)
    assert fit.loglik >= oracle.maximise(loglik, list(PARAMETERS[family].values())) - 1e-7
    steps = 0.002 * fit.cholesky.T  # along these, the information is the identity
    curvature = [
        [
            sum(a * b * loglik(values + a * i + b * j) for a in (1, -1) for b in (1, -1))
            for i in steps
        ]
        for j in steps
    ]
    assert -np.array(curvature) / (4 * 0.002**2) == approx(np.eye(values.size), abs=0.02)
    assert fit.cholesky @ fit.cholesky.T == approx(fit.cov)


@every_family
@given(p=st.floats(1e-12, 1 - 1e-9))
def test_quantile_inverts_the_distribution_function(family, p):
    fit = fixed_fit(family)
    x = fit.quantile(p)
    if family in COUNTS:
        assert fit.cdf(x - 1) < p <= fit.cdf(x)
    elif p > 1 - PARAMETERS[family].get("cured", 0):
        assert x == math.inf
    else:
        assert (fit.cdf(x), fit.survival(x)) == approx((p, 1 - p), rel=1e-7, abs=0)


@pytest.mark.parametrize("family", [name for name in CONTINUOUS if name not in oracle.UNITS])
@given(power=st.integers(-100, 100), shift=st.floats(-1e6, 1e6))
def test_unit_and_origin_do_not_matter(family, power, shift):
    sample, unit = _sample(family), 1.7 * 10.0**power
    origin = unit * shift if family in WHOLE_LINE else 0
    lower, upper, entry = (origin + unit * x for x in (sample.lower, sample.upper, sample.entry))
    fit = oracle.fit(sample, family)
    moved = oracle.fit(
        es.Sample.from_intervals(lower, upper, counts=sample.counts, entry=entry), family
    )
    assert moved.loglik + sample.tally["exact"] * math.log(unit) == approx(fit.loglik, abs=1e-6)
    assert (moved.quantile(0.9) - origin) / unit == approx(fit.quantile(0.9), rel=1e-7)


@every_family
def test_counts_equal_repeated_rows(family):
    sample = _sample(family)
    rows = np.repeat([sample.lower, sample.upper, sample.entry], sample.counts.astype(int), axis=1)
    repeated = oracle.fit(es.Sample.from_intervals(*rows[:2], entry=rows[2]), family)
    fit = oracle.fit(sample, family)
    assert repeated.params == approx(fit.params, rel=1e-7)
    assert (repeated.loglik, repeated.aicc) == approx((fit.loglik, fit.aicc), abs=1e-8)


@every_family
@pytest.mark.parametrize("kind", range(4), ids=["quantile", "survival", "mean", "restricted"])
def test_constrained_fits_match_a_constrained_optimiser(family, kind):
    unit = oracle.UNITS.get(family, 1)
    target = (es.Quantile(0.1), es.Survival(6 * unit), es.Mean(), es.RestrictedMean(7 * unit))[kind]
    sample = _sample(family)
    fit = oracle.fit(sample, family)
    if math.isinf(fit.value(target)):
        pytest.skip("test_composed.py has the mean of a cure form")
    axis = Axis.of(target, [fit.fitted])
    place = axis.place(fit.value(target))
    if not axis.whole:
        assert fit.fitted.constrain(axis.constraint(place))[0] == approx(0, abs=1e-4)
    constraint = axis.constraint(place + (0.1 if axis.whole else 0.12))
    root, constrained = fit.fitted.constrain(constraint)
    nodes, weights = np.polynomial.legendre.leggauss(60)

    def excess(values):
        if isinstance(target, es.Mean):
            return oracle.call(family, values, "mean") - constraint.level
        if not isinstance(target, es.RestrictedMean):
            return oracle.call(family, values, "sf", constraint.point) - 1 / (
                1 + math.exp(-constraint.level)
            )
        if family in COUNTS:
            return oracle.call(family, values, "sf", np.arange(7)).sum() - constraint.level
        depth, u = 7 * unit + 25 * (family in WHOLE_LINE), (nodes + 1) / 2
        depth = 7 - values[-1] if "threshold" in fit.params else depth
        below = oracle.call(family, values, "cdf", 7 * unit - depth + depth * u * u)
        return 7 * unit - depth * (weights * u) @ below - constraint.level

    start, errors = (np.array(list(part.values())) for part in (fit.params, fit.se))
    best = optimize.minimize(
        lambda z: -oracle.loglik(family, start + errors * z, sample),
        np.zeros(start.size),
        method="SLSQP",
        constraints={"type": "eq", "fun": lambda z: excess(start + errors * z)},
        options={"ftol": 1e-11, "maxiter": 200},
    )
    assert constrained.status == OK
    assert constrained.loglik == approx(-best.fun, abs=1e-6)
    assert abs(root) == approx(math.sqrt(2 * (fit.loglik + best.fun)), abs=1e-4)
    if not axis.whole:
        assert root > 0
        assert value_under(constrained, target) == approx(axis.value(place + 0.12), rel=1e-8)


@every_family
def test_fixing_each_parameter_gives_its_profile(family):
    sample = _sample(family)
    fit = oracle.fit(sample, family)
    for name, value in fit.params.items():
        assert oracle.fit(sample, family, {name: value}).params == approx(fit.params, rel=1e-6)
        for limit in fit.interval(name):
            constrained = oracle.fit(sample, family, {name: limit})
            assert (constrained.k, constrained.se[name]) == (fit.k - 1, 0)
            assert constrained.loglik == approx(
                oracle.loglik(family, constrained.params.values(), sample), abs=1e-7
            )
            assert 2 * (fit.loglik - constrained.loglik) == approx(3.841458820694124, abs=1e-5)


@every_family
def test_a_batch_equals_its_single_fits(family):
    values = oracle.draw(family, 240, seed=5).reshape(4, 60)
    stops = np.sort(values, axis=1)[:, [50]].clip(max=values[np.isfinite(values)].max())
    batch = es.fit_many(
        np.minimum(values, stops),
        family,
        censored=values > stops,
        fixed=oracle.SETTINGS.get(family),
    )
    assert batch.converged.any()
    for row in np.flatnonzero(batch.converged):
        fit = oracle.fit(
            es.Sample(np.minimum(values[row], stops[row]), censored=values[row] > stops[row]),
            family,
        )
        assert batch.loglik[row] == approx(fit.loglik, abs=1e-7)
        assert {name: column[row] for name, column in batch.params.items()} == approx(
            fit.params, rel=1e-4
        )


@every_family
def test_a_fit_can_be_pickled(family):
    copy = pickle.loads(pickle.dumps(fixed_fit(family)))
    assert copy.quantile(0.3) == approx(
        oracle.call(family, PARAMETERS[family].values(), "ppf", 0.3)
    )
