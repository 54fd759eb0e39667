"""The one solver: Newton's method in a box, free or along a constraint, for any family and size.

A coordinate whose bounds are equal is fixed. Under a constraint one coordinate, the pivot, is
solved for at every point, and the others climb the likelihood that results.
"""

import math
from functools import cache
from typing import Any

from estimand.compiled.jets import curvature_at, jet_length, slope_at
from estimand.compiled.jit import callback, inline, routine
from estimand.compiled.pointers import Pointer, Record, advance, call, copy, scratch
from estimand.families.contract import FAILED, LIMIT, OK, SIGNATURES
from estimand.fitting.constraint import FREE, PARAMETER, Goal, excess, restore

MAX_ITERATIONS = 300
MAX_SETBACKS = 200


@inline
def _magnitude(theta: float) -> float:
    return max(1.0, abs(theta))


@routine
def solve(jet: Pointer, moving: Pointer, theta: Pointer, size: int, vector: Pointer) -> bool:
    """Multiply `vector` by the inverse of minus the jet's curvature, over the moving coordinates.

    Returns whether that matrix is clearly positive definite. If not, it is first made so.
    """
    factor = scratch(size * size)  # LDL', with D on the diagonal and L D above it
    definite = True
    for i in range(size):
        if not moving[i]:
            vector[i] = 0.0
            continue
        pivot = diagonal = -jet[curvature_at(i, i)]
        for j in range(i):
            if moving[j]:
                entry = -jet[slope_at(i) + 1 + j]
                for k in range(j):
                    if moving[k]:
                        entry -= factor[k * size + i] * factor[j * size + k]
                factor[j * size + i], factor[i * size + j] = entry, entry / factor[j * size + j]
                pivot -= entry * factor[i * size + j]
                vector[i] -= factor[i * size + j] * vector[j]
        least = max(1e-13 * abs(diagonal), 1e-9 / _magnitude(theta[i]) ** 2)
        if not pivot > least:
            definite, pivot = False, max(abs(pivot), least)
        factor[i * size + i] = pivot
    for i in range(size - 1, -1, -1):
        if moving[i]:
            vector[i] /= factor[i * size + i]
            for j in range(i + 1, size):
                if moving[j]:
                    vector[i] -= factor[j * size + i] * vector[j]
    return definite


@routine
def _choose_pivot(model: Record, theta: Pointer, constraint: Pointer) -> int:
    """The coordinate that can move the target most. An unbounded location is much preferred."""
    pivot, strongest = -1, -1.0
    for i in range(model.size):
        if model.lower[i] < model.upper[i]:
            room = min(theta[i] - model.lower[i], model.upper[i] - theta[i])
            room = 30.0 * _magnitude(theta[i]) if i == 0 and room == math.inf else min(room, 1.0)
            strength = room * abs(constraint[slope_at(i)])
            if strength > strongest:
                pivot, strongest = i, strength
    return pivot


@routine
def _approach(model: Record, goal: Goal, theta: Pointer) -> int:
    """Move every coordinate toward a goal that the location cannot meet alone. Returns a pivot."""
    constraint, step = scratch(jet_length(model.size)), scratch(model.size)
    for _ in range(25):
        excess(model, theta, goal, constraint)
        squares = 0.0
        for i in range(model.size):
            step[i] = -constraint[0] * constraint[slope_at(i)]
            if theta[i] == (model.upper[i] if step[i] > 0.0 else model.lower[i]):
                step[i] = 0.0
            squares += constraint[slope_at(i)] ** 2 if step[i] else 0.0
        if abs(constraint[0]) < 1e-3:
            return _choose_pivot(model, theta, constraint)
        if not 0.0 < squares < math.inf or not math.isfinite(constraint[0]):
            break
        move(model, theta, step, min(1.0 / squares, longest_stride(model, theta, step)), theta)
    return -1


@routine
def _eliminate(jet: Pointer, constraint: Pointer, pivot: int, size: int, out: Pointer) -> None:
    """The likelihood's derivatives along the constraint, by the implicit function theorem."""
    inverse = 1.0 / constraint[slope_at(pivot)]
    multiplier = jet[slope_at(pivot)] * inverse
    lagrangian = scratch(jet_length(size))
    for place in range(jet_length(size)):
        lagrangian[place] = jet[place] - multiplier * constraint[place]
    for i in range(size):
        by_i = -constraint[slope_at(i)] * inverse
        out[slope_at(i)] = lagrangian[slope_at(i)]
        for j in range(i + 1):
            by_j = -constraint[slope_at(j)] * inverse
            out[curvature_at(i, j)] = (
                lagrangian[curvature_at(i, j)]
                + by_i * lagrangian[curvature_at(pivot, j)]
                + by_j * lagrangian[curvature_at(pivot, i)]
                + by_i * by_j * lagrangian[curvature_at(pivot, pivot)]
            )


