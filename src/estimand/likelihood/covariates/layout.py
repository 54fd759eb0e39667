"""A design as the likelihood takes it: units with centred, orthogonal columns."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.data.basis import Basis, basis_of
from estimand.data.design import Design
from estimand.data.new_rows import rows_at
from estimand.likelihood.covariates.units import Units


@dataclass(frozen=True, eq=False)
class Centred:
    """A model matrix as a constant and some centred, orthogonal columns with a mean square of 1."""

    basis: Basis
    to_constant: Floats
    """Multiplies the matrix so that its first column is 1."""

    @classmethod
    def of(cls, matrix: Floats, weights: Floats | None, names: Any = None) -> Self:
        turn = np.eye(matrix.shape[1])
        if not (matrix[:, 0] == 1).all():
            ones = np.linalg.lstsq(matrix, np.ones(len(matrix)))[0]
            if np.abs(matrix @ ones - 1).max() > 1e-9:
                raise InputError(
                    "a formula for censored values needs an intercept, or a factor with a column "
                    "for every level"
                )
            turn = np.column_stack((ones, np.delete(turn, np.abs(ones).argmax(), axis=1)))
            matrix, names = matrix @ turn, None
        return cls(basis_of(matrix, names, weights), turn)

    @property
    def _unit(self) -> float:
        """The value of the basis's constant column."""
        return float(self.basis.to_original[0, 0])

    @property
    def columns(self) -> Floats:
        """One a row."""
        stored, turn = self.basis.columns.stored, self.basis.columns.turn
        return stored.T[1:] / self._unit if turn is None else turn.T[1:] / self._unit @ stored.T

    @property
    def to_original(self) -> Floats:
        """From the constant and the columns' coefficients to those of the matrix."""
        return self.to_constant @ self.basis.to_original / self._unit

    def rows(self, matrix: Floats) -> Floats:
        return self.basis.rows(matrix @ self.to_constant)[:, 1:] / self._unit


@dataclass(frozen=True, eq=False)
class Layout:
    design: Design
    location: Centred
    spread: Centred | None
    units: Units
    """Sampling weights are scaled to a mean of 1, so nothing depends on their scale."""

    @classmethod
    def of(cls, design: Design, matrix: Floats | None = None) -> Self:
        """`matrix` stands in for the design's own."""
        sample, extras = design.sample, design.extras
        weights = sample.counts
        if "weights" in extras:
            weights = weights * (extras["weights"] / extras["weights"].max())
            weights *= sample.n / weights.sum()
        uneven = None if (weights == weights[0]).all() else weights
        names = design.names if matrix is None else None
        location = Centred.of(design.matrix if matrix is None else matrix, uneven, names)
        columns, spread = location.columns, None
        if design.spread is not None:
            spread = Centred.of(design.spread.matrix, uneven, design.spread.names)
            columns = np.vstack((columns, spread.columns))
        spreads = len(columns) + 1 - len(location.to_constant)
        offset = extras.get("offset", 0.0)
        units = replace(
            Units.of(sample), weights=weights, columns=columns, spreads=spreads, offset=offset
        )
        return cls(design, location, spread, units)

    def tempered(self, share: float) -> Self:
        """With each unit counted as this share of one."""
        return replace(self, units=replace(self.units, weights=share * self.units.weights))

    def conditions(self, at: Any) -> tuple[Floats, Floats]:
        """The columns, one set a row, and the offset at new data, or with None at the units."""
        matrix, offset = rows_at(self.design, at)
        rows = self.location.rows(matrix)
        if self.spread and self.design.spread:
            rows = np.hstack((rows, self.spread.rows(rows_at(self.design.spread, at)[0])))
        refuse_far(rows)
        return rows, offset + np.zeros(len(rows))


def refuse_far(conditions: Floats) -> None:
    if (beyond := ~(np.abs(conditions).max(axis=1, initial=0) < math.exp(40))).any():
        raise InputError(f"row {beyond.argmax() + 1} of the conditions is too far from the data")
