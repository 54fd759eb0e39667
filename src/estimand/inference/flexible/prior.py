"""How far the curve may depart from a candidate: a Gaussian process on the log slopes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from estimand.data.sample import Floats
from estimand.inference.flexible.pieces import Pieces

PARTS = 4
"""A piece whose inside the data do not show is drawn in this many parts."""

FLAT_SD = 100.0
"""That of the log scale, unless a candidate fixes it."""

_JITTER = 1e-6
_FEWEST_EVENTS = 3.0  # a piece with fewer gets no more noise
_HEAP_SD = 0.7
_BULK = 4.5  # in logits: the outward motion fades beyond this, where real tails bend less
_LONGEST = 6.0  # in logits: a longer piece would loosen its own prior, and so grow without end


@dataclass(frozen=True)
class Departure:
    """The prior's settings, chosen on the tuning populations of `benchmarks/designs.py`."""

    sizes: tuple[float, ...] = (0.17, 0.32, 0.6)
    """The standard deviation of a Brownian motion over one logit, in each component."""
    weights: tuple[float, ...] = (0.4, 0.45, 0.15)
    trend: float = 0.33
    """That of a slope on each side of the median, relative to the size."""
    roughness: float = 0.3
    """That of white noise over one logit, relative to the size."""
    outward: float = 0.35
    """The size of one more motion, outward from the first and last event. So a family that fits
    the data is not trusted beyond them on that ground alone."""
    event_noise: float = 0.7
    """A variance, over a piece's events: the curve may follow the data where they show anything."""
    hidden_noise: float = 0.5
    """The variance of each part of a hidden piece."""
    shape_trend: float = 0.15
    """The standard deviation of a slope throughout, for a candidate whose shape was fitted."""
    freedom: float = 4.0
    """The degrees of freedom of the steps, whose heavy tails admit a gap, a heap or a plateau."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The curve's parts: the pieces, cut finer where they are hidden, and more beyond the data."""

    logits: Floats
    """The pilot's, at the ends of every part."""
    lengths: Floats
    """Of each part, in logits; or more, where the curve is far flatter than among the events."""
    piece: np.ndarray
    """The piece that each part belongs to: -1 beyond the data."""
    events: Floats
    """Of each piece."""
    among_events: np.ndarray
    """The pieces from the first event to the last."""
    heaped: np.ndarray

    @classmethod
    def of(
        cls, pieces: Pieces, logits: Floats, events: Floats, outer: tuple[Floats, Floats]
    ) -> Self:
        """`logits` are the knots', `events` the knots at events, `outer` the rises beyond."""
        knots, (left, right) = pieces.knots, outer
        parts = np.where(pieces.hidden, PARTS, 1)
        piece = np.repeat(np.arange(parts.size), parts)
        rises, middles = np.diff(logits).clip(1e-9, _LONGEST), (knots[1:] + knots[:-1]) / 2
        among = ((events[0] < middles) & (middles < events[-1])) | (pieces.exact > 0)
        among |= not among.any()
        usual_slope = pieces.widths[among].sum() / rises[among].sum()
        lengths = np.maximum(rises, np.minimum(0.5 * pieces.widths / usual_slope, 3))
        every = np.concatenate((left, (rises / parts)[piece], right))
        first = int(among.argmax())
        return cls(
            logits[first].clip(-30, 30)
            - rises[:first].sum()
            - left.sum()
            + np.append(0.0, every.cumsum()),
            np.concatenate((left, (lengths / parts)[piece], right)),
            np.concatenate((np.full(left.size, -1), piece, np.full(right.size, -1))),
            pieces.events,
            among,
            pieces.heaped,
        )

    @cached_property
    def shares(self) -> Floats:
        """Each piece's share of the events."""
        events = (self.events + 1e-3) * self.among_events
        return events / events.sum()

    @cached_property
    def anchor(self) -> int:
        """The knot at the median event."""
        return int(np.append(0.0, self.shares.cumsum()).searchsorted(0.4999))

    @cached_property
    def edges(self) -> np.ndarray:
        """For each knot, the part that begins there."""
        inside = np.flatnonzero(self.piece >= 0)
        return inside[0] + self.piece[inside].searchsorted(np.arange(self.events.size + 1))

    @cached_property
    def averaging(self) -> Floats:
        """From the parts' log slopes to the pieces'."""
        member = self.piece == np.arange(self.events.size)[:, None]
        return member / member.sum(axis=1, keepdims=True)

    @cached_property
    def unseen(self) -> np.ndarray:
        """The parts that the likelihood does not involve, which are drawn after the chain."""
        return self.averaging.max(axis=0) < 1

    @cached_property
    def middles(self) -> Floats:
        return (self.logits[1:] + self.logits[:-1]) / 2

    @property
    def smooth_steps(self) -> int:
        """The columns of the first of `loadings`: a motion, two trends and noise."""
        return 2 * self.piece.size + 1

    def loadings(self, departure: Departure) -> tuple[Floats, Floats]:
        """The parts' departure, from independent standard normal steps.

        The first matrix is for a size of 1, and the second does not depend on the size.
        """
        count, lengths, t = self.piece.size, self.lengths, self.middles
        motion = np.tri(count, count - 1, -1) * np.sqrt((lengths[1:] + lengths[:-1]) / 2)
        trends = departure.trend * np.column_stack((np.minimum(t, 0), np.maximum(t, 0)))
        noise = np.diag(departure.roughness / np.sqrt(np.maximum(lengths, 0.15)))
        smooth = np.hstack((motion, trends, noise))
        smooth -= self.shares @ self.averaging @ smooth  # the scale is that among the events
        member = (self.averaging > 0).T
        by_piece = (
            departure.event_noise * self.among_events / np.maximum(self.events, _FEWEST_EVENTS)
        )
        by_piece += _HEAP_SD**2 * self.heaped
        hidden = np.eye(count)[:, self.unseen & (self.piece >= 0)]
        hidden = np.sqrt(departure.hidden_noise) * (hidden - member @ (self.averaging @ hidden))
        first, last = np.flatnonzero(member @ self.among_events)[[0, -1]]
        outward = np.hstack(((motion - motion[first])[:, :first], motion[:, last:]))
        outward *= departure.outward * np.exp(-0.5 * (np.r_[t[:first], t[last + 1 :]] / _BULK) ** 2)
        return smooth, np.hstack((member * np.sqrt(by_piece), hidden, outward))


