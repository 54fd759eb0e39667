"""The time and memory of the nonparametric limits at a million rows.

python benchmarks/nonparametric.py
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from estimand.data.sample import Sample
from estimand.nonparametric import Nonparametric
from estimand.targets import Quantile, RestrictedMean

ALPHA = 0.025


# Designs. Each draws on the scale of F, where every truth is uniform, and maps by its quantile.


def complete(rng, n, ppf):
    return Sample(ppf(rng.random(n)))


def right_censored(rng, n, ppf):
    life, stop = rng.random(n), np.minimum(rng.uniform(0, 1.5, n), 0.98)
    return Sample(ppf(np.minimum(life, stop)), event=life <= stop)


def nondetects(rng, n, ppf):
    value, limit = rng.random(n), rng.choice([0.05, 0.3, 0.6], n)
    return Sample(ppf(np.maximum(value, limit)), nondetect=value < limit)


def one_schedule(rng, n, ppf):
    visits = np.array([0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])
    found, last_visit = visits.searchsorted(rng.random(n)), rng.integers(2, 12, n).clip(max=6)
    lost, times = found > last_visit, ppf(visits)
    return Sample.from_intervals(
        times[np.where(lost, last_visit, found - 1)], np.where(lost, np.inf, times[found])
    )


def entries_and_lives(rng, n):
    """Three units in ten are watched from new."""
    entry = np.where(rng.random(n) < 0.3, 0, rng.uniform(0, 0.7, n))
    return entry, rng.uniform(entry, 1)


def truncated(rng, n, ppf):
    entry, life = entries_and_lives(rng, n)
    stop = np.minimum(entry + rng.uniform(0, 1.5, n), 0.98)
    return Sample(ppf(np.minimum(life, stop)), event=life <= stop, entry=ppf(entry))


def own_visits(rng, n, ppf, late=False):
    entry, life = entries_and_lives(rng, n) if late else (np.zeros(n), rng.random(n))
    gap, phase = rng.uniform(0.05, 0.3, n), rng.random(n)
    found = entry + (np.ceil((life - entry) / gap - phase) + phase) * gap
    return Sample.from_intervals(
        ppf(np.maximum(found - gap, entry)), ppf(np.minimum(found, 1)), entry=ppf(entry)
    )


def current_status(rng, n, ppf):
    visit = rng.random(n)
    failed, when = rng.random(n) <= visit, ppf(visit)
    return Sample.from_intervals(np.where(failed, 0, when), np.where(failed, when, np.inf))


def doubly_censored(rng, n, ppf):
    value, low, high = rng.random(n), rng.uniform(0, 0.4, n), rng.uniform(0.6, 1, n)
    seen = ppf(np.clip(value, low, high))
    return Sample(seen, nondetect=value < low, censored=value > high)


TABLES = {
    "complete": complete,
    "right-censored": right_censored,
    "non-detects": nondetects,
    "one schedule": one_schedule,
    "late entry": truncated,
}
OVERLAPPING = {
    "own visits": own_visits,
    "own visits, late entry": partial(own_visits, late=True),
    "current status": current_status,
    "doubly censored": doubly_censored,
}


def cost(design):
    sample = design(np.random.default_rng(0), 1_000_000, lambda p: np.asarray(p) ** 2)
    seconds = []
    for target in Quantile(0.5), RestrictedMean(0.8):
        began = time.process_time()
        fit = Nonparametric(sample)
        fit.limits(target, ALPHA), fit.notes(target)
        seconds.append(time.process_time() - began)
    return *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scale():
    print("| A million rows | Median, s | Restricted mean, s | Peak of the process, MB |")
    for name, design in (TABLES | OVERLAPPING).items():
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for a peak of its own
            print(
                "| {} | {:.2f} | {:.2f} | {:.0f} |".format(
                    name, *fresh.submit(cost, design).result()
                )
            )


if __name__ == "__main__":
    scale()
