"""How often each limit of a 95% interval misses, one step beyond the tested conditions.

    python benchmarks/covariate_study.py FILE [--samples 2000] [--only TEXT] [--tuning]

Equally many units are tested at the stresses 1 to 4, until half of them are due to have failed.
The log life falls by 0.7 interquartile ranges a step, and the B10 life is wanted at stress 0.
FILE gets a line for each block of samples, so a stopped run resumes. The cells take turns.
"""

import argparse
import json
import time
import zlib
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from designs import HELD_OUT, LIFE, TUNING
from scipy import optimize

import estimand as es
from estimand.core.parallel import silent
from estimand.inference.intervals.usual import Wald
from estimand.inference.request import Request
from estimand.inference.strategies import method_of

FAILURES, BLOCK, DRAWS, TARGET = (10, 20, 80, 500), 25, 399, es.Quantile(0.1)
METHODS = {"flexible": "Default", "average": "Average", "wald": "Select, Wald"}


def block(truth, failures, methods, rng):
    """The misses of each method's two limits, and the samples that had no estimate."""
    stress = np.arange(2 * failures) % 4 + 1.0
    factors = (truth.ppf(0.25) / truth.ppf(0.75)) ** (0.7 * stress)
    ends = truth.ppf(0.4) * factors[3], truth.ppf(0.6) * factors[0]
    stop = optimize.brentq(lambda t: np.mean(truth.cdf(t / factors[:4])) - 0.5, *ends)
    value, counts = float(truth.ppf(TARGET.p)), Counter()
    for _ in range(BLOCK):
        life = factors * truth.rvs(size=stress.size, random_state=rng)
        table = {"hours": np.minimum(life, stop), "failed": life <= stop, "stress": stress}
        given = {"formula": "hours ~ stress", "event": "failed", "at": {"stress": 0}}
        request = Request.of(table, "life", "auto", draws=DRAWS, rng=rng, threads=1, **given)
        (outcome,), _ = next(request.units(silent))
        for name in methods:
            try:
                counts.update(f"{name} {side}" for side in missed(outcome.unwrap(), name, value))
                counts[f"{name} intervals"] += 1
            except es.NoEstimateError:
                counts[f"{name} none"] += 1
    return counts


def missed(model, name, value):
    """By a test at the true value, whose verdict is that of the interval."""
    sides = {"lower": -1, "upper": 1}
    if name == "wald":
        method = Wald(model, TARGET, "select")
        return [side for side, s in sides.items() if s * (value - method.bound(s).value) > 0]
    method = method_of(model, TARGET, name)
    return [side for side, sign in sides.items() if method.rejects(value, sign)]


def worst(cell, name):
    return 100 * max(cell[f"{name} lower"], cell[f"{name} upper"]) / cell[f"{name} intervals"]


def report(cells):
    print("| Errors | Failures | Samples | " + " | ".join(METHODS.values()) + " |")
    print("|---|--:|--:|--:|--:|--:|")
    real = defaultdict(list)
    for (truth, failures), cell in cells.items():
        if truth in LIFE:
            print(f"| {truth} | {failures} | {row(cell, METHODS)} |")
        else:
            real[failures].append(cell)
    print("\n| Failures | Samples | Default | Select, Wald | Cells over 5%: default | Wald |")
    print("|--:|--:|--:|--:|--:|--:|")
    for failures, own in real.items():
        names = "flexible", "wald"
        over = (f"{sum(worst(cell, name) > 5 for cell in own)} of {len(own)}" for name in names)
        print(f"| {failures} | {row(sum(own, Counter()), names)} | {' | '.join(over)} |")
    whole = sum(cells.values(), Counter())
    print("\nNo estimate:", {name: whole[f"{name} none"] for name in METHODS})


def row(cell, names):
    rates = (
        " / ".join(
            f"{100 * cell[f'{name} {side}'] / cell[f'{name} intervals']:.1f}"
            for side in ("lower", "upper")
        )
        for name in names
    )
    return " | ".join([f"{cell['flexible intervals'] + cell['flexible none']:,}", *rates])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--only", default="", help="candidate, or real")
    parser.add_argument("--tuning", action="store_true", help="use the tuning populations")
    parser.add_argument("--seconds", type=float, default=np.inf, help="of processor time")
    arguments = parser.parse_args()
    groups = {"candidate": LIFE, "real": TUNING if arguments.tuning else HELD_OUT}
    truths = {k: it for g, own in groups.items() if arguments.only in g for k, it in own.items()}
    arguments.file.touch()
    lines = [json.loads(line) for line in arguments.file.read_text().splitlines()]
    done = {tuple(line["key"]): line["counts"] for line in lines}
    for index in range(arguments.samples // BLOCK):
        if time.process_time() > arguments.seconds:
            break
        for key in ((name, failures, index) for name in truths for failures in FAILURES):
            if key not in done:
                rng = np.random.default_rng([zlib.crc32(key[0].encode()), *key[1:]])
                methods = [name for name in METHODS if name != "average" or key[0] in LIFE]
                done[key] = block(truths[key[0]], key[1], methods, rng)
                with arguments.file.open("a") as file:
                    print(json.dumps({"key": key, "counts": done[key]}), file=file)
    cells = defaultdict(Counter)
    for (name, failures, _), counts in done.items():
        cells[name, failures].update(counts)
    report(cells)


if __name__ == "__main__":
    main()
