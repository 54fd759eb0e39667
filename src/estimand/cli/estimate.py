"""`estimand estimate`."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from cyclopts import Parameter

from estimand.cli.command_line import changed, command_line
from estimand.cli.common import Columns, File, conditions_from, report_errors, show, show_json
from estimand.cli.outputs import Outputs
from estimand.core.errors import InputError
from estimand.targets import (
    Cdf,
    Hazard,
    Layer,
    Mean,
    Quantile,
    RestrictedMean,
    ReturnLevel,
    Survival,
    TailMean,
    Target,
)


@Parameter(name="*", group="What to estimate (each may repeat)", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Targets:
    """The quantities.

    Args:
        quantile: The value with this share of the population below it: 0.1 for B10, 0.05 for HC5.
        cdf: The probability of a value at or below this one.
        survival: The probability of a value above this one: reliability at a mission time.
        hazard: The rate of failure at this value, among the units that have lasted so long.
        mean: The mean.
        given: An age that units have reached. --quantile, --cdf, --survival and --mean are then of
            their remaining life, counted from that age.
        restricted_mean: The mean up to this horizon.
        discount: A discount rate for the restricted mean, such as 0.035.
        discount_per: The time that the rate is per, in the data's unit: 365.25 for a year of days.
        tail_mean: The mean of the values above this quantile: 0.99 for the highest 1%.
        layer: The expected loss to the layer between two values, as in 10:50, or 10:inf.
        return_period: The level exceeded once in this many periods.
        rate: The number of values per period, for a return level.
    """

    quantile: list[float] = field(default_factory=list)
    cdf: list[float] = field(default_factory=list)
    survival: list[float] = field(default_factory=list)
    hazard: list[float] = field(default_factory=list)
    mean: bool = False
    given: list[float] = field(default_factory=list)
    restricted_mean: list[float] = field(default_factory=list)
    discount: float = 0.0
    discount_per: float | None = None
    tail_mean: list[float] = field(default_factory=list)
    layer: list[str] = field(default_factory=list)
    return_period: list[float] = field(default_factory=list)
    rate: float = 1.0

    def listed(self) -> list[Target]:
        if (self.discount or self.discount_per) and not (self.discount and self.restricted_mean):
            raise InputError("--discount and --discount-per go together, with --restricted-mean")
        if self.discount and self.discount_per is None:
            raise InputError(
                "--discount needs --discount-per, the time that the rate is per in the data's "
                "unit: for a yearly rate, 1 if the data are in years and 365.25 if in days"
            )
        if self.rate != 1 and not self.return_period:
            raise InputError("--rate goes with --return-period")
        targets = [
            *map(Quantile, self.quantile),
            *map(Cdf, self.cdf),
            *map(Survival, self.survival),
            *map(Hazard, self.hazard),
            *[Mean()] * self.mean,
            *(
                RestrictedMean(t, discount=self.discount, per=self.discount_per)
                for t in self.restricted_mean
            ),
            *map(TailMean, self.tail_mean),
            *map(_layer, self.layer),
            *(ReturnLevel(period, self.rate) for period in self.return_period),
        ]
        if not targets:
            raise InputError(
                "name what to estimate: --quantile, --cdf, --survival, --hazard, --mean, "
                "--restricted-mean, --tail-mean, --layer or --return-period"
            )
        if not self.given:
            return targets
        return [target.after(age) for age in self.given for target in targets]


def _layer(text: str) -> Layer:
    try:
        lower, upper = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--layer takes two ends, as in 10:50 or 10:inf, not {text!r}") from None
    return Layer(lower, upper)


@Parameter(name="*", group="Covariates and sampling weights", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Covariates:
    """What the distribution depends on.

    Args:
        formula: Such as "~ arrhenius(temperature) + log(voltage)". It is run as Python code, so it
            must be your own.
        at: The conditions, as COLUMN=VALUE. Repeat a column for several. A covariate that is left
            out is averaged over the sample.
        spread: A formula for a shape that varies, such as "~ arm".
        weights: A column of sampling weights.
    """

    formula: str | None = None
    at: list[str] = field(default_factory=list)
    spread: str | None = None
    weights: str | None = None


def estimate(
    file: File,
    /,
    *,
    targets: Targets | None = None,
    families: Annotated[str, Parameter(name=["--families", "--family"])] = "life",
    strategy: str = "auto",
    level: float = 0.95,
    side: str = "both",
    threshold: float | None = None,
    years: float | None = None,
    cure: Annotated[bool | None, Parameter(negative="--no-cure")] = None,
    contrast: str | None = None,
    reference: str | None = None,
    interval: str = "calibrated",
    criterion: str = "aicc",
    draws: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    terms: str | None = None,
    details: bool = False,
    json: bool = False,
    covariates: Covariates | None = None,
    columns: Columns | None = None,
    outputs: Outputs | None = None,
) -> int:
    """Estimate a quantity, with an interval that allows for the choice of model.

    Args:
        file: A text file, a workbook or a Parquet file, or - for standard input.
        families: A preset (life, field, ssd, survival, extremes, real, discrete), or a list like
            "gamma,weibull(shape=2,prior=3)".
        strategy: flexible, nonparametric, average or select. auto is flexible, unless one family
            or an interval is named.
        level: The confidence level.
        side: both, or lower or upper for one bound.
        threshold: Model only the peaks, by their excesses over this value.
        years: The length of the record, which gives the rate of peaks for a return level.
        cure: Whether the flexible curve may level off, with a share that never fails. By default
            it may under the presets survival and field.
        contrast: Compare the groups of --by, or the conditions of --at: difference or ratio.
        reference: The group to compare with; by default the first in the table.
        interval: calibrated, or for comparison with other tools profile, wald or bootstrap.
        criterion: What the weights come from: aicc, aic or bic.
        draws: The number of flexible curves (20,000), or of simulated samples from each candidate
            for the average's interval (1,999).
        seed: The same seed gives the same result.
        threads: The number of threads; by default one a core.
        terms: Whose words to use: reliability, health, ecotoxicology, environment, hydrology or
            general. By default, those that the table or the preset show.
        details: Also print how each limit was found, and its Monte Carlo error.
        json: Print strict JSON.
    """
    targets, columns, outputs = targets or Targets(), columns or Columns(), outputs or Outputs()
    wanted = targets.listed()
    modelled = changed(covariates or Covariates())
    outputs.check(file, columns.background)
    outputs.check_kind(
        has_formula=bool(modelled.keys() - {"weights"}), has_threshold=threshold is not None
    )
    reading = columns.read(file, **{name: it for name, it in modelled.items() if name != "at"})

    from estimand.core.parallel import progress_from
    from estimand.inference.first_run import compile_in_parallel
    from estimand.inference.groups import estimate_groups
    from estimand.inference.options import options_from
    from estimand.report.text.parts import plain
    from estimand.report.text.terminal import answers
    from estimand.report.views import render

    method: dict[str, Any] = {
        "families": families, "strategy": strategy, "level": level, "side": side,
        "contrast": contrast, "reference": reference, "interval": interval, "criterion": criterion,
        "draws": draws, "terms": terms, "threshold": threshold, "years": years, "cure": cure,
    }  # fmt: skip
    with progress_from(True) as progress:
        compile_in_parallel(options_from(families, threads=threads, threshold=threshold), progress)
    work: dict[str, Any] = method | {"rng": seed, "threads": threads, "progress": True}
    at = conditions_from(modelled.get("at", [])) or None
    results = estimate_groups(reading, wanted, **work, at=at, compare=False)
    if any(outcome.result for outcome in results.estimates):
        given = changed(columns) | modelled | changed(targets) | method | {"seed": seed}
        # The answer waits for nothing else. A closed pipe does not lose the files, nor a full
        # disk the output.
        try:
            show(() if json else answers(results))
        finally:
            results = results.compared(progress=True)
            try:
                typed = command_line(file, given | outputs.shaping_the_report)
                remarks = outputs.write(results, typed)
                show(() if json else (plain(f"Check: {it}", "check") for it in remarks))
            finally:
                show_json(results.to_dict()) if json else show(render(results, "grounds", details))
    return report_errors(results.errors)
