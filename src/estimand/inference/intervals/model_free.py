"""The nonparametric strategy."""

import math
from collections.abc import Iterator

from estimand.core.notes import Note
from estimand.inference.intervals.method import ByLimits
from estimand.nonparametric import Nonparametric


class ModelFree(ByLimits):
    interval = "nonparametric"

    def refusal(self) -> str | None:
        if self.model.nonparametric is None:
            return "with covariates there is no nonparametric answer"
        return None

    @property
    def _data(self) -> Nonparametric:
        assert self.model.nonparametric is not None
        return self.model.nonparametric

    def value(self) -> float:
        value = self._data.value(self.target)
        return math.nan if value is None else float(value)

    def limit(self, sign: int, alpha: float) -> float:
        return self._in_range(float(self._data.quantity(self.target).limit(alpha, sign > 0)))

    def notes(self) -> Iterator[Note]:
        yield from self._data.notes(self.target)
