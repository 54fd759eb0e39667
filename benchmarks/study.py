"""How often each limit of a 95% interval misses, in every cell of the coverage study.

    python benchmarks/study.py FOLDER [--samples 400] [--draws 600] [--only PATTERN]

FOLDER gets a checkpoint and a table for each cell, so a stopped run resumes. Then
benchmarks/study_page.py makes the manual's tables and figure from it.
"""

import argparse
import re
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import study_features
import study_formulas
import study_samples
from study_cell import CLAIMED, DEFAULT, Trial

import estimand as es

CELLS = [*study_features.CELLS, *study_samples.CELLS, *study_formulas.CELLS]


def simulated(cell, scenario, checkpoint, arguments):
    def trial(rng):
        options = {"draws": arguments.draws, "rng": int(rng.integers(2**31)), "threads": 1}
        return Trial(scenario, scenario.generate(rng), options)

    return es.risk.simulate(
        trial,
        scenario.truths,
        estimators={name: getattr(Trial, name) for name in (DEFAULT, CLAIMED, *scenario.rivals)},
        replicates=arguments.samples,
        rng=zlib.crc32(cell.name.encode()),
        checkpoint=checkpoint,
        keep=True,
    )


def table_of(study, scenario):
    """A row for each quantity, with counts of samples. An open limit does not miss."""
    truths = np.array([*scenario.truths.values()])
    slack = 1e-9 * np.abs(truths)  # a limit on a tied value may differ from it in the last digit

    def limits(name):
        return (it.reshape(-1, truths.size) for it in study.estimates(name, limits=True))

    is_claimed = next(limits(CLAIMED)) == 1
    columns = {"quantity": [*scenario.truths], "samples": len(is_claimed)}
    for name in (DEFAULT, *scenario.rivals):
        value, lower, upper = limits(name)
        misses = {"lower": lower > truths + slack, "upper": upper < truths - slack}
        columns[f"{name}_unanswered"] = np.isnan(value).sum(axis=0)
        columns |= {f"{name}_{side}": missed.sum(axis=0) for side, missed in misses.items()}
        with np.errstate(invalid="ignore"):
            columns[f"{name}_width"] = pd.DataFrame(upper - lower).median()
        if name == DEFAULT:
            columns[CLAIMED] = is_claimed.sum(axis=0)
            columns |= {f"{CLAIMED}_{k}": (it & is_claimed).sum(axis=0) for k, it in misses.items()}
    return pd.DataFrame(columns)


def run(index, arguments):
    cell, start = CELLS[index], time.process_time()
    path = arguments.folder / (re.sub(r"[^\w-]+", "-", cell.name) + ".csv")
    if not path.exists():
        scenario = cell.scenario()
        table = table_of(simulated(cell, scenario, path.with_suffix(".jsonl"), arguments), scenario)
        names = pd.DataFrame(dict(zip(cell._fields[:4], cell, strict=False)), table.index)
        names.join(table).to_csv(path, index=False)
    table = pd.read_csv(path)
    worst = (
        f"{name} {100 * (table[[f'{name}_lower', f'{name}_upper']].max(axis=None)) / samples:.1f}"
        for samples in table["samples"][:1]
        for name in (DEFAULT, CLAIMED)
    )
    return f"{cell.name}: {', '.join(worst)} ({time.process_time() - start:.0f} s)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--draws", type=int, default=600)
    parser.add_argument("--only", default="", help="a regular expression for the cells' names")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    chosen = [index for index, cell in enumerate(CELLS) if re.search(arguments.only, cell.name)]
    with ProcessPoolExecutor(arguments.workers) as pool:
        for line in pool.map(partial(run, arguments=arguments), chosen):
            print(line, flush=True)


if __name__ == "__main__":
    main()
