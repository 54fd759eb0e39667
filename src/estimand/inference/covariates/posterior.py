"""The joint posterior of the flexible curve and of the covariates' effects on it.

The baseline has the prior of one sample's curve, with its candidates, plateaus and far tails. Small
samples are drawn under the exact likelihood. Large ones take its quadratic expansion, so that the
cost is linear in the rows.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import special

from estimand.data.background import Background
from estimand.data.recording import Recording
from estimand.data.sample import Floats
from estimand.inference.covariates.effects import Effects
from estimand.inference.covariates.features import Features
from estimand.inference.covariates.mode import Mode
from estimand.inference.covariates.points import Points, Rows
from estimand.inference.covariates.term import Expansion
from estimand.inference.flexible.density import Term
from estimand.inference.flexible.pieces import Pieces
from estimand.inference.flexible.pilot import Pilot
from estimand.inference.flexible.posterior import Drawing, Posterior
from estimand.inference.flexible.prior import Departure
from estimand.likelihood.covariates.fit import QUANTILE, CovariateFit
from estimand.likelihood.covariates.layout import Layout
from estimand.likelihood.model import ParametricModel
from estimand.likelihood.priors import PRIOR_DEATHS, survivors_to_entry

_MOST_ROWS = 2000  # of each kind, in a pilot fit or under the exact likelihood
_FEW_EVENTS = 100  # beside so few, a sample of the censored rows loses almost nothing
_MANY_EVENTS = 1000  # with more, the log-likelihood is nearly quadratic, and dear
_MOST_PIECES = 16
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Regression:
    """The units, with what `Posterior` asks of one sample's observations."""

    layout: Layout
    recording: Recording

    @property
    def background(self) -> Background | None:
        return self.layout.design.sample.background

    @property
    def events(self) -> float:
        return self.layout.units.events

    @property
    def may_fail_at_one_point(self) -> bool:
        """Whether those who fail may all do so at once, or the formula pass through them."""
        return bool(self.background) or self.events <= 2 * (len(self.layout.units.columns) + 1)

    def tempered(self, share: float) -> Self:
        return replace(self, layout=self.layout.tempered(share))

    @cached_property
    def features(self) -> Features:
        (median, scale, shifts), units = self.logistic_fit, self.layout.units
        lower, upper, _ = self.recording.bounds(self.layout.design.sample)
        ends = (np.array((lower, upper)) - median - shifts @ units.columns[: shifts.size]) / scale
        of_location = special.expit(ends).sum(axis=0) - 1
        # An interval counts as its middle, which is near enough to rank the columns.
        is_known = np.isfinite(ends)
        places = np.where(is_known, ends, 0.0).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
        of_scale = places * of_location - is_known.all(axis=0)
        return Features.of(self.layout, shifts / scale, np.array((of_location, of_scale)))

    @cached_property
    def rows(self) -> Rows:
        lower, upper, entry = self.recording.bounds(self.layout.design.sample)
        weights, chances = self.layout.units.weights, np.zeros(lower.size)
        if self.background:
            start, end = self.recording.unscaled(lower), self.recording.unscaled(upper)
            chances = self.background.chances(start, end) * np.where(lower == upper, end, 1.0)
        features = self.features(self.layout.units.columns.T)
        rows = Rows(lower, upper, weights, chances, features, np.arange(lower.size))
        parts = [rows.take(np.isfinite(lower) | np.isfinite(upper))]
        if (late := np.isfinite(entry)).any():
            # The prior's survivors cancel their share of each unit's entry.
            on_log = self.recording.origin is not None
            survivors = survivors_to_entry(lower, upper, entry, weights, on_log).units
            kept = weights * weights[late].sum() / (weights[late].sum() + survivors)
            entries = rows._replace(lower=entry, upper=np.full(entry.size, np.inf), weights=-kept)
            parts.append(entries.take(late))
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def logistic_fit(self) -> tuple[float, float, Floats]:
        """The median and the scale of logistic errors, and the coefficients of a pure shift."""
        units = self.layout.units.without_spread()
        name = "logistic" if self.recording.origin is None else "loglogistic"
        fit = CovariateFit.of(ParametricModel.of(name), units)
        conditions = np.eye(1 + units.locations, units.locations, -1)
        medians, above = fit.at_thetas(fit.thetas(conditions), QUANTILE, np.logaddexp(0, [0, 1])).T
        return float(medians[0]), float(above[0] - medians[0]), medians[1:] - medians[0]

    def pieces(self) -> Pieces:
        """Between knots on the residuals of the logistic fit, evenly in rank and in distance."""
        rows, (_, scale, shifts) = self.rows.take(self.rows.weights > 0), self.logistic_fit
        located = rows.features[:, self.features.shift_columns]
        ends = np.array((rows.lower, rows.upper)) - located @ shifts
        is_event = np.isfinite(ends).all(axis=0)
        places = np.where(np.isfinite(ends), ends, ends[::-1]).mean(axis=0)
        # Where units were seen once, those on the rarer side of their limits are the events.
        is_left, is_right = np.isinf(ends)
        is_event |= min(is_left, is_right, key=lambda side: rows.weights @ side)
        events, weights = places[is_event], rows.weights[is_event]
        count = min(round(2 + 1.2 * self.events ** (1 / 3)), _MOST_PIECES)
        knots = _knots_among(events, weights, count, scale)
        low, high = knots[[0, -1]]
        # More pieces reach the units that were censored beyond the events.
        first, last = places[is_left].min(initial=low), places[is_right].max(initial=high)
        usual = (high - low) / count
        below, above = (min(round(reach / usual), 2) for reach in (low - first, last - high))
        knots = np.hstack(
            (np.linspace(first, low, below + 1)[:-1], knots, np.linspace(high, last, above + 1)[1:])
        )
        return Pieces.without_rows(knots, np.histogram(events, knots, weights=weights)[0])

    def points(self, rows: Rows, pilot: Pilot) -> Points:
        knots, anchor = pilot.pieces.knots, pilot.layout.anchor
        if self.background:  # the prior's excess deaths, at the mean of the covariates
            features = np.zeros((1, rows.features.shape[1]))
            weight, unit = np.full(1, PRIOR_DEATHS), rows.units[:1]
            deaths = Rows(knots[:1], knots[-1:], weight, np.zeros(1), features, unit)
            rows = Rows(*map(np.concatenate, zip(rows, deaths, strict=True)))
        return Points.of(rows, knots, anchor, self.features.departing)


