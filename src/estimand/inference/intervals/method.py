"""What every way of making an interval states.

A sign of -1 means the lower limit of the target's value, and 1 the upper.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from estimand.core.errors import NoEstimateError
from estimand.core.notes import Note
from estimand.core.parallel import Progress, silent
from estimand.data.sample import Floats
from estimand.inference.models.model import Model
from estimand.numerics.roots import crossing
from estimand.targets import Cdf, Target


class Bound(NamedTuple):
    value: float
    error: float = 0.0
    """Its Monte Carlo standard error."""
    left_out: float = 0.0
    """The share of simulated samples that had no estimate."""
    opened_by: str | None = None
    """The candidate that leaves it open."""
    note: Note | None = None


@dataclass(frozen=True)
class Method(ABC):
    """One strategy's estimate, limits and test for one target of one model."""

    model: Model
    target: Target
    strategy: str

    interval: ClassVar[str]
    """What results call this kind of interval."""
    simulates: ClassVar[bool] = False
    """Whether each limit takes a simulation of its own, and so is slow."""

    def refusal(self) -> str | None:
        """Why it does not take this model's data or this target. None if it does."""
        return None

    @abstractmethod
    def value(self) -> float:
        """The estimate, or NaN if there is none."""

    @abstractmethod
    def bound(self, sign: int, progress: Progress = silent) -> Bound: ...

    def p_value(self, value: float, sign: int) -> float:
        """The least error rate at which the limit of that sign excludes the value."""
        raise NoEstimateError(f"a {self.interval} interval has no test")

    def rejects(self, value: float, sign: int) -> bool:
        """Whether the limit excludes the value, by the cheapest test of the same error rate."""
        return self.p_value(value, sign) <= self.alpha

    def notes(self) -> Iterator[Note]:
        """What the reader must be told about this kind of interval."""
        yield from ()

    @property
    def alpha(self) -> float:
        return self.model.options.alpha

    @property
    def draws(self) -> int:
        """The number of curves or of simulated samples behind a limit."""
        return self.model.options.simulations

    def about(self, target: Target) -> Self:
        """The same method for another target."""
        return replace(self, target=target, model=self.model.suited_to(target, self.strategy))

    def cdf_band(self, x: Floats, asked: Sequence[Target]) -> Floats:
        """Rows of F, its lower and its upper limit at each x, through the limits of `asked`."""

        def answer(method: Method) -> list[float]:
            try:
                return [method.value(), *(method.bound(sign).value for sign in (-1, 1))]
            except NoEstimateError:
                return [math.nan] * 3

        return np.transpose([answer(self.about(Cdf(point))) for point in x.tolist()])

    def _fitted_value(self) -> float:
        """The target under the single curve of `average` or `select`."""
        ensemble, target = self.model.ensemble, self.target
        if not self.model.modes and ensemble.usable and ensemble.undetermined:
            is_seen = target.point in ensemble.best.fitted.rows.table[:2] and target.on_curve(0.5)
            if not is_seen:  # only the probability at the one point of inspection is known
                return math.nan
        return float(target.value(self.model.fitted_curve(self.strategy))[0])


class ByLimits(Method, ABC):
    """A method whose limits are quick at any error rate, so that its test can invert them."""

    @abstractmethod
    def limit(self, sign: int, alpha: float) -> float: ...

    def bound(self, sign: int, progress: Progress = silent) -> Bound:
        return Bound(self.limit(sign, self.alpha))

    def p_value(self, value: float, sign: int) -> float:
        def excluded(log_odds: float) -> float:
            limit = self.limit(sign, 1 / (1 + math.exp(-log_odds)))
            return 1.0 if sign * (value - limit) > 0 else -1.0

        return 1 / (1 + math.exp(-crossing(excluded, 0.0, 0.0, 2.0, (-27.0, 27.0))))

    def rejects(self, value: float, sign: int) -> bool:
        return sign * (value - self.limit(sign, self.alpha)) > 0

    def _in_range(self, limit: float) -> float:
        least, most = self.target.range(self.model.positive)
        return min(max(limit, least), most)
