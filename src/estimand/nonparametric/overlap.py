"""Turnbull's likelihood-ratio limits on a coarse grid, as the floor where rows overlap."""

import math
from bisect import bisect_left

import numpy as np

from estimand.nonparametric import coarsen
from estimand.nonparametric.segments import Segments
from estimand.nonparametric.turnbull import Turnbull

_NODES = 5
"""Times the cube root of the units, which is how finely one inspection a unit resolves a curve."""
_MOST_NODES = 140


class OverlapLimits:
    """The grid brackets a limit between those of two nodes. A guess says where in that it lies.

    So a guess that one odd row hardly moves is kept, and one that is far off is mended.
    """

    def __init__(self, segments: Segments) -> None:
        count = min(math.ceil(_NODES * segments.counts.sum() ** (1 / 3)), _MOST_NODES)
        self.nodes = segments.points
        if self.nodes.size > count:
            self.nodes = np.unique(coarsen.spaced(self.nodes, count))
        self._engine = Turnbull(coarsen.snap(segments, self.nodes, slice(None)))

    def _at_node(self, node: int, alpha: float, upper: bool, versus: float | None = None) -> float:
        if not 0 <= node < self.nodes.size:
            return float(node > 0)
        return self._engine.limit(coarsen.CELL * node + 1, True, alpha, upper, versus)

    def cdf(self, x: float, alpha: float, upper: bool, guess: float) -> float:
        below = int(self.nodes.searchsorted(x, side="right")) - 1
        above = int(self.nodes.searchsorted(x))
        least, most = (self._at_node(node, alpha, upper) for node in (below, above))
        return min(max(guess, least), most)

    def quantile(self, p: float, alpha: float, upper_cdf: bool, guess: float) -> float:
        """The least value at which that limit of F reaches p."""

        def reached(node: int) -> bool:
            return self._at_node(node, alpha, upper_cdf, p) >= p

        node = bisect_left(range(self.nodes.size), True, key=reached)
        least, most = np.r_[-np.inf, self.nodes, np.inf][node : node + 2].tolist()
        return min(max(guess, least), most)
