"""Limits of a mean, which allow for skewness and for an unseen tail."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special

from estimand.data.sample import Floats
from estimand.nonparametric.curve import Curve
from estimand.nonparametric.life_table import LifeTable, ReverseLifeTable
from estimand.numerics.roots import crossing

Amount = Callable[[Floats], Floats]

GRID_POINTS = 16


def table_limit(
    table: LifeTable | ReverseLifeTable,
    value: Amount,
    ends: tuple[float, float],
    alpha: float,
    upper: bool,
) -> float:
    """A limit of the mean of `value`, by the beta product with one more unit at an end.

    For complete data the weights are Dirichlet, and this approximates Gaffke's bound.
    """
    low, high = ends
    if isinstance(table, ReverseLifeTable):
        return -table_limit(table.table, lambda x: -value(-x), (-high, -low), alpha, not upper)
    segments = table.segments
    a, b = table.survivors + 1, table.failures
    if upper:
        times = np.concatenate([[low], segments.ends[table.last], [high]])
    else:
        seen = table.first < segments.blind
        a, b = a[seen], b[seen]
        times = np.concatenate(
            [[low], segments.starts[np.append(table.first[seen], segments.blind)]]
        )
    levels = value(np.clip(times, low, high))
    if math.isinf(levels[-1 if upper else 0]):
        return math.inf if upper else -math.inf
    if upper:
        levels[0] = levels[1]  # every unit reaches the first failure, wherever the support begins
    elif levels[-1] > levels[0]:
        levels, a, b = _add_failure(table, value, ends, levels, a, b)
    span = levels[-1] - levels[0]
    if span == 0:
        return float(levels[0])
    mean, variance, third = _area_cumulants(np.diff(levels) / span, a, b)
    return float(levels[0] + span * _skewed_quantile(mean, variance, third, alpha, upper))


def grid(curve: Curve, low: float, high: float) -> Floats:
    """A few points from `low` to `high` that cut the area under the curve into small pieces."""
    edges = np.unique(np.clip(np.concatenate([curve.start, curve.end]), low, high))
    edges = edges[np.isfinite(edges)]
    if edges.size > GRID_POINTS:
        # A piece is uncertain by its width times its mass; equal sums of the root balance them.
        mass = np.diff(np.interp(edges, np.minimum(curve.end, 1e300), curve.cdf, left=0))
        size = np.append(0, np.sqrt(np.diff(edges) * (mass + 0.01 / edges.size)).cumsum())
        edges = edges[size.searchsorted(np.linspace(0, size[-1], GRID_POINTS))]
    return np.unique(np.concatenate([[low], edges, [high]]))


def integrated_limit(
    cdf_limit: Callable[[float], float], grid: Floats, value: Amount, upper: bool
) -> float:
    """A limit of the mean of `value`, as the area beside the pointwise limits of F on a grid."""
    levels = value(grid)
    if math.isinf(levels[-1 if upper else 0]):
        return math.inf if upper else -math.inf
    grid, levels = grid[np.isfinite(grid)], levels[np.isfinite(grid)]
    survival = [1 - cdf_limit(x) for x in (grid[:-1] if upper else grid[1:])]
    return float(levels[0] + np.diff(levels) @ survival)


def _add_failure(
    table: LifeTable, value: Amount, ends: tuple[float, float], levels: Floats, a: Floats, b: Floats
) -> tuple[Floats, Floats, Floats]:
    """Turn the added survivor into a failure, at the time when that costs the most area."""
    segments, a = table.segments, a - 1
    survival = np.exp(-np.cumsum(np.append(0.0, np.log1p(b / a))))
    area_after = _tail_sums(survival * np.diff(levels))
    # The cost can rise only where the risk set shrinks.
    watched = segments.survivors[segments.origin : segments.blind]
    choices = segments.origin + np.flatnonzero(np.diff(watched, prepend=np.inf) < 0)
    when = value(np.clip(segments.starts[choices], *ends))
    before = table.first[: a.size].searchsorted(choices, side="right")
    # It outlasts the failures before it, which gives some of that area back.
    regained = np.append(0.0, np.cumsum(area_after[1:] * b / (a * (a + b + 1))))[before]
    lost = np.interp(when, levels, np.append(area_after, 0.0)) / (segments.survivors[choices] + 1)
    cost = lost - regained
    segment, earlier = choices[cost.argmax()], int(before[cost.argmax()])
    a[:earlier] += 1
    return (
        np.insert(levels, earlier + 1, when[cost.argmax()]),
        np.insert(a, earlier, segments.survivors[segment]),
        np.insert(b, earlier, 1),
    )


def _area_cumulants(widths: Floats, a: Floats, b: Floats) -> tuple[float, float, float]:
    """Three cumulants of w0 + B1 (w1 + B2 (w2 + ...)), for independent Bk ~ Beta(a[k], b[k])."""
    area = np.cumprod(a / (a + b))
    kept = np.count_nonzero(area > 1e-50)  # a long run of tiny risk sets would underflow
    a, b, area = a[:kept], b[:kept], _tail_sums(area[:kept] * widths[1 : kept + 1])
    # Each factor over its mean has this variance and third cumulant.
    spread = b / (a * (a + b + 1))
    skew = 2 * spread * (b - a) / (a * (a + b + 2))

    variances = _product_before(1 + spread) * spread * area**2
    later = (_tail_sums(variances) - variances) / np.cumprod(1 + spread)
    thirds = area * (skew * area**2 + 3 * (2 * spread + skew) * later)
    third = (_product_before(1 + 3 * spread + skew) * thirds).sum()
    return widths[0] + area[:1].sum(), variances.sum(), third


def _tail_sums(terms: Floats) -> Floats:
    return terms[::-1].cumsum()[::-1]


def _product_before(factors: Floats) -> Floats:
    return factors.cumprod() / factors


def _skewed_quantile(
    mean: float, variance: float, third: float, alpha: float, upper: bool
) -> float:
    """The point that leaves `alpha` in one tail of a distribution with these cumulants.

    The long tail is a shifted gamma's. That has too abrupt a short tail where one outlier causes
    the skewness, so the short tail is that of a normal plus one exponential, the outlier's weight.
    """
    if variance < 1e-200:
        return mean
    sign, deviation = 1 if upper else -1, math.sqrt(variance)
    skewness = sign * third / deviation**3
    z = -special.ndtri(alpha)
    if skewness > 1e-4:
        z = (special.gammainccinv(4 / skewness**2, alpha) - 4 / skewness**2) * skewness / 2
    elif skewness < -1e-4:
        outlier = min((-skewness / 2) ** (1 / 3), 0.999)
        z = outlier - crossing(
            partial(_normal_plus_exponential, outlier), alpha, -z, 0.5, (-40, 40)
        )
    return float(mean + sign * z * deviation)


def _normal_plus_exponential(mean: float, x: float) -> float:
    """The distribution function of the sum, whose variance is one."""
    spread = math.sqrt(1 - mean**2)
    ratio, z = spread / mean, x / spread
    return special.ndtr(z) - math.exp(ratio * (ratio / 2 - z) + special.log_ndtr(z - ratio))
