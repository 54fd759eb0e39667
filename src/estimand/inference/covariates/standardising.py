"""The flexible curves of a mix of units, tabulated, since a lazy mixture is 60 times slower."""

import numpy as np

from estimand.data.sample import Floats
from estimand.distributions.curves import Indices
from estimand.distributions.piecewise import PiecewiseCurves
from estimand.inference.conditions import Condition
from estimand.inference.flexible.posterior import Drawing
from estimand.jit import elementary
from estimand.jit.decorators import entry
from estimand.jit.pointers import scratch

_FEW_GROUPS = 12


def standardised(
    drawing: Drawing, shifts: Floats, stretches: Floats, shares: Floats
) -> tuple[PiecewiseCurves, int]:
    """The mixture of the curves at shift + stretch y, and its knot at the last event.

    The shifts and stretches have a row for each of `shares`, and a column for each draw.
    """
    curves = drawing.curves
    values, logits = curves.knots, curves.logits
    if shares.size == 1:
        return curves.through(shifts + stretches * values, logits), drawing.last_event
    # A mixture bends between its members' knots, the more sharply the fewer they are.
    cuts = 4 if shares.size <= _FEW_GROUPS else 2
    steps = np.diff(values, axis=0)[:, None] * np.arange(cuts)[:, None] / cuts
    knots = np.vstack(((values[:-1, None] + steps).reshape(-1, curves.draws), values[-1:]))
    low, high = np.full(knots.shape, np.inf), np.full(knots.shape, -np.inf)
    extremes = {*shifts[:, :99].argmin(0), *shifts[:, :99].argmax(0)}
    for row in extremes | {*stretches[:, :99].argmin(0), *stretches[:, :99].argmax(0)}:
        moved = shifts[row] + stretches[row] * knots
        low, high = np.minimum(low, moved, out=low), np.maximum(high, moved, out=high)
    below = np.median(1 / (1 + np.exp(-logits[:, :999].clip(-30, 30))), axis=1)
    below = np.interp(np.arange(len(knots)) / cuts, np.arange(len(values)), below / below[-1])
    along = (below + np.linspace(0, 1, len(knots))) / 2
    along[-1 - cuts :] = 1.0
    grid = np.ascontiguousarray((low + (high - low) * along[:, None]).T)
    mixed = np.empty_like(grid)
    y, t, shifts, stretches = (it.T.copy() for it in (values, logits, shifts, stretches))
    _mix(y, t, shifts, stretches, shares[:, None].repeat(len(knots), axis=1), grid, mixed)
    levels_off = curves.cured() > 0
    mixed[levels_off, -2:] = logits[-1, levels_off, None]
    last_event = np.median((grid < high[cuts * drawing.last_event, :, None]).sum(axis=1))
    return curves.through(grid.T, mixed.T), min(int(last_event), len(knots) - 2)


def relative_logits(
    curves: PiecewiseCurves,
    shifts: Floats,
    stretches: Floats,
    condition: Condition,
    y: Floats,
    indices: Indices | None,
) -> Floats:
    """The mixture's relative survival, in which each group counts by its expected survivors."""
    order, which = y.argsort(), slice(None) if indices is None else indices
    hazards = np.array([own.cumulative_hazard(np.exp(y[order])) for own in condition.expected])
    shares = condition.shares[:, None] * np.exp(hazards.min(axis=0) - hazards)
    values, logits, shifts, stretches = (
        it[:, which].T.copy() for it in (curves.knots, curves.logits, shifts, stretches)
    )
    grid = np.tile(y[order], (len(values), 1))
    _mix(values, logits, shifts, stretches, shares, grid, mixed := np.empty_like(grid))
    return np.ascontiguousarray(mixed.T[order.argsort()])


@entry
def _mix(
    values: Floats, logits: Floats, shifts: Floats, stretches: Floats, shares: Floats, grid: Floats,
    out: Floats,
) -> None:  # fmt: skip
    """`shares` has a row a group and a column a point of the grid. The others have a row a draw."""
    size, parts = grid.shape[1], values.shape[1] - 1
    t, below, above, slopes = scratch(size), scratch(size), scratch(size), scratch(parts)
    for draw in range(len(grid)):
        y, own = values[draw], logits[draw]
        for j in range(parts):
            slopes[j] = (own[j + 1] - own[j]) / max(y[j + 1] - y[j], 1e-150)
        for k in range(size):
            below[k] = above[k] = 0.0
        for group in range(len(shares)):
            j, inverse = 0, 1.0 / stretches[draw, group]
            for k in range(size):
                place = (grid[draw, k] - shifts[draw, group]) * inverse
                while j < parts - 1 and y[j + 1] <= place:
                    j += 1
                t[k] = min(max(own[j] + slopes[j] * (place - y[j]), -300.0), 300.0)
            for k in range(size):
                odds = elementary.exp(t[k])
                part = shares[group, k] / (1.0 + odds)
                below[k], above[k] = below[k] + part * odds, above[k] + part
        for k in range(size):
            out[draw, k] = elementary.log(below[k] / above[k])
        # Equal logits at the end would mean a curve that levels off.
        out[draw, size - 1] = max(out[draw, size - 1], out[draw, size - 2] + 1e-9)
