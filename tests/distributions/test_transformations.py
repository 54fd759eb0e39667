"""Each transformation has the survival that defines it, and its other answers follow from that.

The parts are loglogistic, whose logit is exactly linear in the log of the value.
"""

from typing import NamedTuple

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats

import estimand as es
from estimand.data.peaks import Peaks
from estimand.distributions.background import all_cause
from estimand.distributions.exceedances import exceedances
from estimand.distributions.mixtures import mixture, model_average, pooled
from estimand.distributions.piecewise import PiecewiseCurves
from estimand.distributions.remaining import given
from estimand.distributions.series import series

EARLY, LATE = stats.fisk([3.0, 4.0], scale=[10, 12]), stats.fisk([5.0, 2.5], scale=[20, 15])
BACKGROUND_RATE = 0.02
FAR = 1e4  # the area beyond is negligible, and SciPy's survival underflows


def curves_of(loglogistic):
    logits = np.linspace(-20, 40, 121)[:, None] + np.zeros(2)
    knots = np.log(loglogistic.kwds["scale"]) + logits / loglogistic.args[0]
    return PiecewiseCurves(knots, logits, 0.0)


def with_constant_background(curves):
    table = {"age": [0], "rate": [BACKGROUND_RATE]}
    sample = es.with_background(es.Sample([5, 9]), table, age=[50, 60], unit="years")
    return all_cause(curves, sample.background.expected)


def mixed(x):
    return 0.3 * EARLY.sf(x) + 0.7 * LATE.sf(x)


class Case(NamedTuple):
    curves: object
    survival: object

    def area(self, draw, start, end, force=0.0):
        def height(x):
            return self.survival(x)[draw] * np.exp(-force * x)

        return integrate.quad(height, start, min(end, FAR))[0]


PARTS = [curves_of(EARLY), curves_of(LATE)]
CASES = {
    "given": Case(given(PARTS[0], 8), lambda x: EARLY.sf(8 + x) / EARLY.sf(8)),
    "series": Case(series(PARTS), lambda x: EARLY.sf(x) * LATE.sf(x)),
    "mixture": Case(mixture(PARTS, [0.3, 0.7]), mixed),
    "model average": Case(model_average(PARTS, [3, 7]), mixed),
    "pooled": Case(pooled(PARTS, np.array([1, 0])), lambda x: [LATE.sf(x)[0], EARLY.sf(x)[1]]),
    "all causes": Case(
        with_constant_background(PARTS[0]), lambda x: EARLY.sf(x) * np.exp(-BACKGROUND_RATE * x)
    ),
    "given, of a series": Case(
        given(series(PARTS), 8),
        lambda x: EARLY.sf(8 + x) * LATE.sf(8 + x) / (EARLY.sf(8) * LATE.sf(8)),
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@every_case
@pytest.mark.parametrize("x", [0.5, 7, 30])
def test_survival_and_hazard(case, x):
    assert case.curves.survival(x) == approx(case.survival(x), rel=1e-6)
    slope = (np.log(case.survival(x - 1e-4)) - np.log(case.survival(x + 1e-4))) / 2e-4
    assert case.curves.hazard(x) == approx(slope, rel=1e-4)


@every_case
@pytest.mark.parametrize("p", [0.01, 0.5, 0.99])
def test_quantiles(case, p):
    roots = [
        optimize.brentq(lambda x, draw=draw: case.survival(x)[draw] - (1 - p), 0, 1e3)
        for draw in range(2)
    ]
    assert case.curves.quantile(p) == approx(roots, rel=2e-3)


@every_case
def test_means(case):
    curves, draws = case.curves, range(2)
    assert curves.mean() == approx([case.area(i, 0, np.inf) for i in draws], rel=1e-3)
    discounted = [case.area(i, 0, 12, 0.05) for i in draws]
    assert curves.restricted_mean(12, 0.05) == approx(discounted, rel=1e-3)
    assert curves.stop_loss(9) == approx([case.area(i, 9, np.inf) for i in draws], rel=1e-3)


@every_case
def test_taken_draws_keep_their_curves(case):
    order = np.array([1, 1, 0])
    assert case.curves.take(order).survival(7) == approx(np.take(case.survival(7), order))


def test_one_curve_of_exceedances_takes_the_observed_share_of_peaks():
    peaks = Peaks(es.Sample([1, 2, 3, 4, 5, 6, 60, 70]), threshold=50, years=None)
    curve = exceedances(PARTS[0].take(np.array([0])), peaks)
    assert curve.survival(57) == approx(2 / 8 * EARLY.sf(7)[0])
    assert curve.quantile(0.9) == approx(50 + EARLY.isf(0.1 / (2 / 8))[0])
