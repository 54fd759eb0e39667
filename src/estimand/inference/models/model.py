"""What every model of a population states. Every answer of a call is read from one of these."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from estimand.core.errors import InputError, NoEstimateError
from estimand.core.notes import Note
from estimand.core.result import Ratio
from estimand.data.extent import Extent
from estimand.data.peaks import Peaks
from estimand.data.recording import Recording
from estimand.data.sample import Sample
from estimand.distributions.curves import Curves, Indices
from estimand.distributions.mixtures import model_average, pooled
from estimand.inference.conditions import Condition
from estimand.inference.contradiction import Contradiction
from estimand.inference.ensemble import Ensemble, Member
from estimand.inference.options import Options
from estimand.likelihood.covariates.checks import Check
from estimand.likelihood.model import Fitted
from estimand.nonparametric import Nonparametric
from estimand.targets import Target

Drawn = TypeVar("Drawn")

_STEPS_TO_DOUBLE = 3
"""Efficiencies are rounded so that targets can share a fit. That moves a width by at most 6%."""


class Draws(NamedTuple):
    """A strategy's drawn curves."""

    curves: Curves
    by_family: Mapping[str, Curves] = {}
    """Each plausible family's own curves, if `curves` pools several by their weights."""

    @property
    def rivals(self) -> list[Curves]:
        """A limit is the outermost of those that these sets of curves give."""
        return list(self.by_family.values()) or [self.curves]

    def transformed(self, transformation: Callable[[Curves], Curves]) -> "Draws":
        by_family = {name: transformation(own) for name, own in self.by_family.items()}
        return Draws(transformation(self.curves), by_family)


class DrawOwner:
    """It draws once and keeps the draws, which take megabytes, until it is told to release them.

    Draws that are needed after that come out the same.
    """

    def __init__(self, *sources: "DrawOwner") -> None:
        self.sources, self.keeps_draws = sources, True
        self._drawn: dict[str, Any] = {}

    def _owned(self, name: str, draw: Callable[[], Drawn]) -> Drawn:
        if (drawn := self._drawn.get(name)) is None:
            drawn = self._drawn[name] = draw()
        return drawn

    def release(self) -> None:
        """Forget the draws, here and in whatever they were made from."""
        self._drawn.clear()
        for source in self.sources:
            source.release()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_drawn": {}}


