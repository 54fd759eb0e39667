"""A regression's covariance: from the model, or from a sandwich with its small-sample factor."""

from typing import Any, NamedTuple

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, NoEstimateError
from estimand.core.notes import Note
from estimand.data.basis import Columns
from estimand.data.design import Design, Rows
from estimand.data.wording import rows_named
from estimand.estimators.sandwich import CLUSTERED, SERIAL, Covariance, sandwich
from estimand.numerics.linalg import inverse_root

INDEPENDENT = ("HC0", "HC1", "HC2", "HC3")
FROM_MODEL = ("model", "logistf")
_KINDS = (*FROM_MODEL, *INDEPENDENT, *CLUSTERED, *SERIAL)
_FULL_LEVERAGE = 1 - 1e-9
_FEW_UNITS = 10
_RAISED = Note(
    "model-floor", "Where robust errors rest on few rows, they are raised to the model's own."
)


class Choice(Covariance):
    """A regression's kind of covariance."""

    @classmethod
    def of(
        cls, cov: Any, lags: Any, design: Design, default: str = "HC3", robust: str = "HC3"
    ) -> "Choice":
        if not isinstance(cov, str | None):
            raise InputError('cov is a name, such as "HC3"; give a matrix as error_cov')
        clusters = design.extras.get("cluster")
        return cls.chosen(cov, clusters, lags, design.rows.size, _KINDS, default, robust)


class Equations(NamedTuple):
    """Estimating equations `scores @ columns = 0`, at their root."""

    columns: Columns
    scores: Floats
    row_information: Floats
    information: Floats
    """The rows' outer products, weighted by `row_information`. It defines the leverages."""
    bread: Floats | None
    """Minus the derivative of the equations, where the information does not stand for it."""
    dispersion: float
    """If the model holds, the covariance is this over the information."""
    units: "Units | None" = None
    """For counts under the default covariance."""


class Units(NamedTuple):
    """The independent units within each row: a binomial row's trials, or else the row itself."""

    number: Floats
    scatter: Floats | float
    """The sum of squares of their scores about the row's mean."""
    variance: Floats
    """That of the row's score, if the model holds."""


def covariance(equations: Equations, choice: Choice, rows: Rows) -> tuple[Floats, list[str]]:
    """The covariance, and notes on it. `rows` are the rows' numbers, for messages."""
    columns, scores, kind = equations.columns, equations.scores, choice.kind
    if (root := inverse_root(equations.information)) is None:
        raise NoEstimateError("the information is singular at the estimate; try a simpler formula")
    if kind in FROM_MODEL:
        return equations.dispersion * root @ root.T, []
    notes = list(choice.notes)
    leverages = equations.row_information * columns.quadratic_forms(root)
    units, size = equations.units, float(scores.size)
    if units is not None:
        size, leverages = float(units.number.sum()), leverages / units.number
        if kind in INDEPENDENT and size > scores.size:
            scores = np.sqrt(scores**2 / units.number + units.scatter)
    pinned = leverages > _FULL_LEVERAGE
    if kind in ("HC2", "HC3"):
        scores = scores / np.where(pinned, 1, 1 - leverages) ** (0.5 if kind == "HC2" else 1)
    if pinned.any():
        cause = (
            f"leverage is 1 in {rows_named(rows[pinned].tolist())}, which the fit must pass through"
        )
        if kind in ("HC2", "HC3") and not choice.is_default:
            raise NoEstimateError(
                f"the {kind} covariance is undefined: {cause}; leave out the row or the term that "
                'singles it out, or use the default covariance or "model"'
            )
        if kind == "HC3":
            typical = np.sqrt(equations.row_information * equations.dispersion)
            scores, remedy = np.where(pinned, typical, scores), "the model's variance stands in"
        else:
            remedy = "the errors of the coefficients that rest on it are too small"
        text = f"The {cause}. Such a row's residual says nothing, so {remedy}."
        notes.append(Note("full-leverage", text))
    if kind in INDEPENDENT:
        meat = columns.gram(scores**2)
        if units is not None and leverages.max() > 1 / _FEW_UNITS:
            lacking = _below_model(meat, columns, units)
            meat, notes = meat + lacking @ lacking.T, notes + [_RAISED] * bool(lacking.any())
    else:
        meat = choice.meat(columns.formed * scores[:, None])
    if kind in CLUSTERED and not pinned.any():
        strengths = np.linalg.eigvalsh(root.T @ meat @ root)
        if strengths[0] < 1e-12 * strengths[-1]:
            text = (
                "A term singles out a cluster, or the clusters are no more than the coefficients. "
                "The errors of the terms that compare single clusters are then far too small."
            )
            notes.append(Note("cluster-singled-out", text))
    inverse: Any = root @ root.T if equations.bread is None else np.linalg.inv(equations.bread)
    return choice.factor(size, len(root)) * sandwich(inverse, meat), notes


def _below_model(meat: Floats, columns: Columns, units: Units) -> Floats:
    """A root of what the meat lacks of the model's variance, in directions that rest on few units.

    A few residuals can all be small by chance, and cannot show that counts vary too little.
    """
    if (root := inverse_root(expected := columns.gram(units.variance))) is None:
        return 0 * meat
    ratios, axes = np.linalg.eigh(root.T @ meat @ root)
    directions = root @ axes[:, ratios < 1 - 1e-9]
    shares = units.variance[:, None] * (columns.formed @ directions) ** 2
    is_few = (1 / units.number) @ shares**2 > 1 / _FEW_UNITS
    return expected @ directions * np.sqrt(is_few * (1 - ratios[ratios < 1 - 1e-9]))
