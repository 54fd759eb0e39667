"""A rough curve, which says where knots are needed and at which logit each one lies."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from estimand.data.recording import Recording
from estimand.data.sample import Floats
from estimand.inference.flexible.centres import GRID, UNIFORM, Centre
from estimand.inference.flexible.density import Components, Term
from estimand.inference.flexible.laplace import approximate
from estimand.inference.flexible.pieces import Observations, Pieces
from estimand.inference.flexible.plateau import NO_CURE
from estimand.inference.flexible.prior import FLAT_SD, Departure, Layout, precision_of, rises_beyond
from estimand.likelihood.priors import widest_scale

ROUNDS = 3
_BEYOND_EVENTS = np.array([0.6, 1.3, 2.2, 3.4, 5.0, 7.5])  # knots, in logits
_MOST_SCALE = 300.0
_LEAST_SCALE = 0.2  # in logs: a loglogistic of shape 5
_LOGISTIC = Centre.logistic()


@dataclass(frozen=True, eq=False)
class Pilot:
    pieces: Pieces
    logits: Floats
    events: Floats
    """The knots that are at events."""
    outer: tuple[Floats, Floats]
    """The rise of each part below the data, and above."""
    departure: Departure
    on_log: bool
    scales: tuple[Floats | float, Floats | float] = (1.0, 1.0)
    """What each step of the departure is multiplied by: more where it had to be large."""
    probit: float | None = None
    """That of the share that fails, if the curve levels off. The logits are then among those."""
    least_log_scale: float = -1e3
    term: Term | None = None

    @classmethod
    def through(
        cls,
        pieces: Pieces,
        logits: Floats,
        events: Floats,
        departure: Departure,
        recording: Recording,
    ) -> "Pilot":
        outer = rises_beyond(-logits[0])[::-1], rises_beyond(logits[-1])
        return cls(pieces, logits, events, outer, departure, recording.origin is not None)

    @classmethod
    def of(cls, observed: Observations, departure: Departure) -> "Pilot":
        events = observed.apart(observed.event_knots())

        def through(knots: Floats, logits: Floats) -> "Pilot":
            return cls.through(
                Pieces.of(observed, knots), logits, events, departure, observed.recording
            )

        knots = observed.apart(np.concatenate((events, observed.span)))
        logits = through(knots, _first_guess(observed, knots, events)).refitted().logits
        finer = observed.apart(np.concatenate((events, *_cuts(observed, knots, logits, events))))
        pilot = through(finer, np.interp(finer, knots, logits))
        for _ in range(ROUNDS):
            pilot = pilot.refitted()
        return pilot

    def with_plateau(self, may_fail_at_one_point: bool) -> Self:
        """On the same knots, with a cured share to explain what it can in place of a departure."""
        below = 1 / (1 + np.exp(-self.logits.clip(-30, 12)))
        failing = below[-1] + 0.1 * below[-1] * (1 - below[-1])
        logits = np.log(below / (failing - below)) + 1e-3 * np.arange(below.size)
        pilot = replace(
            self, logits=logits, scales=(1.0, 1.0), probit=NormalDist().inv_cdf(failing)
        )
        # If every survivor may be cured and all failures be at one point, a flat prior on the log
        # scale would leave no posterior.
        if may_fail_at_one_point:
            least = min(_LEAST_SCALE, self.pieces.widths.sum() / 20)
            pilot = replace(pilot, least_log_scale=math.log(least))
        for _ in range(ROUNDS):
            pilot = pilot.refitted()
        return pilot

    @property
    def log_cost(self) -> float:
        """Student's t over the Gaussians that stand for it, without which wide steps come free."""
        variances = np.hstack(self.scales) ** 2
        return self.departure.freedom / 2 * float((np.log(variances) + 1 / variances - 1).sum())

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.pieces, self.logits, self.events, self.outer)

    @property
    def reference(self) -> float:
        """The logit at the median event."""
        return float(self.logits[self.layout.anchor])

    def loadings(self) -> tuple[Floats, Floats]:
        smooth, local = self.layout.loadings(self.departure)
        return smooth * self.scales[0], local * self.scales[1]

    @cached_property
    def _typical_loadings(self) -> Floats:
        """From standard normal steps to the pieces' log slopes, at the mean size of departure."""
        smooth, local = self.loadings()
        size = np.dot(self.departure.sizes, self.departure.weights)
        return self.layout.averaging @ np.hstack((size * smooth, local))

    def precision(self) -> Floats:
        """That of the log slopes, about the logistic."""
        return precision_of(self._typical_loadings @ self._typical_loadings.T + FLAT_SD**2)

    def refitted(self) -> Self:
        """The mode about the logistic, with the steps reweighted once as Student's t would."""
        loadings, precision = self._typical_loadings, self.precision()
        levels_off, knots = self.probit is not None, self.logits.size
        centre = replace(_LOGISTIC, plateau=UNIFORM) if levels_off else _LOGISTIC
        model, start = self.model([centre], precision[None], levels_off)
        mode = approximate(model, start)
        steps = loadings.T @ (precision @ (mode.centres[0, 1:knots] - model.means[0]))
        by_size, others = (
            np.sqrt(1 + (scale * own) ** 2 / self.departure.freedom).clip(max=_MOST_SCALE)
            for scale, own in zip(
                self.scales, np.split(steps, [self.layout.smooth_steps]), strict=True
            )
        )
        logits, probit = _tamed(mode.logits[0, :knots]), mode.logits[0, -1] if levels_off else None
        return replace(self, logits=logits, scales=(by_size, others), probit=probit)

    def model(
        self, centres: Sequence[Centre], precisions: Floats, levels_off: bool = False
    ) -> tuple[Components, Floats]:
        """With a component for each of `centres`; and each one's point on this curve."""
        pieces, t, shares = self.pieces, self.logits, self.layout.shares
        widths = pieces.widths
        tables, starts, means = {}, {}, {}
        for centre in dict.fromkeys(centres):
            z, slopes, _ = tables[centre] = centre.table(self.reference)
            beyond = (t - t.clip(GRID[0], GRID[-1])) / np.where(t > 0, slopes[-1], slopes[0])
            runs = np.maximum(np.diff(np.interp(t, GRID, z) + beyond), 1e-12)
            starts[centre] = np.append(0.0, np.log(widths / runs))
            known = centre.log_slope(self.reference)
            level = known if centre.known_scale else shares @ starts[centre][1:]
            means[centre] = np.full(widths.size, level)
            if levels_off:
                mean, sd = centre.plateau or (NO_CURE, 0.0)
                own = (self.probit - mean) / sd if sd and self.probit is not None else 0.0
                starts[centre] = np.append(starts[centre], own)
        largest_scale = widest_scale(widths.sum(), self.on_log)
        plateaus = [(*(c.plateau or (NO_CURE, 0.0)), self.least_log_scale) for c in centres]
        model = Components(
            np.array((widths, pieces.exact, shares)), pieces.nodes, pieces.pairs,
            self.layout.anchor, math.log(largest_scale), np.array([tables[c] for c in centres]),
            np.array([means[c] for c in centres]), np.ascontiguousarray(precisions),
            np.reshape(plateaus if levels_off else [], (-1, 3)),
            pieces.deaths, self.term.addresses if self.term else (0, 0),
        )  # fmt: skip
        return model, np.array([starts[centre] for centre in centres])


