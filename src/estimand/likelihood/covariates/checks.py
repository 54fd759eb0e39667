"""The formula against the data: tests of a common shape, and of lack of fit.

Where conditions repeat, lack of fit is tested against a location for each. Otherwise the formula is
tested against a broken line in each numeric covariate, and against the products of its columns.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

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
SHAPE, FIT, LINEARITY, ADDITIVITY = "common shape", "lack of fit", "linearity", "additivity"
_FEWEST_FOR_A_SHAPE = 3
_BREAKS = (0.1, 0.35, 0.65, 0.9)  # the quantiles of a covariate at which its line may break
_MOST_PRODUCTS = 21  # as many as seven columns have


@dataclass(frozen=True)
class Check:
    """A likelihood-ratio test under one family, with a correction for few failures."""

    name: str
    """"common shape", "lack of fit", "linearity" or "additivity"."""
    family: str
    statistic: float
    df: int
    p_value: float
    """For linearity, it is multiplied by the number of covariates tested (Bonferroni)."""
    covariate: str | None = None
    """For linearity, the covariate whose effect fits worst."""

    @property
    def is_passed(self) -> bool:
        return self.p_value >= LEVEL

    @property
    def evidence(self) -> str:
        return f"({self.family}, p = {self.p_value:.2g} on {self.df} df)"


def notes_on(checks: Sequence[Check], design: Design, is_flexible: bool = False) -> Iterator[Note]:
    """A caution for each failed test; or else what was tested, and what was not."""
    allowed = "allow for that only in part" if is_flexible else "do not allow for that"
    for check in checks:
        if not check.is_passed:
            finding, remedy = _finding(check)
            code = "shape-varies" if check.name == SHAPE else "lack-of-fit"
            yield Note(code, f"{finding} {check.evidence}, and the limits {allowed}{remedy}.")
    if not checks or not all(check.is_passed for check in checks):
        return
    passed = [f"{_ASSUMPTIONS[check.name]} {check.evidence}" for check in checks]
    tested, needed = {check.name for check in checks}, [] if design.spread else [SHAPE]
    if FIT not in tested and conditions_of(design) is None:
        needed += [LINEARITY] if _numeric_covariates(design) else []
        needed += [ADDITIVITY] if len(design.variables) > 1 else []
    untested = [_ASSUMPTIONS[name] for name in needed if name not in tested]
    untested.append("the formula beyond the tested conditions")
    agreed, unknown = " or ".join(passed), " or ".join(untested)
    yield Note("check", f"The data do not contradict {agreed}. They cannot test {unknown}.")


_ASSUMPTIONS = {
    SHAPE: "a common shape",
    FIT: "the formula's fit to each condition",
    LINEARITY: "the form of each numeric term",
    ADDITIVITY: "the absence of interactions",
}


def _finding(check: Check) -> tuple[str, str]:
    """What a failed test found, and a clause on what to do."""
    return {
        SHAPE: ("The shape differs between conditions", "; give a spread formula"),
        FIT: ("The formula does not fit the tested conditions", ""),
        LINEARITY: (
            f"The effect of {check.covariate} does not have the formula's form",
            f"; make it a spline, as in bs({check.covariate}, df=5)",
        ),
        ADDITIVITY: ("The covariates interact", "; add their products, as in a * b"),
    }[check.name]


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


def checks_of(fit: CovariateFit, design: Design) -> tuple[Check, ...]:
    """Those that the data allow. Where no conditions repeat, the shape is tested for a trend."""
    units, conditions, found = fit.units, conditions_of(design), []
    if fit.status != OK or not units.locations:
        return ()
    if can_vary_spread(fit.model) and has_spread(fit.model) and not units.spreads:
        found.append(_common_shape(fit, conditions))
    if conditions is not None:
        found.append(_against_wider(FIT, fit, _indicators(conditions, units)))
    else:
        found += [_linearity(fit, design), _additivity(fit, design)]
    return tuple(filter(None, found))


def _numeric_covariates(design: Design) -> dict[str, Floats]:
    """Those that take more than two values."""
    numeric = {name: it for name, it in design.variables.items() if isinstance(it, np.ndarray)}
    return {name: it for name, it in numeric.items() if ((it > it.min()) & (it < it.max())).any()}


def _linearity(fit: CovariateFit, design: Design) -> Check | None:
    found = []
    for name, values in _numeric_covariates(design).items():
        broken = np.abs(values - np.quantile(values, _BREAKS)[:, None])
        if check := _against_wider(LINEARITY, fit, broken):
            found.append(replace(check, covariate=name))
    if not found:
        return None
    worst = min(found, key=lambda check: check.p_value)
    return replace(worst, p_value=min(len(found) * worst.p_value, 1.0))


def _additivity(fit: CovariateFit, design: Design) -> Check | None:
    # The columns of one term, such as a spline's, have names that differ only in brackets.
    terms = [re.sub(r"\[.*?\]", "", name) for name in design.names]
    varying = np.flatnonzero(np.ptp(design.matrix, axis=0)).tolist()
    pairs = [(a, b) for a, b in combinations(varying, 2) if terms[a] != terms[b]]
    if len(design.variables) < 2 or not 0 < len(pairs) <= _MOST_PRODUCTS:
        return None
    centred = (design.matrix - design.matrix.mean(axis=0)).T
    return _against_wider(ADDITIVITY, fit, np.array([centred[a] * centred[b] for a, b in pairs]))


def _against_wider(name: str, fit: CovariateFit, added: Floats) -> Check | None:
    """The test against a formula with more columns, of which only what is new counts."""
    units, shares = fit.units, fit.units.weights / fit.units.weights.sum()
    located, spread = np.split(units.columns, [units.locations])
    added = added - (added @ shares)[:, None]
    added = added / np.sqrt(added**2 @ shares).clip(min=1e-300)[:, None]
    added -= (added * shares) @ located.T @ located
    variances, axes = np.linalg.eigh((added * shares) @ added.T)
    is_new = variances > 1e-8
    added = (axes[:, is_new] / np.sqrt(variances[is_new])).T @ added
    df, events = len(added), units.events
    if not df or (left := events - len(units.columns) - df - 1) < 1:
        return None
    wide = CovariateFit.of(fit.model, replace(units, columns=np.vstack((located, added, spread))))
    if wide.status > LIMIT:
        return None
    # For complete normal data, this is the exact F test.
    statistic = max(2 * (wide.loglik - fit.loglik), 0.0)
    p_value = special.fdtrc(df, left, math.expm1(min(statistic / events, 700)) * left / df)
    if not has_spread(fit.model):
        p_value = special.chdtrc(df, statistic)
    return Check(name, fit.model.name, statistic, df, float(p_value))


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
    return Check(SHAPE, fit.model.name, statistic, df, p_value)
