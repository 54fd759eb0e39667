"""Profile and Wald limits for one family, which take that family as given."""

import math
from statistics import NormalDist

from estimand.core.errors import check_choice, check_number
from estimand.families.family import Parameter
from estimand.likelihood.axis import Axis
from estimand.likelihood.curves import value_under
from estimand.likelihood.model import Fitted
from estimand.numerics.roots import crossing
from estimand.targets.constraint import PARAMETER, Constraint

SIDES = ("both", "lower", "upper")


def tail_error(level: float, side: str) -> float:
    """The rate at which each stated limit may miss."""
    miss = 1 - check_number("the level (0.95 for 95%)", level, 0.5 if side != "both" else 0, 1)
    return miss / 2 if check_choice("side", side, SIDES) == "both" else miss


def normal_critical(alpha: float) -> float:
    return -NormalDist().inv_cdf(alpha)


def profile_place(fitted: Fitted, axis: Axis, root: float) -> float:
    """The place where the signed root of the profile likelihood ratio is `root`."""
    start = axis.inside(value_under(fitted, axis.target))
    return axis.find(lambda place: fitted.constrain(axis.constraint(place))[0], root, start)


def profile_limits(fitted: Fitted, axis: Axis, z: float) -> tuple[float, float]:
    """The target's lower and upper limit. NaN stands for one whose fit did not converge."""

    def checked_place(root: float) -> float:
        place = profile_place(fitted, axis, root)
        closed = place not in axis.ends
        return (
            math.nan
            if closed and fitted.constrain(axis.constraint(place))[1].unconverged
            else place
        )

    return axis.limits(checked_place(-z), checked_place(z))


def wald_limits(fitted: Fitted, axis: Axis, z: float) -> tuple[float, float]:
    return axis.limits(wald_place(fitted, axis, -z), wald_place(fitted, axis, z))


def wald_place(fitted: Fitted, axis: Axis, z: float) -> float:
    """`z` standard errors from the estimate: on the log scale if positive, log odds for a share."""
    value = value_under(fitted, axis.target)
    place = axis.place(value)
    if axis.whole:  # invert the limits for the distribution function
        return axis.find(
            lambda at: _studentised(fitted, axis.constraint(at)), z, axis.inside(value)
        )
    if not axis.ends[0] < place < axis.ends[1]:
        return axis.ends[z > 0]
    # The constraint's excess falls as the place rises, and its slope converts the standard error.
    shift = 1e-4 * axis.step
    below, above = (fitted.variance(axis.constraint(place + sign * shift))[0] for sign in (-1, 1))
    error = math.sqrt(fitted.variance(axis.constraint(place))[1]) * 2 * shift / (below - above)
    return axis.scale.wald_place(place, z * error)


def _studentised(fitted: Fitted, constraint: Constraint) -> float:
    above, variance = fitted.variance(constraint)
    return -above / math.sqrt(variance) if math.isfinite(above) and variance > 0 else -above


def parameter_limit(fitted: Fitted, parameter: Parameter, root: float) -> float:
    """The profile limit of a parameter, or the end of its range if the data allow that.

    It is NaN if the fit there did not converge.
    """
    values, covariance = fitted.natural()
    index, estimate = parameter.index, float(values[parameter.index])
    error = math.sqrt(covariance[index, index]) or 0.1
    root *= -1 if parameter.power < 0 else 1

    def fixed_at(value: float) -> tuple[float, Fitted]:
        return fitted.constrain(Constraint(PARAMETER, float(index), value))

    ends = estimate - 1e4 * error, estimate + 1e4 * error
    limit = crossing(lambda value: fixed_at(value)[0], root, estimate, error, ends)
    reached, constrained = fixed_at(limit)
    least = float(fitted.rows.table[1].min())
    if parameter.name == "threshold" and limit > least - 1e-4 * fitted.record["spread"][0]:
        return least  # where the likelihood rises again
    theta, lower = (constrained.record[name][0, 2] for name in ("theta", "lower"))
    receded = fitted.model.family.estimates_threshold and theta < lower + 1 < 0
    if constrained.unconverged and limit not in ends and not receded:
        return math.nan
    if abs(reached - root) > 1e-3 or receded:  # a bound came first
        if math.isfinite(parameter.below):
            return min(max(limit, parameter.above), parameter.below)
        limit = math.copysign(math.inf, root)
    return float(parameter.public(limit))
