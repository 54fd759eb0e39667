"""Curves whose log odds are piecewise linear in the value, or in its logarithm."""

import math
from collections.abc import Callable
from copy import copy

import numpy as np

from estimand.core.arrays import Floats
from estimand.data.recording import Recording
from estimand.distributions.areas import discounted
from estimand.distributions.curves import Curves, Indices, PerDraw

_NUMBERS_IN_CACHE = 16_000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_TOLERANCE = 1e-3  # of a table: in logits at the middle of a piece, where most units lie
_MOST_HALVINGS, _PILOT_DRAWS = 10, 48
FARTHEST_LOGIT = 700.0
"""A logit whose odds are still finite."""


class PiecewiseCurves(Curves):
    """The logit of F runs straight between knots, and on beyond the first and the last.

    Args:
        knots: A row a knot and a column a draw. With an origin, they are logs of the distance
            above it.
        logits: The logit of F at each knot. A curve whose last two are equal levels off.
    """

    def __init__(
        self,
        knots: Floats,
        logits: Floats,
        origin: float | None,
        seed: int = 0,
        efficiency: float = 1.0,
    ) -> None:
        super().__init__(knots.shape[1], origin, seed, efficiency)
        self.knots, self.logits, self._scale = knots, logits, Recording(origin)
        self._running_means: dict[float, Floats] = {}

    def through(self, knots: Floats, logits: Floats) -> "PiecewiseCurves":
        """Curves on the same scale and from the same sampler, through other points."""
        curves = copy(self)
        curves.knots, curves.logits = np.ascontiguousarray(knots), np.ascontiguousarray(logits)
        curves.draws, curves._running_means = knots.shape[1], {}
        return curves

    def take(self, indices: Indices) -> "PiecewiseCurves":
        return self.through(self.knots[:, indices], self.logits[:, indices])

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        y = self._scale.scaled(x)
        logit = _interpolate(self.knots, self.logits, y.clip(-1e300, 1e300))[0]
        hazard = np.maximum(logit, 0.0) + np.log1p(np.exp(-np.abs(logit)))
        return np.where(np.isinf(y), np.maximum(y, 0.0), hazard) if np.isinf(y).any() else hazard

    def hazard_at(self, x: float) -> Floats:
        if self.origin is not None and x <= self.origin:
            return np.zeros(self.draws)
        logit, slope = _interpolate(self.knots, self.logits, self._scale.scaled(x))
        return _expit(logit) * slope / (1.0 if self.origin is None else x - self.origin)

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        logit = cumulative_hazard + np.log(-np.expm1(-np.maximum(cumulative_hazard, 1e-300)))
        return self._scale.unscaled(self.knot_at(logit))

    def knot_at(self, logit: PerDraw) -> Floats:
        """The value at which each curve has this logit, on the scale of the knots."""
        return _interpolate(self.logits, self.knots, logit)[0]

    def cured(self) -> Floats:
        return np.where(self.logits[-1] == self.logits[-2], _expit(-self.logits[-1]), 0.0)

    def limited_mean(self, horizon: float, force: float) -> Floats:
        running, end = self._running_mean(force), float(self._scale.scaled(horizon))
        if end == math.inf:
            return running[-1]
        ceiling = float(discounted(horizon, force))
        if end == -math.inf:
            return np.full(self.draws, ceiling)
        y, t, amount = self.knots, self.logits, self._amount(force)
        logit, at = _interpolate(y, t, end)[0], _piece_at(y, end)
        within = _over_piece(t.take(at), np.maximum(logit, t.take(at)), y.take(at), end, amount)
        failed = np.where(logit < t[0], _expit(logit) * ceiling, running.take(at) + within)
        # Far beyond the last knot the quadrature is rough, and might pass the whole mean.
        return np.minimum(failed + ceiling * _expit(-logit), np.minimum(running[-1], ceiling))

    def _amount(self, force: float) -> Callable[[Floats], Floats]:
        """What a unit that fails at a scaled value adds to a mean."""
        return lambda y: discounted(np.minimum(self._scale.unscaled(y), 1e300), force)

    def _running_mean(self, force: float) -> Floats:
        """What the units that fail up to each knot add to the mean. The last row is for all."""
        if force not in self._running_means:
            y, t, amount = self.knots, self.logits, self._amount(force)
            sums = np.empty((len(t) + 1, self.draws))
            sums[0] = _expit(t[0]) * amount(y[0])
            block = max(1, _NUMBERS_IN_CACHE // self.draws)
            for first in range(0, len(t) - 1, block):
                low = slice(first, min(first + block, len(t) - 1))
                high = slice(low.start + 1, low.stop + 1)
                pieces = _over_piece(t[low], t[high], y[low], y[high], amount)
                sums[high] = sums[first] + (pieces.cumsum(axis=0) if block > 1 else pieces)
            sums[-1] = sums[-2] + _expit(-t[-1]) * discounted(self._mean_beyond_knots(), force)
            self._running_means[force] = sums
        return self._running_means[force]

    def _mean_beyond_knots(self) -> Floats:
        """The mean of the units beyond the last knot, whose tail is exponential on the scale."""
        last = self.knots[-1]
        with np.errstate(all="ignore"):
            scale = (last - self.knots[-2]) / (self.logits[-1] - self.logits[-2])
            if self.origin is None:
                return last + scale
            return np.where(scale < 1, self.origin + np.exp(last) / (1 - scale), np.inf)


def tabulate(
    logits_at: Callable[[Floats, Indices | None], Floats], knots: Floats, like: Curves
) -> PiecewiseCurves:
    """Piecewise curves on common knots, which are added to until the curves are straight between.

    Args:
        logits_at: From scaled values, and the indices of some draws or None for all, to the
            logits, with a row for each value.
        knots: Those to start from, ascending.
        like: Curves with the same draws and origin.
    """
    pilot = np.unique(np.linspace(0, like.draws - 1, _PILOT_DRAWS).astype(np.intp))
    low, high = knots[:-1], knots[1:]
    for _ in range(_MOST_HALVINGS):
        middle = (low + high) / 2
        below, between, above = np.split(logits_at(np.concatenate((low, middle, high)), pilot), 3)
        errors = np.abs((below + above) / 2 - between) / (1 + (between / 3) ** 2)
        if not (bent := errors.mean(axis=1) > _TOLERANCE).any():
            break
        knots = np.union1d(knots, middle[bent])
        low, high = np.append(low[bent], middle[bent]), np.append(middle[bent], high[bent])
    every = knots[:, None].repeat(like.draws, axis=1)
    return PiecewiseCurves(every, logits_at(knots, None), like.origin, like.seed, like.efficiency)


def _piece_at(ends: Floats, point: PerDraw) -> Indices:
    """For each draw, the flat index of the start of the piece that is nearest the point."""
    draws = ends.shape[1]
    passed = (ends[1:-1] <= point).sum(axis=0, dtype=np.int16)
    return passed.astype(np.intp) * draws + np.arange(draws)


def _interpolate(across: Floats, up: Floats, point: PerDraw) -> tuple[Floats, Floats]:
    """Each draw's line at the point, and its slope."""
    at = _piece_at(across, point)
    start, base, onward = across.take(at), up.take(at), at + across.shape[1]
    with np.errstate(over="ignore"):
        slope = (up.take(onward) - base) / np.maximum(across.take(onward) - start, 1e-150)
        return base + slope * (point - start), slope


def _expit(t: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-t))


def _over_piece(
    t0: Floats, t1: Floats, y0: Floats, y1: PerDraw, amount: Callable[[Floats], Floats]
) -> Floats:
    """The integral of the amount over a piece, by a quadrature that is exact for a constant."""
    rise, run, total, mass = t1 - t0, y1 - y0, 0.0, 0.0
    for node, weight in zip((_NODES + 1) / 2, _WEIGHTS, strict=True):
        odds = np.exp((t0 + node * rise).clip(-300, 300))
        density = weight * odds / ((1 + odds) * (1 + odds))
        total, mass = total + density * amount(y0 + node * run), mass + density
    return total / mass * (_expit(t1) * _expit(-t0) * -np.expm1(-rise))
