"""The likelihood of a regression on the flexible curve, and its gradient, in compiled code.

Each unit has *predictors*: a shift of its value y, the logit of F at the anchor knot, and the log
of the slope on each piece. Its logit t is piecewise linear in u = y - shift. The corners are
rounded, because the density would otherwise jump as a unit's u passes a knot.

A *point* is one end of a row. Points come in blocks of one kind, so that loops are vectorised.
"""

from functools import cache
from typing import NamedTuple

from numba import types

from estimand.data.sample import Floats
from estimand.jit import elementary
from estimand.jit.decorators import callback, entry, inline, summing
from estimand.jit.pointers import FLOATS, Pointer, advance, copy, floats_at, pointer, scratch

BLOCK = 64
"""The points in a block. Each quantity of a block is a row of this length."""

EXACT, SURVIVOR, INTERVAL = 0, 1, 2
"""The kinds of block. In a block of intervals, the first half has the lower ends."""

VALUE, WEIGHT, BACKGROUND, FEATURES = 0, 1, 2, 3
"""The rows of a block's table. The features, which the predictors are linear in, come last."""

SHIFT, LOGIT, SLOPES = 0, 1, 2
"""The rows of a block's predictors."""


class Spline(NamedTuple):
    """The knots, and half the length over which each corner is rounded."""

    pieces: int
    anchor: int
    knots: Pointer
    roundings: Pointer


@inline
def _softplus(t: float) -> tuple[float, float]:
    """-log S and F, at the logit t."""
    small = elementary.exp(-min(abs(t), 600.0))
    log_sum, larger = elementary.log1p_and_slope(small)
    return log_sum + max(t, 0.0), larger if t > 0.0 else small * larger


@summing
def _row_terms(
    kind: int, table: Pointer, t: Pointer, slope: Pointer, by_t: Pointer, by_slope: Pointer
) -> float:
    """A block's log-likelihood from its logits and their slopes, with its derivatives by both."""
    weights, background = advance(table, WEIGHT * BLOCK), advance(table, BACKGROUND * BLOCK)
    cumulative_hazard, failed, total = scratch(BLOCK), scratch(BLOCK), 0.0
    for i in range(BLOCK):
        cumulative_hazard[i], failed[i] = _softplus(t[i])
        by_t[i], by_slope[i] = -weights[i] * failed[i], 0.0
        total -= weights[i] * cumulative_hazard[i]
    if kind == EXACT:
        for i in range(BLOCK):
            hazard = max(failed[i] * slope[i] + background[i], 1e-300)
            total += weights[i] * elementary.log(hazard)
            by_slope[i] = weights[i] * failed[i] / hazard
            by_t[i] += by_slope[i] * slope[i] * (1.0 - failed[i])
    if kind == INTERVAL:  # the upper ends have no weight of their own
        half = BLOCK // 2
        for i in range(half):
            rise = max(cumulative_hazard[half + i] - cumulative_hazard[i], 0.0)
            dying = background[i] - elementary.expm1(-min(rise, 600.0)) * (1.0 - background[i])
            dying = max(dying, 1e-300)
            total += weights[i] * elementary.log(dying)
            by_rise = weights[i] * (1.0 - dying) / dying
            by_t[i] -= by_rise * failed[i]
            by_t[half + i] = by_rise * failed[half + i]
    return total


