"""Efficiency and bias as the candidates move away from the true mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, as_floats
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import Progress, part_of, progress_from, seed_from, thread_count
from estimand.core.result import ResultBase
from estimand.submodels.inputs import Scenario
from estimand.submodels.risks import Risk, assess, check_replicates, rules_for
from estimand.submodels.rules import OPTIONS

CURVE_METHODS = ("mre", "pmle", "pmre", "iter", "plb1")
_POINTS, _MOST_POINTS = 49, 10_000
_SIMULATED_POINTS = 12


@dataclass(frozen=True, repr=False)
class Curves(ResultBase):
    """Each method's risk in stretched copies of one design."""

    n: int
    candidates: int
    delta: float
    """That of the design as it was given."""
    deltas: tuple[float, ...]
    """How far the farthest candidate is from the true mean, in standard deviations."""
    risks: dict[str, tuple[Risk, ...]]
    """By method, one for each of `deltas`."""
    simulated_deltas: tuple[float, ...]
    simulated: dict[str, tuple[Risk, ...]]
    """By method, one for each of `simulated_deltas`."""
    replicates: int | None
    seed: int | None

    def _records(self) -> list[dict[str, Any]]:
        runs = (self.deltas, self.risks), (self.simulated_deltas, self.simulated)
        return [
            {"delta": delta} | vars(row)
            for deltas, curves in runs
            for curve in curves.values()
            for delta, row in zip(deltas, curve, strict=True)
        ]

    def plot(self, kind: str = "efficiency", ax: Any = None) -> Any:
        """Draw the "efficiency" or the "bias" on `ax`, or on a new figure, and return the axes."""
        return self._render("plot", kind, ax)


@checks_keywords(passes_on=lambda: OPTIONS)
def curves(
    n: int,
    means: ArrayLike = (0.0, 1.0),
    methods: str | Sequence[str] = CURVE_METHODS,
    true_mean: float = 0.0,
    sigma: float = 1.0,
    *,
    deltas: ArrayLike | None = None,
    replicates: int | None = None,
    rng: Any = 0,
    threads: int | None = None,
    progress: bool | Progress = False,
    **options: Any,
) -> Curves:
    """`compare`, with the candidates stretched about the true mean.

    At each of `deltas`, the farthest candidate is that many standard deviations from the truth. So
    the default means give the candidates 0 and delta. By default the deltas run from 0, where all
    candidates are true, until the nearer ones are easily told apart. With `replicates`, each given
    delta is simulated too, or 12 of the default ones, on the same draws. The other arguments are
    those of `compare`.
    """
    design = Scenario.of(n, means, true_mean, sigma)
    rules = rules_for(design, methods, options)
    replicates, seed, threads = check_replicates(replicates), seed_from(rng), thread_count(threads)
    own = float(np.abs(design.deltas).max())
    if own == 0:
        raise InputError("a curve needs a candidate other than the true mean")
    if deltas is None:
        grid = np.linspace(0, _default_end(design, own), _POINTS)
        every = (_POINTS - 1) // _SIMULATED_POINTS
        drawn = np.arange(_POINTS) % every == every // 2
    else:
        grid = _check_deltas(deltas)
        drawn = np.ones(grid.size, bool)
    points = []
    with progress_from(progress) as show:
        for index, delta in enumerate(grid):
            show("Working out the curves", index / grid.size)
            draws, part = replicates if drawn[index] else None, part_of(show, index, grid.size)
            points.append(assess(design.stretched(delta), rules, draws, seed, threads, part))
    names = [rule.method for rule in rules]
    return Curves(
        design.n,
        design.means.size,
        own,
        tuple(grid.tolist()),
        {name: tuple(risks[name] for risks, _ in points) for name in names},
        tuple(grid[drawn].tolist()) if replicates else (),
        {name: tuple(run[name] for _, run in points if run) for name in names if replicates},
        replicates,
        seed if replicates else None,
    )


def _default_end(design: Scenario, own: float) -> float:
    """It takes in the design as given, unless that would squeeze the curves into a corner."""
    distances = np.abs(design.deltas)
    nearest = max(float(distances[distances > 0].min()), own / 4)
    end = (7 if distances.min() == 0 else 3) / math.sqrt(design.n) * (own / nearest)
    return max(end, 1.1 * own) if own < 3 * end else end


def _check_deltas(deltas: ArrayLike) -> Floats:
    grid = as_floats("deltas", deltas)
    if not (0 < grid.size <= _MOST_POINTS and np.all((grid >= 0) & (grid <= 1e50))):
        raise InputError(f"deltas must be 1 to {_MOST_POINTS:,} numbers from 0 to 1e50")
    return grid
