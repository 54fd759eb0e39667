import json
import math

import numpy as np
import pytest
from scipy import integrate, stats

import estimand as es
from estimand.assessment.truths import populations_like
from estimand.cli import run
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import options_from

B10 = es.Quantile(0.1)


def populations(sample, target, families):
    return populations_like(SampleModel(sample, options_from(families)), target)


def test_the_exponential_mean_has_its_exact_error_and_coverage():
    x = stats.expon.ppf((np.arange(5) + 0.5) / 5)
    result = es.assess(x, es.Mean(), "exponential", samples=1500, executor=None)
    rows = {row["strategy"]: row for row in result.rows if row["candidate"]}
    assert rows["average"]["value"] == pytest.approx(x.mean())
    assert rows["average"]["rmse"] == pytest.approx(x.mean() / math.sqrt(5), rel=0.08)
    wald_misses = stats.gamma(5, scale=1 / 5).cdf(math.exp(-1.96 / math.sqrt(5)))
    for strategy, rate in (("average", 0.025), ("select, Wald", wald_misses)):
        missed = round(1500 * rows[strategy]["missed_upper"])
        assert stats.binomtest(missed, 1500, rate).pvalue > 1e-3


@pytest.mark.parametrize("families", ["weibull", "normal", "negbinom"])
@pytest.mark.parametrize(
    "target", [B10, es.Quantile(0.95), es.Cdf(3), es.Survival(20), es.Mean(), es.RestrictedMean(25)]
)
def test_each_truth_is_that_of_the_population_that_is_drawn(families, target):
    x = np.ceil(stats.weibull_min.rvs(2, scale=12, size=5000, random_state=1))
    rng = np.random.default_rng(0)
    for population in populations(es.Sample(x), target, families):
        samples = [population.sample(rng) for _ in range(8)]
        assert {sample.n for sample in samples} == {5000}
        drawn = np.concatenate([s.lower.repeat(s.counts.astype(int)) for s in samples])
        value = population.value(target)
        if isinstance(target, es.Quantile):
            assert np.mean(drawn < value) - 0.006 < target.p < np.mean(drawn <= value) + 0.006
            continue
        worth = {es.Cdf: drawn <= 3, es.Survival: drawn > 20, es.Mean: drawn}
        worth = worth.get(type(target), np.minimum(drawn, 25))
        assert abs(worth.mean() - value) < 4 * stats.sem(worth)


def test_drawn_units_keep_their_entry_and_censoring():
    rng = np.random.default_rng(0)
    entry = np.repeat([1.0, 2.0], [30, 50])
    x = entry + rng.exponential(2, 80)
    sample = es.Sample(np.minimum(x, 4), censored=x > 4, entry=entry)
    fitted, stretched = populations(sample, es.Quantile(0.9), "exponential")
    for population in (fitted, stretched):
        drawn = population.sample(rng)
        assert [drawn.counts[np.isclose(drawn.entry, e)].sum() for e in (1, 2)] == [30, 50]
        assert drawn.lower[drawn.right] == pytest.approx(4)
    rate = es.fit(sample, "exponential").params["rate"]
    running = [fitted.sample(rng).tally["right"] for _ in range(300)]
    assert abs(np.mean(running) - np.exp(-rate * (4 - entry)).sum()) < 4 * stats.sem(running)


def test_a_discounted_mean_of_the_stretched_truth(fans):
    target = es.RestrictedMean(30_000, discount=0.05, per=8760)
    *_, stretched = populations(fans, target, "weibull")

    def worth(t):
        return stretched.value(es.Survival(t)) * 1.05 ** (-t / 8760)

    area = integrate.quad(worth, 0, 30_000, points=[stretched.stretch.kink])[0]
    assert stretched.value(target) == pytest.approx(area, rel=1e-6)


def test_the_command(fans, fans_file, capsys):
    arguments = ["assess", str(fans_file), "--quantile=0.1", "--samples=40", "--side=lower"]
    assert run([*arguments, "--json"]) == 0
    (printed,) = json.loads(capsys.readouterr().out)["results"]
    result = es.assess(fans, B10, side="lower", samples=40, executor=None)
    assert printed == {"group": None} | result.to_dict()
    assert len({row["truth"] for row in result.rows}) == 5
    assert all(row["missed_upper"] == 0 for row in result.rows)
    assert " ".join(repr(result).split()).endswith(result.advice)


def test_data_with_no_fit_are_refused():
    with pytest.raises(es.NoEstimateError):
        es.assess(es.Sample([5, 6, 7], censored=[1, 1, 1]), B10)


def test_units_with_their_own_visits_are_drawn_above_zero():
    sample = es.Sample.from_intervals([0, 0, 1, 2, 2.5, 4, 6], [3, 5, 4, 7, 3.5, 9, np.inf])
    rng = np.random.default_rng(0)
    for population in populations(sample, B10, "weibull"):
        assert min(population.sample(rng).lower.min() for _ in range(20)) == 0


def test_truths_far_from_zero_are_shown_apart():
    times = 1.7e9 + np.random.default_rng(1).normal(0, 100, 25)
    found = es.assess(times, es.Quantile(0.1), ["normal"], samples=20, executor=None)
    shown = [float(line.split()[-1]) for line in repr(found).splitlines() if "Truth:" in line]
    assert shown == pytest.approx([*dict.fromkeys(row["value"] for row in found.rows)], abs=1)
