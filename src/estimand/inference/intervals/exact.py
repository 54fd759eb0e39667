"""Exact limits of a quantile or a probability, for complete normal or lognormal data."""

import math

from scipy import special

from estimand.inference.intervals.method import ByLimits
from estimand.numerics.roots import crossing

_MOST_UNITS = 10**6  # the noncentral t is slow beyond, where profile limits are as good
_FAR = 38.0  # a normal tail underflows


class NoncentralT(ByLimits):
    """With x the quantile at the normal score z, sqrt(n) (x - mean) / s is t with centre z sqrt(n).

    Solved for x, that gives a tolerance limit; solved for z, a limit of a probability.
    """

    interval = "exact"

    def refusal(self) -> str | None:
        model, (member, *others) = self.model, self.model.ensemble.members
        family, data = member.candidate.model.family, model.nonparametric
        if others or member.candidate.model.fixed or family.name not in ("normal", "lognormal"):
            return "the exact limits are for the normal or the lognormal alone"
        if model.why_no_profile or data is None or member.status != "ok":
            return "the exact limits are for the fit to one sample"
        rows = data.sample
        is_truncated = (rows.entry > (0 if family.on_log else -math.inf)).any()
        if is_truncated or rows.background or rows.is_weighted or not rows.exact.all():
            return "the exact limits are for complete data"
        if self.target.on_curve(0.5) is None or rows.n > _MOST_UNITS:
            return f"the exact limits are for a quantile or probability of {_MOST_UNITS:,} values"
        return None

    def value(self) -> float:
        return self._fitted_value()

    def limit(self, sign: int, alpha: float) -> float:
        fitted, n = self.model.ensemble.best.fitted, self.model.sample.n
        on_log, target = fitted.model.family.on_log, self.target
        mean, above = (fitted.quantile(p) for p in (0.5, float(special.ndtr(1))))
        mean, above = (math.log(mean), math.log(above)) if on_log else (mean, above)
        spread = (above - mean) * math.sqrt(n / (n - 1))
        step, side = 1 / math.sqrt(n), sign * target.direction

        def score(factor: float, z: float) -> float:
            """It rises with the factor, and is worked out in the small tail."""
            t, centre = -side * factor / step, -side * z / step
            tail = float(special.nctdtr(n - 1, centre, t))
            tail = float(t > centre) if math.isnan(tail) else tail
            return -side * min(max(float(special.ndtri(tail)), -_FAR), _FAR)

        level = -side * float(special.ndtri(alpha))
        if target.quantile_share is not None:
            z = float(special.ndtri(target.quantile_share))
            y = mean + spread * crossing(lambda k: score(k, z), level, z, step, (-1e15, 1e15))
            return (math.exp(y) if y < 700 else math.inf) if on_log else y
        assert target.point is not None
        factor = ((math.log(target.point) if on_log else target.point) - mean) / spread
        start = min(max(factor, 1 - _FAR), _FAR - 1)
        z = crossing(lambda z: -score(factor, z), -level, start, step, (-_FAR, _FAR))
        return float(special.ndtr(-target.direction * z))
