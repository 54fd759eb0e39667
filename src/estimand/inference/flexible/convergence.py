"""Whether Markov chains agree, and how many independent draws they are worth.

The measures are the rank-normalised split R-hat and the tail effective sample size of Vehtari,
Gelman, Simpson, Carpenter and Bürkner (2021). The last two axes of an array are the chains and
their draws, and any before those are quantities, of which the worst counts.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from estimand.data.sample import Floats

GOOD_EFFICIENCY = 0.15
"""A run is lengthened until its effective sample size is this share of its draws."""

_MOST_RANKED = 500  # of each chain's draws, evenly spaced, since ranking takes time
_TAIL = 0.05


def have_converged(chains: Floats) -> bool:
    """Whether R-hat is at most 1.01, plus what chance adds to it in chains of this length."""
    by_chance = 2.5 / (GOOD_EFFICIENCY * chains.shape[-1] / 2)
    return r_hat(chains) ** 2 <= 1.01**2 + by_chance


def r_hat(chains: Floats) -> float:
    """The larger of the split R-hats of the ranks, and of the ranks' distances from the middle."""
    chains = chains[..., :: math.ceil(chains.shape[-1] / _MOST_RANKED)]
    half, count = chains.shape[-1] // 2, 2 * chains.shape[-2]
    order = chains[..., : 2 * half].reshape(-1, count * half).argsort()
    scores = np.empty((2, *order.shape))
    np.put_along_axis(scores, order[None], _normal_scores(count * half)[:, None], axis=2)
    halves = scores.reshape(-1, count, half)
    within, between = halves.var(axis=2, ddof=1).mean(1), halves.mean(axis=2).var(axis=1, ddof=1)
    return math.sqrt(1 - 1 / half + (between / within).max())


@lru_cache(4)
def _normal_scores(size: int) -> Floats:
    """Those of each rank, and of its distance from the middle rank."""
    shares = (np.arange(size) + 0.5) / size
    return special.ndtri([shares, np.abs(2 * shares - 1).clip(min=1 / size)])


def efficiency_of(chains: Floats) -> float:
    """The effective sample size over the number of draws: the least in the bulk and the tails.

    It comes from the means of batches, about the mean of all chains, so chains apart count too.
    """
    count, length = chains.shape[-2:]
    size = math.isqrt(length)
    draws = chains[..., : length - length % size].reshape(-1, count * (length - length % size))
    some = np.sort(draws[:, :: 1 + length // 200])
    beyond = int(_TAIL * some.shape[1])
    low, high = some[:, [beyond]], some[:, [-1 - beyond]]
    clipped = draws.clip(low, high)
    bulk = clipped.reshape(len(draws), -1, size).mean(axis=2)
    tails = np.vstack((draws <= low, draws >= high)).reshape(2 * len(draws), -1, size).mean(axis=2)
    shares = tails.mean(axis=1)
    variances = np.append(clipped.var(axis=1), shares * (1 - shares))
    spreads = size * np.vstack((bulk, tails)).var(axis=1, ddof=1)
    return min(1.0, float((variances / spreads).min())) if spreads.all() else 0.0
