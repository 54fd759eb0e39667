"""The calibrated test of a trial value, and the limits that come from inverting it.

A sign of -1 asks whether a place is too low, and 1 whether it is too high. Scores are multiplied by
the sign, so that large is always extreme.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from estimand.data.sample import Floats
from estimand.fitting.axis import Axis
from estimand.fitting.constraint import Goal
from estimand.fitting.limits import normal_critical
from estimand.parallel import Progress, run_chunks, silent
from estimand.selection.simulation import Simulation, Source

TIE = 1e-3
"""Scores this close are equal within the solver's tolerance, and count in both tails."""

CHEAP_DRAWS = 199
_CHUNK = 50
_MOST_ROUNDS = 10


class Critical(NamedTuple):
    """The score beyond which a place is rejected, and that level one standard error either way."""

    level: float
    low: float
    high: float
    left_out: float
    """The share of draws that had no estimate."""
    lumpy_gap: float | None = None
    """Where many draws tie with the observed score, as with counts, the level moves
    with the place and says little. This is then the p-value's distance from alpha, in normal units.
    """


class Limit(NamedTuple):
    place: float
    critical: Critical


def _counted(scores: Floats) -> float:
    """How many draws a p-value is out of.

    Those with no estimate are left out, but only so far. Where nearly all have none, the trial value
    is far from data that have one, and leaving them all out would accept it for want of draws.
    """
    return max(np.count_nonzero(~np.isnan(scores)), scores.size / 4)


def _p_value(scores: Floats, observed: float) -> float:
    return (1 + np.count_nonzero(scores >= observed - TIE)) / (1 + _counted(scores))


def _critical(scores: Floats, alpha: float, observed: float) -> Critical:
    """The p-value is at most alpha exactly where the observed score exceeds this level."""
    ranked = np.concatenate(([np.inf], -np.sort(-scores[~np.isnan(scores)]) + TIE, [0.0]))
    rank = math.floor(alpha * (1 + _counted(scores)) + 1e-9)
    error = math.sqrt(rank * (1 - alpha))
    level, low, high = np.interp(
        [rank, rank + error, max(rank - error, min(rank, 1))], np.arange(ranked.size), ranked
    )
    ties = np.count_nonzero(np.abs(scores - observed) <= TIE)
    gap = normal_critical(alpha) - normal_critical(min(_p_value(scores, observed), 0.9))
    lumpy_gap = gap if ties > 3 + rank / 10 and rank else None
    return Critical(float(level), float(low), float(high), float(np.isnan(scores).mean()), lumpy_gap)


def _standard_error(alpha: float, draws: int) -> float:
    """Of the critical level, if scores are about standard normal."""
    return math.sqrt(alpha * (1 - alpha) / draws) / NormalDist().pdf(normal_critical(alpha))


@dataclass(frozen=True)
class Calibration:
    simulation: Simulation
    axis: Axis
    draws: int
    threads: int

    def _sources(self, goal: Goal) -> Iterator[Source]:
        """Each plausible candidate, held at the goal. The best comes first."""
        for member in sorted(self.simulation.ensemble.plausible, key=lambda m: -m.weight):
            root, held = member.working.hold(goal)
            if math.isfinite(root):
                yield self.simulation.source(held)

    def _scores(self, sources: list[Source], goal: Goal, draws: range) -> Floats:
        """One row of scores for each source."""
        parts = [draws[start : start + _CHUNK] for start in range(0, len(draws), _CHUNK)]
        chunks = [(source, goal, part) for source in sources for part in parts]
        scores = run_chunks(lambda chunk: self.simulation.scores(*chunk), chunks, self.threads)
        return np.concatenate(scores).reshape(len(sources), len(draws))

    def p_value(self, place: float, sign: int) -> float:
        goal = self.axis.goal(place)
        observed, sources = sign * self.simulation.ensemble.score(goal), list(self._sources(goal))
        if not sources:  # no candidate can have this value
            return 0.0 if observed > 0 else 1.0
        scores = sign * self._scores(sources, goal, range(self.draws))
        return max(_p_value(row, observed) for row in scores)

    def rejects(self, place: float, sign: int, alpha: float) -> bool:
        """The verdict of `p_value` on 199 draws, reached with as few of them as it takes."""
        goal = self.axis.goal(place)
        observed = sign * self.simulation.ensemble.score(goal)
        for source in self._sources(goal):
            scores, exceeded = np.empty(0), 0
            while scores.size < CHEAP_DRAWS:
                more = range(scores.size, min(2 * scores.size + 12, CHEAP_DRAWS))
                scores = np.append(scores, sign * self.simulation.scores(source, goal, more))
                exceeded = np.count_nonzero(scores >= observed - TIE)
                if 1 + exceeded > alpha * (1 + CHEAP_DRAWS) + 1e-9:
                    return False
            if _p_value(scores, observed) > alpha + 1e-12:
                return False
        return observed > 0

    def critical(self, place: float, sign: int, alpha: float, draws: int) -> Critical:
        """The worst over the sources. One that is clearly not the worst gets no more draws."""
        goal = self.axis.goal(place)
        sources = list(self._sources(goal))
        if not sources:
            return Critical(0.0, 0.0, 0.0, 0.0)
        observed, scores = sign * self.simulation.ensemble.score(goal), np.empty((len(sources), 0))
        while True:
            done = scores.shape[1]
            more = range(done, min(draws, max(2 * done, self.pilot_draws(alpha))))
            scores = np.hstack((scores, sign * self._scores(sources, goal, more)))
            levels = [_critical(row, alpha, observed) for row in scores]
            worst = max(levels, key=lambda own: (round(own.level, 3), own.lumpy_gap or -math.inf))
            if more.stop == draws:
                return worst
            margin = 3 * _standard_error(alpha, more.stop) * math.sqrt(1 - more.stop / draws)
            close = [k for k, own in enumerate(levels) if own.level >= worst.level - margin]
            sources, scores = [sources[k] for k in close], scores[close]

    def pilot_draws(self, alpha: float) -> int:
        return min(self.draws, math.ceil(10 / alpha) - 1)

    def limit(self, sign: int, alpha: float, progress: Progress = silent) -> Limit:
        """Search on a few draws first, and then on all of them from where that ended."""
        progress("Calibrating", 0.0)
        search = _Search(self, sign, alpha)
        level, few = normal_critical(alpha), self.pilot_draws(alpha)
        if few < self.draws:
            rough = search.settle(level, few).level
            level = rough if rough < math.inf else search.score_at_end
        progress("Calibrating", 0.3)
        critical = search.settle(level, self.draws)
        place = search.place_at(critical.level)
        if self.axis.whole:
            place = search.settle_count(place)
        return Limit(place, critical)


