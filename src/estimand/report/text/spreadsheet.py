"""Estimates and contrasts as CSV, one a row."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from io import StringIO
from typing import Any

from estimand.inference.groups import GroupEstimates
from estimand.nonparametric.incidence import Share
from estimand.report.text.parts import visible

_COLUMNS = (
    *("kind", "reference", "target", "value", "lower", "upper", "level", "side"),
    *("strategy", "interval", "beyond_data", "n", "n_exact", "n_right", "n_left", "n_interval"),
    *("draws", "seed"),
)
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?", re.ASCII)


def as_csv(results: GroupEstimates) -> str:
    """A missing or infinite number is an empty cell, and the row's notes say why."""
    weights = [f"weight_{candidate.model.name}" for candidate in results.options.candidates]
    shares = Share._fields if results.shares else ()
    columns = (*results.estimates[0].group.keys, *_COLUMNS, *weights, *shares, "notes")
    rows = []
    for row in results.to_dict()["results"]:
        row |= {"kind": "estimate"}
        row |= {f"n_{kind}": units for kind, units in row.get("data", {}).items()}
        rows.append(row | {f"weight_{c['family']}": c["weight"] for c in row.get("candidates", ())})
    against = {"kind": "contrast", "reference": results.reference}
    rows += [against | outcome.to_dict() for outcome in results.contrasts]
    return csv_text(columns, rows)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    out = StringIO()
    # Text is always quoted, so that a semicolon in it cannot start a cell of its own.
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return out.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " ".join(value)
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, str):
        return value
    text = visible(value)
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not _PLAIN_NUMBER.fullmatch(text) else text
