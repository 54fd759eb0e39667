"""How plots look. Each curve has its own dashes as well as a colour, so it survives grey print."""

import math
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from estimand.report.plots.lettering import shortened

if TYPE_CHECKING:
    from estimand.report.plots.scene import Scene

INK, MUTED, GRID = "#1a1a1a", "#5c5c5c", "#e4e4e4"
AVERAGE, BAND, ESTIMATE = "#003f6b", "#cfe2f0", "#b8400a"
SMALL, NORMAL = 8.5, 10.0
MARKERS = "Ds^vPX"

# Okabe and Ito's colours for colour-blind readers, without the yellow that is lost on paper
_COLOURS = ("#e69f00", "#009e73", "#cc79a7", "#3a9ad9", "#8c564b", "#6a51a3", "#7f7f7f")
_DASHES = (
    (5, 2), (1, 1.4), (6, 1.5, 1, 1.5), (2.5, 2.5), (11, 2), (4, 1.3, 1, 1.3, 1, 1.3), (1, 3.5),
    (8, 2, 3, 2),
)  # fmt: skip
GROUP_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#a0527f", "#7a6a00", "#1a1a1a")
AT_RISK_ROW = 0.16  # inches
_LEGEND_WIDTH = 84  # characters, over all its columns

Height = Callable[[Any], Any]
"""From F to what the vertical axis shows."""


def series_style(index: int) -> dict[str, Any]:
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "dashes": _DASHES[index % len(_DASHES)],
        "linewidth": 1.3,
    }


def candidate_style(scene: "Scene", index: int) -> dict[str, Any]:
    member = scene.model.ensemble.members[index]
    weight = f"{member.weight:.2f}" if member.weight >= 0.005 else "< 0.01"
    label = f"{member.candidate.model.name}, weight {weight}"
    return series_style(index) | {"label": label, "zorder": 4}


def frame(ax: Axes, title: str, x_label: str, y_label: str = "") -> None:
    set_heading(ax, shortened(title, 48), "left")
    ax.set_xlabel(shortened(x_label, 64), fontsize=NORMAL)
    ax.set_ylabel(y_label, fontsize=NORMAL)
    ax.tick_params(labelsize=SMALL + 0.5, color=MUTED)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.grid(color=GRID, linewidth=0.6)
    ax.set_axisbelow(True)


def set_heading(ax: Axes, text: str, place: Literal["left", "center"]) -> None:
    ax.set_title(text, loc=place, fontsize=NORMAL + 0.5, fontweight="bold")


def mark_data_end(ax: Axes, end: float, label_height: float) -> None:
    if ax.get_xlim()[0] < end <= ax.get_xlim()[1]:
        ax.axvline(end, color=MUTED, linewidth=0.8, zorder=2.5)
        ax.annotate(
            "data end", (end, label_height), xycoords=ax.get_xaxis_transform(), xytext=(2, 0),
            textcoords="offset points", rotation=90, ha="left", va="center", fontsize=SMALL - 1,
            color=MUTED, zorder=6,
        )  # fmt: skip


def say(ax: Axes, sentence: str) -> None:
    """Explain why a plot has little in it."""
    ax.text(
        0.5, 0.9, textwrap.fill(sentence, 56, max_lines=5), transform=ax.transAxes, ha="center",
        va="top", fontsize=SMALL, color=INK, zorder=9, bbox={"color": "white", "alpha": 0.85},
    )  # fmt: skip


def add_legend(ax: Axes, below: bool) -> float:
    """Return the inches that it needs under the axes."""
    handles, labels = ax.get_legend_handles_labels()
    if not handles:
        return 0.0
    columns, lines, labels = _legend_layout(labels, most_columns=3 if below else 1)
    common: dict[str, Any] = {"handlelength": 2.4, "labelspacing": 0.25, "handletextpad": 0.5}
    if not below:
        ax.legend(handles, labels, loc="best", fontsize=SMALL - 1.5, **common)
        return 0.0
    rows = sum(text.get_gid() == "at-risk" for text in ax.texts)
    at_risk = AT_RISK_ROW * (max(rows - 1, 1) + 0.4) * bool(rows)
    under_label = ax.transAxes + ScaledTranslation(-0.25, -0.5 - at_risk, ax.figure.dpi_scale_trans)
    ax.legend(
        handles, labels, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=under_label,
        ncols=columns, frameon=False, fontsize=SMALL - 0.5, borderaxespad=0, columnspacing=1.2,
        **common,
    )  # fmt: skip
    return at_risk + 0.15 * lines


def _legend_layout(labels: list[str], most_columns: int) -> tuple[int, int, list[str]]:
    """The columns, lines and wrapped labels of the lowest legend that fits."""
    layouts = []
    for longest in (_LEGEND_WIDTH - 10, 54, 42):
        wrapped = [textwrap.fill(label, longest) for label in labels]
        for columns in range(1, min(most_columns, len(labels)) + 1):
            parts = ["\n".join(part).split("\n") for part in np.array_split(wrapped, columns)]
            if sum(max(map(len, part)) + 6 for part in parts) <= _LEGEND_WIDTH + 8:
                layouts.append((columns, max(map(len, parts)), wrapped))
    return min(layouts, key=lambda layout: layout[1])


def interval_bar(
    ax: Axes, at: float, limits: tuple[float, float], across: bool, colour: str, width: float = 1.6
) -> None:
    """A bar with a cap at each limit, or an arrow where the limit is open or out of view.

    It runs `across` the page at the height `at`, or else up it. NaN stands for an open limit.
    """
    view = ax.get_xlim() if across else ax.get_ylim()
    heads, cap = ("<>", "|") if across else ("v^", "_")
    shown = [
        edge if math.isnan(limit) else min(max(limit, view[0]), view[1])
        for limit, edge in zip(limits, view, strict=True)
    ]
    style: dict[str, Any] = {"color": colour, "zorder": 7, "clip_on": False, "in_layout": False}

    def put(places: list[float], **look: Any) -> None:
        fixed = [at] * len(places)
        ax.plot(*((places, fixed) if across else (fixed, places)), **style, **look)

    put(shown, linewidth=width, solid_capstyle="butt")
    for limit, place in zip(limits, shown, strict=True):
        if place == limit:
            put([place], marker=cap, markersize=7, markeredgewidth=width)
        else:
            put([place], marker=heads[view.index(place)], markersize=5)
