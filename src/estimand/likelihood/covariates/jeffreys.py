"""Jeffreys' prior for the coefficients of a censored regression.

Coefficients under which some units would nearly all be censored are hard to tell apart. A flat
prior gives that long stretch too much weight, and the limit on its near side then misses too often.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from estimand.data.sample import Floats

_MOST_GROUPS = 60
_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Jeffreys:
    """A unit's information is taken as its chance of falling between its censoring limits."""

    limits: Floats
    """The left and the right limit of each group of like units, on the scale y."""
    columns: Floats
    """A row for each group: 1, the columns of the location, and those of the spread."""
    weights: Floats

    @classmethod
    def of(cls, lower: Floats, upper: Floats, columns: Floats, weights: Floats) -> Self:
        limits = -_limits(-upper, -lower), _limits(lower, upper)
        rows, which = np.unique(np.column_stack((*limits, columns)), axis=0, return_inverse=True)
        shares: Any = np.bincount(which.ravel(), weights) / weights.sum()
        # The information is smooth in the units, so an even selection of many will do.
        if len(rows) > (most := max(_MOST_GROUPS, 8 * columns.shape[1])):
            picked = shares.cumsum().searchsorted((np.arange(most) + 0.5) / most)
            rows, shares = rows[picked], np.full(most, 1 / most)
        return cls(rows[:, :2].T, rows[:, 2:], shares)

    def log_density(
        self, points: Floats, width: int, log_odds: Callable[[Floats, Floats], Floats]
    ) -> Floats:
        """`width` columns belong to the location. `log_odds` gives that of failure, for each of
        some points and at a y for each group."""
        logs, x = np.zeros(len(points)), self.columns[:, :width]
        if width == 1 or np.isinf(self.limits).all():
            return logs
        products = (x[:, :, None] * x[:, None]).reshape(len(x), -1) * self.weights[:, None]
        step = _CELLS // max(len(x), width**2) + 1
        for part in (slice(start, start + step) for start in range(0, len(points), step)):
            seen = np.ones((len(points[part]), len(x)))
            for sign, limit in zip((-1, 1), self.limits, strict=True):
                if (known := np.isfinite(limit)).any():
                    odds = np.exp(
                        -sign * log_odds(points[part], np.where(known, limit, limit[known][0]))
                    )
                    seen /= 1 + np.where(known, odds, 0.0)
            information = (seen @ products).reshape(-1, width, width)
            information += 1e-6 * information[:, :1, :1] * np.eye(width)
            logs[part] = np.linalg.slogdet(information)[1] / 2
        return logs


def _limits(lower: Floats, upper: Floats) -> Floats:
    """Each unit's right limit. One that failed gets the middle of those that lie beyond it."""
    is_censored = upper == np.inf
    known = np.append(np.sort(lower[is_censored]), np.inf)
    return np.where(is_censored, lower, known[(known.searchsorted(upper) + known.size - 1) // 2])