class Gaussian(NamedTuple):
    """A prior on the pieces' log slopes, and that of the unseen parts given those."""

    precision: Floats
    log_constant: float
    gain: Floats
    factor: Floats
    """With both about the mean, the unseen parts are pieces @ gain + normals @ factor."""

    @classmethod
    def of(cls, covariance: Floats, layout: Layout) -> Self:
        """From the covariance of all the parts."""
        covariance, unseen = covariance + _JITTER * np.eye(len(covariance)), layout.unseen
        across = layout.averaging @ covariance
        seen = across @ layout.averaging.T
        gain = np.asarray(np.linalg.solve(seen, across[:, unseen]), dtype=np.float64)
        rest = covariance[np.ix_(unseen, unseen)] - across[:, unseen].T @ gain
        factor = np.linalg.cholesky(rest + _JITTER * np.eye(len(rest))).T
        return cls(precision_of(seen), -np.linalg.slogdet(seen)[1] / 2, gain, factor)


def precision_of(covariance: Floats) -> Floats:
    inverse = np.linalg.inv(covariance + _JITTER * np.eye(len(covariance)))
    return (inverse + inverse.T) / 2


def rises_beyond(edge: float) -> Floats:
    """The parts above the data's last logit: ever longer, but short where most units lie."""
    rises, t = [0.5], max(edge, -30) + 0.5
    while t < max(14, edge + 6):
        rises.append(min(1.35 * rises[-1], max(1.2, 0.35 * abs(t)), 4.0))
        t += rises[-1]
    return np.array(rises)
