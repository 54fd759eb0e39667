"""Directions along which a likelihood rises for ever, found by linear programming."""

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import NoEstimateError

_SLACK = 1e-9
_ROWS_AT_A_TIME = 200
_MOST_TO_PRUNE = 30


def separating_columns(matrix: Floats, pulls: Floats) -> list[int]:
    """Columns with a combination that moves some row along its pull and none in any other way.

    A row with no pull must stay where it is. The list is empty if there is no such combination.
    """
    if not pulls.any():
        return []
    scaled = _scaled(matrix)
    signed = np.vstack([scaled[pulls >= 0], -scaled[pulls <= 0]])
    total = pulls @ scaled
    if (direction := _direction(signed, total, np.ones(matrix.shape[1]))) is None:
        return []
    has_constant = bool((matrix[:, 0] == 1).all())
    for place in np.argsort(np.abs(direction))[-_MOST_TO_PRUNE:]:
        if abs(direction[place]) > _SLACK and not (has_constant and place == 0):
            reach = (np.abs(direction) > _SLACK).astype(float)
            reach[0], reach[place] = max(reach[0], has_constant), 0
            if (simpler := _direction(signed, total, reach)) is not None:
                direction = simpler
    return np.flatnonzero(np.abs(direction) > _SLACK).tolist()


def _scaled(matrix: Floats) -> Floats:
    """Typical entries near 1 and rows of length 1, whatever the units and the outliers."""
    scaled = np.array(matrix, order="F")
    for column in scaled.T[int((matrix[:, 0] == 1).all()) :]:
        if (matrix[:, 0] == 1).all():
            column -= np.quantile(column, 0.5, method="lower")
        column /= np.median(np.abs(column[column != 0]))
    return scaled / np.maximum(np.linalg.norm(scaled, axis=1, keepdims=True), 1e-300)


def _direction(signed: Floats, total: Floats, reach: Floats) -> Floats | None:
    """Maximise `total @ b` with `signed @ b >= 0` and `|b| <= reach`; None if that is 0.

    Few rows bind, so the programme takes in only those that a trial solution violates.
    """
    from scipy.optimize import linprog

    active = np.zeros(len(signed), bool)
    active[:: len(signed) // _ROWS_AT_A_TIME + 1] = True
    while True:
        solved = linprog(
            -total,
            -signed[active],
            np.zeros(active.sum()),
            bounds=np.column_stack([-reach, reach]),
            options={"primal_feasibility_tolerance": _SLACK / 10},
        )
        if solved.x is None:
            raise NoEstimateError(
                "the data are too close to separation to tell if a maximum exists"
            )
        margins = signed @ solved.x
        violated = np.flatnonzero((margins < -_SLACK) & ~active)
        if not violated.size:
            return solved.x if margins.max() > 1e3 * _SLACK else None
        active[violated[np.argsort(margins[violated])[:_ROWS_AT_A_TIME]]] = True
