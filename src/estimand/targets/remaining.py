"""Remaining life: a target of the further time for which units of some age go on."""

import math
from dataclasses import dataclass, field
from typing import Any

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.terms import Terms
from estimand.distributions import remaining
from estimand.distributions.curves import Curves
from estimand.targets.scales import Frame, Scale
from estimand.targets.target import ModelFree, Place, Quantity, Target


@dataclass(frozen=True)
class Conditional(Target):
    """A target that takes `given`. With it, the result is a `Remaining`, which is of no other
    class, so that nothing can take it for the target of the whole life."""

    given: float | None = field(default=None, kw_only=True, repr=False)

    def __new__(cls, *args: Any, given: float | None = None, **fields: Any) -> Any:
        return super().__new__(cls) if given is None else Remaining(cls(*args, **fields), given)

    def after(self, age: float) -> Target:
        return Remaining(self, age)

    def remaining_name(self, terms: Terms) -> str:
        raise NotImplementedError


@dataclass(frozen=True)
class Remaining(Target):
    """The target `of`, for the further life of units that have outlasted the age `given`."""

    of: Conditional
    given: float

    def __post_init__(self) -> None:
        self._check("given", "the age that is given")
        if self.given < 0 or (self.of.point is not None and self.of.point <= 0):
            raise InputError(f"{self} needs an age of zero or more, and a further time above zero")
        for name in ("direction", "unit", "needs_finite_mean"):
            object.__setattr__(self, name, getattr(self.of, name))

    def value(self, curves: Curves) -> Floats:
        # As in a forecast, units age between the values that can be recorded.
        if self.of.point is not None:
            curves = curves.continuous().without_heaps()
        return self.of.value(remaining.given(curves, self.given))

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.remaining(self.of, self.given)

    def for_positive_values(self) -> Target:
        return self if self.given else self.of

    def place(self, value: float, terms: Terms) -> Place:
        age = self.point + (value if self.of.point is None else 0.0)
        if not math.isfinite(age):
            return Place(f"the {self.name_in(terms)}", age)
        what = "value" if terms.are_amounts else "total age"
        return Place(f"the {what} of {terms.amount(float(f'{age:.4g}'))}", age)

    @property
    def first_age(self) -> float:
        return self.given

    @property
    def point(self) -> float:
        return self.given + (self.of.point or 0.0)

    def range(self, positive: bool) -> tuple[float, float]:
        return self.of.range(True)

    def check_support(self, positive: bool, discrete: bool) -> None:
        if discrete:
            raise InputError(f"{self} is of a remaining life, which counts do not have")

    def scale(self, frame: Frame) -> Scale:
        return self.of.scale(frame)

    def __str__(self) -> str:
        name, _, rest = str(self.of).rstrip(")").partition("(")
        return f"{name}({rest}{', ' * bool(rest)}given={self.given:.15g})"

    @property
    def name(self) -> str:
        return self.name_in(Terms())

    def name_in(self, terms: Terms) -> str:
        if terms.are_amounts:
            return f"{self.of.name_in(terms)} of the excess over {terms.amount(self.given)}"
        return f"{self.of.remaining_name(terms)} after {terms.amount(self.given)}"

    @property
    def definition(self) -> str:
        return "Remaining life is the further time to the event, given survival to the stated age."
