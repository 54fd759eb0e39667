"""The tables and the figure of the manual's coverage page, from a run of the coverage study.

python benchmarks/study_page.py FOLDER docs/coverage.csv docs/images/coverage.png
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from study_cell import AVERAGE, CANDIDATE, CLAIMED, DEFAULT, FREE, OTHER, TUNING, WALD

FEATURES = (
    "plain", "preset", "formula", "weights", "modes", "given", "threshold", "background",
    "forecast", "contrast",
)  # fmt: skip
TRUTHS = {CANDIDATE: "The model", OTHER: "Other", TUNING: "Used in tuning"}
BOUNDS = {CANDIDATE: 0.035, OTHER: 0.07, TUNING: 0.07}
"""The most that a limit may miss while the output says that it lies within the data."""
CHANCE = 0.001
"""A count of misses is beyond chance if a limit at its bound has so many this rarely."""


def counts_in(folder):
    cells = pd.concat(map(pd.read_csv, sorted(folder.glob("*.csv"))), ignore_index=True)
    ends = "lower", "upper", "unanswered"
    counts = [f"{name}_{end}" for name in (DEFAULT, WALD, FREE, AVERAGE) for end in ends]
    cells = cells.reindex(columns=list(dict.fromkeys([*cells, *counts])))
    return cells.astype(dict.fromkeys(counts, "Int64"))


def with_rates(cells):
    """A rate is the percent of answered samples in which the worse limit missed."""
    cells = cells.assign(group=cells["feature"].str.split().str[0])
    for name in (DEFAULT, CLAIMED, WALD, FREE, AVERAGE):
        answered = cells["samples"] - cells[f"{DEFAULT if name == CLAIMED else name}_unanswered"]
        missed = cells[[f"{name}_lower", f"{name}_upper"]].astype(float).max(axis=1)
        cells[f"{name}_rate"] = 100 * missed / answered.astype(float).replace(0, np.nan)
    missed = cells[[f"{CLAIMED}_lower", f"{CLAIMED}_upper"]].max(axis=1).astype(int)
    tail = stats.binom.sf(missed - 1, cells["samples"], cells["kind"].map(BOUNDS))
    cells["is_over"], cells["is_within"] = tail < CHANCE, cells[CLAIMED] >= cells["samples"] / 2
    cells["width"] = cells[f"{DEFAULT}_width"] / cells[f"{FREE}_width"]
    return cells


def _median_and_worst(rates):
    return f"{rates.median():.1f} / {rates.max():.1f}" if rates.notna().any() else ""


def _parts(cells):
    for feature in FEATURES:
        for kind, truth in TRUTHS.items():
            if len(part := cells[(cells["group"] == feature) & (cells["kind"] == kind)]):
                yield f"| {feature.capitalize()} | {truth} |", part


def print_tables(cells):
    print("| Feature | Truth | Quantities | Default | Claimed | Over | Select, Wald ", end="")
    print("| Beta product | Width |\n|---|---|" + "--:|" * 7)
    for start, part in _parts(cells):
        if len(own := part[part["is_within"]]):
            widths = own["width"][np.isfinite(own["width"]) & (own["width"] > 0)]
            print(
                start, len(own), "|", _median_and_worst(own[f"{DEFAULT}_rate"]), "|",
                f"{part[f'{CLAIMED}_rate'].max():.1f} |", part["is_over"].sum(), "|",
                _median_and_worst(own[f"{WALD}_rate"]), "|", _median_and_worst(own[f"{FREE}_rate"]),
                "|", f"{widths.median():.2f} |" if len(widths) else "|",
            )  # fmt: skip
    print("\n| Feature | Truth | Quantities | Default | Over 7% | Over 20% | Select, Wald |")
    print("|---|---|" + "--:|" * 5)
    for start, part in _parts(cells):
        if len(own := part[~part["is_within"]]):
            rates = own[f"{DEFAULT}_rate"]
            print(
                start, len(own), "|", _median_and_worst(rates), "|", (rates > 7).sum(), "|",
                (rates > 20).sum(), "|", _median_and_worst(own[f"{WALD}_rate"]), "|",
            )  # fmt: skip
    print("\n| Preset | Quantities | Default | `average` | Select, Wald |\n|---|" + "--:|" * 4)
    for preset, own in cells[cells[f"{AVERAGE}_rate"].notna()].groupby("feature"):
        rates = (_median_and_worst(own[f"{name}_rate"]) for name in (DEFAULT, AVERAGE, WALD))
        print(f"| `{preset.split()[1]}` | {len(own)} | {' | '.join(rates)} |")
    print(f"\nUnanswered: {cells[f'{DEFAULT}_unanswered'].sum()} of {cells['samples'].sum()}")
    names = ["feature", "truth", "design", "quantity", CLAIMED, f"{CLAIMED}_rate"]
    print(cells[cells["is_over"]][names].to_string(index=False))


def figure(cells, path):
    made, rng = Figure(figsize=(9, 4.2), layout="constrained"), np.random.default_rng(0)
    ticks, own = [0.5, 1, 2.5, 7, 20, 50, 100], cells[cells["is_within"]]
    rows = own["group"].map(FEATURES.index) + rng.uniform(-0.3, 0.3, len(own))
    titles = {DEFAULT: "The default", WALD: "The best family, then Wald"}
    for ax, (name, title) in zip(made.subplots(1, 2, sharey=True), titles.items(), strict=True):
        rates = own[f"{name}_rate"].clip(lower=0.5)
        ax.scatter(rates, rows, 8, "#003f6b", alpha=0.4, lw=0, clip_on=False)
        ax.set(xscale="log", xlim=(0.45, 110), xlabel="Misses of the worse limit (%)", title=title)
        ax.set_xticks(ticks, ["≤0.5", *map(str, ticks[1:])])
        ax.set_yticks(range(len(FEATURES)), [feature.capitalize() for feature in FEATURES])
        ax.set_ylim(len(FEATURES) - 0.5, -0.5)
        ax.axvline(2.5, color="#b8400a", linewidth=0.9)
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
    made.savefig(path, dpi=130)


if __name__ == "__main__":
    folder, table, image = map(Path, sys.argv[1:])
    counts = counts_in(folder)
    counts.to_csv(table, index=False, float_format="%.3g")
    print_tables(rated := with_rates(counts))
    figure(rated, image)
