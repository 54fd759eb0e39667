"""How often each limit of a 95% interval misses, in every cell of the coverage study.

    python benchmarks/study.py FOLDER [--samples 400] [--draws 600] [--only TEXT]

FOLDER gets a checkpoint for each cell, so a stopped run resumes.
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import study_formulas
from study_cell import Trial

import estimand as es

CELLS = study_formulas.CELLS
ESTIMATORS = {
    "Default": Trial.default,
    "Where claimed": Trial.claimed,
    "Select, Wald": Trial.select_then_wald,
}


def simulated(cell, truths, generate, arguments):
    return es.risk.simulate(
        generate,
        truths,
        estimators=ESTIMATORS,
        replicates=arguments.samples,
        checkpoint=arguments.folder / re.sub(r"\W+", "-", cell.name),
        keep=True,
    )


def worst_miss(study, estimator, truths):
    """The percent of answered samples in which a limit missed, for the limit that missed most."""
    value, lower, upper = study.estimates(estimator, limits=True)
    is_answered = ~np.isnan(value).any(axis=1)
    misses = np.hstack((lower > truths, upper < truths))[is_answered]
    return f"{100 * misses.mean(axis=0).max():.1f}" if misses.size else ""


def row_of(index, arguments):
    cell = CELLS[index]
    generate, answer, truths = cell.scenario()

    def trial(rng):
        options = {"draws": arguments.draws, "rng": int(rng.integers(2**31)), "threads": 1}
        return Trial(answer, generate(rng), options)

    study = simulated(cell, truths, trial, arguments)
    rates = [worst_miss(study, name, np.array([*truths.values()])) for name in ESTIMATORS]
    unanswered = np.isnan(study.estimates("Default")).any(axis=1).sum()
    return f"| {cell.kind} | {cell.truth} | {cell.design} | {' | '.join(rates)} | {unanswered} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--draws", type=int, default=600)
    parser.add_argument("--only", default="", help="a part of the cells' names")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    chosen = [index for index, cell in enumerate(CELLS) if arguments.only in cell.name]
    print(f"| Kind | Truth | Design | {' | '.join(ESTIMATORS)} | No estimate |")
    print("|---|---|---|" + "--:|" * (len(ESTIMATORS) + 1))
    with ProcessPoolExecutor() as pool:
        for row in pool.map(partial(row_of, arguments=arguments), chosen):
            print(row, flush=True)


if __name__ == "__main__":
    main()