class Model(DrawOwner, ABC):
    """One population under one set of options. Nothing is fitted or drawn until it is needed.

    Attributes:
        sample: The rows as they were read.
        positive: Whether no value can be negative.
        stream: For a failure mode, its place among the modes.
        assumes_order: For a failure mode, that of its `Group`.
        bounds: The limits that took a simulation to find, kept for whoever asks again.
    """

    peaks: Peaks | None = None
    modes: Sequence["Model"] = ()

    def __init__(self, sample: Sample, options: Options, *sources: DrawOwner) -> None:
        super().__init__(*sources)
        families = [candidate.model.family for candidate in options.candidates]
        self.sample, self.options, self.terms = sample, options, options.terms_for(sample.terms)
        self.discrete = families[0].discrete
        self.positive = self.discrete or all(family.on_log for family in families)
        self.stream, self.assumes_order = 0, False
        self.bounds: dict[tuple[object, ...], Any] = {}
        self._copy_of: Model | None = None
        self._recounted: dict[tuple[int, str], Model] = {}

    # The curves.

    @abstractmethod
    def flexible_curves(self) -> Curves:
        """Draw the flexible curves."""

    @abstractmethod
    def family_draws(self) -> Draws:
        """Draw from the posterior of each plausible family."""

    @abstractmethod
    def curve_of(self, fitted: Fitted) -> Curves:
        """The single curve that one of the ensemble's fits gives this population."""

    def draws(self, strategy: str) -> Draws:
        if strategy == "flexible":
            return self._owned(strategy, lambda: self._in_stream(Draws(self.flexible_curves())))
        return self._owned("families", lambda: self._in_stream(self.family_draws()))

    def _in_stream(self, draws: Draws) -> Draws:
        """Failure modes share a seed, so each starts its draws at a place of its own."""
        count = draws.curves.draws
        order = np.roll(np.arange(count), self.stream * count // self.options.modes)
        return draws.transformed(lambda curves: curves.take(order)) if self.stream else draws

    def _pooled(self, members: Sequence[Member], curves: Sequence[Curves]) -> Draws:
        """These members' curves, with a pool that has each in proportion to its weight."""
        if len(members) == 1:
            return Draws(curves[0])
        ends, count = np.cumsum([member.weight for member in members]), curves[0].draws
        owners = (ends / ends[-1]).searchsorted((np.arange(count) + 0.5) / count)
        owners = np.random.default_rng([self.options.seed, 7]).permutation(owners)
        names = [member.candidate.model.name for member in members]
        return Draws(pooled(curves, owners), dict(zip(names, curves, strict=True)))

    def fitted_curve(self, strategy: str) -> Curves:
        """The single curve that the estimates of `select`, or of `average`, are read from."""
        ensemble = self.fitted_ensemble
        members = [ensemble.best] if strategy == "select" else ensemble.plausible
        curves = [self.curve_of(member.fitted) for member in members]
        return model_average(curves, [member.weight for member in members])

    def population(self, strategy: str) -> Curves | None:
        """The curve of the general population, if there is background mortality."""
        return None

    def answering(self, strategy: str) -> "Model":
        """The model that gives this strategy's answers: nearly always this one."""
        return self

    def under(self, at: Mapping[Any, Any], thinning: int = 1) -> "Model":
        """The same model, where the covariates have these values.

        A plot that needs many conditions may take only one flexible curve in every `thinning`.
        """
        if at:
            raise InputError("at needs a formula that names the covariates")
        return self

    def strata(self, groups: Indices) -> list[tuple[float, "Model"]]:
        """The share and the model of each of these groups of the units that are averaged over."""
        return [(1.0, self)]

    def refuse_misfits(self) -> None:
        """Raise an `InputError` for a row that is impossible under the families."""

    @property
    def shared_fits(self) -> list[DrawOwner]:
        """The fits whose draws this model shares with other conditions."""
        return [
            fit
            for source in self.sources
            if isinstance(source, Model)
            for fit in source.shared_fits
        ]

    def spare_memory(self) -> None:
        """Release the draws of this model and of its fits, where they are too many to keep."""
        for owner in (self, *self.shared_fits):
            if not owner.keeps_draws:
                owner.release()

    # Sampling weights. An efficiency is the number of unweighted units that one unit is worth.

    @property
    def is_weighted(self) -> bool:
        return self.basis is not self and self.basis.is_weighted

    def efficiency_for(self, target: Target, strategy: str) -> float | None:
        """None without weights, or where this model's own efficiency must serve."""
        return None

    def _counted_at(self, efficiency: float, strategy: str) -> "Model":
        return self

    def at_efficiency(self, efficiency: float | None, strategy: str) -> "Model":
        """The same model, with its likelihood counting the units so."""
        original = self._copy_of or self
        if efficiency is None:
            return original
        step = round(_STEPS_TO_DOUBLE * math.log2(efficiency))
        if (model := original._recounted.get((step, strategy))) is None:
            model = original._counted_at(2 ** (step / _STEPS_TO_DOUBLE), strategy)
            model._copy_of, model.stream = original, self.stream
            original._recounted[step, strategy] = model
        for other in original._recounted.values():  # a band passes through a dozen of them
            if other is not model:
                other._drawn.clear()
        return model

    def suited_to(self, target: Target, strategy: str) -> "Model":
        """The same model, at the efficiency of its sampling weights for this target."""
        return self.at_efficiency(
            (self._copy_of or self).efficiency_for(target, strategy), strategy
        )

    def release(self) -> None:
        super().release()
        for model in self._recounted.values():
            model.release()

    # The data and the candidates' fits. A model that transforms another takes them from that one.

    @property
    def basis(self) -> "Model":
        """The model that the candidates were fitted under."""
        return self

    @property
    def ensemble(self) -> Ensemble:
        return self.basis.ensemble

    @property
    def fitted_ensemble(self) -> Ensemble:
        """The ensemble, where at least one candidate must have a fit."""
        if not self.ensemble.usable:
            raise NoEstimateError(f"no estimate: {self.ensemble.why_empty()}")
        return self.ensemble

    @property
    def parameters(self) -> list[dict[str, float]]:
        """Each candidate's parameters; none if it is set aside."""
        return self.basis.parameters

    @property
    def nonparametric(self) -> Nonparametric | None:
        """The same population with no model, if it has rows of its own."""
        return self.basis.nonparametric

    @property
    def extent(self) -> Extent:
        return self.basis.extent

    @property
    def recording(self) -> Recording:
        return self.basis.recording

    @property
    def shows_spread(self) -> bool:
        """Whether the data allow a flexible curve."""
        return self.basis.shows_spread

    @property
    def contradiction(self) -> Contradiction | None:
        """Where the data show that the average of the candidates is wrong, if they do."""
        return None

    # What the intervals that read no draws need.

    @property
    def why_no_profile(self) -> str | None:
        """Why a target cannot be held at a value in the candidates' likelihoods, if it cannot."""
        return "these curves have no profile likelihood, which this interval needs"

    @property
    def events(self) -> float:
        """The number of units that say where the distribution lies, at their effective weight."""
        return self.basis.events

    @property
    def simulation(self) -> Any:
        """What draws samples like the real one and scores them, or None if nothing can."""
        return None

    # What a result says.

    def notes(self, strategy: str) -> Iterator[Note]:
        """What the reader of any answer from this model must be told."""
        yield from ()

    @property
    def condition(self) -> Condition | None:
        """The values of the covariates, if there are any."""
        return None if self.basis is self else self.basis.condition

    def fingerprint(self, strategy: str) -> bytes | None:
        """Models with the same one come from one fit, so they are compared draw by draw."""
        return None if self.basis is self else self.basis.fingerprint(strategy)

    def coefficients(self, strategy: str) -> dict[str, Ratio]:
        """The effect of each term of a formula, with its posterior interval."""
        return {}

    def acts_on(self, strategy: str) -> str | None:
        """What those effects are of."""
        return None

    @property
    def checks(self) -> tuple[Check, ...]:
        """The tests of a formula against the data."""
        return ()
