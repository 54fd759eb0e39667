"""The coefficients' posterior when the errors may follow any smooth distribution."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from estimand.core.errors import NoEstimateError
from estimand.data.sample import Floats
from estimand.inference.covariates.smooth_density import Smooth, log_likelihoods
from estimand.likelihood.covariates.jeffreys import Jeffreys
from estimand.likelihood.covariates.sampling import draw_points
from estimand.likelihood.covariates.units import Units
from estimand.likelihood.priors import WALL_SD, survivors_to_entry, widest_scale
from estimand.numerics.newton import maximise

DEPARTURE = 0.35
"""The standard deviation of the log slope's Brownian motion about the logistic, over one logit."""


class Effects(NamedTuple):
    """On the scale y, at one point or with a row a draw."""

    centre: Floats
    """The error's value at the median event, at the mean of the columns."""
    log_scale: Floats
    location: Floats
    spread: Floats


class Drawn(NamedTuple):
    effects: Effects
    """The coefficients, and how far each draw of them moves the errors' centre and log scale."""
    worth: float
    """The share of an independent draw that each is."""
    best: Effects
    """The middle of the posterior, from which the moves start."""


@dataclass(frozen=True, eq=False)
class SmoothPosterior:
    """A point is as in `Smooth`, but with the standard normal steps of the log slopes at its end.

    `log_density` is flat in the coefficients of y and in the log scale.
    The draws add Jeffreys' prior.
    """

    units: Units
    model: Smooth
    origin: float
    unit: float
    """The model sees (y - origin) / unit."""
    largest_log_scale: float
    loadings: Floats
    """From the steps to the log slopes."""
    mode: Floats

    @classmethod
    def of(cls, units: Units, on_log: bool) -> Self:
        ends = np.array([units.scaled(end, on_log) for end in (units.lower, units.upper)])
        told = np.isfinite(ends).any(axis=0)
        units, ends = units.take(told), ends[:, told]
        places = np.where(np.isfinite(ends), ends, ends[::-1]).mean(axis=0)
        shares, columns = units.weights / units.weights.sum(), units.columns[: units.locations]
        origin = float(shares @ places)
        trend = columns @ (shares * (places - origin))
        unit = math.sqrt(shares @ (places - origin - trend @ columns) ** 2) or 1.0
        entry, weights, background, _ = units.given(on_log)
        background = background * np.where(ends[0] == ends[1], unit, 1.0)
        rows = np.column_stack(
            (*((end - origin) / unit for end in (*ends, entry)), weights, background)
        )
        # The prior's survivors cancel their share of each unit's entry.
        late, entry_share = np.isfinite(entry), 1.0
        if late.any():
            survivors = survivors_to_entry(entry[late], weights[late], weights.sum()).units
            entry_share = float(weights[late].sum() / (weights[late].sum() + survivors))
        every_column = np.column_stack((np.ones(places.size), *units.columns))
        model = Smooth(rows, every_column, 1 + units.locations, 0, 1.0, 0.0, entry_share)
        start = np.concatenate(([0.0], trend / unit, np.zeros(units.spreads + 1)))
        largest = math.log(widest_scale(np.ptp(places), on_log) / unit)
        logistic = cls(units, model, origin, unit, largest, np.zeros((3, 0)), start)
        return logistic._at_its_mode()._with_knots((places - origin) / unit)._at_its_mode()

    def _with_knots(self, places: Floats) -> Self:
        """From the logistic's fit: evenly over the events, and on to the units beyond them."""
        model, mode, located = self.model, self.mode.copy(), self.model.located
        u = math.exp(mode[-1]) * places - model.columns[:, :located] @ mode[:located]
        u *= np.exp(-model.columns[:, located:] @ mode[located:-1])
        seen = np.isfinite(model.rows[:, :2]).all(axis=1)
        seen |= seen.sum() < 2

        def quantiles(rows: np.ndarray, *shares: float) -> Floats:
            return np.quantile(u[rows], shares, weights=model.rows[rows, 3], method="inverted_cdf")

        low, middle, high = quantiles(seen, 0.02, 0.5, 0.98)
        outer = quantiles(seen | ~seen, 0.1, 0.9).clip(low - 4, high + 4)
        low, high = min(low, outer[0], middle - 1), max(high, outer[1], middle + 1)
        step = (high - low) / min(max(1.3 * self.units.events ** (1 / 3), 2), 14)
        below, above = (math.ceil(reach / step - 0.2) for reach in (middle - low, high - middle))
        cells = max(below + above, 1)
        loadings = DEPARTURE * math.sqrt(step) * np.tri(cells, cells - 1, -1)
        cell = np.floor((u[seen] - middle) / step + below).clip(0, cells - 1).astype(int)
        loadings -= np.average(loadings[cell], 0, model.rows[seen, 3])  # the scale is the events'
        mode[0] += middle
        return replace(
            self,
            model=model._replace(origin=below, step=float(step), logit=float(middle)),
            loadings=loadings[[0, *range(cells), -1]],
            mode=np.append(mode, np.zeros(cells - 1)),
        )

    def _at_its_mode(self) -> Self:
        with np.errstate(all="ignore"):
            point, found = maximise(partial(_Point, self), _Point(self, self.mode), tolerance=1e-4)
        if not found:
            raise NoEstimateError(
                "no estimate: the flexible curve found no best coefficients; the strategy average "
                "does not need it"
            )
        return replace(self, mode=point.coef)

    def log_density(self, points: Floats, gradients: Floats | None = None) -> Floats:
        width = self.model.columns.shape[1]
        steps, log_precision = points[:, width + 1 :], points[:, width]
        whole = np.hstack((points[:, : width + 1], steps @ self.loadings.T))
        values = np.empty(len(points))
        slopes = np.zeros((len(points), 0 if gradients is None else whole.shape[1]))
        log_likelihoods(self.model, whole, values, slopes)
        beyond = np.maximum(-log_precision - self.largest_log_scale, 0) / WALL_SD
        values -= self.model.located * log_precision + (beyond**2 + (steps**2).sum(axis=1)) / 2
        if gradients is not None:
            gradients[:] = np.hstack(
                (slopes[:, : width + 1], slopes[:, width + 1 :] @ self.loadings - steps)
            )
            gradients[:, width] += beyond / WALL_SD - self.model.located
        return np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)

    def effects(self, points: Floats) -> Effects:
        located, width = self.model.located, self.model.columns.shape[1]
        scale = self.unit * np.exp(-points[..., width])
        coefs = points[..., :located] * scale[..., None]
        spread = points[..., located:width]
        return Effects(self.origin + coefs[..., 0], np.log(scale), coefs[..., 1:], spread)

    @cached_property
    def _factor(self) -> Floats:
        values, axes = np.linalg.eigh(_Point(self, self.mode).curvature())
        return axes / np.sqrt(values)

    @cached_property
    def _jeffreys(self) -> Jeffreys:
        rows, columns = self.model.rows, self.model.columns
        return Jeffreys.of(rows[:, 0], rows[:, 1], columns, rows[:, 3])

    def _points(self, draws: int, rng: np.random.Generator) -> tuple[Floats, float]:
        located, width = self.model.located, self.model.columns.shape[1]

        def log_odds(points: Floats, y: Floats) -> Floats:
            """As if the errors were logistic, with one spread."""
            location = points[:, :located] @ self._jeffreys.columns[:, :located].T
            return self.model.logit + np.exp(points[:, [width]]) * y - location

        def with_prior(points: Floats) -> Floats:
            logs = self.log_density(points) + self._jeffreys.log_density(points, located, log_odds)
            return np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf)

        return draw_points(with_prior, self.mode, self._factor, self.units, draws, rng)

    def _given(self, point: Floats) -> Self:
        """The posterior of the errors alone, with the coefficients held at those of a point."""
        model, located, width = self.model, self.model.located, self.model.columns.shape[1]
        coefs = point[:located] * math.exp(-point[width])
        fitted = (model.columns[:, :located] @ coefs)[:, None]
        stretch = np.exp(model.columns[:, located:] @ point[located:width])
        rows = model.rows.copy()
        rows[:, :3] = coefs[0] + (rows[:, :3] - fitted) / stretch[:, None]
        rows[:, 4] *= np.where(rows[:, 0] == rows[:, 1], stretch, 1.0)
        return replace(
            self,
            units=replace(self.units, columns=self.units.columns[:0], spreads=0),
            model=model._replace(rows=rows, columns=np.ones((len(rows), 1)), located=1),
            mode=np.append(point[0], point[width:]),
        )._at_its_mode()

    def draw(self, draws: int, rng: np.random.Generator) -> Drawn:
        points, worth = self._points(draws, rng)
        located, width = self.model.located, self.model.columns.shape[1]
        # At the mode, many coefficients and a peaked density would together overfit the errors.
        middle = points.mean(axis=0)
        middle[width] = math.log(np.exp(points[:, width]).mean())
        drawn, best, held = self.effects(points), self.effects(middle), self._given(middle)
        usual = held.effects(held._points(max(draws // 4, 500), rng)[0])

        # For normal errors, the mean moves given the coefficients have exactly this form.
        scale = math.exp(best.log_scale)
        shifts, tilts = (drawn.location - best.location) / scale, drawn.spread - best.spread
        steps = shifts * np.exp(best.log_scale - drawn.log_scale)[:, None]
        distance = np.einsum("ij,ij->i", shifts @ np.linalg.pinv(steps.T @ steps / draws), shifts)
        growth = np.sqrt(1 + distance / max(self.units.events - located, 1))
        tilts = np.column_stack((tilts, (tilts**2).sum(axis=1)))
        by_centre = np.column_stack((shifts, growth, tilts * growth[:, None]))
        by_scale = np.column_stack((shifts / growth[:, None], np.log(growth), tilts))
        moves = drawn._replace(
            centre=_explained(by_centre, drawn.centre, 1 / growth) - _trimmed_mean(usual.centre),
            log_scale=_explained(by_scale, drawn.log_scale, growth**0) - usual.log_scale.mean(),
        )
        return Drawn(moves, worth, best)


def _trimmed_mean(values: Floats) -> float:
    """With very few events, the mean itself need not exist."""
    return float(np.clip(values, *np.quantile(values, [0.005, 0.995])).mean())


def _explained(features: Floats, values: Floats, roots: Floats) -> Floats:
    """The fitted values of weighted least squares."""
    features = np.column_stack((np.ones(roots.size), features))
    weighted = features * roots[:, None]
    return features @ np.linalg.lstsq(weighted.T @ weighted, (roots * values) @ weighted)[0]


class _Point:
    reuse_below: float | None = 1.0
    unit = 1.0

    def __init__(self, posterior: SmoothPosterior, coef: Floats) -> None:
        self.posterior, self.coef, gradients = posterior, coef, np.empty((1, coef.size))
        self.value, self.gradient = (
            float(posterior.log_density(coef[None], gradients)[0]),
            gradients[0],
        )

    def curvature(self) -> Floats:
        """By differences of the gradient. Away from a mode, curvature counts by its size alone."""
        gradients = np.empty((self.coef.size, self.coef.size))
        self.posterior.log_density(self.coef + 1e-6 * np.eye(self.coef.size), gradients)
        change = np.nan_to_num(self.gradient - gradients) / 1e-6
        values, axes = np.linalg.eigh((change + change.T) / 2)
        return (axes * np.maximum(np.abs(values), 0.01)) @ axes.T
