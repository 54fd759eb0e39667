"""Where a sample begins and ends."""

from typing import NamedTuple, Self

import numpy as np

from estimand.data.sample import Floats, Sample

FEW_AT_RISK = 5


class Extent(NamedTuple):
    least: float
    most: float
    """Of all the recorded numbers."""
    first_event: float
    """The least value by which some unit is known to have failed."""
    last_followed: float
    """That of the last event, or later for as long as a few units are at risk."""
    unfinished: bool
    """Whether some unit was still running when the data end."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        least = float(np.where(sample.left, sample.upper, sample.lower).min())
        ends = np.where(sample.right, sample.lower, sample.upper)
        most = float(ends.max())
        unfinished = bool(sample.lower[sample.right].max(initial=-np.inf) >= most)
        first = least if sample.right.all() else float(sample.upper.min())
        last = float(sample.lower[~sample.right].max(initial=first))
        # Where units are seen once, one that is found failed was also under test until then.
        later = (ends >= last) & ~sample.exact
        followed = -_reached_by_a_few(-ends[later], sample.counts[later])
        last = max(last, min(followed, float(sample.lower.max())))
        return cls(least, most, first, last, unfinished)


def first_followed(sample: Sample) -> float:
    """The age by which a few units had entered, or all of a smaller sample."""
    if sample.counts[~sample.late].sum() >= FEW_AT_RISK:
        return -np.inf
    return min(_reached_by_a_few(sample.entry, sample.counts), float(sample.entry.max()))


def _reached_by_a_few(values: Floats, counts: Floats) -> float:
    """The least value that has a few units at or below it. It is infinite if none has."""
    order = values.argsort()
    enough = counts[order].cumsum() >= FEW_AT_RISK
    return float(values[order[enough.argmax()]]) if enough.any() else np.inf
