"""Populations like the user's, and samples from them that are observed as the user's was."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from estimand.core.errors import NoEstimateError
from estimand.data.sample import Floats, Sample
from estimand.distributions.areas import discounted
from estimand.distributions.curves import Curves, Indices, PerDraw, Transformed
from estimand.families.contract import LOWER, UPPER
from estimand.inference.calibration.scheme import Scheme
from estimand.inference.calibration.simulation import Source, draw_table
from estimand.inference.models.sample import SampleModel
from estimand.likelihood.curves import FamilyCurves
from estimand.likelihood.model import Fitted
from estimand.targets import Target

STRETCH = 2.0
_STRETCHED_SHARE = 0.2
_EVENTS_A_PART = 1000  # a third of what one draw has room for


@dataclass(frozen=True)
class Stretch:
    """Moves the values beyond a kink `STRETCH` times as far from it."""

    kink: float
    side: int
    on_log: bool

    def __call__(self, x: Floats | float, factor: float = STRETCH) -> Floats:
        with np.errstate(all="ignore"):
            if self.on_log:
                moved = np.where(x > 0, self.kink * np.divide(x, self.kink) ** factor, x)
            else:
                moved = self.kink + factor * np.subtract(x, self.kink)
        return np.where(self.side * np.subtract(x, self.kink) > 0, moved, x)

    def undone(self, x: Floats | float) -> Floats:
        return self(x, 1 / STRETCH)

    def undone_slope(self, x: float) -> float:
        if self.side * (x - self.kink) <= 0:
            return 1.0
        return (float(self.undone(x)) / x if self.on_log else 1.0) / STRETCH


class _Stretched(Transformed):
    """The curve of stretched values. Those of counts are stretched upward, and stay whole."""

    def __init__(self, curve: Curves, stretch: Stretch) -> None:
        super().__init__(curve)
        self.curve, self.stretch = curve, stretch

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        return self.curve.cumulative_hazard(self.stretch.undone(x))

    def hazard_at(self, x: float) -> Floats:
        return self.curve.hazard_at(float(self.stretch.undone(x))) * self.stretch.undone_slope(x)

    def take(self, indices: Indices) -> Curves:
        return self

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        return self.stretch(self.curve.value_at(cumulative_hazard))

    def landmarks(self, start: Floats, rises: Sequence[float]) -> list[Floats]:
        return [*super().landmarks(start, rises), np.full(1, self.stretch.kink)]

    def limited_mean(self, horizon: float, force: float) -> Floats:
        if self.stretch.side < 0 or (force and not self.discrete):
            return super().limited_mean(horizon, force)
        if force:
            counts = np.arange(math.ceil(horizon) + 1.0)
            widths = np.diff(discounted(np.minimum(counts, horizon), force))
            return np.exp(-self.cumulative_hazard(counts[None, :-1])) @ widths
        # Above the kink, every stretch of the curve is longer by the same factor.
        below = self.curve.limited_mean(min(self.stretch.kink, horizon), 0.0)
        whole = self.curve.limited_mean(float(self.stretch.undone(horizon)), 0.0)
        return below + STRETCH * (whole - below)


@dataclass(frozen=True, eq=False)
class Population:
    name: str
    fitted: Fitted
    design: Scheme
    events: int
    stretch: Stretch | None = None

    def __str__(self) -> str:
        return self.name

    def value(self, target: Target) -> float:
        curve = FamilyCurves(self.fitted)
        return float(target.value(_Stretched(curve, self.stretch) if self.stretch else curve)[0])

    def _unstretched(self, x: Floats | float) -> Floats:
        x = self.stretch.undone(x) if self.stretch else np.asarray(x)
        return np.floor(x) if self.fitted.model.family.discrete else x

    @cached_property
    def _sources(self) -> list[Source]:
        """A drawn table does not say whose entry is whose, so each entry is drawn on its own."""
        design = self.design._replace(
            grid=self._unstretched(self.design.grid),
            schedule=self._unstretched(self.design.schedule),
            horizon=float(self._unstretched(self.design.horizon)),
        )
        hazards, parts = -self.fitted.log_of(UPPER, design.grid), self.events // _EVENTS_A_PART + 1
        sources = []
        for entry in np.unique(design.units["entry"]):
            units = design.units[design.units["entry"] == entry]
            for part in range(parts):
                share = units.copy()
                share["count"] = (units["count"] + (np.arange(units.size) + part) % parts) // parts
                if share["count"].any():
                    own = design._replace(units=share[share["count"] > 0])
                    sources.append(Source(own, hazards, self.fitted.record))
        return sources

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_sources"}

    def sample(self, rng: np.random.Generator) -> Sample:
        tables = []
        for source in self._sources:
            if (table := draw_table(source, int(rng.integers(2**63)), 0)) is None:
                raise NoEstimateError("the sample has far more failures than the real one")
            table = table[:, table[2] > 0]
            entry = source.scheme.grid[source.scheme.units["entry"][0]]
            tables.append(np.vstack((table, np.full(table.shape[1], entry))))
        lower, upper, counts, entry = np.hstack(tables)
        if self.fitted.model.family.on_log:  # a unit's own steps may reach back past zero
            lower = np.where(np.isfinite(lower), np.maximum(lower, 0), lower)
        if self.stretch:
            lower, upper, entry = map(self.stretch, (lower, upper, entry))
        return Sample.from_intervals(lower, upper, counts=counts, entry=entry)


def populations_like(model: SampleModel, target: Target) -> list[Population]:
    """Each plausible fit, and last the best with the tail toward the target stretched."""
    assert model.simulation is not None
    ensemble, design = model.fitted_ensemble, model.simulation.scheme
    events = round(model.sample.events)
    members = sorted(ensemble.plausible, key=lambda member: -member.weight)
    found = [Population(m.candidate.model.name, m.fitted, design, events) for m in members]
    stretch = _stretch_toward(model, ensemble.best.fitted, target)
    return [
        *found,
        Population(f"stretched {found[0].name}", found[0].fitted, design, events, stretch),
    ]


def _stretch_toward(model: SampleModel, best: Fitted, target: Target) -> Stretch:
    """The kink leaves a fifth of the range of probability that the data span beyond it."""
    sample = model.sample
    seen = np.concatenate((sample.lower, sample.upper))
    seen = seen[np.isfinite(seen)]
    low, high = np.exp(best.log_of(LOWER, [seen.min(), seen.max()]))
    share = target.share_below(FamilyCurves(best))
    side = -1 if share < (low + high) / 2 and not model.discrete else 1
    at = (low + high) / 2 + side * (0.5 - _STRETCHED_SHARE) * (high - low)
    kink = float(best.at_hazard(-math.log1p(-min(at, 1 - 1e-9))))
    return Stretch(kink, side, side < 0 and kink > 0 and bool(seen.min() >= 0))
