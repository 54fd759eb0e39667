"""The mean of the upper tail, and the expected loss to a layer."""

import math
from dataclasses import dataclass

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.distributions.curves import Curves
from estimand.targets.target import ModelFree, Place, Quantity, Target


@checks_keywords
@dataclass(frozen=True)
class TailMean(Target):
    """The mean of the values above the `p` quantile: expected shortfall, or tail value at risk."""

    p: float
    needs_finite_mean = True

    def __post_init__(self) -> None:
        self._check("p", "the probability of a tail mean (0.99 for the highest 1%)", 0, 1)

    def value(self, curves: Curves) -> Floats:
        start = curves.value_at(-math.log1p(-self.p))
        is_finite = np.isfinite(start)
        above = curves.stop_loss(np.where(is_finite, start, 1.0))
        return np.where(is_finite, start + above / (1 - self.p), start)

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.tail_mean(self.p)

    def share_below(self, curve: Curves) -> float:
        return self.p

    def __str__(self) -> str:
        return f"tail_mean({self.p:.15g})"

    @property
    def name(self) -> str:
        return f"mean of the highest {100 * (1 - self.p):.10g}%"


@checks_keywords
@dataclass(frozen=True)
class Layer(Target):
    """The mean of the part of a value between `lower` and `upper`: the expected loss to a layer.

    A value below `lower` counts as zero. `upper` may be infinite.
    """

    lower: float
    upper: float

    def __post_init__(self) -> None:
        self._check("lower", "the lower end of a layer")
        if self.upper != math.inf:
            self._check("upper", "the upper end of a layer")
        if self.upper <= self.lower:
            raise InputError(
                f"a layer's upper end must exceed its lower end, but {self.upper:g} does not "
                f"exceed {self.lower:g}; a cover of C in excess of A runs from A to A + C"
            )

    @property
    def needs_finite_mean(self) -> bool:  # type: ignore[override]
        return self.upper == math.inf

    @property
    def point(self) -> float:
        return self.lower if self.upper == math.inf else self.upper

    def value(self, curves: Curves) -> Floats:
        if self.upper == math.inf:
            return curves.stop_loss(self.lower)
        return curves.layer(self.lower, self.upper)

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.layer(self.lower, self.upper)

    def place(self, value: float, terms: Terms) -> Place:
        return Place(f"the layer's end at {terms.amount(self.point)}", self.point)

    @property
    def area_until(self) -> float | None:
        return self.upper if self.upper < math.inf else None

    def range(self, positive: bool) -> tuple[float, float]:
        return 0.0, self.upper - self.lower

    def check_support(self, positive: bool, discrete: bool) -> None:
        if positive and self.lower < 0:
            raise InputError(f"{self} starts below zero, but these families have no such values")

    def __str__(self) -> str:
        return f"layer({self.lower:.15g}, {self.upper:.15g})"

    @property
    def name(self) -> str:
        return self.name_in(Terms())

    def name_in(self, terms: Terms) -> str:
        if self.upper == math.inf:
            return f"expected loss to the layer above {terms.amount(self.lower)}"
        lower, upper = map(terms.amount, (self.lower, self.upper))
        return f"expected loss to the layer from {lower} to {upper}"

    @property
    def definition(self) -> str:
        return "The expected loss to a layer is per value, counting those that do not reach it."
