"""The interface that every target has."""

import math

import numpy as np
import pytest
from pytest import approx

import estimand as es
from estimand.distributions.curves import Curves
from estimand.targets import Target
from estimand.targets.scales import Frame

VALUES = [2.0, 3, 5, 8, 13, 21]

# Each target's value under the exponential with this rate.
EXPONENTIAL = {
    es.Quantile(0.1): lambda rate: -math.log(0.9) / rate,
    es.ReturnLevel(50, rate=2): lambda rate: math.log(100) / rate,
    es.Cdf(3): lambda rate: 1 - np.exp(-3 * rate),
    es.Survival(3): lambda rate: np.exp(-3 * rate),
    es.Hazard(3): lambda rate: rate,
    es.Mean(): lambda rate: 1 / rate,
    es.RestrictedMean(3): lambda rate: (1 - np.exp(-3 * rate)) / rate,
}
every_target = pytest.mark.parametrize("target", EXPONENTIAL, ids=str)


class Exponentials(Curves):
    """They state only what every kind of curve must."""

    def __init__(self, rate):
        super().__init__(rate.size, origin=0.0)
        self.rate = rate

    def cumulative_hazard(self, x):
        return np.maximum(x, 0) * self.rate

    def hazard_at(self, x):
        return self.rate

    def take(self, indices):
        return Exponentials(self.rate[indices])


@every_target
def test_value_under_a_fit_and_under_many_curves(target):
    fit = es.fit(VALUES, "exponential", {"rate": 0.2})
    assert fit.value(target) == approx(EXPONENTIAL[target](0.2))
    rates = np.array([0.4, 0.2, 0.1])
    values = target.value(Exponentials(rates))
    assert values == approx(EXPONENTIAL[target](rates))
    assert (np.sign(np.diff(values)) == target.direction).all()


@every_target
@pytest.mark.parametrize("positive", [True, False])
def test_the_scale_covers_the_range(target, positive):
    scale = target.scale(Frame(positive, False, 1.0, 2.0))
    assert (scale.end_value(-1), scale.end_value(1)) == target.range(positive)
    assert scale.place(scale.value(0.7)) == approx(0.7)


@pytest.mark.parametrize("given", [0.1, None, es.Mean])
def test_anything_else_is_refused(given):
    fit = es.fit(VALUES, "weibull")
    for use in (fit.value, fit.interval, lambda target: es.estimate(VALUES, target)):
        with pytest.raises(es.InputError, match="the target must be"):
            use(given)


def test_a_target_needs_no_constraint():
    class Spread(Target):
        name = "interquartile range"

        def value(self, distribution):
            return distribution.quantile(0.75) - distribution.quantile(0.25)

    fit = es.fit(VALUES, "exponential")
    assert fit.value(Spread()) == approx(np.mean(VALUES) * math.log(3))
    assert es.Mean().has_constraint and not Spread().has_constraint
    with pytest.raises(es.InputError, match="no profile likelihood"):
        fit.interval(Spread())