@dataclass(frozen=True, eq=False)
class JointDraws:
    """The baseline's curves, and the effects that go with each."""

    baseline: Drawing
    features: Features
    effects: Floats
    """A row a draw, as `Effects` orders them."""

    @property
    def shifts(self) -> Floats:
        """The coefficients of the layout's columns: their effects at the median event."""
        return self.effects[:, self.features.shift_columns]


@dataclass(frozen=True, eq=False)
class JointPosterior(Posterior):
    observed: Regression

    @cached_property
    def _few_rows(self) -> Rows:
        """They count for no more events than they have, or the pilot would follow their noise."""
        rows = self.observed.rows.thinned(_MOST_ROWS)
        return rows._replace(weights=rows.weights * min(_MOST_ROWS / self.observed.events, 1.0))

    @property
    def _is_exact(self) -> bool:
        is_thinned = self._few_rows.weights.size < self.observed.rows.weights.size
        return self.observed.events <= (_FEW_EVENTS if is_thinned else _MANY_EVENTS)

    @cached_property
    def _fitted(self) -> tuple[Pilot, Expansion]:
        """In turns, find the mode and fit the sizes of all the departures to the data there."""
        data, pilot = self.observed, _first_pilot(self.observed, self.departure)
        _, scale, shifts = data.logistic_fit
        effects = Effects(data.features, pilot, scale, shifts)
        parameters = effects.pure_shift
        slopes = np.full(pilot.logits.size - 1, -math.log(scale))
        start = np.concatenate(([pilot.reference], slopes, parameters))
        points = data.points(self._few_rows, pilot)
        mode = Mode(points, effects, pilot.precision(), np.ones(parameters.size), start)
        for round_ in range(_ROUNDS):
            if round_ == _ROUNDS - 2 and not self._is_exact:
                points = data.points(data.rows, pilot)
            averaged = points.averaged(mode.spread, np.random.default_rng(round_))
            sds = mode.likely_sds() if round_ else np.ones(parameters.size)
            mode = Mode(averaged, effects, pilot.precision(), sds, mode.coef).found()
            expansion = mode.expansion(points)
            pilot = replace(pilot, term=expansion.quadratic_term()).refitted()
        return pilot, expansion

    @cached_property
    def pilot(self) -> Pilot:
        return self._fitted[0]

    @property
    def exact_term(self) -> Term | None:
        return self._fitted[1].exact_term() if self._is_exact else None

    def _draw(self) -> Drawing | None:
        if (drawing := super()._draw()) is None:
            return None
        extra, expansion = drawing.extra, self._fitted[1]
        if not self._is_exact:
            rng = np.random.default_rng([self.seed, 3])
            extra = rng.standard_normal((self.draws, expansion.precisions.size))
        logits = drawing.curves.logits[drawing.knot_rows].T
        return replace(drawing, extra=expansion.effects(logits, extra))

    def draw_jointly(self) -> JointDraws:
        drawing = self.draw()
        return JointDraws(drawing, self.observed.features, drawing.extra)


def _knots_among(events: Floats, weights: Floats, pieces: int, scale: float) -> Floats:
    """From the first event to the last, and over one logit at least."""
    quantiles = partial(np.quantile, events, weights=weights, method="inverted_cdf")
    # Even steps in the arcsine are even in standard errors, so the tails get pieces of their own.
    by_rank = quantiles(np.sin(np.linspace(0, np.pi / 2, pieces + 1)) ** 2)
    least, most = by_rank.mean() - scale / 2, by_rank.mean() + scale / 2
    by_distance = np.linspace(min(quantiles(0.01), least), max(quantiles(0.99), most), pieces + 1)
    knots = (by_rank + by_distance) / 2
    knots[[0, -1]] = min(by_rank[0], least), max(by_rank[-1], most)
    return knots


def _first_pilot(data: Regression, departure: Departure) -> Pilot:
    pieces, (median, scale, _) = data.pieces(), data.logistic_fit
    with_events = np.flatnonzero(pieces.events)
    events = pieces.knots[[with_events[0], with_events[-1] + 1]]
    logits = (pieces.knots - median) / scale
    return Pilot.through(pieces, logits, events, departure, data.recording)