class _Search:
    """For the level that is its own critical level, at the place where the observed score meets it."""

    def __init__(self, calibration: Calibration, sign: int, alpha: float) -> None:
        self.calibration, self.sign, self.alpha = calibration, sign, alpha
        self.ensemble, self.axis = calibration.simulation.ensemble, calibration.axis
        self.end = self.axis.ends[sign > 0]
        self.start = self.ensemble.place_at(self.axis, sign * normal_critical(alpha))
        self.seen: dict[tuple[float, int], Critical] = {}

    @cached_property
    def score_at_end(self) -> float:
        return self.sign * self.ensemble.score(self.axis.goal(self.end))

    def place_at(self, level: float) -> float:
        if level == math.inf:
            return self.end
        return self.ensemble.place_at(self.axis, self.sign * level, self.start)

    def critical(self, place: float, draws: int) -> Critical:
        if (place, draws) not in self.seen:
            self.seen[place, draws] = self.calibration.critical(place, self.sign, self.alpha, draws)
        return self.seen[place, draws]

    def settle(self, level: float, draws: int) -> Critical:
        """The level is infinite if the far end of the axis is accepted."""
        few = self.calibration.pilot_draws(self.alpha)
        tolerance = (0.4 if draws == self.calibration.draws else 1.0) * _standard_error(self.alpha, draws)
        accepted, rejected = (-math.inf, math.inf), (math.inf, -math.inf)  # a level and its gap
        for _ in range(_MOST_ROUNDS):
            place = self.place_at(level)
            critical = self.critical(place, draws)
            if place == self.end:
                level = self.score_at_end
                if level <= critical.level:
                    return critical._replace(level=math.inf)
            gap = critical.level - level
            if critical.lumpy_gap is not None and not self.axis.whole:
                gap, error = critical.lumpy_gap, _standard_error(self.alpha, draws)
                critical = Critical(level + gap, level + gap - error, level + gap + error, critical.left_out)
            if abs(gap) <= tolerance:
                return critical
            if draws > few and abs(gap) < 3 * _standard_error(self.alpha, few):
                # If a few draws show that so short a move hardly changes the level, it stands.
                here, there = (self.critical(at, few).level for at in (place, self.place_at(critical.level)))
                if abs(there - here) <= tolerance:
                    return critical
            if gap > 0:
                accepted, before = (level, gap), accepted
            else:
                rejected, before = (level, gap), rejected
            level = _next_level((level, gap), before, accepted, rejected)
            if rejected[0] - accepted[0] <= 2 * tolerance:
                break
        else:
            level = rejected[0]  # the nearest level that is known to be safe; infinite if none is
        error = (critical.high - critical.low) / 2 if critical.high < math.inf else tolerance
        return Critical(level, level - error, level + error, critical.left_out)

    def settle_count(self, place: float) -> float:
        """Among small counts the critical level jumps, so test the neighbours themselves."""

        def passed(count: float) -> bool:
            at = self.axis.place(count)
            level = self.critical(at, self.calibration.draws).level
            return (self.sign * self.ensemble.score(self.axis.goal(at)) > level) == (self.sign > 0)

        count = self.axis.value(place)
        for _ in range(3 if count < 1000 else 0):
            if not passed(count):
                count += 1
            elif count > 0 and passed(count - 1):
                count -= 1
            else:
                break
        return self.axis.place(count) if count < math.inf else place


_Trial = tuple[float, float]


def _next_level(last: _Trial, before: _Trial, accepted: _Trial, rejected: _Trial) -> float:
    """False position inside a bracket. Without one, follow the gap, faster if it closes slowly."""
    if math.isfinite(accepted[0]) and math.isfinite(rejected[0]):
        share = accepted[1] / (accepted[1] - rejected[1]) if accepted[1] < math.inf else 0.5
        return accepted[0] + min(max(share, 0.15), 0.85) * (rejected[0] - accepted[0])
    level, gap = last
    if math.isfinite(before[0]) and math.isfinite(gap) and before[0] != level:
        closing = (before[1] - gap) / (level - before[0])
        gap /= min(max(closing, 0.2), 1.5)
    return level + min(gap, 10.0)
