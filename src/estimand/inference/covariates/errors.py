"""The flexible curve as a regression's error distribution.

The curves are those of one sample, the residuals. Each is paired with a draw of the coefficients,
and moved and stretched as far as those coefficients would have moved and stretched the residuals.
"""

from dataclasses import fields, replace
from functools import cached_property, partial

import numpy as np

from estimand.core.notes import Note
from estimand.data.background import Background, CarriedBackground
from estimand.data.recording import Recording
from estimand.data.sample import Floats, Sample
from estimand.distributions.background import all_cause, lifetime_knots
from estimand.distributions.curves import Curves
from estimand.distributions.piecewise import tabulate
from estimand.inference.conditions import Condition
from estimand.inference.covariates.smooth import Drawn, Effects, SmoothPosterior
from estimand.inference.covariates.standardising import relative_logits, standardised
from estimand.inference.flexible.tail import with_bounded_tail
from estimand.inference.models.model import DrawOwner
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import Options
from estimand.likelihood.covariates.units import Units


class Errors(DrawOwner):
    def __init__(
        self, units: Units, options: Options, on_log: bool, background: Background | None
    ) -> None:
        super().__init__()
        self.units, self.options, self.on_log, self.background = units, options, on_log, background
        self.recording = Recording(0.0 if on_log else None)  # residuals lie on no step

    @cached_property
    def drawn(self) -> Drawn:
        """Never released: they are a few numbers a draw, and slow to draw again."""
        rng = np.random.default_rng([self.options.seed, 3])
        return SmoothPosterior.of(self.units, self.on_log).draw(self.options.curves, rng)

    @property
    def best(self) -> Effects:
        return self.drawn.best

    def residuals(self, values: Floats) -> Floats:
        """Each unit's value, carried to the mean of the columns."""
        units, best = self.units, self.best
        y = units.scaled(values, self.on_log) - best.location @ units.columns[: units.locations]
        y = best.centre + (y - best.centre) * np.exp(
            -best.spread @ units.columns[units.locations :]
        )
        return np.where(values == -np.inf, values, np.exp(y)) if self.on_log else y

    @cached_property
    def _of_residuals(self) -> SampleModel:
        units = self.units
        lower, upper, entry = map(self.residuals, (units.lower, units.upper, units.entry))
        sample = Sample.from_intervals(lower, upper, entry=entry).weighted(units.weights)
        if self.background:
            at_one, at_e = (np.log(self.residuals(np.full(lower.size, x))) for x in (1, np.e))
            own = {each.name: getattr(self.background, each.name) for each in fields(Background)}
            vars(sample)["background"] = CarriedBackground(
                **own, shifts=-at_one / (at_e - at_one), powers=1 / (at_e - at_one)
            )
        return SampleModel(sample, self.options, recording=self.recording)

    @property
    def notes(self) -> tuple[Note, ...]:
        """What the sampler of the residuals' curves has to say."""
        if self._of_residuals.sampler_notes is None:
            self._owned("curves", self._of_residuals.drawing)
        return self._of_residuals.sampler_notes or ()

    def at(self, condition: Condition, thinning: int) -> Curves:
        """The residuals' curves under a condition: one in every `thinning`."""
        drawing = self._owned("curves", self._of_residuals.drawing)
        (drawn, efficiency, _), located = self.drawn, self.units.locations
        if thinning > 1:
            kept = np.arange(0, drawing.curves.draws, thinning)
            drawing = replace(drawing, curves=drawing.curves.take(kept))
            drawn = Effects(*(values[kept] for values in drawn))
        with np.errstate(over="ignore"):
            stretches = np.exp(drawn.log_scale + condition.rows[:, located:] @ drawn.spread.T)
        shifts = self.best.centre * (1 - stretches) + drawn.centre
        shifts += condition.rows[:, :located] @ drawn.location.T
        shares, population = condition.shares, condition.population
        if population is None or shares.size == 1:
            curves = with_bounded_tail(*standardised(drawing, shifts, stretches, shares))
        else:
            typical = standardised(
                drawing, shares[None] @ shifts, shares[None] @ stretches, np.ones(1)
            )
            mixed = partial(relative_logits, drawing.curves, shifts, stretches, condition)
            curves = tabulate(mixed, lifetime_knots(typical[0], population), drawing.curves)
        curves.efficiency = min(curves.efficiency, efficiency)
        return all_cause(curves, population) if population else curves
