"""What is known, checked once: the summary of a sample, or a design whose truth is given."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, as_floats
from estimand.core.errors import InputError, check_number, check_whole
from estimand.data.sample import MAX_MAGNITUDE, MAX_UNITS, Sample
from estimand.data.units import check_complete

MAX_CANDIDATES = 2_000_000
MAX_DISTANCE = 1e100  # in standard deviations, so that ratios of squares stay finite
_MAX_NEAREST = 1e50  # the risk holds its fourth power
_LEAST_VARIANCE = 1e-300


def check_size(n: object) -> int:
    return check_whole("the sample size n", n, 2, MAX_UNITS)


def check_means(means: ArrayLike) -> Floats:
    """The candidates, in the caller's order."""
    values = as_floats("means", means)
    if not values.size:
        raise InputError("give at least one candidate mean")
    if values.size > MAX_CANDIDATES:
        raise InputError(f"there are more candidate means than the limit of {MAX_CANDIDATES:,}")
    if (bad := np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE))).size:
        raise InputError(
            f"candidate mean {bad[0] + 1} is {values[bad[0]]:g}; "
            f"each must be a finite number within ±{MAX_MAGNITUDE:g}"
        )
    ordered = np.sort(values)
    if (twice := ordered[1:][ordered[1:] == ordered[:-1]]).size:
        raise InputError(
            f"the candidate mean {twice[0]:.15g} is given more than once; "
            "a duplicate would double its weight"
        )
    return values


@dataclass(frozen=True, eq=False)
class Summary:
    """All that the estimators need of a sample. Arrays follow the caller's order of `means`."""

    n: int
    mean: float
    spread: float
    """The mean square about the sample mean."""
    means: Floats
    squares: Floats
    """The mean square about each candidate."""
    selected: int
    tie: bool

    @classmethod
    def of(cls, x: Sample | ArrayLike, means: ArrayLike) -> Self:
        sample, candidates = _complete(x), check_means(means)
        values, shares = sample.lower, sample.counts / sample.n
        # Centring twice keeps the digits that a large offset would take from the mean.
        origin = np.clip(shares @ values, values.min(), values.max())
        centred = values - origin
        shift = shares @ centred
        spread = float(shares @ (centred - shift) ** 2)
        distances = (candidates - origin) - shift
        squares = spread + distances**2
        if (spread < _LEAST_VARIANCE and centred.any()) or np.any(
            squares[distances != 0] < _LEAST_VARIANCE
        ):
            raise InputError("the variance is too small to represent; use a smaller unit")
        rounding = 4 * math.ulp(np.abs(values).max())
        selected, tie = _nearest(candidates, distances, rounding)
        return cls(sample.n, float(origin + shift), spread, candidates, squares, selected, tie)


def _complete(x: Sample | ArrayLike) -> Sample:
    sample = x if isinstance(x, Sample) else Sample(x)
    check_complete(sample, "the sub-model estimators need a complete sample")
    if sample.n < 2:
        raise InputError("a variance needs at least 2 values, and there is 1")
    return sample


def _nearest(means: Floats, distances: Floats, rounding: float) -> tuple[int, bool]:
    """The candidate nearest to the sample mean, the smaller in a tie, and whether there was one."""
    below = int(np.where(distances <= 0, means, -np.inf).argmax())
    above = int(np.where(distances > 0, means, np.inf).argmin())
    if distances[below] > 0 or distances[above] <= 0:
        return (above if distances[below] > 0 else below), False
    lead = distances[above] + distances[below]
    rounding += 4 * math.ulp(max(abs(means[below]), abs(means[above])))
    # Decimals that tie on paper, such as 0.15 between 0.1 and 0.2, differ by rounding in binary.
    tie = bool(abs(lead) <= min(rounding, 1e-4 * (means[above] - means[below])))
    return (below if tie or lead > 0 else above), tie


@dataclass(frozen=True, eq=False)
class Scenario:
    """A sample size and candidates, with the true mean and standard deviation."""

    n: int
    means: Floats
    true_mean: float
    sigma: float
    deltas: Floats
    """Each candidate's distance from the truth, in standard deviations."""

    @classmethod
    def of(cls, n: int, means: ArrayLike, true_mean: float, sigma: float) -> Self:
        n, means = check_size(n), check_means(means)
        true_mean, sigma = check_number("the true mean", true_mean), check_number("sigma", sigma, 0)
        with np.errstate(over="ignore"):
            deltas = (means - true_mean) / sigma
        distances = np.abs(deltas)
        for which, distance, most in (
            ("a", distances.max(), MAX_DISTANCE),
            ("every", distances.min(), _MAX_NEAREST),
        ):
            if distance > most:
                raise InputError(
                    f"{which} candidate is more than {most:g} standard deviations "
                    "from the true mean"
                )
        return cls(n, means, true_mean, sigma, deltas)

    def stretched(self, farthest: float) -> Self:
        """With the distances in proportion, and the largest at `farthest`."""
        return replace(self, deltas=self.deltas / np.abs(self.deltas).max() * farthest)

    @cached_property
    def order(self) -> np.ndarray:
        return np.argsort(self.means)

    @cached_property
    def places(self) -> Floats:
        """The candidates in rising order, in standard errors from the truth."""
        return math.sqrt(self.n) * self.deltas[self.order]
