"""The step to which values were rounded, read from their digits."""

import numpy as np

from estimand.data.sample import Floats

MOST_DIGITS = 10  # a value with more was not rounded
MOST_VALUES = 2000  # a finer digit that so many values all lack does not matter


def rounding_steps(values: Floats) -> tuple[float, Floats]:
    """The finest step among distinct ascending values, and the step of each. Zero if none shows.

    The two differ for values that were rounded to significant digits.
    """
    stride = 1 + values.size // MOST_VALUES
    few = values[::stride]
    few = few[np.abs(few) > 1e-290]
    if few.size == 0:
        return 0.0, np.zeros(values.size)
    leading = _leading_place(few)
    shifted = (few / leading)[:, None] * 10.0 ** np.arange(MOST_DIGITS)
    whole = _is_whole(shifted, 1e-12 * np.abs(shifted))
    if not whole.any(axis=1).all():
        step = _lattice(values, stride, 0.0)
        return step, np.full(values.size, step)

    decimals = whole.argmax(axis=1)
    step = float(f"{(leading / 10.0**decimals).min():.0e}")
    if few.size > 1 and np.abs(few).max() < 1e10 * step and _is_whole(few / (5 * step), 1e-3).all():
        step *= 5
    step = _lattice(values, stride, step)
    steps = np.maximum(_leading_place(values) / 10.0 ** decimals.max(), step)
    # Scores from 1 to 10 have one significant digit by accident; 8, 9, 10, 20, 30 do not.
    if np.sum(np.log10(steps) - np.log10(step)) < 2.9:
        steps = np.full(values.size, step)
    return step, steps


def _lattice(values: Floats, stride: int, digit: float) -> float:
    """A step above `digit` that divides every gap, as after a change of unit; else `digit`."""
    gaps = np.diff(values)[::stride]
    # A change of scale keeps zero on the lattice. A change of origin does not.
    for spans in (np.append(gaps, np.abs(values).min()), gaps):
        spans = spans[spans > 0]
        if spans.size < 2 or spans.max() > 1e9 * spans.min():
            continue
        trials = spans.min() / np.arange(1, 21)
        fits = _is_whole(spans[:, None] / trials, 2e-3).all(axis=0)
        if fits.any():
            step = float(spans.sum() / np.round(spans / trials[fits.argmax()]).sum())
            # Each further span is a multiple of the step by chance once in step / digit times.
            if step > digit * 16 ** (1 / (spans.size - 1)) and step > 1.5 * digit:
                return float(f"{step:.12g}")
    return digit


def _leading_place(values: Floats) -> Floats:
    return 10.0 ** np.floor(np.log10(np.maximum(np.abs(values), 1e-290)) + 1e-12)


def _is_whole(values: Floats, tolerance: Floats | float) -> np.ndarray:
    return np.abs(values - np.rint(values)) <= tolerance
