"""A caller's column of numbers as an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimand.errors import InputError

Floats = NDArray[np.float64]

MAX_ROWS = 10_000_000


def as_floats(name: str, given: Any, size: int | None = None) -> Floats:
    """Copy one argument into a new array of floats, with NaN for whatever is missing."""
    if hasattr(given, "__len__") and getattr(given, "ndim", True) and len(given) > MAX_ROWS:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows; use counts")
    if getattr(getattr(given, "dtype", None), "kind", "f") in "mMc":
        raise InputError(f"{name} must be plain numbers, not {given.dtype}")
    try:
        column = np.array(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(_why_not_numbers(name, given)) from None
    if hasattr(given, "mask") and isinstance(given, np.ma.MaskedArray):
        column[np.ma.getmaskarray(given)] = np.nan
    if column.ndim != 1:
        raise InputError(f"{name} must be one column of numbers, not of shape {column.shape}")
    if size is not None and column.size != size:
        raise InputError(f"{name} has {column.size} rows, but the sample has {size}")
    return column


def _why_not_numbers(name: str, given: Any) -> str:
    if np.iterable(given) and not isinstance(given, str):
        for row, cell in enumerate(given, start=1):
            try:
                float(np.nan if cell is None else cell)
            except (TypeError, ValueError, OverflowError):
                return f"row {row}: {cell!r} in {name} is not a number"
    return f"{name} must be one column of numbers, not {type(given).__name__}"
