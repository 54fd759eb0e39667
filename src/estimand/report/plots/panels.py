"""Which panels show an estimate, or the estimates of groups."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from estimand.core.errors import NoEstimateError, check_choice
from estimand.inference.groups import FEW_GROUPS, GroupEstimates
from estimand.inference.results import Estimate
from estimand.report.plots.curve_plot import draw_curves, draw_groups_together
from estimand.report.plots.figures import MOST_PANELS, Panel, PanelAxes, place
from estimand.report.plots.forest_plot import draw_forest, estimate_rows, group_rows
from estimand.report.plots.hazard_plot import draw_hazards
from estimand.report.plots.labelled_rows import MOST_LABELS
from estimand.report.plots.plot_options import KINDS, PlotOptions
from estimand.report.plots.return_plots import draw_return_levels, draw_thresholds
from estimand.report.plots.scene import Scene, scenes_of
from estimand.report.plots.style import GROUP_COLOURS

MOST_FOREST_ROWS = 60


def draw(estimate: Estimate, kind: str | None = None, ax: Any = None, **options: Any) -> Axes:
    """Draw one estimate, and return the axes. The options are those of `PlotOptions`."""
    scene = Scene((estimate,), PlotOptions.of(options))
    return place(scene_panels(scene, kind or scene.usual_kind), "", ax)[0]


def draw_groups(
    results: GroupEstimates, kind: str | None = None, ax: Any = None, **options: Any
) -> PanelAxes:
    """Draw the groups, and return the axes. Given several axes, each group gets one."""
    if np.size(ax) > 1:
        options = {"separate": True} | options
    return place(*group_panels(results, kind, PlotOptions.of(options)), ax)


def scene_panels(scene: Scene, kind: str) -> list[Panel]:
    if check_choice("kind of plot", kind, KINDS) == "forest":
        return [
            Panel(partial(_one_forest, scene, e), _forest_height(len(e.candidates) + 6))
            for e in scene.estimates
        ]
    if kind == "return":
        return [Panel(partial(draw_return_levels, scene=scene), 3.9)]
    if kind == "threshold":
        return [
            Panel(partial(draw_thresholds, scene=scene, estimate=e), 4) for e in scene.estimates
        ]
    if kind == "hazard":
        return [Panel(partial(draw_hazards, scene=scene), 3.6)]
    labels = min(len(scene.labels(kind)), MOST_LABELS)
    return [Panel(partial(draw_curves, scene=scene, kind=kind), max(3.9, 1.6 + 0.15 * labels))]


def group_panels(
    results: GroupEstimates, kind: str | None, options: PlotOptions
) -> tuple[list[Panel], str]:
    """The panels, and a sentence on what they leave out."""
    scenes, groups = list(scenes_of(results, options).values()), len(results.reading.groups)
    if not scenes:
        raise NoEstimateError("there is nothing to plot, as no group has an estimate")
    left_out = []
    if kind == "forest" and groups > FEW_GROUPS:
        panels = []
        for target in results.targets:
            rows = group_rows([o for o in results.estimates if o.target == target])
            rows = rows[:MOST_FOREST_ROWS]
            work = partial(draw_forest, scene=scenes[0], target=target, rows=rows, title="")
            panels.append(Panel(work, _forest_height(len(rows))))
        if groups > MOST_FOREST_ROWS:
            left_out.append(f"The first {MOST_FOREST_ROWS} of {groups:,} groups are shown.")
    else:
        kind = kind or scenes[0].usual_kind
        if share_axes(scenes, kind):
            panels = [Panel(partial(draw_groups_together, scenes=scenes, kind=kind), 4.1)]
        else:
            panels = [panel for scene in scenes for panel in scene_panels(scene, kind)]
        if failed := groups - len(scenes):
            left_out.append(f"Left out for want of an estimate: {failed:,} of {groups:,} groups.")
    if len(panels) > MOST_PANELS:
        left_out.append(f"The first {MOST_PANELS} of {len(panels):,} panels are shown.")
    return panels[:MOST_PANELS], " ".join(left_out)


def share_axes(scenes: Sequence[Scene], kind: str) -> bool:
    """A few groups do, if they are in one unit."""
    scales = {(scene.estimates[0].terms.unit, scene.model.positive) for scene in scenes}
    is_wanted = (
        kind in ("probability", "distribution", "survival") and not scenes[0].options.separate
    )
    return is_wanted and 1 < len(scenes) <= len(GROUP_COLOURS) and len(scales) == 1


def _one_forest(scene: Scene, estimate: Estimate, ax: Axes) -> None:
    draw_forest(ax, scene, estimate.target, estimate_rows(estimate), scene.title)


def _forest_height(rows: int) -> float:
    return 1.0 + (0.22 if rows < 20 else 0.17) * rows
