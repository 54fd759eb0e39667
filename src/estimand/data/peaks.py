"""The values of a sample that exceed a threshold, and how often they do."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.errors import InputError, NoEstimateError
from estimand.core.terms import Terms
from estimand.data.sample import Flags, Sample


@dataclass(frozen=True, eq=False)
class Peaks:
    sample: Sample
    """All the values, whether above the threshold or not."""
    threshold: float
    years: float | None
    """The length of the record."""

    @cached_property
    def is_peak(self) -> Flags:
        """Whether each row lies above the threshold."""
        sample, threshold = self.sample, self.threshold
        if sample.background:
            raise InputError("background mortality does not go with a threshold")
        above = sample.upper > threshold
        for bad, fault in (
            (above & (sample.lower < threshold), "it may lie on either side of"),
            (sample.entry > threshold, "it would not have been recorded just above"),
        ):
            if bad.any():
                row = sample.row_name(int(bad.argmax()))
                raise InputError(f"{row}: {fault} the threshold {threshold:g}; raise the threshold")
        if not above.any():
            raise NoEstimateError(
                f"no value exceeds the threshold {threshold:g}; the largest is "
                f"{sample.upper.max():g}"
            )
        return above

    @cached_property
    def excesses(self) -> Sample:
        """The amounts by which the peaks exceed the threshold."""
        sample, kept = self.sample, self.is_peak
        numbers = np.arange(1, kept.size + 1) if sample.row_numbers is None else sample.row_numbers
        ends = (end[kept] - self.threshold for end in (sample.lower, sample.upper))
        excesses = Sample.from_intervals(
            *ends, counts=sample.counts[kept], row_numbers=numbers[kept]
        )
        by_year = Terms("hydrology" if self.years else None)
        return excesses.described(sample.notes, sample.terms | by_year)

    @property
    def count(self) -> int:
        return self.excesses.n

    @property
    def share(self) -> float:
        """The observed share of the values that are peaks."""
        return self.count / self.sample.n

    def frequency(self, rate: float) -> float:
        """The observed number of peaks a period, if there are `rate` values a period."""
        if (rate == 1) != bool(self.years):
            raise InputError(
                "with a threshold, a return level needs the length of the record (--years) or "
                "else the number of values a year (--rate), and not both"
            )
        return self.count / self.years if self.years else self.share * rate

    def expected_in(self, period: float, rate: float) -> float:
        """The number of peaks in a return period, which must exceed one."""
        expected = period * self.frequency(rate)
        self.require_above_threshold(1 / expected)
        return expected

    def require_above_threshold(self, exceeding: float) -> None:
        """Refuse a level that would have this share of the peaks above it, if that is all."""
        if exceeding >= 1:
            raise InputError(
                f"this quantity reaches below the threshold {self.threshold:g}, which only "
                f"{self.count:,} of the {self.sample.n:,} values exceed; lower the threshold"
            )

    def require_known_share(self) -> None:
        if self.sample.late.any():
            raise InputError("with truncation, the share above the threshold is unknown")

    def to_dict(self) -> dict[str, Any]:
        rate = self.count / self.years if self.years else None
        own = {"threshold": self.threshold, "count": self.count, "of": self.sample.n}
        return own | {"years": self.years, "rate": rate}
