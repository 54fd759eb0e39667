"""Censored units with covariates, as the likelihood takes them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from estimand.data.sample import Floats, Sample


@dataclass(frozen=True, eq=False)
class Units:
    """Unit i lies in (lower[i], upper[i]], and was seen only because it outlasted entry[i]."""

    lower: Floats
    upper: Floats
    entry: Floats
    weights: Floats
    columns: Floats
    """A row for each covariate: first those of the location, then those of the spread. Each set is
    centred and orthogonal under the weights, with a mean square of 1."""
    spreads: int = 0
    offset: Floats | float = 0.0
    """Taken off the scale y: a known term of the log of a lifetime."""
    background: Floats | float = 0.0
    """A known hazard at each exact value, which adds to the family's; and for an interval, the
    chance of such a death in it. The known part of the survival is a constant, and is left out."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        """The rows of a sample that has no covariates."""
        columns = np.empty((0, sample.counts.size))
        units = cls(sample.lower, sample.upper, sample.entry, sample.counts, columns)
        if sample.background is None:
            return units
        return replace(units, background=sample.background.chances(sample.lower, sample.upper))

    @property
    def locations(self) -> int:
        return len(self.columns) - self.spreads

    @property
    def events(self) -> float:
        """The weight of the units that say where the distribution lies."""
        below, above = self.lower == -np.inf, self.upper == np.inf
        seen_once = min(self.weights @ (below & ~above), self.weights @ (above & ~below))
        return float(self.weights @ ~(below | above) + seen_once)

    def without_spread(self) -> Self:
        return replace(self, columns=self.columns[: self.locations], spreads=0)

    def take(self, which: np.ndarray) -> Self:
        """Some of the units, whose columns are then no longer orthogonal."""
        own = {name: it[..., which] for name, it in vars(self).items() if np.ndim(it)}
        return replace(self, **own)

    def scaled(self, values: Floats, on_log: bool) -> Floats:
        """On the scale y."""
        with np.errstate(divide="ignore"):
            return (np.log(np.maximum(values, 0.0)) if on_log else values) - self.offset

    def given(self, on_log: bool, merge: bool = False) -> Floats:
        """As `arrange` takes it. With `merge`, like units that stop together share one term."""
        given = np.zeros((4, self.weights.size))
        is_late = self.entry.max() > -np.inf
        given[0], given[1] = self.scaled(self.entry, on_log) if is_late else -np.inf, self.weights
        if np.any(self.background):
            given[2] = self.background * np.where(
                on_log & (self.lower == self.upper), self.upper, 1
            )
        if merge:
            given[3, 1:] = (self.columns[:, 1:] == self.columns[:, :-1]).all(axis=0)
        return given
