"""A whole unit's answers, which are never longer-lived than those of one of its failure modes.

The series of the modes' curves obeys that by itself. Floors and calibrated limits are found for
each mode on its own, and need not.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from estimand.core.errors import NoEstimateError
from estimand.core.notes import Note
from estimand.core.parallel import Progress, silent
from estimand.data.sample import Floats
from estimand.inference.intervals.method import Bound, Method
from estimand.targets import Target


@dataclass(frozen=True)
class WholeUnit(Method):
    own: Method
    modes: Sequence[Method]

    def __post_init__(self) -> None:
        simulates = any(method.simulates for method in (self.own, *self.modes))
        vars(self).update(interval=self.own.interval, simulates=simulates)

    def _each(self, answer: Callable[[Method], Any]) -> list[Any]:
        """The unit's own answer, and then that of each mode that has one."""
        answers = [answer(self.own)]
        for mode in self.modes:
            with suppress(NoEstimateError):
                answers.append(answer(mode))
        return answers

    def value(self) -> float:
        own, *others = self._each(lambda method: method.value())
        direction = self.target.direction
        return min([own, *others], key=lambda value: direction * value)  # a NaN first stays first

    def bound(self, sign: int, progress: Progress = silent) -> Bound:
        own, *others = self._each(lambda method: method.bound(sign, progress))
        shortest = min([own, *others], key=lambda bound: self.target.direction * bound.value)
        if shortest.value == own.value:
            return own
        text = f"The {'lower' if sign < 0 else 'upper'} limit is that of one of the failure modes."
        return shortest._replace(note=Note("floor", text))

    def cdf_band(self, x: Floats, asked: Sequence[Target]) -> Floats:
        bands = self._each(lambda method: method.cdf_band(x, asked))
        return np.where(np.isnan(bands[0]), np.nan, np.fmax.reduce(bands))

    def about(self, target: Target) -> Self:
        modes = [mode.about(target) for mode in self.modes]
        return replace(self, target=target, own=self.own.about(target), modes=modes)

    def notes(self) -> Iterator[Note]:
        yield from self.own.notes()
        if not self.own.model.modes and self.strategy != "nonparametric":
            yield Note(
                "together",
                "The modes cannot be put in series here, so the whole unit has one fit to all its "
                "failures. No answer is longer-lived than a mode's.",
            )

    @property
    def draws(self) -> int:
        return self.own.draws
