"""The distribution function on probability paper or as it is, and the survival function."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from estimand.core.terms import Terms
from estimand.data.background import ExpectedSurvival
from estimand.data.sample import Floats
from estimand.families.contract import LOWER
from estimand.report.plots import scales, style
from estimand.report.plots.at_risk import draw_numbers_at_risk
from estimand.report.plots.estimate_marks import answer_text, is_drawn_as_line, mark_estimate
from estimand.report.plots.labelled_rows import draw_labelled_rows
from estimand.report.plots.lettering import shortened
from estimand.report.plots.scene import Scene, side_by_side
from estimand.report.plots.style import Height
from estimand.report.text.parts import percent
from estimand.report.text.sentences import capitalised, name_of


def draw_curves(ax: Axes, scene: Scene, kind: str) -> None:
    labels, height = scene.labels(kind), _height(kind)
    _frame(ax, [scene], kind, scene.title)
    if labels:
        draw_labelled_rows(ax, scene, labels, height)
    else:
        _data(ax, scene, kind, style.INK, named=True)
    if scene.has_curve:
        draw_main_curve(ax, scene, scene.curve[0], height(scene.curve[1]))
        if scene.observed.unseen > 0.99:
            style.say(ax, "The fits put over 99% of the population before the first entry, unseen.")
    elif not scene.fitted:
        style.say(ax, f"No curve is fitted: {scene.model.ensemble.why_empty()}.")
    _band(ax, scene, height, facecolor=style.BAND, label=band_name(scene))
    draw_population(ax, scene, lambda expected, x: height(1 - expected.survival(x)))
    wanted = scene.options.candidates
    if scene.has_curve and not labels if wanted is None else wanted:
        draw_candidates(ax, scene, lambda fit, x: height(np.exp(fit.log_of(LOWER, x))))
    for index, estimate in enumerate(scene.estimates):
        label = f"{capitalised(name_of(estimate))}: {answer_text(estimate)}"
        mark_estimate(ax, estimate, index, height, style.ESTIMATE, label)
    if not labels:  # the last name already marks it
        style.mark_data_end(ax, scene.data_range[1], _clear_height(scene, kind))


def draw_groups_together(ax: Axes, scenes: Sequence[Scene], kind: str) -> None:
    """Each group's data, curve, band and answers in a colour of its own."""
    scenes, height = side_by_side(scenes), _height(kind)
    first = scenes[0].estimates
    is_single = all([e.target for e in scene.estimates] == [first[0].target] for scene in scenes)
    _frame(ax, scenes, kind, scenes[0].options.title or "")
    if is_single and scenes[0].options.title is None:
        style.set_heading(ax, textwrap.fill(capitalised(name_of(first[0])), 52), "left")
    for index, (scene, colour) in enumerate(zip(scenes, style.GROUP_COLOURS, strict=False)):
        _data(ax, scene, kind, colour, named=False)
        # A label that starts with an underscore would be left out of the legend.
        label = f" {shortened(scene.name, 28)}" + f": {answer_text(scene.estimates[0])}" * is_single
        x, cdf = scene.curve if scene.has_curve else (np.empty(0), np.empty(0))
        dashes = style.series_style(index - 1)["dashes"] if index else ()
        draw_main_curve(ax, scene, x, height(cdf), color=colour, label=label, dashes=dashes)
        _band(ax, scene, height, facecolor=colour, alpha=0.14)
    _mark_groups(ax, scenes, height, named=not is_single)
    for scene, colour in zip(scenes, style.GROUP_COLOURS, strict=False):
        name = "General population" if scene is scenes[0] else None
        draw_population(ax, scene, lambda it, x: height(1 - it.survival(x)), colour, name)
    end = max(scene.data_range[1] for scene in scenes)
    style.mark_data_end(ax, end, _clear_height(scenes[0], kind))


