"""The knots of the curve, and the rows gathered on the pieces between them."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from estimand.data.background import Background
from estimand.data.recording import Recording, distinct
from estimand.data.sample import Flags, Floats, Sample
from estimand.inference.flexible.density import NODES
from estimand.inference.flexible.excess import deaths_of, on_pieces
from estimand.likelihood.priors import PRIOR_DEATHS, survivors_to_entry

MOST_EVENTS = 1e7
"""More events count as this many, which already fix the curve to 1 part in 3,000."""

_TO_ANY_ENTRY = 5.0  # made-up units that go on from the first entry to the others
_FEW_ENDS = 24  # up to this many distinct interval ends are all knots
_PIECES = 14  # at least so many, where there are enough events
_MOST_HEAPS, _HEAP_WIDTH = 16, 2e-4  # of the data's range
_MOST_PAIRS = 60  # distinct intervals; beyond it, like ones are merged
_HAIRLINE = 1e-7  # of the data's range: an interval this narrow is a point, and two points are one


@dataclass(frozen=True, eq=False)
class Observations:
    """A sample on the curve's scale, as the terms of its likelihood.

    An exact value gives F S t', and an interval (a, b] gives F(b) S(a) (1 - exp(t(a) - t(b))).
    """

    recording: Recording
    exact: Floats
    """Rows of place and weight, as are the next three. These are ascending."""
    left: Floats
    right: Floats
    entries: Floats
    intervals: Floats
    """Rows of lower end, upper end and weight."""
    heaps: Floats
    """Those intervals that stand for many tied values, which no density could fit."""
    shows_spread: bool
    """False where one value fits every row, or all were seen at one point."""
    background: Background | None = None
    deaths: Floats = field(default_factory=lambda: np.empty((4, 0)))
    """With a background, every row that has an upper end, with its chance of such a death."""

    @classmethod
    def of(cls, sample: Sample, recording: Recording) -> Self:
        (lower, upper, entry), weights = recording.bounds(sample), sample.counts
        has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
        events = min(weights[has_lower].sum(), weights[has_upper].sum())
        weights = weights * min(1.0, MOST_EVENTS / max(events, 1.0))
        ends = np.concatenate(
            (lower[has_lower], upper[has_upper], [] if has_upper.any() else [0.0])
        )
        with np.errstate(invalid="ignore"):
            exact = upper - lower <= _HAIRLINE * np.ptp(ends)
        closed = has_lower & has_upper & ~exact
        overlap = upper.min() - lower.max()
        values, ties = distinct(upper[exact], weights[exact])
        heaped, heaps = _heaps(values, ties, float(np.ptp(ends)))
        observed = cls(
            recording,
            np.array((values, ties))[:, ~heaped],
            np.array((upper, weights))[:, has_upper & ~has_lower],
            np.array((lower, weights))[:, has_lower & ~has_upper],
            _entries(lower, upper, entry, weights, recording.origin is not None),
            np.hstack(((lower[closed], upper[closed], weights[closed]), heaps)),
            heaps,
            bool(overlap < 0 or (overlap == 0 and not exact.any() and np.ptp(ends) > 0)),
        )
        if (background := sample.background) is None:
            return observed
        deaths = deaths_of(background, recording, np.array((lower, upper, weights)), exact, heaps)
        return replace(observed, background=background, deaths=deaths)

    @property
    def events(self) -> float:
        seen_once = min(self.left[1].sum(), self.right[1].sum())
        return float(self.exact[1].sum() + self.interval_events.sum() + seen_once)

    @cached_property
    def interval_events(self) -> Floats:
        """What each interval counts as, among the events.

        One that holds nearly all the values, such as "no flood above this mark", is like a censored
        row. So an interval is discounted once it contains more rows than it excludes.
        """
        lower, upper, weights = self.intervals
        if not weights.size:
            return weights
        left, right = self.left, self.right
        starts = np.hstack((self.exact, self.intervals[::2], right, [left[0] - np.inf, left[1]]))
        ends = np.hstack((self.exact, self.intervals[1:], left, [right[0] + np.inf, right[1]]))
        ended = _weight_below(ends, upper, "right")
        contained = ended - _weight_below(starts, lower, "left")
        excluded = _weight_below(ends, lower, "right") + _weight_below(
            starts * [[-1], [1]], -upper, "right"
        )
        odds = (excluded + 0.5) / np.maximum(contained, weights)
        return weights * np.minimum(2 * odds / (1 + odds), 1.0)

    @property
    def may_fail_at_one_point(self) -> bool:
        """Whether one value fits every failure. With a background, any one may be the only one."""
        starts = np.concatenate((self.exact[0], self.intervals[0], [-np.inf]))
        ends = np.concatenate((self.exact[0], self.below[0], [np.inf]))
        return bool(starts.max() <= ends.min() or self.background)

    def tempered(self, share: float) -> Self:
        """With each unit counted as this share of one."""
        tables = {}
        for name in ("exact", "left", "right", "entries", "intervals", "heaps", "deaths"):
            tables[name] = getattr(self, name).copy()
            tables[name][-1] *= share
        return replace(self, **tables)

    @cached_property
    def below(self) -> Floats:
        """The places and weights of the terms in log F, but for the exact values'."""
        return np.hstack((self.left, self.intervals[1:]))

    @cached_property
    def above(self) -> Floats:
        """The same for log S."""
        return np.hstack((self.right, self.intervals[::2], self.entries * [[1], [-1]]))

    @cached_property
    def span(self) -> tuple[float, float]:
        places = np.concatenate((self.exact[0], self.below[0], self.above[0]))
        return float(places.min()), float(places.max())

    def event_knots(self) -> Floats:
        """Places at ranks 1, 2, 3, 5, 8, ... from each end of the events."""
        (lower, upper), weights = self.intervals[:2], self.interval_events
        # A limit above every other row only says that its unit is one of the many below it.
        highest = max(self.exact[0].max(initial=-np.inf), self.above[0].max(initial=-np.inf))
        limits = np.unique(self.left[0])
        limits = limits[limits <= max(highest, limits.min(initial=np.inf))]
        places = np.concatenate((self.exact[0], lower, upper, limits))
        weights = np.concatenate(
            (self.exact[1], weights / 2, weights / 2, np.full(limits.size, 0.5))
        )
        order = places.argsort(kind="stable")
        places, ranks = places[order], weights[order].cumsum()
        if lower.size and np.count_nonzero(np.diff(places)) < _FEW_ENDS:
            return np.unique(places)
        outer = _ranks_to(ranks[-1] / 2, ranks[-1])
        wanted = np.concatenate(([0.0], outer, [ranks[-1] / 2], ranks[-1] + 1 - outer, ranks[-1:]))
        chosen = ranks.searchsorted(wanted * (1 - 1e-12)).clip(max=places.size - 1)
        crowded = self._crowded_ends(ranks[-1])
        return np.unique(np.concatenate((places[chosen], crowded, *self.heaps[:2])))

    def _crowded_ends(self, events: float) -> Floats:
        """Both ends of each interval that holds as many events as a piece may."""
        lower, upper, weights = self.intervals
        if not lower.size:
            return lower
        pairs, which = np.unique(lower + 1j * upper, return_inverse=True)
        pairs = pairs[np.bincount(which, weights) >= max(4, events / (2 * _PIECES))]
        return np.concatenate((pairs.real, pairs.imag))

    def apart(self, knots: Floats) -> Floats:
        """The distinct knots, ascending."""
        knots = np.unique(knots)
        return knots[np.diff(knots, prepend=-np.inf) > _HAIRLINE * np.ptp(self.span) / 2]


