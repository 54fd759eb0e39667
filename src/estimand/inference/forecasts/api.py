"""Forecasts of a sample, and of a table's groups and failure modes."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from estimand.core.errors import EstimandError
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.parallel import Progress, progress_from
from estimand.data.reading import OPTIONS
from estimand.inference.forecasts.fleet import Fleet, Window
from estimand.inference.forecasts.outlooks import Outlook
from estimand.inference.forecasts.prediction import Numbers, forecast_from, predict
from estimand.inference.forecasts.result import Forecast, GroupForecasts, Period
from estimand.inference.models.model import Model
from estimand.inference.outcomes import Outcome, attempt
from estimand.inference.request import Request, Unit
from estimand.inference.strategies import choose

_SETTINGS = ("level", "side", "draws", "rng", "threads", "criterion", "cure", "terms")
_PLOTTED = 12
_COMPETING = Note(
    "competing-modes",
    "A mode's forecast counts the units that fail of it before any other mode.",
)


@checks_keywords(passes_on=lambda: OPTIONS)
def forecast(
    sample: Any,
    horizon: float,
    families: Any = "life",
    strategy: str = "auto",
    level: float = 0.95,
    side: str = "both",
    draws: int | None = None,
    rng: Any = 0,
    threads: int | None = None,
    *,
    step: float | None = None,
    warranty: float | None = None,
    criterion: str = "aicc",
    cure: bool | None = None,
    terms: str | None = None,
    progress: bool | Progress = False,
    **columns: Any,
) -> Forecast:
    """How many of the units still running fail within the horizon, with a prediction interval.

    The interval carries both the uncertainty of the curve and the chance of the count. Every
    right-censored unit is taken to be in service, and failed units are not replaced. The options
    that are not listed here are those of `estimate`.

    Args:
        sample: A `Sample`, or a table.
        horizon: The further time for which every unit runs, in the unit of the data.
        step: The length of a period. `periods` then has each one, and the running total.
        warranty: The age after which a failure is not counted.
        **columns: For a table, the options of `read_groups`, such as `shipped`. With `mode`, the
            result's `modes` has each failure mode's forecast.

    Raises:
        InputError: The data or an option cannot be right, or no unit is still running.
        NoEstimateError: The strategy has no curve for these data.
    """
    settings = {"level": level, "side": side, "draws": draws, "rng": rng, "threads": threads}
    settings |= {"criterion": criterion, "cure": cure, "terms": terms}
    window, request = (
        Window(horizon, step, warranty),
        Request.of(sample, families, strategy, **settings, **columns),
    )
    outcomes = _forecasts(request.alone("forecast", "forecast_groups"), window, progress)
    for outcome in outcomes:
        if outcome.error and outcome.group.keys.get("mode"):
            raise type(outcome.error)(f"{outcome.group.name}: {outcome.error}")
        outcome.unwrap()
    return outcomes[0].unwrap()


@checks_keywords(passes_on=lambda: (*_SETTINGS, *OPTIONS))
def forecast_groups(
    reading: Any,
    horizon: float,
    families: Any = "life",
    strategy: str = "auto",
    *,
    step: float | None = None,
    warranty: float | None = None,
    progress: bool | Progress = False,
    **options: Any,
) -> GroupForecasts:
    """`forecast` for each group of a table, where one group's error does not lose the others.

    `reading` is what `read_groups` returns, or a table with that function's options, such as `by`.
    """
    window, request = (
        Window(horizon, step, warranty),
        Request.of(reading, families, strategy, **options),
    )
    outcomes = _forecasts(request, window, progress)
    return GroupForecasts(request.reading, window, strategy, request.options, tuple(outcomes))


def _forecasts(
    request: Request, window: Window, progress: bool | Progress
) -> list[Outcome[Forecast]]:
    outcomes = []
    with progress_from(progress) as show:
        for unit, of_unit in request.units(show):
            of_unit("Forecasting", 0.0)
            outcomes += _forecast_unit(unit, window, request.strategy)
    return outcomes


def _forecast_unit(unit: Unit, window: Window, strategy: str) -> list[Outcome[Forecast]]:
    """The whole unit comes first, and then any modes."""
    try:
        outcomes = _with_modes(unit, window, strategy)
    except EstimandError as error:
        return [Outcome(opened.group, None, None, error) for opened in unit]
    if len(window.ends) < _PLOTTED / 2:
        finer = _Finer(unit, replace(window, step=window.horizon / _PLOTTED), strategy)
        outcomes = [
            replace(o, result=o.result and replace(o.result, _finer=partial(finer.periods, index)))
            for index, o in enumerate(outcomes)
        ]
    whole, *modes = outcomes
    by_mode = {str(o.group.keys["mode"]): o.result for o in modes if o.result}
    return [replace(whole, result=whole.result and replace(whole.result, modes=by_mode)), *modes]


@dataclass(frozen=True)
class _Finer:
    """The same forecasts in shorter periods, which only a plot asks for."""

    unit: Unit
    window: Window
    strategy: str

    @cached_property
    def _outcomes(self) -> list[Outcome[Forecast]]:
        outcomes = _with_modes(self.unit, self.window, self.strategy)
        self.unit[0].unwrap().spare_memory()
        return outcomes

    def periods(self, index: int) -> tuple[Period, ...]:
        result = self._outcomes[index].result
        return result.periods if result else ()


def _with_modes(unit: Unit, window: Window, asked: str) -> list[Outcome[Forecast]]:
    model = unit[0].unwrap()
    strategy, why = choose(model, asked)
    fleet, answering = Fleet.of(model.sample, window), model.answering(strategy)
    if strategy == "nonparametric":  # which takes no life table
        fleet = replace(fleet, mortality=None)
    tried = [attempt(it.group, None, partial(_outlook, it, asked)) for it in unit[1:]]
    modes = [outcome.result for outcome in tried if outcome.result]
    numbers = predict(modes, fleet, window) if modes else []
    if answering.modes and len(modes) == len(tried):
        whole, total = replace(modes[0], model=answering, strategy=strategy, why=why), numbers[0]
    else:
        whole = Outlook.of(answering.basis, asked)
        total = predict([whole], fleet, window)[0]
    numbers = numbers[len(modes) > 1 :]
    if strategy == "flexible" and len(modes) == len(tried):
        numbers = _adding_up_to(total, numbers)
    found = iter(
        forecast_from(mode, own, fleet, window, [_COMPETING])
        for mode, own in zip(modes, numbers, strict=True)
    )
    outcomes = [Outcome(o.group, None, next(found) if o.result else None, o.error) for o in tried]
    return [Outcome(unit[0].group, None, forecast_from(whole, total, fleet, window)), *outcomes]


def _outlook(opened: Outcome[Model], asked: str) -> Outlook:
    return Outlook.of(opened.unwrap(), asked)


def _adding_up_to(whole: Numbers, modes: list[Numbers]) -> list[Numbers]:
    """Medians do not add up, so the whole's is divided in proportion to the modes'."""
    together = np.maximum(np.sum([mode.totals for mode in modes], axis=0), 1e-300)
    return [mode._replace(totals=whole.totals * (mode.totals / together)) for mode in modes]