def _mark_groups(ax: Axes, scenes: Sequence[Scene], height: Height, named: bool) -> None:
    """Short bars lie over long ones. What the groups share, such as a horizon, has no colour."""
    coloured = zip(scenes, style.GROUP_COLOURS, strict=False)
    marks = [(estimate, colour) for scene, colour in coloured for estimate in scene.estimates]
    targets = list(dict.fromkeys(estimate.target for estimate, _ in marks))
    for index, target in enumerate(targets):
        own = [mark for mark in marks if mark[0].target == target]
        is_line = is_drawn_as_line(own[0][0])
        for estimate, colour in sorted(own, key=lambda mark: mark[0].lower - mark[0].upper):
            mark_estimate(ax, estimate, index, height, style.INK if is_line else colour, None)
        if named and index < len(style.MARKERS):
            look: dict[str, Any] = (
                {"dashes": (3, 1 + index)} if is_line else {"marker": style.MARKERS[index]}
            )
            ax.plot([], [], color=style.INK, label=capitalised(name_of(own[0][0])), **look)


def _clear_height(scene: Scene, kind: str) -> float:
    """Where the curves seldom pass at the end of the data."""
    if kind != "survival":
        return 0.2
    return 0.72 if scene.model.sample.background else 0.88


def _height(kind: str) -> Height:
    return lambda cdf: 1 - cdf if kind == "survival" else cdf


def _frame(ax: Axes, scenes: Sequence[Scene], kind: str, title: str) -> None:
    log = any(scene.on_log(kind) for scene in scenes)
    set_value_axis(ax, scenes[0], log)
    style.frame(ax, title, scenes[0].axis_label, _share_axis(ax, scenes, kind))
    if kind == "survival" and not log:
        draw_numbers_at_risk(ax, scenes)


def set_value_axis(ax: Axes, scene: Scene, log: bool) -> None:
    low, high = scene.span
    if scene.model.discrete:
        low -= 0.5
    elif scene.from_zero and not log:
        low = 0.0
    scales.value_axis(ax, low, high, log, whole=scene.model.discrete)


def draw_candidates(ax: Axes, scene: Scene, curve: Callable[[Any, Floats], Floats]) -> None:
    members, x = scene.model.ensemble.members, scene.grid()
    for index, member in enumerate(members if len(members) > 1 or scene.flexible else ()):
        if member.usable:
            look = style.candidate_style(scene, index)
            ax.plot(x, curve(member.fitted, x), drawstyle=_drawstyle(scene.model.discrete), **look)


def draw_population(
    ax: Axes, scene: Scene, curve: Callable[[ExpectedSurvival, Floats], Floats],
    colour: str = style.INK, label: str | None = "General population",
) -> None:  # fmt: skip
    """That of the sample's own ages, if it has background mortality."""
    if background := scene.model.sample.background:
        x = scene.grid()
        y = curve(background.expected, x)
        ax.plot(x, y, color=colour, linewidth=1, dashes=(1, 2.5), label=label, scaley=False)


def draw_main_curve(ax: Axes, scene: Scene, x: Floats, y: Floats, **look: Any) -> None:
    look = {"color": style.AVERAGE, "label": scene.has_curve and scene.curve_name} | look
    ax.plot(x, y, linewidth=2.2, zorder=3, drawstyle=_drawstyle(scene.is_stepped), **look)


def band_name(scene: Scene) -> str:
    options = scene.model.options
    both = percent(1 - 2 * options.alpha)
    if options.side == "both":
        return f"{both} pointwise band"
    return f"One-sided {percent(options.level)} limits"


def _drawstyle(stepped: bool) -> str:
    return "steps-post" if stepped else "default"


def _shares(scene: Scene) -> Iterator[float]:
    """Those that the vertical axis needs room for."""
    masses = scene.observed.masses
    yield from (*(masses.before + masses.after) / 2, *masses.after[:-1])
    for estimate in () if scene.peaks else scene.estimates:
        for value in (estimate.value, estimate.lower, estimate.upper):
            if place := estimate.target.on_curve(value):
                yield place[1]


