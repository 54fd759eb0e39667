"""The log posterior density of one component, and its gradient, in compiled code.

A point x is the candidate's standard value z at the anchor knot, then the log of dy/dz on each
piece. With no departure, z is linear in y, and the curve is the candidate's at every knot. If any
component has a plateau, x and the logits each have one more entry: see `plateau.py`.
"""

from typing import NamedTuple

import numpy as np

from estimand.data.sample import Floats
from estimand.inference.flexible.excess import add_deaths
from estimand.inference.flexible.plateau import NO_CURE, level_off, pull_back
from estimand.jit import elementary
from estimand.jit.decorators import entry, inline, summing
from estimand.jit.pointers import Pointer, advance, call, floats_at, pointer, scratch
from estimand.likelihood.priors import WALL_SD

NODES = 4
"""A row's weight is shared between the nearest two of this many nodes in its piece."""

GRID_SIZE, GRID_STEP = 128, 0.5
GRID_START = -GRID_STEP * GRID_SIZE / 2
"""Each candidate is tabulated at these logits, and is straight beyond them."""

_DIFFERENCE = 1e-5


class Term(NamedTuple):
    """A compiled term of the log density, for a likelihood that the pieces cannot hold.

    Its function takes the addresses of `header`, of the knots' logits, of the derivatives by those
    (which it adds to), of its extra coordinates, of the derivatives by those, and of its value.
    """

    function: int
    header: Floats
    extras: int
    """The number of its own coordinates, which follow the curve's and are near standard normal."""
    cost: float
    """That of a gradient, relative to one sample's."""
    memory: object
    """What the header points to."""

    @property
    def addresses(self) -> tuple[int, int]:
        return self.function, self.header.ctypes.data


class Components(NamedTuple):
    """The data, and the prior of each component. All arrays are of floats, and contiguous."""

    pieces: Floats
    """Rows of width, exact values, and share of the events."""
    nodes: Floats
    pairs: Floats
    anchor: int
    largest_log_scale: float
    tables: Floats
    """For each component, rows of z, dt/dz, and half its derivative, along the grid."""
    means: Floats
    precisions: Floats
    plateaus: Floats
    """For each component, the probit's prior mean and sd, and the least log scale; or no rows."""
    deaths: Floats = np.empty((7, 0))
    """With background mortality, in place of the exact values and the pairs: see `excess.py`."""
    term: tuple[int, int] = (0, 0)
    """The addresses of a `Term`, if there is one."""


class Component(NamedTuple):
    """The same for one component, as bare addresses."""

    size: int
    pair_count: int
    anchor: int
    largest_log_scale: float
    pieces: Pointer
    nodes: Pointer
    pairs: Pointer
    table: Pointer
    mean: Pointer
    precision: Pointer
    levels_off: bool
    plateau: Pointer
    death_count: int
    deaths: Pointer
    term: tuple[int, int]


@inline
def component_of(model: Components, index: int) -> Component:
    size = model.pieces.shape[1]
    return Component(
        size, model.pairs.shape[1], model.anchor, model.largest_log_scale,
        pointer(model.pieces), pointer(model.nodes), pointer(model.pairs),
        advance(pointer(model.tables), index * 3 * GRID_SIZE),
        advance(pointer(model.means), index * size),
        advance(pointer(model.precisions), index * size * size),
        model.plateaus.size > 0, advance(pointer(model.plateaus), 3 * index),
        model.deaths.shape[1], pointer(model.deaths), model.term,
    )  # fmt: skip


@summing
def add_product(vector: Pointer, matrix: Pointer, size: int, out: Pointer) -> None:
    """out += vector @ matrix, four rows at a time."""
    for row in range(0, size - 3, 4):
        a, b, c, d = vector[row], vector[row + 1], vector[row + 2], vector[row + 3]
        rows = advance(matrix, row * size)
        for j in range(size):
            out[j] += (
                a * rows[j] + b * rows[size + j] + c * rows[2 * size + j] + d * rows[3 * size + j]
            )
    for row in range(size - size % 4, size):
        a, rows = vector[row], advance(matrix, row * size)
        for j in range(size):
            out[j] += a * rows[j]


@inline
def _logits(table: Pointer, z: Pointer, count: int, t: Pointer, slope: Pointer) -> None:
    for k in range(count):
        cell, half = 0, GRID_SIZE // 2
        for _ in range(7):
            cell += half if table[cell + half] <= z[k] else 0
            half //= 2
        past = z[k] - table[cell]
        growth = table[2 * GRID_SIZE + cell] * max(past, 0.0)
        t[k] = GRID_START + GRID_STEP * cell + past * (table[GRID_SIZE + cell] + growth)
        slope[k] = table[GRID_SIZE + cell] + 2.0 * growth


