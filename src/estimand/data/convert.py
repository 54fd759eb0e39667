"""Whatever a caller hands over as data, as a sample."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from estimand.data.sample import Sample


def as_sample(data: Any) -> Sample:
    """Take a sample, SciPy's `CensoredData`, a table, or plain values as a complete sample."""
    if isinstance(data, Sample):
        return data
    if isinstance(data, np.ndarray):
        return Sample(data)
    # Whoever holds a CensoredData has imported scipy.stats, which is too slow to import here.
    if isinstance(data, getattr(sys.modules.get("scipy.stats"), "CensoredData", ())):
        return _from_censored_data(data)
    if isinstance(data, str | os.PathLike | Mapping) or hasattr(type(data), "columns"):
        from estimand.data.reading import read_sample

        return read_sample(data)
    return Sample(data)


def _from_censored_data(data: Any) -> Sample:
    # SciPy offers no public way to get the values back.
    exact, left, right, between = data._uncensored, data._left, data._right, data._interval
    return Sample.from_intervals(
        np.concatenate([exact, np.full(len(left), -np.inf), right, between[:, 0]]),
        np.concatenate([exact, left, np.full(len(right), np.inf), between[:, 1]]),
    )
