"""What the reader of an estimate must be told about its background mortality."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from estimand.core.notes import Note
from estimand.data.sample import Sample

_SURPRISE = 0.01


def deaths(sample: Sample) -> tuple[int, float]:
    """Those seen, and those that the life table expects in the time at risk."""
    assert sample.background is not None
    end = np.where(sample.right, sample.lower, (sample.lower.clip(min=0) + sample.upper) / 2)
    expected = sample.counts @ sample.background.cumulative_hazard(sample.entry, end)
    return sample.n - sample.tally["right"], float(expected)


def shows_excess(sample: Sample) -> bool:
    """Whether the deaths are clearly more than the life table expects."""
    seen, expected = deaths(sample)
    return bool(special.pdtrc(seen - 1, expected) < _SURPRISE)


def background_notes(sample: Sample, is_modelled: bool) -> Iterator[Note]:
    if sample.background is None:
        return
    if not is_modelled:
        yield Note("no-background", "With no model, the life table is not used.")
        return
    seen, expected = deaths(sample)
    yield Note(
        "background",
        "Survival is all-cause. The models describe the hazard in "
        f"excess of the life table, which expects {expected:,.1f} deaths where {seen:,} were seen.",
    )
    if special.pdtr(seen, expected) < _SURPRISE:
        yield Note(
            "healthier",
            "The sample outlives the life table, which no excess hazard can describe, so "
            "survival is understated. Check the table, the ages and the unit of time.",
        )
