"""Return levels."""

from dataclasses import dataclass

from estimand.core.arrays import Floats
from estimand.core.errors import check_number
from estimand.core.keywords import checks_keywords
from estimand.core.terms import Terms
from estimand.distributions.curves import Curves
from estimand.targets.quantile import QuantileLike
from estimand.targets.target import ModelFree, Quantity


@checks_keywords
@dataclass(frozen=True)
class ReturnLevel(QuantileLike):
    """The value exceeded once in `period` periods on average, with `rate` values a period."""

    period: float
    rate: float = 1.0

    def __post_init__(self) -> None:
        self._check("period", "the return period", 0)
        self._check("rate", "the rate of values per period", 0)
        count = check_number("the return period times the rate", self.period * self.rate, 1, 1e15)
        object.__setattr__(self, "p", 1 - 1 / count)

    def value(self, curves: Curves) -> Floats:
        return curves.return_level(self.period, self.rate)

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.return_level(self.period, self.rate)

    @property
    def return_period(self) -> tuple[float, float]:
        return self.period, self.rate

    def __str__(self) -> str:
        rate = "" if self.rate == 1 else f", rate={self.rate:.15g}"
        return f"return_level({self.period:.15g}{rate})"

    @property
    def name(self) -> str:
        return self.name_in(Terms())

    def name_in(self, terms: Terms) -> str:
        period = f"{self.period:,.10g}"
        return terms.word(f"{period}-period return level", hydrology=f"{period}-year level")
