"""A band holds its curve, and is the interval at each point."""

import numpy as np
import pytest
from designs import FEW, PRESETS, STRATEGIES, numbers, problems
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import estimand as es
from estimand.inference.band import cdf_band
from estimand.report.plots.plot_options import PlotOptions
from estimand.report.plots.scene import Scene


def assert_holds_its_curve(band):
    assert not (band.lower > band.value).any() and not (band.upper < band.value).any()
    for line in band[1:]:
        assert (np.diff(line[np.isfinite(line)]) > -1e-9).all()


@pytest.mark.parametrize("families", PRESETS)
@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(max_examples=2)
@given(st.data())
def test_a_band_holds_its_curve_and_the_answer(families, strategy, data):
    sample = data.draw(problems(families)).sample
    x = np.arange(1.0, 25) * (1 if families == "discrete" else 3)
    result = es.estimate(sample, es.Cdf(x[5]), families, strategy, **FEW)
    band = cdf_band(result.model, result.strategy, x, [result.target])
    assert_holds_its_curve(band)
    # Simulated levels differ from point to point, and a band is widened until it rises.
    error = 0.02 if result.interval == "calibrated" else 1e-9
    assert [line[5] for line in band[1:]] == approx(numbers(result), abs=error, nan_ok=True)


@pytest.mark.parametrize("seed", range(2))
def test_a_band_does_not_twist_where_values_are_above_a_limit(seed):
    rng = np.random.default_rng(seed)
    toxicities = np.append(rng.lognormal(1, 0.6, 10), rng.lognormal(3.1, 0.7, 18))
    sample = es.Sample(np.minimum(toxicities, 50), censored=toxicities > 50)
    result = es.estimate(sample, es.Quantile(0.05), "ssd", "average", draws=399)
    x = np.geomspace(0.1, 500, 60)
    band = cdf_band(result.model, "average", x, [result.target])
    assert_holds_its_curve(band)
    for index in (12, 25, 38, 48):
        own = es.estimate(sample, es.Cdf(x[index]), "ssd", "average", draws=399)
        assert [line[index] for line in band[1:]] == approx(numbers(own), abs=0.03)


@settings(max_examples=8)
@given(problems("life"))
def test_a_nonparametric_band_as_drawn_is_the_interval_between_its_steps_too(problem):
    result = es.estimate(problem.sample, es.Cdf(20), strategy="nonparametric")
    band = Scene((result,), PlotOptions.of({})).band
    for x in np.linspace(band.x[0], band.x[-1], 14)[1:-1] + 1e-3:
        step = band.x.searchsorted(x) - 1
        own = cdf_band(result.model, "nonparametric", np.array([x]))
        assert (band.lower[step], band.upper[step]) == approx((own.lower[0], own.upper[0]))
