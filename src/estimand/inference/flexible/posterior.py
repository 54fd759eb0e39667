"""From a sample and its candidates to drawn curves."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from estimand.core.errors import NoEstimateError
from estimand.core.notes import Note
from estimand.data.sample import Floats
from estimand.distributions.curves import Indices
from estimand.distributions.piecewise import PiecewiseCurves
from estimand.inference.flexible.centres import Centre
from estimand.inference.flexible.density import GRID_SIZE, GRID_START, GRID_STEP, Components, Term
from estimand.inference.flexible.laplace import approximate
from estimand.inference.flexible.pilot import Pilot
from estimand.inference.flexible.plateau import MOST_WEIGHT, levelled
from estimand.inference.flexible.prior import FLAT_SD, PARTS, Departure, Gaussian, Layout
from estimand.inference.flexible.sampler import Draws, sample

_KNOWN_SCALE_SD = 0.05
_USUAL_SCALE_SD = 1.5
"""What a free scale's prior counts as, when it is weighed against a known one."""
_MOST_TEMPERED_EVENTS = 1000
_STEEPEST = 400.0  # a log slope that keeps the values finite


class Component(NamedTuple):
    centre: Centre
    prior: Gaussian
    log_weight: float
    pilot: Pilot


@dataclass(frozen=True, eq=False)
class Drawing:
    """The sampler's curves, before their tail is bounded, and what it took to make it settle."""

    curves: PiecewiseCurves
    last_event: int
    """The knot at the last event."""
    anchor: int
    """The knot at the median event."""
    knot_rows: Indices
    """The knots that the likelihood involves."""
    extra: Floats
    """The coordinates of the likelihood's exact term, if it has one. A row a draw."""
    tempering: float = 1.0
    """What each unit counted as."""


@dataclass(frozen=True, eq=False)
class Posterior:
    observed: Any
    """`Observations`, or for a subclass its own data."""
    centres: Sequence[Centre]
    draws: int
    seed: int
    threads: int = 1
    departure: Departure = field(default_factory=Departure)

    @cached_property
    def pilot(self) -> Pilot:
        return Pilot.of(self.observed, self.departure)

    @property
    def exact_term(self) -> Term | None:
        """What the chains take for the pilot's term, if that is only an approximation."""
        return None

    def components(self) -> list[Component]:
        """One for each candidate and each size of departure. Those with a plateau come last."""
        plain, cured = ([c for c in self.centres if bool(c.plateau) == kind] for kind in (0, 1))
        components = self._components(self.pilot, plain)
        if cured:
            pilot = self.pilot.with_plateau(self.observed.may_fail_at_one_point)
            seen = self.pilot.logits[-1], self.observed.events
            cured = [part for centre in cured for part in centre.split(*seen)]
            gain = self.pilot.log_cost - pilot.log_cost
            components += [
                c._replace(log_weight=c.log_weight + gain) for c in self._components(pilot, cured)
            ]
        return components

    def _components(self, pilot: Pilot, centres: Sequence[Centre]) -> list[Component]:
        departure = self.departure
        smooth, local = (loadings @ loadings.T for loadings in pilot.loadings())
        tilt = departure.shape_trend * 8 * np.tanh((pilot.layout.middles - pilot.reference) / 8)

        @lru_cache
        def prior(size: float, fitted_shape: bool, known_scale: bool) -> Gaussian:
            level = _KNOWN_SCALE_SD if known_scale else FLAT_SD
            covariance = size**2 * smooth + local + level**2 + fitted_shape * np.outer(tilt, tilt)
            return Gaussian.of(covariance, pilot.layout)

        components = []
        for centre in centres:
            flat = 0.0 if centre.known_scale else math.log(FLAT_SD / _USUAL_SCALE_SD)
            for size, weight in zip(departure.sizes, departure.weights, strict=True):
                own = prior(size, centre.fitted_shape, centre.known_scale)
                log_weight = centre.log_prior + math.log(weight) + flat + own.log_constant
                components.append(Component(centre, own, log_weight, pilot))
        return components

    def draw(self) -> Drawing:
        """The data can pin the posterior to a thin, curved ridge that no chain follows.

        The likelihood is then tempered: each unit counts for less, which widens the ridge.
        """
        share = min(1 / 3, _MOST_TEMPERED_EVENTS / max(self.observed.events, 1.0))
        for tempering in (1.0, share, share / 3, share / 10):
            if drawing := self.tempered(tempering)._draw():
                return replace(drawing, tempering=tempering)
        raise NoEstimateError(
            "no estimate: the flexible curve's sampler did not converge on these data; "
            "the strategies average and nonparametric do not need it"
        )

    def tempered(self, share: float) -> Self:
        return self if share == 1 else replace(self, observed=self.observed.tempered(share))

    def notes(self, drawing: Drawing, alpha: float) -> Iterator[Note]:
        """What it took to draw these curves, and whether they may level off."""
        if drawing.tempering < 1:
            yield Note(
                "tempered",
                f"For the sampler to converge, each row was counted as {drawing.tempering:.2g} of "
                "one, which widens the interval.",
            )
        if any(centre.plateau for centre in self.centres):
            yield Note("cure", "The prior allows that a share of the units never fails.")
        cured = drawing.curves.cured()
        if self.observed.background and (share := np.mean(cured > 0)) >= alpha:
            least, most = np.quantile(cured[cured > 0], (0.025, 0.975))
            yield Note(
                "plateau",
                f"In {share:.0%} of the curves the excess hazard dies away, with from {least:.0%} "
                f"to {most:.0%} cured, who have only the background mortality.",
            )

    def _draw(self) -> Drawing | None:
        """None if the chains do not converge."""
        pilot, components = self.pilot, self.components()
        centres, priors, log_weights, pilots = zip(*components, strict=True)
        model, start = _model(components)
        laplace = approximate(model, start)
        cured = np.array([centre.plateau is not None for centre in centres])
        log_priors = _with_doubt(np.array(log_weights), laplace.log_evidence, cured)
        chain = sample(
            model, laplace, log_priors, self.draws, self.seed, self.threads, self.exact_term
        )
        if chain is None:
            return None
        layout = pilot.layout
        values, logits = _completed(
            layout, pilot.pieces.knots, chain.logits[:, : pilot.logits.size],
            self._unseen(model, priors, chain), _log_slope_of(centres, pilots, chain.components),
        )  # fmt: skip
        if cured.any():
            values, logits = levelled(values, logits, chain.logits[:, -1])
        last_event = int(layout.edges[np.flatnonzero(layout.among_events)[-1] + 1])
        origin = self.observed.recording.origin
        curves = PiecewiseCurves(values, logits, origin, self.seed, chain.efficiency)
        return Drawing(
            curves, last_event, int(layout.edges[layout.anchor]), layout.edges, chain.extra
        )

    def _unseen(self, model: Components, priors: Sequence[Gaussian], chain: Draws) -> Floats:
        """The log slopes of the parts that the chain leaves out, a column a draw."""
        rng = np.random.Generator(np.random.SFC64([self.seed, 1]))
        normals = rng.standard_normal((self.draws, self.pilot.layout.unseen.sum()))
        slopes = np.empty_like(normals)
        for index, prior in enumerate(priors):
            own, level = np.flatnonzero(chain.components == index), model.means[index, 0]
            given = (chain.points[own, 1 : self.pilot.logits.size] - level) @ prior.gain
            slopes[own] = level + given + normals[own] @ prior.factor
        return np.ascontiguousarray(slopes.T)


