"""Two checks beside the coverage study: of its cheap test, and of contrasts between groups.

python benchmarks/coverage_checks.py [agreement] [contrast]
"""

import argparse
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import designs
import numpy as np
from cells import CORE

import estimand as es
from estimand.assessment.trial import Trial
from estimand.inference.options import options_from


def generator(*names):
    """Each cell has its own stream, fixed by its name."""
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


def agreement_cell(index, samples, name):
    """The shipped interval beside the cheap test."""
    design = CORE[index]
    truth, target, rng = design.truths[name], design.target, generator(design.name, name)
    value, rows = designs.true_value(truth, target), []
    for _ in range(samples):
        sample = design.observe(truth, design.n, rng)
        trial = Trial(sample, options_from(rng=rng, threads=1), target, value)
        options = {"strategy": "average", "rng": trial.options.seed, "threads": 1}
        try:
            shipped, alone = (es.estimate(sample, target, f, **options) for f in ("life", [name]))
            same_draws = es.estimate(sample, target, draws=199, **options)
        except es.NoEstimateError:
            continue
        cheap = trial.verdict("average")[1:]
        agree = [(r.lower > value, r.upper < value) == cheap for r in (shipped, same_draws)]
        with np.errstate(divide="ignore", invalid="ignore"):
            widths = [np.log(np.divide(r.upper, r.lower)) for r in (shipped, alone)]
            rows.append(
                (*agree, any(cheap), 1.0 if widths[0] == widths[1] else widths[0] / widths[1])
            )
    return np.array(rows)


def agreement(pool, samples):
    print("| Design | Samples | Cheap test misses | Interval agrees | On the same 199 draws "
          f"| Median width: {', '.join(designs.LIFE)} |\n|---|---|---|---|---|---|")  # fmt: skip
    for index, design in enumerate(CORE):
        cells = list(pool.map(partial(agreement_cell, index, samples), design.truths))
        agree, same, missed = np.vstack(cells)[:, :3].sum(axis=0).astype(int)
        widths = ", ".join(f"{np.median(cell[:, 3]):.2f}" for cell in cells)
        print(
            f"| {design.name} | {sum(map(len, cells))} | {missed} | {agree} | {same} | {widths} |",
            flush=True,
        )


CONTRASTS = [
    ("n = 20 each, 10% quantile", designs.complete, 20, es.Quantile(0.1), "average"),
    ("n = 60 each, median by auto", designs.randomly_censored, 60, es.Quantile(0.5), "auto"),
    (
        "n = 100 each stopped at 6, mean to 30",
        partial(designs.stopped, at=6),
        100,
        es.RestrictedMean(30),
        "auto",
    ),
]


def contrast_cell(index, samples, names):
    label, observe, n, target, strategy = CONTRASTS[index]
    truths, rng = [designs.LIFE[name] for name in names], generator(label, names)
    first, second = (designs.true_value(truth, target) for truth in truths)
    missed = []
    for _ in range(samples):
        options = {
            "strategy": strategy,
            "draws": 199,
            "rng": int(rng.integers(2**32)),
            "threads": 1,
        }
        pair = [es.estimate(observe(truth, n, rng), target, **options) for truth in truths]
        for kind, value in (("difference", first - second), ("ratio", first / second)):
            result = es.contrast(*pair, kind)
            missed.append((result.lower > value, result.upper < value))
    return 100 * np.array(missed).reshape(-1, 2, 2).mean(axis=0).max(axis=1)


def contrast(pool, samples):
    pairs = [("weibull", "weibull"), ("loglogistic", "weibull")]
    print("| Design | Difference: worst | Ratio: worst |\n|---|---|---|")
    for index, (label, *_) in enumerate(CONTRASTS):
        rates = np.max(list(pool.map(partial(contrast_cell, index, samples), pairs)), axis=0)
        print(f"| {label} | {rates[0]:.1f} | {rates[1]:.1f} |", flush=True)


STUDIES = {"agreement": (agreement, 25), "contrast": (contrast, 1500)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=", ".join(STUDIES))
    parser.add_argument("--samples", type=int, help="samples a cell, in place of the study's own")
    arguments = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for name in arguments.studies or STUDIES:
            study, samples = STUDIES[name]
            print(f"\n## {name}: {arguments.samples or samples:,} samples a truth\n", flush=True)
            start = time.perf_counter()
            study(pool, arguments.samples or samples)
            print(f"\n{time.perf_counter() - start:.0f} s", flush=True)
