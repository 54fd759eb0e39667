"""The intervals of `average` and `select` that hold the target at trial values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import special

from estimand.core.notes import Note
from estimand.core.parallel import Progress, silent
from estimand.data.sample import Floats
from estimand.inference.calibration.calibration import Calibration, cheap_draws
from estimand.inference.calibration.inversion import Limit, calibrated_limit
from estimand.inference.ensemble import Ensemble, Member, convergence_note
from estimand.inference.intervals.method import Bound, Method
from estimand.inference.options import SIGNS
from estimand.likelihood.axis import Axis
from estimand.likelihood.background import BackgroundRows
from estimand.likelihood.limits import normal_critical, profile_place
from estimand.targets import Cdf, Survival, Target

ENVELOPE_EVENTS = 200
"""From this many events on, the envelope holds its level without a simulation."""

_BAND_LOG_ODDS = np.array([-12, -9, -6, -4, -2, 0, 2, 4, 6, 9, 12])
"""A band is calibrated where the fitted distribution function has these log odds."""
_BAND_TAIL_DRAWS = 20  # in the tail at each of them, which fixes a level to about 0.1
_OPEN_LEVEL = 8.0  # a normal score that stands for an open limit, when levels are interpolated


class OnProfile(Method, ABC):
    """Its limits are places on the target's axis, which rise as the distribution moves right."""

    def refusal(self) -> str | None:
        if not self.target.has_constraint:
            return f"{self.target} has no profile likelihood, which this interval needs"
        return self.model.why_no_profile

    @property
    def ensemble(self) -> Ensemble:
        return self.model.fitted_ensemble

    @cached_property
    def axis(self) -> Axis:
        return self.ensemble.axis(self.target)

    @property
    def members(self) -> list[Member]:
        """The candidates that the limits rest on."""
        return self.ensemble.plausible

    @abstractmethod
    def place(self, along: int) -> float:
        """The limit toward the left (-1) or the right (1) of the axis."""

    def value(self) -> float:
        return self._fitted_value()

    def bound(self, sign: int, progress: Progress = silent) -> Bound:
        along = sign * self.target.direction
        if along > 0 and (population := self.model.population(self.strategy)):
            rows, critical = self.members[0].fitted.rows, normal_critical(self.alpha)
            assert isinstance(rows, BackgroundRows)
            # If the data allow no excess, the profile stays high until it ends at the life table.
            if any(m.fitted.loglik - rows.loglik_alone < critical**2 / 2 for m in self.members):
                return Bound(float(self.target.value(population)[0]))
        return self._bound_at(self.place(along), sign)

    def _bound_at(self, place: float, sign: int, unconverged: float = 0.0) -> Bound:
        return Bound(
            self.axis.value(place),
            opened_by=self._opened_by(place, sign * self.target.direction),
            note=convergence_note(self.ensemble, self.axis, place, sign, unconverged),
        )

    def _opened_by(self, place: float, along: int) -> str | None:
        if place != self.axis.ends[along > 0]:
            return None
        constraint = self.axis.constraint(place)

        def tail_area(member: Member) -> float:
            root = along * member.condensed.constrain(constraint)[0]
            return member.weight * math.erfc(root / math.sqrt(2))

        culprit = max(self.ensemble.usable, key=tail_area)
        return culprit.candidate.model.name if tail_area(culprit) else None

    def _place_tested(self, value: float, sign: int) -> float:
        """A count is too high if the one below it already has enough probability."""
        if self.axis.whole:
            value = math.ceil(value) - 1 if sign > 0 else math.floor(value)
        place = self.axis.inside(value)
        self.ensemble.require_convergence(self.axis.constraint(place), f"test of {value:g}")
        return place


class Envelope(OnProfile):
    """The outermost of the plausible candidates' profile-likelihood limits."""

    interval = "envelope"

    def refusal(self) -> str | None:
        if self.model.events < ENVELOPE_EVENTS and not self.model.sample.background:
            return f"the envelope needs {ENVELOPE_EVENTS} events"
        return super().refusal()

    def place(self, along: int) -> float:
        root = along * normal_critical(self.alpha)
        return along * max(
            along * profile_place(m.condensed, self.axis, root) for m in self.members
        )

    def p_value(self, value: float, sign: int) -> float:
        constraint = self.axis.constraint(self._place_tested(value, sign))
        along = sign * self.target.direction
        least = min(along * member.condensed.constrain(constraint)[0] for member in self.members)
        return 0.5 * math.erfc(least / math.sqrt(2))

    def notes(self) -> Iterator[Note]:
        if self.model.sample.background:
            yield Note(
                "envelope",
                "With background mortality, the interval spans the profile intervals of the "
                "plausible candidates, and is not calibrated by simulation.",
            )
        elif len(self.ensemble.members) > 1:
            yield Note(
                "envelope",
                f"With {ENVELOPE_EVENTS} or more events, the interval spans the profile intervals "
                "of all plausible candidates, and needs no simulation.",
            )


