"""Draws from the posterior of a regression's parameters."""

import numpy as np

from estimand.data.sample import Floats
from estimand.likelihood.covariates.units import Units
from estimand.numerics.particles import LogDensity, StudentT, draw_particles

_MANY_EVENTS = 40
"""With so many behind every unit's prediction, the normal approximation serves."""
_USUAL_WORK, _MOST_WORK = 2e6, 4e7  # draws times units
_MOST_DIMENSIONS = 45


def draw_points(
    log_density: LogDensity, mode: Floats, factor: Floats, units: Units, draws: int,
    rng: np.random.Generator,
) -> tuple[Floats, float]:  # fmt: skip
    """With what share of an independent draw each is worth. `factor` is a covariance's root."""
    size = units.weights.size
    count = min(max(int(_USUAL_WORK / size), draws // 3), draws)
    is_too_large = max(count, 1000) * size > _MOST_WORK or mode.size > _MOST_DIMENSIONS
    if is_too_large or _fewest_events(units) >= _MANY_EVENTS:
        return mode + rng.standard_normal((draws, mode.size)) @ factor.T, 1.0
    with np.errstate(all="ignore"):
        points, worth = draw_particles(log_density, StudentT(mode, factor), count, rng)
    return points[np.arange(draws) % count], worth * count / draws


def _fewest_events(units: Units) -> float:
    """One over the largest leverage: for the levels of a factor, the events in the rarest."""
    rows = np.vstack((np.ones(units.weights.size), units.columns[: units.locations]))
    weights = units.weights * ((units.lower > -np.inf) & (units.upper < np.inf))
    if weights.sum() < units.events / 2:  # each unit was seen once, and says less than an event
        weights = units.weights * units.events / units.weights.sum()
    inverse = np.linalg.inv((rows * weights) @ rows.T + 1e-9 * np.eye(len(rows)))
    # A few outlying covariates do not make the coefficients' posterior skew.
    leverages = np.einsum("ij,ij->j", inverse @ rows, rows)
    return float(max(1 / leverages.max(), 0.25 / np.quantile(leverages, 0.999)))
