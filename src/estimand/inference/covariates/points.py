"""A regression's rows as blocks of points, with the likelihood's gradient and information."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from estimand.data.sample import Floats
from estimand.inference.covariates import density
from estimand.inference.covariates.density import BLOCK, FEATURES, LOGIT, SHIFT

_DIFFERENCE = 1e-6
_FEWEST_BLOCKS, _MOST_PAIRS = 10, 4  # of an average
_DRAWS = 32  # that the units share, in each copy
_BLOCKS_AT_ONCE = 32  # whose products stay in the processor's cache
_STEEPEST = 20.0
"""The log of the rise in logits over all the knots. Beyond it, the rounding error between a unit's
entry and its exit could pass for a gain in likelihood."""


class Rows(NamedTuple):
    """Each lies in (lower, upper], on the curve's scale. An entry is a survivor of negative weight.

    `background` is the background hazard at an exact value, or the chance of such a death in an
    interval.
    """

    lower: Floats
    upper: Floats
    weights: Floats
    background: Floats
    features: Floats
    units: np.ndarray
    """The number of each row's unit. An entry must be treated as its unit's other row is, or the
    likelihood has no upper bound."""

    def take(self, which: np.ndarray) -> "Rows":
        return Rows(*(values[which] for values in self))

    def thinned(self, most: int) -> "Rows":
        """A systematic sample of at most so many rows of each kind, with the same total weight."""
        own = self.take(self.weights > 0)
        kinds = 2 * np.isinf(own.lower) + np.isinf(own.upper)
        places = np.where(np.isinf(own.upper), own.lower, own.upper)
        factors = np.ones(self.units.max() + 1)
        for kind in np.flatnonzero(np.bincount(kinds) > most):
            rows = np.flatnonzero(kinds == kind)
            rows = rows[places[rows].argsort(kind="stable")]
            totals = own.weights[rows].cumsum()
            chosen = totals.searchsorted((np.arange(most) + 0.5) * totals[-1] / most)
            weights = np.bincount(chosen, minlength=rows.size) * totals[-1] / most
            factors[own.units[rows]] = weights / own.weights[rows]
        weights = self.weights * factors[self.units]
        return self._replace(weights=weights).take(weights != 0)


@dataclass(frozen=True, eq=False)
class Points:
    """The likelihood as a function of the *coefficients*.

    Those are the logit at the anchor knot and each piece's log slope, at the mean of the
    covariates, and then the effects as `Effects` orders them.
    """

    knots: Floats
    """With their roundings as a second row."""
    anchor: int
    departing: int
    kinds: Floats
    tables: Floats
    units: np.ndarray
    noise: Floats | float = 0.0
    """It is added to the predictors."""

    @classmethod
    def of(cls, rows: Rows, knots: Floats, anchor: int, departing: int) -> Self:
        is_exact, is_survivor = rows.lower == rows.upper, np.isinf(rows.upper)
        far_below = knots[0] - 1e6 * np.ptp(knots)  # where F is zero
        rows = rows._replace(lower=np.where(np.isinf(rows.lower), far_below, rows.lower))
        intervals = rows.take(~is_exact & ~is_survivor)
        upper_ends = intervals._replace(lower=intervals.upper, weights=0 * intervals.weights)
        blocks = {
            density.EXACT: _blocks(rows.take(is_exact), BLOCK),
            density.SURVIVOR: _blocks(rows.take(is_survivor), BLOCK),
            density.INTERVAL: np.dstack(
                [_blocks(it, BLOCK // 2) for it in (intervals, upper_ends)]
            ),
        }
        kinds = np.repeat(list(blocks), [len(own) for own in blocks.values()]).astype(float)
        joined = np.concatenate(list(blocks.values()))
        tables, units = np.ascontiguousarray(joined[:, :-1]), joined[:, -1].astype(np.intp)
        return cls(np.array((knots, roundings_of(knots))), anchor, departing, kinds, tables, units)

    @cached_property
    def _shift_features(self) -> Floats:
        return self.tables[:, FEATURES:]

    @cached_property
    def _curve_features(self) -> Floats:
        """Those of the logit and of each log slope, which begin with a constant."""
        ones = np.ones((self.kinds.size, 1, BLOCK))
        return np.hstack((ones, self._shift_features[:, : self.departing]))

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the shift's coefficients; and of the others', a row for each predictor."""
        count, features = self.knots.shape[1], self._shift_features.shape[1]
        others = count + features + np.arange(count * self.departing).reshape(count, -1)
        return count + np.arange(features), np.column_stack((np.arange(count), others))

    def _predictors(self, coefficients: Floats) -> Floats:
        on_shift, on_curve = (coefficients[places] for places in self._places)
        predictors = on_shift[None] @ self._shift_features, on_curve @ self._curve_features
        return np.ascontiguousarray(np.hstack(predictors) + self.noise)

    def averaged(self, spread: Floats, rng: np.random.Generator) -> Self:
        """The mean log-likelihood, when the coefficients vary by standard normals times `spread`.

        Each point is copied a few times, with its predictors moved both ways by some draws. The
        units have different draws, so that the errors of so few cancel in the sum.
        """
        pairs = min(math.ceil(_FEWEST_BLOCKS / self.kinds.size), _MOST_PAIRS)
        noise = np.empty((pairs, self.kinds.size, 1 + self.knots.shape[1], BLOCK))
        which = rng.permutation(self.units.max() + 1)[self.units] % _DRAWS
        for draw in range(_DRAWS):
            block, point = np.nonzero(which == draw)
            moves = rng.standard_normal((pairs, len(spread))) @ spread
            on_shift, on_curve = (moves[:, places] for places in self._places)
            noise[:, block, SHIFT, point] = on_shift @ self._shift_features[block, :, point].T
            others = on_curve @ self._curve_features[block, :, point].T
            noise[:, block, LOGIT:, point] = others.transpose(2, 0, 1)
        kinds, tables = np.tile(self.kinds, 2 * pairs), np.tile(self.tables, (2 * pairs, 1, 1))
        tables[:, density.WEIGHT] /= 2 * pairs
        return replace(self, kinds=kinds, tables=tables, noise=np.vstack((*noise, *-noise)))

    def _terms(
        self, predictors: Floats, blocks: slice = slice(None), moved: int = SHIFT, move: float = 0.0
    ) -> float:
        kinds, tables = self.kinds[blocks], self.tables[blocks]
        return density.point_terms(self.knots, self.anchor, kinds, tables, predictors, moved, move)

    def log_likelihood(self, coefficients: Floats) -> tuple[float, Floats]:
        """Its value and its gradient."""
        derivatives = self._predictors(coefficients)
        steepest = derivatives[:, density.SLOPES :].max() + math.log(np.ptp(self.knots[0]))
        value = self._terms(derivatives) if steepest < _STEEPEST else -math.inf
        gradient, (of_shift, of_curve) = np.empty(coefficients.size), self._places
        # A trial step may overflow. It is then refused for its value, so its gradient is not used.
        with np.errstate(over="ignore", invalid="ignore"):
            gradient[of_shift] = np.einsum("bfi,bi->f", self._shift_features, derivatives[:, SHIFT])
            gradient[of_curve] = (derivatives[:, LOGIT:] @ self._curve_features.mT).sum(axis=0)
        return value, gradient

    def information(self, coefficients: Floats) -> Floats:
        """The Gauss-Newton estimate of Fisher's information.

        It leaves out the terms of the Hessian whose mean is zero. Those come from the few points
        near a corner, and are so noisy that they can cancel all the information about a shift.
        Each point's matrix is found in its few predictors, and is then carried to the features.
        """
        predictors, (of_shift, of_curve) = self._predictors(coefficients), self._places
        half = np.zeros((coefficients.size, coefficients.size))
        moves = np.full(predictors.shape[1], _DIFFERENCE)
        moves[SHIFT] *= np.ptp(self.knots[0])
        for first in range(0, self.kinds.size, _BLOCKS_AT_ONCE):
            blocks = slice(first, first + _BLOCKS_AT_ONCE)
            self._terms(derivatives := predictors[blocks].copy(), blocks)
            on_shift = _by_point(self._shift_features[blocks])
            on_curve = _by_point(self._curve_features[blocks])
            for row, move in enumerate(moves.tolist()):
                self._terms(moved := predictors[blocks].copy(), blocks, row, move)
                changes = _by_point(derivatives - moved) / move
                changes[row] /= 2  # the other half follows by symmetry
                if row == SHIFT:
                    features, places = on_shift, of_shift
                    half[np.ix_(places, places)] += (features * changes[SHIFT]) @ features.T
                else:
                    features, places = on_curve, of_curve[row - LOGIT]
                later = max(row, LOGIT)
                weighted = (changes[later:, None] * on_curve).reshape(-1, features.shape[1])
                half[np.ix_(of_curve[later - LOGIT :].ravel(), places)] += weighted @ features.T
        return half + half.T


def roundings_of(knots: Floats) -> Floats:
    """Half the length over which each corner is rounded. No two of those overlap."""
    widths = np.diff(knots)
    return 0.49 * np.minimum(np.append(widths, np.inf), np.append(np.inf, widths))


def _blocks(rows: Rows, length: int) -> Floats:
    """The rows' lower ends, and last their units. Copies of no weight fill the last block."""
    table = np.column_stack((rows.lower, rows.weights, rows.background, rows.features, rows.units))
    filling = table[:1].repeat(-len(table) % length, axis=0)
    filling[:, density.WEIGHT] = 0.0
    return np.vstack((table, filling)).reshape(-1, length, table.shape[1]).mT


def _by_point(blocks: Floats) -> Floats:
    """With a column for each point."""
    return blocks.swapaxes(0, 1).reshape(blocks.shape[1], -1)
