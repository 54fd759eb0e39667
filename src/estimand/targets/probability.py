"""The probability on either side of a point."""

from dataclasses import dataclass

from estimand.core.arrays import Floats
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.distributions.curves import Curves
from estimand.targets.constraint import LOG_ODDS, Constraint
from estimand.targets.remaining import Conditional
from estimand.targets.scales import Frame, LogitScale, Scale
from estimand.targets.target import ModelFree, Pointwise, Quantity


@dataclass(frozen=True)
class Probability(Pointwise):
    unit = "Probability"

    def __post_init__(self) -> None:
        self._check("x", "the point of a probability")

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.probability(self.x, above=self.direction > 0)

    def on_curve(self, value: float) -> tuple[float, float] | None:
        return self.x, value if self.direction < 0 else 1 - value

    def range(self, positive: bool) -> tuple[float, float]:
        return 0.0, 1.0

    def scale(self, frame: Frame) -> Scale:
        return LogitScale()

    def constraint(self, place: float, scale: Scale) -> Constraint:
        return Constraint(LOG_ODDS, self.x, self.direction * place)


@checks_keywords
@dataclass(frozen=True)
class Cdf(Probability, Conditional):
    """The probability of a value at or below `x`.

    With `given=age`, that a unit of that age fails within a further `x`.
    """

    direction = -1

    def value(self, curves: Curves) -> Floats:
        return curves.cdf(self.x)

    def __str__(self) -> str:
        return f"cdf({self.x:.15g})"

    @property
    def name(self) -> str:
        return self.name_in(Terms())

    def name_in(self, terms: Terms) -> str:
        x = terms.amount(self.x)
        return terms.word(
            f"share at or below {x}",
            reliability=f"probability of failure by {x}",
            health=f"risk of an event by {x}",
            ecotoxicology=f"fraction of species affected at {x}",
        )

    def remaining_name(self, terms: Terms) -> str:
        what = terms.word("risk of an event", reliability="probability of failure")
        return f"{what} within a further {terms.amount(self.x)}"


@checks_keywords
@dataclass(frozen=True)
class Survival(Probability, Conditional):
    """The probability of a value above `x`: the reliability at a mission time.

    With `given=age`, that a unit of that age lasts a further `x`: S(age + x) / S(age).
    """

    def value(self, curves: Curves) -> Floats:
        return curves.survival(self.x)

    def __str__(self) -> str:
        return f"survival({self.x:.15g})"

    @property
    def name(self) -> str:
        return self.name_in(Terms())

    def name_in(self, terms: Terms) -> str:
        x = terms.amount(self.x)
        return terms.word(
            f"share above {x}",
            reliability=f"reliability at {x}",
            health=f"survival at {x}",
            ecotoxicology=f"fraction of species protected at {x}",
            environment=f"exceedance fraction above {x}",
            hydrology=f"exceedance probability of {x}",
        )

    def remaining_name(self, terms: Terms) -> str:
        what = terms.word("survival", reliability="reliability")
        return f"{what} for a further {terms.amount(self.x)}"
