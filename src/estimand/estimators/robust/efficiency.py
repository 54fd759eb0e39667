"""The large-sample efficiency of Huber's location."""

import math
from numbers import Real
from typing import Any

from estimand.core.errors import InputError, check_number
from estimand.core.keywords import checks_keywords
from estimand.numerics.roots import crossing


@checks_keywords
def huber_efficiency(k: float, distribution: Any = None) -> float:
    """The mean's large-sample variance over that of Huber's location.

    Args:
        k: In the distribution's units; 0 is the median.
        distribution: Symmetric and continuous, from `scipy.stats`; standard normal by default.
    """
    if not isinstance(k, Real) or k not in (0, math.inf):
        k = check_number("k", k, 0)
    if distribution is None:
        if k < 1e-150 or k > 40:
            return 2 / math.pi if k < 1 else 1.0
        return math.erf(k / math.sqrt(2)) ** 2 / normal_squares(k)
    from scipy.integrate import quad

    try:
        quantile = getattr(distribution, "ppf", None) or distribution.icdf
        low, inner, centre, outer, high = quantile([0.01, 0.25, 0.5, 0.75, 0.99])
        variance = float((getattr(distribution, "var", None) or distribution.variance)())
        density, unit = float(distribution.pdf(centre)), float(outer - centre)
    except (AttributeError, TypeError):
        raise InputError("give a continuous scipy.stats distribution with its parameters") from None
    if not abs(low + high - 2 * centre) + abs(inner + outer - 2 * centre) < 1e-6 * unit:
        raise InputError("the distribution must be symmetric, or the two estimate different things")
    variance = math.inf if math.isnan(variance) else variance
    if k == math.inf or k < 1e-8 * unit:
        return 1.0 if k == math.inf else 4 * variance * density**2

    def tail(log_distance: float) -> float:  # E min(r^2, k^2) is the integral of 2 r P(|R| > r)
        distance = math.exp(log_distance)
        return float(4 * distance**2 * distribution.cdf(centre - distance * unit))

    top = math.log(min(k / unit, 1e100))
    squares = quad(tail, min(top, 0) - 25, top, points=[min(top, 0) - 1], limit=200)[0] * unit**2
    return float(variance * (1 - 2 * distribution.cdf(centre - k)) ** 2 / squares)


@checks_keywords
def huber_constant(efficiency: float = 0.95) -> float:
    """The `c` at which Huber's location has this efficiency for normal data."""
    efficiency = check_number("the efficiency", efficiency, 2 / math.pi, 1)
    return crossing(huber_efficiency, efficiency, 1.0, 0.5, (0, 41), 1e-15)


def normal_squares(k: float) -> float:
    """E min(Z^2, k^2)."""
    from scipy.special import chdtr, chdtrc

    return float(chdtr(3, k * k) + k * k * chdtrc(1, k * k))
