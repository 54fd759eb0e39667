"""Where a sample begins and ends."""

from typing import NamedTuple, Self

import numpy as np

from estimand.data.sample import Sample


class Extent(NamedTuple):
    least: float
    most: float
    """Of all the recorded numbers."""
    first_event: float
    """The least, leaving out the units still running."""
    unfinished: bool
    """Whether some unit was still running when the data end."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        starts = np.where(sample.left, sample.upper, sample.lower)
        most = float(np.where(sample.right, sample.lower, sample.upper).max())
        least, events = float(starts.min()), starts[~sample.right]
        unfinished = bool(sample.lower[sample.right].max(initial=-np.inf) >= most)
        return cls(least, most, float(events.min()) if events.size else least, unfinished)
