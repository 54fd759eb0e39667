"""An answer is said to lie within the data only if its limits do, by real follow-up."""

import numpy as np
from scipy import stats

import estimand as es

FEW = {"draws": 1000}


def lives(n):
    return stats.weibull_min(1.5, scale=100).ppf((np.arange(n) + 0.5) / n)


def test_a_limit_below_the_smallest_value_is_beyond_the_data():
    """With 15 values, all exceed the B10 life one time in five, so no lower limit is free."""
    result = es.estimate(lives(15), es.Quantile(0.1), **FEW)
    assert result.value > lives(15).min() > result.lower
    assert result.beyond_data
    assert not es.estimate(lives(15), es.Quantile(0.1), side="upper", **FEW).beyond_data
    assert not es.estimate(lives(150), es.Quantile(0.1), **FEW).beyond_data


def test_one_unit_that_ran_on_does_not_extend_the_data():
    values = np.append(np.minimum(lives(100), 80), 900)
    sample = es.Sample(values, censored=values >= 80)
    early, late = es.estimate(sample, [es.Survival(70), es.Survival(500)], **FEW)
    assert late.beyond_data and not early.beyond_data


def test_a_life_longer_than_the_test_is_beyond_the_data_at_any_stress():
    stress = np.repeat([1.0, 2, 3], 60)
    hours = np.tile(lives(60), 3) * np.exp(1.5 * (3 - stress))
    table = {"hours": np.minimum(hours, 500), "failed": hours <= 500, "stress": stress}
    mild, harsh = es.estimate(table, es.Quantile(0.5), formula="~ stress", at={"stress": [1, 3]})
    assert mild.value > 500 and mild.beyond_data
    assert not harsh.beyond_data


def test_the_share_that_failed_before_anyone_entered_is_beyond_the_data():
    values = lives(300)
    sample = es.Sample(values[values > 60], entry=60)
    assert es.estimate(sample, es.Survival(100), **FEW).beyond_data
    assert not es.estimate(sample, es.Survival(40, given=70), **FEW).beyond_data


def test_the_data_fix_the_ends_of_a_wide_bin_and_not_its_inside():
    sample = es.Sample.from_intervals([0, 10, 20, 30], [10, 20, 30, 40], counts=[50, 100, 100, 50])
    at_end, inside = es.estimate(sample, [es.Cdf(20), es.Cdf(15)], **FEW)
    assert inside.beyond_data and not at_end.beyond_data
