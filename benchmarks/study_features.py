"""The coverage study's cells for weights, modes, remaining life, peaks, backgrounds, forecasts and
contrasts."""

import csv
from functools import partial
from pathlib import Path

import designs
import numpy as np
from designs import HELD_OUT, LIFE, LIFETIMES
from scipy import optimize, stats
from study_cell import CANDIDATE, FREE, OTHER, WALD, Cell, Limits, Scenario
from study_samples import one_sample, usual_targets

import estimand as es

_REAL = ("SLID wages", "hpc_data compounds", "StrikeDur dur", "injury durat")
_TRUTHS = {
    CANDIDATE: {name: LIFE[name] for name in ("weibull", "lognormal")},
    OTHER: {name: (HELD_OUT | LIFETIMES)[name] for name in _REAL},
}
_LIFE_TABLE = Path(__file__).parents[1] / "examples" / "life-table.csv"


def survey(truth, units, rng, *, chance, stopped=1.0, censored=False):
    """Each of the units is taken with a chance that depends on its rank, and weighted for it."""
    ranks = rng.random(units)
    chances = chance(ranks, rng)
    is_taken = rng.random(units) < chances
    values = truth.ppf(ranks[is_taken])
    ends = 1.6 * truth.ppf(rng.random(values.size)) if censored else truth.ppf(stopped)
    return {"time": np.minimum(values, ends), "failed": values <= ends, "w": 1 / chances[is_taken]}


def _by_a_covariate(ranks, rng):
    covariate = 0.7 * stats.norm.ppf(ranks) + 0.714 * rng.standard_normal(ranks.size)
    return np.where(covariate < -1, 0.4, 0.04)


_SURVEYS = {
    "unrelated weights": ({"chance": lambda u, rng: rng.lognormal(-3, 0.8, u.size).clip(max=1)},
                          [0.05, 0.5, 0.95]),
    "case-cohort": ({"chance": lambda u, rng: np.where(u <= 0.05, 1, 0.05), "stopped": 0.05},
                    [0.005, 0.02, 0.04]),
    "top tenth oversampled": ({"chance": lambda u, rng: np.where(u > 0.9, 0.5, 0.03)},
                              [0.1, 0.5, 0.98]),
    "chance rises with value": ({"chance": lambda u, rng: 0.01 + 0.15 * u}, [0.05, 0.2, 0.95]),
    "strata, censored": ({"chance": _by_a_covariate, "censored": True}, [0.02, 0.1, 0.5]),
}  # fmt: skip


def weighted(truth, how, shares):
    targets = partial(usual_targets, shares)
    return one_sample(truth, partial(survey, **how), 4000, targets, value="time", weights="w")


def two_modes(truth, units, step, as_intervals=False):
    """The truth is one mode's, and its rival is exponential with the same median."""
    median = float(truth.ppf(0.5))
    step, end = step * median, 2 * median
    targets = [es.Survival(median), es.Survival(end - step)]

    def generate(rng):
        lives = truth.rvs(size=units, random_state=rng), rng.exponential(median / np.log(2), units)
        first = np.minimum(*lives)
        modes = np.where(first > end, "", np.where(lives[0] <= lives[1], "own", "rival"))
        seen = np.minimum(np.ceil(first / step - 1e-9) * step if step else first, end)
        if not as_intervals:
            return {"time": seen, "mode": modes}
        is_running = modes == ""
        lower, upper = np.where(is_running, end, seen - step), np.where(is_running, np.inf, seen)
        return {"lower": lower, "upper": upper, "mode": modes}

    def answer(table, **options):
        found = es.estimate_groups(table, targets, mode="mode", compare=False, **options)
        modes = {None: [], "own": [], "rival": []}
        for outcome in found.estimates:
            modes[outcome.group.keys["mode"]].append(outcome.unwrap())
        return [result for results in modes.values() for result in results]

    own = np.array([1 - truth.cdf(it.x) for it in targets])
    rival = np.array([0.5 ** (it.x / median) for it in targets])
    rows = {"whole": own * rival, "own": own, "rival": rival}
    truths = {
        f"{name} {target}": float(value)
        for name, row in rows.items()
        for target, value in zip(targets, row, strict=True)
    }
    return Scenario(generate, answer, truths)


def remaining(truth, observe, units):
    age, later = (float(it) for it in truth.ppf([0.4, 0.7]))
    failed = float(truth.cdf(age))
    truths = {
        es.Survival(later - age, given=age): (1 - truth.cdf(later)) / (1 - failed),
        es.Quantile(0.1, given=age): truth.ppf(failed + 0.1 * (1 - failed)) - age,
        es.Quantile(0.5, given=age): truth.ppf(failed + 0.5 * (1 - failed)) - age,
    }
    return Scenario(
        partial(observe, truth, units),
        lambda sample, **options: es.estimate(sample, [*truths], **options),
        {str(target): float(value) for target, value in truths.items()},
        (FREE,),
    )


