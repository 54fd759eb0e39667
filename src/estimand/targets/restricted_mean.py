"""The mean up to a horizon."""

import math
from dataclasses import KW_ONLY, dataclass

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.distributions.curves import Curves
from estimand.targets.constraint import RESTRICTED_MEAN, Constraint
from estimand.targets.scales import Frame, LogitScale, Scale, ShortfallScale
from estimand.targets.target import ModelFree, Place, Quantity, Target

_LAST_PLACE = 23.0  # within 1e-10 of the ceiling, which is as well as the area is integrated


@checks_keywords
@dataclass(frozen=True)
class RestrictedMean(Target):
    """The mean of min(X, `horizon`): the area under the survival curve up to the horizon.

    With a `discount`, time t counts as (1 + discount) ** (-t / per). For 3.5% a year on data in
    days, that is `discount=0.035, per=365.25`.
    """

    horizon: float
    _: KW_ONLY
    discount: float = 0.0
    per: float | None = None

    def __post_init__(self) -> None:
        self._check("horizon", "the horizon of a restricted mean", 0)
        if self.discount == 0:
            return
        self._check("discount", "the discount rate (0.035 for 3.5%)", 0, 1)
        if self.per is None:
            raise InputError(
                "a discount needs the time that it is per, in the data's unit: "
                "for a yearly rate, 1 if the data are in years and 365.25 if in days"
            )
        self._check("per", "the time that the discount is per", 0)

    @property
    def force(self) -> float:
        """The continuous discount rate per unit of the data."""
        return math.log1p(self.discount) / self.per if self.discount and self.per else 0.0

    @property
    def ceiling(self) -> float:
        """The value if every unit outlasted the horizon."""
        return -math.expm1(-self.force * self.horizon) / self.force if self.force else self.horizon

    @property
    def point(self) -> float:
        return self.horizon

    def value(self, curves: Curves) -> Floats:
        return curves.restricted_mean(self.horizon, self.force)

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.restricted_mean(self.horizon, self.force)

    def place(self, value: float, terms: Terms) -> Place:
        return Place(f"the horizon at {terms.amount(self.horizon)}", self.horizon)

    @property
    def area_until(self) -> float:
        return self.horizon

    @property
    def time_horizon(self) -> float:
        return self.horizon

    def range(self, positive: bool) -> tuple[float, float]:
        return super().range(positive)[0], self.ceiling

    def scale(self, frame: Frame) -> Scale:
        if frame.positive:
            return LogitScale(self.ceiling, _LAST_PLACE)
        return ShortfallScale(self.ceiling, frame.spread, _LAST_PLACE)

    def constraint(self, place: float, scale: Scale) -> Constraint:
        return Constraint(RESTRICTED_MEAN, self.horizon, scale.value(place), self.force)

    def __str__(self) -> str:
        discount = f", discount={self.discount:.15g}, per={self.per:.15g}" if self.force else ""
        return f"restricted_mean({self.horizon:.15g}{discount})"

    @property
    def name(self) -> str:
        return self.name_in(Terms())

    def name_in(self, terms: Terms) -> str:
        mean = terms.word("mean", reliability="mean life", health="mean survival")
        name = f"restricted {mean} to {terms.amount(self.horizon)}"
        if not (self.discount and self.per):
            return name
        return f"{name} (discounted at {100 * self.discount:.10g}% {terms.every(self.per)})"

    @property
    def definition(self) -> str | None:
        if not self.force:
            return None
        return (
            "The restricted mean is the area under the survival curve up to the horizon, with time "
            f"t weighted by {1 + self.discount:.10g} to the power of -t/{self.per:.10g}."
        )
