"""The time of the reliability commands on a fleet of 100,000 units.

python benchmarks/forecasts.py
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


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
    speed()
