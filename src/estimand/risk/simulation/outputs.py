"""The truth of a simulation, and what an estimator returned, as plain numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.calls import by_label
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords

MAX_PARAMETERS = 10_000

FIELDS = range(5)
VALUE, LOWER, UPPER, MISSED_LOWER, MISSED_UPPER = FIELDS


class WrongOutput(InputError):
    """What an estimator returned does not go with the truth."""


@checks_keywords
class Verdict(NamedTuple):
    """An estimate, and whether each of its limits would exclude the truth.

    An estimator may return this where a test at the truth is cheaper than finding the limits.
    """

    value: float
    missed_lower: bool
    missed_upper: bool


@dataclass(frozen=True)
class Truth:
    values: Floats
    names: tuple[Any, ...] | None
    """None for a single number. A vector's names are its places."""

    @classmethod
    def of(cls, given: Any) -> Self:
        named = by_label(given)
        try:
            values = np.array(list(named.values()) if named else given, dtype=float)
        except (TypeError, ValueError):
            values = np.empty(0)
        if (
            values.ndim > 1
            or not 0 < values.size <= MAX_PARAMETERS
            or not np.isfinite(values).all()
        ):
            raise InputError(
                f"the truth must be a finite number, or a list or mapping of up to "
                f"{MAX_PARAMETERS:,} of them, not {given!r:.80}"
            )
        names = tuple(named) if named else tuple(range(values.size)) if values.ndim else None
        return cls(values.reshape(-1), names)

    @cached_property
    def _by_name(self) -> bool:
        return self.names is not None and self.names != tuple(range(self.values.size))

    def read(self, output: Any, out: Floats) -> None:
        """Fill `out`, which is fields by parameters, and then by replicates if vectorised."""
        rows, triple = out.shape[2:], False
        parts: dict[int, Any]
        if isinstance(output, Verdict):
            parts = dict(zip((VALUE, MISSED_LOWER, MISSED_UPPER), output, strict=True))
        elif triple := self._has_limits(output, rows):
            parts = dict(enumerate(output))
            for field, end in ((LOWER, -math.inf), (UPPER, math.inf)):
                if parts[field] is None:
                    parts[field] = np.full((*rows, self.values.size), end)
        elif _is_result(output):
            parts = self._parts_of(output)
        elif isinstance(output, list | tuple) and output and all(map(_is_result, output)):
            each = [self._parts_of(result) for result in output]
            parts = {f: [one[f] for one in each] for f in FIELDS if all(f in one for one in each)}
        else:
            parts = {VALUE: output}
        numbers = {field: self._numbers(part, rows) for field, part in parts.items()}
        if triple and (numbers[LOWER] > numbers[UPPER]).any():
            # No WrongOutput, which would fail a whole block and not just this replicate.
            raise InputError("the lower limit exceeds the upper; return (estimate, lower, upper)")
        for field, part in numbers.items():
            out[field] = part

    def _has_limits(self, output: Any, rows: tuple[int, ...]) -> bool:
        """Whether it is (estimate, lower, upper), and not a value for each parameter."""
        if not isinstance(output, tuple):
            return False
        if self.names is None:
            if len(output) != 3:
                raise WrongOutput(
                    f"returned {len(output)} things for one truth; return the estimate, or "
                    "(estimate, lower, upper)"
                )
            return True
        if len(output) != 3 or self.names[0] in getattr(output, "_fields", ()):
            return False
        whole = isinstance(output[0], Mapping) or np.ndim(output[0]) > len(rows)
        return whole or self.values.size == 1

    def _parts_of(self, result: Any) -> dict[int, Any]:
        by_params = hasattr(result, "params") and (self._by_name or not hasattr(result, "value"))
        parts = {
            VALUE: result.params if by_params else result.value,
            LOWER: getattr(result, "lower", None),
            UPPER: getattr(result, "upper", None),
        }
        return {field: part for field, part in parts.items() if part is not None}

    def _in_order(self, part: Any) -> Any:
        """By name wherever both sides have names, and otherwise by place."""
        names, labelled = self.names or (), by_label(part)
        if labelled is not None and names and all(name in labelled for name in names):
            return tuple(labelled[name] for name in names)
        if labelled is not None and self._by_name:
            missing = next(name for name in names if name not in labelled)
            raise WrongOutput(f"returned {list(labelled)}, but the truth has {missing!r}")
        if self._by_name and hasattr(part, "keys") and set(names) <= set(part.keys()):
            return tuple(part[name] for name in names)  # a series labelled by numbers
        return tuple(part.values()) if isinstance(part, Mapping) else part

    def _numbers(self, part: Any, rows: tuple[int, ...]) -> Floats:
        size = self.values.size
        if isinstance(part, np.ndarray | np.generic | float | int):
            numbers = _unmasked(part)
        elif isinstance(part := self._in_order(part), tuple):  # one item a parameter
            numbers = np.transpose([_unmasked(item) for item in part])
        else:
            numbers = np.asarray(part)
        if numbers.dtype.kind not in "biuf":
            try:
                if part is None or numbers.dtype.kind != "O":
                    raise TypeError
                numbers = numbers.astype(float)
            except TypeError:
                raise WrongOutput(f"returned {part!r:.60}, which is not a real number") from None
        if numbers.size != size * math.prod(rows) or (rows and numbers.shape[:1] != rows):
            each = f" for each of {rows[0]:,} samples" if rows else ""
            raise WrongOutput(
                f"returned the shape {numbers.shape}, but the truth is {size:,} "
                f"number{'s' * (size > 1)}{each}"
            )
        return numbers.reshape(*rows, size).T


def _is_result(output: Any) -> bool:
    return hasattr(output, "params") or hasattr(output, "value")


def _unmasked(part: Any) -> np.ndarray:
    """Under a mask lies a number that means nothing, often 0."""
    if isinstance(part, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(part), np.nan, part.data)
    return np.asarray(part)
