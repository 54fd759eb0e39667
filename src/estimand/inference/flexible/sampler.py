"""Draws from the posterior: chains on threads, checked, and lengthened if they mix poorly."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from estimand.core.parallel import run_chunks
from estimand.data.sample import Floats
from estimand.inference.flexible.chain import Coordinates, run_chain, shortfall
from estimand.inference.flexible.convergence import GOOD_EFFICIENCY, efficiency_of, have_converged
from estimand.inference.flexible.density import Components, Term
from estimand.inference.flexible.laplace import Laplace
from estimand.numerics.weights import weights_from

CHAINS = 4
MOST_WORK = 3_000_000
"""In gradients, which take a few seconds. A run that needs more stands if its chains agree."""

_WARM_UP, _BLOCK, _MOST_STEPS = 60, 1000, 64
_ACCEPTANCE, _HIGH_ACCEPTANCE, _MOST_TURNS = 0.7, 0.8, 4
_TRIAL_DRAWS = 500
_DEAREST_GRADIENT = 10  # no gradient counts for more, while the chains still disagree
_START_SD = 1.2  # in standard deviations of the approximation, so that chains start apart


class Tuning(NamedTuple):
    steps: int = 2
    turns: float = 1.0
    """The length of a move, in quarter turns: one takes a Gaussian to an independent point."""
    thinning: int = 1

    def finer(self) -> "Tuning":
        return self._replace(steps=math.ceil(1.4 * self.steps))

    def longer(self, acceptance: float) -> "Tuning":
        """Longer moves cross a heavy tail, and shorter steps get through a narrow place."""
        if self.steps >= _MOST_STEPS:
            return self._replace(thinning=2 * self.thinning)
        if acceptance < _HIGH_ACCEPTANCE or self.turns >= _MOST_TURNS:
            return Tuning(self.finer().steps, self.turns, 2 * self.thinning)
        return Tuning(2 * self.steps, 2 * self.turns, self.thinning)


class Draws(NamedTuple):
    """A row for each draw, chain after chain."""

    points: Floats
    logits: Floats
    components: np.ndarray
    extra: Floats
    """The coordinates of an exact `Term`."""
    efficiency: float
    """The effective sample size over the number of draws, for the slowest summary."""
    tuning: Tuning


class _Chain:
    def __init__(
        self,
        model: Components,
        frame: Coordinates,
        weights: Floats,
        extras: int,
        seed: np.random.SeedSequence,
    ) -> None:
        self.model, self.frame, self.shares = model, frame, weights.cumsum()[:-1]
        self.rng = np.random.Generator(np.random.SFC64(seed))
        self.size = frame.centres.shape[1] + extras
        start = _START_SD * self.rng.standard_normal(self.size)
        self.state = np.append(start, self.shares.searchsorted(self.rng.random()))
        # No step is short enough for a start on a cliff, where the approximation is far out.
        while start @ start > 1e-6 and not shortfall(model, frame, self.state) < self.size / 2:
            self.state[:-1] = start = 0.7 * start

    def run(self, draws: int, tuning: Tuning) -> tuple[Floats, float]:
        """The draws, and the share of moves accepted. Blocks keep memory and Ctrl-C in hand."""
        out, accepted = np.empty((draws, 2 * self.size + 1)), 0
        steps, turns, thinning = tuning
        block = max(1, _BLOCK // thinning)
        for first in range(0, draws, block):
            rows = out[first : first + block]
            moves = self.rng.random((len(rows) * thinning, 4))
            moves[:, 0] = self.shares.searchsorted(moves[:, 0])
            moves[:, 1:3] = np.log1p(-moves[:, 1:3])
            moves[:, 3] = math.pi / 2 * turns * (0.6 + 0.8 * moves[:, 3])
            normals = self.rng.standard_normal((len(moves), self.size))
            accepted += run_chain(self.model, self.frame, self.state, moves, normals, steps, rows)
        return out, accepted / (draws * thinning)


def sample(
    model: Components,
    laplace: Laplace,
    log_priors: Floats,
    draws: int,
    seed: int,
    threads: int,
    exact: Term | None = None,
) -> Draws | None:
    """Draws that are the same on any number of threads, or None if the chains do not converge.

    An `exact` term takes the place of the model's own, for which the approximation was made.
    """
    extras, cost = 0, 1.0
    if exact:
        model, extras, cost = model._replace(term=exact.addresses), exact.extras, exact.cost
    frame = Coordinates(
        laplace.centres, laplace.factors, laplace.factors.transpose(0, 2, 1).copy(), laplace.peaks
    )
    weights = weights_from(np.nan_to_num(laplace.log_evidence + log_priors, nan=-np.inf))
    seeds = np.random.SeedSequence(seed).spawn(CHAINS)
    chains = [_Chain(model, frame, weights, extras, each) for each in seeds]
    tuning, wanted = Tuning(), max(math.ceil(draws / CHAINS), 100)
    while np.mean([chain.run(_WARM_UP, tuning)[1] for chain in chains]) < _ACCEPTANCE:
        if tuning.steps >= _MOST_STEPS:
            break
        tuning = tuning.finer()
    # A short run settles the tuning cheaply. The whole run is checked again.
    for length in sorted({min(wanted, _TRIAL_DRAWS), wanted}):
        while True:
            done = run_chunks(partial(_Chain.run, draws=length, tuning=tuning), chains, threads)
            runs = np.array([run for run, _ in done])
            summaries = _summaries(runs, model, laplace)
            efficiency = efficiency_of(summaries)
            # A whole batch that is worth under two draws shows a chain that has not settled at all.
            is_settled = efficiency >= min(GOOD_EFFICIENCY, 2 / math.isqrt(length))
            is_settled &= have_converged(summaries)
            longer = tuning.longer(float(np.mean([acceptance for _, acceptance in done])))
            work = CHAINS * min(wanted, 5000) * longer.steps * longer.thinning
            if is_settled and (efficiency >= GOOD_EFFICIENCY or work * cost > MOST_WORK):
                break
            if work * min(cost, _DEAREST_GRADIENT) > MOST_WORK:
                return None
            tuning = longer
    rows = runs.reshape(CHAINS * length, -1)[:draws]
    points, logits = np.split(rows[:, :-1], 2, axis=1)
    framed, components = laplace.centres.shape[1], rows[:, -1].astype(np.intp)
    extra = points[:, framed:]
    return Draws(points[:, :framed], logits[:, :framed], components, extra, efficiency, tuning)


def _summaries(runs: Floats, model: Components, laplace: Laplace) -> Floats:
    """What convergence is judged by: the curve at its ends and its middle, and its scale."""
    points, logits = np.split(runs[:, :, :-1], 2, axis=2)
    knots, anchor = model.pieces.shape[1] + 1, model.anchor
    ends = logits[..., 0], logits[..., knots - 1]
    watched = *ends, logits[..., anchor], points[..., 1:knots].mean(axis=2)
    # Jumps between components could hide a chain that does not move within them.
    within = logits[..., anchor] - laplace.logits[runs[..., -1].astype(np.intp), anchor]
    return np.array((*watched, within))