def _share_axis(ax: Axes, scenes: Sequence[Scene], kind: str) -> str:
    """Set the vertical axis, and return its label."""
    scene, curved = scenes[0], [each for each in scenes if each.has_curve]
    inside = [share for each in scenes for share in _shares(each) if 1e-12 < share < 1 - 1e-12]
    if not (inside and curved):
        inside += [0.01, 0.5] if kind == "probability" or not inside else []
    top = max([*inside, *(min(each.cdf(each.span[1]), 0.9) for each in curved)])
    labelled, name = bool(scene.labels(kind)), share_name(scene.estimates[0].terms, kind)
    if kind == "probability":
        paper = scene.options.paper or scales.usual_paper(scene.model)
        scales.paper_axis(ax, paper, np.array([*inside, top]))
        return f"{name} ({paper.title() if paper in ('weibull', 'gumbel') else paper} scale)"
    # Where few have failed, the whole range would flatten the curve.
    top = 1.0 if labelled or top > 0.4 else 2 * top
    low, high = -0.03 * top, 1.03 * top
    ax.set_ylim((1 - high, 1 - low) if kind == "survival" else (low, high))
    scales.percent_axis(ax)
    return name


def share_name(terms: Terms, kind: str) -> str:
    if kind == "survival":
        return terms.word("Share above", reliability="Reliability", health="Survival")
    return terms.word(
        "Cumulative probability",
        reliability="Fraction failed",
        health="Cumulative incidence",
        ecotoxicology="Fraction of species affected",
    )


def _data(ax: Axes, scene: Scene, kind: str, colour: str, named: bool) -> None:
    observed, low, height = scene.observed, ax.get_xlim()[0], _height(kind)
    hidden = "" if named else "_"  # keeps a label out of the legend
    start, end, before, after = observed.masses
    look: dict[str, Any] = {"color": colour, "zorder": 5}
    exact = start == end
    if kind != "probability":
        x, y = observed.steps(low)
        ax.plot(x, height(y), linewidth=1.1, label=hidden + observed.name, **look)
    elif exact.any():
        shares = after if scene.model.discrete else (before + after) / 2
        ax.plot(
            end[exact], shares[exact], "o", markersize=4 if end.size < 100 else 2,
            label=hidden + observed.name, **look,
        )  # fmt: skip
    if not exact.all():
        x0, x1, y0, y1 = (part[~exact] for part in (np.maximum(start, low), end, before, after))
        corners = np.array([[x0, x1, x1, x0], height(np.array([y0, y0, y1, y1]))]).T
        alone = kind == "probability" and not exact.any()
        boxes = PolyCollection(
            list(corners), facecolor=(colour, 0.1), edgecolor=colour, linewidth=0.6, zorder=2.6,
            label=hidden + (observed.name if alone else "Data, within the box"),
        )  # fmt: skip
        ax.add_collection(boxes, autolim=False)
    for running, marker, name in ((True, "|", "Right-censored"), (False, "<", "Left-censored")):
        x, y = observed.marks(running)
        if x.size:
            # Probability paper has no steps to put them on, so they go along the foot.
            foot = kind == "probability"
            ax.plot(
                x, np.full(x.size, 0.025) if foot else height(y), marker, markerfacecolor="white",
                markersize=7 if running else 5, markeredgewidth=0.8,
                transform=ax.get_xaxis_transform() if foot else ax.transData, label=hidden + name,
                **look,
            )  # fmt: skip


def _band(ax: Axes, scene: Scene, height: Height, **look: Any) -> None:
    if scene.options.band and (scene.has_curve or scene.strategy == "nonparametric"):
        band = scene.band
        ax.fill_between(
            band.x, height(band.lower), height(band.upper), linewidth=0, zorder=0.4,
            step="post" if scene.is_stepped else None, **look,
        )  # fmt: skip
