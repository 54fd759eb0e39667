"""Quantiles."""

import math
from dataclasses import dataclass

from estimand.core.arrays import Floats
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.distributions.curves import Curves
from estimand.targets.constraint import LOG_ODDS, Constraint
from estimand.targets.remaining import Conditional
from estimand.targets.scales import CountScale, Frame, Scale
from estimand.targets.target import ModelFree, Quantity, Target


class QuantileLike(Target):
    """The quantile at `p`, under any name."""

    p: float

    def value(self, curves: Curves) -> Floats:
        return curves.quantile(self.p)

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.quantile(self.p)

    def on_curve(self, value: float) -> tuple[float, float] | None:
        return value, self.p

    @property
    def quantile_share(self) -> float:
        return self.p

    def scale(self, frame: Frame) -> Scale:
        return CountScale(frame.centre, frame.spread) if frame.discrete else super().scale(frame)

    def constraint(self, place: float, scale: Scale) -> Constraint:
        return Constraint(LOG_ODDS, scale.value(place), math.log1p(-self.p) - math.log(self.p))


@checks_keywords
@dataclass(frozen=True)
class Quantile(QuantileLike, Conditional):
    """The value that a share `p` of the population lies at or below: B10 is 0.1, HC5 is 0.05.

    With `given=age`, it is the quantile of the further life of units of that age.
    """

    p: float

    def __post_init__(self) -> None:
        self._check("p", "the probability of a quantile (0.1 for 10%)", 0, 1)

    def __str__(self) -> str:
        return f"quantile({self.p:.15g})"

    @property
    def name(self) -> str:
        return self.name_in(Terms())

    def name_in(self, terms: Terms) -> str:
        percent = f"{100 * self.p:.10g}"
        general = "median" if self.p == 0.5 else f"{percent}% quantile"
        ending = {"1": "st", "2": "nd", "3": "rd"}.get(percent[-1], "th")
        ordinal = percent + ("th" if percent in ("11", "12", "13") else ending)
        return terms.word(
            general,
            reliability=f"B{percent} life",
            health="median survival" if self.p == 0.5 else f"{general} of survival time",
            ecotoxicology=f"HC{percent}",
            environment=general if self.p == 0.5 else f"{ordinal} percentile",
        )

    def remaining_name(self, terms: Terms) -> str:
        general = f"{self.name} of the remaining life"
        return terms.word(general, reliability=f"remaining {self.name_in(terms)}")