@routine
def _newton_step(
    model: Record, theta: Pointer, jet: Pointer, pivot: int, step: Pointer
) -> tuple[float, bool]:
    """The step within the bounds, the gain that it promises, and whether it aims at a maximum."""
    moving = scratch(model.size)
    for i in range(model.size):
        moving[i], step[i] = i != pivot and model.lower[i] < model.upper[i], jet[slope_at(i)]
    definite = solved = False
    while True:
        for i in range(model.size):  # stop at a bound: first by the slope, then by the step
            if moving[i] and theta[i] == (model.lower[i] if step[i] <= 0.0 else model.upper[i]):
                moving[i], solved = False, False
        if solved:
            break
        for i in range(model.size):
            step[i] = jet[slope_at(i)]
        definite, solved = solve(jet, moving, theta, model.size, step), True
    gain = 0.0
    for i in range(model.size):
        gain += 0.5 * step[i] * jet[slope_at(i)] if moving[i] else 0.0
    return gain, definite


@routine
def longest_stride(model: Record, theta: Pointer, step: Pointer) -> float:
    """The largest multiple of the step that stays in the box and within trust."""
    longest = math.inf
    for i in range(model.size):
        room = model.reach * _magnitude(theta[i])
        if step[i] > 0.0:
            room = min(room, model.upper[i] - theta[i])
        elif step[i] < 0.0:
            room = min(room, theta[i] - model.lower[i])
            if model.lower[i] > 0.0:  # like a scale, which is better divided than emptied
                room = min(room, 0.9 * theta[i])
        if room < longest * abs(step[i]):
            longest = room / abs(step[i])
    return longest


@routine
def move(model: Record, theta: Pointer, step: Pointer, stride: float, out: Pointer) -> None:
    for i in range(model.size):
        moved = theta[i] + stride * step[i]
        rounding = 1e-14 * abs(theta[i])
        if moved <= model.lower[i] + rounding:
            moved = model.lower[i]
        out[i] = model.upper[i] if moved >= model.upper[i] - rounding else moved


@routine
def _visit(model: Record, rows: Record, goal: Goal, pivot: int, point: Pointer) -> bool:
    """Complete a point, which holds the likelihood's jet, the constraint's, and then theta."""
    length = jet_length(model.size)
    theta = advance(point, 2 * length)
    if goal.kind != FREE and not restore(model, theta, goal, pivot, advance(point, length)):
        return False
    call(model.loglik_at, (model, theta, rows, point))
    total = 0.0
    for place in range(length):
        total += point[place]
    return math.isfinite(total)


@routine
def _try_stride(
    model: Record,
    rows: Record,
    goal: Goal,
    pivot: int,
    theta: Pointer,
    step: Pointer,
    stride: float,
    corrections: int,
    point: Pointer,
) -> float:
    """The log-likelihood along the step, or minus infinity where there is none."""
    trial = advance(point, 2 * jet_length(model.size))
    moving, correction = scratch(model.size), scratch(model.size)
    move(model, theta, step, stride, trial)
    if not _visit(model, rows, goal, pivot, point):
        if pivot <= 0:
            return -math.inf
        # The tangent may have crossed to where the target is infinite.
        move(model, theta, step, stride, trial)
        trial[pivot] = theta[pivot]
        return point[0] if _visit(model, rows, goal, pivot, point) else -math.inf
    # A straight step leaves a curved ridge. Climb back with the last coordinate kept as it is.
    for _ in range(corrections):
        last = 0
        for i in range(model.size):
            correction[i], moving[i] = point[slope_at(i)], step[i] != 0.0
            last = i if moving[i] else last
        moving[last] = False
        solve(point, moving, trial, model.size, correction)
        move(model, trial, correction, min(1.0, longest_stride(model, trial, correction)), trial)
        if not _visit(model, rows, goal, pivot, point):
            return -math.inf
    return point[0]


@routine
def _status_at(model: Record, theta: Pointer, status: int) -> int:
    for i in range(model.size):
        if model.lower[i] < model.upper[i]:
            if theta[i] == model.lower[i]:
                status = max(status, model.at_lower[i])
            elif theta[i] == model.upper[i]:
                status = max(status, model.at_upper[i])
    return status


@routine
def climb(model: Record, rows: Record, goal: Goal, start: Pointer, jet: Pointer) -> int:
    """Move `start` to a maximum, put the log-likelihood's jet in `jet`, and return the status.

    The jet's value is minus infinity if the start itself is impossible.
    """
    # By address, or Numba would optimise the whole solver again inside each of its callers.
    status = scratch(1)
    call(
        model.climb_at,
        (model, rows, goal.kind, goal.point, goal.level, goal.force, start, jet, status),
    )
    return int(status[0])


