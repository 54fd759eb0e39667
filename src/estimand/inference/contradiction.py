"""Whether the data show that a fitted distribution is wrong, and where."""

from typing import NamedTuple

import numpy as np

from estimand.distributions.curves import Curves
from estimand.nonparametric import Nonparametric

LEVEL = 0.999
"""Of the nonparametric interval at the worst point: high, because that is searched for."""

_POINTS = 120


class Contradiction(NamedTuple):
    """The share at or below `x`: as fitted, as seen, and the limits that the data set on it."""

    x: float
    fitted: float
    seen: float
    lower: float
    upper: float


def contradiction(fit: Curves, data: Nonparametric, step: float) -> Contradiction | None:
    """The fit may be off by the rounding `step`. With late entry, both start at the first entry."""
    curve, n, alpha = data.curve, data.sample.n, (1 - LEVEL) / 2
    last = curve.cdf.size - 1
    outer = np.geomspace(1, last + 1, _POINTS // 4).astype(int) - 1
    index = np.unique([*outer, *(last - outer), *np.linspace(0, last, _POINTS // 2).astype(int)])
    entry = data.sample.entry.min() if data.conditional else -np.inf
    levels = np.append(0.0, curve.cdf)
    errors = np.zeros(levels.size) if curve.se is None else np.append(0.0, curve.se)

    def fitted(x: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            before = fit.cumulative_hazard(entry)
            return -np.expm1(before - fit.cumulative_hazard(np.maximum(x, entry)))

    start = curve.start[index]
    atom = (start == curve.end[index]) & np.isfinite(start)
    just_before = start - np.where(atom, 1.0 if data.discrete else 1e-10 * np.abs(start), 0.0)
    # The fit is most too low after a rise of the curve, and most too high before one.
    for x, at, sign in ((curve.end[index], index + 1, -1), (just_before, index, 1)):
        x, at = x[np.isfinite(x)], at[np.isfinite(x)]
        expected, seen, error = fitted(x - sign * step), levels[at], errors[at]
        with np.errstate(divide="ignore", invalid="ignore"):
            units = np.where(error > 0, seen * (1 - seen) / error**2, n)
            gaps = sign * (np.arcsin(np.sqrt(expected)) - np.arcsin(np.sqrt(seen))) * np.sqrt(units)
        # In these units a standard error is a half, so a smaller gap cannot reach the level.
        gaps = np.nan_to_num(gaps)
        for worst in [k for k in np.argsort(-gaps)[:3] if gaps[k] > 1.5]:
            point = float(x[worst])
            if sign * (expected[worst] - data.cdf_limit(point, alpha, sign > 0)) > 0:
                limits = (data.cdf_limit(point, alpha, upper) for upper in (False, True))
                return Contradiction(
                    point, float(fitted(x[[worst]])[0]), float(seen[worst]), *limits
                )
    return None
