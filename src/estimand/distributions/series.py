"""Lives in series: the least of independent lives, whose hazards add up."""

from collections.abc import Sequence

import numpy as np

from estimand.core.arrays import Floats
from estimand.distributions.curves import Curves, Indices, PerDraw, Transformed


def series(parts: Sequence[Curves]) -> Curves:
    """The curves of the first of several failures, draw by draw.

    The parts are continuous. A part with a single draw is the same in all the draws.
    """
    return parts[0] if len(parts) == 1 else _Series(*parts)


class _Series(Transformed):
    def cumulative_hazard(self, x: PerDraw) -> Floats:
        return sum((part.cumulative_hazard(x) for part in self.parts), np.zeros(self.draws))

    def hazard_at(self, x: float) -> Floats:
        return sum((part.hazard_at(x) for part in self.parts), np.zeros(self.draws))

    def take(self, indices: Indices) -> Curves:
        return _Series(*(it if it.draws < self.draws else it.take(indices) for it in self.parts))

    def bracket(self, cumulative_hazard: PerDraw) -> tuple[Floats, Floats]:
        """The sum gets there before any part does, but not before one has got its equal share."""
        equal_share = cumulative_hazard / len(self.parts)
        return self._earliest(equal_share), self._earliest(cumulative_hazard)

    def landmarks(self, start: Floats, rises: Sequence[float]) -> list[Floats]:
        """Where the first part has risen so much, which takes no search."""
        earliest = np.full((len(rises), self.draws), np.inf)
        for part in self.parts:
            earliest = np.fmin(earliest, part.landmarks(start, rises))
        return list(earliest)

    def _earliest(self, cumulative_hazard: PerDraw) -> Floats:
        earliest = np.full(self.draws, np.inf)
        for part in self.parts:
            earliest = np.fmin(earliest, part.value_at(cumulative_hazard))
        return earliest

    def cured(self) -> Floats:
        return np.prod(np.broadcast_arrays(*(part.cured() for part in self.parts)), axis=0)
