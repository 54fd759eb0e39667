"""What each strategy knows of the cumulative hazard, as draws."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import special

from estimand.core.errors import NoEstimateError
from estimand.core.notes import Note
from estimand.data.sample import Floats, Sample
from estimand.distributions.curves import Curves
from estimand.inference.forecasts.fleet import Fleet, Window
from estimand.inference.intervals.known_shape import bounding_fits, has_known_shape
from estimand.inference.models.model import Model
from estimand.inference.strategies import choose
from estimand.nonparametric import Nonparametric
from estimand.nonparametric.life_table import LifeTable

Hazard = Callable[[Any], Floats]
"""The cumulative hazard: of each draw at one age, or of one curve at several."""

CERTAIN = 690.0
"""The cumulative hazard at which survival underflows."""

_KNOTS = 256
_LEVELS = 60
_USUAL_DRAWS = 5000
_CACHED_NUMBERS = 2**22


@dataclass(frozen=True, eq=False)
class Outlook:
    model: Model
    strategy: str
    why: Note
    draws: int
    low: Hazard
    high: Hazard
    """The draws for the upper limit. They are `low` unless the data only bracket the curve."""
    fitted: Hazard | None = None
    """The estimate's curve, where it is not the median of the draws."""
    fitted_high: Hazard | None = None
    """The same at its highest, where it is not unique."""
    is_bound: bool = False
    """Whether there is no estimate."""
    rivals: Mapping[str, Hazard] = field(default_factory=dict)
    """The draws of each plausible family, if there are several. A limit is their outermost."""

    @classmethod
    def of(cls, model: Model, asked: str) -> "Outlook":
        """With background mortality, the hazards are those in excess of it."""
        strategy, why = choose(model, asked)
        options, population = model.options, model.population(strategy)
        made, draws = partial(cls, model, strategy, why), options.draws or _USUAL_DRAWS
        rng = np.random.default_rng([options.seed, 3, model.stream])
        if strategy == "nonparametric":
            draws = max(draws, options.family_curves)
            return made(draws, *_beta_product(model, draws, rng))

        def hazard_of(curves: Curves) -> Hazard:
            # Units age between the values that can be recorded, unless they age in counts.
            curves = curves if model.discrete else curves.continuous().without_heaps()

            def excess(ages: Any) -> Floats:
                known = population.continuous().cumulative_hazard(ages) if population else 0.0
                return np.minimum(curves.cumulative_hazard(ages) - known, CERTAIN)

            if curves.draws == 1:
                return excess
            # The cohorts of a regular table share their ages.
            return lru_cache(maxsize=_CACHED_NUMBERS // (curves.draws * options.modes))(excess)

        if strategy != "flexible" and has_known_shape(model.ensemble):
            draws = options.family_curves
            bound = _known_shape(model, hazard_of, draws, rng)
            return made(draws, lambda age: np.zeros(draws), bound, is_bound=True)
        curves, by_family = model.draws(strategy)
        drawn = hazard_of(curves)
        if strategy == "flexible":
            return made(curves.draws, drawn, drawn)
        rivals = {name: hazard_of(own) for name, own in by_family.items()}
        fitted, is_bound = hazard_of(model.fitted_curve(strategy)), model.ensemble.undetermined
        return made(curves.draws, drawn, drawn, fitted, is_bound=is_bound, rivals=rivals)

    def under(self, family: str | None) -> "Outlook":
        """With the draws of one family alone, if that is among its rivals."""
        own = self.rivals.get(family or "")
        return replace(self, low=own, high=own) if own else self

    @property
    def is_posterior(self) -> bool:
        return self.strategy != "nonparametric" and self.low is self.high

    def unseen(self, fleet: Fleet, window: Window) -> tuple[Floats, Floats]:
        """What a curve with no model leaves out: the units that outgrow the data by each period's
        end, which may all fail; and draws of those that one more past failure would foretell.

        That failure is put where it counts most, as in the beta product's upper limit.
        """
        ends, options = window.ends, self.model.options
        if self.strategy != "nonparametric" or not fleet.size:
            return np.zeros(len(ends)), np.zeros(1)
        segments, most = _life_table(self.model).segments, self.model.extent.most
        beyond = np.array([fleet.passing(most, window, time) for time in ends], dtype=float)
        ages, before = segments.starts, np.append(0.0, fleet.counts.cumsum())
        reached = window.age_at(fleet.ages, window.horizon).searchsorted(ages, side="right")
        exposed = (before[fleet.ages.searchsorted(ages, side="right")] - before[reached]).clip(0)
        at_risk = np.maximum(segments.survivors, 1e-3)
        worst = int(np.argmax(np.where(ages < most, exposed / at_risk, 0.0)))
        rng = np.random.default_rng([options.seed, 4])
        chance = rng.beta(1, at_risk[worst], self.draws) * (ages[worst] < most)
        return beyond, rng.binomial(int(exposed[worst]), chance).astype(float)


def _known_shape(
    model: Model, hazard_of: Callable[[Curves], Hazard], draws: int, rng: np.random.Generator
) -> Hazard:
    """The confidence distribution when no unit failed: the failures expected so far are a
    standard exponential draw."""
    levels = np.geomspace(1e-3, 30, _LEVELS)
    fits = [bounding_fits(model.ensemble, math.exp(-level)) for level in levels]
    hazards = [[hazard_of(model.curve_of(fit)) for fit in each] for each in fits]
    expected = rng.permutation(-np.log((np.arange(draws) + 0.5) / draws))

    def drawn(age: float) -> Floats:
        most = [max(float(hazard(age)[0]) for hazard in each) for each in hazards]
        return np.interp(expected, levels, most)

    return drawn


def _life_table(model: Model) -> LifeTable:
    """A coarsely rounded failure lies anywhere in the step before its recorded value."""
    data, recording = model.nonparametric, model.recording
    if data and recording.step and not recording.counts:
        lower, upper, entry = replace(recording, origin=None).bounds(data.sample)
        data = Nonparametric(
            Sample.from_intervals(lower, upper, entry=entry).weighted(data.sample.counts)
        )
    table = data and data.engine
    if not isinstance(table, LifeTable):
        raise NoEstimateError(
            "no nonparametric forecast: the intervals overlap, so the numbers at risk are unknown"
        )
    return table


def _beta_product(
    model: Model, draws: int, rng: np.random.Generator
) -> tuple[Hazard, Hazard, Hazard, Hazard]:
    """Drawn and fitted, with the failures of each interval at its end and at its start."""
    table = _life_table(model)
    starts, ends = table.segments.starts[table.first], table.segments.ends[table.last]
    failed, left = table.failures, table.survivors
    # Minus the log of a Beta(r + 1, d) has these moments. Runs of them are drawn as one gamma.
    mean = np.append(0.0, (special.psi(left + failed + 1) - special.psi(left + 1)).cumsum())
    spread = special.zeta(2, left + 1) - special.zeta(2, left + failed + 1)
    knots = np.unique(np.linspace(0, failed.size, _KNOTS).round().astype(int))
    rises, spreads = np.diff(mean[knots]), np.diff(np.append(0.0, spread.cumsum())[knots])
    scales = np.maximum(spreads, 1e-300) / np.maximum(rises, 1e-150)
    steps = rng.standard_gamma((rises / scales)[:, None], (rises.size, draws)) * scales[:, None]
    at_knots = np.vstack([np.zeros(draws), steps.cumsum(axis=0)])
    fitted = np.append(0.0, np.log1p(failed / np.maximum(left, 1e-15)).cumsum())

    def passed(ages: Any, is_high: bool) -> Any:
        ended = ends.searchsorted(ages, side="right")
        return np.maximum(ended, starts.searchsorted(ages)) if is_high else ended

    def drawn(age: float, is_high: bool) -> Floats:
        place = float(np.interp(mean[passed(age, is_high)], mean[knots], np.arange(knots.size)))
        below, above = at_knots[math.floor(place)], at_knots[math.ceil(place)]
        return below + place % 1 * (above - below)

    low = partial(drawn, is_high=False)
    high = low if (starts == ends).all() else partial(drawn, is_high=True)
    return low, high, lambda x: fitted[passed(x, False)], lambda x: fitted[passed(x, True)]
