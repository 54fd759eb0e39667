"""A whole unit as its failure modes in series: it fails at the first of them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from estimand.core.errors import EstimandError
from estimand.core.notes import Note
from estimand.distributions.curves import Curves
from estimand.distributions.rounding import rounded
from estimand.distributions.series import series
from estimand.inference.models.model import Draws, Model
from estimand.likelihood.model import Fitted


class SeriesModel(Model):
    """The modes' hazards add up, even if the modes are dependent.

    Args:
        together: The model of all the failures together. It has the unit's data, and answers where
            the modes cannot be put in series.
        modes: The model of each mode that has one.
        is_whole: Whether every mode has a model.
    """

    def __init__(self, together: Model, modes: Sequence[Model], is_whole: bool) -> None:
        super().__init__(together.sample, together.options, together, *modes)
        self.together, self.modes, self.is_whole = together, modes, is_whole
        self.positive = together.positive
        self._has_curves: dict[str, bool] = {}

    @property
    def basis(self) -> Model:
        return self.together

    def answering(self, strategy: str) -> Model:
        is_drawn = strategy != "nonparametric" and self.options.interval == "calibrated"
        # Over units that differ, the average of a series is not the series of the averages.
        is_mixed = self.condition is not None and bool(self.condition.averaged)
        if not (self.is_whole and is_drawn) or self.discrete or is_mixed:
            return self.together
        if strategy not in self._has_curves:
            self._has_curves[strategy] = all(_has_curves(mode, strategy) for mode in self.modes)
        return self if self._has_curves[strategy] else self.together

    def under(self, at: Mapping[Any, Any], thinning: int = 1) -> Model:
        modes = [mode.under(at, thinning) for mode in self.modes]
        return SeriesModel(self.together.under(at, thinning), modes, self.is_whole)

    def flexible_curves(self) -> Curves:
        parts = [mode.draws("flexible").curves.continuous() for mode in self.modes]
        return rounded(series(parts), self.recording)

    def family_draws(self) -> Draws:
        """Each family in turn is taken for every mode under which it is plausible."""
        draws = [mode.draws("average") for mode in self.modes]
        by_family = {
            name: series([own.by_family.get(name, own.curves) for own in draws])
            for name in dict.fromkeys(name for own in draws for name in own.by_family)
        }
        return Draws(series([own.curves for own in draws]), by_family)

    def curve_of(self, fitted: Fitted) -> Curves:
        return self.together.curve_of(fitted)

    def fitted_curve(self, strategy: str) -> Curves:
        return series([mode.fitted_curve(strategy) for mode in self.modes])

    def notes(self, strategy: str) -> Iterator[Note]:
        yield Note(
            "series",
            "Each mode has a fit of its own, and the whole unit fails at the first of them. Its "
            "families' fits to all the failures together are shown only for comparison.",
        )
        for mode in self.modes:
            yield from (note for note in mode.notes(strategy) if note.code in _OF_EVERY_MODE)


_OF_EVERY_MODE = ("rounded", "cure", "outside")
"""The codes of the notes that the modes share, and that hold for the whole unit too."""


def _has_curves(mode: Model, strategy: str) -> bool:
    if strategy != "flexible":
        return bool(mode.ensemble.usable) and not mode.ensemble.undetermined
    try:
        mode.draws(strategy)
    except EstimandError:
        return False
    return True
