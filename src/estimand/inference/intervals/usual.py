"""Other programs' limits, for comparison. They are not calibrated, and can miss far too often."""

from abc import ABC
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import NormalDist

import numpy as np
from scipy import special

from estimand.core.errors import InputError
from estimand.core.notes import Note
from estimand.core.parallel import Progress, silent
from estimand.data.sample import Floats
from estimand.families.contract import LIMIT
from estimand.inference.calibration.simulation import Simulation
from estimand.inference.ensemble import Member
from estimand.inference.intervals.likelihood import OnProfile
from estimand.inference.intervals.method import Bound
from estimand.likelihood.curves import value_under
from estimand.likelihood.limits import normal_critical, profile_place, wald_place
from estimand.likelihood.rows import Rows
from estimand.numerics.roots import crossing
from estimand.targets import Quantile, Target


class _Usual(OnProfile, ABC):
    @property
    def members(self) -> list[Member]:
        return [self.ensemble.best] if self.strategy == "select" else self.ensemble.plausible

    def notes(self) -> Iterator[Note]:
        name, fault = "Wald" if self.interval == "wald" else self.interval, "is not calibrated"
        if len(self.ensemble.members) > 1:
            choice = "model" if self.strategy == "select" else "weights among the models"
            fault = f"ignores the choice of {choice}"
        text = f"This {name} interval {fault}, and can miss far more often than stated."
        yield Note("uncalibrated", text)


class Profile(_Usual):
    """The selected family's profile limits, or where the averaged tail area meets its level."""

    interval = "profile"

    def place(self, along: int) -> float:
        z = along * normal_critical(self.alpha)
        if self.strategy == "select":
            return profile_place(self.ensemble.best.condensed, self.axis, z)
        return self.ensemble.place_at(self.axis, z)


class Wald(_Usual):
    """Where the weighted mean of the candidates' Wald tail areas meets its level."""

    interval = "wald"

    def place(self, along: int) -> float:
        members, axis, z = self.members, self.axis, along * normal_critical(self.alpha)
        if len(members) == 1:
            return wald_place(members[0].fitted, axis, z)
        total, normal = sum(member.weight for member in members), NormalDist()
        marks = [[wald_place(member.fitted, axis, at) for at in (0, z)] for member in members]

        def area(place: float) -> float:
            return sum(
                member.weight / total * normal.cdf(z * (place - centre) / (limit - centre))
                if limit != centre
                else member.weight / total * (place >= centre)
                for member, (centre, limit) in zip(members, marks, strict=True)
            )

        return crossing(area, normal.cdf(z), marks[0][1], axis.step, axis.ends)

    def _bound_at(self, place: float, sign: int, unconverged: float = 0.0) -> Bound:
        return super()._bound_at(place, sign)._replace(note=None)  # it needs no constrained fit

    def cdf_band(self, x: Floats, asked: Sequence[Target]) -> Floats:
        """Wald limits of F are not those of the quantiles, so a quantile's band uses the latter."""
        band, shares = super().cdf_band(x, asked), [it.quantile_share for it in asked]
        if self.model.discrete or not any(shares):
            return band
        odds = np.union1d(np.linspace(-14, 14, 113), special.logit(list(filter(None, shares))))
        methods = [self.about(Quantile(p)) for p in special.expit(odds).tolist()]
        for row, sign in ((1, 1), (2, -1)):
            limits = np.maximum.accumulate([method.bound(sign).value for method in methods])
            band[row] = special.expit(np.interp(x, limits, odds))
        return band


class Bootstrap(_Usual):
    """Percentiles of each family refitted to its own samples, pooled by the weights."""

    interval = "bootstrap"

    def refusal(self) -> str | None:
        if self.model.sample.background:
            return "there is no bootstrap with background mortality; use profile"
        if not isinstance(self.model.simulation, Simulation):
            return "with a formula or weights there is no bootstrap"
        return None

    def place(self, along: int) -> float:
        return self.axis.inside(self.bound(along * self.target.direction).value)

    def bound(self, sign: int, progress: Progress = silent) -> Bound:
        share = self.alpha if sign < 0 else 1 - self.alpha
        limit = np.quantile(self._estimates, share, method="inverted_cdf")
        return Bound(float(limit), left_out=1 - self._estimates.size / self.draws)

    @cached_property
    def _estimates(self) -> Floats:
        """Those of the simulated samples that have one."""
        simulation, members = self.model.simulation, self.members
        weights = np.cumsum([member.weight for member in members])
        ends = np.round(self.draws * weights / weights[-1]).astype(int)
        values = []
        for member, first, end in zip(members, [0, *ends], ends, strict=False):
            source, model = simulation.source(member.fitted), member.candidate.model
            for index in range(first, end):
                if (table := simulation.table(source, index)) is None:
                    raise InputError(
                        "the bootstrap is for samples of under 3,000 events; use profile"
                    )
                fitted = model.fit(Rows(table, model.family.on_log))
                if fitted.status <= LIMIT:
                    values.append(value_under(fitted, self.target))
        return np.array(values)
