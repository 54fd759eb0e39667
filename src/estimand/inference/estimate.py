"""The main job: an estimate whose interval allows for the choice of model, and its test."""

from collections.abc import Sequence
from typing import Any, overload
from weakref import WeakSet

from estimand.core.errors import InputError, NoEstimateError, check_choice, check_number
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import Progress, progress_from, silent
from estimand.distributions.curves import Curves
from estimand.inference.groups import answer
from estimand.inference.intervals.known_shape import has_known_shape
from estimand.inference.models.model import Model
from estimand.inference.request import TABLE_OPTIONS, Request
from estimand.inference.results import Estimate
from estimand.inference.strategies import choose, chosen_method
from estimand.targets import Target, check_target

_ALTERNATIVES = {"greater": (-1,), "less": (1,), "two-sided": (-1, 1)}

_latest_models: WeakSet[Model] = WeakSet()


@overload
def estimate(
    sample: Any, target: Target, families: Any = ..., strategy: str = ...,
    level: float = ..., side: str = ..., draws: int | None = ..., rng: Any = ...,
    threads: int | None = ..., *, interval: str = ..., criterion: str = ...,
    threshold: float | None = ..., years: float | None = ...,
    cure: bool | None = ..., terms: str | None = ..., progress: bool | Progress = ...,
) -> Estimate: ...  # fmt: skip
@overload
def estimate(
    sample: Any, target: Sequence[Target], families: Any = ..., strategy: str = ...,
    level: float = ..., side: str = ..., draws: int | None = ..., rng: Any = ...,
    threads: int | None = ..., *, interval: str = ..., criterion: str = ...,
    threshold: float | None = ..., years: float | None = ...,
    cure: bool | None = ..., terms: str | None = ..., progress: bool | Progress = ...,
) -> list[Estimate]: ...  # fmt: skip
@overload
def estimate(
    sample: Any, target: Target | Sequence[Target], families: Any = ..., strategy: str = ...,
    level: float = ..., side: str = ..., draws: int | None = ..., **table: Any,
) -> Any: ...  # fmt: skip
@checks_keywords(passes_on=lambda: TABLE_OPTIONS)
def estimate(
    sample: Any,
    target: Target | Sequence[Target],
    families: Any = "life",
    strategy: str = "auto",
    level: float = 0.95,
    side: str = "both",
    draws: int | None = None,
    rng: Any = 0,
    threads: int | None = None,
    *,
    interval: str = "calibrated",
    criterion: str = "aicc",
    threshold: float | None = None,
    years: float | None = None,
    cure: bool | None = None,
    terms: str | None = None,
    progress: bool | Progress = False,
    **table: Any,
) -> Estimate | list[Estimate]:
    """Estimate a quantity, with an interval that allows for not knowing the model.

    Args:
        sample: A `Sample`, a table, or plain values, which are taken as a complete sample.
        target: The quantity, such as `Quantile(0.1)`. A list of targets gives a list of results.
        families: A preset, or a list of family names and `Candidate`s.
        strategy: "flexible", "nonparametric", "average" or "select". "auto" is "flexible", unless
            one family or an `interval` is named: then it is "average".
        level: The confidence level of the interval, or of the one bound.
        side: "both", "lower" or "upper".
        draws: The number of flexible curves (20,000), or for the calibrated interval that of
            simulated samples from each plausible candidate (1,999).
        rng: A seed or a NumPy Generator. The same seed gives the same result on any `threads`.
        threads: The number of threads, or None for one a core.
        interval: "calibrated", or for comparison with other tools "profile", "wald" or "bootstrap".
        criterion: What the weights come from: "aicc", "aic" or "bic".
        threshold: Model only the excesses over this value. Targets are still those of all values.
        years: The length of the record, which with a threshold gives the rate of peaks.
        cure: Whether the flexible curve may level off, with a share that never fails. By default
            it may under the presets `survival` and `field`.
        terms: Whose words to print: "reliability", "health", "ecotoxicology", "environment",
            "hydrology" or "general". By default, those that the table or the preset show.
        progress: True for a progress bar, or a function of a description and the share done.
        **table: For a table with covariates, a `formula` such as "hours ~ stress", which is run as
            Python code; `at`, the conditions, as in {"stress": 0.4}; and `spread`, a formula for a
            shape that varies. A covariate left out of `at` is averaged over the sample, and several
            rows give a list of results. `weights` are sampling weights: a column or an array. The
            options of `read_sample`, such as `event`, go here too.

    Raises:
        InputError: The data or an option cannot be right.
        NoEstimateError: The data give neither an estimate nor a bound.
    """
    settings = {"level": level, "side": side, "draws": draws, "rng": rng, "threads": threads}
    settings |= {"interval": interval, "criterion": criterion, "terms": terms, "cure": cure}
    request = _request(sample, families, strategy, settings | table, threshold, years)
    several = isinstance(target, Sequence) and not isinstance(target, str)
    targets: list[Any] = list(target) if several else [target]  # type: ignore[arg-type]
    with progress_from(progress) as show:
        results = [outcome.unwrap() for outcome in answer(request, targets, show)]
    _release_earlier_draws([result.model for result in results])
    return results if several or request.has_rows else results[0]


