"""The solver behind Turnbull's curve.

In the cumulative hazards h >= 0 of the cells, the log-likelihood is concave, late entry included:

    sum over rows of weight * log(1 - exp(-sum of h over the row's cells)) - survivors . h

Each round adds the most promising empty cells and takes a Newton step on the cells in use.
"""

from dataclasses import dataclass

import numpy as np

from estimand.core.errors import NoEstimateError
from estimand.data.sample import Flags, Floats
from estimand.nonparametric.segments import Indices, add_up

TOLERANCE = 1e-9  # of a cell's gradient, relative to its survivors
MOST_ROUNDS = 500
MOST_DENSE = 150  # cells in use; above this conjugate gradients are faster
RIDGE = 1e-11  # late entry can leave more cells than the rows tell apart


@dataclass(frozen=True)
class Spans:
    """Row i covers the cells from `begin[i]` up to, not including, `stop[i]`."""

    begin: Indices
    stop: Indices
    cells: int

    def by_row(self, of_cell: Floats) -> Floats:
        total = np.zeros(self.cells + 1)
        of_cell.cumsum(out=total[1:])
        return total[self.stop] - total[self.begin]

    def by_cell(self, of_row: Floats) -> Floats:
        size = self.cells + 1
        return (add_up(self.begin, of_row, size) - add_up(self.stop, of_row, size)).cumsum()[:-1]

    def within(self, kept: Flags) -> "Spans":
        rank = np.zeros(self.cells + 1, dtype=np.intp)
        kept.cumsum(out=rank[1:])
        return Spans(rank[self.begin], rank[self.stop], int(rank[-1]))


def maximise(
    spans: Spans, weights: Floats, survivors: Floats, start: Floats
) -> tuple[Floats, float]:
    """The hazards that meet the optimality conditions, and their log-likelihood."""

    def evaluate(hazards: Floats) -> tuple[float, Floats]:
        exposure = spans.by_row(hazards)
        if not exposure.all():
            return -np.inf, exposure
        odds = 1 / np.expm1(np.minimum(exposure, 300))  # of outlasting the row's cells
        return float(-(weights * np.log1p(odds)).sum() - (survivors * hazards).sum()), odds

    # Rounding error alone would make a cell that no row covers look promising.
    is_covered = spans.by_cell(np.ones(weights.size)) > 0
    hazards = _cover_every_row(spans, weights, survivors, np.where(is_covered, start, 0.0))
    loglik, odds = evaluate(hazards)
    for _ in range(MOST_ROUNDS):
        pull = weights * odds
        gradient = spans.by_cell(pull) * is_covered - survivors
        # Differences of running sums carry rounding error, which shows beside counts of billions.
        noise = 1e-14 * (pull * (1 + odds * hazards.sum())).sum()
        allowed = TOLERANCE * survivors + noise
        used = hazards > 0
        if (np.where(used, np.abs(gradient), gradient) <= allowed).all():
            return hazards, loglik
        used |= _peaks(np.where(used, 0, (gradient - allowed) / (survivors + 1)))
        step = np.zeros(spans.cells)
        step[used] = _newton(spans.within(used), pull * (1 + odds), gradient[used], hazards[used])
        gain = (gradient * step).sum()
        for halvings in range(60):
            length = 0.5**halvings
            trial = hazards + length * step
            reached, trial_odds = evaluate(trial)
            if reached >= loglik + 0.1 * length * gain - 1e-13 * abs(loglik):
                hazards, loglik, odds = trial, reached, trial_odds
                break
    raise NoEstimateError("the Turnbull curve did not converge")


def _cover_every_row(spans: Spans, weights: Floats, survivors: Floats, hazards: Floats) -> Floats:
    """Add hazard to as few cells as give every row a chance."""
    bare = spans.by_row(hazards) == 0
    if not bare.any():
        return hazards
    earliest_stop = np.full(spans.cells + 1, spans.cells + 1)
    np.minimum.at(earliest_stop, spans.begin[bare], spans.stop[bare])
    following = np.minimum.accumulate(earliest_stop[::-1])[::-1].tolist()
    chosen, stop = [], following[0]
    while stop <= spans.cells:
        chosen.append(stop - 1)
        stop = following[stop]
    home = np.array(chosen)[np.searchsorted(chosen, spans.begin[bare])]
    return hazards + np.log1p(add_up(home, weights[bare], spans.cells) / np.maximum(survivors, 0.5))


