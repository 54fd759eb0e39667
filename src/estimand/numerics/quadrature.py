"""Adaptive quadrature against a density, of many vector-valued integrals at once.

scipy's routines take one point at a time, or step over a jump near the edge of a panel, and none
tells a heavy tail from a divergent one. Here each tail is stretched until a power law decays
exponentially, so that what lies beyond the last panel can be summed or seen to diverge.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from estimand.core.arrays import Floats
from estimand.core.errors import NoEstimateError
from estimand.numerics.density_modes import Mode

Owners = NDArray[np.intp]

_ORDER = 20
# The outer nodes all but touch the edges: no jump can hide there, and no pole is hit.
NODES = -np.cos(np.linspace(0, np.pi, _ORDER)) * (1 - 1e-11)
TO_SERIES = np.linalg.inv(legendre.legvander(NODES, _ORDER - 1))
WEIGHTS = 2 * TO_SERIES[0]
_SUM_AND_REST = np.vstack([WEIGHTS, TO_SERIES[-3:]])

_legendre_rule = cache(legendre.leggauss)

_FARTHEST = 120.0
_STEPS = np.array([0.7, 1.4, 2.1, 2.8, 4, 6, 9, 14, 22, 35, 55, 80, _FARTHEST])
_MOST_PANELS = 1500
_ACCEPTABLE = 1e-6
_INTEGRAL, _INTEGRAND = "the expectation", "the function"


class IntegrationError(NoEstimateError):
    """An integral or a sum has no finite value that can be found.

    The message is made from a template, in which `{integral}` and `{integrand}` stand for the
    names of those two things. A caller who has better names gives them to `explain`.
    """

    def __init__(self, template: str) -> None:
        super().__init__(template.format(integral=_INTEGRAL, integrand=_INTEGRAND))
        self.template = template


def explain(error: NoEstimateError, integral: str = _INTEGRAL, integrand: str = _INTEGRAND) -> str:
    """The error's message, with these names for the integral and the integrand if it has any."""
    if isinstance(error, IntegrationError):
        return error.template.format(integral=integral, integrand=integrand)
    return str(error)


class DivergenceError(IntegrationError):
    """An expectation is infinite. `sign` is that of its limit, or NaN if there is none."""

    def __init__(self, template: str, sign: float = math.nan) -> None:
        super().__init__(template)
        self.sign = sign