def _release_earlier_draws(models: Sequence[Model]) -> None:
    """A program may keep thousands of results, but mostly plots or exports only its latest.

    An earlier result that needs its draws makes them again, once, and then keeps them.
    """
    earlier = list(_latest_models)
    _latest_models.clear()
    _latest_models.update(models)
    for model in earlier:
        for owner in (model, *model.shared_fits):
            owner.release()


def _request(
    data: Any,
    families: Any,
    strategy: str,
    keywords: dict[str, Any],
    threshold: float | None,
    years: float | None,
) -> Request:
    if named := [name for name in ("by", "mode") if keywords.get(name) not in (None, "none")]:
        raise InputError(
            f"this gives the results of one sample; use estimate_groups for {named[0]}"
        )
    request = Request.of(data, families, strategy, threshold=threshold, years=years, **keywords)
    return request.alone("estimate", "estimate_groups")


def _only_model(request: Request) -> Model:
    if len(request.conditions) > 1:
        raise InputError("give one set of conditions as at")
    unit, _ = next(request.units(silent))
    return unit[0].unwrap()


@checks_keywords(passes_on=lambda: TABLE_OPTIONS)
def p_value(
    sample: Any,
    target: Target,
    value: float,
    alternative: str = "two-sided",
    *,
    families: Any = "life",
    strategy: str = "auto",
    level: float = 0.95,
    draws: int | None = None,
    rng: Any = 0,
    threads: int | None = None,
    criterion: str = "aicc",
    threshold: float | None = None,
    years: float | None = None,
    cure: bool | None = None,
    **table: Any,
) -> float:
    """Test that the target equals `value`: the test that `estimate`'s interval inverts.

    `alternative` is "greater" (a small p-value shows that the target exceeds `value`), "less" or
    "two-sided". `level` sets the least number of draws. The other options are those of `estimate`.
    """
    signs = _ALTERNATIVES[check_choice("alternative", alternative, _ALTERNATIVES)]
    value = check_number("the value to test", value)
    if check_target(target).unit == "Probability" and not 0 <= value <= 1:
        raise InputError(f"the value to test is a probability, so it cannot be {value:g}")
    settings = {"level": level, "draws": draws, "rng": rng, "threads": threads}
    settings |= {"criterion": criterion, "cure": cure}
    model = _only_model(_request(sample, families, strategy, settings | table, threshold, years))
    method = chosen_method(model, target, strategy)
    return min(1.0, len(signs) * min(float(method.p_value(value, sign)) for sign in signs))


@checks_keywords(passes_on=lambda: TABLE_OPTIONS)
def curves(
    sample: Any,
    families: Any = "life",
    draws: int | None = None,
    rng: Any = 0,
    threads: int | None = None,
    *,
    strategy: str = "auto",
    level: float | None = None,
    side: str = "both",
    criterion: str = "aicc",
    threshold: float | None = None,
    years: float | None = None,
    cure: bool | None = None,
    terms: str | None = None,
    **table: Any,
) -> Curves:
    """Draw the curves of the model that `estimate` answers from, given the same options.

    Under `flexible` these are the flexible curves. Under `average`, `select` or one named family
    they come from the families' posteriors, in proportion to their weights. With a `threshold`
    they are those of all the values, and answer only above it. A `level` only sets the least
    number of draws.

    Raises:
        InputError: The data or an option cannot be right.
        NoEstimateError: The strategy has no curves for these data, as when no unit failed.
    """
    # Without a level, any number of draws will do.
    level = level or (0.95 if draws is None or side != "both" else 1e-10)
    settings = {"level": level, "side": side, "draws": draws, "rng": rng, "threads": threads}
    settings |= {"criterion": criterion, "cure": cure, "terms": terms}
    model = _only_model(_request(sample, families, strategy, settings | table, threshold, years))
    if strategy == "nonparametric":
        raise InputError("the nonparametric strategy draws no curves")
    chosen = choose(model, strategy)[0]
    if chosen == "nonparametric" or has_known_shape(model.ensemble):
        reason = model.ensemble.why_empty() if not model.ensemble.usable else "they show no spread"
        raise NoEstimateError(f"no curves for these data: {reason}")
    return model.draws(chosen).curves