def _tamed(logits: Floats) -> Floats:
    """A knot that nothing holds may run off, and would be a poor start for the next fit."""
    near = logits.clip(GRID[0], GRID[-1])
    return near + np.arcsinh(logits - near)


def _first_guess(observed: Observations, knots: Floats, events: Floats) -> Floats:
    spread = (np.ptp(events) or np.ptp(knots)) / (2 + 2 * math.log(events.size))
    below = observed.exact[1].sum() + observed.below[1].sum()
    above = observed.exact[1].sum() + observed.above[1].clip(min=0).sum()
    # Far rows would start at absurd logits, from which Newton's steps are short.
    return math.log(below / above) + 5 * np.arcsinh((knots - np.median(events)) / (5 * spread))


def _cuts(
    observed: Observations, knots: Floats, logits: Floats, events: Floats
) -> Iterator[Floats]:
    """More knots, from the events out to the censored rows beyond them."""
    for end in (0, -1):
        distance = knots[end] - events[end]
        reach = abs(logits[end] - np.interp(events[end], knots, logits))
        shares = _BEYOND_EVENTS[reach - 0.3 > _BEYOND_EVENTS] / max(reach, 0.3)
        if shares.size < 2 and abs(distance) > np.ptp(events) / events.size:  # a plateau
            shares = np.array([1, 2]) / 3
        yield events[end] + shares * distance
        # Farther out than the last of these, only a survivor still says anything.
        if shares.size < _BEYOND_EVENTS.size:
            yield knots[[end]]
    yield np.array([observed.above[0].max(initial=events[0])])
