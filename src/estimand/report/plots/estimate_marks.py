"""An estimate and its limits, marked on a curve."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from estimand.inference.band import cdf_of
from estimand.inference.options import SIGNS
from estimand.inference.results import Estimate
from estimand.report.plots import style
from estimand.report.plots.scene import closed_limits, excess_of
from estimand.report.plots.style import Height
from estimand.report.text.sentences import limits_text, value_text


def mark_estimate(
    ax: Axes, estimate: Estimate, index: int, height: Height, colour: str, label: str | None
) -> None:
    target, limits = estimate.target, closed_limits(estimate)
    if math.isfinite(estimate.value):  # a one-sided bar ends at the estimate
        limits = (
            limits[0] if -1 in SIGNS[estimate.side] else estimate.value,
            limits[1] if 1 in SIGNS[estimate.side] else estimate.value,
        )
    label = label if index < len(style.MARKERS) else None
    look: dict[str, Any] = {"color": colour, "label": label, "zorder": 8}
    (low, high), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    place = target.on_curve(estimate.value)
    if peaks := estimate.model.peaks:
        x = excess_of(estimate, peaks)
        if not low <= x <= high:
            return
        if is_drawn_as_line(estimate):
            ax.axvline(x, linewidth=1.4, dashes=(3, 1 + index), **look)
            return
        y = _near_foot(ax) if target.needs_finite_mean else height(_cdf_at(estimate, x))
        excesses = limits[0] - peaks.threshold, limits[1] - peaks.threshold
        style.interval_bar(ax, min(max(y, bottom), top), excesses, True, colour)
    elif target.point is None and (place or not target.unit):
        # A mean has no height of its own, so it goes near the foot.
        x, y = estimate.value, height(place[1]) if place else _near_foot(ax)
        style.interval_bar(ax, min(max(y, bottom), top), limits, True, colour)
    elif target.point is None or not low <= target.point <= high:
        return
    elif place is None:
        ax.axvline(target.point, linewidth=1.4, dashes=(3, 1 + index), **look)
        return
    else:
        x, y = place[0], height(place[1])
        ends = [height((target.on_curve(limit) or place)[1]) for limit in limits]
        is_turned = (height(0) == 1) == (target.direction < 0)
        style.interval_bar(ax, x, (ends[is_turned], ends[not is_turned]), False, colour)
    marker = style.MARKERS[index % len(style.MARKERS)] if math.isfinite(estimate.value) else None
    ax.plot([x], [y], marker=marker, markersize=6.5, markeredgecolor="white", mew=0.6, **look)


def is_drawn_as_line(estimate: Estimate) -> bool:
    """Whether the answer is no point of the plot, so that only its horizon can be marked."""
    target = estimate.target
    if estimate.model.peaks:
        return target.point is not None
    return target.point is not None and target.on_curve(estimate.value) is None


def _cdf_at(estimate: Estimate, x: float) -> float:
    return float(cdf_of(estimate.model.basis, estimate.strategy, np.array([x]))[0])


def _near_foot(ax: Axes) -> float:
    """Each in a row of its own."""
    taken = sum(line.get_gid() == "mean" for line in ax.lines)
    ax.plot([], [], gid="mean")
    inward = ax.transAxes + ax.transData.inverted()
    return float(inward.transform((0.5, 0.08 + 0.04 * taken))[1])


def answer_text(estimate: Estimate) -> str:
    return f"{value_text(estimate)} ({limits_text(estimate)})"
