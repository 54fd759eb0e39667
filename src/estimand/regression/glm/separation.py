"""Separation: a direction in which the likelihood rises for ever, so that no maximum exists."""

from collections.abc import Sequence

from estimand.core.arrays import Floats
from estimand.core.errors import NoEstimateError
from estimand.data.basis import numbered
from estimand.data.formula import INTERCEPT
from estimand.data.wording import listed
from estimand.numerics.separation import separating_columns
from estimand.regression.families import Family


def is_possible(family: Family) -> bool:
    return not family.has_dispersion and family.link not in ("identity", "sqrt")


def refuse(matrix: Floats, response: Floats, family: Family, names: Sequence[str] | None) -> None:
    """Raise NoEstimateError if the data are separated, naming few columns that suffice."""
    names = names or numbered(matrix.shape[1])
    culprits = separating_columns(matrix, _row_gradients(family, response))
    if not culprits:
        return
    terms = [names[place] for place in culprits if names[place] != INTERCEPT]
    if not terms:
        cause = "every row has the same outcome"
    else:
        subject = listed(terms) if len(terms) == 1 else f"a combination of {listed(terms)}"
        effect = (
            "picks out rows whose counts are all 0"
            if family.counts
            else "predicts the outcome perfectly in some or all rows"
        )
        cause = f"{subject} {effect} (separation)"
    link = (
        ""
        if family.link in ("logit", "probit", "cloglog") or family.is_canonical
        else " and the logit link"
    )
    link += " and the poisson family" * (family.name == "negbinom")
    raise NoEstimateError(
        f"{cause}, so maximum likelihood has no finite estimate; "
        f'use method="firth" (--method firth){link}'
    )


def _row_gradients(family: Family, response: Floats) -> Floats:
    """1 or -1 for a row that is fitted best by a linear predictor at that infinity, else 0."""
    return (response == 1) * float(family.link != "log") - (response == 0)
