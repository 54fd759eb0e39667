"""A forecast, and those of a table's groups and failure modes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from estimand.core.errors import EstimandError
from estimand.core.notes import Note
from estimand.core.result import ResultBase
from estimand.core.strict import strict
from estimand.core.terms import Terms
from estimand.data.reading import Group, Reading
from estimand.inference.forecasts.fleet import Window
from estimand.inference.models.model import Model
from estimand.inference.options import Options
from estimand.inference.outcomes import Outcome, document


class Period(NamedTuple):
    """The failures from `start` to `end`, counted from now, and the running total."""

    start: float
    end: float
    value: float
    lower: float
    upper: float
    total: float
    total_lower: float
    total_upper: float


class Forecasts(ResultBase):
    """What one forecast and several have in common."""

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the running total with its prediction band, and return the axes."""
        return self._render("plot", ax, **options)

    def to_html(self, **options: Any) -> str:
        """The report: one page that needs no other file."""
        return self._render("page", **options)

    def to_csv(self) -> str:
        """One row for each period, for a spreadsheet."""
        return self._render("csv")


@dataclass(frozen=True, repr=False)
class Forecast(Forecasts):
    """The number of running units that fail within the horizon, with a prediction interval.

    `value` estimates the expected number, under the default by its median over the curves. It is
    NaN where there is only a bound. The limits are whole numbers; an open one is 0 or `running`.
    """

    value: float
    lower: float
    upper: float
    level: float
    side: str
    strategy: str
    running: int
    """The units at risk: those still running, and younger than the warranty."""
    periods: tuple[Period, ...]
    beyond_data: bool
    notes: tuple[Note, ...]
    draws: int
    seed: int
    window: Window
    model: Model = field(compare=False)
    modes: Mapping[str, "Forecast"] = field(default_factory=dict)
    """The failures of each mode, with the other modes at work too."""
    _finer: Callable[[], tuple[Period, ...]] | None = field(default=None, compare=False)

    @property
    def path(self) -> tuple[Period, ...]:
        """Periods that are short enough for a plot."""
        return self._finer() if self._finer else self.periods

    @property
    def terms(self) -> Terms:
        return self.model.terms

    def to_dict(self) -> dict[str, Any]:
        names = (
            *("strategy", "value", "lower", "upper", "level", "side", "draws", "seed"),
            *("running", "beyond_data", "notes"),
        )
        own = {"target": str(self.window), "interval": "prediction", **vars(self.window)}
        own |= {name: getattr(self, name) for name in names}
        return strict(own | {"data": self.model.sample.tally, "periods": self._records()})

    def _records(self) -> list[dict[str, Any]]:
        return [period._asdict() for period in self.periods]

    def as_groups(self) -> "GroupForecasts":
        """With its modes, as the views take them."""
        sample = self.model.sample
        outcomes = [Outcome(Group(None, sample), None, self)]
        if self.modes:
            outcomes = [
                Outcome(Group(mode or "whole unit", it.model.sample, place=(None, mode)), None, it)
                for mode, it in ((None, self), *self.modes.items())
            ]
        groups, by = tuple(outcome.group for outcome in outcomes), "mode" if self.modes else None
        reading = Reading.of(*groups, by=by)
        options = self.model.options
        return GroupForecasts(reading, self.window, self.strategy, options, tuple(outcomes))


@dataclass(frozen=True, repr=False)
class GroupForecasts(Forecasts):
    """The forecast, or the error, of each group and failure mode."""

    reading: Reading
    window: Window
    strategy: str
    options: Options
    forecasts: tuple[Outcome[Forecast], ...]

    @property
    def errors(self) -> list[tuple[str | None, EstimandError]]:
        return [(o.group.name, o.error) for o in self.forecasts if o.error]

    def to_dict(self) -> dict[str, Any]:
        whole = document(self.reading, self.forecasts)
        blank = {"target": str(self.window), "value": None, "lower": None, "upper": None}
        for row in whole["results"]:
            row |= blank if "error" in row else {}
        return whole

    def _records(self) -> list[dict[str, Any]]:
        return [
            o.group.keys | row
            for o in self.forecasts
            for row in (o.result._records() if o.result else [{"error": str(o.error)}])
        ]

    def as_groups(self) -> "GroupForecasts":
        return self
