"""The table, the cells and the figure of the coverage page, from a run of the coverage study.

python benchmarks/coverage_page.py STUDY docs/coverage.csv docs/images/coverage.png
"""

import sys
from pathlib import Path

import designs
import numpy as np
import pandas as pd
from coverage_study import DESIGNS, GROUPS, KINDS, file_of
from matplotlib.figure import Figure

TRUTHS = {"candidate": "A candidate", "held-out": "Real data"}
PLACES = {
    "within": "within the data",
    "edge": "at their edge",
    "beyond": "beyond them",
    "binned": "binned data",
    "mean": "the mean",
}


def measures(rows, truth):
    """Rows hold an estimate, its limits and the best family's estimate. Widths and errors are in
    logs. An open limit does not miss, and counts as infinitely wide."""
    value, lower, upper, selected = rows.T
    with np.errstate(all="ignore"):
        errors = np.log(np.array((value, selected)) / truth)
        widths = np.log(upper / lower)
    return {
        "samples": len(rows),
        "no_estimate": np.isnan(lower).sum(),
        "lower": 100 * np.mean(lower > truth),
        "upper": 100 * np.mean(upper < truth),
        "width": np.nanmedian(widths),
        "error_to_select": error_ratio(errors),
    }


def error_ratio(errors):
    own, other = np.abs(errors[:, np.isfinite(errors).all(axis=0)]).sum(axis=1)
    return own / other if own and other else np.nan


def cells_of(study):
    for group in TRUTHS:
        for name, truth in GROUPS[group].items():
            for design in DESIGNS:
                rows = np.load(file_of(study, name, design))
                for index, (target, kind) in enumerate(
                    zip(design.targets, design.kinds.values(), strict=True)
                ):
                    value = designs.true_value(design.population(truth), target)
                    yield {
                        "group": group, "truth": name, "data": design.data, "n": design.n,
                        "target": str(target), "kind": kind,
                    } | measures(rows[:, index], value)  # fmt: skip


def summary(cells):
    print(
        "| Truth | Target | Cells | Median miss | Worst | Over 5% | Over 20% | Error to select's |"
    )
    print("|---|---|" + "--:|" * 6)
    for group, name in TRUTHS.items():
        own = cells[cells["group"] == group]
        parts = {PLACES[kind]: own[own["kind"] == kind] for kind in KINDS} | {"all": own}
        for place, part in parts.items():
            miss, error = part["miss"], np.exp(np.log(part["error_to_select"]).mean())
            print(
                f"| {name} | {place} | {len(part)} | {miss.median():.1f} | {miss.max():.1f} "
                f"| {(miss > 5).sum()} | {(miss > 20).sum()} | {error:.2f} |"
            )


def figure(cells, path):
    made, rng = Figure(figsize=(9, 3.6), layout="constrained"), np.random.default_rng(0)
    ticks = [0.5, 1, 2.5, 5, 10, 25, 50]
    for ax, (group, name) in zip(made.subplots(1, 2, sharey=True), TRUTHS.items(), strict=True):
        own = cells[cells["group"] == group]
        rows = own["kind"].map(KINDS.index) + rng.uniform(-0.3, 0.3, len(own))
        ax.scatter(own["miss"].clip(0.5, 50), rows, 8, "#003f6b", alpha=0.5, lw=0, clip_on=False)
        ax.set(xscale="log", xlim=(0.5, 50), xlabel="Misses of the worse limit (%)", title=name)
        ax.set_xticks(ticks, ["≤0.5", *map(str, ticks[1:])])
        ax.set_yticks(range(len(KINDS)), [PLACES[kind].capitalize() for kind in KINDS])
        ax.set_ylim(len(KINDS) - 0.5, -0.5)
        ax.axvline(2.5, color="#b8400a", linewidth=0.9)
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
    made.savefig(path, dpi=130)


if __name__ == "__main__":
    study, table, image = map(Path, sys.argv[1:])
    cells = pd.DataFrame(cells_of(study))
    cells.round(2).to_csv(table, index=False)
    cells["miss"] = cells[["lower", "upper"]].max(axis=1)
    summary(cells)
    figure(cells, image)
