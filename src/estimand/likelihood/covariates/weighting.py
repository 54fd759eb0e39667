"""What sampling weights leave of a likelihood's information."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.notes import Note
from estimand.data.sample import Sample
from estimand.families.contract import OK
from estimand.likelihood.covariates.fit import CovariateFit
from estimand.likelihood.covariates.units import Units
from estimand.likelihood.model import ParametricModel

_GRAIN = 2.0**-24  # sums of its multiples are exact, so a risk set that empties is exactly zero


def design_effect(fit: CovariateFit, counts: Floats) -> float:
    """The largest ratio of a sandwich variance to that of unweighted units.

    It is taken over the parameters. Both variances come from the units' own scores, so equal
    weights give exactly 1.
    """
    weights = fit.units.weights
    squares = (fit.scores() @ np.nan_to_num(fit.covariance, nan=1.0))[:, fit.free] ** 2
    return float(((1 / counts) @ squares / ((1 / weights) @ squares)).max())


def overall_size(sample: Sample, weights: Floats, models: Sequence[ParametricModel]) -> float:
    """The number of units over the design effect under the best of these models.

    If none of them has a fit, the design effect is Kish's.
    """
    counts = at_size(sample, weights, sample.n).counts
    units, fits = replace(Units.of(sample), weights=counts), []
    for model in models:
        with suppress(InputError):  # a family whose scores the regression's code cannot give
            fits.append(CovariateFit.of(model, units))
    if fits := [fit for fit in fits if fit.status == OK]:
        best = max(fits, key=lambda fit: fit.loglik - fit.model.free_count)
        return sample.n / design_effect(best, sample.counts)
    return sample.n**2 / float(counts @ (counts / sample.counts))


def at_size(sample: Sample, weights: Floats, size: float) -> Sample:
    """With the units counted by their weights, to this total."""
    counts = sample.counts * (weights / weights.max())
    counts *= size / counts.sum()
    return sample.weighted(np.maximum(np.round(counts / _GRAIN), 1.0) * _GRAIN)


def weights_note(units: int, effective: Floats) -> Note:
    size = effective.sum()
    return Note(
        "weights", f"Under the sampling weights, the {units:,} units are worth about {size:,.0f}."
    )
