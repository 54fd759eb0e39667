"""Simulated samples are observed as the real one was."""

import math

import numpy as np
from pytest import approx

import estimand as es
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import options_from

INF = math.inf


def draws(sample, rate, count=2000):
    """The rows of many samples from an exponential, with their weights divided by their number."""
    model = SampleModel(sample, options_from([es.Candidate("exponential", {"rate": rate})]))
    source = model.simulation.source(model.ensemble.best.fitted)
    lower, upper, weight = np.hstack([model.simulation.table(source, i) for i in range(count)])
    return lower, upper, weight / count


def test_a_failed_unit_draws_its_limit_from_the_reverse_kaplan_meier_curve():
    # The curve puts 1/4 at 2 and 3/8 at 4, and leaves 3/8 that are never censored.
    lower, upper, weight = draws(es.Sample([1, 2, 3, 4, 5], censored=[0, 1, 0, 1, 0]), rate=1e-9)
    assert weight[(lower == 2) & (upper == INF)].sum() == approx(1 + 1 / 4, abs=0.05)
    assert weight[(lower == 4) & (upper == INF)].sum() == approx(1 + 3 / 8 + 1 / 2, abs=0.07)
    assert weight.sum() == approx(5)


def test_detection_limits_mirror_that():
    lower, upper, weight = draws(es.Sample([5, 4, 3, 2, 1], nondetect=[0, 1, 0, 1, 0]), rate=50)
    assert weight[(upper == 4) & (lower == -INF)].sum() == approx(1 + 1 / 4, abs=0.05)
    assert weight[(upper == 2) & (lower == -INF)].sum() == approx(1 + 3 / 8 + 1 / 2, abs=0.07)


def test_draws_are_conditional_on_entry():
    lower, _, weight = draws(es.Sample([41, 52], entry=[40, 50]), rate=1)
    assert [weight[lower == entry].sum() for entry in (40, 50)] == approx([-1, -1])
    assert weight[weight > 0] @ lower[weight > 0] == approx(92, abs=0.15)


def test_inspected_units_follow_the_schedule():
    sample = es.Sample.from_intervals(
        [0, 2, 4], [1, 4, INF], counts=[3, 4, 13], inspections=[1, 2, 4]
    )
    _, upper, weight = draws(sample, rate=0.3)
    expected = -20 * np.diff(np.exp(-0.3 * np.array([0, 1, 2, 4, INF])))
    assert [weight[upper == end].sum() for end in (1, 2, 4, INF)] == approx(expected, abs=0.2)


def test_units_with_their_own_intervals_keep_their_precision():
    lower, upper, _ = draws(es.Sample.from_intervals([1, 1.5], [2, 4.5]), rate=0.5, count=50)
    assert set(np.round(upper / lower, 9)) == {2, 3}


def test_large_counts_are_drawn_as_counts():
    sample = es.Sample([3, 7, 10], censored=[0, 0, 1], counts=[1, 1, 1e12])
    lower, upper, weight = draws(sample, rate=4e-13)
    assert weight[lower == upper].sum() == approx(4, abs=0.2)
    assert lower.size < 6 * 2000


def test_an_interval_from_zero_is_a_non_detect():
    upper = [2, 2, 2, 3.1, 4.4, 7.9, 12]
    first, second = (
        es.estimate(
            es.Sample.from_intervals([start] * 3 + upper[3:], upper),
            es.Quantile(0.1),
            strategy="average",
            draws=199,
        )
        for start in (0, -INF)
    )
    assert (first.lower, first.upper) == approx((second.lower, second.upper))


def test_entry_at_zero_truncates_a_family_on_the_whole_line():
    sample = es.Sample(np.random.default_rng(0).exponential(size=30), entry=0)
    result = es.estimate(sample, es.Quantile(0.05), "real", draws=199)
    assert result.lower < 0 and "late-entry" in [note.code for note in result.notes]
