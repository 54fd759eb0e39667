"""The truths and ways of observing them that the coverage study draws from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import integrate, optimize, stats

import estimand as es


class LognormalMixture:
    def __init__(self, proportion, first, second):
        self.proportion, self.parts = proportion, (first, second)

    def cdf(self, x):
        return self.proportion * self.parts[0].cdf(x) + (1 - self.proportion) * self.parts[1].cdf(x)

    def ppf(self, p):
        return optimize.brentq(lambda x: self.cdf(x) - p, 1e-9, 1e9, xtol=1e-13)

    def rvs(self, size, random_state):
        first, second = (part.rvs(size=size, random_state=random_state) for part in self.parts)
        return np.where(random_state.random(size) < self.proportion, first, second)


LIFE = {
    "weibull": stats.weibull_min(1.5, scale=10),
    "gamma": stats.gamma(2, scale=5),
    "lognormal": stats.lognorm(0.8, scale=8),
    "loglogistic": stats.fisk(2.5, scale=8),
}
SSD = {
    "weibull": stats.weibull_min(0.9, scale=20),
    "gamma": stats.gamma(0.8, scale=25),
    "lognormal": stats.lognorm(1.3, scale=12),
    "loglogistic": stats.fisk(1.4, scale=12),
    "loggumbel": stats.invweibull(0.9, scale=7),
    "lognormal-mixture": LognormalMixture(
        0.3, stats.lognorm(0.6, scale=2.5), stats.lognorm(0.8, scale=25)
    ),
}
SURVIVAL = {
    "weibull": stats.weibull_min(1.2, scale=8),
    "gamma": stats.gamma(1.4, scale=5.5),
    "lognormal": stats.lognorm(1.2, scale=6.5),
    "loglogistic": stats.fisk(1.4, scale=6.3),
    "exponential": stats.expon(scale=9),
    "gompertz": stats.gompertz(0.08 / 0.15, scale=1 / 0.15),
    "gengamma": stats.gengamma(4, 0.5, scale=0.45),
}
EXTREMES = {
    "gumbel": stats.gumbel_r(100, 25),
    "gev, heavy": stats.genextreme(-0.2, 100, 25),
    "gev, bounded": stats.genextreme(0.15, 100, 25),
    "lognormal": stats.lognorm(0.35, scale=110),
    "gamma": stats.gamma(10, scale=11),
}
REAL = {
    "normal": stats.norm(0, 3),
    "logistic": stats.logistic(0, 2),
    "gumbel": stats.gumbel_r(-1, 2),
}
DISCRETE = {
    "poisson, mean 4": stats.poisson(4),
    "poisson, mean 40": stats.poisson(40),
    "negbinom, size 2": stats.nbinom(2, 2 / 6),
    "negbinom, size 0.5": stats.nbinom(0.5, 0.5 / 8.5),
}


def complete(truth, n, rng):
    return es.Sample(truth.rvs(size=n, random_state=rng))


def stopped(truth, n, rng, *, at=None, share=None):
    values, end = truth.rvs(size=n, random_state=rng), at or truth.ppf(share)
    return es.Sample(np.minimum(values, end), censored=values > end)


def randomly_censored(truth, n, rng):
    """About a third of the units leave first."""
    values, ends = truth.rvs(size=(2, n), random_state=rng) * [[1], [1.6]]
    return es.Sample(np.minimum(values, ends), censored=values > ends)


def nondetects(truth, n, rng):
    """Two laboratories, which miss the lowest 10% and 30%."""
    values = truth.rvs(size=n, random_state=rng)
    limits = rng.choice([truth.ppf(0.1), truth.ppf(0.3)], n)
    return es.Sample(np.maximum(values, limits), nondetect=values <= limits)


def inspected(truth, n, rng):
    times = np.concatenate(([0], truth.ppf([0.1, 0.25, 0.4, 0.6, 0.8]), [np.inf]))
    after = np.searchsorted(times, truth.rvs(size=n, random_state=rng))
    return es.Sample.from_intervals(times[after - 1], times[after])


def own_visits(truth, n, rng):
    """Each unit has six visits at random times."""
    visits = rng.exponential(truth.ppf(0.5) / 3, (n, 6)).cumsum(axis=1)
    times = np.column_stack((np.zeros(n), visits, np.full(n, np.inf)))
    after = (times < truth.rvs(size=n, random_state=rng)[:, None]).sum(axis=1)
    return es.Sample.from_intervals(times[range(n), after - 1], times[range(n), after])


def seen_once(truth, n, rng):
    values, times = truth.rvs(size=(2, n), random_state=rng)
    failed = values <= times
    return es.Sample.from_intervals(
        np.where(failed, np.nan, times), np.where(failed, times, np.nan)
    )


def late_entry(truth, n, rng):
    """Units enter up to the median, and are followed for twice that time."""
    median = truth.ppf(0.5)
    entry = rng.uniform(0, median, n)
    values, ends = truth.isf(truth.sf(entry) * rng.random(n)), entry + 2 * median
    return es.Sample(np.minimum(values, ends), censored=values > ends, entry=entry)


def fleet(truth, n, rng):
    """Units of every age, of which about 15 have failed."""
    ages = truth.ppf(45 / n) * rng.random(n)
    values = truth.ppf(rng.random(n))
    return es.Sample(np.minimum(values, ages), censored=values > ages)


def true_value(truth, target):
    if isinstance(target, es.Quantile | es.ReturnLevel):
        return float(truth.ppf(target.p))
    if isinstance(target, es.Survival):
        return float(truth.sf(target.x))
    if isinstance(target, es.RestrictedMean):
        return integrate.quad(truth.sf, 0, target.horizon)[0]
    return float(truth.mean())


@dataclass(frozen=True)
class Design:
    name: str
    observe: Callable
    n: int
    target: object
    truths: dict
    families: str = "life"


def _ssd(n, observe, label=""):
    return Design(f"ssd: n = {n}{label}, HC5", observe, n, es.Quantile(0.05), SSD, "ssd")


CORE = [
    Design("n = 10, 5% quantile", complete, 10, es.Quantile(0.05), LIFE),
    Design("n = 28, 5% quantile", complete, 28, es.Quantile(0.05), LIFE),
    Design("n = 50, 99% quantile", complete, 50, es.Quantile(0.99), LIFE),
    Design(
        "n = 50 stopped at 10%, 1% quantile",
        partial(stopped, share=0.1),
        50,
        es.Quantile(0.01),
        LIFE,
    ),
    Design("n = 30, random censoring, 90% quantile", randomly_censored, 30, es.Quantile(0.9), LIFE),
]
PRESETS = [
    _ssd(8, complete),
    _ssd(28, complete),
    _ssd(8, nondetects, " with non-detects"),
    _ssd(28, nondetects, " with non-detects"),
    Design(
        "survival: n = 300 stopped at 3, mean to 30",
        partial(stopped, at=3),
        300,
        es.RestrictedMean(30),
        SURVIVAL,
        "survival",
    ),
    Design(
        "extremes: n = 40, 100-year level", complete, 40, es.ReturnLevel(100), EXTREMES, "extremes"
    ),
    Design("real: n = 20, 5% quantile", complete, 20, es.Quantile(0.05), REAL, "real"),
    Design("real: n = 20, mean", complete, 20, es.Mean(), REAL, "real"),
    Design("discrete: n = 30, 95% quantile", complete, 30, es.Quantile(0.95), DISCRETE, "discrete"),
    Design("discrete: n = 30, mean", complete, 30, es.Mean(), DISCRETE, "discrete"),
]
OTHERS = [
    Design("n = 20, mean", complete, 20, es.Mean(), LIFE),
    Design("n = 30, random censoring, survival at 3", randomly_censored, 30, es.Survival(3), LIFE),
    Design("n = 40, five inspections, 10% quantile", inspected, 40, es.Quantile(0.1), LIFE),
    Design("n = 40, own visits, 10% quantile", own_visits, 40, es.Quantile(0.1), LIFE),
    Design("n = 80, each seen once, 25% quantile", seen_once, 80, es.Quantile(0.25), LIFE),
    Design("n = 40, late entry, 10% quantile", late_entry, 40, es.Quantile(0.1), LIFE),
    Design("n = 20,000, about 15 failures, 1% quantile", fleet, 20_000, es.Quantile(0.01), LIFE),
    Design("n = 200 (the envelope), 1% quantile", complete, 200, es.Quantile(0.01), LIFE),
    Design(
        "survival: n = 30, random censoring, mean to 40",
        randomly_censored,
        30,
        es.RestrictedMean(40),
        SURVIVAL,
        "survival",
    ),
]
