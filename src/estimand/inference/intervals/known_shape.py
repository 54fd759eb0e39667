"""The bound that one-parameter candidates give when every unit is censored on the same side."""

import math

from estimand.inference.ensemble import Ensemble, Member
from estimand.inference.intervals.method import ByLimits
from estimand.likelihood.axis import Axis
from estimand.likelihood.model import Fitted
from estimand.targets import Quantile


class KnownShape(ByLimits):
    """The target where what was seen has just the error probability. For a Weibull: Weibayes."""

    interval = "bound"

    def refusal(self) -> str | None:
        if not has_known_shape(self.model.ensemble):
            return "the bound is for known shapes, and units that are all censored on one side"
        return None

    def value(self) -> float:
        return math.nan

    def limit(self, sign: int, alpha: float) -> float:
        model, target = self.model, self.target
        if sign * target.direction != model.ensemble.bounded_side or not target.is_monotone:
            return self._in_range(sign * math.inf)
        curves = map(model.curve_of, bounding_fits(model.ensemble, alpha))
        return sign * max(sign * float(target.value(curve)[0]) for curve in curves)


def has_known_shape(ensemble: Ensemble) -> bool:
    return bool(ensemble.bounded_side) and ensemble.known_shapes


def bounding_fits(ensemble: Ensemble, alpha: float) -> list[Fitted]:
    """For each candidate, the distribution under which what was seen has the probability alpha."""
    return [_bounding_fit(member, ensemble.bounded_side, alpha) for member in ensemble.members]


def _bounding_fit(member: Member, side: int, alpha: float) -> Fitted:
    axis = Axis.of(Quantile(0.5), [member.condensed])

    def with_median_at(place: float) -> Fitted:
        return member.condensed.constrain(axis.constraint(place))[1]

    def rising(place: float) -> float:
        return side * math.log(max(-with_median_at(place).loglik, 1e-300))

    return with_median_at(axis.find(rising, side * math.log(-math.log(alpha)), axis.scale.origin))