class Axis:
    """A coordinate t for a density: 0 at its highest mode, and logarithmic in each tail.

    `depth` is the fall in log-density at which a tail is left, and extrapolated.
    """

    def __init__(
        self,
        log_density: Callable[[Floats], Floats],
        ends: tuple[float, float],
        modes: Sequence[Mode],
        depth: float,
    ) -> None:
        self.log_density, self.ends, self.depth = log_density, ends, depth
        self.centre, *widths = modes[0]
        self.rooms = [abs(end - self.centre) for end in self.ends]
        self.widths = [max(width, 4 * math.ulp(self.centre)) for width in widths]
        sides = [self._steps(0), self._steps(1)]
        edges = np.concatenate([-sides[0][::-1], [0.0], sides[1]])
        for centre, below, above in modes[1:]:
            near = centre + np.outer([-below, above], [0.0, 1, 4, 16, 64, 256]).ravel()
            edges = np.union1d(edges, np.clip(self.coordinate(near), edges[0], edges[-1]))
        edges = self._trimmed(edges)
        self.edges = edges[np.append(True, np.diff(edges) > 1e-13 * abs(edges[1:]))]

    def _steps(self, side: int) -> Floats:
        room, width = self.rooms[side], self.widths[side]
        if math.isinf(room):
            return _STEPS
        # Rounding blurs the distance to an end, so stop where extrapolation is as good.
        nearest = max(math.sqrt(math.ulp(self.ends[side]) * min(room, width)), 1e-290)
        last = max(math.log(room) - math.log(nearest), 1e-3)
        if last > _FARTHEST:  # only a steep pole at 0 has mass that near to it
            centre, far = self.log_weight(np.array([0, (2 * side - 1) * _FARTHEST]))[1]
            last = last if far > centre - 30 else _FARTHEST
        close = np.sinh(np.arange(1, 60) * 0.7) * width / room
        steps = np.concatenate([close[close < 0.5], _STEPS, [200, 350]])
        return np.append(steps[steps < last], last)

    def _trimmed(self, edges: Floats) -> Floats:
        """Without the far tails, where the density underflows."""
        logs = self.log_weight(edges)[1]
        self.top = logs[np.isfinite(logs)].max(initial=-np.inf)
        alive = np.flatnonzero(logs > self.top - self.depth)
        if not len(alive):
            raise NoEstimateError("the density is zero around its centre")
        outside = [max(alive[0] - 1, 0), min(alive[-1] + 1, len(edges) - 1)]
        inward = np.linspace(edges[outside], edges[alive[[0, -1]]], 9, axis=1)
        lively = self.log_weight(inward.ravel())[1].reshape(2, -1) > self.top - self.depth
        first, last = inward[[0, 1], np.maximum(lively.argmax(axis=1) - 1, 0)]
        return np.concatenate([[first], edges[(edges > first) & (edges < last)], [last]])

    def place(self, t: Floats) -> tuple[Floats, Floats]:
        """The values at t, and their derivatives."""
        y, slope = np.empty_like(t), np.empty_like(t)
        for side, sign, chosen in ((0, -1, t < 0), (1, 1, t >= 0)):
            far, room = abs(t[chosen]), self.rooms[side]
            if math.isinf(room):
                y[chosen] = self.centre + sign * self.widths[side] * np.sinh(far)
                slope[chosen] = self.widths[side] * np.cosh(far)
            else:
                slope[chosen] = left = room * np.exp(-far)
                inner = self.centre - sign * room * np.expm1(-far)
                y[chosen] = np.where(far < 0.7, inner, self.ends[side] - sign * left)
        return y, slope

    def coordinate(self, y: Floats) -> Floats:
        y = np.clip(y, *self.ends)
        far = [
            np.arcsinh(abs(y - self.centre) / width)
            if math.isinf(room)
            else np.log(room / abs(end - y))
            for end, room, width in zip(self.ends, self.rooms, self.widths, strict=True)
        ]
        return np.where(y < self.centre, -far[0], far[1])

    def log_weight(self, t: Floats) -> tuple[Floats, Floats, Floats]:
        """The values at t, the log-density of t, and the share of it that rounding blurs."""
        y, slope = self.place(t)
        return y, self.log_density(y) + np.log(slope), np.spacing(abs(y)) / slope


class Integral(NamedTuple):
    values: Floats
    """One row an owner, in units of exp(axis.top)."""
    errors: Floats
    edges: Floats
    """For one owner, those of the panels that were needed, in order."""
    beyond: Floats
    """The part of the values that lies past the first edge, and past the last."""


def subdivided(edges: Floats, pieces: Any) -> Floats:
    """With each panel cut into its number of equal pieces."""
    marks = np.append(0, np.cumsum(np.broadcast_to(pieces, len(edges) - 1)))
    return np.interp(np.arange(marks[-1] + 1), marks, edges)


def gauss_legendre(edges: Floats, order: int) -> tuple[Floats, Floats]:
    """The nodes and weights of a fixed rule, with a row for each panel."""
    nodes, weights = _legendre_rule(order)
    half = np.diff(edges)[:, None] / 2
    return edges[:-1, None] + half * (nodes + 1), half * weights