@cache
def compile_solver() -> Any:
    """The solver, with an `.address` for MODEL records."""

    def solver(
        model: Record,
        rows: Record,
        kind: int,
        point: float,
        level: float,
        force: float,
        start: Pointer,
        jet: Pointer,
        status: Pointer,
    ) -> None:
        status[0] = _climb(model, rows, Goal(kind, point, level, force), start, jet)

    return callback(solver, SIGNATURES["climb"], __name__)


@routine
def _climb(model: Record, rows: Record, goal: Goal, start: Pointer, jet: Pointer) -> int:
    size, length = model.size, jet_length(model.size)
    here, there = scratch(2 * length + size), scratch(2 * length + size)
    further, step, reduced = scratch(2 * length + size), scratch(size), scratch(length)
    copy(start, advance(here, 2 * length), size)
    jet[0], pivot = -math.inf, -1
    if goal.kind != FREE:
        for i in range(size - 1, -1, -1):
            pivot = i if model.lower[i] < model.upper[i] else pivot
        wanted = int(goal.point) if goal.kind == PARAMETER else model.pivot
        pivot = wanted if model.lower[wanted] < model.upper[wanted] else pivot
        boxed = pivot >= 0 and model.upper[0] - model.lower[0] < math.inf
        if boxed and goal.kind != PARAMETER and not model.pivot:
            pivot = _approach(model, goal, advance(here, 2 * length))
    if (goal.kind != FREE and pivot < 0) or not _visit(model, rows, goal, pivot, here):
        return FAILED
    status, idle, setbacks = FAILED, 0, 0
    for iteration in range(MAX_ITERATIONS):
        theta, constraint, slopes = advance(here, 2 * length), advance(here, length), here
        if goal.kind != FREE:
            pivot, slopes = _choose_pivot(model, theta, constraint), reduced
            _eliminate(here, constraint, pivot, size, reduced)
        gain, definite = _newton_step(model, theta, slopes, pivot, step)
        relative = along = 0.0
        for i in range(size):
            relative = max(relative, abs(step[i]) / _magnitude(theta[i]))
            along += step[i] * constraint[slope_at(i)] if pivot >= 0 else 0.0
        if pivot >= 0:
            step[pivot] = -along / constraint[slope_at(pivot)]
        if not math.isfinite(gain):
            break
        longest = longest_stride(model, theta, step)
        # Toward a limit the gain vanishes too, but the steps stay long.
        if definite and gain < model.tolerance and relative**2 < model.tolerance and longest > 1.0:
            move(model, theta, step, 1.0, theta)
            here[0] += gain
            status = OK
            break
        cancelled = (
            0.1 * theta[0] ** 2 if model.late else 0.0
        )  # between a unit's row and its entry's
        noise = 1e-14 * (abs(here[0]) + rows.units * (1.0 + min(cancelled, 1e4)))
        idle = idle + 1 if gain < 1e-3 * model.tolerance + 1e-9 + noise else 0
        idle += 2 * (definite and gain < 0.1 * model.tolerance and model.tolerance > 1e-5)
        stride, reached = min(1.0, longest), -math.inf
        corrections = 3 if iteration > 25 and iteration % 2 and goal.kind == FREE else 0
        for _ in range(30 if idle < 5 else 0):
            reached = _try_stride(model, rows, goal, pivot, theta, step, stride, corrections, there)
            if reached >= here[0] + 1e-4 * stride * gain - noise:
                break
            stride, longest, reached = 0.3 * stride, 0.0, -math.inf
            setbacks += 1
            if stride * gain < noise or setbacks > MAX_SETBACKS:
                break
        if goal.kind != FREE and iteration > 40 and reached - here[0] < 1e-7:
            reached = -math.inf
        if reached == -math.inf:
            if corrections and idle < 5 and setbacks <= MAX_SETBACKS:
                continue
            if gain < max(1e-6, model.tolerance, 1e2 * noise):
                # Along the curved ridge that late entry leaves, even a short step may lead far.
                status = OK if definite and relative < (1e-5 if model.late else 1e-3) else LIMIT
            elif goal.kind != FREE and gain < 1e-3:  # too little to move a signed root
                status = LIMIT
            break
        # Gaining more than was promised is the mark of an exponential wall or a distant limit.
        eager = (iteration > 3 or gain > rows.units) and reached - here[0] > 1.15 * gain
        while eager and stride < longest:
            stride = min(2.0 * stride, longest)
            beyond = _try_stride(
                model, rows, goal, pivot, theta, step, stride, corrections, further
            )
            eager = beyond > reached
            if eager:
                there, further, reached = further, there, beyond
        here, there = there, here
    copy(here, jet, length)
    copy(advance(here, 2 * length), start, size)
    return _status_at(model, start, status)
