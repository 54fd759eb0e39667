"""The flexible curves of a regression under a condition, or averaged over a mix of units.

A mix is tabulated, since a quantile of a lazy mixture is 60 times slower.
"""

from functools import partial

import numpy as np

from estimand.data.sample import Floats
from estimand.distributions.background import lifetime_knots
from estimand.distributions.curves import Curves, Indices
from estimand.distributions.piecewise import PiecewiseCurves, tabulate
from estimand.inference.conditions import Condition
from estimand.inference.covariates.points import roundings_of
from estimand.inference.covariates.posterior import JointDraws
from estimand.inference.flexible.tail import with_bounded_tail
from estimand.jit import elementary
from estimand.jit.decorators import entry
from estimand.jit.pointers import scratch

_FEW_GROUPS = 12


def excess_curves_under(drawn: JointDraws, condition: Condition, thinning: int) -> Curves:
    """One in every `thinning` of the draws, before any background and rounding."""
    groups = _Groups(drawn, condition.means_of(drawn.features))
    kept, population = np.arange(0, len(drawn.effects), thinning), condition.population
    if condition.shares.size == 1:
        return with_bounded_tail(groups.curves(0, kept), groups.last_event)
    if population is None:
        return with_bounded_tail(*_mixture(groups, condition.shares, kept))
    typical = groups.curves(condition.shares.size // 2, kept)
    logits_at = partial(_relative_logits, groups, condition, kept)
    return tabulate(logits_at, lifetime_knots(typical, population), typical)


class _Groups:
    """The curves of units with some features, a row of which describes each group."""

    def __init__(self, drawn: JointDraws, features: Floats) -> None:
        self.baseline, self.features = drawn.baseline.curves, features
        knot_rows, self.anchor = drawn.baseline.knot_rows, drawn.baseline.anchor
        self.on_shift, on_curve = np.split(drawn.effects, [features.shape[1]], axis=1)
        self.on_curve = on_curve.reshape(len(on_curve), knot_rows.size, -1)
        # Beyond the data, the effect on the slope is that on the nearest piece.
        parts = np.arange(len(self.baseline.knots) - 1)
        self.piece_of = (knot_rows.searchsorted(parts, side="right") - 1).clip(
            0, knot_rows.size - 2
        )
        self.corners = knot_rows[1:-1]
        self.roundings = roundings_of(self.baseline.knots[knot_rows, 0])[1:-1, None]
        self.last_event = drawn.baseline.last_event + 2 * int(
            (self.corners < drawn.baseline.last_event).sum()
        )

    def shifts(self, kept: Indices) -> Floats:
        """A row a group."""
        return self.features @ self.on_shift[kept].T

    def curves(self, group: int, kept: Indices) -> PiecewiseCurves:
        own, baseline, corners = self.features[group], self.baseline.take(kept), self.corners
        changes = (self.on_curve[kept] @ own[: self.on_curve.shape[2]]).T
        rises = np.diff(baseline.logits, axis=0) * np.exp(changes[1:].clip(-30, 30))[self.piece_of]
        logits = np.vstack((np.zeros(kept.size), rises.cumsum(axis=0)))
        logits += baseline.logits[self.anchor] + changes[0] - logits[self.anchor]
        knots = baseline.knots + self.on_shift[kept] @ own
        # Each rounded corner is drawn as its two ends and its middle.
        before, after = (
            self.roundings * rises[at] / (baseline.knots[at + 1] - baseline.knots[at])
            for at in (corners - 1, corners)
        )
        repeats = np.where(np.isin(np.arange(len(knots)), corners), 3, 1)
        knots, logits = knots.repeat(repeats, axis=0), logits.repeat(repeats, axis=0)
        middles = corners + 2 * np.arange(corners.size) + 1
        knots[middles - 1] -= self.roundings
        knots[middles + 1] += self.roundings
        logits[middles - 1] -= before
        logits[middles] += (after - before) * 3 / 16
        logits[middles + 1] += after
        return baseline.through(knots, logits)


def _mixture(groups: _Groups, shares: Floats, kept: Indices) -> tuple[PiecewiseCurves, int]:
    """The curves of the mix, and its knot at the last event."""
    middle, shifts = groups.curves(shares.size // 2, kept), groups.shifts(kept)
    knots = middle.knots - shifts[shares.size // 2]
    # A mixture bends between its members' knots, the more sharply the fewer they are.
    cuts = 3 if shares.size <= _FEW_GROUPS else 1
    steps = np.diff(knots, axis=0)[:, None] * np.arange(cuts)[:, None] / cuts
    knots = np.vstack(((knots[:-1, None] + steps).reshape(-1, kept.size), knots[-1:]))
    # The knots move from the earliest group's to the latest's, the faster where units fail.
    failed = np.median(1 / (1 + np.exp(-middle.logits[:, :999].clip(-30, 30))), axis=1)
    failed = np.interp(np.arange(len(knots)) / cuts, np.arange(failed.size), failed / failed[-1])
    along = (failed + np.linspace(0, 1, len(knots))) / 2
    along[-1 - cuts :] = 1.0
    grid = knots + shifts.min(axis=0) + np.ptp(shifts, axis=0) * along[:, None]
    logits = _mixed_logits(groups, kept, shares[:, None].repeat(len(grid), axis=1), grid)
    # Equal logits at the end mean a curve that levels off.
    logits[-1] = np.where(middle.cured() > 0, logits[-2], np.maximum(logits[-1], logits[-2] + 1e-9))
    latest_event = knots[cuts * groups.last_event] + shifts.max(axis=0)
    last_event = int(np.median((grid < latest_event).sum(axis=0)))
    return middle.through(grid, logits), min(last_event, len(grid) - 2)


def _relative_logits(
    groups: _Groups, condition: Condition, kept: Indices, y: Floats, indices: Indices | None
) -> Floats:
    """The mix's relative survival, in which each group counts by its expected survivors."""
    order, kept = y.argsort(), kept if indices is None else kept[indices]
    hazards = np.array([own.cumulative_hazard(np.exp(y[order])) for own in condition.expected])
    shares = condition.shares[:, None] * np.exp(hazards.min(axis=0) - hazards)
    grid = y[order, None].repeat(kept.size, axis=1)
    return _mixed_logits(groups, kept, shares, grid)[order.argsort()]


def _mixed_logits(groups: _Groups, kept: Indices, shares: Floats, grid: Floats) -> Floats:
    """`shares` has a row a group, and `grid` a column a draw. Both have an entry for each point."""
    grid = grid.T.copy()
    failed, surviving = np.zeros_like(grid), np.zeros_like(grid)
    for group, own in enumerate(shares):
        curves = groups.curves(group, kept)
        _add(curves.knots.T.copy(), curves.logits.T.copy(), own.copy(), grid, failed, surviving)
    return np.ascontiguousarray(np.log(failed / surviving).T)


@entry
def _add(
    knots: Floats, logits: Floats, shares: Floats, grid: Floats, failed: Floats, surviving: Floats
) -> None:
    """Add one group's F and S, times its share, at each draw's ascending grid. A row is a draw."""
    size, parts = grid.shape[1], knots.shape[1] - 1
    t = scratch(size)
    for draw in range(len(grid)):
        y, own, j = knots[draw], logits[draw], 0
        for k in range(size):
            while j < parts - 1 and y[j + 1] <= grid[draw, k]:
                j += 1
            slope = (own[j + 1] - own[j]) / max(y[j + 1] - y[j], 1e-150)
            t[k] = min(max(own[j] + slope * (grid[draw, k] - y[j]), -300.0), 300.0)
        for k in range(size):
            odds = elementary.exp(t[k])
            part = shares[k] / (1.0 + odds)
            failed[draw, k] += part * odds
            surviving[draw, k] += part