def integrate(
    function: Callable[[Floats, Owners], Floats],
    axis: Axis,
    owners: int = 1,
    rtol: float = 1e-10,
    atol: Any = 0.0,
    edges: Floats | None = None,
) -> Integral:
    """The integral of `function(y, owner)` times the density, for each owner.

    The function returns one row for each y. Errors are judged against the integral of its
    absolute value. Call this with NumPy's warnings off.
    """

    def integrand(t: Floats, owner: Owners) -> tuple[Floats, Floats]:
        y, log_weight, blur = axis.log_weight(t.ravel())
        weight = np.exp(log_weight - axis.top)
        alive = weight > 0
        if not alive.any():
            return np.zeros((*t.shape, 1)), blur.reshape(t.shape)
        found = function(y[alive], np.repeat(owner, t.shape[1])[alive])
        terms = np.zeros((t.size, found.shape[1]))
        terms[alive] = found * weight[alive, None]
        if not np.isfinite(terms).all():
            raise _not_finite(y, terms)
        return terms.reshape(*t.shape, -1), blur.reshape(t.shape)

    def measure(left: Floats, width: Floats, owner: Owners) -> Floats:
        """For each panel: the integral, that of the absolute value, the error, and its excess."""
        half = width[:, None] / 2
        terms, blur = integrand(left[:, None] + half * (NODES + 1), owner)
        series = _SUM_AND_REST @ terms
        size = (WEIGHTS @ abs(terms)) * half
        error = abs(series[:, 1:]).sum(axis=1) * half
        excess = np.maximum(error - 8 * size * blur.max(axis=1, keepdims=True), 0)
        return np.stack([series[:, 0] * half, size, error, excess], axis=1)

    edges = axis.edges if edges is None else edges
    left, width = np.tile(edges[:-1], owners), np.tile(np.diff(edges), owners)
    owner = np.repeat(np.arange(owners), len(edges) - 1)
    panels = measure(left, width, owner)
    for _ in range(60):
        totals = _by_owner(panels, owner, owners)
        allowed = rtol * totals[:, 1] + atol
        counts = np.bincount(owner, minlength=owners)
        wanting = (totals[:, 3] > allowed) & (counts < _MOST_PANELS)[:, None]
        split = (wanting[owner] & (panels[:, 3] > (allowed / counts[:, None])[owner])).any(axis=1)
        split &= width > 1e-13 * np.maximum(abs(left), 1e-3)
        if not split.any():
            break
        quarter = np.repeat(width[split] / 4, 4)
        starts = np.repeat(left[split], 4) + quarter * np.tile(np.arange(4), split.sum())
        whose = np.repeat(owner[split], 4)
        fresh = np.broadcast_to(measure(starts, quarter, whose), (len(whose), *panels.shape[1:]))
        panels = np.concatenate([panels[~split], fresh])
        left, width = np.append(left[~split], starts), np.append(width[~split], quarter)
        owner = np.append(owner[~split], whose)
    values, sizes, errors, excess = _by_owner(panels, owner, owners).transpose(1, 0, 2)
    tolerable = max(_ACCEPTABLE, 100 * rtol) * sizes + atol
    reach = np.minimum(0.5, abs(edges[[0, -1]]) / 4 + 1e-9)[:, None] * [[0, 1, 2], [0, -1, -2]]
    probes = np.tile(edges[[0, -1], None] + reach, (owners, 1))
    ends = integrand(probes, np.repeat(np.arange(owners), 2))[0]
    ends = ends.reshape(owners, 2, 3, -1)
    beyond = np.zeros((2, *values.shape))
    for side in (0, 1):
        rest, doubt = _beyond(ends[:, side], abs(reach[side, 1]), sizes, tolerable, axis.ends[side])
        beyond[side], errors = rest, errors + doubt
    if (excess > tolerable).any():
        mine, column = np.argwhere(excess > tolerable)[0]
        worst = np.argmax(np.where(owner == mine, panels[:, 3, column], -1))
        where = axis.place(left[[worst]])[0][0]
        if width[worst] < 1e-9:
            signs = np.sign(panels[(owner == mine) & (width < 1e-6), 0, column])
            sign = signs[0] if np.all(signs == signs[0]) else math.nan
            raise DivergenceError(f"{{integral}} diverges at {where:.6g}", sign)
        raise IntegrationError(f"{{integrand}} is too rough to integrate near {where:.6g}")
    return Integral(
        values + beyond.sum(axis=0), errors, np.append(np.sort(left), edges[-1]), beyond
    )


