"""The values that a parameter or an observation can take."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import Floats, numbers
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords


@dataclass(frozen=True)
class Space:
    """An interval with its ends, the steps of 1 within one, or a finite set of `values`."""

    lower: float = -math.inf
    upper: float = math.inf
    discrete: bool = False
    values: tuple[float, ...] | None = None

    def holds(self, x: Any) -> NDArray[np.bool_]:
        if self.values is not None:
            return np.isin(x, self.values)
        inside = (x >= self.lower) & (x <= self.upper)
        return inside & (np.floor(x) == x) if self.discrete else inside

    @property
    def ends(self) -> tuple[float, float]:
        return self.lower, self.upper

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.upper - self.lower)

    @property
    def size(self) -> float:
        if self.values is not None:
            return len(self.values)
        return self.upper - self.lower + 1 if self.discrete else math.inf

    def members(self) -> Floats:
        """Every value of a finite space, in order."""
        if self.values is not None:
            return np.array(self.values)
        return self.lower + np.arange(self.size, dtype=np.float64)

    def constrained(self, u: Floats) -> tuple[Floats, Floats]:
        """The values in the interval that any real numbers stand for, and the log of the slope."""
        if self.bounded:
            width, up, down = self.upper - self.lower, np.logaddexp(0, -u), np.logaddexp(0, u)
            return self.lower + width * np.exp(-up), math.log(width) - up - down
        if math.isfinite(self.lower):
            return self.lower + np.exp(u), u
        return (self.upper - np.exp(u), u) if math.isfinite(self.upper) else (u, 0 * u)

    def some(self, shares: Floats) -> Floats:
        """Values for shares between 0 and 1. Even shares give Chebyshev's nodes in an interval."""
        if self.values is not None:
            return self.members()[(shares * self.size).astype(int)]
        if self.discrete and self.bounded:
            return self.lower + np.floor(shares * self.size)
        x = self.constrained(2 * np.arcsinh(np.tan((shares - 0.5) * np.pi)))[0]
        return np.round(x) if self.discrete else x

    def __str__(self) -> str:
        if self.values is not None:
            listed = ", ".join(f"{value:g}" for value in self.values[:6])
            return f"{{{listed}{', ...' if self.size > 6 else ''}}}"
        return f"{'whole numbers ' if self.discrete else ''}{self.lower:g} to {self.upper:g}"


@checks_keywords
def integers(lower: int | None = 0, upper: int | None = None) -> Space:
    """The whole numbers from `lower` to `upper`, both included. None leaves an end open."""
    low, high = _ends("integers", (lower, upper))
    return Space(float(np.ceil(low)), float(np.floor(high)), discrete=True)


def space_from(what: str, given: Any) -> Space:
    """From a pair of bounds, None for any number, `integers(...)`, a range or a set."""
    if given is None or isinstance(given, Space):
        return given or Space()
    if isinstance(given, range) and given.step == 1 and given:
        return integers(given.start, given.stop - 1)
    if isinstance(given, range | set | frozenset):
        values = numbers(what, sorted(given, key=str))
        return Space(values.min(), values.max(), True, tuple(np.sort(values).tolist()))
    if isinstance(given, tuple | list | np.ndarray) and np.iterable(given) and len(given) == 2:
        lower, upper = _ends(what, given)
        if lower < upper:
            return Space(lower, upper)
    raise InputError(
        f"{what} must be a pair (lower, upper) with lower below upper, a set of values, a range "
        f"or es.risk.integers(lower, upper), not {given!r:.60}"
    )


def _ends(what: str, pair: Any) -> tuple[float, float]:
    lower = -math.inf if pair[0] is None else pair[0]
    upper = math.inf if pair[1] is None else pair[1]
    if not (isinstance(lower, Real) and isinstance(upper, Real) and float(lower) <= float(upper)):
        raise InputError(f"{what} needs a lower and then an upper bound, not {pair!r:.60}")
    return float(lower), float(upper)
