"""Orthonormal columns with a model matrix's span, so that units and origins cost no digits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, NoEstimateError
from estimand.data.wording import listed, quoted
from estimand.numerics.linalg import inverse_root

# A column is collinear if what sets it apart from the others is this small beside their values.
_RESOLUTION = 1e-12
# Up to this condition number, cross-products lose few digits and are far cheaper than QR.
_WELL_CONDITIONED = 100.0
# Up to this one, the columns need not even be centred.
_BENIGN = 20.0
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Columns:
    """The matrix `stored @ turn`. On many rows, turning each result is cheaper than forming it."""

    stored: Floats
    turn: Floats | None = None

    @cached_property
    def formed(self) -> Floats:
        return self.stored if self.turn is None else _turned(self.stored, self.turn)

    def times(self, coef: Floats) -> Floats:
        return self.stored.dot(coef if self.turn is None else self.turn @ coef)

    def sums(self, values: Floats) -> Floats:
        """Each column's inner product with the values."""
        sums = values.dot(self.stored)
        return sums if self.turn is None else sums @ self.turn

    def gram(self, weights: Floats) -> Floats:
        products = gram(self.stored, weights)
        return products if self.turn is None else self.turn.T @ products @ self.turn

    def quadratic_forms(self, root: Floats) -> Floats:
        """The squared length of each row after multiplying it by `root`."""
        root = root if self.turn is None else self.turn @ root
        if self.stored.size <= _BLOCK_CELLS:
            return _squared_lengths(root.T.dot(self.stored.T))
        parts = (root.T @ self.stored[block].T for block in blocks(self.stored))
        return np.concatenate([_squared_lengths(part) for part in parts])

    def at(self, rows: slice) -> "Columns":
        return Columns(np.asfortranarray(self.stored[rows]), self.turn)


@dataclass(frozen=True, eq=False)
class Basis:
    """`columns` is `(matrix - centre) @ rotation`, and `matrix @ to_original` up to rounding."""

    columns: Columns
    centre: Floats
    rotation: Floats
    to_original: Floats
    """Turns coefficients of `columns` into those of the matrix."""

    def rows(self, matrix: Floats) -> Floats:
        """Other rows of the model matrix in these coordinates."""
        return (matrix - self.centre) @ self.rotation

    def project(self, values: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """The least-squares coefficients and residuals, under the basis's own weights."""
        coef = np.zeros(self.centre.size)
        for _ in range(2):  # the second pass restores the digits that a large mean took
            step = self.columns.sums(shares * values)
            coef, values = coef + step, values - self.columns.times(step)
        return coef, values


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A matrix of mostly zeros, as for a factor of many levels, by its rows' outer products."""

    width: int
    cells: NDArray[np.intp]
    products: Floats

    @classmethod
    def of(cls, matrix: Floats, basis: Basis) -> "SparseRows | None":
        """None if it has few zeros, or if its own cross-products would lose digits."""
        (size, width), most = matrix.shape, int(np.count_nonzero(matrix, axis=1).max())
        if width < max(40, 8 * most) or size * most**2 > 2e7:
            return None
        if np.abs(basis.to_original.T * np.linalg.norm(matrix, axis=0)).max() > 1e3:
            return None
        places = np.argsort(matrix == 0, axis=1, kind="stable")[:, :most]
        values = np.take_along_axis(matrix, places, axis=1)
        cells = (places[:, :, None] * width + places[:, None]).reshape(size, -1)
        return cls(width, cells, (values[:, :, None] * values[:, None]).reshape(size, -1))

    def gram(self, weights: Floats) -> Floats:
        terms = (self.products * weights[:, None]).ravel()
        sums: Any = np.bincount(self.cells.ravel(), terms, self.width**2)
        return sums.reshape(self.width, -1)

    def quadratic_forms(self, root: Floats) -> Floats:
        return np.einsum("ij,ij->i", root.dot(root.T).ravel()[self.cells], self.products)


def numbered(width: int) -> list[str]:
    return [f"column {place + 1}" for place in range(width)]


def blocks(matrix: Floats) -> list[slice]:
    """Runs of rows that fit in the processor's cache."""
    step = max(_BLOCK_CELLS // matrix.shape[1], 512)
    return [slice(start, start + step) for start in range(0, len(matrix), step)]


def gram(columns: Floats, weights: Floats) -> Floats:
    """The sum over rows of weight, which is not negative, times the row's outer product."""
    roots = np.sqrt(weights)
    if columns.size <= _BLOCK_CELLS:
        part = columns.T * roots
        return part.dot(part.T)
    total = np.zeros((columns.shape[1],) * 2)
    for block in blocks(columns):
        part = columns[block].T * roots[block]
        total += part @ part.T
    return total


def triangle_of(matrix: Floats) -> Floats:
    """R of the QR decomposition."""
    parts = [np.linalg.qr(matrix[block], mode="r") for block in blocks(matrix)]
    return np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))


