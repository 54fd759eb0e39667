"""From cumulative hazards to the failures of a fleet: their expected number, and draws of it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from estimand.data.sample import Floats
from estimand.inference.forecasts.fleet import Fleet, Window
from estimand.inference.forecasts.outlooks import CERTAIN, Hazard

_DRAWN_CELLS, _FITTED_CELLS = 40, 4000
_SMALL_CHANCE = 0.1
"""Competing modes are taken to keep their proportions over a time in which so few units fail."""
_MOST_HALVINGS = 24


class Counts(NamedTuple):
    """By mode, period and draw. With several modes, the first row is their sum."""

    expected: Floats
    drawn: Floats


def fitted_counts(hazards: Sequence[Hazard], fleet: Fleet, window: Window) -> Floats:
    """By mode and period, under one curve a mode."""
    fleet = fleet.gathered(_FITTED_CELLS, window)
    return _chances(hazards, fleet.ages, window, fleet.background_hazards(window).T) @ fleet.counts


def drawn_counts(
    hazards: Sequence[Hazard], draws: int, fleet: Fleet, window: Window, seed: int
) -> Counts:
    """Each cohort's failures are binomial under each curve.

    They are dealt out to the periods afterwards, so that a step leaves the total as it is.
    """
    fleet, totals, dealing = fleet.gathered(_DRAWN_CELLS, window), *(
        np.random.Generator(np.random.SFC64([seed, stream])) for stream in (5, 6)
    )  # fmt: skip
    expected, drawn = np.zeros((2, len(hazards) + (len(hazards) > 1), len(window.ends), draws))
    cohorts = fleet.ages.tolist(), fleet.counts.tolist(), fleet.background_hazards(window)
    for age, units, background in zip(*cohorts, strict=True):
        chances = _chances(hazards, age, window, background)
        expected += units * chances
        for own, counts in zip(chances, drawn, strict=True):
            ahead = own[::-1].cumsum(axis=0)[::-1]
            failing = totals.binomial(int(units), np.minimum(ahead[0], 1.0))
            some = np.flatnonzero(failing)
            left = failing[some]
            for period in range(len(own) - 1):
                now = dealing.binomial(left, np.minimum(own[period, some] / ahead[period, some], 1))
                counts[period, some] += now
                some, left = some[left > now], (left - now)[left > now]
            counts[-1, some] += left
    return Counts(expected, drawn)


def present_rates(hazards: Sequence[Hazard], fleet: Fleet, moment: float) -> Floats:
    """By mode and draw, the failures expected in the next moment."""
    window = Window(moment)
    fleet, rates = fleet.gathered(_DRAWN_CELLS // 2, window), np.zeros((1, 1))
    for age, units in zip(fleet.ages.tolist(), fleet.counts.tolist(), strict=True):
        rates = rates + units * _chances(hazards, age, window, np.zeros(1))[:, 0]
    return rates


def _chances(hazards: Sequence[Hazard], ages: Any, window: Window, background: Floats) -> Floats:
    """That a unit of such an age fails in each period, of each mode before any other.

    `background` is a known cumulative hazard from now to each period's end, which adds to theirs.
    """

    def at(time: float) -> Floats:
        reached = window.age_at(ages, time)
        point = reached if reached.ndim else float(f"{reached:.14g}")
        return np.array([hazard(point) for hazard in hazards])

    def within(start: float, end: float, before: Floats, after: Floats, depth: int) -> Floats:
        rises = np.maximum(after - before, 0.0)
        total = rises.sum(axis=0)
        chance = np.exp(np.minimum(now - before.sum(axis=0), 0.0)) * -np.expm1(-total)
        if len(hazards) == 1:
            return chance[None]
        if depth and chance.size and chance.mean() > _SMALL_CHANCE:
            middle = (start + end) / 2
            halves = (start, middle, before, there := at(middle)), (middle, end, there, after)
            return np.add(*(within(*half, depth - 1) for half in halves))
        return np.vstack([chance, chance * rises / np.maximum(total, 1e-300)])

    times = [0.0, *window.ends]
    levels = [at(time) + known for time, known in zip(times, [0.0, *background], strict=True)]
    # A unit that a curve says cannot have got so old fails at once.
    levels[0] = np.where(levels[0] >= CERTAIN * (1 - 1e-9), 0.0, levels[0])
    now = levels[0].sum(axis=0)
    spans = zip(pairwise(times), pairwise(levels), strict=True)
    return np.stack([within(*ends, *both, _MOST_HALVINGS) for ends, both in spans], axis=1)
