"""Fits of many models that share rows and draw their columns from one matrix."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import Floats
from estimand.core.errors import NoEstimateError
from estimand.data.basis import triangle_of
from estimand.data.design import Design
from estimand.data.formula import INTERCEPT
from estimand.data.sample import Flags
from estimand.data.wording import listed
from estimand.regression.families import Family
from estimand.regression.glm.fit import fit_glm
from estimand.regression.glm.result import MeanRegression
from estimand.regression.response import checked_response
from estimand.regression.result import Regression

Places = NDArray[np.intp]

_BATCH_CELLS = 1 << 19


class SubsetFits(NamedTuple):
    """Models with equally many parameters, one a row. The intercept is that at `centre_of`."""

    models: Places
    places: Places
    """Of each model's parameters among the wide model's."""
    loglik: Floats
    coef: Floats
    cov: Floats
    """Model-based."""


def most_models(design: Design, is_linear: bool) -> int:
    """Least squares reads the rows only once, so only its columns count."""
    size, width = design.matrix.shape
    if is_linear:
        return max(min(2**20, 2**35 // width**3), 2)
    return max(min(2**16, 2**35 // (size * width)), 2)


def centre_of(design: Design) -> Floats:
    """An origin for the columns that lies among the data, so that no digits cancel."""
    centre = design.matrix.mean(axis=0) * (INTERCEPT in design.names)
    centre[0] = 0.0
    return centre


def fit_subsets(wide: Regression, included: Flags, centre: Floats) -> Iterator[SubsetFits]:
    """`included` has a row for each model and a column for each of the wide model's parameters."""
    design = wide.design
    matrix = design.matrix - centre
    is_linear = (wide.family, wide.link) == ("gaussian", "identity")
    triangle = _triangle(design, matrix) if is_linear else None
    sizes = included.sum(axis=1)
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for models in np.array_split(
            alike, min(alike.size, _batches(alike.size, included.shape[1]))
        ):
            places = np.nonzero(included[models])[1].reshape(models.size, size)
            if triangle is None:
                fits = zip(*(_fit(wide, matrix, each) for each in places), strict=True)
                yield SubsetFits(models, places, *map(np.array, fits))
            else:
                yield SubsetFits(models, places, *_least_squares(wide, triangle, places))


def _batches(count: int, width: int) -> int:
    return count * width**2 // _BATCH_CELLS + 1


def _triangle(design: Design, matrix: Floats) -> Floats:
    """R of the QR decomposition of the columns and the response: all that least squares needs."""
    rows = np.column_stack([matrix, design.response - design.extras.get("offset", 0.0)])
    level = rows[:, -1].mean() * (INTERCEPT in design.names)
    rows[:, -1] -= level
    rows *= np.sqrt(design.extras.get("weights", np.ones(1)))[:, None]
    triangle = triangle_of(rows)
    triangle[0, -1] += level * triangle[0, 0]
    return triangle


def _least_squares(
    wide: Regression, triangle: Floats, places: Places
) -> tuple[Floats, Floats, Floats]:
    """Each model has a QR decomposition of its own, so that errors cannot build up among them."""
    (count, width), size = places.shape, wide.design.rows.size
    with_response = np.column_stack([places, np.full(count, -1)])
    small = np.asarray(np.linalg.qr(triangle.T[with_response].mT, mode="r"))
    root, length = np.linalg.inv(small[:, :-1, :-1]), small[:, -1, -1]
    coef = (root @ small[:, :-1, -1:])[..., 0]
    root *= (length / np.sqrt(size - width))[:, None, None]
    return wide.loglik - size * np.log(np.abs(length / triangle[-1, -1])), coef, root @ root.mT


def _fit(wide: Regression, matrix: Floats, places: Places) -> tuple[float, Floats, Floats]:
    design = wide.design
    try:
        if isinstance(wide, MeanRegression):
            family = Family(wide.family, wide.link)
            response, weights = checked_response(design, family)
            fit = fit_glm(matrix[:, places], response, family, weights, design.extras.get("offset"))
            return fit.loglik, fit.coef, fit.cov
        from estimand.regression.censored.result import submodel

        return submodel(wide, matrix[:, places[:-1]])
    except NoEstimateError as error:
        names = [term.name for term in design.terms if term.columns[0] in places]
        raise NoEstimateError(f"in the model with {listed(names)}, {error}") from None
