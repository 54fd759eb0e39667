"""What every result can do: become JSON or a data frame, and print itself."""

import sys
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.strict import strict

Record = dict[str, Any]


class Ratio(NamedTuple):
    """A coefficient or a ratio, with its limits."""

    value: float
    lower: float
    upper: float

    @classmethod
    def of(cls, draws: ArrayLike, level: float) -> "Ratio":
        """The median of some posterior draws, and their two-sided interval."""
        shares = 0.5, (1 - level) / 2, (1 + level) / 2
        return cls(*np.quantile(np.asarray(draws), shares, method="inverted_cdf").tolist())


class ResultBase:
    """The base of every result. Declare one with `@dataclass(frozen=True, repr=False)`.

    Its views are listed in `report/views.py`; without an entry there, it prints its fields.
    """

    _json_keys: ClassVar[tuple[str, ...]] = ()
    """The attributes that `to_dict` holds. By default, the public fields."""

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON: None stands for an infinite or missing number."""
        keys = self._json_keys or [field.name for field in fields(self)]  # type: ignore[arg-type]
        return strict({key: getattr(self, key) for key in keys if not key.startswith("_")})

    def to_frame(self) -> Any:
        """The main table, as a pandas data frame. Infinities and NaN stay as they are."""
        import pandas

        return pandas.DataFrame(self._records())

    def _records(self) -> Any:
        """The rows or columns of `to_frame`: by default `rows`, or one row of the single values."""
        if hasattr(self, "rows"):
            return self.rows
        row = {}
        for key, value in self.to_dict().items():
            if not isinstance(value, list | dict):
                row[key] = getattr(self, key, None) if value is None else value
        return [row]

    def _render(self, view: str, /, *arguments: Any, **options: Any) -> Any:
        """The only way from a result to `report/`. `view` is one of those in `report/views.py`."""
        from estimand.report.views import render

        return render(self, view, *arguments, **options)

    def __repr__(self) -> str:
        return self._render("text")

    def __str__(self) -> str:
        """With escapes for what standard output cannot encode, so that `print` never fails."""
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return repr(self).encode(encoding, "backslashreplace").decode(encoding)

    def _repr_html_(self) -> str:
        return self._render("notebook")


def parameter_records(
    params: Mapping[str, float],
    se: Mapping[str, float],
    limits: Mapping[str, tuple[float, float]] | None = None,
) -> list[Record]:
    """A row for each parameter."""
    return [
        {"parameter": name, "estimate": value, "se": se[name]}
        | ({"lower": limits[name][0], "upper": limits[name][1]} if limits else {})
        for name, value in params.items()
    ]