@summing
def _block_terms(
    spline: Spline, kind: int, table: Pointer, predictors: Pointer, moved: int, move: float
) -> float:
    """A block's log-likelihood. Its derivatives by the predictors take their place.

    The predictor `moved` is first changed by `move`, as if the logit and its slope were linear in
    it. The change in the derivatives then gives a column of the Gauss-Newton matrix.
    """
    u, t, slope, bend = scratch(BLOCK), scratch(BLOCK), scratch(BLOCK), scratch(BLOCK)
    # The rounded hinge at the start of a piece, and its first two derivatives.
    hinge, step, spike = scratch(BLOCK), scratch(BLOCK), scratch(BLOCK)
    slope_parts = scratch(spline.pieces * BLOCK)
    for i in range(BLOCK):
        u[i] = table[VALUE * BLOCK + i] - predictors[SHIFT * BLOCK + i]
        t[i], slope[i], bend[i] = predictors[LOGIT * BLOCK + i], 0.0, 0.0
        hinge[i], step[i], spike[i] = u[i] - spline.knots[0], 1.0, 0.0
    for k in range(spline.pieces):
        own, slope_part = advance(predictors, (SLOPES + k) * BLOCK), advance(slope_parts, k * BLOCK)
        corner = spline.knots[k + 1] if k + 1 < spline.pieces else 1e100  # the last piece goes on
        length = 2.0 * spline.roundings[k + 1]
        start, inverse = corner - 0.5 * length, 1.0 / length
        below_anchor = spline.knots[k + 1] - spline.knots[k] if k < spline.anchor else 0.0
        for i in range(BLOCK):
            past = u[i] - start
            # The slope changes along a cubic, so that the gradient has no jumps either.
            share = min(max(past * inverse, 0.0), 1.0)
            next_hinge = length * share**3 * (1.0 - 0.5 * share) + max(past - length, 0.0)
            next_step = share * share * (3.0 - 2.0 * share)
            next_spike = 6.0 * inverse * share * (1.0 - share)
            rate = elementary.exp(min(max(own[i], -200.0), 200.0))
            own[i] = rate * (hinge[i] - next_hinge - below_anchor)
            slope_part[i] = rate * (step[i] - next_step)
            t[i] += own[i]
            slope[i] += slope_part[i]
            bend[i] += rate * (spike[i] - next_spike)
            hinge[i], step[i], spike[i] = next_hinge, next_step, next_spike
    by_t, by_slope, moved_slope = advance(predictors, LOGIT * BLOCK), scratch(BLOCK), scratch(BLOCK)
    copy(slope, moved_slope, BLOCK)
    for i in range(BLOCK if move else 0):
        if moved == SHIFT:
            t[i] -= move * slope[i]
            moved_slope[i] -= move * bend[i]
        elif moved == LOGIT:
            t[i] += move
        else:
            t[i] += move * predictors[moved * BLOCK + i]
            moved_slope[i] += move * slope_parts[(moved - SLOPES) * BLOCK + i]
    total = _row_terms(kind, table, t, moved_slope, by_t, by_slope)
    for i in range(BLOCK):
        predictors[SHIFT * BLOCK + i] = -by_t[i] * slope[i] - by_slope[i] * bend[i]
    for k in range(spline.pieces):
        own, slope_part = advance(predictors, (SLOPES + k) * BLOCK), advance(slope_parts, k * BLOCK)
        for i in range(BLOCK):
            own[i] = by_t[i] * own[i] + by_slope[i] * slope_part[i]
    return total


@entry
def point_terms(
    knots: Floats,
    anchor: int,
    kinds: Floats,
    tables: Floats,
    predictors: Floats,
    moved: int,
    move: float,
) -> float:
    """`_block_terms` for all the blocks. `knots` has their roundings as a second row."""
    count, total = knots.shape[1], 0.0
    spline = Spline(count - 1, anchor, pointer(knots), advance(pointer(knots), count))
    for block in range(kinds.size):
        table = advance(pointer(tables), block * tables.shape[1] * BLOCK)
        own = advance(pointer(predictors), block * predictors.shape[1] * BLOCK)
        total += _block_terms(spline, int(kinds[block]), table, own, moved, move)
    return total


@summing
def _add_rows(weights: Pointer, rows: Pointer, count: int, length: int, out: Pointer) -> None:
    """out += weights @ rows."""
    for row in range(count):
        weight, own = weights[row], advance(rows, row * length)
        for i in range(length):
            out[i] += weight * own[i]


@summing
def _add_dots(rows: Pointer, vector: Pointer, count: int, length: int, out: Pointer) -> None:
    """out += rows @ vector."""
    for row in range(count):
        own, total = advance(rows, row * length), 0.0
        for i in range(length):
            total += own[i] * vector[i]
        out[row] += total


