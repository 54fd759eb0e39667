"""From the solver's point to coefficients and parameters with names."""

from typing import NamedTuple

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.data.formula import INTERCEPT
from estimand.jit.jets import curvature_at
from estimand.likelihood.covariates.fit import NATURAL, CovariateFit, directions, reported_sign
from estimand.likelihood.covariates.layout import Layout
from estimand.likelihood.model import ParametricModel


class Parameters(NamedTuple):
    names: list[str]
    """Those after the formula's coefficients."""
    values: Floats
    slopes: Floats
    """The derivatives of the values by the point."""


def acts_on_hazard(model: ParametricModel) -> bool:
    """Whether the coefficients are those of a log hazard, which falls as life lengthens."""
    return model.family.kernel.NATURAL[0] in ("minus_log_rate", "gamma0")


def acts_on_logs(model: ParametricModel) -> bool:
    """Whether covariates multiply the values, or their excess over a threshold."""
    family = model.family
    return family.on_log or "threshold" in (
        it.name for it in (*family.parameters, *family.settings)
    )


def parameters_of(fit: CovariateFit, layout: Layout) -> Parameters:
    """The formula's coefficients, then the family's other parameters on an unbounded scale."""
    size, point, located = fit.size, fit.point, fit.size + fit.units.locations
    jets = fit.at_thetas(point[:size], NATURAL, np.arange(size))
    # In natural units first, with each value in a last column beside its derivatives.
    table = np.zeros((point.size, point.size + 1))
    table[:size, :size], table[:size, -1] = fit.slopes_of(jets), jets[:, 0]
    own = np.arange(size, located)
    table[own, own], table[own, -1] = table[0, 0], table[0, 0] * point[own]
    table[own, :size] = np.outer(point[own], [jets[0, curvature_at(0, j)] for j in range(size)])
    own = np.arange(located, point.size)
    table[own, own] = 1.0 if fit.rows.whole["divides"][0] else table[min(1, size - 1), 1]
    table[own, -1] = table[own, own] * point[own]

    to_original, fixed = layout.location.to_original, fit.record["fixed"][0]
    rows = [to_original @ table[[0, *range(size, located)]]]
    at_zero, names = rows[0][0] - table[0], []
    rows[0] *= reported_sign(fit.model)
    for index in np.flatnonzero(np.isnan(fixed[:size]))[1:].tolist():
        name = _name(fit.model, index)
        if index == 1 and own.size and layout.spread and (spread := layout.design.spread):
            rows.append(layout.spread.to_original @ table[[1, *own]])
            names += [name if term == INTERCEPT else f"{name}:{term}" for term in spread.names]
        else:
            rows.append(table[[index]] + directions(fit.model)[index] * at_zero)
            names.append(name)
    if taken := set(names) & set(layout.design.names):
        raise InputError(f"the model has its own {taken.pop()!r}; rename that column")
    whole = np.vstack(rows)
    return Parameters(names, whole[:, -1], whole[:, :-1])


def _name(model: ParametricModel, index: int) -> str:
    natural = model.family.kernel.NATURAL[index]
    if natural.startswith("log_"):
        return f"log({natural.removeprefix('log_')})"
    if directions(model)[index]:  # another component's location
        return natural
    public = next(each for each in model.family.parameters if each.index == index)
    return f"log({public.name})" if public.power else public.name
