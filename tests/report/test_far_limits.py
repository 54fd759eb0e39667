"""A limit that is over a hundred times from the estimate is said to be of no use."""

import math

import pytest
from pytest import approx
from scipy import stats

import estimand as es


def geometric_mean(spread, **options):
    """With two values, the exact limits of a lognormal's median come from Student's t."""
    values = [10 * math.exp(-spread), 10 * math.exp(spread)]
    return es.estimate(values, es.Quantile(0.5), "lognormal", **options)


@pytest.mark.parametrize("side", ["lower", "upper"])
@pytest.mark.parametrize("ratio", [90, 110])
def test_the_headline_leaves_out_a_far_limit_and_json_keeps_it(side, ratio):
    result = geometric_mean(math.log(ratio) / stats.t.ppf(0.95, 1), side=side)
    assert result.to_dict()[side] == approx(10 * ratio if side == "upper" else 10 / ratio, rel=1e-3)
    assert (f"no useful {side} limit" in " ".join(str(result).split())) == (ratio > 100)


def test_an_estimate_far_from_both_limits_is_not_the_headline():
    text = " ".join(str(geometric_mean(1)).split())
    assert "is not fixed by the data" in text
    assert "needs more data or a known shape" in text


def test_a_small_share_keeps_its_limit():
    result = es.estimate([8, 10, 11, 13], es.Survival(30), "lognormal")
    assert 100 * result.value < result.upper
    assert "no useful" not in str(result)
