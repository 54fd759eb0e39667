"""The words of the user's field, and the unit of the data."""

import unicodedata
from dataclasses import dataclass
from typing import Self

from estimand.core.errors import check_choice

FIELDS = ("general", "reliability", "health", "ecotoxicology", "environment", "hydrology")
IN_A_YEAR = {"hours": 8766, "days": 365.25, "weeks": 52.18, "months": 12, "years": 1}
_COUNTED = (*IN_A_YEAR, "seconds", "minutes", "cycles", "miles", "periods")


def is_currency(unit: str) -> bool:
    return len(unit) == 1 and unicodedata.category(unit) == "Sc"


def with_unit(text: str, unit: str) -> str:
    """As in "2,000 hours" and "-$500"."""
    if is_currency(unit):
        return "-" * text.startswith("-") + unit + text.removeprefix("-")
    return f"{text} {unit}".rstrip()


@dataclass(frozen=True)
class Terms:
    """They change what results are called, and never a number."""

    field: str | None = None
    """One of `FIELDS`, or None if nothing has shown it."""
    unit: str = ""

    def __post_init__(self) -> None:
        if self.field is not None:
            check_choice("set of terms", self.field, FIELDS)

    def __or__(self, other: Self) -> Self:
        """These, with any gap filled from the other."""
        return type(self)(self.field or other.field, self.unit or other.unit)

    def word(self, general: str, **by_field: str) -> str:
        return by_field.get(self.field or "general", general)

    @property
    def are_amounts(self) -> bool:
        """Whether the values are sizes, such as losses or floods, and not lengths of life."""
        return is_currency(self.unit) or self.field in ("hydrology", "environment")

    @property
    def singular_unit(self) -> str:
        return self.unit[:-1] if self.unit in _COUNTED else self.unit

    def amount(self, x: float) -> str:
        """As in "2,000 hours"."""
        return with_unit(f"{x:,.10g}", self.singular_unit if x == 1 else self.unit)

    def every(self, period: float) -> str:
        """As in "a year", for 12 of the data's months."""
        if abs(period / IN_A_YEAR.get(self.unit, -1) - 1) < 0.005:
            return "a year"
        if period == 1:
            return f"per {self.singular_unit or 'unit of time'}"
        return f"every {self.amount(period)}" + " units of time" * (not self.unit)