def peaks(truth, share, **fixed):
    """Thirty years of values, of which about 100 exceed the threshold at this share."""
    threshold, a_year = float(truth.ppf(share)), 100 / (1 - share) / 30
    targets = [es.ReturnLevel(period) for period in (2, 100, 1000)]
    # A real population has no level that is rarer than its largest value.
    if isinstance(truth, designs.RealData):
        targets = [it for it in targets if it.period * a_year < truth.values.size]

    def generate(rng):
        return truth.rvs(size=rng.poisson(30 * a_year), random_state=rng)

    def answer(values, **options):
        return es.estimate(values, targets, threshold=threshold, years=30, **fixed, **options)

    truths = {str(it): float(truth.ppf(1 - 1 / (it.period * a_year))) for it in targets}
    return Scenario(generate, answer, truths, (FREE,))


def with_background(excess, mean_age):
    """Trials of the same 200 men, followed for 3 to 5 years."""
    rows = [
        it for it in csv.DictReader(_LIFE_TABLE.read_text().splitlines()) if it["sex"] == "male"
    ]
    table = {name: [float(row[name]) for row in rows] for name in ("age", "rate")}
    ages, totals = np.append(table["age"], 300), np.append(0, np.cumsum(table["rate"]))
    totals[-1] += 190 * table["rate"][-1]
    age = stats.norm.ppf((np.arange(200) + 0.5) / 200, mean_age, 8).clip(30, 100).round()
    so_far, years = np.interp(age, ages, totals), np.linspace(0, 40, 801)
    curve = np.exp(so_far - np.interp(age + years[:, None], ages, totals)).mean(axis=1)
    curve *= 1 - excess.cdf(years)
    truths = {
        es.Survival(1): curve[20],
        es.Survival(3): curve[60],
        es.Survival(15): curve[300],
        es.RestrictedMean(40): np.trapezoid(curve, years),
    }

    def generate(rng):
        death = np.interp(so_far + rng.exponential(size=200), totals, ages) - age
        death, end = np.minimum(death, excess.rvs(200, random_state=rng)), rng.uniform(3, 5, 200)
        sample = es.Sample(np.minimum(death, end), event=death < end)
        return es.with_background(sample, table, age=age, unit="years")

    def answer(sample, **options):
        return es.estimate(sample, [*truths], "survival", **options)

    return Scenario(generate, answer, {str(key): float(it) for key, it in truths.items()})


_COHORTS = (np.arange(24) + 1) / 24
_WINDOWS = {"in warranty": (0.25, 1.0), "short": (0.25, np.inf), "long": (1.0, np.inf)}
"""The horizon and the warranty, as multiples of the oldest age."""


def forecasts(truths, units, failures):
    """A fleet has 24 equal cohorts and one of the truths. An answer is less what then fails."""
    size = round(units / _COHORTS.size)
    # Under ties the root is at a jump. A cohort must be past it, and not a rounding error short.
    oldest_ages = [
        (1 + 1e-6)
        * optimize.brentq(lambda age, it=it: size * it.cdf(age * _COHORTS).sum() - failures, 0, 1e9)
        for it in truths
    ]

    def chances(cdf, ages, window):
        horizon, warranty = ages[-1] * np.array(window)
        ends = np.minimum(ages + horizon, warranty)
        return (cdf(ends) - cdf(ages)) / np.maximum(1 - cdf(ages), 1e-300)

    def generate(rng):
        index = rng.integers(len(truths))
        truth, ages = truths[index], oldest_ages[index] * _COHORTS
        failed = rng.binomial(size, truth.cdf(ages))
        lives = truth.ppf((1 - rng.random(failed.sum())) * truth.cdf(ages).repeat(failed))
        counts = np.append(np.ones(lives.size), size - failed)
        running = np.arange(counts.size) >= lives.size
        to_come = [
            rng.binomial(size - failed, chances(truth.cdf, ages, it)).sum()
            for it in _WINDOWS.values()
        ]
        sample = es.Sample(np.append(lives, ages), censored=running, counts=counts)
        return sample, ages, size - failed, to_come

    def plug_in(sample, ages, running, window):
        best = es.estimate(sample, es.Cdf(ages[-1]), strategy="select", interval="wald")
        curve = best.model.fitted_curve("select")
        mean = running @ chances(lambda x: curve.cdf(x)[0], ages, window)
        return Limits(mean, *stats.poisson.ppf([0.025, 0.975], max(mean, 1e-12)))

    def forecast(sample, ages, window, options):
        horizon, warranty = ages[-1] * np.array(window)
        found = es.forecast(
            sample, horizon, warranty=warranty if window[1] == 1 else None, **options
        )
        return Limits(found.value, found.lower, found.upper, not found.beyond_data)

    def answer(fleet, **options):
        sample, ages, running, to_come = fleet
        found = [
            plug_in(sample, ages, running, window) if "interval" in options
            else forecast(sample, ages, window, options)
            for window in _WINDOWS.values()
        ]  # fmt: skip
        pairs = zip(found, to_come, strict=True)
        return [Limits(*np.subtract(it[:3], count), it.is_claimed) for it, count in pairs]

    return Scenario(generate, answer, dict.fromkeys(_WINDOWS, 0.0), (WALD,))


