"""What sampling weights leave of a likelihood's information."""

import numpy as np

from estimand.core.arrays import Floats
from estimand.likelihood.covariates.fit import CovariateFit

_TAILS = np.array([0.1, 0.9])


def design_effect(fit: CovariateFit, counts: Floats) -> float:
    """The largest ratio of a sandwich variance to that of unweighted units.

    It is taken over the parameters, and over the share of the errors in each tail, where the
    weights may be heavier than elsewhere. Both variances come from the units' own scores, so equal
    weights give exactly 1.
    """
    scores, weights = fit.scores(), fit.units.weights
    errors = scores[:, 0] / weights
    cuts = np.quantile(errors, _TAILS, weights=weights, method="inverted_cdf")
    tails = ((errors[:, None] <= cuts) - _TAILS) * weights[:, None]
    influence = (scores @ np.nan_to_num(fit.covariance, nan=1.0))[:, fit.free]
    squares = np.hstack((influence, tails)) ** 2
    return float(((1 / counts) @ squares / ((1 / weights) @ squares)).max())
