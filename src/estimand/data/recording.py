"""How values were recorded: the scale that they live on, and the step that they were rounded to."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from estimand.data.sample import Floats, Sample

_OFF_STEP = 0.01  # of a step: what float32, or a change of unit to a few digits, leaves
_COARSE = 0.5  # a step matters once it is this many standard errors of the centre
_MOST_ODD = 5  # units that may lie off the step, and never more than a quarter of the root of all


@dataclass(frozen=True)
class Recording:
    """A value recorded as x stands for a continuous one in (x - step, x].

    So at each recorded value the two have the same distribution function, and no failure falls
    after the end of observation.
    """

    origin: float | None
    """The curve's scale is the log of the distance above this; with None, the value itself."""
    step: float = 0.0
    """Zero unless the values are counts, or coarsely rounded."""
    offset: float = 0.0
    """One of the values that can be recorded."""
    counts: bool = False

    @classmethod
    def of(cls, sample: Sample, origin: float | None, counts: bool) -> Self:
        if counts:
            return cls(-1.0, 1.0, 0.0, True)
        return cls(
            origin,
            *_coarse_step(*distinct(sample.lower[sample.exact], sample.counts[sample.exact])),
        )

    def scaled(self, x: ArrayLike) -> Floats:
        x = np.asarray(x, dtype=float)
        if self.origin is None:
            return x
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(x - self.origin, 0.0))

    def unscaled(self, y: ArrayLike) -> Floats:
        y = np.asarray(y, dtype=float)
        with np.errstate(over="ignore"):
            return y if self.origin is None else np.exp(y) + self.origin

    def round_up(self, x: ArrayLike) -> Floats:
        """The first recordable value at or above x."""
        return self._rounded(x, 1.0)

    def round_down(self, x: ArrayLike) -> Floats:
        return self._rounded(x, -1.0)

    def _rounded(self, x: ArrayLike, sign: float) -> Floats:
        x = np.asarray(x, dtype=float)
        if not self.step:
            return x
        slack = 1e-9 if self.counts else _OFF_STEP
        steps = sign * np.ceil(sign * (x - self.offset) / self.step - slack)
        if self.origin is not None and sign > 0:
            below_all = math.floor((self.origin - self.offset) / self.step + slack)
            steps = np.maximum(steps, below_all + 1)
        # In decimal units, so that three steps of 0.1 are the 0.3 that was recorded.
        unit = 10.0 ** min(max(9 - math.floor(math.log10(self.step)), 0), 22)
        values = self.offset + steps * self.step
        with np.errstate(over="ignore", invalid="ignore"):
            tidy = np.round(values * unit) / unit
            return np.where(np.abs(tidy - values) < 1e-9 * self.step, tidy, values)

    def heaps(self, sample: Sample) -> Floats:
        """The ends of the steps that hold far more units than either neighbour, beyond chance."""
        exact = sample.exact
        values, ties = distinct(self.round_up(sample.lower[exact]), sample.counts[exact])
        is_next = np.diff(values) < 1.5 * self.step
        beside = np.maximum(np.append(0, ties[:-1] * is_next), np.append(ties[1:] * is_next, 0))
        ends = values[ties > 2 * beside + 3 * np.sqrt(ties)]
        return np.array((ends - self.step, ends))

    def bounds(self, sample: Sample) -> tuple[Floats, Floats, Floats]:
        """Each row's lower and upper bound and entry for the continuous value, once scaled."""
        lower, upper, entry, exact = sample.lower, sample.upper, sample.entry, sample.exact
        if self.step:
            # To outlast a point between two recordable values is to outlast the lower of them.
            upper = np.where(exact, self.round_up(upper), upper)
            lower = self.round_down(np.where(exact, upper - self.step, lower))
            entry = self.round_down(entry)
            rounded = self.round_down(upper)
            possible = self.scaled(rounded) > self.scaled(lower)
            upper = np.where(possible, rounded, self.round_up(upper))
        return self.scaled(np.maximum(lower, entry)), self.scaled(upper), self.scaled(entry)


def distinct(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The values, ascending, and the units at each."""
    if counts.size and counts.max() == 1:  # sorting alone is several times quicker
        values, ties = np.unique(values, return_counts=True)
        return values, ties.astype(float)
    values, which = np.unique(values, return_inverse=True)
    return values, np.bincount(which, counts).astype(float)


def _coarse_step(values: Floats, counts: Floats) -> tuple[float, float]:
    """A step that all but a few odd units lie on, and a value on it.

    No digit is read, so any unit of measurement will do.
    """
    units = counts.sum()
    if values.size < 3 or counts[counts > 1].sum() < units / 3:
        return 0.0, 0.0
    low, high = values[counts.cumsum().searchsorted([0.25 * units, 0.75 * units])]
    offset, most_odd = float(values[counts.argmax()]), min(int(math.sqrt(units) / 4), _MOST_ODD)
    # The values with the most ties are tried first, since one odd value may halve the step.
    for fewest_ties in range(most_odd, -1, -1):
        if (tied := values[counts > fewest_ties]).size < 3:
            continue
        gaps = np.diff(tied)
        gaps = gaps[gaps > 1e-9 * (tied[-1] - tied[0])]
        step = float(gaps.sum() / np.round(gaps / gaps.min()).sum())
        places = (values - offset) / step
        if counts[np.abs(places - np.round(places)) >= _OFF_STEP / 2].sum() <= most_odd:
            is_coarse = step > _COARSE * (high - low) / math.sqrt(units)
            return (step, offset) if is_coarse else (0.0, 0.0)
    return 0.0, 0.0
