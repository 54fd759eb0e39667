"""Locations that resist outliers: the median and Huber's estimator."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from numbers import Real
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, as_floats, finite_column
from estimand.core.errors import InputError, NoEstimateError, check_choice, check_number
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.data.sample import Sample
from estimand.estimators.result import Result
from estimand.estimators.robust.efficiency import normal_squares

MAD_TO_SD = 1.4826


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Median(Result):
    """A median. Its limits are order statistics, and hold for any distribution."""

    ordered: Floats

    def limits(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        from scipy.special import bdtr

        n, tail = len(self.ordered), (1 - check_number("the level (0.95 for 95%)", level, 0, 1)) / 2
        rank = bisect_right(range(n), tail, key=lambda count: bdtr(count, n, 0.5))
        ends = self.ordered[[rank - 1, n - rank]].tolist() if rank else (-math.inf, math.inf)
        return {"location": (ends[0], ends[1])}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Huber(Result):
    """Huber's location. Its standard error takes `k` as given."""

    k: float
    """Residuals are clipped at this distance, in the data's units."""
    scale: float
    """NaN if `k` was given."""
    inside: int
    """How many values lie within `k` of the estimate."""

    _more_json_keys = ("k", "scale", "inside")

    def influence(self, x: ArrayLike) -> Floats:
        """About how far each of these values moves the estimate."""
        clipped = np.clip(finite_column("x", x) - self.value, -self.k, self.k)
        return clipped / (self.inside or np.nan)


@checks_keywords
def median(x: ArrayLike) -> Median:
    """The median, with the standard error of Price and Bonett (2001).

    That is 1 / (2 f sqrt(n)), with the density f taken from the spacing of the order statistics.
    """
    from scipy.special import bdtr

    ordered = _sorted(x)
    n = len(ordered)
    rank = max(1, round((n + 1) / 2 - math.sqrt(n)))
    span = float(ordered[n - rank] - ordered[rank - 1])
    text = "The limits are order statistics, so they hold for any distribution."
    notes = [Note("order-statistics", text)]
    se = span / (-2 * NormalDist().inv_cdf(bdtr(rank - 1, n, 0.5))) if span else math.nan
    if not span:
        notes.append(
            Note("no-spread", "The middle values are all equal, so they give no standard error.")
        )
    elif len(np.unique(ordered[rank - 1 : n - rank + 1])) < 0.75 * (n - 2 * rank + 2):
        text = "The standard error assumes a density, but many middle values are tied."
        notes.append(Note("ties", text))
    return Median.of(
        ["location"],
        _middle(ordered),
        se * se,
        method="Median",
        n=n,
        notes=tuple(notes),
        ordered=ordered,
    )


