"""Plots of a joint fit: all conditions on one set of axes, life against stress, and residuals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from scipy import special

from estimand.core.errors import InputError, NoEstimateError, check_choice
from estimand.data.columns.variables import Factor
from estimand.data.sample import Floats, Sample
from estimand.inference.band import band_along, cdf_band, cdf_of
from estimand.inference.conditions import Condition, rows_with, units_at, variables_of
from estimand.inference.groups import GroupEstimates, as_groups
from estimand.inference.models.model import Model
from estimand.inference.results import ConditionalEstimate
from estimand.nonparametric import Nonparametric
from estimand.report.plots import style
from estimand.report.plots.curve_plot import share_name
from estimand.report.plots.estimate_marks import answer_text
from estimand.report.plots.figures import MOST_PANELS, Panel, place_first
from estimand.report.plots.plot_options import PlotOptions
from estimand.report.plots.scales import (
    paper_axis,
    percent_axis,
    tick_label,
    usual_paper,
    value_axis,
)
from estimand.report.plots.style import Height
from estimand.report.text.covariate_view import by_fit
from estimand.report.text.parts import percent
from estimand.report.text.sentences import capitalised, name_of

KINDS = ("probability", "distribution", "survival", "stress", "residuals")
_MOST_SERIES, _MOST_ASKED, _MOST_POINTS = 10, 4, 600
_MORE_COLOURS = {7: style.INK, 8: "#0072b2", 9: "#8a8a00"}
_FEWEST_IN_AN_ARM = 10
_DIAMOND: dict[str, Any] = {"marker": "D", "ls": "", "mec": "white", "ms": 7, "zorder": 8}
_SHAPES = "osD^vPX<>p"
_ASKED = (style.ESTIMATE, style.AVERAGE, "#1a1a1a", "#6a51a3")


def draw(results: Any, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
    """Of an estimate or of several. The options are those of `PlotOptions`."""
    results = as_groups(results) if isinstance(results, ConditionalEstimate) else results
    return place_first(condition_panels(results, kind, PlotOptions.of(options))[0], ax)


def condition_panels(
    results: GroupEstimates, kind: str | None, options: PlotOptions
) -> tuple[list[Panel], str]:
    """The panels, and a sentence on what they leave out."""
    if not (fits := by_fit(results)):
        raise NoEstimateError("there is nothing to plot, as no condition has an estimate")
    scenes = [JointScene(outcomes, options) for outcomes in fits]
    kind = check_choice(
        "kind of plot with a formula or weights", kind or scenes[0].usual_kind, KINDS
    )
    if not (panels := [panel for scene in scenes for panel in scene.panels(kind)]):
        raise InputError("a plot against stress needs a numeric covariate")
    remark = f"The first {MOST_PANELS} of {len(panels):,} panels." * (len(panels) > MOST_PANELS)
    return panels[:MOST_PANELS], remark


@dataclass(frozen=True)
class JointScene:
    """The outcomes of one joint fit."""

    outcomes: Sequence[Any]
    options: PlotOptions

    @property
    def first(self) -> ConditionalEstimate:
        return self.outcomes[0].result

    @property
    def joint(self) -> Any:
        return self.first.joint

    @property
    def usual_kind(self) -> str:
        return "survival" if self.first.terms.field == "health" else "probability"

    @property
    def is_by_condition(self) -> bool:
        """Whether the data are drawn for each tested condition, or else all carried to one."""
        return 0 < len(self.joint.tested_conditions) <= _MOST_SERIES

    def panels(self, kind: str) -> list[Panel]:
        if kind == "residuals":
            return [] if self.first.is_series else [Panel(self._residuals, 3.4)]
        if kind != "stress":
            return [Panel(partial(self._curves, kind), 4.1)]
        variables = variables_of(self.joint.design)
        stresses = [n for n, it in variables.items() if not isinstance(it, Factor)]
        stresses = [n for n in stresses if n not in self.joint.design.declared_factors]
        stresses.sort(key=lambda name: name not in self.first.at)
        return [Panel(partial(self._stress, name), 3.6) for name in stresses]

    @property
    def _log(self) -> bool:
        return self.joint.on_log if self.options.log is None else self.options.log

    @property
    def _label(self) -> str:
        name, unit = self.joint.design.response_name, self.first.terms.unit
        return self.options.axis_label or name + f" ({unit})" * (unit not in name.lower())

    def _frame(self, ax: Axes, x_label: str, y_label: str) -> None:
        own = str(self.outcomes[0].group.name or "").removesuffix(self.first.condition.name or "")
        style.frame(ax, self.options.title or own.removesuffix(", "), x_label, y_label)

    def _typical(self, model: Model, shares: Floats) -> Floats:
        """The model's quantiles, from a few of its curves."""
        model, strategy = model.answering(self.first.strategy), self.first.strategy
        if strategy != "flexible":
            return model.fitted_curve(strategy).quantile(shares)[0]
        curves = model.draws(strategy).curves
        few = curves.take(np.arange(0, curves.draws, 1 + curves.draws // 500))
        return np.quantile(few.quantile(shares), 0.5, axis=0, method="inverted_cdf")

    @property
    def _asked(self) -> list[ConditionalEstimate]:
        """The first estimate of each of the first few conditions."""
        firsts: dict[int, Any] = {}
        for outcome in self.outcomes:
            firsts.setdefault(id(outcome.result.model), outcome.result)
        return list(firsts.values())[:_MOST_ASKED]

    def _series(self) -> list[tuple[str, Sample, Condition | None]]:
        """The units under each tested condition, or in each arm, or else all carried to one."""
        joint, units, condition = self.joint, self.joint.layout.units, self.first.condition
        asked = [result.condition for result in self._asked]
        series: list[tuple[str, Sample, Condition | None]] = []
        for own in joint.tested_conditions if self.is_by_condition else asked:
            part = units.take(units_at(joint.design, own.at))
            if part.weights.size >= (1 if self.is_by_condition else _FEWEST_IN_AN_ARM):
                name = own.name if own.at and own.name else "Data"
                sample = Sample.from_intervals(part.lower, part.upper, entry=part.entry)
                series.append((name, sample.weighted(part.weights), own))
        if series or self.first.is_series:  # no one fit can carry the failures of all the modes
            return series
        name = f"Data, carried to {condition.name}" if condition.at else "Data"
        return [(name, joint.carried(rows_with(joint.layout, condition.at)), None)]

    def _curves(self, kind: str, ax: Axes) -> None:
        height: Height = (lambda p: 1 - p) if kind == "survival" else np.asarray
        series, colours = self._series(), dict(zip(_ASKED, self._asked, strict=False))
        points = [_points(sample) for _, sample, _ in series]
        marks = [np.array(_mark(outcome.result)).reshape(-1, 2).T for outcome in self.outcomes]
        x, shares = np.hstack([*points, *marks])
        ends = min(shares.min(initial=0.5) / 2, 0.05), max((1 + shares.max(initial=0.5)) / 2, 0.9)
        ends = ends if kind == "probability" else (0.002, 0.9999)
        grid = special.expit(np.linspace(special.logit(ends[0]), special.logit(ends[1]), 70))
        for index, ((name, _, condition), own) in enumerate(zip(series, points, strict=True)):
            look: dict[str, Any] = style.series_style(index) | {"linewidth": 0.9}
            same = [c for c, it in colours.items() if condition and it.at == condition.at]
            look["color"] = same[0] if same else _MORE_COLOURS.get(index, look["color"])
            size = 4 if own.shape[1] < 50 else 2.5
            ax.plot(own[0], height(own[1]), _SHAPES[index], c=look["color"], ms=size, label=name)
            if condition and not same:
                middle = self._typical(self.first.model.under(condition.at), grid)
                ax.plot(middle, height(grid), **look)
        for colour, result in colours.items():
            x = np.append(x, self._marks(ax, result.model, grid, height, colour))
        log = self._log and (kind == "probability" or bool(self.options.log))
        low, high = _padded(x, log)
        value_axis(ax, max(low, 0.0) if self.joint.on_log else low, self.options.until or high, log)
        for colour, result in colours.items():
            self._curve(ax, result, height, colour)
        if kind == "probability":
            paper_axis(ax, self.options.paper or usual_paper(self.first.model), grid[[0, -1]])
            ax.set_ylim(grid[0], grid[-1])
        else:
            ax.set_ylim(0, 1.02)
            percent_axis(ax)
        self._frame(ax, self._label, share_name(self.first.terms, kind))

    def _results_of(self, model: Model) -> list[ConditionalEstimate]:
        return [outcome.result for outcome in self.outcomes if outcome.result.model is model]

    def _curve(self, ax: Axes, first: ConditionalEstimate, height: Height, colour: str) -> None:
        """One condition's curve and band, across the axes and through its answers."""
        model, results, (low, high) = first.model, self._results_of(first.model), ax.get_xlim()
        space = np.geomspace if ax.get_xscale() == "log" else np.linspace
        marks = [_mark(it, end)[:1] for it in results for end in (it.value, it.lower, it.upper)]
        x = np.union1d(
            space(low, high, 80 if first.strategy == "flexible" else 40), np.hstack(marks)
        )
        x = x[(low <= x) & (x <= high) & ((x > 0) | (not model.positive))]
        if self.options.band:
            band = cdf_band(model, first.strategy, x, [it.target for it in results])
            ax.fill_between(
                x, height(band.lower), height(band.upper), color=colour, alpha=0.12, lw=0
            )
        cdf = band.value if self.options.band else cdf_of(model, first.strategy, x)
        if low == 0 and model.positive:
            x, cdf = np.append(0.0, x), np.append(0.0, cdf)
        name = first.condition.name
        unmarked = [f"{name_of(it)}, {answer_text(it)}" for it in results if not _mark(it)]
        label = ": ".join(filter(None, [name, *unmarked[:1]] if unmarked else ["Estimate", name]))
        ax.plot(x, height(cdf), color=colour, lw=2, label=label)

    def _marks(self, ax: Axes, model: Model, grid: Floats, height: Height, colour: str) -> Floats:
        """Mark one condition's answers, and return the values that must be in view."""
        middle, results = self._typical(model, grid[grid < 0.6]), self._results_of(model)
        in_view = [*middle[middle < 1e300]]
        for result in results:
            in_view += [result.target.point] if result.target.point else []
            if mark := _mark(result):
                x, shares = np.transpose(
                    [_mark(result, end) or mark for end in (result.lower, result.upper)]
                )
                cap = "|" if result.target.quantile_share else "_"
                ax.plot(x, height(shares), marker=cap, color=colour, ms=8)
                label = f"{capitalised(name_of(result))}: {answer_text(result)}"
                ax.plot(mark[0], height(mark[1]), color=colour, label=label, **_DIAMOND)
                in_view += [*x]
        return np.array(in_view)

    def _stress(self, name: str, ax: Axes) -> None:
        result, joint = self.first, self.joint
        target, stresses = result.target, np.asarray(variables_of(joint.design)[name])
        held = {key: value for key, value in result.at.items() if key != name}
        along = [o.result for o in self.outcomes if o.target == target and name in o.result.at]
        along = [own for own in along if own.at == held | {name: own.at[name]}]
        ends = [stresses.min(), stresses.max(), *(own.at[name] for own in along)]
        is_mixed = bool(set(result.averaged) - {name})
        grid = np.linspace(min(ends), max(ends), 7 if is_mixed else 21)
        grid = grid[[0, -1]] if np.isin(stresses, (0, 1)).all() else grid
        marked = [own.at[name] for own in along]
        grid, known = np.union1d(grid, marked), {own.at[name]: own.model for own in along}
        thinning = 1 + result.model.options.curves // (1000 if is_mixed else 5000)
        cases = [
            (known.get(x) or result.model.under(held | {name: x}, thinning), target) for x in grid
        ]
        for model, _ in cases:
            model.keeps_draws &= model in known.values()
        _, middle, low, high = band_along(
            grid, cases, result.strategy, marked if self.options.band else None
        )
        ax.plot(grid, middle, color=style.AVERAGE, lw=2, label=capitalised(name_of(result)))
        if self.options.band:
            level = percent(result.level) + " limits"
            ax.fill_between(grid, low, high, color=style.BAND, lw=0, label=f"Pointwise {level}")
        if not target.unit:
            if not (held and result.is_series):
                self._units(ax, stresses, joint.carried(rows_with(joint.layout, held)))
            self._value_axis_up(ax)
        for index, own in enumerate(along):
            label = f"At {name}={own.at[name]:.6g}: {answer_text(own)}" * (index < _MOST_ASKED)
            ax.plot(own.at[name], own.value, color=style.ESTIMATE, label=label, **_DIAMOND)
        where = ", ".join(
            f"{key}={value if isinstance(value, str) else f'{value:.6g}'}"
            for key, value in held.items()
        )
        self._frame(ax, name + f", at {where}" * bool(where), target.unit or self._label)

    def _value_axis_up(self, ax: Axes) -> None:
        if self._log:
            ax.set_yscale("log")
            ax.yaxis.set_major_locator(
                ticker.LogLocator(subs=(1, 2, 5) if np.ptp(np.log10(ax.get_ylim())) < 3 else (1,))
            )
            ax.yaxis.set_minor_formatter(ticker.NullFormatter())
        ax.yaxis.set_major_formatter(lambda value, _: tick_label(value))

    def _units(self, ax: Axes, x: Floats, sample: Sample) -> None:
        """Each at its value, or at the end or the middle of its interval."""
        y = np.where(sample.right, sample.lower, sample.upper)
        y = np.where(sample.interval, (sample.lower + y) / 2, y)
        shown = np.arange(y.size) % (y.size // _MOST_POINTS + 1) == 0
        for rows, marker, label in (
            (sample.exact, "o", self.first.terms.word("Observed", reliability="Failed")),
            (sample.interval, "s", "Interval-censored"),
            (
                sample.right,
                "^",
                self.first.terms.word("Right-censored", reliability="Still running"),
            ),
            (sample.left, "v", "Left-censored"),
        ):
            if (rows := rows & shown & (y > 1e-99 if self._log else True)).any():
                fill = style.MUTED if marker == "o" else "none"
                ax.plot(
                    x[rows],
                    y[rows],
                    marker,
                    ms=4 + 3 * (marker in "^v"),
                    color=style.MUTED,
                    mfc=fill,
                    label=label,
                )

    def _residuals(self, ax: Axes) -> None:
        joint = self.joint
        medians = joint.at_hazards(joint.layout.units.columns.T, np.log([2.0]))[:, 0]
        self._units(ax, medians, joint.whole_residuals)
        for share in (0.1, 0.5, 0.9):
            ax.axhline(
                -np.log1p(-share), color=style.AVERAGE, lw=0.9, ls="-" if share == 0.5 else "--"
            )
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter(lambda value, _: tick_label(value))
        ax.yaxis.set_minor_formatter(ticker.NullFormatter())
        value_axis(ax, *_padded(medians, self._log), self._log)
        label = f"Median under {joint.best.model.name}: {self._label}"
        self._frame(ax, label, "Cox-Snell residual")


def _mark(result: ConditionalEstimate, value: float | None = None) -> tuple[float, ...]:
    """Where the estimate, or another value of its target, lies on the curve, if it can be shown."""
    place = result.target.on_curve(result.value if value is None else value)
    least = 0.0 if result.model.positive else -np.inf
    return tuple(place) if place and least < place[0] < np.inf and 0 < place[1] < 1 else ()


def _points(sample: Sample) -> Floats:
    """The middles of the nonparametric curve's steps."""
    if sample.right.all() or sample.left.all():
        return np.empty((2, 0))
    curve = Nonparametric(sample).curve
    shares = (curve.cdf + np.append(0.0, curve.cdf[:-1])) / 2
    shares = np.where(
        curve.start < curve.end, curve.cdf, shares
    )  # known only at the interval's end
    kept = np.flatnonzero((curve.end < np.inf) & (shares < 1) & (shares > 0))
    return np.array((curve.end, shares))[:, kept[:: kept.size // 150 + 1]]


def _padded(x: Floats, log: bool) -> tuple[float, float]:
    x = np.log(x[(x > 0) & np.isfinite(x)]) if log else x[np.isfinite(x)]
    margin = 0.06 * np.ptp(x) or 0.5
    ends = np.array([x.min() - margin, x.max() + margin])
    low, high = np.exp(ends) if log else ends
    return float(low), float(high)
