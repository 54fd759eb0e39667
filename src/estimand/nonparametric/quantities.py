"""Quantiles and probabilities with no model, and what every such quantity states."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from estimand.core.notes import Note
from estimand.data.extent import FEW_AT_RISK
from estimand.nonparametric.floor import Floor
from estimand.nonparametric.order_statistics import limiting_rank
from estimand.nonparametric.steps import Steps
from estimand.nonparametric.turnbull import Turnbull


def open_end(upper: bool) -> float:
    return math.inf if upper else -math.inf


@dataclass(frozen=True)
class Quantity:
    """A quantity of the nonparametric curve. As it stands, this is one that has no estimate."""

    steps: Steps

    def value(self) -> float | None:
        """The estimate. None where the data do not reach it, or the curve is not unique there."""
        return None

    def limit(self, alpha: float, upper: bool) -> float:
        """A limit that misses with probability at most about `alpha`. An open one is infinite."""
        return open_end(upper)

    def floor(self, alpha: float, upper: bool) -> float:
        """The limit that a model's may not lie inside. With none, it is the opposite infinity."""
        floor = Floor.of(self.steps)
        return (
            self._floor(floor, alpha, upper)
            if floor.is_watched_from_the_start
            else open_end(not upper)
        )

    def _floor(self, floor: Floor, alpha: float, upper: bool) -> float:
        return open_end(not upper)

    def why_no_value(self) -> str:
        """A clause, for when `value` is None."""
        curve, sample = self.steps.curve, self.steps.sample
        index = self._mass_in_doubt()
        start, end = curve.start[index], curve.end[index]
        if end == math.inf and sample.entry.max() >= start:
            return f"no unit was at risk just after {start:g}"
        if end == math.inf:
            failed = percent(curve.before(index)) if curve.before(index) else "none"
            return f"the data end at {start:g}, when {failed} had failed"
        if start == -math.inf:
            return f"the lowest {percent(curve.cdf[index])} are known only to lie below {end:g}"
        return f"the data do not say where between {start:g} and {end:g} the curve rises"

    def notes(self) -> Iterator[Note]:
        """What a reader of the estimate needs to know about the curve."""
        engine = self.steps.engine
        if engine.segments.conditional:
            yield Note(
                "conditional",
                "Every unit entered late, so the nonparametric curve is conditional on surviving "
                f"to {self._first_entry:g}.",
            )
        if thin := self._tiny_risk_set():
            text = f"The nonparametric limits are wide on one side because {thin}."
            yield Note("few-at-risk", text)
        if isinstance(engine, Turnbull) and engine.slack:
            yield Note(
                "grid",
                "The overlapping rows were rounded to a grid of "
                f"{engine.segments.points.size // 2} cells for the Turnbull curve, and its limits "
                "widened by one cell.",
            )

    def _mass_in_doubt(self) -> int:
        """The mass whose unknown position leaves the quantity without a value."""
        return self.steps.curve.cdf.size - 1

    def _last_value_used(self) -> float | None:
        """The value beyond which the curve does not matter, if there is one."""
        return None

    @property
    def _first_entry(self) -> float:
        segments = self.steps.engine.segments
        return float(segments.starts[segments.origin])

    def _tiny_risk_set(self) -> str | None:
        """Name an earlier stretch that few units were watched through, for want of entries."""
        segments, last = self.steps.engine.segments, self._last_value_used()
        until = segments.top if last is None else segments.locate(last)
        watched = segments.survivors[segments.origin : min(until + 1, int(segments.entry.max()))]
        if watched.size == 0 or watched.min() >= FEW_AT_RISK:
            return None
        start, fewest = segments.starts[segments.origin + int(watched.argmin())], int(watched.min())
        when = f"just after {start:g}" if start > -math.inf else "at the start"
        who = {0: "no unit was", 1: "only 1 unit was"}.get(fewest, f"only {fewest} units were")
        return f"{who} at risk {when}"


@dataclass(frozen=True)
class Unknown(Quantity):
    reason: str

    def why_no_value(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Quantile(Quantity):
    p: float
    above: float = -math.inf
    """A limit at or below this value is open."""

    def value(self) -> float | None:
        curve, p = self.steps.curve, self.p
        slack = 1e-11 * min(p, 1 - p) + 1e-15 * p
        index = min(int(curve.cdf.searchsorted(p - slack)), curve.cdf.size - 1)
        x = float(curve.end[index])
        if curve.start[index] != x:
            return None
        is_flat = curve.cdf[index] <= p + slack and index + 1 < curve.cdf.size
        if is_flat and not self.steps.discrete and curve.start[index + 1] == curve.end[index + 1]:
            return (x + float(curve.end[index + 1])) / 2
        return x

    def limit(self, alpha: float, upper: bool) -> float:
        steps = self.steps
        if steps.complete and not (steps.discrete or steps.sample.is_weighted):
            limit = self._interpolated(alpha, upper)
        else:
            limit = steps.invert(self.p, alpha, upper)
        return limit if limit > self.above else -math.inf

    def _floor(self, floor: Floor, alpha: float, upper: bool) -> float:
        return floor.quantile(self.p, alpha, not upper)

    def _interpolated(self, alpha: float, upper: bool) -> float:
        """Between two order statistics."""
        segments, n = self.steps.segments, self.steps.sample.n
        rank, neighbour, weight = limiting_rank(n, self.p, alpha, upper)
        if not 1 <= rank <= n:
            return open_end(upper)
        pair = segments.failures.cumsum().searchsorted([rank, neighbour if weight else rank])
        outer, inner = segments.ends[pair].tolist()
        # A tied value may be the quantile itself, and then any step past it is a miss.
        return outer if segments.failures[pair].max() > 1 else outer + weight * (inner - outer)

    def _mass_in_doubt(self) -> int:
        return int(self.steps.curve.cdf.searchsorted(self.p * (1 - 1e-11)))

    def _last_value_used(self) -> float | None:
        return self.value()


@dataclass(frozen=True)
class Probability(Quantity):
    x: float
    above: bool
    """Whether it is that of a value above x, and not at or below it."""

    def _from_cdf(self, cdf: float) -> float:
        return 1 - cdf if self.above else cdf

    def value(self) -> float | None:
        segments, segment = self.steps.engine.segments, self.steps.segment_at(self.x)
        least, most = self.steps.curve.at(segments.ends[segment] if segment % 2 else self.x)
        if least != most or (segments.conditional and segment < segments.origin - 1):
            return None
        return self._from_cdf(least)

    def limit(self, alpha: float, upper: bool) -> float:
        return self._from_cdf(self.steps.cdf_limit(self.x, alpha, upper != self.above))

    def _floor(self, floor: Floor, alpha: float, upper: bool) -> float:
        return self._from_cdf(floor.cdf(self.x, alpha, upper != self.above))

    def why_no_value(self) -> str:
        if self.steps.conditional and self.x < self._first_entry:
            return f"no unit was watched before {self._first_entry:g}"
        return super().why_no_value()

    def _mass_in_doubt(self) -> int:
        curve = self.steps.curve
        return min(int(curve.end.searchsorted(self.x, side="right")), curve.cdf.size - 1)

    def _last_value_used(self) -> float:
        return self.x


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"
