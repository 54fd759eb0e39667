"""What an economic model takes, as CSV: survival by cycle, drawn curves, and families' fits."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from estimand.inference.comparison import Comparison, FamilyFit
from estimand.inference.outcomes import Outcome
from estimand.inference.survival_table import SurvivalTable
from estimand.report.text.parts import number
from estimand.report.text.spreadsheet import csv_text

_FIT = ("group", "family", "status", "weight", "loglik", "aic", "aicc", "bic")
_PARAMETER = ("parameter", "estimate", "se", "lower", "upper")
_UNBOUNDED = ("transform", "unbounded_estimate", "unbounded_se")
_MATRICES = ("unbounded_cov", "unbounded_cholesky", "cov", "cholesky")


def survival_csv(table: SurvivalTable) -> str:
    columns = dict.fromkeys(name for row in table.rows for name in row)
    return csv_text(list(columns), map(_finite, table.rows))


def draws_csv(table: SurvivalTable, count: int | None) -> str:
    lines = [csv_text(["group", "draw", *(f"{time:.14g}" for time in table.times)], ())]
    numbers = ",%d" + ",%.8g" * table.times.size + "\n"
    for name, curves in table.draws(count).items():
        cell = csv_text(["group"], [{"group": name or ""}]).split("\n", 1)[1].removesuffix("\n")
        lines += [cell + numbers % (draw, *row) for draw, row in enumerate(curves.tolist(), 1)]
    return "".join(lines)


def comparison_csv(comparison: Comparison) -> str:
    return _fits_csv([{"group": None} | row for fit in comparison.fits for row in _rows(fit)])


def comparisons_csv(outcomes: Sequence[Outcome[Comparison]]) -> str:
    rows = []
    for outcome in outcomes:
        own = [row for fit in outcome.result.fits for row in _rows(fit)] if outcome.result else []
        own = own or [{"notes": str(outcome.error)}]
        rows += [{"group": outcome.group.name} | row for row in own]
    return _fits_csv(rows)


def _fits_csv(rows: list[dict[str, Any]]) -> str:
    """A row for each parameter. A matrix's columns are numbered as its family's rows are."""
    size = max(row.get("size", 0) for row in rows)
    matrices = [f"{name}_{place}" for name in _MATRICES for place in range(1, size + 1)]
    knot = ["log_knot"] * any("log_knot" in row for row in rows)
    columns = (*_FIT, *_PARAMETER, *knot, *_UNBOUNDED, *matrices, "notes")
    return csv_text(columns, map(_finite, rows))


def _rows(listed: FamilyFit) -> Iterator[dict[str, Any]]:
    shared = {name: getattr(listed, name) for name in ("family", "status", "weight", "loglik")}
    shared["notes"] = listed.reason
    if (fit := listed.fit) is None or listed.limits is None:
        yield shared
        return
    shared |= {"aic": fit.aic, "aicc": fit.aicc, "bic": fit.bic, "size": len(fit.params)}
    free = fit.unbounded
    matrices = dict(zip(_MATRICES, (free.cov, free.cholesky, fit.cov, fit.cholesky), strict=True))
    for index, (name, value) in enumerate(fit.params.items()):
        natural = name, value, fit.se[name], *listed.limits[name]
        cells = *natural, free.transforms[name], free.params[name], free.se[name]
        row = shared | dict(zip((*_PARAMETER, *_UNBOUNDED), cells, strict=True))
        for title, matrix in matrices.items():
            row |= {f"{title}_{place}": x for place, x in enumerate(matrix[index].tolist(), 1)}
        yield row | ({"log_knot": fit.knots[index]} if index < len(fit.knots) else {})


def _finite(row: dict[str, Any]) -> dict[str, Any]:
    """A missing or infinite number is an empty cell."""
    return {key: x for key, x in row.items() if not isinstance(x, float) or math.isfinite(x)}


def mean_areas_text(table: SurvivalTable) -> str:
    areas = ", ".join(
        number(area, 4) + ("" if name is None else f" ({name})")
        for name, area in table.mean_areas().items()
    )
    return (
        f"Up to {table.times[-1]:,.10g}, the exported curves have a mean area of {areas}, "
        "undiscounted. A probabilistic analysis will find this mean, which a few long-lived "
        "curves can lift far above the estimate."
    )
