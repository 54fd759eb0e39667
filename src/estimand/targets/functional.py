"""Any function of one curve."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.distributions.curves import Curves
from estimand.targets.target import ModelFree, Quantity, Target

_MOST_REMEMBERED = 30_000_000  # numbers
_MOST_QUESTIONS = 10_000


class _Answers:
    """A question that a second curve is asked is answered for all the curves at once."""

    def __init__(self, curves: Curves) -> None:
        self.curves = curves
        self._asked: set[tuple[Any, ...]] = set()
        self._known: dict[tuple[Any, ...], np.ndarray] = {}

    def of(self, index: int, *question: Any) -> float:
        if (known := self._known.get(question)) is not None:
            return known[index]
        name, *arguments = question
        has_room = len(self._known) * self.curves.draws < _MOST_REMEMBERED
        if has_room and question in self._asked:
            self._known[question] = getattr(self.curves, name)(*arguments)
            return self._known[question][index]
        if len(self._asked) < _MOST_QUESTIONS:
            self._asked.add(question)
        return getattr(self.curves.take(np.array([index])), name)(*arguments)[0]


@dataclass(frozen=True)
class Curve:
    """One distribution, as a `Functional` sees it. A list of points gives an array."""

    _answers: _Answers
    _index: int

    def _at(self, name: str, points: Any, *more: float) -> Any:
        if isinstance(points, float | int) or not np.ndim(points):
            return self._answers.of(self._index, name, float(points), *more)
        return np.array([self._at(name, point, *more) for point in np.asarray(points).tolist()])

    def cdf(self, x: ArrayLike) -> Any:
        return self._at("cdf", x)

    def survival(self, x: ArrayLike) -> Any:
        return self._at("survival", x)

    def quantile(self, p: ArrayLike) -> Any:
        return self._at("quantile", p)

    def hazard(self, x: ArrayLike) -> Any:
        return self._at("hazard", x)

    def mean(self) -> float:
        return self._answers.of(self._index, "mean")

    def restricted_mean(self, horizon: ArrayLike, force: float = 0.0) -> Any:
        return self._at("restricted_mean", horizon, float(force))


@checks_keywords
@dataclass(frozen=True, init=False)
class Functional(Target):
    """A quantity of your own.

    Args:
        f: From one curve to a number. The curve has the methods `cdf`, `survival`, `quantile`,
            `hazard`, `mean` and `restricted_mean`.
        name: What results call it, as in "interquartile range".
    """

    f: Callable[[Curve], float]
    _name: str
    unit = "Value"
    is_monotone = False

    def __init__(self, f: Callable[[Curve], float], name: str) -> None:
        if not callable(f) or not isinstance(name, str) or not name.strip():
            raise InputError(
                "a Functional takes a function of one curve and a name, as in "
                'Functional(lambda curve: curve.quantile(0.9) / curve.quantile(0.1), "spread")'
            )
        vars(self).update(f=f, _name=name)

    def value(self, curves: Curves) -> Floats:
        answers = _Answers(curves)
        with np.errstate(all="ignore"):  # a far-out curve may give 0 / 0, which widens the limits
            return np.array([self._number(self.f(Curve(answers, i))) for i in range(curves.draws)])

    def without_model(self, data: ModelFree[Quantity]) -> Quantity:
        return data.unknown(
            "a function of your own has no limits without a model; use the flexible strategy"
        )

    def _number(self, value: Any) -> float:
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if not isinstance(value, Real):
            raise InputError(f"the function for {self} must return one number, not {value!r:.60}")
        return float(value)

    def range(self, positive: bool) -> tuple[float, float]:
        return -np.inf, np.inf

    def __str__(self) -> str:
        return self._name

    @property
    def name(self) -> str:
        return self._name
