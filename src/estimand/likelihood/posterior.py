"""The posterior of one family's parameters, with or without covariates.

The prior is flat in the natural parameters, within the solver's bounds. For a location and a log
scale, posterior limits are then exact confidence limits, given complete or type II censored data.
A shape whose likelihood levels off has the normal prior that its `Parameter` states, and the
coefficients of covariates have Jeffreys' prior. `priors.py` has the terms that keep it proper.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from estimand.core.errors import NoEstimateError
from estimand.data.sample import Floats
from estimand.families.contract import DENSITY, LOWER, UPPER
from estimand.families.family import Parameter
from estimand.jit.jets import slope_at
from estimand.likelihood import priors
from estimand.likelihood.covariates.fit import CovariateFit
from estimand.likelihood.covariates.jeffreys import Jeffreys
from estimand.likelihood.covariates.sampling import draw_points
from estimand.likelihood.covariates.units import Units
from estimand.likelihood.model import Fitted
from estimand.numerics.particles import StudentT, draw_particles
from estimand.targets.constraint import PARAMETER, Constraint

_NO_BOUND = 1e7  # the solver's guards against overflow lie beyond this
_WIDEST = 3.0  # the first guess at the spread of a coordinate that the likelihood leaves free


def draw_parameters(
    fitted: Fitted, units: Units, draws: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """The fit's points, a row a draw, and their effective sample size as a share of the draws.

    `units` are the rows that were fitted, with any covariates.
    """
    posterior = _Posterior(fitted, units)
    places, efficiency = np.empty((draws, 0)), 1.0
    try:
        if len(units.columns):
            places, efficiency = draw_points(
                posterior.log_density, *posterior.guess(), units, draws, rng
            )
        elif posterior.free.size:
            places, efficiency = draw_particles(
                posterior.log_density, posterior.guess(), draws, rng
            )
    except NoEstimateError as error:
        raise NoEstimateError(f"no posterior under {fitted.model.name}: {error}") from None
    return posterior.points(places)[0], efficiency


@dataclass(frozen=True)
class _Posterior:
    """A *place* has the free coordinates on the whole line: as they are, as the log of their
    distance from one bound, or as a logit between two."""

    fitted: Fitted
    units: Units

    @cached_property
    def _limits(self) -> Floats:
        """The solver's lower and upper bound on each coordinate. Coefficients have none."""
        limits = np.full((2, self.fitted.point.size), [[-np.inf], [np.inf]])
        size, record = self.fitted.size, self.fitted.record[0]
        limits[:, :size] = record["lower"][:size], record["upper"][:size]
        limits[:, (limits[0] < -_NO_BOUND) & (limits[1] > _NO_BOUND)] = [[-np.inf], [np.inf]]
        return limits

    @cached_property
    def free(self) -> np.ndarray:
        return np.flatnonzero(self._limits[0] < self._limits[1])

    @cached_property
    def _bounds(self) -> list[tuple[float, float]]:
        """Those that a place is kept within by a transformation.

        A cured share has none, since that would bend the long ridge that early failures leave.
        """
        limits, family = self._limits.copy(), self.fitted.model.family
        if family.base:
            limits[:, family.parameters[-1].index] = -np.inf, np.inf
        return [(low, high) for low, high in limits[:, self.free].T.tolist()]

    @cached_property
    def _shapes(self) -> list[Parameter]:
        parameters = self.fitted.model.family.parameters
        return [p for p in parameters if p.prior_sd < math.inf and p.index in self.free]

    def points(self, places: Floats) -> tuple[Floats, Floats]:
        """The solver's coordinates, and the log slope of each free one."""
        points, log_slopes = np.tile(self.fitted.point, (len(places), 1)), np.zeros_like(places)
        for column, (low, high) in enumerate(self._bounds):
            value = u = places[:, column]
            if math.isfinite(high - low):
                value = low + (high - low) * special.expit(u)
                log_slopes[:, column] = math.log(high - low) + special.log_expit([u, -u]).sum(0)
            elif math.isfinite(low) or math.isfinite(high):
                log_slopes[:, column], gap = u, np.exp(np.minimum(u, 700))
                value = low + gap if math.isfinite(low) else high - gap
            points[:, self.free[column]] = value
        return points, log_slopes

    def log_density(self, places: Floats) -> Floats:
        points, log_slopes = self.points(places)
        # With covariates, these describe the distribution at their mean.
        thetas = np.ascontiguousarray(points[:, : self.fitted.size])
        with np.errstate(all="ignore"):
            logs = self.fitted.logliks(points) + log_slopes.sum(axis=1)
            logs += self._on_natural_parameters(thetas) + self._on_coefficients(points)
            logs += self._on_truncation(thetas) + self._on_spread(thetas) + self._on_excess(thetas)
        is_inside = (points == points.clip(*self._limits))[:, self.free].all(axis=1)
        return np.where(np.isfinite(logs) & is_inside, logs, -np.inf)

    def _on_natural_parameters(self, thetas: Floats) -> Floats:
        """The Jacobian that makes the prior flat in them, and the normal priors on shapes."""
        moving = self.free[self.free < self.fitted.size].tolist()
        jets = {index: self.fitted.jets(thetas, index) for index in moving}
        slopes = np.stack([jets[i][:, [slope_at(j) for j in moving]] for i in moving], axis=1)
        logs = np.linalg.slogdet(slopes)[1]
        if self.units.locations:  # the coefficients are in the units of the first coordinate
            logs += self.units.locations * np.log(np.abs(slopes[:, 0, 0]))
        for shape in self._shapes:
            logs -= 0.5 * (jets[shape.index][:, 0] / shape.prior_sd) ** 2
        return logs

    def _on_coefficients(self, points: Floats) -> Floats | float:
        fit = self.fitted
        if not isinstance(fit, CovariateFit):
            return 0.0

        def log_odds(points: Floats, y: Floats) -> Floats:
            thetas = fit.thetas(self._jeffreys.columns[:, 1:], points)
            above = fit.at_thetas(thetas, UPPER, y[:, None])[..., 0, 0]
            return np.log(-np.expm1(above)) - above

        return self._jeffreys.log_density(points, 1 + self.units.locations, log_odds)

    @cached_property
    def _jeffreys(self) -> Jeffreys:
        units = self.units
        lower, upper = (units.scaled(end, self._on_log) for end in (units.lower, units.upper))
        columns = np.column_stack((np.ones(lower.size), *units.columns))
        return Jeffreys.of(lower, upper, columns, units.weights)

    def _on_truncation(self, thetas: Floats) -> Floats | float:
        if (survivors := self._survivors) is None:
            return 0.0
        return survivors.units * self._log_of(UPPER, survivors.time, thetas)

    @cached_property
    def _survivors(self) -> priors.Survivors | None:
        units, positive = self.units, self.fitted.model.is_positive
        with np.errstate(divide="ignore"):
            rows = np.array((units.lower, units.upper, units.entry))
            lower, upper, entry = np.log(rows.clip(min=0.0)) if positive else rows
        if not (late := np.isfinite(entry)).any():
            return None
        survivors = priors.survivors_to_entry(lower, upper, entry, units.weights, positive)
        return survivors._replace(time=float(units.entry[late].min()))

    def _on_spread(self, thetas: Floats) -> Floats | float:
        """The spread, dy / d logit F, needs a prior only where too few events are left for it."""
        own = np.count_nonzero(self.free < self.fitted.size)
        if self._spare_events >= 1.5 or self.fitted.model.family.discrete or own < 2:
            return 0.0
        least, centre, most = self._extent
        below, above, density = (self._log_of(it, centre, thetas) for it in (LOWER, UPPER, DENSITY))
        log_spread, span = below + above - density, most - least
        if self._on_log:
            log_spread, span = log_spread - math.log(centre), math.log(most / least)
        return priors.log_wall(log_spread, priors.widest_scale(span, self._on_log))

    @cached_property
    def _spare_events(self) -> float:
        units = self.units
        closed = (units.lower > (0 if self._on_log else -np.inf)) & (units.upper < np.inf)
        return float(units.weights @ closed) - units.locations

    def _on_excess(self, thetas: Floats) -> Floats | float:
        if not self._has_background:
            return 0.0
        least, _, most = self._extent
        first, last = (
            self._excess.log_of(UPPER, np.full(len(thetas), end), thetas) for end in (least, most)
        )
        return priors.PRIOR_DEATHS * (first + np.log(-np.expm1(last - first)))

    @cached_property
    def _has_background(self) -> bool:
        return bool(np.any(self.units.background))

    @cached_property
    def _excess(self) -> Fitted:
        return self.fitted.excess

    @property
    def _on_log(self) -> bool:
        return self.fitted.model.family.on_log

    @cached_property
    def _extent(self) -> list[float]:
        """The least value, the centre of the events, and the greatest value."""
        ends = [float(self.fitted.rows.record[name][0]) for name in ("least", "centre", "most")]
        return np.exp(ends).tolist() if self._on_log else ends

    def _log_of(self, what: int, x: float, thetas: Floats) -> Floats:
        return self.fitted.log_of(what, np.full(len(thetas), x), thetas)

    def guess(self) -> StudentT:
        """The normal approximation at the maximum, drawn in from a bound or an unlikely shape."""
        start, natural = self.fitted, self.fitted.natural()[0]
        for shape in self._shapes:
            if abs(natural[shape.index]) > 2 * shape.prior_sd:
                level = math.copysign(2 * shape.prior_sd, natural[shape.index])
                nearer = self.fitted.constrain(Constraint(PARAMETER, float(shape.index), level))[1]
                start = nearer.settled() if nearer.loglik > -math.inf else start
        information = start.information[np.ix_(self.free, self.free)]
        information = np.nan_to_num(information, posinf=0.0, neginf=0.0)
        with np.errstate(divide="ignore"):
            errors = np.abs(information.diagonal()) ** -0.5
        centre = np.array(list(map(_place, start.point[self.free], errors, self._bounds)))
        slopes = np.exp(self.points(centre[None])[1][0])
        values, axes = np.linalg.eigh(information * np.outer(slopes, slopes))
        return StudentT(centre, axes / np.sqrt(np.abs(values) + _WIDEST**-2))


def _place(theta: float, error: float, bounds: tuple[float, float]) -> float:
    low, high = bounds
    margin = min(0.3 * error, 0.05 * (high - low), 0.3)
    above, below = (math.log(max(gap, margin)) for gap in (theta - low, high - theta))
    if math.isfinite(low):
        return above - below if math.isfinite(high) else above
    return below if math.isfinite(high) else theta
