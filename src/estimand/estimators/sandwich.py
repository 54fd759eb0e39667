"""The covariance of the root of sum q_i = 0: H^-1 J H^-T, with H = -sum dq_i/dtheta'.

A model supplies the bread H and the rows' scores q_i.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import Floats, check_row_order, parts_of
from estimand.core.errors import InputError, NoEstimateError, check_choice, check_whole
from estimand.core.notes import Note
from estimand.data.units import has_counts, row_of_each_unit
from estimand.data.wording import listed
from estimand.estimators.outcomes import named
from estimand.numerics.linalg import balance

Codes = NDArray[np.intp]

FEW_CLUSTERS = 30

CLUSTERED = ("CR0", "CR0_G", "CR1")
SERIAL = ("newey_west", "newey_west_adjusted")
SANDWICHES = ("HC0", "HC1", *CLUSTERED, *SERIAL)
_SYNONYMS = (
    {f"cluster{kind.lower().replace('_', '')}": kind for kind in CLUSTERED}
    | dict.fromkeys(("nonrobust", "classical", "const", "iid", "ols", "modelbased"), "model")
    | {"cluster": "CR1", "clustered": "CR1", "hac": "newey_west", "nw": "newey_west"}
    | {"observed": "model", "white": "HC0", "sandwich": "HC0", "empirical": "HC0"}
)


def sandwich(inverse_bread: Floats, meat: Floats) -> Floats:
    """H^-1 J H^-T. The bread need not be symmetric."""
    cov = inverse_bread @ meat @ inverse_bread.T
    return (cov + cov.T) / 2


def kind_named(cov: Any, kinds: Sequence[str]) -> str:
    """Case, hyphens and underscores do not matter, and other programs' words are understood."""
    spelt = re.sub("[-_ ]", "", str(cov).lower())
    own = {kind.lower().replace("_", ""): kind for kind in kinds}
    kind = own.get(spelt) or _SYNONYMS.get(spelt, "")
    return kind if kind in kinds else check_choice("covariance", cov, kinds)


@dataclass(frozen=True, kw_only=True)
class Covariance:
    """The kind of covariance, with the rows that may depend on each other."""

    kind: str
    is_default: bool
    clusters: Codes | None = field(default=None, repr=False)
    """Those in one cluster, numbered from 0."""
    lags: int = 0
    """Those up to this far apart (Newey and West 1987)."""

    @classmethod
    def chosen(
        cls,
        cov: Any,
        clusters: Codes | None,
        lags: Any,
        size: int,
        kinds: Sequence[str] = SANDWICHES,
        default: str = "HC0",
        robust: str = "HC0",
    ) -> Self:
        """From a user's options for `size` rows. Clusters alone mean CR1, and lags Newey-West."""
        if is_default := cov is None or str(cov).lower() == "robust":
            kind = default if cov is None else robust
        else:
            kind = kind_named(cov, kinds)
        if is_default or str(cov).lower() == "sandwich":
            kind = "CR1" if clusters is not None else kind if lags is None else SERIAL[0]
        elif kind == "HC1" and clusters is not None:
            kind = "CR1"  # as R's sandwich package calls it
        if clusters is None and kind in CLUSTERED:
            raise InputError(f"the {kind} covariance needs a cluster column")
        if clusters is not None and kind not in CLUSTERED:
            raise InputError(
                f"the {kind} covariance ignores clusters; with them choose {', '.join(CLUSTERED)}"
            )
        if clusters is not None and not clusters.any():
            raise InputError("all rows are in one cluster; a covariance needs at least two")
        if lags is not None and clusters is not None:
            raise InputError("give cluster or lags, not both")
        if lags is not None and kind not in SERIAL:
            raise InputError(f"lags are for the newey_west covariance, not for {kind}")
        if lags is None and kind in SERIAL:
            lags = min(int(4 * (size / 100) ** (2 / 9)), max(size - 2, 0))  # Newey and West (1994)
        lags = 0 if lags is None else check_whole("lags", lags, 0, max(size - 2, 0))
        return cls(kind=kind, is_default=is_default, clusters=clusters, lags=lags)

    def factor(self, size: float, width: int) -> float:
        """The small-sample factor for `size` rows and `width` parameters."""
        groups = self.groups or size
        if self.kind not in ("HC1", "CR0_G", "CR1", "newey_west_adjusted"):
            return 1.0
        if size <= width:
            raise NoEstimateError(f"the {self.kind} covariance needs more rows than coefficients")
        return groups / (groups - 1) * (1 if self.kind == "CR0_G" else (size - 1) / (size - width))

    @property
    def groups(self) -> int | None:
        return None if self.clusters is None else int(self.clusters.max()) + 1

    def df(self, otherwise: float = math.inf) -> float:
        """The degrees of freedom of the limits: with clusters, one less than their number."""
        return otherwise if self.groups is None else min(self.groups - 1, otherwise)

    @property
    def notes(self) -> tuple[str, ...]:
        """A warning if the clusters are few."""
        if (count := self.groups) is None or count >= FEW_CLUSTERS:
            return ()
        text = f"With only {count} clusters, the standard errors are rough"
        return (Note("few-clusters", f"{text} and tend to be too small."),)

    def meat(self, scores: Floats) -> Floats:
        """J, the variance of the sum of the rows of `scores`.

        Given the rows' influence, H^-1 q_i, this is the whole sandwich, and squaring last keeps
        the digits that nearly collinear scores would lose.
        """
        if self.clusters is not None:
            scores = np.column_stack([np.bincount(self.clusters, column) for column in scores.T])
        elif lags := self.lags:
            # Rows k apart share L + 1 - k windows of length L + 1: those are Bartlett's weights.
            running = np.cumsum(scores, axis=0)
            scores = np.concatenate([running, np.repeat(running[-1:], lags, axis=0)])
            scores[lags + 1 :] -= running[:-1]
            scores /= np.sqrt(lags + 1)
        return scores.T.dot(scores)


