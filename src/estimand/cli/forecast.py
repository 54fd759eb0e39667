"""`estimand forecast`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from estimand.cli.command_line import changed, command_line
from estimand.cli.common import Columns, File, report_errors, show, show_json
from estimand.cli.files import write_whole
from estimand.cli.outputs import Outputs
from estimand.report.plots.plot_options import image_format

if TYPE_CHECKING:
    from estimand.inference.forecasts.result import GroupForecasts


@Parameter(name="*", group="Files to write", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Files:
    """The files.

    Args:
        report: An HTML page with the forecast, its plot, its periods and the methods.
        plot: The running total with its band, as a png, svg or pdf file.
        csv: The periods, for a spreadsheet.
        title: The heading of the report.
        axis_label: The name of the time ahead in plots, with its unit.
    """

    report: str | None = None
    plot: str | None = None
    csv: str | None = None
    title: str | None = None
    axis_label: str | None = None

    def write(self, results: "GroupForecasts", command: str) -> None:
        contents = {}
        if self.csv:
            contents[self.csv] = results.to_csv().encode("utf-8-sig")
        if self.report:
            page = results.to_html(title=self.title, command=command, axis_label=self.axis_label)
            contents[self.report] = page.encode()
        if self.plot:
            from estimand.report.plots.figures import first_panels
            from estimand.report.plots.forecast_plot import forecast_panels
            from estimand.report.plots.images import image

            panels = first_panels(forecast_panels(results, self.axis_label))
            contents[self.plot] = image(*panels, image_format(self.plot))
        write_whole(contents)


def forecast(
    file: File,
    /,
    *,
    horizon: float,
    step: float | None = None,
    warranty: float | None = None,
    families: Annotated[str, Parameter(name=["--families", "--family"])] = "life",
    strategy: str = "auto",
    level: float = 0.95,
    side: str = "both",
    criterion: str = "aicc",
    cure: Annotated[bool | None, Parameter(negative="--no-cure")] = None,
    draws: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    terms: str | None = None,
    json: bool = False,
    columns: Columns | None = None,
    files: Files | None = None,
) -> int:
    """Forecast how many of the units still running will fail, with a prediction interval.

    Args:
        file: A text file, a workbook or a Parquet file, or - for standard input.
        horizon: The further time for which every unit runs, in the unit of the data.
        step: The length of a period, to give each period and the running total.
        warranty: The age after which a failure is not counted.
        families: A preset such as life or field, or a list like "gamma,weibull(shape=2)".
        strategy: flexible, nonparametric, average or select. auto is flexible, unless one family
            is named.
        level: The level of the prediction interval.
        side: both, or lower or upper for one limit.
        criterion: What the weights come from: aicc, aic or bic.
        cure: Whether the flexible curve may level off. By default it may under survival and field.
        draws: The number of curves: 20,000 flexible ones, and otherwise 2,500 to 5,000.
        seed: The same seed gives the same result.
        threads: The number of threads; by default one a core.
        terms: Whose words to use, such as reliability or health.
        json: Print strict JSON.
    """
    columns, files = columns or Columns(), files or Files()
    Outputs(**vars(files)).check(file)
    reading = columns.read(file)

    from estimand.inference.forecasts.api import forecast_groups
    from estimand.report.text.forecast_view import forecast_view

    method: dict[str, Any] = {
        "horizon": horizon, "step": step, "warranty": warranty, "families": families,
        "strategy": strategy, "level": level, "side": side, "criterion": criterion, "draws": draws,
        "terms": terms, "cure": cure,
    }  # fmt: skip
    results = forecast_groups(reading, **method, rng=seed, threads=threads, progress=True)
    if any(outcome.result for outcome in results.forecasts):
        given = changed(columns) | method | {"seed": seed}
        given |= {"title": files.title, "axis_label": files.axis_label}
        try:
            files.write(results, command_line(file, given, "forecast"))
        finally:  # a full disk does not lose the answer, nor a closed pipe the files
            show_json(results.to_dict()) if json else show(forecast_view(results))
    return report_errors(results.errors)
