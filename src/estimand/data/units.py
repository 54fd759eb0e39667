"""How a `Sample` becomes the input of an estimator that takes one unit a row.

Such an estimator knows nothing of counts, so each row is repeated for each of its units. If it
takes only plain values, a sample that says more than its values is refused, and the message names
the part that would be lost.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import MAX_ROWS, parts_of
from estimand.core.errors import InputError
from estimand.data.sample import Sample


def has_counts(data: Any) -> bool:
    """Whether the data are a sample in which some row stands for several units."""
    return isinstance(data, Sample) and data.n > data.counts.size


def row_of_each_unit(sample: Sample) -> NDArray[np.intp]:
    """The index of each row, repeated as often as its count says."""
    if sample.n > MAX_ROWS:
        raise InputError(f"the sample's counts add up to more than the limit of {MAX_ROWS:,} units")
    return np.repeat(np.arange(sample.counts.size), sample.counts.astype(int))


def one_unit_a_row(data: Any) -> Any:
    """A sample with its rows repeated in place of its counts. Other data are left as they are.

    Raises:
        InputError: A sample with counts is one column of a tuple or a mapping. Its rows would no
            longer match those of the other columns.
    """
    if has_counts(data):
        return data.take(row_of_each_unit(data), keep_counts=False)
    if any(map(has_counts, parts_of(data))):
        raise InputError(
            "a sample with counts cannot stand beside other columns; give each unit its own row"
        )
    return data


def why_not_complete(sample: Sample) -> str | None:
    """A clause that names what the sample has beyond exact values and counts, or else None.

    Inspections and `closed_left` describe only censored rows, so censoring covers them.
    """
    for rows, fault in ((~sample.exact, "is censored"), (sample.late, "entered late")):
        if rows.any():
            first, units = sample.row_name(int(rows.argmax())), int(sample.counts[rows].sum())
            return f"{first} {fault} ({units:,} of {sample.n:,} units)"
    if sample.background is not None:
        return "the sample has background mortality"
    return None


def check_complete(sample: Sample, advice: str) -> None:
    """Refuse a sample that its values and counts do not describe in full."""
    if reason := why_not_complete(sample):
        raise InputError(f"{reason}; {advice}")