@summing
def _log_likelihood(part: Component, t: Pointer, by_t: Pointer) -> float:
    """From the knots' logits. Its derivatives by them go to `by_t`."""
    size, pairs, count = part.size, part.pairs, part.pair_count
    last = size * NODES
    at, rise, by_rise, gap = scratch(last + 1), scratch(size), scratch(size), scratch(count + 1)
    total = 0.0
    for j in range(size):
        rise[j] = max(t[j + 1] - t[j], 1e-300)
        total += part.pieces[size + j] * elementary.log(rise[j])
        by_rise[j] = part.pieces[size + j] / rise[j]
    for j in range(size):
        for node in range(NODES):
            at[NODES * j + node] = t[j] + rise[j] * (node / NODES)
    at[last] = t[size]
    for i in range(last + 1):
        logit, below, above = at[i], part.nodes[i], part.nodes[last + 1 + i]
        small = elementary.exp(-abs(logit))
        log_sum, larger = elementary.log1p_and_slope(small)
        total -= below * (log_sum + max(-logit, 0.0)) + above * (log_sum + max(logit, 0.0))
        smaller = small * larger
        at[i] = below * smaller - above * larger if logit > 0 else below * larger - above * smaller
    for j in range(size):
        level, tilt = 0.0, 0.0
        for node in range(NODES):
            level += at[NODES * j + node]
            tilt += at[NODES * j + node] * (node / NODES)
        by_t[j] = level
        by_rise[j] += tilt
    by_t[size] = at[last]

    for i in range(count):
        a, b = int(pairs[i]), int(pairs[2 * count + i])
        gap[i] = (t[b] - t[a]) + (pairs[3 * count + i] * rise[b] - pairs[count + i] * rise[a])
    for i in range(count):
        share = max(-elementary.expm1(-gap[i]), 1e-300)
        total += pairs[4 * count + i] * elementary.log(share)
        gap[i] = pairs[4 * count + i] * (1.0 - share) / share
    for i in range(count):
        a, b = int(pairs[i]), int(pairs[2 * count + i])
        by_t[a] -= gap[i]
        by_t[b] += gap[i]
        by_rise[a] -= gap[i] * pairs[count + i]
        by_rise[b] += gap[i] * pairs[3 * count + i]
    for j in range(size):
        by_t[j] -= by_rise[j]
        by_t[j + 1] += by_rise[j]
    return total


@summing
def log_density(part: Component, x: Pointer, t: Pointer, gradient: Pointer) -> float:
    """Up to a constant. The knots' logits go to `t`."""
    size, anchor = part.size, part.anchor
    run, z, slope, by_z = scratch(size), scratch(size + 1), scratch(size + 1), scratch(size + 1)
    departure, pull = scratch(size), scratch(size)
    log_scale = 0.0
    for j in range(size):
        run[j] = part.pieces[j] * elementary.exp(-x[1 + j])
        log_scale += part.pieces[2 * size + j] * x[1 + j]
        departure[j], pull[j] = x[1 + j] - part.mean[j], 0.0
    z[anchor] = x[0]
    for j in range(anchor, size):
        z[j + 1] = z[j] + run[j]
    for j in range(anchor - 1, -1, -1):
        z[j] = z[j + 1] - run[j]
    _logits(part.table, z, size + 1, t, slope)
    overall, cured, probit = t, scratch(size + 1), NO_CURE
    if part.levels_off:
        probit = t[size + 1] = part.plateau[0] + part.plateau[1] * x[size + 1]
    if probit < NO_CURE:
        overall = scratch(size + 1)
        level_off(probit, t, size + 1, overall, cured)
    total = _log_likelihood(part, overall, by_z)
    if part.death_count:
        total += add_deaths(part.deaths, part.death_count, overall, by_z)
    if part.term[0]:
        first, value = size + 1 + part.levels_off, scratch(1)
        extra, by_extra = advance(x, first), advance(gradient, first)
        call(part.term[0], (floats_at(part.term[1]), overall, by_z, extra, by_extra, value))
        total += value[0]
    if part.levels_off:
        by_probit = pull_back(probit, cured, size + 1, by_z) if probit < NO_CURE else 0.0
        gradient[size + 1] = part.plateau[1] * by_probit - x[size + 1]
        total -= 0.5 * x[size + 1] * x[size + 1]

    outer = 0.0
    for j in range(size - 1, anchor - 1, -1):
        outer += by_z[j + 1] * slope[j + 1]
        gradient[1 + j] = -outer * run[j]
    gradient[0], outer = outer + by_z[anchor] * slope[anchor], 0.0
    for j in range(anchor):
        outer += by_z[j] * slope[j]
        gradient[1 + j] = outer * run[j]
    gradient[0] += outer

    # The log scale is the Jacobian that makes the prior flat in the location, not in z.
    beyond = max(log_scale - part.largest_log_scale, 0.0) / WALL_SD
    if probit < NO_CURE and log_scale < part.plateau[2]:
        beyond = (log_scale - part.plateau[2]) / WALL_SD
    total += log_scale - 0.5 * beyond * beyond
    add_product(departure, part.precision, size, pull)
    for j in range(size):
        total -= 0.5 * departure[j] * pull[j]
        gradient[1 + j] += part.pieces[2 * size + j] * (1.0 - beyond / WALL_SD) - pull[j]
    return total


@entry
def evaluate(
    model: Components, which: Floats, points: Floats, values: Floats, logits: Floats,
    gradients: Floats, hessians: Floats,
) -> None:  # fmt: skip
    """Each component in `which` at its own point. Hessians are left out if they have no room."""
    size = points.shape[1]
    x, t, above, below = scratch(size), scratch(size), scratch(size), scratch(size)
    for i in range(which.size):
        part = component_of(model, int(which[i]))
        for j in range(size):
            x[j] = points[i, j]
        values[i] = log_density(
            part, x, advance(pointer(logits), i * size), advance(pointer(gradients), i * size)
        )
        for j in range(hessians.shape[1]):
            x[j] = points[i, j] + _DIFFERENCE
            log_density(part, x, t, above)
            x[j] = points[i, j] - _DIFFERENCE
            log_density(part, x, t, below)
            x[j] = points[i, j]
            for k in range(size):
                hessians[i, j, k] = (above[k] - below[k]) / (2 * _DIFFERENCE)