@checks_keywords
def huber(
    x: ArrayLike,
    k: float | None = None,
    *,
    c: float | None = None,
    scale: float | str | None = None,
) -> Huber | Median:
    """The location at which the residuals, clipped at plus and minus `k`, sum to zero.

    Args:
        x: The values.
        k: In the data's units; 0 gives the median and infinity the mean. By default `c * scale`.
        c: 1.5 by default. 1.345 gives 95% efficiency for normal data.
        scale: A number; "mad", the default, for 1.4826 times the median absolute deviation; or
            "proposal2" to estimate it together with the location (Huber 1964).

    Raises:
        NoEstimateError: Ties make the scale zero. Give `k`.
    """
    if k is not None:
        if c is not None or scale is not None:
            raise InputError("give k, or else c and scale, not both")
        if isinstance(k, bool) or not isinstance(k, Real) or not float(k) >= 0:
            raise InputError(f"k must be a number from 0 to infinity, not {k!r}")
        if k == 0:
            return median(x)
    values = _sorted(x)
    n, centre = len(values), _middle(values)
    values -= centre  # a large offset would cost the sums their digits
    unit = math.nan
    if k is None:
        c = 1.5 if c is None else check_number("c", c, 0)
        unit = _scale(values, c, "mad" if scale is None else scale)
        k = c * unit
    fit = _clipped(values, k := float(k))
    squares = fit.squares(values) + (fit.inside < n and (n - fit.inside) * k * k)
    variance = squares / fit.inside**2 if fit.inside and squares else math.nan
    notes: tuple[str, ...] = ()
    if not fit.inside:
        ends = centre + values[n // 2 - 1] + k, centre + values[n // 2] - k
        text = "Every value from {:.10g} to {:.10g} is a root; this is the midpoint. ".format(*ends)
        notes = (Note("flat", f"{text}The equation is flat there, so it gives no standard error."),)
    elif not squares:
        notes = (Note("no-spread", "The values are all equal, so they give no standard error."),)
    return Huber(
        method=f"Huber's location with k = {k:.4g}",
        params={"location": centre + fit.location},
        cov=np.array([[variance]]),
        n=n,
        df=max(n - 1, 1),
        notes=notes,
        k=k,
        scale=unit,
        inside=fit.inside,
    )


def _sorted(x: ArrayLike) -> Floats:
    if isinstance(x, Sample):
        from estimand.risk.models.samples import observations

        x = observations(x)
    values = as_floats("x", x)
    values.sort()
    span = values.item(-1) - values.item(0) if len(values) else math.nan
    if not (span == 0 or 1e-150 < span < 1e150):
        finite_column("x", x)
        raise InputError(f"x spans {span:.3g}, whose square cannot be stored; rescale it")
    return values


def _middle(ordered: Floats) -> float:
    low, high = ordered.item((len(ordered) - 1) // 2), ordered.item(len(ordered) // 2)
    return low + (high - low) / 2


class _Clipped(NamedTuple):
    """A root, and the slice of the sorted values that lies within k of it."""

    location: float
    first: int
    stop: int
    total: float

    @property
    def inside(self) -> int:
        return self.stop - self.first

    def squares(self, values: Floats) -> float:
        # The values are centred on their median, so little cancels.
        kept, shift = values[self.first : self.stop], self.location
        return max(float(kept.dot(kept)) - shift * (2 * self.total - shift * self.inside), 0.0)


def _clipped(values: Floats, k: float, location: float = 0.0) -> _Clipped:
    """For sorted values with median 0.

    The equation is linear while the same values are clipped, so this ends on the exact root, in
    fewer steps than a general root finder takes.
    """
    n, view = len(values), values.data
    if view[n // 2] >= k:
        return _Clipped(0.0, n // 2, n // 2, 0.0)
    low, high, solved = max(-k, view[0]), min(k, view[-1]), None
    total = 0.0
    while True:
        first, stop = bisect_left(view, location - k), bisect_right(view, location + k)
        if (first, stop) == solved:
            return _Clipped(location, first, stop, total)
        excess = n - stop - first
        total = float(np.einsum("i->", values[first:stop]))
        clipped_sum = total + (excess and excess * k)
        root = clipped_sum / (stop - first) if stop > first else math.copysign(math.inf, excess)
        low, high = (location, high) if root > location else (low, location)
        solved = (first, stop) if low < root < high else None
        following = root if solved else low / 2 + high / 2
        if root == location or not low < following < high:
            return _Clipped(location, first, stop, total)
        location = following


def _scale(values: Floats, c: float, scale: float | str) -> float:
    if not isinstance(scale, str):
        return check_number("the scale", scale, 0)
    if scale != "mad":
        check_choice("scale", scale, ("mad", "proposal2"))
    n, view = len(values), values.data

    def deviation(rank: int) -> float:  # the values nearest 0 are neighbours
        last = n - rank - 1
        i = bisect_left(range(last), 0, key=lambda i: view[i] + view[i + rank])
        j = max(i - 1, 0)
        return float(min(max(-view[i], view[i + rank]), max(-view[j], view[j + rank])))

    unit = MAD_TO_SD * (deviation(n // 2) + deviation((n - 1) // 2)) / 2
    if unit and scale == "proposal2":
        unit = _proposal2(values, c, unit)
    if not unit:
        raise NoEstimateError(
            "so many values are equal that the scale is zero; give k in the data's units"
        )
    return unit


def _proposal2(values: Floats, c: float, scale: float) -> float:
    """The scale at which the clipped squares sum to their normal expectation, on n - 1 degrees."""
    n, low, high, location, tiny = len(values), 0.0, math.inf, 0.0, 1e-15 * scale
    wanted = (n - 1) * normal_squares(min(c, 40))
    while scale > tiny:
        fit = _clipped(values, c * scale, min(max(location, -c * scale), c * scale))
        location, squares = fit.location, fit.squares(values)
        # While the same values are clipped, both equations have a closed form.
        imbalance = (n - fit.stop - fit.first) ** 2 / max(fit.inside, 1) * c * c
        room = wanted - (n - fit.inside) * c * c
        low, high = (scale, high) if squares > room * scale * scale else (low, scale)
        spread = squares - imbalance * scale * scale
        root = (
            math.sqrt(spread / (room - imbalance)) if room > imbalance and spread > 0 else math.nan
        )
        if abs(root - scale) <= 1e-13 * scale or high - low <= 1e-13 * scale:
            return scale
        scale = root if low < root < high else min(2 * scale, low / 2 + high / 2)
    return 0.0