def _peaks(promise: Floats) -> Flags:
    """The best cell of each run of positive values."""
    positive = promise > 0
    opens = positive.copy()
    opens[1:] &= ~positive[:-1]
    if not opens.any():
        return opens
    best = np.maximum.reduceat(promise, np.flatnonzero(opens))
    return positive & (promise == best[opens.cumsum() - 1])


def _newton(spans: Spans, curvature: Floats, gradient: Floats, hazards: Floats) -> Floats:
    """A step that raises the quadratic model and keeps every hazard at zero or above."""

    def bend(step: Floats) -> Floats:
        return spans.by_cell(curvature * spans.by_row(step))

    def step_on(free: Flags) -> Floats:
        step = np.where(free, 0.0, -hazards)
        slope = (gradient - bend(step))[free]
        step[free] = _solve(spans.within(free), curvature, slope)
        return step

    full = _solve(spans, curvature, gradient)
    if (hazards + full >= 0).all():
        return full
    # Emptying at once every cell that overshoots is quick, and nearly always a gain.
    free, step = np.ones(spans.cells, dtype=bool), full
    while (overshot := hazards + step < 0).any():
        free &= ~overshot
        step = step_on(free)
    if (step * (gradient - bend(step) / 2)).sum() > 0:
        return step
    # Otherwise empty them in the order in which they reach zero, which is always one.
    free, step, position = np.ones(spans.cells, dtype=bool), full, hazards
    while (falling := np.flatnonzero(hazards + step < 0)).size:
        move = hazards + step - position
        room = position[falling] / -move[falling]
        position = np.maximum(position + room.min() * move, 0)
        free[falling[room == room.min()]] = False
        step = step_on(free)
    return step


def _solve(spans: Spans, curvature: Floats, slope: Floats) -> Floats:
    """Solve Q x = slope, where Q[j, k] sums the curvature of the rows that cover both j and k."""
    if spans.cells > MOST_DENSE:
        return _solve_iteratively(spans, curvature, slope)
    size = spans.cells + 1
    corners = add_up(spans.begin * size + spans.stop, curvature, size * size).reshape(size, size)
    covering = corners.cumsum(axis=0)[:-1, :0:-1].cumsum(axis=1)[:, ::-1]
    matrix = np.minimum(covering, covering.T)  # the upper triangle is right, and the smaller
    matrix.flat[::size] *= 1 + RIDGE
    return np.linalg.solve(matrix, slope).astype(np.float64, copy=False)


def _solve_iteratively(spans: Spans, curvature: Floats, slope: Floats) -> Floats:
    """In running sums of x, Q is nearly tridiagonal: exact values link only neighbours."""
    from scipy.linalg import lapack

    size = spans.cells + 1
    curvature = np.where(spans.begin < spans.stop, curvature, 0.0)
    ridge = RIDGE * np.abs(spans.by_cell(curvature))
    single = spans.stop == spans.begin + 1
    links = add_up(spans.begin[single], curvature[single], spans.cells) + ridge
    longer = np.where(single, 0.0, curvature)
    degree = (add_up(spans.begin, longer, size) + add_up(spans.stop, longer, size))[1:] + links
    degree[:-1] += links[1:]
    diagonal, beside, _ = lapack.dpttrf(degree, -links[1:])

    def precondition(residual: Floats) -> Floats:
        differences = residual.copy()
        differences[:-1] -= residual[1:]
        sums = lapack.dpttrs(diagonal, beside, differences)[0]
        sums[1:] = sums[1:] - sums[:-1]
        return sums

    solution, residual = np.zeros(spans.cells), slope
    direction = precondition(residual)
    error = first_error = (residual * direction).sum()
    for _ in range(spans.cells):
        if error <= 1e-8 * first_error:  # the next Newton round mends the rest
            break
        bent = spans.by_cell(curvature * spans.by_row(direction)) + ridge * direction
        length = error / (direction * bent).sum()
        solution, residual = solution + length * direction, residual - length * bent
        guess = precondition(residual)
        error, previous = (residual * guess).sum(), error
        direction = guess + error / previous * direction
    return solution