def _weight_below(rows: Floats, places: Floats, side: Literal["left", "right"]) -> Floats:
    """Of some rows of place and weight, the total below each place; with "right", or at it."""
    order = rows[0].argsort()
    return np.append(0.0, rows[1, order].cumsum())[rows[0, order].searchsorted(places, side)]


def _heaps(values: Floats, ties: Floats, span: float) -> tuple[Flags, Floats]:
    """The values with more ties than sampling error hides, and a narrow interval up to each."""
    crowded = np.sort(ties[ties >= max(4, math.sqrt(ties.sum()) / 2)])[::-1]
    fewest = crowded[_MOST_HEAPS] + 1 if crowded.size > _MOST_HEAPS else crowded.min(initial=np.inf)
    heaped = (ties >= fewest) & (span > 0)
    widths = np.minimum(np.diff(values, prepend=-np.inf)[heaped] / 2, _HEAP_WIDTH * span)
    return heaped, np.array((values[heaped] - widths, values[heaped], ties[heaped]))


def _entries(lower: Floats, upper: Floats, entry: Floats, weights: Floats, on_log: bool) -> Floats:
    """With the prior's made-up survivors, each of which cancels that much of an entry.

    Some also go on from the first entry to the others, as a thin early risk set biases F upward.
    """
    late, units = np.isfinite(entry), weights.sum()
    kept = weights[late] * units / (units + _TO_ANY_ENTRY)
    if not late.any():
        return np.array((entry[late], kept))
    first, survivors = survivors_to_entry(lower, upper, entry, weights, on_log)
    at_first = (weights[late] - kept).sum() - survivors
    return np.array((np.append(entry[late], first), np.append(kept, at_first)))