def _model(components: Sequence[Component]) -> tuple[Components, Floats]:
    """And each component's start, on its own pilot."""
    levels_off, models, starts = components[-1].centre.plateau is not None, [], []
    for pilot, group in groupby(components, attrgetter("pilot")):
        centres, priors, *_ = zip(*group, strict=True)
        model, start = pilot.model(centres, np.array([p.precision for p in priors]), levels_off)
        models.append(model)
        starts.append(start)
    own = ("tables", "means", "precisions", "plateaus")
    joined: dict[str, Any] = {k: np.concatenate([getattr(m, k) for m in models]) for k in own}
    return models[0]._replace(**joined), np.concatenate(starts)


def _with_doubt(log_priors: Floats, log_evidence: Floats, cured: np.ndarray) -> Floats:
    """The priors, with the plateaus' lowered if they would get more than `MOST_WEIGHT`."""
    scores = np.nan_to_num(log_priors + log_evidence, nan=-np.inf)
    if cured.all() or not cured.any():
        return log_priors
    log_odds = np.logaddexp.reduce(scores[cured]) - np.logaddexp.reduce(scores[~cured])
    return log_priors - cured * max(log_odds - math.log(MOST_WEIGHT / (1 - MOST_WEIGHT)), 0.0)


def _log_slope_of(
    centres: Sequence[Centre], pilots: Sequence[Pilot], components: np.ndarray
) -> Callable[[Floats], Floats]:
    """The log of dz/dt under each draw's own candidate."""
    pairs = zip(centres, pilots, strict=True)
    shapes = np.array([c.log_slopes - c.log_slope(pilot.reference) for c, pilot in pairs])
    rows = components * GRID_SIZE

    def log_slope(t: Floats) -> Floats:
        place = ((t - GRID_START) / GRID_STEP).clip(0, GRID_SIZE - 1.000001)
        cell = place.astype(np.intp)
        below = shapes.take(rows + cell)
        return below + (place - cell) * (shapes.take(rows + cell + 1) - below)

    return log_slope


def _completed(
    layout: Layout, knots: Floats, at_knots: Floats, unseen: Floats,
    log_slope: Callable[[Floats], Floats],
) -> tuple[Floats, Floats]:  # fmt: skip
    """The value and logit at the ends of every part, a column a draw.

    Beyond the data, a part has a set rise from the draw's own last logit, so that the candidate's
    shape is taken at the right place.
    """
    edges, rises, row = layout.edges, np.diff(layout.logits), layout.unseen.cumsum() - 1
    y, t = np.empty((2, rises.size + 1, len(at_knots)))
    y[edges[0] : edges[-1] + 1] = np.interp(np.arange(edges[0], edges[-1] + 1), edges, knots)[
        :, None
    ]
    t[edges] = at_knots.T
    for start, stop in pairwise(edges):
        if stop > start + 1:
            rise = t[stop] - t[start]
            middles = t[start] + rise * (np.arange(PARTS)[:, None] + 0.5) / PARTS
            slopes = unseen[row[start:stop]] + log_slope(middles)
            shares = np.exp(slopes.min(axis=0) - slopes).cumsum(axis=0)
            t[start + 1 : stop] = t[start] + rise * shares[:-1] / shares[-1]
    for parts, sign in ((range(edges[0] - 1, -1, -1), -1), (range(edges[-1], rises.size), 1)):
        for part in parts:
            near, rise = part + (sign < 0), sign * rises[part]
            slope = unseen[row[part]] + log_slope(t[near] + rise / 2)
            t[near + sign] = t[near] + rise
            y[near + sign] = y[near] + rise * np.exp(np.minimum(slope, _STEEPEST))
    return y, t
