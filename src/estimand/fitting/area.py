"""The restricted mean of any family, with its derivatives, by quadrature of the tails."""

import math

import numpy as np

from estimand.compiled import elementary
from estimand.compiled.jets import jet_length, slope_at
from estimand.compiled.jit import inline, routine
from estimand.compiled.pointers import Pointer, Record, advance, call, scratch
from estimand.families.contract import DENSITY, LOWER, UPPER

_NODES, _WEIGHTS = (tuple(part.tolist()) for part in np.polynomial.legendre.leggauss(14))
_COUNT = len(_NODES)
_FAR_HAZARD = 40.0


@inline
def discounted(x: float, force: float) -> float:
    """The worth of the time from 0 to x."""
    return -math.expm1(-force * x) / force if force else x


@routine
def _add_exp(jet: Pointer, factor: float, size: int, total: Pointer) -> None:
    """total += factor exp(jet)."""
    value = factor * elementary.exp(jet[0])
    if value == 0.0:
        return
    total[0] += value
    for i in range(size):
        slope = jet[slope_at(i)]
        total[slope_at(i)] += value * slope
        for j in range(i + 1):
            place = slope_at(i) + 1 + j
            total[place] += value * (jet[place] + slope * jet[slope_at(j)])


@routine
def _add_tail(
    model: Record,
    theta: Pointer,
    origin: float,
    end: float,
    scale: float,
    force: float,
    out: Pointer,
) -> None:
    """Add the integral, from `origin` to `end` on the scale y, of the tail on that side.

    The nodes thin out geometrically from the origin, beginning at the given scale.
    """
    length = jet_length(model.size)
    y, weights, jets = scratch(_COUNT), scratch(_COUNT), scratch(_COUNT * length)
    # A simulation can do with six digits; a reported number gets twelve.
    pieces = (1 if model.tolerance > 1e-5 else 6) * (3 if model.size > 3 else 1)
    scale = max(min(scale, 1.0) if model.on_log else scale, 1e-9 * abs(end - origin))
    half = 0.5 * math.log1p(abs(end - origin) / scale) / pieces
    side = 1.0 if end > origin else -1.0
    for piece in range(pieces):
        for i in range(_COUNT):
            stretch = scale * elementary.exp(half * (2 * piece + 1 + _NODES[i]))
            y[i] = origin + side * (stretch - scale)
            x = elementary.exp(y[i]) if model.on_log else y[i]
            weights[i] = side * half * _WEIGHTS[i] * stretch * (x if model.on_log else 1.0)
            if force:
                weights[i] *= elementary.exp(-force * x)
        call(model.points_at, (model, theta, UPPER if side > 0.0 else LOWER, y, _COUNT, jets))
        for i in range(_COUNT):
            _add_exp(advance(jets, i * length), weights[i], model.size, out)


@routine
def area(model: Record, theta: Pointer, horizon: float, force: float, out: Pointer) -> float:
    """Put the jet of the restricted mean in `out`, and return its shortfall from the ceiling."""
    length = jet_length(model.size)
    marks, jet = scratch(4), scratch(length)
    for place in range(length):
        out[place] = 0.0
    ceiling = discounted(horizon, force)
    if model.discrete:
        for count in range(math.ceil(horizon)):
            marks[0] = count
            call(model.points_at, (model, theta, DENSITY, marks, 1, jet))
            jet[0] -= math.lgamma(count + 1.0)
            _add_exp(jet, discounted(float(count), force) - ceiling, model.size, out)
        base = ceiling
    else:
        top = math.log(horizon) if model.on_log else horizon
        marks[0], marks[1], marks[2] = elementary.LOG_2, 1.7, _FAR_HAZARD
        call(model.quantiles_at, (model, theta, marks, 3, 1e-2))
        origin = min(marks[0], top)
        if origin < top:
            _add_tail(model, theta, origin, min(marks[2], top), marks[1] - origin, force, out)
        marks[0] = origin
        call(model.points_at, (model, theta, LOWER, marks, 1, jet))
        below = math.exp(jet[0])
        if below > 1e-280:
            marks[0], marks[1] = 0.4 * below, 1e-14 * below
            call(model.quantiles_at, (model, theta, marks, 2, 1e-2))
            bottom = max(marks[1], origin - 32.0) if model.on_log else marks[1]
            _add_tail(model, theta, origin, bottom, origin - marks[0], force, out)
        base = discounted(math.exp(origin) if model.on_log else origin, force)
        base = ceiling if origin == top else base
    shortfall = (ceiling - base) - out[0]
    out[0] += base
    return shortfall
