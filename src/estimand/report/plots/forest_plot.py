"""One target's estimates and limits in rows: by strategy and candidate, or by group."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from estimand.core.errors import EstimandError
from estimand.inference.options import SIGNS
from estimand.inference.outcomes import Outcome
from estimand.inference.results import Estimate
from estimand.likelihood.limits import normal_critical, profile_limits
from estimand.report.plots import scales, style
from estimand.report.plots.lettering import shortened
from estimand.report.plots.scene import Scene, closed_limits, is_on_x
from estimand.report.text.parts import percent
from estimand.report.text.sentences import strategy_name, supported, value_text
from estimand.targets import Target


class Row(NamedTuple):
    name: str
    value: float = math.nan
    limits: tuple[float, float] | None = None
    """NaN stands for an open limit."""
    look: str = "heading"
    text: str = "none"


_LOOKS: dict[str, dict[str, Any]] = {
    "answer": {"color": style.ESTIMATE, "marker": "D"},
    "other": {"color": style.AVERAGE, "marker": "s"},
    "candidate": {"color": style.MUTED, "marker": "o", "markerfacecolor": "white"},
}


def estimate_rows(estimate: Estimate) -> list[Row]:
    candidates = list(_candidate_rows(estimate))
    return [
        Row("Strategy"),
        *_strategy_rows(estimate),
        *[Row("Candidate (weight)")] * bool(candidates),
        *candidates,
    ]


def group_rows(outcomes: Sequence[Outcome[Estimate]]) -> list[Row]:
    return [
        _row(str(o.group.name), o.result, "other")
        if o.result
        else Row(str(o.group.name), look="other")
        for o in outcomes
    ]


def _row(name: str, estimate: Estimate, look: str) -> Row:
    return Row(name, estimate.value, closed_limits(estimate), look, value_text(estimate))


def _strategy_rows(estimate: Estimate) -> Iterator[Row]:
    yield _row(f"{strategy_name(estimate)} (reported)", estimate, "answer")
    alike = ("average", "select") if len(estimate.candidates) == 1 else ()
    for strategy, value in estimate.strategies.items():
        if strategy == estimate.strategy or strategy in alike:
            continue
        name = f"{strategy} (no limits)" if math.isfinite(value) else strategy
        row = Row(name, value, None, "other", supported(value, estimate))
        with suppress(EstimandError):
            row = _row(strategy, estimate.using(strategy), "other")
        yield row


def _candidate_rows(estimate: Estimate) -> Iterator[Row]:
    """Each with the profile limits that take it as true."""
    ensemble, z = estimate.model.ensemble, normal_critical(estimate.model.options.alpha)
    for member, fit in zip(ensemble.members, estimate.candidates, strict=True):
        name, text = f"{fit.family} ({fit.weight:.2f})", supported(fit.value, estimate)
        if member.usable and (estimate.model.peaks or not estimate.target.has_constraint):
            yield Row(name, fit.value, None, "candidate", text)
        elif member.usable:
            axis = ensemble.axis(estimate.target)
            limits = profile_limits(member.condensed, axis, z)
            lower, upper = (
                limit if sign in SIGNS[estimate.side] else math.nan
                for sign, limit in zip((-1, 1), limits, strict=True)
            )
            closed = closed_limits(replace(estimate, lower=lower, upper=upper))
            yield Row(name, fit.value, closed, "candidate", text)


def draw_forest(ax: Axes, scene: Scene, target: Target, rows: list[Row], title: str) -> None:
    low, high, log = _range(scene, target, rows)
    whole = scene.model.discrete and target.quantile_share is not None
    scales.value_axis(ax, low, high, log, most=6, whole=whole)
    name, options = target.name_in(scene.estimates[0].terms), scene.model.options
    limits = "intervals" if options.side == "both" else f"{options.side} limits"
    unit = target.unit or shortened(scene.value_label, 26)
    style.frame(ax, "", f"{unit}, with {percent(options.level)} {limits}")
    heading = f"{shortened(title, 28)}: {name}" if title else name[0].upper() + name[1:]
    style.set_heading(ax, textwrap.fill(heading, 44), "center")
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    for y, row in enumerate(rows):
        _beside(ax, y, shortened(row.name, 28), -1, row.look == "heading")
        if row.look == "heading":
            continue
        look = _LOOKS[row.look]
        _beside(ax, y, row.text, 1, row.look == "answer")
        if row.limits:
            style.interval_bar(ax, y, row.limits, True, look["color"], 1.3)
        if low <= row.value <= high:
            ax.plot([row.value], [y], markersize=6, zorder=8, **look)
            if row.look == "answer":
                ax.axvline(row.value, color=style.ESTIMATE, linewidth=0.7, dashes=(3, 2))
    if is_on_x(replace(scene.estimates[0], target=target)) and rows[0].look == "heading":
        style.mark_data_end(ax, scene.data_range[1], 0.88)


def _beside(ax: Axes, y: int, text: str, side: int, bold: bool) -> None:
    """Not tick labels, since Matplotlib resets those whenever it draws."""
    ax.annotate(
        text, (side > 0, y), xycoords=ax.get_yaxis_transform(), xytext=(9 * side, 0),
        textcoords="offset points", ha="left" if side > 0 else "right", va="center",
        fontsize=style.SMALL + 0.5, fontweight="bold" if bold else "normal",
    )  # fmt: skip


def _range(scene: Scene, target: Target, rows: list[Row]) -> tuple[float, float, bool]:
    """What to show, and whether on a log scale. A far limit is left to an arrow."""
    values = [row.value for row in rows if math.isfinite(row.value)]
    limits = [x for row in rows for x in row.limits or () if math.isfinite(x)]
    every = np.array(values + limits or [1.0])
    log = scene.options.log
    if every.min() <= 0 or log is None:
        log = every.min() > 0 and every.max() > 10 * every.min() and not scene.model.discrete
    if log:
        centre = np.log(np.quantile(values or every, 0.5, method="lower"))
        every = np.log(every)[abs(np.log(every) - centre) < math.log(1e4)]
    low, high = float(every.min()), float(every.max())
    margin = 0.1 * (high - low) or (1.0 if log else abs(high) / 2 or 1.0)
    low, high = low - margin, high + margin
    if log:
        low, high = math.exp(low), math.exp(high)
    elif scene.model.positive or target.unit == "Probability":
        low = max(low, -margin / 4)
    return low, min(high, 1.0) if target.unit == "Probability" else high, bool(log)
