"""A strategy's curves with their pointwise confidence bands, for plots and exports."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimand.core.errors import EstimandError
from estimand.data.sample import Floats
from estimand.inference.models.model import Model
from estimand.inference.strategies import method_of
from estimand.targets import Cdf, Target

_SIMULATED_POINTS = 6


class Band(NamedTuple):
    """The estimate and its limits at each point. Each limit misses at the estimate's error rate."""

    x: Floats
    value: Floats
    lower: Floats
    upper: Floats


def cdf_of(model: Model, strategy: str, x: Floats) -> Floats:
    """What `estimate` gives for `Cdf` at each point: NaN where it has no estimate."""
    return np.array([method_of(model, Cdf(point), strategy).value() for point in x.tolist()])


def cdf_band(model: Model, strategy: str, x: Floats, asked: Sequence[Target] = ()) -> Band:
    """That of F at the ascending points `x`, through the limits of the `asked` targets."""
    cdf, lower, upper = method_of(model, Cdf(float(x[-1])), strategy).cdf_band(x, asked)
    if model.is_weighted:  # neighbours may come from fits at different effective sizes
        rising = (np.fmax.accumulate(cdf) + np.fmin.accumulate(cdf[::-1])[::-1]) / 2
        cdf = np.where(np.isnan(cdf), cdf, rising)
    lower, upper = np.where(cdf < lower, cdf, lower), np.where(cdf > upper, cdf, upper)
    if model.is_weighted or (strategy in ("average", "select") and not model.discrete):
        # F rises, so a limit at one point also bounds its neighbours. Only widening is safe.
        lower, upper = np.fmin.accumulate(lower[::-1])[::-1], np.fmax.accumulate(upper)
    return Band(x, cdf, lower, upper)


def band_along(
    x: Floats, cases: Sequence[tuple[Model, Target]], strategy: str, marked: Sequence[float] | None
) -> Band:
    """The answers for a model and target at each x, such as levels along their return period.

    Where a limit takes a simulation, it is found at the `marked` points and a few more, and its
    distance from the estimate is interpolated. With None for them, no limits are found.
    """
    rows = np.full((len(cases), 3), math.nan)
    chosen = np.linspace(0, x.size - 1, _SIMULATED_POINTS).round()
    skipped = np.zeros(x.size, bool)
    for index, (model, target) in enumerate(cases):
        try:
            method = method_of(model, target, strategy)
            rows[index, 0] = value = method.value()
            if marked is None or (
                method.simulates and index not in chosen and x[index] not in marked
            ):
                skipped[index] = True
            else:
                lower, upper = (method.bound(sign).value for sign in (-1, 1))
                rows[index, 1:] = min(lower, value), max(upper, value)
        except EstimandError:  # shown as a gap
            pass
        if index + 1 == len(cases) or cases[index + 1][0] is not model:
            model.spare_memory()
    values, *limits = rows.T
    for limit in limits if skipped.any() and not skipped.all() else ():
        is_ratio = (rows[~skipped] > 0).all()
        own, found = (np.log(it.clip(min=1e-300)) if is_ratio else it for it in (values, limit))
        moved = own + np.interp(x, x[~skipped], (found - own)[~skipped])
        limit[skipped] = (np.exp(moved) if is_ratio else moved)[skipped]
    return Band(x, values, *limits)
