"""Means with no model: the whole mean, a restricted mean, a layer, and the mean of a tail."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from estimand.core.notes import Note
from estimand.data.extent import Extent
from estimand.data.sample import Flags, Floats
from estimand.distributions.areas import discounted
from estimand.nonparametric import means
from estimand.nonparametric.floor import Floor
from estimand.nonparametric.quantities import Quantity, open_end, percent
from estimand.nonparametric.turnbull import Turnbull

ENOUGH_FOR_A_MEAN = 100
"""The number of failures from which the extremes are trusted to show how far the tails reach."""

UNSEEN_REACH = 2.0
"""An unseen unit is put this many times as far from the mean as the most extreme one seen."""

_TAIL_STARTS = 13

_UNSEEN_VALUE = Note(
    "unseen-value",
    "The nonparametric limits of a mean allow for an unseen value twice as far out as the "
    "most extreme one seen; a far heavier tail cannot be ruled out.",
)


class Expectation(Quantity, ABC):
    """The mean of a rising function of the value."""

    @abstractmethod
    def amount(self, x: Floats) -> Floats:
        """What a unit that fails at x adds to the mean."""

    @property
    @abstractmethod
    def ends(self) -> tuple[float, float]:
        """The values between which the amount rises."""

    @abstractmethod
    def _trusts_extremes(self, alpha: float) -> bool:
        """Whether the sample's extremes show how far an unseen value may lie."""

    def value(self) -> float | None:
        """It exists if it is the same wherever in their intervals the masses lie.

        The mass below the lowest detection limit is put at the least detected value, which makes
        this the usual Kaplan-Meier mean of left-censored data.
        """
        curve = self.steps.curve
        least, most = self.amount(curve.start), self.amount(curve.end)
        if curve.start[0] == -math.inf and curve.cdf.size > 1 and least[0] < most[0]:
            least, most = (np.append(most[1], ends[1:]) for ends in (least, most))
        if (least != most).any():
            return None
        return float(np.clip(curve.mass @ most, most[0], most[-1]))

    def limit(self, alpha: float, upper: bool) -> float:
        steps, lowest = self.steps, 0.0 if self.steps.nonnegative else -math.inf
        lowest = self._first_entry if steps.engine.segments.conditional else lowest
        support = self._support(lowest, alpha)
        if isinstance(steps.engine, Turnbull):
            limit = means.integrated_limit(
                lambda x: steps.cdf_limit(x, alpha, not upper),
                means.grid(steps.curve, *support),
                self.amount,
                upper,
            )
        else:
            limit = means.table_limit(steps.engine, self.amount, support, alpha, upper)
        return float(np.clip(limit, *self.amount(np.array([lowest, math.inf]))))

    def _support(self, lowest: float, alpha: float) -> tuple[float, float]:
        """How low and how high a unit that the sample missed is taken to lie."""
        curve, low, high = self.steps.curve, max(lowest, self.ends[0]), self.ends[1]
        if self._trusts_extremes(alpha) and curve.cdf.size > 1:
            centre = float(curve.mass @ np.where(curve.end < np.inf, curve.end, curve.start))
            low = max(low, centre - UNSEEN_REACH * (centre - float(curve.start[0])))
            high = min(high, centre + UNSEEN_REACH * (float(curve.end[-1]) - centre))
        return min(low, high), high

    def _limit_as_read(self, floor: Floor, alpha: float, upper: bool) -> float:
        """That of the floor's reading, less what its own estimate lies outside Turnbull's.

        Moving failures past the ends of other rows makes the censoring of those informative.
        """
        reading = floor.mean_readings[not upper]
        limit = replace(self, steps=reading).limit(alpha, upper)
        if not self.steps.overlaps:
            return limit
        lowest = 0.0 if self.steps.nonnegative else -math.inf
        read, own = (
            float(it.mass @ self.amount(np.maximum(it.start, lowest) if upper else it.end))
            for it in (reading.curve, self.steps.curve)
        )
        is_outside = math.isfinite(read - own) and (read > own) == upper
        return limit - (read - own) if is_outside else limit

    def _finite_floor(self, floor: Floor, alpha: float, upper: bool) -> float:
        limit = self._limit_as_read(floor, alpha, upper)
        return limit if math.isfinite(limit) else open_end(not upper)

    def _mass_in_doubt(self) -> int:
        curve = self.steps.curve
        vague = self.amount(curve.start) < self.amount(curve.end)
        vague[0] &= curve.start[0] > -math.inf
        return _first_or_open(vague, curve.end)

    def notes(self) -> Iterator[Note]:
        yield from super().notes()
        curve, has_value = self.steps.curve, self.value() is not None
        start, end = curve.start[:1], curve.end[:1]
        counts_nondetects = start[0] == -math.inf and self.amount(start) < self.amount(end)
        if counts_nondetects and has_value:
            yield Note(
                "lowest-limit",
                f"The Kaplan-Meier estimate puts the lowest {percent(curve.cdf[0])}, which lie "
                f"below {end[0]:g}, at the least detect ({curve.end[1]:g}), and errs high.",
            )
        if counts_nondetects and self.steps.nonnegative:
            text = "The nonparametric limits take the non-detects to be zero or more."
            yield Note("nonnegative", text)
        yield from self._on_unseen_values(has_value)

    def _on_unseen_values(self, has_value: bool) -> list[Note]:
        return [_UNSEEN_VALUE] if has_value and self.ends[1] == math.inf else []