def _ranks_to(middle: float, events: float) -> Floats:
    widest = max(1.0, events / (_PIECES * max(1.0, events / 1000) ** 0.1))
    ranks = [1.0]
    while True:
        growth = ranks[-1] if ranks[-1] >= 100 else max(1, round(ranks[-1] / 2))
        if (rank := ranks[-1] + min(widest, growth)) >= middle - widest / 3:
            break
        ranks.append(rank)
    return np.array(ranks)


@dataclass(frozen=True, eq=False)
class Pieces:
    """The likelihood's terms by piece, whose number does not grow with that of the rows."""

    knots: Floats
    nodes: Floats
    """The weights of log F, then of log S, at even nodes in each piece and at the last knot."""
    exact: Floats
    """The exact values in each piece."""
    pairs: Floats
    """Of each interval: its lower end's piece and share of it, the upper's, and its weight."""
    events: Floats
    """The exact values, and the intervals shared out by their length in each piece."""
    widths: Floats
    """As the prior sees them: a heap counts as the stretch that its units would usually fill."""
    heaped: Flags
    hidden: Flags
    """The pieces within an interval that no row ends inside: the data show only their total."""
    deaths: Floats
    """With a background, these stand in for the terms in log F, `exact` and `pairs`."""

    @classmethod
    def without_rows(cls, knots: Floats, events: Floats) -> Self:
        """For a likelihood that is wholly in a `Term`."""
        count, none = events.size, np.zeros(events.size, bool)
        nodes, pairs, deaths = np.zeros((2, count * NODES + 1)), np.empty((5, 0)), np.empty((7, 0))
        return cls(knots, nodes, np.zeros(count), pairs, events, np.diff(knots), none, none, deaths)

    @classmethod
    def of(cls, observed: Observations, knots: Floats) -> Self:
        count = knots.size - 1

        def place(y: Floats) -> Floats:
            at = np.interp(y, knots, np.arange(knots.size))
            return np.where(np.abs(at - np.round(at)) < 1e-9, np.round(at), at)

        def on_nodes(at: Floats, weights: Floats) -> Floats:
            node = (at * NODES).astype(np.intp)
            onward = weights * (at * NODES - node)
            shares = np.zeros(count * NODES + 2)
            shares += np.bincount(node, weights - onward, shares.size)
            shares += np.bincount(node + 1, onward, shares.size)
            return shares[:-1]

        at, weights = place(observed.exact[0]), observed.exact[1]
        both = on_nodes(at, weights)
        nodes = np.array(
            [both + on_nodes(place(y), w) for y, w in (observed.below, observed.above)]
        )
        ends = place(observed.intervals[0]), place(observed.intervals[1])
        pairs = _merged(*ends, observed.intervals[2], observed.interval_events)
        # A value on a knot counts on both sides of it, unless the events end there.
        first = min(at.min(initial=count), pairs[0].min(initial=count))
        last = max(at.max(initial=0), pairs[1].max(initial=0))
        inner = (math.floor(first), math.ceil(last) - 1) if first < last else (0, count - 1)
        exact = sum(
            np.bincount(side.clip(*inner).astype(np.intp), weights / 2, count)
            for side in (np.ceil(at) - 1, np.floor(at))
        ) + np.zeros(count)
        edges = np.arange(count + 1)
        covered = np.diff(edges.clip(pairs[0, :, None], pairs[1, :, None]))
        events = exact + pairs[3] @ (covered / (pairs[1] - pairs[0])[:, None])
        inside = nodes[:, :-1].reshape(2, count, NODES)[:, :, 1:].any(axis=(0, 2))
        recording = observed.recording
        resolved = np.diff(recording.unscaled(knots)) < 1.5 * recording.step
        heaped = np.isin(knots[:-1], observed.heaps[0]) & np.isin(knots[1:], observed.heaps[1])
        hidden = (events > 0) & (exact == 0) & ~inside & ~resolved & ~heaped
        # Where units were seen once, those on the rarer side of their limits are the events.
        seen_once = (
            np.bincount(place(y).astype(np.intp).clip(max=count - 1), w, count)
            for y, w in (observed.left, observed.right)
        )
        piece = np.floor(pairs[:2]).clip(max=count - 1)
        table = np.array((piece[0], pairs[0] - piece[0], piece[1], pairs[1] - piece[1], pairs[2]))
        widths = np.where(heaped, _usual_widths(observed, knots, events), np.diff(knots))
        events, deaths = events + np.minimum(*seen_once), np.empty((7, 0))
        if observed.background:
            nodes[0], exact, table = 0.0, np.zeros(count), np.empty((5, 0))
            nodes[1, 0] += PRIOR_DEATHS
            deaths = on_pieces(observed.deaths, knots)
        return cls(knots, nodes, exact, table, events, widths, heaped, hidden, deaths)


