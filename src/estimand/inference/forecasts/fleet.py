"""The units still running, and the periods in which their failures are counted."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from estimand.core.errors import InputError, check_number
from estimand.data.sample import Floats, Sample

MAX_PERIODS = 240


@dataclass(frozen=True)
class Window:
    horizon: float
    step: float | None = None
    warranty: float | None = None

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            if given is not None or name == "horizon":
                object.__setattr__(self, name, check_number(f"the {name}", given, 0, 1e150))
        if self.step and self.horizon / self.step > MAX_PERIODS * (1 + 1e-12):
            raise InputError(
                f"a step of {self.step:g} makes more than the limit of {MAX_PERIODS} periods"
            )

    @property
    def ends(self) -> list[float]:
        """Of each period, counted from now. The last may be short."""
        step = self.step or self.horizon
        earlier = range(1, math.ceil(self.horizon / step - 1e-9))
        return [*(float(f"{k * step:.14g}") for k in earlier), self.horizon]

    def age_at(self, ages: Floats | float, time: float) -> Floats:
        return np.minimum(ages + time, self.warranty or math.inf)

    def __str__(self) -> str:
        warranty = f", warranty={self.warranty:.15g}" if self.warranty else ""
        return f"failures({self.horizon:.15g}{warranty})"


class Mortality(NamedTuple):
    """The running units with their background mortality, and the place of each among the ages."""

    units: Sample
    cells: np.ndarray


@dataclass(frozen=True, eq=False)
class Fleet:
    """Ascending ages, and the units of each."""

    ages: Floats
    counts: Floats
    expired: int = 0
    """The running units that are left out, since their warranty is over."""
    mortality: Mortality | None = None

    @classmethod
    def of(cls, sample: Sample, window: Window) -> Self:
        if not sample.right.any():
            raise InputError(
                "a forecast is for the units still running, and no row is right-censored; name "
                "their flag with --event or --censored, or a shipment table's units with --shipped"
            )
        covered = sample.right & (sample.lower < (window.warranty or math.inf))
        ages, which = np.unique(sample.lower[covered], return_inverse=True)
        counts = np.bincount(which, sample.counts[covered]).astype(float)
        running = sample.take(np.flatnonzero(covered)) if sample.background and ages.size else None
        mortality = Mortality(running, which) if running else None
        return cls(ages, counts, sample.tally["right"] - int(counts.sum()), mortality)

    def background_hazards(self, window: Window) -> Floats:
        """The general population's cumulative hazard from now to the end of each period.

        It has a row for each age, and is that of the mean survival of the units of that age.
        """
        hazards = np.zeros((self.ages.size, len(window.ends)))
        if self.mortality is None:
            return hazards
        units, cells = self.mortality
        assert units.background is not None
        for period, time in enumerate(window.ends):
            own = units.background.cumulative_hazard(units.lower, window.age_at(units.lower, time))
            survival = np.bincount(cells, units.counts * np.exp(-own)) / self.counts
            hazards[:, period] = -np.log(np.maximum(survival, 1e-300))
        return hazards

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def passing(self, age: float, window: Window, time: float) -> int:
        """The units that get older than this by then, unless they fail."""
        return int(self.counts[window.age_at(self.ages, time) > age].sum())

    def gathered(self, cells: int, window: Window) -> Self:
        """With neighbours at their mean age, which leaves an error of the second order.

        A cell has neither many of the units nor much of the range. They are finer at both ends,
        where the hazard changes fastest, and among the units whose warranty runs out.
        """
        if self.ages.size <= 2 * cells:
            return self
        ages, counts = self.ages, self.counts
        shares = (1 - np.cos(np.linspace(0, np.pi, cells // 2 + 1)[1:-1])) / 2
        edges = [ages[counts.cumsum().searchsorted(shares * counts.sum())]]
        edges += [ages[0] + shares * (ages[-1] - ages[0])]
        if window.warranty:
            edges += [window.warranty - np.linspace(0, window.horizon, 5)]
        cell = np.unique(np.concatenate(edges)).searchsorted(ages)
        units, total = np.bincount(cell, counts), np.bincount(cell, counts * ages)
        # The mean of one age, rounded, must not slip below a step of the curve.
        least = ages[cell.searchsorted(np.flatnonzero(units))]
        kept = units > 0
        ages, mortality = np.maximum(total[kept] / units[kept], least), self.mortality
        if mortality:
            mortality = mortality._replace(cells=(kept.cumsum() - 1)[cell][mortality.cells])
        return type(self)(ages, units[kept].astype(float), self.expired, mortality)
