"""Generalised least squares, and what goes wrong with least squares when its premises fail."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, check_number
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.data.basis import Basis, Columns, basis_of
from estimand.data.columns.source import Source
from estimand.data.columns.variables import read_variables
from estimand.data.design import Design
from estimand.data.io.table import Column
from estimand.data.model_frame import build_design
from estimand.estimators.result import Result
from estimand.numerics.linalg import covariance_root
from estimand.regression.glm.fit import Glm

MAX_ROWS = 10_000


def error_root(given: Any, design: Design) -> Floats:
    """The Cholesky factor, for the rows used, of a covariance of all the table's rows."""
    size = design.used.size
    if design.rows.size > design.used.sum():
        raise InputError("a covariance of the errors needs one row for each unit, not a count")
    if size > MAX_ROWS:
        raise InputError(f"a covariance of the errors is limited to {MAX_ROWS:,} rows")
    try:
        matrix = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError("error_cov must be a matrix of numbers") from None
    if matrix.shape != (size, size):
        raise InputError(f"error_cov must be {size} by {size}, as the rows are, not {matrix.shape}")
    if not design.used.all():
        matrix = matrix[np.ix_(design.used, design.used)]
    if not np.isfinite(matrix).all():
        raise InputError("error_cov must hold finite numbers")
    if (root := covariance_root(matrix)) is None:
        raise InputError("error_cov must be symmetric and positive definite")
    return root


def whitened(model: Glm, root: Floats) -> Glm:
    """The same regression on rows whose errors are uncorrelated, with equal variance."""
    from scipy.linalg import solve_triangular

    basis = model.basis
    both = np.column_stack([basis.columns.formed, model.response - model.offset])
    both = solve_triangular(root, both, lower=True, check_finite=False)
    columns, triangle = np.linalg.qr(both[:, :-1])
    turn = np.linalg.inv(triangle)
    basis = Basis(Columns(columns), basis.centre, basis.rotation @ turn, basis.to_original @ turn)
    return Glm(model.family, basis, both[:, -1], model.weights, 0.0)


@checks_keywords
def omitted_variable_bias(
    formula: str, data: Any, omitted: Mapping[str, float], *, sigma: float | None = None
) -> Result:
    """The bias of least squares when the true model has terms that the formula lacks.

    With truth X beta + Z gamma, the bias is (X'X)^-1 X'Z gamma.

    Args:
        formula: The regression that is fitted, such as "y ~ x".
        data: A path, a mapping of columns, or a data frame.
        omitted: Each omitted column's name, with its true coefficient.
        sigma: The standard deviation of the true model's errors.

    Returns:
        Each coefficient's bias as `params`. Given `sigma`, `cov` is the estimates' covariance,
        and the limits hold the error of the estimate in 95% of samples.
    """
    if not isinstance(omitted, Mapping) or not omitted:
        raise InputError("omitted must map each omitted column to its coefficient, as in {'z': 3}")
    source = Source(data)
    columns = {name: source.column(str(name), "omitted") for name in omitted}
    effect = sum(
        check_number(f"the coefficient of {name!r}", omitted[name]) * np.asarray(values)
        for name, values in read_variables(source, columns, numbers=columns).items()
    )
    offset = Column(" or ".join(column.name for column in columns.values()), np.asarray(effect))
    design = build_design(formula, source, {"offset": offset, "count": "none", "event": "none"})
    basis = basis_of(design.matrix, design.names)
    back = basis.to_original
    return Result.of(
        design.names,
        back @ basis.columns.sums(design.extras["offset"]),
        None if sigma is None else check_number("sigma", sigma, 0) ** 2 * back @ back.T,
        method="Omitted-variable bias",
        n=design.rows.size,
        notes=tuple(Note("reading", text) for text in design.notes),
    )
