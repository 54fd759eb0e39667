"""How covariates act on the flexible curve: as a shift, and in ways that depart from a shift.

The shift of the (log) value is linear in the formula's columns, and has a flat prior. Each column
may also move the logit, change the slope on each piece, and bend the shift. Those departures have
normal priors about zero. Beyond the tested range of a column they stay as they are at its end, so
only the shift goes on.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from estimand.data.sample import Floats
from estimand.inference.covariates.features import Features
from estimand.inference.flexible.pilot import Pilot

# The standard deviations of the departures, for one standard deviation of a column. They were
# chosen on the tuning cells of `benchmarks/study_formulas.py`.
_RIVAL_SDS = (0.03, 0.45)  # of proportional odds or hazards: the effect in logits, within these
_LINK_SD = 0.3  # of the squared linear predictor's effect in logits
_NOISE_SD, _LEVEL_NOISE_SD = 0.35, 1.5  # of a piece's log slope, times the root of its events
# These are multiplied by a size that the data choose.
_LOGIT_SD = 0.35
_SPREAD_SD = 0.15  # of the log slope throughout
_WALK_SD = 0.2  # of a Brownian motion in the log slope, over one logit
_BEND_SD = 0.11  # of the change in the shift's slope at each hinge, in logits

_FLAT_SD = 30.0  # in logits: it only keeps the curvature positive
_FORMULA_SPREAD_SD = 2.0  # of the log slope, for a column of a formula for the spread


class Departure(NamedTuple):
    """Independent normal parameters, whose variances grow with a size that the data choose."""

    loadings: Floats
    """The effects of each parameter, a row each."""
    fixed: Floats
    """The part of each variance that does not depend on the size."""
    scaled: Floats
    """The part that is multiplied by the square of the size."""

    @classmethod
    def of(cls, effects: Floats, fixed: Floats, scaled: Floats) -> Self:
        """From the two parts of the covariance of the effects in the rows of `effects`."""
        total = fixed + scaled
        shares, axes = linalg.eigh(scaled, total)
        shares = shares.clip(0, 1)
        return cls((total @ axes).T @ effects, 1 - shares, shares)

    def variances(self, size: float) -> Floats:
        return self.fixed + size**2 * self.scaled


@dataclass(frozen=True, eq=False)
class Effects:
    """The features' effects on the predictors, from parameters that are independent a priori.

    The effects are those on the shift, of every feature; then, of each departing feature, those on
    the logit, on the first piece's log slope, and so on.
    """

    features: Features
    pilot: Pilot
    scale: float
    """The change in the value over one logit."""
    shifts: Floats
    """The coefficients of the best pure shift."""

    @cached_property
    def _unit_effects(self) -> tuple[Floats, Floats]:
        """As rows: the effects on the shift; and by departing feature, those on the curve."""
        features = self.features
        count, knots = features.count, self.pilot.logits.size
        on_shift, on_curve = np.split(np.eye(count + knots * features.departing), [count])
        return on_shift, on_curve.reshape(knots, features.departing, -1).swapaxes(0, 1)

    def _on_shape(self, feature: int) -> Floats:
        """A feature's effects on the logit at the anchor knot, and on each piece's log slope."""
        on_shift, on_curve = self._unit_effects
        effects = on_curve[feature].copy()
        # The shift makes up for a move of the logit, so it stays the effect at the anchor.
        effects[0] += self.scale * on_shift[feature]
        return effects

    @cached_property
    def _rivals(self) -> Floats:
        """The effects on the shape that make up proportional odds, and proportional hazards."""
        return np.array((np.eye(self.pilot.logits.size)[0], _proportional_hazards(self.pilot)))

    def _shape_departure(self, column: int) -> Departure:
        curve, features = self.pilot.layout, self.features
        lengths = curve.lengths[curve.piece >= 0]
        steps = np.sqrt((lengths[1:] + lengths[:-1]) / 2)
        walk = np.tri(lengths.size, lengths.size - 1, -1) * steps
        walk -= curve.shares @ walk
        scaled = linalg.block_diag(_LOGIT_SD**2, _SPREAD_SD**2 + _WALK_SD**2 * walk @ walk.T)
        noise = _LEVEL_NOISE_SD if features.is_level[column] else _NOISE_SD
        fixed = np.diag(np.append(0.0, noise**2 / (curve.events + 4)))
        # Whatever a column does as a shift, it might as well do to the odds or to the hazard.
        rival_variance = np.clip(abs(features.slopes[column]), *_RIVAL_SDS) ** 2
        fixed += rival_variance * self._rivals.T @ self._rivals
        return Departure.of(self._on_shape(column), fixed, scaled)

    def _link_departure(self) -> Departure:
        """To second order, a shift, odds and hazards differ by the squared linear predictor."""
        features = self.features
        size = _LINK_SD * min(features.variance, 1.0)
        loadings = size * self._rivals @ self._on_shape(features.slopes.size)
        return Departure(loadings, np.ones(2), np.zeros(2))

    @cached_property
    def departures(self) -> list[Departure]:
        """Each column's effects on the shape, those of the square, and each column's bends."""
        features, on_shift = self.features, self._unit_effects[0]
        ends = np.cumsum([hinges.places.size for hinges in features.hinges], dtype=int)
        hinges = np.split(on_shift[features.shift_columns.stop :], ends)
        bends = [
            Departure(_BEND_SD * self.scale * own, np.zeros(len(own)), np.ones(len(own)))
            for own in hinges
            if own.size
        ]
        shapes = map(self._shape_departure, range(features.slopes.size))
        return [*shapes, self._link_departure(), *bends]

    @cached_property
    def _formula_loadings(self) -> Floats:
        """Those of the shift's coefficients, and of the spread's."""
        (on_shift, on_curve), features = self._unit_effects, self.features
        shifts = on_shift[features.shift_columns]
        spreads = on_curve[features.departing - features.spreads :, 1:].sum(axis=1)
        return np.vstack((_FLAT_SD * self.scale * shifts, _FORMULA_SPREAD_SD * spreads))

    @cached_property
    def loadings(self) -> Floats:
        """The effects of each parameter, a row each."""
        return np.vstack((self._formula_loadings, *(it.loadings for it in self.departures)))

    @property
    def places(self) -> list[slice]:
        """Where each departure's parameters are."""
        counts = [len(self._formula_loadings), *(len(it.loadings) for it in self.departures)]
        return [slice(start, end) for start, end in pairwise(np.cumsum(counts).tolist())]

    @property
    def pure_shift(self) -> Floats:
        """The parameters when nothing departs."""
        rest = np.zeros(len(self.loadings) - self.shifts.size)
        return np.append(self.shifts / (_FLAT_SD * self.scale), rest)


def _proportional_hazards(pilot: Pilot) -> Floats:
    """The change in the anchor's logit and in each log slope, per unit of log hazard ratio.

    It is scaled so that the anchor's logit moves by 1. Any logit moves in proportion to H / F.
    """
    logits = pilot.logits.clip(-30, 4)
    moves = np.logaddexp(0, logits) * (1 + np.exp(-logits))
    by_piece = np.diff(moves) / np.maximum(np.diff(logits), 1e-6)
    return np.append(1.0, by_piece / moves[pilot.layout.anchor])
