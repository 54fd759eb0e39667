"""The functions of the covariates that a flexible regression's predictors are linear in.

Besides the formula's columns there are hinges, which let a numeric column act along a curve, and
the square of the linear predictor, as in Pregibon's (1980) test of a link function. All but the
shift's own columns are held constant beyond the tested range.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from estimand.data.sample import Floats
from estimand.likelihood.covariates.layout import Layout

_HINGES = 10
_MOST_DEPARTING = 6
"""So many columns depart from a shift each in its own way, and the rest do so together. Departures
add up over a unit's columns, and too many would make some units' curves nearly steps."""


class Hinges(NamedTuple):
    """The functions |z - place| of one column z, each less its least-squares line."""

    column: int
    places: Floats
    trend: Floats
    """The lines' intercepts, and their slopes."""

    @classmethod
    def of(cls, column: int, values: Floats, weights: Floats) -> Self:
        places = np.unique(values.round(9))
        if places.size > _HINGES + 2:
            shares = (np.arange(_HINGES) + 0.5) / _HINGES
            places = np.unique(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
        places = places[(values.min() + 1e-6 < places) & (places < values.max() - 1e-6)]
        roots = np.sqrt(weights)[:, None]
        line = np.column_stack((np.ones(values.size), values))
        hinges = np.abs(values[:, None] - places)
        return cls(column, places, np.linalg.lstsq(roots * line, roots * hinges)[0])

    def __call__(self, columns: Floats) -> Floats:
        values = columns[:, [self.column]]
        return np.abs(values - self.places) - self.trend[0] - values * self.trend[1]


@dataclass(frozen=True, eq=False)
class Features:
    """In order: the departing columns; the square of the linear predictor; the columns of the
    spread; the orthogonal columns of the shift; and the hinges."""

    to_standard: Floats
    """From the layout's orthogonal columns to the formula's own, standardised."""
    tested: Floats
    """The least and the greatest of each of those."""
    to_departing: Floats
    """From those, clipped to that range, to the departing columns."""
    is_level: np.ndarray
    """Whether each departing column takes only two values, as an indicator does."""
    slopes: Floats
    """The effect of each in logits, under a pure shift."""
    predictor: Floats
    """From the formula's columns to the standardised linear predictor, without a physical law."""
    variance: float
    """That of the whole linear predictor, in logits."""
    spreads: int
    hinges: list[Hinges]

    @classmethod
    def of(cls, layout: Layout, slopes: Floats, scores: Floats) -> Self:
        """`slopes` are the effects in logits of the layout's columns, under a pure shift.

        `scores` has each row's score for its location in that fit, and then for its log scale.
        """
        units, design = layout.units, layout.design
        is_varying = np.ptp(design.matrix, axis=0) > 0
        to_own = np.linalg.inv(layout.location.to_original)[1:, is_varying]
        own = units.columns[: units.locations].T @ to_own
        is_level = np.array([np.unique(it).size == 2 for it in design.matrix.T[is_varying]], bool)
        # A rare level would be many standard deviations from the rest, and so depart wildly.
        scales = np.where(is_level, np.ptp(own, axis=0) / 2, np.sqrt((to_own**2).sum(axis=0)))
        own, to_standard = own / scales, to_own / scales
        names = np.array(design.names)[is_varying]
        is_law = np.array(["arrhenius(" in name for name in names], bool)
        is_in_spline = np.array([name.endswith("]") and "(" in name for name in names], bool)
        variance, slopes = float(slopes @ slopes), np.linalg.lstsq(to_standard, slopes)[0]
        predictor = slopes * ~is_law
        predictor /= np.linalg.norm(to_standard @ predictor) or 1.0
        tested = np.array((own.min(axis=0), own.max(axis=0)))
        chosen = np.sort(
            (-_evidence(own, slopes, scores, units.weights)).argsort()[:_MOST_DEPARTING]
        )
        bent = chosen[~(is_level | is_law | is_in_spline)[chosen]].tolist()
        hinges = [Hinges.of(column, own[:, column], units.weights) for column in bent]
        to_departing, rest = np.eye(slopes.size)[:, chosen], slopes.copy()
        rest[chosen] = 0.0
        is_level, slopes = is_level[chosen], slopes[chosen]
        if sd := np.linalg.norm(to_standard @ rest):
            to_departing = np.column_stack((to_departing, rest / sd))
            is_level, slopes = np.append(is_level, False), np.append(slopes, sd)
        departing = to_departing, is_level, slopes
        return cls(to_standard, tested, *departing, predictor, variance, units.spreads, hinges)

    @property
    def locations(self) -> int:
        """The number of the shift's own columns."""
        return len(self.to_standard)

    @property
    def departing(self) -> int:
        """The number of the first features, which also act on the logit and the slopes."""
        return self.is_level.size + 1 + self.spreads

    @property
    def shift_columns(self) -> slice:
        """Where the shift's own columns are among the features. The hinges follow them."""
        return slice(self.departing, self.departing + self.locations)

    @property
    def count(self) -> int:
        return self.shift_columns.stop + sum(it.places.size for it in self.hinges)

    def __call__(self, rows: Floats) -> Floats:
        """From the layout's columns, with a row for each unit or condition."""
        located, spread = np.split(rows, [self.locations], axis=1)
        clipped = (located @ self.to_standard).clip(*self.tested)
        square = ((clipped @ self.predictor).clip(-3, 3) ** 2 - 1) * self.predictor.any()
        bends = [hinges(clipped) for hinges in self.hinges]
        return np.column_stack((clipped @ self.to_departing, square, spread, located, *bends))


def _evidence(columns: Floats, slopes: Floats, scores: Floats, weights: Floats) -> Floats:
    """For each column, the sum of the chi-squares for its shift, a bend in that, and its spread."""
    of_location, of_scale = (it - np.average(it, weights=weights) for it in scores)
    squares = columns**2 - np.average(columns**2, axis=0, weights=weights)
    evidence = slopes**2 * ((weights * of_location**2) @ columns**2)
    for terms in (squares * of_location[:, None], columns * of_scale[:, None]):
        evidence += (weights @ terms) ** 2 / (weights @ terms**2 + 1e-9)
    return evidence
