"""A whole unit as its failure modes in series: it fails at the first of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.errors import EstimandError
from estimand.core.notes import Note
from estimand.distributions.curves import Curves
from estimand.distributions.mixtures import mixture
from estimand.distributions.rounding import rounded
from estimand.distributions.series import series
from estimand.inference.conditions import common_groups
from estimand.inference.models.model import Draws, Model
from estimand.likelihood.model import Fitted
from estimand.targets import Target

_CURVES_OF_ALL_STRATA = 400_000  # which take about 300 MB


class SeriesModel(Model):
    """The modes' hazards add up, even if the modes are dependent.

    They add up within each unit. So where covariates are averaged over, the curves are a mixture
    over strata of like units, each of which is a series.

    Args:
        together: The model of all the failures together. It has the unit's data. Without
            covariates, it answers where the modes cannot be put in series.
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
        if self.condition is not None:  # a formula that holds for each mode cannot hold for all
            return self
        is_drawn = strategy != "nonparametric" and self.options.interval == "calibrated"
        if not (self.is_whole and is_drawn) or self.discrete:
            return self.together
        if strategy not in self._has_curves:
            self._has_curves[strategy] = all(_has_curves(mode, strategy) for mode in self.modes)
        return self if self._has_curves[strategy] else self.together

    def under(self, at: Mapping[Any, Any], thinning: int = 1) -> Model:
        modes = [mode.under(at, thinning) for mode in self.modes]
        return SeriesModel(self.together.under(at, thinning), modes, self.is_whole)

    def efficiency_for(self, target: Target, strategy: str) -> float | None:
        return self.together.efficiency_for(target, strategy)

    def _counted_at(self, efficiency: float, strategy: str) -> Model:
        together, *modes = (
            it.at_efficiency(efficiency, strategy) for it in (self.together, *self.modes)
        )
        return SeriesModel(together, modes, self.is_whole)

    @cached_property
    def _strata(self) -> tuple[list[float], list[list[Model]]]:
        """Each stratum's share of the units, and the models of its modes."""
        conditions = [mode.condition for mode in self.modes if mode.condition]
        if not (conditions and conditions[0].averaged):
            return [1.0], [list(self.modes)]
        groups = common_groups(conditions)
        by_stratum = list(zip(*(mode.strata(groups) for mode in self.modes), strict=True))
        shares = [modes[0][0] for modes in by_stratum]
        return shares, [[model for _, model in modes] for modes in by_stratum]

    def _draws_of(self, mode: Model, strategy: str) -> Draws:
        """Those of a mode in one stratum, thinned if all the strata's would be too many to hold."""
        draws, strata = mode.draws(strategy), self._strata[1]
        if mode in self.modes:
            return draws
        mode.release()
        count = draws.curves.draws
        excess = count * len(strata) * len(self.modes) / _CURVES_OF_ALL_STRATA
        # By a power of two, so that the draws of any two conditions can be paired.
        kept = np.arange(0, count, 2 ** max(math.ceil(math.log2(excess)), 0))
        return draws.transformed(lambda curves: curves.take(kept))

    def flexible_curves(self) -> Curves:
        shares, strata = self._strata
        parts = [
            series([self._draws_of(mode, "flexible").curves.continuous() for mode in modes])
            for modes in strata
        ]
        return rounded(mixture(parts, shares), self.recording)

    def family_draws(self) -> Draws:
        """Each family in turn is taken for every mode under which it is plausible."""
        shares, strata = self._strata
        draws = [[self._draws_of(mode, "average") for mode in modes] for modes in strata]

        def under(family: str) -> Curves:
            parts = [series([it.by_family.get(family, it.curves) for it in own]) for own in draws]
            return mixture(parts, shares)

        families = dict.fromkeys(family for mode in draws[0] for family in mode.by_family)
        return Draws(under("any family"), {family: under(family) for family in families})

    def curve_of(self, fitted: Fitted) -> Curves:
        return self.together.curve_of(fitted)

    def fitted_curve(self, strategy: str) -> Curves:
        shares, strata = self._strata
        parts = [series([mode.fitted_curve(strategy) for mode in modes]) for modes in strata]
        return mixture(parts, shares)

    def notes(self, strategy: str) -> Iterator[Note]:
        yield Note(
            "series",
            "Each mode has a fit of its own, and the whole unit fails at the first of them.",
        )
        for mode in self.modes:
            yield from (note for note in mode.notes(strategy) if note.code in _OF_EVERY_MODE)


_OF_EVERY_MODE = ("rounded", "taken-as-exact", "cure", "outside", "standardised")
"""The codes of the notes that the modes share, and that hold for the whole unit too."""


def _has_curves(mode: Model, strategy: str) -> bool:
    if strategy != "flexible":
        return bool(mode.ensemble.usable) and not mode.ensemble.undetermined
    try:
        mode.draws(strategy)
    except EstimandError:
        return False
    return True
