"""The deaths' terms in the likelihood, when the curve is that of the excess over a background.

A death in (a, b] gives S(a) (F(b) (1 - exp(t(a) - t(b))) + odds), where `odds` are those of a
background death in that time. An exact value is a very narrow interval. The factor S(a) is
gathered on the nodes, as it is without a background.
"""

import numpy as np

from estimand.data.background import Background
from estimand.data.recording import Recording
from estimand.data.sample import Floats
from estimand.jit import elementary
from estimand.jit.decorators import summing
from estimand.jit.pointers import Pointer, advance, scratch
from estimand.likelihood.priors import PRIOR_DEATHS

_NARROW = 1e-3  # of a piece
_LOG_NOTHING = -460.0
_MOST_ROWS = 256  # beyond it, like ones are merged
_FAR = 50.0  # a rise in logits that stands for an open lower end


def deaths_of(
    background: Background, recording: Recording, rows: Floats, exact: np.ndarray, heaps: Floats
) -> Floats:
    """Rows of lower end, upper end, odds and weight; for an exact value, the odds per unit of y.

    `rows` has the ends and weight of each row of the sample, on the curve's scale.
    """
    lower, upper, weights = np.where(exact, rows[1], rows[0]), rows[1], rows[2]
    for start, end in heaps[:2].T:
        lower[exact & (upper == end)] = start
    died = np.isfinite(upper)
    start, end = (np.where(died, recording.unscaled(y), 0.0) for y in (lower, upper))
    odds = np.expm1(background.cumulative_hazard(start, end).clip(max=200))
    odds = np.where(lower == upper, background.hazard(end) * end, odds)
    return np.array((lower, upper, odds, weights))[:, died]


def on_pieces(deaths: Floats, knots: Floats) -> Floats:
    """Rows of each end's piece and share of it, a rise to add, the odds and the weight. The prior's
    excess deaths, anywhere between the knots, come last."""
    lower, upper, odds, weights = deaths
    places, exact, is_open = np.arange(knots.size), lower == upper, np.isinf(lower)
    start, end = (np.interp(y, knots, places) for y in (np.where(is_open, upper, lower), upper))
    if exact.any():
        # A value on a knot counts on both sides of it, unless the events end there.
        first, last = np.floor(start.min() + 1e-9), np.ceil(end.max() - 1e-9)
        span = (first, last) if first < last else (0, places[-1])
        start, end = (start - _NARROW * exact).clip(*span), (end + _NARROW * exact).clip(*span)
        width = np.interp(end, places, knots) - np.interp(start, places, knots)
        odds = np.where(exact, odds * width, odds)
    table = np.array((start, end, _FAR * is_open, np.log(np.maximum(odds, 1e-200))))
    if weights.size > _MOST_ROWS:
        widths = np.log2(np.maximum(end - start, 1e-9))
        cells = np.floor([2 * start, 2 * end, is_open, 2 * widths, 2.5 * table[3]])
        cells -= cells.min(axis=1, keepdims=True)
        keys = np.ravel_multi_index(cells.astype(np.intp), cells.max(axis=1).astype(np.intp) + 1)
        which = np.unique(keys, return_inverse=True)[1]
        total = np.bincount(which, weights).astype(float)
        table, weights = np.array([np.bincount(which, weights * r) / total for r in table]), total
    table = np.column_stack((table, (0.0, places[-1], 0.0, _LOG_NOTHING)))
    weights = np.append(weights, PRIOR_DEATHS)
    piece = np.floor(table[:2]).clip(max=knots.size - 2)
    share = table[:2] - piece
    return np.array((piece[0], share[0], piece[1], share[1], table[2], np.exp(table[3]), weights))


@summing
def add_deaths(deaths: Pointer, count: int, t: Pointer, by_t: Pointer) -> float:
    """Their log-likelihood, from the knots' logits. Its derivatives are added to `by_t`."""
    lower, lower_share = deaths, advance(deaths, count)
    upper, upper_share = advance(deaths, 2 * count), advance(deaths, 3 * count)
    rise, odds = advance(deaths, 4 * count), advance(deaths, 5 * count)
    weights, at, gap = advance(deaths, 6 * count), scratch(count), scratch(count)
    for i in range(count):
        a, b = int(lower[i]), int(upper[i])
        at[i] = t[b] + upper_share[i] * (t[b + 1] - t[b])
        gap[i] = at[i] - (t[a] + lower_share[i] * (t[a + 1] - t[a])) + rise[i]
    total = 0.0
    for i in range(count):
        below = 1.0 / (1.0 + elementary.exp(min(-at[i], 300.0)))
        share = -elementary.expm1(-max(gap[i], 0.0))
        chance = below * share + odds[i]
        total += weights[i] * elementary.log(chance)
        pull = weights[i] * below / chance
        gap[i] = pull * (1.0 - share)
        at[i] = pull * share * (1.0 - below) + gap[i]
    for i in range(count):
        a, b = int(lower[i]), int(upper[i])
        by_t[a] -= gap[i] * (1.0 - lower_share[i])
        by_t[a + 1] -= gap[i] * lower_share[i]
        by_t[b] += at[i] * (1.0 - upper_share[i])
        by_t[b + 1] += at[i] * upper_share[i]
    return total
