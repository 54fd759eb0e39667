"""The sample of remaining lives."""

import numpy as np

from estimand.data.sample import Flags, Floats, Sample
from estimand.nonparametric.curve import Curve


def remaining_samples(sample: Sample, age: float) -> tuple[Sample | None, Sample | None]:
    """For the lower limit of F and the upper. None if no unit is known to have got so old.

    The two differ only where a failure may lie on either side of the age. It is left out of the
    first, and counts as after the age in the second.
    """
    beyond = (sample.upper > age) & (sample.lower >= age) & ~(sample.right & (sample.lower == age))
    astride = ~sample.right & (sample.lower < age) & (sample.upper > age)
    surely = _from_age(sample, beyond, age)
    return surely, _from_age(sample, beyond | astride, age) if astride.any() else surely


def remaining_masses(curve: Curve, age: float) -> Sample | None:
    """A sample whose curve is this one's beyond the age, if that is unique."""
    least, most = curve.at(age)
    if least != most or least == 1:
        return None
    later = curve.end > age
    counts = np.round(curve.mass[later] / (1 - least) * 1e14)
    ends = (_less(end[later], age) for end in (curve.start, curve.end))
    return Sample.from_intervals(*ends, counts=counts)


def _from_age(sample: Sample, rows: Flags, age: float) -> Sample | None:
    if not rows.any():
        return None
    entry = sample.entry[rows]
    return Sample.from_intervals(
        _less(sample.lower[rows], age),
        _less(sample.upper[rows], age),
        entry=np.where(entry > age, _less(entry, age), np.nan),
    ).weighted(sample.counts[rows])


def _less(values: Floats, age: float) -> Floats:
    """In decimal, so that 0.3 less 0.1 is the 0.2 that a user would ask about."""
    power = np.floor(np.log10(np.abs(values).clip(1e-280, 1e280)))
    unit = 10.0 ** (14 - power)
    return np.round(np.maximum(values - age, 0.0) * unit) / unit