class Calibrated(OnProfile):
    """It inverts the test of the averaged tail area, calibrated by simulation."""

    interval, simulates = "calibrated", True

    def refusal(self) -> str | None:
        if reason := super().refusal():
            return reason
        if self.model.events >= ENVELOPE_EVENTS or self.model.simulation is None:
            return "the calibration is for few events, in units that can be simulated"
        return None

    def _calibration(self, draws: int) -> Calibration:
        return Calibration(self.model.simulation, self.axis, draws, self.model.options.threads)

    def _limit(self, along: int, draws: int, progress: Progress = silent) -> Limit:
        if (key := (self.target, along, draws)) not in self.model.bounds:
            limit = calibrated_limit(self._calibration(draws), along, self.alpha, progress)
            self.model.bounds[key] = limit
        return self.model.bounds[key]

    def place(self, along: int) -> float:
        return self._limit(along, self.draws).place

    def bound(self, sign: int, progress: Progress = silent) -> Bound:
        along, axis, error = sign * self.target.direction, self.axis, 0.0
        place, critical = self._limit(along, self.draws, progress)
        if axis.ends[0] < place < axis.ends[1]:
            near, far = (
                axis.value(self.ensemble.place_at(axis, along * level, place))
                for level in (critical.low, critical.high)
            )
            error = abs(far - near) / 2
        bound = self._bound_at(place, sign, critical.unconverged)
        return bound._replace(error=error, left_out=critical.left_out)

    def p_value(self, value: float, sign: int) -> float:
        place, along = self._place_tested(value, sign), sign * self.target.direction
        return self._calibration(self.draws).p_value(place, along)

    def rejects(self, value: float, sign: int) -> bool:
        place, along = self._place_tested(value, sign), sign * self.target.direction
        return self._calibration(cheap_draws(self.alpha)).rejects(place, along, self.alpha)

    def cdf_band(self, x: Floats, asked: Sequence[Target]) -> Floats:
        """Calibrate at a few points, and interpolate the critical level between them."""
        curve = self.model.fitted_curve("average")

        def log_odds(points: Floats) -> Floats:
            return np.log(np.expm1(curve.cumulative_hazard(points).clip(1e-8, 18)))

        odds, limits = log_odds(x), [np.array([self.about(Cdf(it)).value() for it in x.tolist()])]
        wanted = _BAND_LOG_ODDS[(odds[0] <= _BAND_LOG_ODDS) & (odds[-1] >= _BAND_LOG_ODDS)]
        knots = curve.quantile(special.expit(wanted))[0] if wanted.size else x[[x.size // 2]]
        draws = min(self.draws, math.ceil(_BAND_TAIL_DRAWS / self.alpha) - 1)
        for along in (1, -1):
            levels = {
                knot: self.about(Survival(knot))._limit(along, draws).critical.level
                for knot in knots.tolist()
            }
            levels |= dict(self._levels_of(asked, along))
            points, known = np.transpose(sorted(levels.items()))
            between = np.interp(odds, log_odds(points), np.minimum(known, _OPEN_LEVEL))
            axes = (self.about(Survival(point)).axis for point in x.tolist())
            places = list(map(self.ensemble.place_at, axes, along * between))
            limits.append(special.expit(np.negative(places)))
        return np.array(limits)

    def _levels_of(self, asked: Sequence[Target], along: int) -> Iterator[tuple[float, float]]:
        """The points at which these targets' limits lie on the band, with their levels."""
        for method in map(self.about, asked):
            target, side = method.target, SIGNS[self.model.options.side]
            if target.on_curve(0.5) and along * target.direction in side and not method.axis.whole:
                place = method.place(along)
                if place not in method.axis.ends:
                    constraint = method.axis.constraint(place)
                    yield constraint.point, along * self.ensemble.score(constraint)
