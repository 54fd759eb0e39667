"""Hazards and forecasts come from the continuous curve, however the values were rounded."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import estimand as es

RATE = 0.2
ODD_VALUES = [[], [0.3], [2.5], [2.5, 2.5], [0.3, 1.2, 2.5, 3.1, 4.4, 7.7]]


def exponential(n):
    return stats.expon(scale=1 / RATE).ppf((np.arange(n) + 0.5) / n)


@pytest.mark.parametrize("n", [320, 5000])
@pytest.mark.parametrize("odd", [*ODD_VALUES, exponential(100)])
def test_values_off_the_step_leave_the_hazard_of_whole_years(n, odd):
    years = np.append(np.ceil(exponential(n)), odd)
    for result in es.estimate(years, [es.Hazard(x) for x in (0.5, 3, 3.5)], draws=2000):
        assert result.value == approx(RATE, rel=0.2)
        assert result.lower < RATE < result.upper


@pytest.mark.parametrize("odd", ODD_VALUES)
def test_half_a_years_forecast_from_whole_years(odd):
    lives = np.append(np.ceil(exponential(1000)), odd)
    ages = np.resize(np.arange(1.0, 8), lives.size)
    sample = es.Sample(np.minimum(lives, ages), censored=lives > ages)
    expected = (lives > ages).sum() * -math.expm1(-RATE / 2)
    assert es.forecast(sample, horizon=0.5, draws=2000).value == approx(expected, rel=0.1)


def test_a_probability_is_still_that_of_the_values_as_recorded():
    years = np.append(np.ceil(exponential(1000)), exponential(100))
    for x in (2.9, 3):
        assert es.estimate(years, es.Cdf(x), draws=2000).value == approx(
            np.mean(years <= x), abs=0.01
        )


def test_one_heap_is_a_real_jump_that_a_forecast_meets():
    """Every unit that lasts so long fails at 4, so those of age 3 all fail within 1.5."""
    lives = np.minimum(exponential(600), 4)
    sample = es.Sample(np.append(lives, np.full(50, 3.0)), censored=np.arange(650) >= 600)
    assert es.forecast(sample, horizon=0.5, draws=2000).value < 10
    assert es.forecast(sample, horizon=1.5, draws=2000).value > 48


def test_the_chance_of_lasting_half_a_step_more():
    result = es.estimate(np.ceil(exponential(1000)), es.Survival(0.5, given=3), draws=2000)
    assert 1 - result.value == approx(-math.expm1(-RATE / 2), rel=0.1)


def test_with_no_model_half_a_steps_failures_are_from_none_to_a_whole_steps():
    lives, ages = np.ceil(exponential(1000)), np.resize(np.arange(1.0, 8), 1000)
    sample = es.Sample(np.minimum(lives, ages), censored=lives > ages)
    half, whole = (es.forecast(sample, it, strategy="nonparametric") for it in (0.5, 1))
    assert half.lower == 0 and half.upper == approx(whole.upper, rel=0.05)


def test_a_named_family_says_that_it_takes_rounded_values_as_exact():
    result = es.estimate(np.ceil(exponential(300)), es.Cdf(3), "exponential")
    assert "taken-as-exact" in [note.code for note in result.notes]
