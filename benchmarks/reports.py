"""What --report adds to the time of `estimand estimate`, and the size of the page.

Run from the project's root: python benchmarks/reports.py [CASE ...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[1] / "examples"
FANS_BUDGET = 6.0  # seconds


def cases(folder: Path) -> dict[str, list[object]]:
    rng = np.random.default_rng(0)
    groups, million = folder / "groups.csv", folder / "million.csv"
    lots = np.column_stack((np.repeat(np.arange(50), 20), 100 * rng.weibull(2, 1000)))
    np.savetxt(groups, lots, "%d,%.6g", header="lot,hours", comments="")
    life, stop = 100 * rng.weibull(2, 10**6), rng.uniform(1, 200, 10**6)
    units = np.column_stack((np.minimum(life, stop), life < stop))
    np.savetxt(million, units, "%.8g,%d", header="hours,failed", comments="")
    b10 = ["--quantile", 0.1]
    return {
        "fans": [EXAMPLES / "fans.csv", *b10],
        "fifty-groups": [groups, "--by", "lot", *b10],
        "million-rows": [million, *b10],
    }


def seconds(arguments: list[object]) -> float:
    command = [sys.executable, "-m", "estimand", "estimate", *map(str, arguments)]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> int:
    over_budget = False
    with tempfile.TemporaryDirectory() as name:
        page, known = Path(name) / "report.html", cases(Path(name))
        seconds([*known["fans"], "--report", page])  # compiles, and lists the fonts
        print(f"{'case':14}{'alone, s':>10}{'added, s':>10}{'page, kB':>10}")
        for case in sys.argv[1:] or known:
            runs = range(3 if case == "fans" else 1)
            alone = min(seconds(known[case]) for _ in runs)
            added = min(seconds([*known[case], "--report", page]) for _ in runs) - alone
            print(f"{case:14}{alone:10.1f}{added:10.1f}{page.stat().st_size / 1000:10.0f}")
            over_budget |= case == "fans" and added > FANS_BUDGET
    return int(over_budget)


if __name__ == "__main__":
    sys.exit(main())
