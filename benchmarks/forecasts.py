"""How often the limits of a forecast miss on simulated fleets, beside the plug-in Poisson's.

    python benchmarks/forecasts.py [--samples 2000] [--draws 20000] [--strategy auto]
    python benchmarks/forecasts.py --speed

A fleet has 24 cohorts of equal size, whose ages are evenly spread up to the age that gives the
wanted number of failures on average. The horizons are a quarter of that age, and the whole of it.
The chance that a limit misses is worked out under the truth, so only the past is simulated.
Finished fleets are kept in the file of --keep, and a second run goes on from there.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from designs import HELD_OUT, LIFE
from scipy import optimize, stats

import estimand as es

COHORTS = (np.arange(24) + 1) / 24
FLEETS = {
    "candidates": [(500, 5), (500, 50), (5000, 15), (100_000, 5), (100_000, 50), (100_000, 500)],
    # A real population has too few values for a share failed of 5 in 100,000.
    "real": [(500, 5), (500, 50), (5000, 50), (100_000, 500)],
}
TRUTHS = {"candidates": list(LIFE.values()), "real": list(HELD_OUT.values())}
HORIZONS = (0.25, 1.0)


def past(truth, units, failures, rng):
    """The sample, the oldest age, and each cohort's age and units still running."""
    size = round(units / COHORTS.size)
    oldest = optimize.brentq(lambda a: size * truth.cdf(a * COHORTS).sum() - failures, 0, 1e9)
    ages = oldest * COHORTS
    failed = rng.binomial(size, truth.cdf(ages))
    lives = truth.ppf((1 - rng.random(failed.sum())) * truth.cdf(ages).repeat(failed))
    counts = np.append(np.ones(lives.size), size - failed)
    running = np.arange(counts.size) >= lives.size
    return es.Sample(np.append(lives, ages), censored=running, counts=counts), oldest, size - failed


def chances(cdf, ages, horizon):
    return (cdf(ages + horizon) - cdf(ages)) / np.maximum(1 - cdf(ages), 1e-300)


def one(kind, units, failures, index, options):
    """For each horizon: the chances that our two limits miss, and that the plug-in's do."""
    rng = np.random.default_rng([units, failures, index])
    truth = TRUTHS[kind][index % len(TRUTHS[kind])]
    sample, oldest, running = past(truth, units, failures, rng)
    found = es.forecast(sample, oldest, step=oldest / 4, rng=index, threads=1, **options)
    try:
        plug_in = found.model.fitted_curve("select")
    except es.NoEstimateError:
        plug_in = None
    rows = []
    for horizon, period in zip(HORIZONS, (found.periods[0], found.periods[-1]), strict=True):
        ages, time = oldest * COHORTS, oldest * horizon
        future = rng.binomial(running, chances(truth.cdf, ages, time), (500, ages.size)).sum(axis=1)
        mean = running @ chances(lambda x: plug_in.cdf(x)[0], ages, time) if plug_in else 0.0
        plain = stats.poisson.ppf([0.025, 0.975], max(mean, 1e-12))
        limits = (period.total_lower, period.total_upper), plain
        rows.append(
            [x for low, high in limits for x in ((future < low).mean(), (future > high).mean())]
        )
    return rows


def study(samples, keep, options):
    done = defaultdict(list)
    for line in keep.read_text().splitlines() if keep.exists() else ():
        *cell, rows = json.loads(line)
        done[tuple(cell)].append(rows)
    cells = [(kind, *fleet) for kind, fleets in FLEETS.items() for fleet in fleets]
    with keep.open("a") as kept:
        for index in range(samples):
            for cell in cells:
                if index == len(done[cell]):
                    done[cell].append(one(*cell, index, options))
                    print(json.dumps([*cell, done[cell][-1]]), file=kept, flush=True)
    print("truth units failures horizon samples | lower, upper (s.e.) | plug-in lower, upper")
    for cell in cells:
        misses = 100 * np.array(done[cell])
        errors = misses.std(axis=0) / np.sqrt(len(misses))
        for horizon, mean, error in zip(HORIZONS, misses.mean(axis=0), errors, strict=True):
            ours = ", ".join(f"{mean[k]:.1f} ({error[k]:.1f})" for k in (0, 1))
            print(*cell, horizon, len(misses), f"| {ours} | {mean[2]:.0f}, {mean[3]:.0f}")


def speed():
    """The CPU time of each command's second run, on 100,000 units that each have a row."""
    rng = np.random.default_rng(0)
    times = np.array([400, 9000, 1]) * np.column_stack(
        [rng.weibull(2, 100_000), rng.weibull(0.9, 100_000), rng.uniform(0.1, 36, 100_000)]
    )
    modes = np.array(["wear", "seal", ""])[times.argmin(axis=1)]
    with tempfile.TemporaryDirectory() as folder:
        table, shipments = Path(folder, "fleet.csv"), Path(folder, "shipments.csv")
        rows = (
            f"{t:.6g},{'F' if m else 'S'},{m}\n"
            for t, m in zip(times.min(axis=1), modes, strict=True)
        )
        table.write_text("Months,State,Mode\n" + "".join(rows))
        returns = rng.poisson(0.1 * np.arange(1, 37), (36, 36)).astype(str)
        lines = [",".join(["2778", *[""] * i, *returns[i, : 36 - i]]) for i in range(36)]
        shipments.write_text("\n".join([",".join(["Shipped", *map(str, range(1, 37))]), *lines]))
        for command in (
            f"estimate {table} --quantile 0.001",
            f"forecast {table} --horizon 6",
            f"forecast {table} --horizon 6 --step 1 --warranty 36",
            f"forecast {table} --horizon 6 --mode Mode",
            f"forecast {shipments} --shipped Shipped --horizon 12 --step 1",
            f"estimate {table} --survival 12 --given 12",
            f"estimate {table} --quantile 0.001 --mode Mode",
            "plan --reliability 0.99997",
        ):
            for _ in range(2):
                before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                words = [sys.executable, "-m", "estimand", *command.split()]
                subprocess.run(words, check=True, capture_output=True)
            used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            print(f"{used:.1f} s  {command.replace(folder + '/', '')}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--draws", type=int)
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--keep", type=Path, default=Path("forecasts.jsonl"))
    parser.add_argument("--speed", action="store_true")
    given = parser.parse_args()
    if given.speed:
        speed()
    else:
        study(given.samples, given.keep, {"draws": given.draws, "strategy": given.strategy})