class Mean(Expectation):
    ends = (-math.inf, math.inf)

    def amount(self, x: Floats) -> Floats:
        return x

    def _trusts_extremes(self, alpha: float) -> bool:
        """With fewer failures even the median has no limits, so the extremes show nothing."""
        return bool(0.5 ** self.steps.engine.segments.failures.sum() <= alpha)

    def _support(self, lowest: float, alpha: float) -> tuple[float, float]:
        if self.steps.hides_its_spread:
            return 0.0, UNSEEN_REACH * float(self.steps.sample.upper.max())
        return super()._support(lowest, alpha)

    def _floor(self, floor: Floor, alpha: float, upper: bool) -> float:
        if not Extent.of(self.steps.sample).unfinished:
            return self._finite_floor(floor, alpha, upper)
        # The data then show only that the mean is no less than the area which they span.
        seen = RestrictedMean(self.steps, floor.span[1], 0.0)
        return seen._floor(floor, alpha, True) if upper else math.inf

    def _on_unseen_values(self, has_value: bool) -> list[Note]:
        if not self.steps.hides_its_spread:
            return super()._on_unseen_values(has_value)
        text = (
            "The non-detects hide all spread, so the mean's upper limit allows for an unseen value "
            "of twice the highest on record; a far higher one cannot be ruled out."
        )
        return [Note("unseen-value", text)]


@dataclass(frozen=True)
class RestrictedMean(Expectation):
    horizon: float
    force: float

    @property
    def ends(self) -> tuple[float, float]:
        return -math.inf, self.horizon

    def amount(self, x: Floats) -> Floats:
        return discounted(np.minimum(x, self.horizon), self.force)

    def _trusts_extremes(self, alpha: float) -> bool:
        return bool(self.steps.engine.segments.failures.sum() >= ENOUGH_FOR_A_MEAN)

    def _floor(self, floor: Floor, alpha: float, upper: bool) -> float:
        """It is no more than the mean, so neither is its lower limit."""
        own = self._own_floor(floor, alpha, upper)
        return own if upper else min(own, Mean(self.steps)._floor(floor, alpha, False))

    def _own_floor(self, floor: Floor, alpha: float, upper: bool) -> float:
        """Past the data, the upper limit gains nothing and the lower one gains all it could."""
        first, last = floor.span
        if not self.steps.positive or (upper and self.horizon < first):
            return open_end(not upper)
        horizon = min(self.horizon, last) or 1e-300
        limit = replace(self, horizon=horizon)._limit_as_read(floor, alpha, upper)
        rest = np.diff(discounted(np.array([horizon, self.horizon]), self.force))[0]
        return limit if upper else limit + float(rest)

    def _last_value_used(self) -> float:
        return self.horizon


@dataclass(frozen=True)
class Layer(Expectation):
    lower: float
    upper: float

    @property
    def ends(self) -> tuple[float, float]:
        return self.lower, self.upper

    def amount(self, x: Floats) -> Floats:
        return np.clip(x - self.lower, 0.0, self.upper - self.lower)

    def _trusts_extremes(self, alpha: float) -> bool:
        """Only the layer's own values count, and none if it has a ceiling."""
        segments = self.steps.engine.segments
        failures = segments.failures[segments.ends > self.lower].sum()
        return bool(self.upper == math.inf and 0.5**failures <= alpha)

    def _floor(self, floor: Floor, alpha: float, upper: bool) -> float:
        if self.upper > floor.span[1]:
            return open_end(not upper)
        return self._finite_floor(floor, alpha, upper)

    def _last_value_used(self) -> float:
        return self.upper if self.upper < math.inf else self.lower


@dataclass(frozen=True)
class TailMean(Quantity):
    """The mean of the upper tail is the least of c + E max(X - c, 0) / (1 - p), over all c."""

    p: float

    def value(self) -> float | None:
        curve = self.steps.curve
        masses = np.diff(np.maximum(curve.cdf, self.p), prepend=self.p)
        used = masses > 1e-12
        if not used.any() or (curve.start[used] != curve.end[used]).any():
            return None
        return float(np.average(curve.end[used], weights=masses[used]))

    def limit(self, alpha: float, upper: bool) -> float:
        """The least of that sum at the layer's limit, over the values near the quantile."""
        curve, n, p = self.steps.curve, self.steps.sample.n, self.p
        if upper and 0.5 ** (n * (1 - p)) > alpha:
            return math.inf  # too few values lie in the tail to show how far it reaches
        reach = 4 * math.sqrt(p * (1 - p) / n) + 4 / n
        first, last = curve.cdf.searchsorted([p - reach, p + reach]).clip(max=curve.cdf.size - 1)
        chosen = np.linspace(first, last, _TAIL_STARTS).round().astype(int)
        starts = np.unique([curve.start[chosen], curve.end[chosen]])
        return min(
            start + Layer(self.steps, start, math.inf).limit(alpha, upper) / (1 - p)
            for start in starts[np.isfinite(starts)].tolist()
        )

    def _mass_in_doubt(self) -> int:
        curve = self.steps.curve
        return _first_or_open((curve.start < curve.end) & (curve.cdf > self.p), curve.end)

    def notes(self) -> Iterator[Note]:
        yield from super().notes()
        if self.value() is not None:
            yield _UNSEEN_VALUE


def _first_or_open(vague: Flags, ends: Floats) -> int:
    """The mass beyond the end of the data if that is among the vague ones, and else the first."""
    return vague.size - 1 if vague[-1] and ends[-1] == math.inf else int(vague.argmax())