@summing
def _log_likelihood(
    spline: Spline, sizes: Pointer, baseline: Pointer, effects: Pointer, by_effects: Pointer
) -> float:
    """That of all the blocks. Its derivatives take the place of the `baseline`, which has the
    logit and the log slopes at the mean of the covariates, and are added to `by_effects`."""
    blocks, features, departing = int(sizes[0]), int(sizes[1]), int(sizes[2])
    kinds, tables = floats_at(int(sizes[3])), floats_at(int(sizes[4]))
    count, total = spline.pieces + 1, 0.0
    predictors, by_baseline = scratch((count + 1) * BLOCK), scratch(count)
    for k in range(count):
        by_baseline[k] = 0.0
    for block in range(blocks):
        table = advance(tables, block * (FEATURES + features) * BLOCK)
        columns = advance(table, FEATURES * BLOCK)
        for i in range(BLOCK):
            predictors[i] = 0.0
        _add_rows(effects, columns, features, BLOCK, predictors)
        for k in range(count):
            own = advance(predictors, (LOGIT + k) * BLOCK)
            for i in range(BLOCK):
                own[i] = baseline[k]
            _add_rows(advance(effects, features + k * departing), columns, departing, BLOCK, own)
        total += _block_terms(spline, int(kinds[block]), table, predictors, SHIFT, 0.0)
        _add_dots(columns, predictors, features, BLOCK, by_effects)
        for k in range(count):
            own, by_own = advance(predictors, (LOGIT + k) * BLOCK), 0.0
            for i in range(BLOCK):
                by_own += own[i]
            by_baseline[k] += by_own
            _add_dots(columns, own, departing, BLOCK, advance(by_effects, features + k * departing))
    for k in range(count):
        baseline[k] = by_baseline[k]
    return total


def _log_density(
    header: Pointer, t: Pointer, by_t: Pointer, extra: Pointer, by_extra: Pointer, out: Pointer
) -> None:
    """A `flexible.density.Term`. `Expansion`, in `term.py`, describes it and its header."""
    count, anchor = int(header[0]), int(header[1])
    extras, effect_count = int(header[2]), int(header[3])
    knots, origin = floats_at(int(header[4])), floats_at(int(header[5]))
    linear, precision = floats_at(int(header[6])), floats_at(int(header[7]))
    centre, loadings = floats_at(int(header[8])), floats_at(int(header[9]))
    size = count + extras
    roots, offsets, by_offsets = scratch(count), scratch(size), scratch(size)
    offsets[0] = t[anchor] - origin[0]
    for k in range(1, count):
        roots[k] = max(t[k] - t[k - 1], 1e-200) ** 0.5
        offsets[k] = roots[k] - origin[k]
    for j in range(extras):
        offsets[count + j] = extra[j]
    for j in range(size):
        by_offsets[j] = 0.0
    _add_rows(offsets, precision, size, size, by_offsets)
    total = 0.0
    for j in range(size):
        total += offsets[j] * (linear[j] - 0.5 * by_offsets[j])
        by_offsets[j] = linear[j] - by_offsets[j]
    if extras:
        baseline, effects, by_effects = scratch(count), scratch(effect_count), scratch(effect_count)
        baseline[0] = t[anchor]
        for k in range(1, count):
            baseline[k] = elementary.log(roots[k] * roots[k] / (knots[k] - knots[k - 1]))
        for j in range(effect_count):
            effects[j], by_effects[j] = centre[j], 0.0
        _add_rows(offsets, loadings, size, effect_count, effects)
        spline = Spline(count - 1, anchor, knots, advance(knots, count))
        total += _log_likelihood(spline, advance(header, 10), baseline, effects, by_effects)
        _add_dots(loadings, by_effects, size, effect_count, by_offsets)
        by_offsets[0] += baseline[0]
        for k in range(1, count):
            by_offsets[k] += 2.0 * baseline[k] / roots[k]
    by_t[anchor] += by_offsets[0]
    for k in range(1, count):
        by_rise = 0.5 * by_offsets[k] / roots[k]
        by_t[k] += by_rise
        by_t[k - 1] -= by_rise
    for j in range(extras):
        by_extra[j] = by_offsets[count + j]
    out[0] = total


@cache
def log_density_address() -> tuple[int, object]:
    """Where compiled code can call the term, and what keeps that alive."""
    compiled = callback(_log_density, types.void(*[FLOATS] * 6))
    return compiled.address, compiled
