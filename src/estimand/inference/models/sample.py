"""The model of one sample, whose rows may have sampling weights or background mortality."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from estimand.core.errors import InputError, NoEstimateError
from estimand.core.notes import Note
from estimand.data.extent import Extent
from estimand.data.group import Group
from estimand.data.recording import Recording
from estimand.data.sample import Sample
from estimand.distributions.background import all_cause, general_population
from estimand.distributions.curves import Curves
from estimand.distributions.heaps import heaped
from estimand.distributions.rounding import rounded
from estimand.inference.calibration.scheme import as_positive, scheme_of
from estimand.inference.calibration.simulation import Simulation
from estimand.inference.contradiction import Contradiction, contradiction
from estimand.inference.ensemble import Ensemble
from estimand.inference.flexible.centres import centres_for
from estimand.inference.flexible.pieces import Observations
from estimand.inference.flexible.posterior import Posterior
from estimand.inference.flexible.tail import with_bounded_tail
from estimand.inference.models.model import Draws, Model
from estimand.inference.options import Options
from estimand.likelihood.background import check_positive
from estimand.likelihood.causes import misfit_row
from estimand.likelihood.covariates.units import Units
from estimand.likelihood.curves import FamilyCurves
from estimand.likelihood.fit import summarise
from estimand.likelihood.model import Fitted
from estimand.likelihood.posterior import draw_parameters
from estimand.nonparametric import Nonparametric


class SampleModel(Model):
    """`recording` is how the values were recorded, if that is known from other rows.

    `unrounded` has a failure mode's rows with its rivals placed within a step of rounding.
    """

    def __init__(
        self,
        sample: Sample,
        options: Options,
        recording: Recording | None = None,
        unrounded: Group | None = None,
    ) -> None:
        super().__init__(sample, options)
        if sample.background:
            check_positive(self.positive and not self.discrete)
        self.sample = sample.for_counts() if self.discrete else sample
        self.positive |= options.threshold is not None
        self._recording, self._unrounded = recording, unrounded
        self.sampler_notes: tuple[Note, ...] | None = None

    def refuse_misfits(self) -> None:
        models = [candidate.model for candidate in self.options.candidates]
        kinds = {
            (m.family.on_log, m.fixed.get("threshold"), bool(m.family.settings)): m
            for m in models[::-1]
        }
        misfits = {model.name: misfit_row(self.sample, model) for model in kinds.values()}
        if all(misfits.values()):
            hint = "; if it is no typing error, use the families 'real'"
            first = next(iter(misfits.values()))
            raise InputError(f"{first}{hint if models[0].family.on_log else ''}")
        # Every fit must see the same rows, so a threshold that cuts some off is not a mere misfit.
        for model in kinds.values():
            if model.family.settings and (misfit := misfits[model.name]):
                raise InputError(misfit)

    @cached_property
    def rows(self) -> Sample:
        """The sample as the likelihood takes it."""
        return self.sample

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble.of(self.rows, self.options.candidates, self.options.criterion)

    @cached_property
    def parameters(self) -> list[dict[str, float]]:
        members = self.ensemble.members
        return [summarise(m.fitted, self.rows).params if m.usable else {} for m in members]

    @cached_property
    def nonparametric(self) -> Nonparametric:
        return Nonparametric(self._rows_as_exposed, discrete=self.discrete, positive=self.positive)

    @cached_property
    def extent(self) -> Extent:
        return Extent.of(self.sample)

    @cached_property
    def recording(self) -> Recording:
        origin = 0.0 if self.positive else None
        return self._recording or Recording.of(self.sample, origin, self.discrete)

    @cached_property
    def _rows_as_exposed(self) -> Sample:
        """The families take a rounded value as exact, and so do without this."""
        if not ((group := self._unrounded) and group.sample):
            return self.rows
        counts = group.sample.counts * (1.0 if group.weights is None else group.weights)
        return group.sample.weighted(counts * (self.rows.counts.sum() / counts.sum()))

    @cached_property
    def observations(self) -> Observations:
        self.refuse_misfits()
        return Observations.of(self._rows_as_exposed, self.recording)

    @property
    def shows_spread(self) -> bool:
        return self.observations.shows_spread

    @cached_property
    def contradiction(self) -> Contradiction | None:
        if not self.ensemble.usable:
            return None
        step = 0.0 if self.discrete else self.recording.step
        return contradiction(self.fitted_curve("average"), self.nonparametric, step)

    @cached_property
    def posterior(self) -> Posterior:
        """That of the flexible curve."""
        options, members = self.options, self.ensemble.members
        if not self.shows_spread:
            reasons = (member.reason for member in members if member.reason)
            raise NoEstimateError(f"no flexible curve: {next(reasons, 'the data show no spread')}")
        centres = centres_for(members, self.recording, self.rows, options)
        return Posterior(self.observations, centres, options.curves, options.seed, options.threads)

    def excess_curves(self) -> Curves:
        """The flexible curves, before any background and rounding. The sampler's notes are kept."""
        drawing = self.posterior.draw()
        self.sampler_notes = tuple(self.posterior.notes(drawing, self.options.alpha))
        return with_bounded_tail(drawing.curves, drawing.last_event)

    def flexible_curves(self) -> Curves:
        curves = self.excess_curves()
        if self.rows.background:
            curves = all_cause(curves, self.rows.background.expected)
        recording = self.recording
        if recording.step:
            return rounded(heaped(curves, recording.heaps(self.sample)), recording)
        return heaped(curves, recording.unscaled(self.observations.heaps[:2]))

    def family_draws(self) -> Draws:
        options, members, curves = self.options, self.fitted_ensemble.plausible, []
        for member in members:
            rng = np.random.default_rng([options.seed, 2, self.ensemble.members.index(member)])
            fitted, count = member.condensed, options.family_curves
            thetas, efficiency = draw_parameters(fitted, Units.of(self.rows), count, rng)
            curves.append(FamilyCurves(fitted, thetas, options.seed, efficiency))
        return self._pooled(members, curves)

    def curve_of(self, fitted: Fitted) -> Curves:
        return FamilyCurves(fitted)

    def population(self, strategy: str) -> Curves | None:
        if self.rows.background is None:
            return None
        curve = general_population(self.rows.background.expected)
        return rounded(curve, self.recording) if strategy == "flexible" else curve

    @property
    def why_no_profile(self) -> None:
        return None

    @cached_property
    def _observed(self) -> Sample:
        is_lifetime = self.positive and not self.discrete
        return as_positive(self.sample).weighted(self.rows.counts) if is_lifetime else self.rows

    @property
    def events(self) -> float:
        return self._observed.events

    @cached_property
    def simulation(self) -> Simulation | None:
        """Simulated units would have no ages. With weights, their number is the effective size."""
        if self.rows.background:
            return None
        observed = self._observed if self.rows is self.sample else _in_whole_units(self._observed)
        return Simulation(self.ensemble, scheme_of(observed), self.options.seed)

    def notes(self, strategy: str) -> Iterator[Note]:
        yield from rounding_notes(self.recording, strategy)
        if strategy != "flexible":
            return
        if self.sampler_notes is None:
            self.draws(strategy)
        yield from self.sampler_notes or ()


def rounding_notes(recording: Recording, strategy: str) -> Iterator[Note]:
    if not recording.step or recording.counts:
        return
    steps = f"The values are recorded in steps of {recording.step:.6g}"
    if strategy == "flexible":
        yield Note("rounded", f"{steps}, and the answer is for the values as recorded.")
    elif strategy != "nonparametric":
        yield Note(
            "taken-as-exact",
            f"{steps}, but the families take them as exact, which biases the answer if they were "
            "rounded. Give such rows as intervals.",
        )


def _in_whole_units(sample: Sample) -> Sample:
    """A systematic sample of rows that have fractional counts, with about the same total."""
    order = np.lexsort((sample.lower, sample.upper))
    counts = np.empty(order.size)
    counts[order] = np.diff(np.round(sample.counts[order].cumsum()), prepend=0)
    kept = np.flatnonzero(counts)
    return sample.take(kept, keep_counts=False).weighted(counts[kept])
