"""A regression's likelihood, as a term in the posterior of the flexible curve.

The curve's sampler knows only the baseline, which is the curve at the mean of the covariates. Here
its *offsets* from the mode are those of the logit at the anchor knot and of the square root of each
piece's rise. The log-likelihood is nearly quadratic in these, even on a piece with no events.

Given the baseline, the effects are nearly normal. So they are written as their conditional mean
plus a linear function of standard normal *extra* coordinates, in which a chain moves freely.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimand.data.sample import Floats
from estimand.inference.covariates.density import FEATURES, log_density_address
from estimand.inference.covariates.points import Points
from estimand.inference.flexible.density import Term

_MOST_GAIN = 10.0  # in log-likelihood, along a direction in which the expansion is nearly flat
_COST_OF_A_BLOCK = 6  # toward the sampler's `MOST_WORK`, which then lasts about a second


@dataclass(frozen=True, eq=False)
class Expansion:
    """The log posterior about its mode, without the baseline's prior."""

    points: Points
    origin: Floats
    """The baseline from which the offsets are measured."""
    slope: Floats
    curvature: Floats
    """With `slope`, the quadratic in the offsets once the effects are integrated out."""
    parameters: Floats
    """Those of `Effects`, where the offsets and the extra coordinates are zero."""
    moves: Floats
    """Their change with each offset, and then with each extra coordinate."""
    precisions: Floats
    """Those of their prior."""
    loadings: Floats
    """Their effects."""

    @classmethod
    def of(
        cls,
        points: Points,
        mode: Floats,
        derivatives: tuple[Floats, Floats],
        precisions: Floats,
        loadings: Floats,
    ) -> Self:
        """`mode` has the anchor's logit, the log slopes and then the parameters.

        `derivatives` are the log-likelihood's gradient there, and its Gauss-Newton matrix.
        """
        (gradient, information), count = derivatives, points.knots.shape[1]
        roots = np.sqrt(np.exp(mode[1:count]) * np.diff(points.knots[0]))
        chain_rule = np.concatenate(([1.0], 2 / roots, np.ones(precisions.size)))
        second_order = np.concatenate(([0.0], -2 * gradient[1:count] / roots**2, precisions))
        information = information * np.outer(chain_rule, chain_rule) + np.diag(second_order)
        gradient = gradient * chain_rule - np.append(np.zeros(count), precisions * mode[count:])
        prior_sds = precisions**-0.5
        standard = information[count:, count:] * np.outer(prior_sds, prior_sds)
        values, axes = np.linalg.eigh(standard)
        factor = prior_sds[:, None] * axes / np.sqrt(np.maximum(values, 0.5))
        across, toward_mode = information[:count, count:] @ factor, gradient[count:] @ factor
        slope = gradient[:count] - across @ toward_mode
        values, axes = np.linalg.eigh(information[:count, :count] - across @ across.T)
        values = np.maximum(values, (slope @ axes) ** 2 / (2 * _MOST_GAIN))
        return cls(
            points,
            np.append(mode[0], roots),
            slope,
            (axes * values) @ axes.T,
            mode[count:] + factor @ toward_mode,
            np.vstack((-across @ factor.T, factor.T)),
            precisions,
            loadings,
        )

    def quadratic_term(self) -> Term:
        """The likelihood of the baseline alone, as far as the expansion holds."""
        return self._term(0, self.slope, self.curvature)

    def exact_term(self) -> Term:
        """The likelihood itself, with the prior of the effects."""
        weighted = self.moves * self.precisions
        return self._term(
            self.precisions.size, -weighted @ self.parameters, weighted @ self.moves.T
        )

    def _term(self, extras: int, slope: Floats, curvature: Floats) -> Term:
        """A quadratic in the offsets and extra coordinates; with those, plus the log-likelihood."""
        points, effects = self.points, self.parameters @ self.loadings
        arrays = [points.knots, self.origin, slope, curvature, effects, self.moves @ self.loadings]
        arrays = [np.ascontiguousarray(array) for array in (*arrays, points.kinds, points.tables)]
        *of_term, kinds, tables = (array.ctypes.data for array in arrays)
        sizes = points.kinds.size, points.tables.shape[1] - FEATURES, points.departing
        header = [
            self.origin.size,
            points.anchor,
            extras,
            effects.size,
            *of_term,
            *sizes,
            kinds,
            tables,
        ]
        function, compiled = log_density_address()
        cost = _COST_OF_A_BLOCK * (points.kinds.size + extras**2 // 5000) if extras else 1
        return Term(function, np.array(header, float), extras, cost, (compiled, arrays))

    def effects(self, logits: Floats, extra: Floats) -> Floats:
        """From the baseline's logits at the knots and the extra coordinates, with a row a draw."""
        roots = np.sqrt(np.diff(logits).clip(min=0.0))
        offsets = np.column_stack((logits[:, self.points.anchor], roots)) - self.origin
        return (self.parameters + np.hstack((offsets, extra)) @ self.moves) @ self.loadings
