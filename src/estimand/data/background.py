"""The mortality that a sample's units would have in the general population."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from estimand.core.arrays import Floats

OLDEST = 150
"""In years: no age is greater, and the expected survival is tabulated for this long."""

_STEPS_A_YEAR = 12
_SLACK = 1e-9  # in years or steps: a birthday that is missed by a rounding error still counts
_LEAST_SURVIVAL = 1e-250


class Mortality(NamedTuple):
    """Yearly rates, each from its age to the next. The last holds for ever."""

    ages: Floats
    rates: Floats

    def _band(self, age: Floats) -> NDArray[np.intp]:
        return (self.ages.searchsorted(age + _SLACK) - 1).clip(min=0)

    def rate(self, age: Floats) -> Floats:
        return self.rates[self._band(age)]

    def cumulative(self, age: Floats) -> Floats:
        band, totals = self._band(age), np.append(0.0, np.diff(self.ages) * self.rates[:-1])
        return totals.cumsum()[band] + self.rates[band] * (age - self.ages[band])


@dataclass(frozen=True, eq=False)
class ExpectedSurvival:
    """The mean of the units' survival curves in the general population, in the data's unit."""

    step: float
    cumulative: Floats
    """The cumulative hazard at each multiple of the step. It is straight between and beyond."""

    def _cell(self, x: Floats) -> NDArray[np.intp]:
        return (x / self.step + _SLACK).clip(0, self.cumulative.size - 2).astype(np.intp)

    def hazard(self, x: ArrayLike) -> Floats:
        return np.diff(self.cumulative)[self._cell(np.asarray(x, dtype=float))] / self.step

    def cumulative_hazard(self, x: ArrayLike) -> Floats:
        x = np.maximum(np.asarray(x, dtype=float), 0.0)
        cell = self._cell(x)
        return self.cumulative[cell] + self.hazard(x) * (x - cell * self.step)

    def survival(self, x: ArrayLike) -> Floats:
        return np.exp(-self.cumulative_hazard(x))

    def time_at(self, cumulative: float) -> float:
        """When the cumulative hazard reaches this value."""
        known = self.cumulative
        beyond = max(cumulative - known[-1], 0.0) / (known[-1] - known[-2])
        return self.step * float(np.interp(cumulative, known, np.arange(known.size)) + beyond)


@dataclass(frozen=True, eq=False)
class Background:
    """Each row of a sample in a life table. Times are in the data's unit, from its time zero."""

    name: str
    tables: tuple[Mortality, ...]
    strata: NDArray[np.intp]
    """The table of each row."""
    ages: Floats
    """In years, at time zero."""
    counts: Floats
    year: float
    """The length of a year in the data's unit."""

    def hazard(self, times: Floats) -> Floats:
        """Of each row, at its own time."""
        attained = self.ages + times / self.year
        return self._own([table.rate(attained) for table in self.tables]) / self.year

    def cumulative_hazard(self, start: Floats, end: Floats) -> Floats:
        """Of each row, between its own two times."""
        first, last = (self.ages + np.maximum(times, 0.0) / self.year for times in (start, end))
        return self._own([t.cumulative(last) - t.cumulative(first) for t in self.tables])

    def chances(self, lower: Floats, upper: Floats) -> Floats:
        """Of each row: the hazard at an exact time, or the chance of a death in its interval."""
        end = np.where(upper == np.inf, 0.0, upper)
        if ((lower == upper) | (upper == np.inf)).all():
            return self.hazard(end)
        within = -np.expm1(-self.cumulative_hazard(np.minimum(lower, end), end))
        return np.where(lower == upper, self.hazard(end), within)

    def _own(self, by_table: list[Floats]) -> Floats:
        return np.array(by_table)[self.strata, np.arange(self.strata.size)]

    def take(self, rows: NDArray[np.intp], counts: Floats) -> Self:
        """The background of some of the rows, which then have these counts."""
        by_row: dict[str, Any] = {
            name: it[rows] for name, it in vars(self).items() if isinstance(it, np.ndarray)
        }
        by_row["counts"] = counts
        return replace(self, **by_row)

    def among(self, counts: Floats) -> ExpectedSurvival:
        """With the rows counted in another way."""
        return replace(self, counts=counts).expected

    @cached_property
    def expected(self) -> ExpectedSurvival:
        """Each unit is shared between the two nearest months of age, so any number is quick."""
        steps = OLDEST * _STEPS_A_YEAR
        month, onward = np.divmod(self.ages * _STEPS_A_YEAR, 1.0)
        survival = np.zeros(steps)
        for stratum, table in enumerate(self.tables):
            counts = self.counts * (self.strata == stratum)
            units = np.bincount(month.astype(np.intp), counts * (1 - onward), steps + 2)
            units += np.bincount(month.astype(np.intp) + 1, counts * onward, steps + 2)
            cumulative = table.cumulative(np.arange(2 * steps + 2) / _STEPS_A_YEAR)
            ahead = sliding_window_view(cumulative, steps)[np.flatnonzero(units)]
            survival += units[units > 0] @ np.exp(ahead[:, :1] - ahead)
        survival /= survival[0]
        hazards = np.maximum.accumulate(-np.log(survival[survival > _LEAST_SURVIVAL]))
        return ExpectedSurvival(self.year / _STEPS_A_YEAR, hazards)
