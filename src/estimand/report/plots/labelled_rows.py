"""The rows of a sample as named points, as in a species sensitivity distribution."""

import math

import numpy as np
from matplotlib.axes import Axes

from estimand.data.sample import Floats
from estimand.report.plots import style
from estimand.report.plots.lettering import shortened
from estimand.report.plots.scene import Scene
from estimand.report.plots.style import Height

MOST_LABELS = 60
_HALF_LINE = 0.015  # of text, as a share of the vertical axis


def draw_labelled_rows(ax: Axes, scene: Scene, labels: list[str], height: Height) -> None:
    sample = scene.model.sample
    x, positions = scene.observed.ranked()
    y, order = height(positions), positions.argsort()
    drawn = np.zeros(x.size, bool)
    drawn[order[:: math.ceil(x.size / 1000)]] = True
    every = math.ceil(x.size / MOST_LABELS)
    named = f" (one in {every} is named)" * (every > 1)
    for rows, marker, name in (
        (sample.exact, "o", f"Data{named}"),
        (sample.left, "<", "Below this limit"),
        (sample.right, ">", "Above this limit"),
        (sample.interval, "s", "Middle of a range"),
    ):
        if (rows := rows & drawn).any():
            ax.plot(
                x[rows], y[rows], marker, color=style.INK, markersize=4 if marker == "o" else 5.5,
                markerfacecolor=style.INK if marker == "o" else "white", label=name, zorder=9,
            )  # fmt: skip
    chosen = order[::every]
    clear = _taken(scene, x[chosen], positions[chosen])
    for row, left, right in zip(chosen, *clear, strict=True):
        name = shortened(labels[row], 32)
        _name(ax, name, (x[row], y[row]), (left, right), low=positions[row] < 0.5)


def _taken(scene: Scene, x: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """At each share, the stretch that the point, the curve and the estimates' bars take up."""
    left, right = x.copy(), x.copy()
    if scene.has_curve:
        grid, cdf = scene.curve
        left = np.minimum(left, np.interp(shares - _HALF_LINE, cdf, grid))
        right = np.maximum(right, np.interp(shares + _HALF_LINE, cdf, grid))
    for estimate in scene.estimates:
        end = estimate.upper if math.isfinite(estimate.upper) else estimate.value
        if estimate.target.quantile_share and not scene.peaks:
            level = abs(estimate.target.quantile_share - shares) < 2 * _HALF_LINE
            right[level] = np.fmax(right[level], end)
    return left, right


def _name(
    ax: Axes, name: str, point: tuple[float, float], taken: tuple[float, float], low: bool
) -> None:
    """A rising curve leaves space to the right of its foot, and to the left of its head."""
    to_axes = ax.transData + ax.transAxes.inverted()
    before, after = (to_axes.transform((x, point[1]))[0] for x in taken)
    needed = 0.013 * len(name) + 0.03
    fits_left, fits_right = before > needed, 1 - after > needed
    right = fits_right and (low or not fits_left)
    start = taken[1] if right else taken[0]
    if not (fits_left or fits_right):
        right, start = to_axes.transform(point)[0] < 0.5, point[0]
    ax.plot([point[0], start], [point[1]] * 2, color=style.MUTED, linewidth=0.4, zorder=6)
    ax.annotate(
        name, (start, point[1]), xytext=(5 if right else -5, 0), textcoords="offset points",
        ha="left" if right else "right", va="center", fontsize=style.SMALL - 0.5, color=style.INK,
        zorder=7.5, in_layout=False,
    )  # fmt: skip
