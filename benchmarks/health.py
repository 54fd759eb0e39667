"""Splines and background mortality: agreement with flexsurv, and speed.

    python benchmarks/health.py [flexsurv] [command]

`flexsurv` needs Rscript on the path, or named in RSCRIPT.
"""

import csv
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from timing import HERE, ratio, run_parts, shown

import estimand as es

EXAMPLES = HERE.parent / "examples"
LIFE_TABLE = EXAMPLES / "life-table.csv"


def cpu_time(work, repeats=50):
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def flexsurv():
    with tempfile.TemporaryDirectory() as folder:
        peer = [os.environ.get("RSCRIPT", "Rscript"), HERE / "health_peer.R", LIFE_TABLE, folder]
        subprocess.run(peer, check=True)
        compare_with(Path(folder))


def compare_with(folder):
    print("| Data | Family | Background | Our log-likelihood less flexsurv's | Ours | flexsurv | |")
    for row in csv.DictReader((folder / "fits.csv").read_text().splitlines()):
        table = {"background": LIFE_TABLE, "age": "age", "sex": "sex"}
        sample = es.read_sample(
            folder / f"{row['name']}.csv", value="years", event="event",
            **(table if row["background"] == "1" else {}),
        )  # fmt: skip
        family, _, knots = row["family"].rstrip(")").partition("(knots=")
        fit = partial(es.fit, sample, family, {"knots": int(knots)} if knots else None)
        job = f"| {row['name']} | {row['family']} | {row['background']} |"
        theirs, seconds = (float(row[key].replace("NA", "nan")) for key in ("loglik", "seconds"))
        try:
            gap, ours = fit().loglik - theirs, cpu_time(fit)
        except es.NoEstimateError as error:
            print(f"{job} {error}; flexsurv has {theirs} |")
            continue
        print(f"{job} {gap:.1e} | {shown(ours)} | {shown(seconds)} | {ratio(seconds / ours)} |")


def command():
    """Two arms of 320, every target, and both exports."""
    with tempfile.TemporaryDirectory() as folder:
        words = f"""estimand estimate {EXAMPLES}/trial.csv --where PARAMCD=OS --by ARM
            --families survival --background {LIFE_TABLE} --age AGE --sex SEX --unit months
            --quantile 0.5 --cdf 24 --survival 120 --hazard 60 --mean --restricted-mean 480
            --return-period 10 --contrast difference
            --curve {folder}/curve.csv --curve-draws {folder}/draws.csv --step 1""".split()
        for run in ("first", "warm"):
            before = os.times()
            subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
            *_, user, system, wall = np.subtract(os.times(), before)
            print(f"{run}: {user + system:.1f} s of CPU, {wall:.1f} s of wall time")


if __name__ == "__main__":
    run_parts(__doc__, flexsurv, command)
