"""`estimand regress`."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from cyclopts import Parameter

from estimand.cli.command_line import changed
from estimand.cli.common import Columns, File, conditions_from, show, show_json
from estimand.core.errors import InputError, check_number
from estimand.core.strict import FORMAT


@Parameter(name="*", group="The model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The options that go to `regress`.

    Args:
        family: gaussian, binomial, poisson, negbinom or gamma; for lifetimes any continuous
            family, such as weibull. With a censoring option, gamma is the lifetime model.
        link: By default identity, logit, log, log and inverse, for the first five families.
        method: ml, firth for bias reduction, or huber to resist outliers.
        weights: A column of sampling weights or inverse variances; for proportions, of trials.
        spread: For lifetimes, a formula for a shape that varies, such as "~ arm".
        trials: The column of trials, for a response that counts successes.
        offset: A column whose coefficient is 1.
        exposure: A column of time or size at risk, whose logarithm is an offset.
        k: Where Huber's loss turns from square to straight, in scales (1.345).
        scale: How Huber's scale is found: mad or proposal2.
    """

    family: str = "gaussian"
    link: str | None = None
    method: str = "ml"
    weights: str | None = None
    spread: str | None = None
    trials: str | None = None
    offset: str | None = None
    exposure: str | None = None
    k: float | None = None
    scale: str | None = None


@Parameter(name="*", group="Standard errors")
@dataclass(frozen=True, kw_only=True)
class Errors:
    """How the covariance is found.

    Args:
        cov: model, HC0 to HC3, CR0, CR0_G, CR1, newey_west or newey_west_adjusted. By default HC3,
            or the model's for Firth's method and lifetimes without weights.
        cluster: A column of groups within which rows may depend on each other.
        lags: How far apart rows may depend on each other, for Newey-West errors.
        bread: Whether a sandwich uses the expected or the observed information.
        dispersion: A known dispersion, or pearson to estimate one for counts.
    """

    cov: str | None = None
    cluster: str | None = None
    lags: int | None = None
    bread: str = "expected"
    dispersion: float | str | None = None