def two_groups(first, second, observe, units, target):
    values = [designs.true_value(truth, target) for truth in (first, second)]
    truths = {"difference": values[0] - values[1], "ratio": values[0] / values[1]}

    def answer(samples, **options):
        pair = [es.estimate(sample, target, **options) for sample in samples]
        return [es.contrast(*pair, kind) for kind in truths]

    return Scenario(
        lambda rng: [observe(it, units, rng) for it in (first, second)], answer, truths, (WALD,)
    )


_CROSSED = {
    **{("weights", name): partial(weighted, how=how, shares=shares)
       for name, (how, shares) in _SURVEYS.items()},
    ("modes", "exact, 100"): partial(two_modes, units=100, step=0),
    ("modes", "inspected, 1,000"): partial(two_modes, units=1000, step=0.5, as_intervals=True),
    ("modes", "whole periods, 1,000"): partial(two_modes, units=1000, step=0.25),
    ("given", "random censoring, 100"): partial(
        remaining, observe=designs.randomly_censored, units=100),
    ("given", "late entry, 300"): partial(remaining, observe=designs.late_entry, units=300),
}  # fmt: skip
_EXCESS = {
    "weibull": (stats.weibull_min(1.2, scale=3), 66),
    "lognormal, old patients": (stats.lognorm(1.3, scale=8), 80),
    "exponential, old patients": (stats.expon(scale=60), 78),
    "weibull-cure": (designs.Cured(stats.weibull_min(1.3, scale=1.5), 0.4), 66),
}
_FLEETS = {
    (CANDIDATE, "life"): (LIFE, [(500, 5), (500, 50), (5000, 15), (100_000, 5), (100_000, 500)]),
    # A real population has too few values for a share failed of 5 in 100,000.
    (OTHER, "real"): (HELD_OUT | LIFETIMES, [(500, 5), (500, 50), (5000, 50), (100_000, 500)]),
}
_PAIRS = {
    "complete, 20": (designs.complete, 20, es.Quantile(0.1)),
    "random censoring, 60": (designs.randomly_censored, 60, es.Quantile(0.5)),
    "stopped at 6, 100": (partial(designs.stopped, at=6), 100, es.RestrictedMean(30)),
}
_PARETO = {f"gpd, shape {it:g}": stats.genpareto(it, 50, 10) for it in (-0.2, 0, 0.2, 0.4)}
CELLS = [
    *(Cell(feature, kind, name, design, partial(make, truth))
      for (feature, design), make in _CROSSED.items()
      for kind, truths in _TRUTHS.items() for name, truth in truths.items()),
    *(Cell("threshold", CANDIDATE, name, "100 peaks", partial(peaks, truth, 0.0))
      for name, truth in _PARETO.items()),
    *(Cell("threshold", OTHER, name, "100 peaks", partial(peaks, truth, 0.8))
      for name, truth in _TRUTHS[OTHER].items()),
    *(Cell("background", CANDIDATE, name, "trial, 200", partial(with_background, *truth))
      for name, truth in _EXCESS.items()),
    *(Cell("background", OTHER, name, "trial, 200",
           lambda it=it: with_background(designs.Rescaled(it, median=3), 66))
      for name, it in LIFETIMES.items()),
    *(Cell("forecast", kind, name, f"{units:,} units, {failures} failed",
           partial(forecasts, [*truths.values()], units, failures))
      for (kind, name), (truths, fleets) in _FLEETS.items() for units, failures in fleets),
    *(Cell("contrast", CANDIDATE, f"{name} and weibull", design,
           partial(two_groups, LIFE[name], LIFE["weibull"], *how))
      for design, how in _PAIRS.items() for name in ("weibull", "loglogistic")),
]  # fmt: skip