class SingularError(NoEstimateError):
    """The data do not determine the parameters in `names`."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = tuple(names)


def invert(
    bread: Floats,
    names: Sequence[str],
    what: str = "the derivative of the equations",
    tolerance: float = 1e-13,
) -> Floats:
    """The inverse of a square matrix with a column for each name.

    Whether it counts as singular does not depend on the units of its rows or columns.
    `tolerance` is the relative error that its entries may have.

    Raises:
        SingularError: It names the parameters that are not determined.
    """
    if not np.isfinite(bread).all():
        broken = named(names, ~np.isfinite(bread).all(axis=0))
        raise NoEstimateError(f"{what} is not finite for {broken}")
    balanced, rows, columns = balance(bread)
    try:
        inverse = np.linalg.inv(balanced)
        # The spectral radius is the least condition number over all units (Bauer 1963), and no
        # norm is below it.
        growth = np.abs(inverse) @ np.abs(balanced)
        limit = 1 / tolerance
        if growth.sum(axis=1).max() < limit or np.abs(np.linalg.eigvals(growth)).max() < limit:
            return inverse / columns[:, None] / rows
    except np.linalg.LinAlgError:
        pass
    _, sizes, directions = np.linalg.svd(balanced)
    share = np.linalg.norm(directions[sizes <= max(sizes[-1], tolerance * sizes[0])], axis=0)
    lost = [names[j] for j in np.flatnonzero(share > 1e-4 * share.max()).tolist()]
    verdict = "is not determined" if len(lost) == 1 else "cannot be told apart"
    raise SingularError(f"{what} is singular: {listed(lost)} {verdict}", lost)


def cluster_codes(labels: Any, data: Any, n: int) -> Codes | None:
    """Number the clusters from 0, given a column's name or a label for each of `n` rows.

    Where the `n` rows are the units of a sample with counts, its own rows may be labelled instead.
    """
    if labels is None:
        return None
    if isinstance(labels, str) and (isinstance(data, Mapping) or hasattr(data, "columns")):
        names = [name for name in getattr(data, "columns", data) if isinstance(name, str)]
        labels = data[check_choice("cluster column", labels, names)]
    for part in parts_of(data):
        check_row_order("cluster", labels, part)
    try:
        column = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    except ValueError:
        column = np.empty(0)
    if has_counts(data) and data.n == n and column.shape == data.counts.shape:
        return _numbered(column)[row_of_each_unit(data)]
    if column.shape != (n,):
        raise InputError(f"give one cluster for each of the {n:,} rows, not shape {column.shape}")
    return _numbered(column)


def _numbered(column: NDArray[Any]) -> Codes:
    """Number the distinct labels from 0."""
    if column.dtype == object:
        seen: dict[Any, int] = {}
        try:
            codes = np.array([seen.setdefault(label, len(seen)) for label in column], dtype=np.intp)
        except TypeError:
            raise InputError("a cluster's label must be a number, a date or text") from None
        missing = np.array([_is_missing(label) for label in seen], dtype=bool)[codes]
    else:
        codes, missing = np.unique(column, return_inverse=True)[1], column != column
    if missing.any():
        raise InputError(f"row {missing.argmax() + 1}: the cluster is missing")
    if not codes.any():
        raise InputError("all rows are in one cluster; a covariance needs at least two")
    return codes


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas' NA
        return True
