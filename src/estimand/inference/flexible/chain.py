"""One Markov chain over the components and their points, in compiled code.

The state is a component and the standard coordinates z of its Laplace approximation. A move first
proposes another component at the same z. It then takes Hamiltonian steps that follow the Gaussian
exactly, as a rotation, and feel only what the posterior adds to it.
"""

import math
from typing import NamedTuple

from estimand.data.sample import Floats
from estimand.inference.flexible.density import Components, add_product, component_of, log_density
from estimand.jit.decorators import entry, inline, routine
from estimand.jit.pointers import Pointer, advance, copy, pointer, scratch

_FAR = 100.0  # a log slope that no curve has, beyond which exponentials overflow


class Coordinates(NamedTuple):
    centres: Floats
    factors: Floats
    transposed: Floats
    peaks: Floats


@routine
def _visit(model: Components, frame: Coordinates, index: int, state: Pointer, size: int) -> float:
    """The log density above the component's peak. A state is z, x, the logits and the force."""
    framed = frame.centres.shape[1]  # a term's extra coordinates are standard as they are
    x, force, gradient = advance(state, size), advance(state, 3 * size), scratch(size)
    copy(state, x, size)
    copy(advance(pointer(frame.centres), index * framed), x, framed)
    add_product(state, advance(pointer(frame.transposed), index * framed * framed), framed, x)
    inside = True
    for j in range(1, framed):
        inside &= abs(x[j] - frame.centres[index, j]) < _FAR
    if not inside:
        return -math.inf
    value = log_density(component_of(model, index), x, advance(state, 2 * size), gradient)
    copy(state, force, size)
    add_product(gradient, advance(pointer(frame.factors), index * framed * framed), framed, force)
    for j in range(framed, size):
        force[j] += gradient[j]
    return value - frame.peaks[index]


@entry
def shortfall(model: Components, frame: Coordinates, start: Floats) -> float:
    """How far the log density at a start lies below that of its component's approximation."""
    size = start.size - 1
    state, squares = scratch(4 * size), 0.0
    for j in range(size):
        state[j] = start[j]
        squares += start[j] * start[j]
    return -0.5 * squares - _visit(model, frame, int(start[size]), state, size)


@inline
def _kick(velocity: Pointer, state: Pointer, size: int, time: float) -> float:
    """Returns the kinetic energy."""
    energy = 0.0
    for j in range(size):
        velocity[j] += time * state[3 * size + j]
        energy += 0.5 * velocity[j] * velocity[j]
    return energy


@entry
def run_chain(
    model: Components, frame: Coordinates, start: Floats, moves: Floats, normals: Floats,
    steps: int, out: Floats,
) -> int:  # fmt: skip
    """Make one move a row of `normals`, and return how many were accepted.

    `start` is z and the component, and is updated. A row of `moves` has the proposed component,
    the log of a uniform number for each of the two decisions, and the angle to turn through. A row
    of `out` gets x, the logits and the component; if there are fewer, they are evenly spaced.
    """
    size, thinning = normals.shape[1], normals.shape[0] // out.shape[0]
    state, trial, velocity = scratch(4 * size), scratch(4 * size), scratch(size)
    copy(pointer(start), state, size)
    index, accepted = int(start[size]), 0
    value = _visit(model, frame, index, state, size)
    for move in range(normals.shape[0]):
        proposed = int(moves[move, 0])
        if proposed != index:
            copy(state, trial, size)
            reached = _visit(model, frame, proposed, trial, size)
            if moves[move, 1] < reached - value:
                index, value = proposed, reached
                copy(trial, state, 4 * size)
        copy(state, trial, 4 * size)
        copy(advance(pointer(normals), move * size), velocity, size)
        angle = moves[move, 3] / steps
        cosine, sine = math.cos(angle), math.sin(angle)
        before, kinetic, reached = value - _kick(velocity, trial, size, 0.0), 0.0, value
        for _ in range(steps):
            _kick(velocity, trial, size, 0.5 * angle)
            for j in range(size):
                z, v = trial[j], velocity[j]
                trial[j], velocity[j] = cosine * z + sine * v, cosine * v - sine * z
            reached = _visit(model, frame, index, trial, size)
            if not reached > -math.inf:
                break
            kinetic = _kick(velocity, trial, size, 0.5 * angle)
        if moves[move, 2] < reached - kinetic - before:
            value, accepted = reached, accepted + 1
            copy(trial, state, 4 * size)
        row = advance(pointer(out), (move // thinning) * (2 * size + 1))
        copy(advance(state, size), row, 2 * size)
        row[2 * size] = index
    copy(state, pointer(start), size)
    start[size] = index
    return accepted
