"""The model of a sample with unequal sampling weights."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from estimand.core.notes import Note
from estimand.data.group import Group
from estimand.data.recording import Recording
from estimand.data.sample import Floats, Sample
from estimand.inference.effective_size import WorkingModel, nudged_family, nudged_free_curves
from estimand.inference.models.model import Model
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import Options
from estimand.likelihood.covariates.weighting import at_size, overall_size, weights_note
from estimand.targets import Target

_SIZES_TO_DOUBLE = 3
"""Sizes are rounded so that targets can share a fit. That moves a width by at most 6%."""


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

    The model that is asked has the least size that suits the curve as a whole. Each target is
    answered by a copy that has the size for that target.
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
        self._weights, self._overall = weights, self
        self._copies: dict[int, WeightedModel] = {0: self}
        self._in_use: WeightedModel = self

    @cached_property
    def size(self) -> float:
        models = [candidate.model for candidate in self.options.candidates]
        return overall_size(self.sample, self._weights, models)

    @cached_property
    def rows(self) -> Sample:
        return at_size(self.sample, self._weights, self.size)

    def sized_for(self, target: Target, strategy: str) -> Model:
        overall = self._overall
        working = overall._families if strategy in ("average", "select") else overall._free_curves
        sizes = [size for model in working if (size := model.size_for(target)) > 0]
        return self.resized(min(sizes, default=overall.size))

    def resized(self, size: float) -> "WeightedModel":
        overall = self._overall
        step = round(_SIZES_TO_DOUBLE * math.log2(size / overall.size))
        if (model := overall._copies.get(step)) is None:
            model = overall._copies[step] = WeightedModel(
                self.sample, self.options, self._weights, self.recording, self._unrounded
            )
            model.size = overall.size * 2 ** (step / _SIZES_TO_DOUBLE)
            model._overall, model.stream = overall, self.stream
        if overall._in_use not in (model, overall):  # a band passes through a dozen sizes
            overall._in_use.release()
        overall._in_use = model
        return model

    def release(self) -> None:
        super().release()
        if self._in_use is not self:
            self._in_use.release()

    @cached_property
    def _free_curves(self) -> list[WorkingModel]:
        rows, recording = self.rows, self.recording
        if not self.shows_spread:
            return []
        return [
            WorkingModel(curves, rows, self.sample.counts, recording)
            for curves in nudged_free_curves(rows, self.nonparametric.curve, recording)
        ]

    @cached_property
    def _families(self) -> list[WorkingModel]:
        recording = self.recording if self.discrete else Recording(self.recording.origin)
        return [
            WorkingModel(nudged_family(member.fitted), self.rows, self.sample.counts, recording)
            for member in self.ensemble.members
            if member.plausible
        ]

    def notes(self, strategy: str) -> Iterator[Note]:
        yield weights_note(self.sample.n, self.rows.counts)
        yield from super().notes(strategy)
