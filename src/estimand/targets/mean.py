"""The mean."""

from dataclasses import dataclass

from estimand.core.arrays import Floats
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.distributions.curves import Curves
from estimand.targets.constraint import MEAN, Constraint
from estimand.targets.remaining import Conditional
from estimand.targets.scales import Scale
from estimand.targets.target import ModelFree, Quantity


@checks_keywords
@dataclass(frozen=True)
class Mean(Conditional):
    """The mean, which a heavy tail can make infinite. `given=age` is the mean remaining life."""

    needs_finite_mean = True

    def value(self, curves: Curves) -> Floats:
        return curves.mean()

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.mean()

    def constraint(self, place: float, scale: Scale) -> Constraint:
        return Constraint(MEAN, 0.0, scale.value(place))

    def __str__(self) -> str:
        return "mean"

    @property
    def name(self) -> str:
        return "mean"

    def name_in(self, terms: Terms) -> str:
        return terms.word("mean", reliability="mean life", health="mean survival")

    def remaining_name(self, terms: Terms) -> str:
        return "mean remaining life"
