"""Expectations under a model or a distribution, by enumeration or quadrature."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from estimand.core.arrays import Floats, in_batches, product_grid, unwrapped
from estimand.core.calls import OverRows, quietly
from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.numerics.quadrature import Owners, integrate, series
from estimand.risk.models.laws import Law, check_total, law_from, outcomes_of
from estimand.risk.models.model import Model, is_model, model_from

_BATCH = 250_000


class Expected(NamedTuple):
    value: Floats
    error: Floats
    """An estimate of the numerical error, on the safe side."""


@checks_keywords
def expect(function: Callable[[Any], Any], distribution: Any, at: Any = None) -> Any:
    """The mean of `function(y)` for one observation y, by enumeration or quadrature.

    Args:
        function: It returns a number or an array.
        distribution: A scipy.stats distribution, a pair of independent ones, or a `Model`.
        at: The parameters, for a model.

    Raises:
        NoEstimateError: If the expectation diverges, or the function has no value somewhere.
    """
    if isinstance(distribution, Model) or (at is not None and is_model(distribution)):
        law = (model := model_from(distribution)).law(model.point(at))
    else:
        law = law_from(distribution)
    return unwrapped(expectation(OverRows(function, "the function"), law).value)


def expectation(
    function: Callable[[Floats], Floats],
    law: Law,
    rtol: float = 1e-10,
    atol: Any = 0.0,
    normalised: bool = True,
) -> Expected:
    """The mean of a function that maps m observations to an array of shape (m, ...).

    The error aimed at is `rtol` times the mean absolute value, plus `atol`. Give `atol` for an
    entry that may be nothing but rounding noise. The total probability must come to 1, which
    also shows that no mass was missed, unless the law is not said to be `normalised`.
    """
    shape: tuple[int, ...] = ()

    def columns(y: Floats) -> Floats:
        nonlocal shape
        values = np.asarray(function(y), np.float64)
        shape = values.shape[1:]
        return np.column_stack([np.ones(len(y)), values.reshape(len(y), -1)])

    atol = np.append(0.0, atol) if np.ndim(atol) else atol
    with quietly():
        if len(law.parts) == 1:
            (sums,), (errors,), log_unit = _sums(lambda y, _: columns(y), law, 1, rtol, atol)
        else:
            sums, errors, log_unit = _nested(columns, law.parts, max(rtol, 1e-8), atol)
        if normalised:
            check_total(float(sums[0] * np.exp(log_unit)), float(errors[0] / sums[0]))
    return Expected((sums[1:] / sums[0]).reshape(shape), (errors[1:] / sums[0]).reshape(shape))


def _sums(
    function: Callable[[Floats, Owners], Floats], law: Law, owners: int, rtol: float, atol: Any
) -> tuple[Floats, Floats, float]:
    """Each owner's sums and their errors, and the logarithm of the unit that they are in."""
    if not law.support.discrete:
        axis = law.axis()
        integral = integrate(function, axis, owners, rtol, atol)
        return integral.values, integral.errors, axis.top
    y, logs = outcomes_of(law)
    if not len(y):
        raise InputError("no outcome has any probability at these values of the parameters")
    weights, rows = np.exp(logs - logs.max()), []
    for batch in in_batches(np.arange(owners), len(y), _BATCH):
        found = function(np.tile(y, len(batch)), np.repeat(batch, len(y)))
        rows += [
            series(y, weights, block, law.support.ends) for block in np.split(found, len(batch))
        ]
    values, errors = np.array(rows).transpose(1, 0, 2)
    return values, errors, logs.max()


def _shoulders(law: Law) -> Floats:
    centre, below, above = law.modes[0]
    values = np.clip([centre - below, centre + above], *law.support.ends)
    return np.where(law.support.holds(values), values, centre)


def _nested(
    function: Callable[[Floats], Floats], parts: tuple[Law, ...], rtol: float, atol: Any
) -> tuple[Floats, Floats, float]:
    if len(parts) > 2:
        raise InputError(
            f"quadrature takes one or two dimensions, not {len(parts):,}; state the model for a "
            "sufficient statistic, or use es.risk.simulate"
        )
    # An entry may be only noise along an inner line, or cancel there, so go by its usual size.
    usual = [_shoulders(part) for part in parts]
    sizes = np.median(np.nan_to_num(abs(function(product_grid(usual))), posinf=0), axis=0)
    inner_unit, atol = 0.0, atol + rtol * sizes

    def inner(first: Floats, _: Owners) -> Floats:
        nonlocal inner_unit
        found = []
        for some in in_batches(first, 1, 400):

            def pairs(second: Floats, owner: Owners, some: Floats = some) -> Floats:
                return function(np.column_stack([some[owner], second]))

            values, _errors, inner_unit = _sums(pairs, parts[1], len(some), rtol / 10, atol / 10)
            found.append(values)
        return np.concatenate(found)

    (sums,), (errors,), unit = _sums(inner, parts[0], 1, rtol, atol)
    return sums, errors + rtol * abs(sums), unit + inner_unit
