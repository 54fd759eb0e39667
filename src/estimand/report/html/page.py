"""The report: one HTML page with no scripts, that needs no other file."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import chain, islice
from typing import Any, NamedTuple

from estimand import __version__
from estimand.core.parallel import Progress, silent
from estimand.data.reading import Reading
from estimand.inference.groups import FEW_GROUPS, GroupEstimates, as_groups
from estimand.inference.results import Estimate
from estimand.numerics.weights import CRITERIA
from estimand.report.html import captions
from estimand.report.html.blocks import Block, blocks_of, templates
from estimand.report.plots.figures import MOST_PANELS, Panel
from estimand.report.plots.images import image
from estimand.report.plots.panels import group_panels, scene_panels, share_axes
from estimand.report.plots.plot_options import PlotOptions
from estimand.report.plots.scene import Scene, scenes_of
from estimand.report.text import terminal
from estimand.report.text.evidence import criteria, evidence
from estimand.report.text.methods_text import methods_paragraph
from estimand.report.text.modes_view import mode_shares
from estimand.report.text.parts import View, plain
from estimand.report.text.sentences import sample_text
from estimand.report.text.summary import summary

MOST_DETAILED_GROUPS = 60
MOST_SUMMARY_ROWS = 1000
MOST_FORESTS = 4
_MOST_SENTENCES = 4


class Plot(NamedTuple):
    panel: Panel
    name: str
    caption: str


class Section(NamedTuple):
    name: str | None
    tally: str
    plots: list[Plot]
    """The first is shown, and the others on request."""
    blocks: list[Block]


def page(
    results: GroupEstimates | Estimate,
    *,
    title: str | None = None,
    command: str | None = None,
    progress: Progress = silent,
    **options: Any,
) -> str:
    """`command` is the one that reproduces the results. The options are those of `PlotOptions`."""
    if isinstance(results, Estimate):
        results = as_groups(results)
    plot_options = PlotOptions.of(options)
    scenes = scenes_of(results, plot_options)
    overview = list(_overview(results, list(scenes.values()), plot_options)) if scenes else []
    sections = list(_sections(results, scenes))
    return filled(results, overview, sections, _abridged(results), title, command, progress)


def filled(
    results: GroupEstimates, overview: list[Plot], sections: list[Section], abridged: str,
    title: str | None, command: str | None, progress: Progress,
) -> str:  # fmt: skip
    """The page of some estimates, around these plots and sections."""
    found = [outcome.result for outcome in results.estimates if outcome.result]
    kinds, draws = [it.interval for it in found], [it.draws for it in found]
    return assembled(
        results.reading,
        overview,
        sections,
        progress,
        title=title or f"Estimates from {results.reading.name}",
        answer=blocks_of(_answer(results)),
        abridged=abridged,
        methods=methods_paragraph(results),
        command=command,
        settings=settings_of(results, results.targets, kinds, draws),
    )


def assembled(
    reading: Reading,
    overview: list[Plot],
    sections: list[Section],
    progress: Progress = silent,
    **parts: Any,
) -> str:
    """Draw the plots, and fill the template with them and the other parts."""
    plots = [*overview, *(plot for section in sections for plot in section.plots)]
    sources = {}
    for index, plot in enumerate(plots):
        progress("Drawing", index / len(plots))
        sources[plot] = b64encode(image([plot.panel], "", "svg")).decode()
    parts |= {"overview": overview, "sections": sections, "sources": sources, "by": reading.by}
    echo = blocks_of(map(plain, reading.echo))
    return templates().get_template("page.html").render(reading=echo, **parts)


def _answer(results: GroupEstimates) -> View:
    """In sentences while they are few, with everything that a reader must not miss."""
    in_table = len(results.estimates) > _MOST_SENTENCES
    yield from summary(results, MOST_SUMMARY_ROWS) if in_table else terminal.headlines(results)
    yield from mode_shares(results)
    for group, error in results.errors[:MOST_SUMMARY_ROWS]:
        yield plain(_named(group, str(error)), "check")
    yield from islice(terminal.checks(results, in_table), MOST_SUMMARY_ROWS)


def _named(group: str | None, sentence: str) -> str:
    return sentence if group is None else f"{group}: {sentence}"


def _overview(results: GroupEstimates, scenes: list[Scene], options: PlotOptions) -> Iterator[Plot]:
    if share_axes(scenes, kind := scenes[0].usual_kind):
        caption = "Each group's data and curve, with its pointwise confidence band."
        yield Plot(group_panels(results, kind, options)[0][0], captions.NAMES[kind], caption)
    if len(results.reading.groups) > FEW_GROUPS:
        panels, remark = group_panels(results, "forest", options)
        for panel in panels[:MOST_FORESTS]:
            yield Plot(panel, "Estimates by group", f"{captions.ARROWS} {remark}")


def _sections(results: GroupEstimates, scenes: dict[str | None, Scene]) -> Iterator[Section]:
    few = len(results.reading.groups) <= FEW_GROUPS
    for index, (name, scene) in enumerate(list(scenes.items())[:MOST_DETAILED_GROUPS]):
        kinds = _kinds(scene) if few else [scene.usual_kind] * (index < MOST_PANELS)
        plots = [
            Plot(scene_panels(scene, kind)[0], captions.NAMES[kind], captions.caption(scene, kind))
            for kind in kinds
        ]
        outcomes = [outcome for outcome in results.estimates if outcome.group.name == name]
        outcomes = [outcome for outcome in outcomes if outcome.result]
        first = scene.estimates[0]
        blocks = blocks_of(chain(evidence(outcomes), criteria(first), terminal.how_found(outcomes)))
        yield Section(name, f"{sample_text(first.data, first.terms)}.", plots, blocks)


def _kinds(scene: Scene) -> list[str]:
    """The usual plot first, then those that say something more about this kind of data."""
    if scene.peaks:
        return [scene.usual_kind, "threshold"]
    if not scene.has_curve:
        return ["survival" if scene.model.sample.tally["right"] else "distribution"]
    lifetimes = scene.model.sample.tally["right"] and not scene.species
    others = (
        ["survival", "hazard"] if lifetimes or scene.usual_kind == "survival" else ["distribution"]
    )
    return list(dict.fromkeys([scene.usual_kind, *others, "probability"]))


def _abridged(results: GroupEstimates) -> str:
    """What the page leaves out, to bound its time and size."""
    groups, sentences = len(results.reading.groups), []
    if groups > FEW_GROUPS:
        which = f"the first {MOST_PANELS} get" if groups > MOST_PANELS else "each gets"
        tables = f", and the first {MOST_DETAILED_GROUPS} their tables"
        tables *= groups > MOST_DETAILED_GROUPS
        sentences.append(
            f"Of these {groups:,} groups, {which} one plot{tables}. For every plot of a group, run "
            "it alone with --where: its numbers stay the same."
        )
    if groups > FEW_GROUPS and len(results.targets) > MOST_FORESTS:
        sentences.append(f"Only the first {MOST_FORESTS} quantities get a forest plot.")
    return " ".join(sentences)


def settings_of(
    results: Any, targets: Sequence[object], intervals: list[str], draws: list[int]
) -> dict[str, str]:
    """For estimates or forecasts."""
    options, reading = results.options, results.reading
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "SciPy", "Numba"))
    kinds = ", ".join(dict.fromkeys(intervals))
    return {
        "Software": f"estimand {__version__} ({libraries})",
        "Input": reading.name,
        "SHA-256": reading.sha256 or "none, as the data did not come from a file",
        "Targets": ", ".join(map(str, targets)),
        "Families": ", ".join(map(str, options.candidates)),
        "Strategy": results.strategy,
        "Interval": f"{kinds}, level {options.level:.15g}, side {options.side}",
        "Weights": CRITERIA[options.criterion],
        "Draws": ", ".join(map(str, dict.fromkeys(draws))),
        "Seed": str(options.seed),
    }