@Parameter(name="*", group="Predictions", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Predictions:
    """What is predicted, and where.

    Args:
        at: Predict where COLUMN=VALUE. Give every column; repeat one for several predictions.
        interval: What the limits hold: mean (the default), observation or link.
        quantile: For lifetimes, the time by which this share fails: 0.1 for B10. May repeat.
        survival: For lifetimes, the probability of lasting beyond this time. May repeat.
        side: For lifetimes, which limits to give: both (the default), lower or upper.
    """

    at: list[str] = field(default_factory=list)
    interval: str = "mean"
    quantile: list[float] = field(default_factory=list)
    survival: list[float] = field(default_factory=list)
    side: str = "both"

    def made(self, result: Any, conditions: dict[str, list[str]], level: float) -> list[Any]:
        wide = getattr(result, "wide", result)
        if is_lifetime := hasattr(wide, "failures"):
            if self.interval != "mean":
                raise InputError("for lifetimes, give --quantile or --survival, not --interval")
        elif self.quantile or self.survival or self.side != "both":
            raise InputError("--quantile, --survival and --side need a lifetime family, as weibull")
        if self == Predictions():
            return []
        _check_conditions(conditions, wide.design)
        if not is_lifetime:
            return [result.predict(conditions, level=level, interval=self.interval)]
        asked = [(result.quantile, p) for p in self.quantile]
        asked += [(result.survival, time) for time in self.survival]
        return [
            work(target, conditions, level=level, side=self.side)
            for work, target in asked or [(result.quantile, 0.5)]
        ]


@Parameter(name="*", group="Effects and tests", show_default=False)
@dataclass(frozen=True, kw_only=True)
class Questions:
    """What else is reported.

    Args:
        effects: Effects on the response, averaged over the rows: difference, ratio or mean.
        test: A term, or a sum of terms, to test jointly. May repeat.
    """

    effects: str | None = None
    test: list[str] = field(default_factory=list)


@Parameter(name="*", group="Averaging over models")
@dataclass(frozen=True, kw_only=True)
class Averaging:
    """Which models are averaged.

    Args:
        average: Average over the subsets of the formula's terms.
        keep: A term that every model has. May repeat.
        candidate: A model to average, such as "x + z", in place of all subsets. May repeat.
        criterion: What the weights come from: aicc (the default), aic or bic.
    """

    average: bool = False
    keep: list[str] | None = None
    candidate: list[str] | None = None
    criterion: str | None = None


def regress(
    file: File,
    formula: str,
    /,
    *,
    level: float = 0.95,
    json: bool = False,
    model: ModelOptions | None = None,
    errors: Errors | None = None,
    predictions: Predictions | None = None,
    questions: Questions | None = None,
    averaging: Averaging | None = None,
    columns: Columns | None = None,
) -> int:
    """Fit a regression, with robust standard errors.

    Args:
        file: A text file, a workbook or a Parquet file, or - for standard input.
        formula: Such as "y ~ x + log(z) + group". It is run as Python code, so it must be your own.
        level: The confidence level.
        json: Print strict JSON.
    """
    check_number("--level (0.95 for 95%)", level, 0, 1)
    predictions, averaging = predictions or Predictions(), averaging or Averaging()
    conditions = conditions_from(predictions.at)
    options = (
        asdict(model or ModelOptions())
        | asdict(errors or Errors())
        | _reading(columns or Columns())
    )
    result = _fit(formula, file, options, averaging)
    made = predictions.made(result, conditions, level)
    questions = questions or Questions()
    effects = result.effects(kind=questions.effects) if questions.effects else None
    tests = [result.test(terms) for terms in questions.test]
    if checks := getattr(result, "checks", ()):
        from estimand.likelihood.covariates.checks import notes_on

        result = replace(result, notes=(*result.notes, *notes_on(checks, result.design)))
    if json:
        more = {
            "predictions": [{"at": conditions, **prediction.to_dict()} for prediction in made],
            "effects": effects and effects.to_dict(level),
            "tests": [test.to_dict() for test in tests],
            "checks": [asdict(check) for check in checks],
        }
        show_json({"format": FORMAT, **result.to_dict(level), **more})
    else:
        parts: list[tuple[Any, ...]] = [(prediction, _labels(conditions)) for prediction in made]
        parts += [(_without(result.notes, effects), level)] if effects else []
        show(_view((result, level), *parts, *((_without(result.notes, it),) for it in tests)))
    return 0


def _reading(columns: Columns) -> dict[str, Any]:
    options = changed(columns)
    if options.keys() & {"by", "label", "geometric_mean"}:
        raise InputError(
            "regress has no groups or species; put them in the formula, or use --where"
        )
    if options.keys() & {"mode", "shipped"}:
        raise InputError(
            "regress takes neither --mode nor --shipped; for one mode, give --event COLUMN=MODE"
        )
    for name, given in options.items():
        if isinstance(given, list) and name != "where":
            if len(given) > 1:
                raise InputError(f"regress takes --{name} once")
            options[name] = given[0]
    return options


def _fit(formula: str, file: str, options: dict[str, Any], averaging: Averaging) -> Any:
    if not averaging.average:
        from estimand.regression import api

        if averaging != Averaging():
            raise InputError("--keep, --candidate and --criterion go with --average")
        return api.regress(formula, file, **options)

    from estimand.regression.subsets.api import regress_average

    given = {name: it for name, it in options.items() if it is not None}
    given |= {"models": averaging.candidate, "keep": averaging.keep}
    return regress_average(formula, file, criterion=averaging.criterion or "aicc", **given)


def _without(said: tuple[str, ...], result: Any) -> Any:
    return replace(result, notes=tuple(note for note in result.notes if note not in said))


def _view(*parts: tuple[Any, ...]) -> Iterator[Any]:
    """Each part is a result, with the arguments of its view."""
    from estimand.report.views import text_view

    for place, part in enumerate(parts):
        yield from [""] * bool(place)
        yield from text_view(*part)


def _check_conditions(conditions: dict[str, list[str]], design: Any) -> None:
    from estimand.data.vocabulary import name_key
    from estimand.data.wording import listed

    spread = design.spread.levels if design.spread else {}
    needed = [*design.levels | spread, *design.offsets.values()]
    if {*map(name_key, conditions)} != {*map(name_key, needed)}:
        raise InputError(
            f"--at must give {listed(needed) or 'nothing'}, but it gives "
            f"{listed([*conditions]) or 'nothing'}"
        )


def _labels(conditions: dict[str, list[str]]) -> list[str]:
    pairs = ([f"{name}={value}" for value in values] for name, values in conditions.items())
    return [", ".join(row) for row in zip(*pairs, strict=True)]
