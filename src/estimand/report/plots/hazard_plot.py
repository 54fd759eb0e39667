"""Each candidate's hazard, over the hazard that the data show in a few bins."""

import numpy as np
from matplotlib.axes import Axes

from estimand.data.sample import Floats
from estimand.families.contract import DENSITY, UPPER
from estimand.likelihood.model import Fitted
from estimand.report.plots import scales, style
from estimand.report.plots.curve_plot import (
    draw_candidates,
    draw_main_curve,
    draw_population,
    set_value_axis,
)
from estimand.report.plots.scene import Scene


def draw_hazards(ax: Axes, scene: Scene) -> None:
    model, x = scene.model, scene.grid()
    set_value_axis(ax, scene, scene.on_log("hazard"))
    style.frame(ax, scene.title, scene.axis_label, "Hazard")
    low, high = ax.get_xlim()
    origin = 0.0 if scene.from_zero else scene.span[0] - model.discrete
    edges, rates = scene.observed.hazard(origin)
    if rates.size:
        ax.stairs(
            rates, np.maximum(edges + model.discrete, low), baseline=None, color=style.INK,
            linewidth=1.1, label="Data, averaged in bins", zorder=5,
        )  # fmt: skip
    draw_population(ax, scene, lambda expected, x: expected.hazard(x))
    heights = [*rates]
    if scene.has_curve:
        main = _main_hazard(scene, x)
        draw_main_curve(ax, scene, x, main)
        # A hazard may be infinite at zero, and a steep one would flatten all the others.
        later = x >= low + 0.03 * (high - low)
        heights += list(main[later])
        ceiling = 2.5 * max(filter(np.isfinite, heights), default=0.0)
        if scene.options.candidates is not False:
            draw_candidates(ax, scene, hazard)
            for member in model.ensemble.usable:
                heights += list(np.minimum(hazard(member.fitted, x[later]), ceiling))
    elif not scene.fitted:
        style.say(ax, f"No hazard is fitted: {model.ensemble.why_empty()}.")
    ax.set_ylim(0, 1.06 * max(filter(np.isfinite, heights), default=0.0) or 1.0)
    ax.yaxis.set_major_formatter(lambda value, _: scales.tick_label(value))
    horizons = {it for e in scene.estimates if (it := e.target.time_horizon) and not scene.peaks}
    for index, horizon in enumerate(sorted(h for h in horizons if h <= high)):
        label = None if index else "Horizon"
        ax.axvline(horizon, color=style.ESTIMATE, linewidth=1.4, dashes=(3, 1), label=label)
    style.mark_data_end(ax, scene.data_range[1], 0.9)


def hazard(fitted: Fitted, x: Floats) -> Floats:
    """The density over the survival; for counts, the chance of x given at least x."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.exp(fitted.log_of(DENSITY, x) - _log_at_risk(fitted, x))


def _main_hazard(scene: Scene, x: Floats) -> Floats:
    model, strategy = scene.model.answering(scene.strategy), scene.strategy
    curves = model.draws(strategy).curves if scene.flexible else model.fitted_curve(strategy)

    def at(point: float) -> Floats:
        if model.discrete:
            return 1 - curves.survival(point) / np.maximum(curves.survival(point - 1), 1e-300)
        return curves.hazard(point)

    return np.array([np.median(at(point)) for point in x.tolist()])


def _log_at_risk(fitted: Fitted, x: Floats) -> Floats:
    survival = fitted.log_of(UPPER, x)
    if fitted.model.family.discrete:
        return np.logaddexp(survival, fitted.log_of(DENSITY, x))
    return survival
