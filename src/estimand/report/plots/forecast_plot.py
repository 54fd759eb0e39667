"""A forecast's running total, with its prediction band."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from estimand.inference.forecasts.result import Forecast, GroupForecasts
from estimand.report.plots import scales, style
from estimand.report.plots.figures import Panel, place_first
from estimand.report.text.forecast_view import count_text, interval_name, limits_text


def draw_forecast(
    shown: Forecast | GroupForecasts, ax: Any = None, *, axis_label: str | None = None
) -> Any:
    return place_first(forecast_panels(shown.as_groups(), axis_label), ax)


def forecast_panels(results: GroupForecasts, axis_label: str | None) -> list[Panel]:
    return [
        Panel(partial(_draw, o.result, o.group.name or "", axis_label), 3.6)
        for o in results.forecasts
        if o.result
    ]


def _draw(result: Forecast, title: str, axis_label: str | None, ax: Axes) -> None:
    rows = [(it.end, it.total, it.total_lower, it.total_upper) for it in result.path]
    time, total, lower, upper = np.transpose([(0.0, 0.0, 0.0, 0.0), *rows])
    top = np.nanmax([*total, *(lower * 1.3 if result.side == "lower" else upper), 1.0]) * 1.06
    band = f"{interval_name(result.level, result.side)} at each time"
    ax.fill_between(time, lower, np.minimum(upper, top), color=style.BAND, linewidth=0, label=band)
    if np.isfinite(total[1:]).any():
        ax.plot(time, total, color=style.AVERAGE, linewidth=1.8, label="Estimate")
    ax.set_ylim(0, top)
    scales.value_axis(ax, 0, time[-1] * 1.03, False)
    ax.yaxis.set_major_locator(ticker.MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(lambda count, _: f"{count:,.0f}")
    limits = limits_text(result.lower, result.upper, result.side)
    style.interval_bar(ax, time[-1], (result.lower, result.upper), False, style.ESTIMATE)
    ax.plot(
        time[-1:], total[-1:], marker="D", color=style.ESTIMATE, zorder=8,
        label=f"{count_text(result.value)} ({limits})" if total[-1] >= 0 else limits,
    )  # fmt: skip
    ahead = "Time ahead" + f" ({result.terms.unit})" * bool(result.terms.unit)
    events = result.terms.word("failures", health="events")
    style.frame(ax, title, axis_label or ahead, f"Further {events}, running total")
