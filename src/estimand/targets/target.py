"""What every target states, and what it may ask of the data with no model."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol, TypeVar

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, check_number
from estimand.core.terms import Terms
from estimand.distributions.curves import Curves
from estimand.targets.constraint import Constraint
from estimand.targets.scales import AsinhScale, Frame, LogScale, Scale

Quantity = TypeVar("Quantity", covariant=True)


class ModelFree(Protocol[Quantity]):
    """The quantities that can be estimated with no model. A target picks its own."""

    def quantile(self, p: float) -> Quantity: ...

    def return_level(self, period: float, rate: float) -> Quantity: ...

    def probability(self, x: float, above: bool) -> Quantity: ...

    def mean(self) -> Quantity: ...

    def restricted_mean(self, horizon: float, force: float) -> Quantity: ...

    def layer(self, lower: float, upper: float) -> Quantity: ...

    def tail_mean(self, p: float) -> Quantity: ...

    def remaining(self, target: "Target", age: float) -> Quantity: ...

    def unknown(self, reason: str) -> Quantity: ...


class Place(NamedTuple):
    """The value on the data's axis that an answer rests on, and what a sentence calls it."""

    subject: str
    x: float


class Target(ABC):
    """A quantity of the distribution.

    A subclass must state `value`, `name` and its `str`, as in `quantile(0.1)`. The other members
    suit a quantity in the data's unit, which has no constraint.
    """

    direction: ClassVar[int] = 1
    """1 if it rises as the distribution moves right, and -1 if it falls."""
    unit: ClassVar[str | None] = None
    """What an axis of its values is called, if they are not in the data's unit."""
    needs_finite_mean: ClassVar[bool] = False
    """Whether a heavy tail makes it infinite."""
    is_monotone: ClassVar[bool] = True
    """Whether more hazard, at any age, can only move it against its `direction`."""

    @abstractmethod
    def value(self, curves: Curves) -> Floats:
        """Its value under each of the curves."""

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        """The same quantity of the nonparametric curve."""
        return data.unknown(f"a curve of steps has no {self.name}")

    def after(self, age: float) -> "Target":
        """The same target, of the remaining life of units of this age."""
        raise InputError("--given goes only with --quantile, --cdf, --survival and --mean")

    def for_positive_values(self) -> "Target":
        """An equal target that is simpler, given that every value exceeds zero."""
        return self

    @property
    @abstractmethod
    def name(self) -> str:
        """What follows "the" in a sentence, as in "10% quantile"."""

    def name_in(self, terms: Terms) -> str:
        """The same in a field's own words and the data's unit, as in "B10 life"."""
        return self.name

    def unit_in(self, terms: Terms) -> str:
        """What follows its value in a sentence."""
        return "" if self.unit else terms.unit

    @property
    def definition(self) -> str | None:
        """A sentence for a report's methods, if the name leaves something unsaid."""
        return None

    @property
    def point(self) -> float | None:
        """The value on the data's axis that it asks about. None if it is itself such a value."""
        return None

    def on_curve(self, value: float) -> tuple[float, float] | None:
        """The point (x, F) that the distribution function passes through if it has this value."""
        return None

    def place(self, value: float, terms: Terms) -> Place | None:
        """What to compare with the range of the data, given its estimate. None if nothing is."""
        return None if self.unit else Place(f"the {self.name_in(terms)}", value)

    @property
    def area_until(self) -> float | None:
        """Where it ends, if it is the area under a finite stretch of the survival curve."""
        return None

    @property
    def time_horizon(self) -> float | None:
        """The time to which plots and exported curves run for it, if it sets one."""
        return None

    @property
    def first_age(self) -> float:
        """The age before which it does not depend on the distribution."""
        return -math.inf

    @property
    def quantile_share(self) -> float | None:
        """The share at or below it, if it is a quantile of the whole distribution."""
        return None

    @property
    def return_period(self) -> tuple[float, float] | None:
        """Its period and the number of values a period, if it is a return level."""
        return None

    def share_below(self, curve: Curves) -> float:
        """The cumulative probability at the part of one curve that it rests on."""
        return self.quantile_share or 1.0

    def range(self, positive: bool) -> tuple[float, float]:
        """The least and the most that it can be. `positive` is whether the values are."""
        return 0.0 if positive else -math.inf, math.inf

    def check_support(self, positive: bool, discrete: bool) -> None:  # noqa: B027
        """Raise an `InputError` if it means nothing for such values."""

    def scale(self, frame: Frame) -> Scale:
        """The unbounded scale on which its limits are searched for."""
        if frame.discrete:
            return LogScale(math.log(max(frame.centre, 1e-3)), 1.0)
        return (LogScale if frame.positive else AsinhScale)(frame.centre, frame.spread)

    def constraint(self, place: float, scale: Scale) -> Constraint:
        """What a fit must satisfy for the target to be at this place on its scale.

        Profile, Wald and calibrated intervals need it.
        """
        raise InputError(f"{self} has no profile likelihood, which this interval needs")

    @property
    def has_constraint(self) -> bool:
        return type(self).constraint is not Target.constraint

    def _check(self, field: str, what: str, *bounds: float) -> None:
        object.__setattr__(self, field, check_number(what, getattr(self, field), *bounds))


@dataclass(frozen=True)
class Pointwise(Target):
    """A target that describes the distribution at one value, `x`."""

    x: float

    @property
    def point(self) -> float:
        return self.x

    def place(self, value: float, terms: Terms) -> Place:
        return Place(f"the point at {terms.amount(self.x)}", self.x)

    def share_below(self, curve: Curves) -> float:
        return float(curve.cdf(self.x)[0])

    def check_support(self, positive: bool, discrete: bool) -> None:
        if positive and not discrete and self.x <= 0:
            raise InputError(
                f"{self} asks about {self.x:g}, but these families are for positive values"
            )


def check_target(given: object) -> Target:
    if not isinstance(given, Target):
        raise InputError(f"the target must be one such as Quantile(0.1), not {given!r}")
    return given
