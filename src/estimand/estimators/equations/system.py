"""A user's estimating equations, with their names, starts and bounds checked once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import EstimandError, InputError, NoEstimateError
from estimand.data.units import one_unit_a_row
from estimand.data.wording import LONGEST_LIST, quoted
from estimand.estimators.inputs import bounds_from, named_starts, reading_names

_LARGEST = 1e150  # its square must not overflow


class Point(NamedTuple):
    theta: Floats
    rows: Floats
    total: Floats

    @property
    def spread(self) -> Floats:
        """For each equation, the size of a total that sampling error alone would give."""
        return column_norms(self.rows)


def column_norms(rows: Floats) -> Floats:
    return np.sqrt(
        np.vecdot(rows.T, rows.T) if len(rows) < 2000 else np.einsum("ij,ij->j", rows, rows)
    )


class System:
    """Evaluations give None outside the bounds, and wherever the function is not defined."""

    def __init__(
        self, function: Callable[..., Any], data: Any, start: Any, names: Any, bounds: Any
    ) -> None:
        self.names, starts = named_starts(start, names)
        self.function, self.data = reading_names(function, self.names), one_unit_a_row(data)
        self.p, self.is_bounded = len(self.names), bounds is not None
        self.bounds = bounds_from(bounds, self.names)
        first = list(map(self._first_rows, starts))
        self.n = len(first[0])
        self._ones = np.ones(self.n)  # a product sums narrow tables several times faster than sum()
        self.starts = list(map(self._point, starts, map(self._same_shape, first)))

    def at(self, theta: Floats) -> Point | None:
        if (rows := self._rows(theta)) is None:
            return None
        point = self._point(theta, rows.copy("K"))  # the function may reuse its array
        return point if math.isfinite(sum(point.total.tolist())) else None

    def total(self, theta: Floats) -> Floats:
        """The sums alone, and NaN in place of None."""
        rows = self._rows(theta)
        return np.full(self.p, np.nan) if rows is None else self._ones.dot(rows)

    def describe(self, theta: Floats) -> str:
        pairs = zip(self.names[:LONGEST_LIST], theta, strict=False)
        shown = ", ".join(f"{quoted(name)[1:-1]} = {value:.10g}" for name, value in pairs)
        return shown + ", ..." * (self.p > LONGEST_LIST)

    def _point(self, theta: Floats, rows: Floats) -> Point:
        return Point(theta, rows, self._ones.dot(rows))

    def _rows(self, theta: Floats) -> Floats | None:
        if self.is_bounded and not self.bounds.contain(theta):
            return None
        try:
            rows = _as_table(self.function(theta, self.data))
        except (ValueError, ArithmeticError, NoEstimateError):
            return None
        return self._same_shape(rows)

    def _same_shape(self, rows: Floats) -> Floats:
        if rows.shape != (self.n, self.p):
            raise InputError(
                f"the function returned shape {(self.n, self.p)} at the start and then "
                f"{rows.shape}; give a row zeros rather than leave it out"
            )
        return rows

    def _first_rows(self, theta: Floats) -> Floats:
        if not self.bounds.contain(theta):
            raise InputError(f"the start, {self.describe(theta)}, is outside the bounds")
        try:
            rows = _as_table(self.function(theta, self.data))
        except EstimandError:
            raise
        except Exception as error:
            raise InputError(
                f"the function fails at the start, {self.describe(theta)}: {error!r}"
            ) from error
        if rows.ndim != 2 or rows.shape[1] != self.p or not rows.size:
            turned = rows.ndim == 2 and len(rows) == self.p
            raise InputError(
                f"the function must return a row for each observation and {self.p} "
                f"column{'s' * (self.p > 1)}, one for each parameter, not shape {rows.shape}"
                + "; transpose it with .T, or use np.column_stack"
                * turned
            )
        if not abs(rows).max() < _LARGEST:
            row, column = np.argwhere(~(abs(rows) < _LARGEST))[0]
            raise InputError(
                f"row {row + 1}: equation {column + 1} is {rows[row, column]:g} at the start, "
                f"{self.describe(theta)}; look for a missing value, rescale, or start elsewhere"
            )
        return rows.copy("K")


def _as_table(returned: Any) -> Floats:
    if type(returned) is not np.ndarray or returned.dtype.char != "d":
        if np.iscomplexobj(returned):
            raise ValueError("the values are complex")
        masked = isinstance(returned, np.ma.MaskedArray)
        returned = returned.astype(float).filled(np.nan) if masked else np.asarray(returned, float)
    return returned[:, None] if returned.ndim == 1 else returned
