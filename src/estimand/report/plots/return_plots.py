"""Return levels against their period, and an answer against the threshold."""

import math
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from estimand.core.errors import EstimandError, InputError
from estimand.data.peaks import Peaks
from estimand.data.sample import Floats
from estimand.inference.band import band_along
from estimand.inference.models.model import Model
from estimand.inference.models.peaks import PeaksModel
from estimand.inference.results import Estimate
from estimand.report.plots import scales, style
from estimand.report.plots.curve_plot import band_name
from estimand.report.plots.estimate_marks import answer_text
from estimand.report.plots.scene import Scene, closed_limits
from estimand.report.text.sentences import capitalised, name_of
from estimand.targets import ReturnLevel

_THRESHOLDS, _FEWEST_PEAKS = 12, 10
_DRAWS_ELSEWHERE = 5000  # at the other thresholds, each of which takes a fit of its own


def draw_return_levels(ax: Axes, scene: Scene) -> None:
    model, first, peaks = scene.model, scene.estimates[0], scene.peaks
    asked = {e.target.return_period: e for e in scene.estimates if e.target.return_period}
    values_a_period = next(iter(asked), (2.0, 1.0))[1]
    rate = peaks.frequency(values_a_period) if peaks else values_a_period
    origin, marked = peaks.threshold if peaks else 0.0, [period for period, _ in asked]
    shortest, record = 1.1 / min(rate, values_a_period), 2 * model.sample.n / rate
    longest = 1.6 * max(record, 2 * shortest, *marked)
    if (until := scene.options.until) is not None:
        if until <= shortest:
            raise InputError(f"the curve cannot end at a return period as short as {until:g}")
        longest = until
    scales.value_axis(ax, shortest, longest, True)
    in_years = first.terms.field == "hydrology"
    style.frame(ax, scene.title, "Return period" + " (years)" * in_years, scene.value_label)

    start, end, before, after = scene.observed.masses
    periods = 1 / (rate * (1 - (before + after) / 2))
    seen = (start == end) & (periods >= shortest)
    heights = [*end[seen] + origin]
    look = {"color": style.INK, "markersize": 3, "label": scene.observed.name, "zorder": 5}
    ax.plot(periods[seen], heights, "o", **look)  # type: ignore[arg-type]

    grid = np.union1d(np.geomspace(shortest, longest, 31), marked)
    cases = [(first.model, ReturnLevel(period, values_a_period)) for period in grid.tolist()]
    _, values, lower, upper = band_along(
        np.log(grid), cases, scene.strategy, np.log(marked).tolist() if scene.options.band else None
    )
    heights += [*values, *(limit for e in asked.values() for limit in closed_limits(e))]
    _fit_height(ax, np.array(heights))
    name = scene.curve_name if scene.has_curve else None
    ax.plot(grid, values, color=style.AVERAGE, linewidth=2.2, label=name, zorder=3)
    if scene.options.band:
        _band(ax, grid, lower, upper, band_name(scene))
    for index, ((period, _), estimate) in enumerate(asked.items()):
        if period <= longest:
            _mark(ax, period, estimate, index)


def draw_thresholds(ax: Axes, scene: Scene, estimate: Estimate) -> None:
    model, peaks = estimate.model, estimate.model.peaks
    if peaks is None:
        raise InputError("the plot against the threshold needs a threshold")
    thresholds, rows = _thresholds(peaks), []
    options = replace(model.options, draws=model.options.enough(_DRAWS_ELSEWHERE))
    for threshold in thresholds.tolist():
        try:
            other: Model = PeaksModel(replace(peaks, threshold=threshold), options)
            case = model if threshold == peaks.threshold else other, estimate.target
            marked = () if scene.options.band else None
            rows.append(np.ravel(band_along(np.zeros(1), [case], estimate.strategy, marked)[1:]))
        except EstimandError:  # shown as a gap
            rows.append(np.full(3, math.nan))
    values, lower, upper = np.transpose(rows)
    margin = 0.04 * np.ptp(thresholds) or 1.0
    scales.value_axis(ax, thresholds[0] - margin, thresholds[-1] + margin, False)
    style.frame(
        ax, scene.title, f"Threshold of {scene.value_label}", capitalised(name_of(estimate))
    )
    typical = [np.median(upper[~np.isnan(upper)])] if not np.isnan(upper).all() else []
    _fit_height(ax, np.array([*values, *lower, *closed_limits(estimate), *typical]))
    look = {"color": style.AVERAGE, "markersize": 3.5, "label": "Estimate at each threshold"}
    ax.plot(thresholds, values, "o-", **look)  # type: ignore[arg-type]
    if scene.options.band:
        _band(ax, thresholds, lower, upper, band_name(scene))
    _mark(ax, peaks.threshold, estimate, 0)
    sample, top = peaks.sample, ax.secondary_xaxis("top")
    shown = thresholds[:: 1 + thresholds.size // 8]
    top.set_xticks(shown, [f"{sample.counts[sample.upper > at].sum():,.0f}" for at in shown])
    top.tick_params(labelsize=style.SMALL, color=style.MUTED)
    top.set_xlabel("Values above it", fontsize=style.SMALL)


def _thresholds(peaks: Peaks) -> Floats:
    """From the one that keeps four times as many peaks to the one that keeps a quarter."""
    sample = peaks.sample
    order = sample.upper.argsort()[::-1]
    fewest = min(max(peaks.count / 4, _FEWEST_PEAKS), peaks.count)
    ranks = sample.counts[order].cumsum().searchsorted([4 * peaks.count, fewest + 1])
    ends = sample.upper[order][ranks.clip(max=order.size - 1)]
    low, high = np.where(np.isfinite(ends), ends, peaks.threshold)
    # A file that holds only the peaks says nothing of a lower threshold.
    grid = np.linspace(min(low, peaks.threshold), max(high, peaks.threshold), _THRESHOLDS)
    grid[np.abs(grid - peaks.threshold).argmin()] = peaks.threshold
    return np.unique(grid)


def _fit_height(ax: Axes, heights: Floats) -> None:
    if (heights := heights[np.isfinite(heights)]).size:
        margin = 0.06 * np.ptp(heights) or 0.1 * abs(heights[0]) or 1.0
        ax.set_ylim(heights.min() - margin, heights.max() + margin)
    ax.yaxis.set_major_formatter(lambda value, _: scales.tick_label(value))


def _band(ax: Axes, x: Floats, lower: Floats, upper: Floats, label: str) -> None:
    bottom, top = ax.get_ylim()
    lower, upper = np.clip([lower, upper], 3 * bottom - 2 * top, 3 * top - 2 * bottom)
    ax.fill_between(x, lower, upper, facecolor=style.BAND, linewidth=0, zorder=0.4, label=label)


def _mark(ax: Axes, x: float, estimate: Estimate, index: int) -> None:
    lower, upper = closed_limits(estimate)
    ends = {"both": (lower, upper), "lower": (lower, estimate.value)}
    style.interval_bar(
        ax, x, ends.get(estimate.side, (estimate.value, upper)), False, style.ESTIMATE
    )
    ax.plot(
        [x], [estimate.value], marker=style.MARKERS[index % len(style.MARKERS)], markersize=6.5,
        color=style.ESTIMATE, markeredgecolor="white", mew=0.6, zorder=8,
        label=f"{capitalised(name_of(estimate))}: {answer_text(estimate)}",
    )  # fmt: skip