def _by_owner(panels: Floats, owner: Owners, owners: int) -> Floats:
    if owners == 1:
        return panels.sum(axis=0, keepdims=True)
    sums = [np.bincount(owner, column, owners) for column in panels.reshape(len(owner), -1).T]
    return np.array(sums, np.float64).T.reshape(owners, *panels.shape[1:])


def _beyond(
    last: Floats, step: float, sizes: Floats, tolerable: Floats, end: float
) -> tuple[Floats, Floats]:
    """What lies past the last panel, and its error, from three values on the way inward."""
    outer, middle, inner = last.transpose(1, 0, 2)
    matters = abs(outer) > 1e-15 * sizes
    if not matters.any():
        return np.zeros(1), np.zeros(1)
    rate, earlier = np.log(abs(middle / outer)) / step, np.log(abs(inner / middle)) / step
    slight = abs(outer) < 1e-3 * tolerable  # a change of sign or noise can make any rate
    _check_decay(outer[matters & ~slight & ~(rate > 1e-5)], end)
    rest = np.where(matters & (rate > 1e-5), outer / rate, 0)
    doubt = np.where(rest != 0, abs(rest) * np.fmin(abs(1 - earlier / rate), 1), 0)
    _check_remainder(doubt > tolerable, end)
    return rest, doubt


def series(
    y: Floats, weights: Floats, values: Floats, ends: tuple[float, float] = (0, 0)
) -> tuple[Floats, Floats]:
    """The weighted sum of each column and its error, with the rest toward an infinite end."""
    total, size = weights @ values, weights @ abs(values)
    if not np.isfinite(size).all():
        raise _not_finite(y, values)
    error = 1e-15 * size
    if math.isfinite(ends[1] - ends[0]):
        return total, error
    terms, mode = weights[:, None] * values, int(weights.argmax())
    for end, side in zip(ends, (slice(mode, None, -1), slice(mode, None)), strict=True):
        tail = terms[side]
        if math.isfinite(end) or weights[side][-1] > 1e-3 or len(tail) < 16:
            continue
        # Blocks that double in length shrink by a steady ratio under a power law.
        marks = len(tail) // 8 * np.array([1, 2, 4, 8])
        inner, middle, outer = np.add.reduceat(tail[: marks[3]], marks[:3])
        matters = abs(tail[-4:]).max(axis=0) * len(tail) > 1e-13 * size
        ratio = outer / middle
        _check_decay(outer[matters & ~(abs(ratio) < 0.9999)], end)
        rest = np.where(matters, outer * ratio / (1 - ratio) - tail[marks[3] :].sum(axis=0), 0)
        doubt = np.where(matters, abs(rest * (1 - middle / inner / ratio) / (1 - ratio)), 0)
        _check_remainder(doubt > 1e-6 * size, end)
        total, error = total + rest, error + doubt
    return total, error


def _check_decay(undecayed: Floats, end: float) -> None:
    if undecayed.size:
        sign = float(np.sign(undecayed[0]))
        raise DivergenceError(f"{{integral}} diverges toward {end:g}", sign)


def _check_remainder(doubtful: NDArray[np.bool_], end: float) -> None:
    if doubtful.any():
        raise IntegrationError(f"{{integral}} diverges toward {end:g}, or converges too slowly")


def _not_finite(y: Floats, values: Floats) -> NoEstimateError:
    """The reason why the columns of `values`, with a row for each y, have no finite mean."""
    if len(rows := np.flatnonzero(np.isnan(values).any(axis=1))):
        return IntegrationError(f"{{integrand}} has no value at {_listed(y[rows[len(rows) // 2]])}")
    if not len(rows := np.flatnonzero(np.isinf(values).any(axis=1))):
        return IntegrationError("{integral} overflows")
    signs = np.sign(values[np.isinf(values)])
    sign = signs[0] if np.all(signs == signs[0]) else math.nan
    return DivergenceError(f"{{integrand}} is infinite at {_listed(y[rows[0]])}", sign)


def _listed(y: Floats) -> str:
    return ", ".join(f"{value:.6g}" for value in np.ravel(y))
