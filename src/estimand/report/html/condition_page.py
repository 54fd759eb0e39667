"""The report of estimates under given conditions: a section for each joint fit."""

from collections.abc import Iterator
from typing import Any

from estimand.core.parallel import Progress, silent
from estimand.inference.groups import as_groups
from estimand.inference.results import ConditionalEstimate
from estimand.report.html import captions
from estimand.report.html.blocks import blocks_of
from estimand.report.html.page import MOST_DETAILED_GROUPS, Plot, Section, filled
from estimand.report.plots.condition_plots import JointScene
from estimand.report.plots.plot_options import PlotOptions
from estimand.report.text.covariate_view import by_fit, joint_fit

_MOST_PLOTTED = 4
_MOST_STRESSES = 2


def page(
    results: Any,
    *,
    title: str | None = None,
    command: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> str:
    """As `page.page`."""
    results = as_groups(results) if isinstance(results, ConditionalEstimate) else results
    fits, plot_options = by_fit(results), PlotOptions.of(options)
    scenes = [JointScene(outcomes, plot_options) for outcomes in fits[:_MOST_PLOTTED]]
    plots = [plot for scene in scenes for plot in _plots(scene)]
    views = (part for own in fits[:MOST_DETAILED_GROUPS] for part in joint_fit(own, True))
    sections = [Section(None, "", [], blocks_of(views))]
    abridged = f"Of these {len(fits):,} groups, only the first {_MOST_PLOTTED} are plotted."
    abridged *= len(fits) > _MOST_PLOTTED
    return filled(results, plots, sections, abridged, title, command, progress)


def _plots(scene: JointScene) -> Iterator[Plot]:
    band = " The band is the confidence interval at each value." if scene.options.band else ""
    data = "the middles of the nonparametric curve's steps"
    if scene.is_by_condition and scene.joint.design.levels:
        data += " under each tested condition, and thin lines their fits"
    kind = scene.usual_kind
    yield Plot(scene.panels(kind)[0], captions.NAMES[kind], f"Points are {data}.{band}")
    for panel in scene.panels("stress")[:_MOST_STRESSES]:
        caption = "Points are carried by the best candidate to the other covariates' stated values."
        several = len(scene.joint.design.levels) > 1 and not scene.first.target.unit
        yield Plot(panel, "Against a covariate", (caption * several + band).strip())
    if scene.joint.design.levels:
        caption = (
            "The lines are the 10%, 50% and 90% points. A trend or a funnel faults the formula."
        )
        yield Plot(scene.panels("residuals")[0], "Residuals", caption)