def _squared_lengths(vectors: Floats) -> Floats:
    return np.einsum("ij,ij->j", vectors, vectors)


def _turned(matrix: Floats, turn: Floats) -> Floats:
    """`matrix @ turn`, stored by columns."""
    return (turn.T @ matrix.T).T


def basis_of(
    matrix: Floats, names: Sequence[str] | None = None, weights: Floats | None = None
) -> Basis:
    """Columns that are orthonormal under `weights` scaled to a mean of 1.

    Raises:
        NoEstimateError: The columns are collinear, or outnumber the rows.
    """
    size, width = matrix.shape
    if size < width:
        raise NoEstimateError(f"{size:,} rows cannot determine {width:,} coefficients")
    shares = None if weights is None else weights / weights.mean()
    if (turn := _direct_turn(matrix, shares)) is None:
        return _careful_basis(matrix, names or numbered(width), shares)
    is_small = matrix.size <= _BLOCK_CELLS
    columns = Columns(_turned(matrix, turn)) if is_small else Columns(matrix, turn)
    return Basis(columns, np.zeros(width), turn, turn)


def _direct_turn(matrix: Floats, shares: Floats | None) -> Floats | None:
    """What makes the columns orthonormal, if their plain cross-products find it accurately."""
    with np.errstate(all="ignore"):
        products = matrix.T @ matrix if shares is None else gram(matrix, shares)
        lengths = np.sqrt(products.diagonal())
        if not 1e-100 < lengths.min() <= lengths.max() < 1e100:
            return None
        turn = inverse_root(products)
    return turn if turn is not None and np.abs(turn.T * lengths).max() < _BENIGN else None


def _careful_basis(matrix: Floats, names: Sequence[str], weights: Floats | None) -> Basis:
    size, width = matrix.shape
    centre = np.zeros(width)
    shares = np.ones(size) if weights is None else weights
    with np.errstate(all="ignore"):
        if (matrix[:, 0] == 1).all():
            centre[1:] = shares @ matrix[:, 1:] / size
        columns = np.subtract(matrix, centre, order="F")
        weighted = columns if weights is None else columns * np.sqrt(shares)[:, None]
        products = weighted.T @ weighted
        lengths = np.sqrt(products.diagonal())
    for place in np.flatnonzero(~((lengths > 1e-100) & (lengths < 1e100))).tolist():
        if columns[:, place].any():
            raise InputError(f"{quoted(names[place])} is too large or too small; change its unit")
        lengths[place] = 1.0
    magnitudes = np.hypot(1, np.sqrt(size) * centre / lengths)
    turn = inverse_root(products / lengths / lengths[:, None])
    is_easy = turn is not None and np.abs(turn).max() < _WELL_CONDITIONED
    if turn is None or not is_easy or magnitudes.max() > 1e6:
        turn = _inverse(triangle_of(weighted) / lengths, magnitudes, names)
    rotation = turn / lengths[:, None]
    for block in blocks(columns):
        columns[block] = _turned(columns[block], rotation)
    if not is_easy:
        # Rounding has left the columns a little askew; a second pass squares them up.
        correction = np.linalg.inv(np.linalg.cholesky(gram(columns, shares)))
        columns, rotation = _turned(columns, correction.T), rotation @ correction.T
    to_original = rotation.copy()
    to_original[0] -= centre @ rotation
    return Basis(Columns(columns), centre, rotation, to_original)


def _inverse(triangle: Floats, magnitudes: Floats, names: Sequence[str]) -> Floats:
    """Invert R of the QR decomposition of columns of length 1, or name those that are collinear."""
    triangle = triangle + np.diag(np.where(np.abs(triangle.diagonal()) < 1e-20, 1e-20, 0))
    with np.errstate(all="ignore"):
        inverse: Floats = np.linalg.inv(triangle)
        lost = np.flatnonzero(~(magnitudes @ np.abs(inverse) < 1 / _RESOLUTION))
    if not lost.size:
        return inverse
    last = int(lost[0])
    shares = np.abs(np.linalg.solve(triangle[:last, :last], triangle[:last, last]))
    partners = [
        names[int(place)] for place in np.flatnonzero(shares > 1e-4 * shares.max(initial=0))
    ]
    if partners and magnitudes[last] < 1 / _RESOLUTION:
        cause = f"is collinear with {listed(partners)}, so their effects cannot be told apart"
    else:
        cause = "is the same in every row used, so its effect cannot be estimated"
    raise NoEstimateError(f"{quoted(names[last])} {cause}; leave a term out")
