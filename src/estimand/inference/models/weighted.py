"""The model of a sample with unequal sampling weights."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from estimand.core.notes import Note
from estimand.data.group import Group
from estimand.data.recording import Recording
from estimand.data.sample import Floats, Sample
from estimand.distributions.curves import Curves
from estimand.distributions.piecewise import PiecewiseCurves
from estimand.inference.contradiction import Contradiction
from estimand.inference.efficiency import WorkingModel, free_curves, least_efficiency, nudged_points
from estimand.inference.models.model import Model
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import Options
from estimand.likelihood.covariates.weighting import at_size, overall_size, weights_note
from estimand.likelihood.curves import FamilyCurves
from estimand.nonparametric import Nonparametric
from estimand.targets import Target


def sample_model(
    sample: Sample,
    options: Options,
    weights: Floats | None,
    recording: Recording | None = None,
    unrounded: Group | None = None,
) -> SampleModel:
    """Equal weights are none."""
    if weights is None or not np.ptp(weights):
        return SampleModel(sample, options, recording, unrounded)
    return WeightedModel(sample, options, weights, recording, unrounded)


class WeightedModel(SampleModel):
    """The likelihood counts the units by their weights, scaled to add up to an effective size.

    Its own size suits the curve as a whole. A target is answered by a copy that suits the target.
    """

    def __init__(
        self,
        sample: Sample,
        options: Options,
        weights: Floats,
        recording: Recording | None,
        unrounded: Group | None,
    ) -> None:
        super().__init__(sample, options, recording, unrounded)
        self._weights = weights

    @cached_property
    def rows(self) -> Sample:
        models = [candidate.model for candidate in self.options.candidates]
        size = overall_size(self.sample, self._weights, models)
        at_knots = least_efficiency(
            model.efficiency(logits)
            for curves, model in self._free_curves
            for logits in curves.logits[1:-2]
        )
        return at_size(self.sample, self._weights, min(size, (at_knots or 1.0) * self.sample.n))

    @property
    def is_weighted(self) -> bool:
        return True

    @cached_property
    def contradiction(self) -> Contradiction | None:
        """It is sought along the whole curve, and so at the size that suits all of it."""
        return self._copy_of.contradiction if self._copy_of else super().contradiction

    def efficiency_for(self, target: Target, strategy: str) -> float | None:
        working = self._families if strategy in ("average", "select") else self._free_curves
        return least_efficiency(model.efficiency(target.value(it)) for it, model in working)

    def _counted_at(self, efficiency: float, strategy: str) -> Model:
        weights = self._weights
        model = WeightedModel(self.sample, self.options, weights, self.recording, self._unrounded)
        model.rows = at_size(self.sample, weights, efficiency * self.sample.n)
        return model

    @cached_property
    def _free_curves(self) -> list[tuple[PiecewiseCurves, WorkingModel]]:
        rows = at_size(self.sample, self._weights, self.sample.n)
        data = Nonparametric(rows, discrete=self.discrete, positive=self.positive)
        return free_curves(data, self.sample.counts, self.recording)

    @cached_property
    def _families(self) -> list[tuple[Curves, WorkingModel]]:
        recording = self.recording if self.discrete else Recording(self.recording.origin)
        fits = [member.fitted for member in self.ensemble.members if member.plausible]
        nudged = [FamilyCurves(fit, nudged_points(FamilyCurves(fit).thetas[0])) for fit in fits]
        return [
            (it, WorkingModel.of(it, self.rows, self.sample.counts, recording)) for it in nudged
        ]

    def notes(self, strategy: str) -> Iterator[Note]:
        yield weights_note(self.sample.n, self.rows.counts)
        yield from super().notes(strategy)
