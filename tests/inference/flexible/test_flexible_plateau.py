"""Curves that level off."""

import itertools
import math
import re

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import estimand as es
from estimand.inference.flexible import posterior, sampler


def batch(units, weak, end, seed=0):
    """A share can fail, as a Weibull of shape 2 and scale 100. All are watched until `end`."""
    rng = np.random.default_rng(seed)
    lives = np.where(rng.random(units) < weak, 100 * rng.weibull(2, units), np.inf)
    return es.Sample(np.minimum(lives, end), censored=lives > end)


@pytest.mark.parametrize("families", ["field", "survival"])
def test_a_plain_plateau_has_the_binomial_uncertainty(families):
    sample = batch(13_000, 0.13, 1500)
    failed, curves = sample.tally["exact"], es.curves(sample, families, draws=4000)
    cured = curves.cured()
    assert np.mean(cured > 0) == approx(0.9, abs=0.04)
    expected = stats.beta(13_001 - failed, failed + 1).ppf([0.05, 0.5, 0.95])
    assert np.quantile(cured[cured > 0], [0.05, 0.5, 0.95]) == approx(expected, abs=1e-3)
    assert curves.survival(1e30)[cured > 0] == approx(cured[cured > 0])
    assert (curves.hazard(1e300)[cured > 0] == 0).mean() > 0.99
    assert np.isinf(curves.mean()[cured > 0]).all()
    assert np.median(curves.restricted_mean(1e5)) == approx(1e5 * expected[1], rel=2e-3)


def test_no_quantile_above_the_plateau_has_an_upper_limit():
    targets = [es.Quantile(0.1), es.Quantile(0.14), es.Quantile(0.5), es.Mean()]
    below, *above = es.estimate(batch(13_000, 0.13, 1500), targets, "field", draws=4000)
    assert below.lower < 100 * math.sqrt(-math.log(1 - 0.1 / 0.13)) < below.upper < 150
    for result in above:
        assert result.value == result.upper == math.inf
        assert result.to_dict()["value"] is None
        assert {"infinite", "plateau"} <= {note.code for note in result.notes}
    assert 1500 < above[0].lower < math.inf


def test_a_remaining_life_on_the_plateau_is_longer_than_what_was_seen():
    mean = es.estimate(batch(200, 0.3, 1500), es.Mean(given=100), "field", draws=1000)
    assert 1000 < mean.lower < mean.value == math.inf


@pytest.mark.parametrize("strategy", ["flexible", "average"])
def test_early_failures_say_nothing_of_the_cured_share(strategy):
    """Its uniform prior comes back, as far as the 1% that failed allow."""
    cured = es.curves(batch(20_000, 1, 10), "weibull-cure", strategy=strategy, draws=8000).cured()
    assert np.quantile(cured, [0.25, 0.5, 0.75]) == approx([0.25, 0.5, 0.75], abs=0.06)


@pytest.mark.parametrize(("start", "failed"), [(1, 5), (2, 1)])
def test_failures_at_one_point_still_give_curves(start, failed):
    sample = es.Sample.from_intervals([start, 10], [2, np.inf], counts=[failed, 500])
    curves = es.curves(sample, "field", draws=1000)
    assert curves.cured().any()
    assert np.median(curves.cdf(10)) == approx(failed / 500, abs=0.002)


def test_a_sampler_that_does_not_settle_keeps_the_plateaus_and_says_so(monkeypatch):
    attempts = itertools.count()

    def fussy(*arguments):
        return sampler.sample(*arguments) if next(attempts) else None

    monkeypatch.setattr(posterior, "sample", fussy)
    result = es.estimate(batch(50, 0.5, 300), es.Survival(500), "survival", draws=1000)
    assert {"tempered", "cure"} <= {note.code for note in result.notes}
    assert result.lower < 0.5 < result.upper


def test_a_known_cured_share_is_kept():
    curves = es.curves(batch(300, 0.4, 120), "weibull-cure(cured=0.6)", draws=1000)
    assert curves.cured() == approx(0.6)


def test_the_mean_under_survival_is_open_unless_cure_is_turned_off():
    sample, truth = batch(300, 1, 80), 50 * math.sqrt(math.pi)
    mean = es.estimate(sample, es.Mean(), "survival", draws=4000)
    assert mean.lower < truth < mean.upper == math.inf
    assert "plateau" in {note.code for note in mean.notes}
    mean = es.estimate(sample, es.Mean(), "survival", draws=4000, cure=False)
    assert mean.lower < truth < mean.upper < 10 * truth
    assert not {"cure", "plateau"} & {note.code for note in mean.notes}


def test_a_mean_that_is_infinite_under_many_curves_is_not_headlined_as_a_number():
    mean = es.estimate(batch(300, 0.4, 120), es.Mean(), "survival", draws=1000)
    assert "may be infinite, so the data do not fix it" in str(mean).splitlines()[0]


@pytest.mark.parametrize("options", [{"families": "weibull"}, {"strategy": "average"}])
def test_cure_is_refused_where_it_would_do_nothing(options):
    with pytest.raises(es.InputError, match="weibull-cure"):
        es.estimate(batch(300, 0.4, 120), es.Quantile(0.1), cure=True, **options)


def test_reports_say_that_the_curve_may_level_off_and_how_to_repeat_that():
    sample = batch(300, 0.4, 120)
    for cure in (None, False):
        estimate = es.estimate(sample, es.Survival(200), "survival", draws=400, cure=cure)
        for result in (estimate, es.forecast(sample, 50, "survival", draws=400, cure=cure)):
            assert ("The curve could level off" in result.to_html()) == (cure is None)
        listed = ", ".join(map(str, estimate.model.options.candidates))
        assert es.estimate(sample, es.Survival(200), listed, draws=400).value == estimate.value


def test_the_note_on_a_plateau_agrees_with_the_data():
    """Meeker's (1987) integrated circuits: 28 of 4,156 failed, and none in the last 777 hours."""
    failures = [0.1, 0.1, 0.15, 0.6, 0.8, 0.8, 1.2, 2.5, 3, 4, 4, 6, 10, 10, 12.5, 20, 20, 43, 43]
    failures += [48, 48, 54, 74, 84, 94, 168, 263, 593]
    sample = es.Sample([*failures, 1370], censored=[0] * 28 + [1], counts=[1] * 28 + [4128])
    notes = es.estimate(sample, es.Survival(5000), "field", draws=4000).notes
    (note,) = (note for note in notes if note.code == "plateau")
    _, least, most, lasting = map(float, re.findall(r"([\d.]+)%", note))
    assert least < 100 * 4128 / 4156 == approx(lasting, abs=0.05)
    assert most == approx(lasting, abs=0.3)
