"""The hazard at a point."""

import math
from dataclasses import dataclass

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.distributions.curves import Curves
from estimand.targets.constraint import HAZARD, Constraint
from estimand.targets.scales import Frame, LogScale, Scale
from estimand.targets.target import Pointwise

_REACH = math.log(1e6)  # units that fail within a millionth of the data's spread, fail at once


@checks_keywords
@dataclass(frozen=True)
class Hazard(Pointwise):
    """The rate of failure at `x` among the units that have lasted so long, per unit of the data."""

    direction = -1
    unit = "Hazard"

    def __post_init__(self) -> None:
        self._check("x", "the point of a hazard")

    def value(self, curves: Curves) -> Floats:
        return curves.hazard(self.x)

    @property
    def first_age(self) -> float:
        return self.x

    def range(self, positive: bool) -> tuple[float, float]:
        return 0.0, math.inf

    def check_support(self, positive: bool, discrete: bool) -> None:
        if discrete:
            raise InputError(f"{self} is a rate, which needs continuous values and not counts")
        super().check_support(positive, discrete)

    def scale(self, frame: Frame) -> Scale:
        self.check_support(frame.positive, frame.discrete)
        width = self.x * min(frame.spread, 1.0) if frame.positive else frame.spread
        return LogScale(-math.log(width), 1.0, _REACH)

    def constraint(self, place: float, scale: Scale) -> Constraint:
        return Constraint(HAZARD, self.x, scale.value(place))

    def __str__(self) -> str:
        return f"hazard({self.x:.15g})"

    @property
    def name(self) -> str:
        return self.name_in(Terms())

    def name_in(self, terms: Terms) -> str:
        return f"{terms.word('hazard', reliability='failure rate')} at {terms.amount(self.x)}"

    def unit_in(self, terms: Terms) -> str:
        return terms.unit and f"per {terms.singular_unit}"
