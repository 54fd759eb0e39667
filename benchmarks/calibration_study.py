"""How often each 95% limit misses where a candidate is true, under every preset. 2.5% is right.

    python benchmarks/calibration_study.py FOLDER [--only TEXT] [--samples N] [--workers N]

FOLDER holds a checkpoint for each cell, so a stopped run resumes, and in the end cells.csv.
"""

import argparse
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from cells import CANDIDATES
from designs import true_value

import estimand as es
from estimand.assessment.trial import Trial
from estimand.inference.options import options_from

CURVES = 999
METHODS = {
    "flexible": partial(Trial.verdict, asked="auto"),
    "average": partial(Trial.verdict, asked="average"),
    "wald": partial(Trial.uncalibrated, interval="wald"),
}


def trial(design, truth, value, options, rng):
    sample = design.observe(truth, design.n, rng)
    return Trial(sample, replace(options, seed=int(rng.integers(2**53))), design.target, value)


def run_cell(folder, samples, cell):
    design, name = cell
    truth = design.truths[name]
    value, seed = true_value(truth, design.target), zlib.crc32(f"{design.name} {name}".encode())
    options = options_from(design.families, threads=1, draws=CURVES)
    study = es.risk.simulate(
        partial(trial, design, truth, value, options), value, None, METHODS, samples, seed,
        checkpoint=folder / f"{seed:08x}-{samples}.jsonl",
    )  # fmt: skip
    row = {"preset": design.families, "design": design.name, "truth": name}
    for result in study.rows:
        method = result["estimator"]
        row[method] = round(100 * max(result["missed_lower"], result["missed_upper"]), 2)
        row[f"{method}_failures"] = result["failures"]
    print(*row.values(), sep=" | ", flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="only the cells whose name holds this")
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    cells = [(design, name) for design in CANDIDATES for name in design.truths]
    cells = [cell for cell in cells if arguments.only in f"{cell[0].name} {cell[1]}"]
    with ProcessPoolExecutor(arguments.workers) as pool:
        rows = pd.DataFrame(pool.map(partial(run_cell, arguments.folder, arguments.samples), cells))
    rows.to_csv(arguments.folder / "cells.csv", index=False)
    print("\n| Preset | Cells | Flexible | `average` | Select, then Wald |\n" + "|---" * 5 + "|")
    for preset, part in rows.groupby("preset", sort=False):
        rates = (f"{part[method].median():.1f} / {part[method].max():.1f}" for method in METHODS)
        print(f"| `{preset}` | {len(part)} | {' | '.join(rates)} |")


if __name__ == "__main__":
    main()
