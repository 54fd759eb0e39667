"""What is asked of the main job, and the one loop over its groups, failure modes and conditions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Self

import numpy as np

from estimand.core.errors import InputError, NoEstimateError
from estimand.core.parallel import Progress, part_of
from estimand.data.formula_reading import MODEL_OPTIONS, read
from estimand.data.peaks import Peaks
from estimand.data.reading import OPTIONS, Group, Reading
from estimand.data.wording import listed
from estimand.inference.conditions import MOST_CONDITIONS, rows_in
from estimand.inference.models.model import Model
from estimand.inference.models.peaks import PeaksModel
from estimand.inference.models.series import SeriesModel
from estimand.inference.models.weighted import sample_model
from estimand.inference.options import SETTINGS, Options, check_strategy, options_from
from estimand.inference.outcomes import Outcome, attempt
from estimand.inference.rivals import mode_groups

TABLE_OPTIONS = (*OPTIONS, *MODEL_OPTIONS, "at")
KEYWORDS = (*SETTINGS, *TABLE_OPTIONS)
"""Those that `Request.of` takes."""

_MOST_KEPT = 12
"""So many models of one request keep their draws, as many as a figure has panels."""

Unit = list[Outcome[Model]]
"""The model of one group under one condition, followed by those of its failure modes."""


@dataclass(frozen=True)
class Request:
    reading: Reading
    options: Options
    strategy: str
    conditions: Sequence[Mapping[Any, Any]]
    """The rows of `at`: one empty row if there is none."""
    has_rows: bool
    """Whether `at` was given as several rows, or as a table of them."""

    @classmethod
    def of(cls, data: Any, families: Any, strategy: str, **keywords: Any) -> Self:
        """`data` is a sample, plain values, a table, or what `read_groups` returns."""
        asks_for_cure = keywords.get("cure")
        options = options_from(families, **{n: keywords.pop(n) for n in SETTINGS if n in keywords})
        conditions, has_rows = rows_in(keywords.pop("at", None))
        if len(conditions) > MOST_CONDITIONS:
            raise InputError(f"at has {len(conditions):,} rows, and the limit is {MOST_CONDITIONS}")
        is_flexible = check_strategy(strategy) == "flexible" or (
            strategy == "auto" and len(options.candidates) > 1 and options.interval == "calibrated"
        )
        if asks_for_cure and not is_flexible and all(it.cure for it in options.candidates):
            raise InputError(
                "cure is for the flexible curve; ask for that strategy, or name a cure form such "
                "as weibull-cure"
            )
        return cls(read(data, **keywords), options, strategy, conditions, has_rows)

    def alone(self, name: str, several: str) -> Self:
        """For a function that gives one group's results, which then carry the reader's notes."""
        if len({group.keys["group"] for group in self.reading.groups}) > 1:
            raise InputError(f"{name} is for one group; use {several} for several")
        groups = (
            replace(g, sample=g.sample and g.sample.described(self.reading.notes, g.sample.terms))
            for g in self.reading.groups
        )
        return replace(self, reading=replace(self.reading, groups=tuple(groups)))

    def units(self, progress: Progress) -> Iterator[tuple[Unit, Progress]]:
        """Each group's models under each condition, with its part of the progress.

        An error in one group's data is its outcome, and does not lose the others.
        """
        self.options.prepare(progress)
        parts = [list(own) for _, own in groupby(self.reading.groups, lambda g: g.keys["group"])]
        done, kept = 0, 0
        for index, groups in enumerate(parts):
            fitted = self._fitted(groups)
            for condition in self.conditions if any(it.result for it in fitted) else [{}]:
                unit = _in_series([_under(outcome, condition) for outcome in fitted])
                yield unit, part_of(progress, done, len(parts) * len(self.conditions))
                models = [outcome.result for outcome in unit if outcome.result]
                for model in models:
                    model.keeps_draws = kept < _MOST_KEPT
                    model.spare_memory()
                done, kept = done + 1, kept + len(models)
            for fit in (fit for it in fitted if it.result for fit in it.result.shared_fits):
                if index >= _MOST_KEPT:
                    fit.keeps_draws = False
                    fit.release()

    def _fitted(self, groups: Sequence[Group]) -> Unit:
        """The models of a group's failures together, and of each mode."""
        if groups[1:] and self.options.threshold is not None:
            raise InputError("failure modes do not go with a threshold")
        options = replace(self.options, modes=max(len(groups) - 1, 1))
        whole = attempt(groups[0], None, partial(self._model, groups[0], options, None))
        recording = whole.result.recording if whole.result and groups[1:] else None
        modes = []
        for stream, (group, own, unrounded) in enumerate(mode_groups(groups, recording)):
            mode = attempt(group, None, partial(self._model, own, options, whole.result, unrounded))
            if mode.result:
                mode.result.stream = stream
                mode.result.assumes_order = (unrounded or own).assumes_order
            modes.append(mode)
        return [whole, *modes]

    def _model(
        self, group: Group, options: Options, whole: Model | None, unrounded: Group | None = None
    ) -> Model:
        sample, weights = group.sample, group.weights
        assert sample is not None
        is_plain = group.design is None and (weights is None or not np.ptp(weights))
        if options.threshold is not None and not is_plain:
            raise InputError("a threshold does not go with covariates or unequal weights")
        if group.design:
            from estimand.inference.covariates.joint import JointFit
            from estimand.inference.covariates.model import ConditionModel

            design = (unrounded and unrounded.design) or group.design
            return ConditionModel(JointFit(design, options), sample, {})
        if options.threshold is not None:
            model: Model = PeaksModel(Peaks(sample, options.threshold, options.years), options)
        else:
            recording = whole.recording if whole else None
            model = sample_model(sample, options, weights, recording, unrounded)
        if self.strategy != "nonparametric":  # which takes any value
            model.basis.refuse_misfits()
        elif model.extent.least < 0:
            model.positive = False
        return model


def _under(outcome: Outcome[Model], at: Mapping[Any, Any]) -> Outcome[Model]:
    """The outcome under a condition, whose name is added to its group's."""
    if outcome.result is None:
        return outcome
    model, group = outcome.result.under(at), outcome.group
    if (condition := model.condition) is None:
        return outcome

    def named(name: str | None) -> str | None:
        return ", ".join(filter(None, [name, condition.name])) or None

    place = group.place and (named(group.place[0]), group.place[1])
    return Outcome(replace(group, name=named(group.name), place=place), None, model)


def _in_series(unit: Unit) -> Unit:
    """With the whole unit as the series of its modes, if it has several."""
    whole, *modes = unit
    models = [mode.result for mode in modes if mode.result]
    if whole.result is None or len(modes) < 2 or not models:
        return unit
    if whole.result.condition and len(models) < len(modes):
        # A mode's effects may be unlike the others', so no fit of all the failures stands for it.
        lost = listed([str(mode.group.keys["mode"]) for mode in modes if not mode.result])
        reason = f"no estimate for the whole unit without one for {lost}; merge it with a like mode"
        return [replace(whole, result=None, error=NoEstimateError(reason)), *modes]
    series = SeriesModel(whole.result, models, is_whole=len(models) == len(modes))
    return [replace(whole, result=series), *modes]
