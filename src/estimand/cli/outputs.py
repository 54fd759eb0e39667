"""The files that `estimand estimate` writes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from estimand.cli.command_line import changed
from estimand.cli.files import check_outputs, write_whole
from estimand.core.errors import InputError, check_number
from estimand.report.plots.plot_options import KINDS, PlotOptions, check_plot, image_format

if TYPE_CHECKING:
    from estimand.inference.groups import GroupEstimates


@Parameter(name="*", group="Files to write", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Outputs:
    """The files, and how their plots are drawn.

    Args:
        report: An HTML page with the answer, plots, tables and methods.
        plot: A plot, as a png, svg or pdf file.
        csv: The estimates, for a spreadsheet.
        curve: A CSV file of survival, its limits and the transition probability, for each cycle.
        curve_draws: A CSV file of drawn survival curves, one a row: 1,000, or as many as --draws.
        step: The length of a cycle, in the data's unit.
        curve_until: The end of the last cycle; by default the horizon of --restricted-mean.
        plot_kind: probability, distribution, survival, hazard, forest, return or threshold; with
            --formula also stress or residuals. By default what suits.
        title: The heading of the report.
        axis_label: The name of the values in plots, with their unit.
        plot_until: The value, or the return period, to which curves are drawn.
        no_band: Leave the band out of plots, which saves its simulation.
        plot_separate: Give each group a panel of its own in the plot.
    """

    report: str | None = None
    plot: str | None = None
    csv: str | None = None
    curve: str | None = None
    curve_draws: str | None = None
    step: float | None = None
    curve_until: float | None = None
    plot_kind: str | None = None
    title: str | None = None
    axis_label: str | None = None
    plot_until: float | None = None
    no_band: bool = False
    plot_separate: bool = False

    def check(self, *sources: str | None) -> None:
        """Refuse now what would otherwise fail after the long computation."""
        check_plot(self.plot, self.plot_kind, (*KINDS, "stress", "residuals"))
        if self.title is not None and self.report is None:
            raise InputError("--title goes with --report")
        if PlotOptions(**self._plot_options) != PlotOptions() and not (self.plot or self.report):
            raise InputError("--axis-label, --plot-until and --no-band go with --plot or --report")
        if self.plot_separate and self.plot is None:
            raise InputError("--plot-separate goes with --plot")
        named = {"--report": self.report, "--plot": self.plot, "--csv": self.csv}
        named |= {"--curve": self.curve, "--curve-draws": self.curve_draws}
        if self.curve is None and self.curve_draws is None:
            if (self.step, self.curve_until) != (None, None):
                raise InputError("--step and --curve-until go with --curve or --curve-draws")
        elif self.step is None:
            raise InputError("a curve needs --step, the length of a cycle in the data's unit")
        for option, given in (("--step", self.step), ("--curve-until", self.curve_until)):
            if given is not None:
                check_number(option, given, 0)
        check_outputs({key: name for key, name in named.items() if name is not None}, *sources)

    def check_kind(self, has_formula: bool, has_threshold: bool) -> None:
        if self.plot_kind in ("stress", "residuals") and not has_formula:
            raise InputError(f"--plot-kind {self.plot_kind} goes with --formula")
        if self.plot_kind == "threshold" and not has_threshold:
            raise InputError("--plot-kind threshold goes with --threshold")
        has_no_curve = self.plot_kind in ("forest", "threshold", "stress", "residuals")
        if has_no_curve and self.plot_until is not None and not self.report:
            raise InputError(f"--plot-until has no use with --plot-kind {self.plot_kind}")

    def write(self, results: "GroupEstimates", command: str) -> list[str]:
        """Returns what the user should know about the files."""
        from estimand.core.parallel import part_of, progress_from

        contents, remarks = {}, []
        if self.csv:  # without the byte-order mark, Excel misreads letters beyond ASCII
            contents[self.csv] = results.to_csv().encode("utf-8-sig")
        if self.step:
            from estimand.inference.survival_table import survival_table
            from estimand.report.text.model_inputs import mean_areas_text

            table = survival_table(results, self.step, self.curve_until)
            for name, text in ((self.curve_draws, table.draws_to_csv), (self.curve, table.to_csv)):
                contents |= {name: text().encode("utf-8-sig")} if name else {}
            if self.curve_draws:
                remarks.append(mean_areas_text(table))
        parts = bool(self.report) + bool(self.plot)
        with progress_from(parts > 0) as progress:
            if self.report:
                contents[self.report] = results.to_html(
                    title=self.title, command=command,
                    progress=part_of(progress, 0, parts), **self._plot_options,
                ).encode()  # fmt: skip
            if self.plot:
                from estimand.report.plots.images import image
                from estimand.report.views import render

                options = PlotOptions(**self._plot_options, separate=self.plot_separate)
                panels, remark = render(results, "panels", self.plot_kind, options)
                last = part_of(progress, parts - 1, parts)
                contents[self.plot] = image(panels, remark, image_format(self.plot), last)
        write_whole(contents)
        return remarks

    @property
    def shaping_the_report(self) -> dict[str, Any]:
        """The options that change what the report shows."""
        names = ("title", "axis_label", "plot_until", "no_band")
        return {name: value for name, value in changed(self).items() if name in names}

    @property
    def _plot_options(self) -> dict[str, Any]:
        return {"axis_label": self.axis_label, "until": self.plot_until, "band": not self.no_band}