def _usual_widths(observed: Observations, knots: Floats, events: Floats) -> Floats:
    """Roughly how wide each piece would be if the events lay as a logistic's do."""
    ranks = observed.left[1].sum() + 0.5 + np.append(0.0, events.cumsum())
    rises = np.diff(np.log(ranks / (ranks[-1] - ranks + observed.right[1].sum() + 0.5)))
    span = max(np.ptp(knots[1:][events > 0]) if events.any() else 0.0, 0.05 * np.ptp(knots))
    return rises * span / (rises.sum() or 1.0)


def _merged(lower: Floats, upper: Floats, weights: Floats, events: Floats) -> Floats:
    """Intervals, in units of pieces, with like ones at their mean; and their weights and events."""
    pairs, which = np.unique(lower + 1j * upper, return_inverse=True)
    lower, upper = pairs.real, pairs.imag
    weights, events = (np.bincount(which, it).astype(float) for it in (weights, events))
    if pairs.size > _MOST_PAIRS:
        first, last = np.floor(lower), np.ceil(upper)
        width = np.floor(np.log2(np.maximum(upper - lower, 0.03)) + 1e-6)
        which = np.unique((first * 1000 + last) * 100 + width, return_inverse=True)[1]
        total = np.bincount(which, weights).astype(float)
        lower, upper = (np.bincount(which, weights * end) / total for end in (lower, upper))
        weights, events = total, np.bincount(which, events).astype(float)
    return np.array((lower, upper, weights, events))
