"""The formula against the data: tests of a common shape, and of lack of fit."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from estimand.core.arrays import Floats
from estimand.core.notes import Note
from estimand.data.design import Design
from estimand.families.contract import LIMIT, OK
from estimand.likelihood.covariates.fit import CovariateFit, can_vary_spread, has_spread
from estimand.likelihood.covariates.layout import Centred
from estimand.likelihood.covariates.units import Units

LEVEL = 0.05
MOST_CONDITIONS = 40
_FEWEST_FOR_A_SHAPE = 3


@dataclass(frozen=True)
class Check:
    """A likelihood-ratio test under one family, with a correction for few failures."""

    name: str
    """"common shape" or "lack of fit"."""
    family: str
    statistic: float
    df: int
    p_value: float

    @property
    def note(self) -> Note:
        test = f"({self.family}, p = {self.p_value:.2g} on {self.df} df)"
        is_shape = self.name == "common shape"
        if self.p_value >= LEVEL:
            what = "a common shape" if is_shape else "the formula's fit to each condition"
            return Note("check", f"The data do not contradict {what} {test}.")
        if is_shape:
            text = "The shape differs between conditions {}, and the limits do not allow for that"
            return Note("shape-varies", f"{text.format(test)}; give a spread formula.")
        text = f"The formula does not fit the tested conditions {test}"
        return Note("lack-of-fit", f"{text}, and the limits do not allow for that.")


def conditions_of(design: Design) -> np.ndarray | None:
    """Each row's condition, numbered from 0, if the conditions are few and repeat."""
    variables = {**design.variables, **(design.spread.variables if design.spread else {})}
    codes = np.zeros(design.rows.size, np.intp)
    for variable in variables.values():
        own = np.unique(np.asarray(getattr(variable, "codes", variable)), return_inverse=True)[1]
        codes = np.unique(codes * (own.max() + 1) + own, return_inverse=True)[1]
        if codes.max() >= min(MOST_CONDITIONS, design.sample.n / 2):
            return None
    return codes


def checks_of(fit: CovariateFit, conditions: np.ndarray | None) -> tuple[Check, ...]:
    """Where no conditions repeat, the shape is tested for a trend in the formula's terms."""
    units, found = fit.units, []
    if fit.status != OK or not units.locations:
        return ()
    if can_vary_spread(fit.model) and has_spread(fit.model) and not units.spreads:
        found.append(_common_shape(fit, conditions))
    if conditions is not None and (df := int(conditions.max()) - units.locations) > 0:
        columns = np.vstack((_indicators(conditions, units), units.columns[units.locations :]))
        wide = CovariateFit.of(fit.model, replace(units, columns=columns))
        events, left = units.events, units.events - len(columns) - 1
        if wide.status <= LIMIT and left >= 1:
            # For complete normal data, this is the exact F test.
            statistic = max(2 * (wide.loglik - fit.loglik), 0.0)
            p_value = special.fdtrc(df, left, math.expm1(min(statistic / events, 700)) * left / df)
            if not has_spread(fit.model):
                p_value = special.chdtrc(df, statistic)
            found.append(Check("lack of fit", fit.model.name, statistic, df, float(p_value)))
    return tuple(filter(None, found))


def _indicators(conditions: np.ndarray, units: Units) -> Floats:
    matrix = (conditions[:, None] == np.arange(conditions.max() + 1)).astype(float)
    matrix[:, 0] = 1.0
    return Centred.of(matrix, units.weights).columns


def _common_shape(fit: CovariateFit, conditions: np.ndarray | None) -> Check | None:
    units, narrow = fit.units, fit
    left = np.array([units.events - units.locations - 1])
    if conditions is not None:
        seen = np.isfinite(units.lower) & np.isfinite(units.upper)
        distinct = np.unique(conditions[seen] + 1j * units.upper[seen]).real.astype(int)
        enough = np.flatnonzero(np.bincount(distinct) >= _FEWEST_FOR_A_SHAPE)
        if enough.size < 2:
            return None
        kept = np.isin(conditions, enough)
        units, conditions = units.take(kept), enough.searchsorted(conditions[kept])
        units = replace(units, columns=_indicators(conditions, units))
        narrow = CovariateFit.of(fit.model, units)
        left = np.maximum(np.bincount(conditions, units.weights * seen[kept]) - 1, 1)
    df = units.locations
    if left.sum() < 2 * df:
        return None
    wide = CovariateFit.of(
        fit.model, replace(units, columns=np.tile(units.columns, (2, 1)), spreads=df)
    )
    if max(wide.status, narrow.status) != OK:
        return None
    # Bartlett's factor: the statistic's mean for complete normal data, over its degrees of freedom.
    left = left if conditions is not None else np.full(df + 1, left[0] / (df + 1))
    events = left + 1
    mean = events @ (np.log(events / 2) - special.digamma(left / 2))
    mean -= events.sum() * (math.log(events.sum() / 2) - special.digamma(left.sum() / 2))
    statistic = max(2 * (wide.loglik - narrow.loglik), 0.0)
    p_value = float(special.chdtrc(df, statistic * df / mean))
    return Check("common shape", fit.model.name, statistic, df, p_value)
