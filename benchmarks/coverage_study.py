"""The default's estimates and 95% limits on samples from known truths.

    python benchmarks/coverage_study.py FOLDER [GROUP ...] [--samples N] [--draws N] [--workers N]

FOLDER gets a file for each truth and design, so a stopped run resumes, and a run with more samples
extends it. benchmarks/coverage_page.py makes the manual's table and figure from it.
"""

import argparse
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import designs
import numpy as np

import estimand as es

WITHIN, EDGE, BEYOND, BINNED, MEAN = KINDS = ("within", "edge", "beyond", "binned", "mean")
GROUPS = {"candidate": designs.LIFE, "held-out": designs.HELD_OUT, "tuning": designs.TUNING}


class Design(NamedTuple):
    data: str
    observe: Callable
    n: int
    kinds: dict
    """By a quantile's probability, or None for the mean. A target is at the edge if one to five
    observed values are expected beyond it, and beyond the data if fewer."""

    @property
    def targets(self):
        return [es.Quantile(p) if p else es.Mean() for p in self.kinds]

    def population(self, truth):
        return designs.Recorded(truth) if self.data == "rounded" else truth


def kinds(within=(), edge=(), beyond=(), binned=(), mean=MEAN):
    places = {WITHIN: within, EDGE: edge, BEYOND: beyond, BINNED: binned}
    return {p: kind for kind, shares in places.items() for p in shares} | {None: mean}


DESIGNS = [
    Design("complete", designs.complete, 10, kinds([0.5], [0.1, 0.9], [0.05, 0.95])),
    Design("complete", designs.complete, 28, kinds([0.5], [0.05, 0.95], [0.01, 0.99])),
    Design("complete", designs.complete, 100, kinds([0.1, 0.9], [0.02, 0.98], [0.005, 0.995])),
    Design("complete", designs.complete, 1000, kinds([0.05, 0.5, 0.95], [0.003, 0.997])),
    Design("non-detects", designs.three_limits, 40, kinds([0.5], [0.95], [0.05])),
    Design("non-detects", designs.three_limits, 300, kinds([0.5, 0.95], [0.99], [0.05])),
    Design("random censoring", designs.randomly_censored, 70, kinds([0.25, 0.5], [0.05, 0.9])),
    Design("stopped at 20%", partial(designs.stopped, share=0.2), 200,
           kinds([0.1], [0.01], [0.5], mean=BEYOND)),
    Design("eight bins", designs.binned, 200, kinds(binned=[0.1, 0.5, 0.9], mean=BINNED)),
    Design("late entry", designs.late_entry, 100, kinds([0.25, 0.5], [0.05], [0.97], mean=BEYOND)),
    Design("rounded", designs.complete, 100, kinds([0.1, 0.5], [0.02, 0.98])),
]  # fmt: skip


def file_of(folder, name, design):
    return folder / f"{name}, {design.data}, {design.n}.npy".replace(" ", "_")


def sample_of(name, design, population, index):
    rng = np.random.default_rng([zlib.crc32(f"{name} {design.data} {design.n}".encode()), index])
    return design.observe(population, design.n, rng)


def answers(sample, targets, **options):
    """For each target: the estimate, its limits, and the estimate of the best family alone."""
    try:
        results = es.estimate(sample, targets, threads=1, **options)
    except es.NoEstimateError:
        if len(targets) == 1:
            return [[np.nan] * 4]
        return [answers(sample, [target], **options)[0] for target in targets]
    return [
        [r.value, r.lower, r.upper, max(r.candidates, key=lambda fit: fit.weight).value]
        for r in results
    ]


def run(folder, samples, options, cell):
    name, truth, design = cell
    path, population = file_of(folder, name, design), design.population(truth)
    rows = list(np.load(path)) if path.exists() else []
    rows += [
        answers(sample_of(name, design, population, index), design.targets, rng=index, **options)
        for index in range(len(rows), samples)
    ]
    np.save(path, rows)
    return path.stem


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("groups", nargs="*", default=["candidate", "held-out"])
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--draws", type=int)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    options = {"draws": arguments.draws} if arguments.draws else {}
    cells = [
        (name, truth, design)
        for group in arguments.groups
        for name, truth in GROUPS[group].items()
        for design in DESIGNS
    ]
    with ProcessPoolExecutor(arguments.workers) as pool:
        work = partial(run, arguments.folder, arguments.samples, options)
        for count, name in enumerate(pool.map(work, cells), 1):
            print(f"{count}/{len(cells)} {name}", flush=True)


if __name__ == "__main__":
    main()
