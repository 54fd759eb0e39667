"""The jackknife and the bootstrap, for any statistic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimand.core.arrays import Floats, check_row_order, finite_table
from estimand.core.calls import quietly
from estimand.core.errors import (
    EstimandError,
    InputError,
    NoEstimateError,
    check_choice,
    check_number,
    check_whole,
)
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.parallel import seed_from
from estimand.data.sample import Sample
from estimand.data.units import one_unit_a_row
from estimand.estimators.inputs import by_name, names_of, numbers_of
from estimand.estimators.outcomes import notes_on
from estimand.estimators.result import Result, withheld
from estimand.estimators.sandwich import cluster_codes

MOST_DELETIONS, _MOST_ACCELERATED = 100_000, 5_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Jackknife(Result):
    """`params` are the estimates with the bias taken off."""

    uncorrected: dict[str, float]
    bias: dict[str, float]
    replicates: Floats
    """The statistic without each row or cluster in turn."""

    _more_json_keys = ("uncorrected", "bias")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bootstrap(Result):
    """`params` are the statistic on all the data, and `cov` is that of the replicates."""

    bias: dict[str, float]
    replicates: Floats
    """The statistic on each resample."""
    interval_method: str
    """ "bca", "percentile" or "basic"."""
    seed: int
    _left_out: Floats
    """The jackknife's replicates, which BCa needs."""

    _more_json_keys = ("bias", "interval_method", "seed")

    def limits(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        from scipy import stats

        level = check_number("the level (0.95 for 95%)", level, 0, 1)
        whole, units = np.array([*self.params.values()]), np.arange(max(len(self._left_out), 2))

        def known(kept: Any, axis: int) -> Floats:
            """SciPy asks again for the statistic on all units, and without each."""
            if kept.shape[-1] == len(units):
                return whole
            return self._left_out[units.sum() - kept.sum(axis).astype(int)].T

        earlier = SimpleNamespace(bootstrap_distribution=self.replicates.T)
        with quietly():
            ends = stats.bootstrap(
                (units,), known, n_resamples=0, batch=200, confidence_level=level,
                method=self.interval_method, bootstrap_result=earlier,
            ).confidence_interval  # fmt: skip
        pairs = np.where(np.isnan(self.cov.diagonal()), np.nan, ends).tolist()
        return dict(zip(self.params, zip(*pairs, strict=True), strict=True))


class _Statistic:
    """A user's statistic of rows, which are resampled in units: clusters, or else single rows."""

    def __init__(self, function: Any, data: Any, cluster: Any, names: Any) -> None:
        if not callable(function):
            raise InputError("give first the statistic, as a function of the data, then the data")
        self._function, (self.n, self._take) = function, _rows_of(one_unit_a_row(data))
        if self.n < 2:
            raise InputError("resampling needs at least two rows")
        codes = cluster_codes(cluster, data, self.n)
        self.codes = np.arange(self.n) if codes is None else codes
        self.count = int(self.codes.max()) + 1
        returned = self._run(np.arange(self.n), "on all the data", is_whole=True)
        self.whole, self.names = numbers_of(returned), names_of(returned, names)

    def _run(self, rows: Any, where: str, is_whole: bool = False) -> Any:
        try:
            with np.errstate(all="ignore"):
                returned = self._function(self._take(rows))
        except (ValueError, ArithmeticError, EstimandError) as error:
            if is_whole and isinstance(error, EstimandError):
                raise
            raise NoEstimateError(f"the statistic fails {where}: {error}") from error
        except (TypeError, LookupError, AttributeError) as error:
            raise InputError(f"the statistic fails {where}: {error!r}") from error
        if not np.isfinite(numbers_of(returned)).all():
            raise NoEstimateError(f"the statistic is not finite {where}")
        return returned

    def on(self, rows: Any, where: str) -> Floats:
        if len(values := numbers_of(self._run(rows, where))) != len(self.whole):
            raise InputError(f"the statistic changes its length {where}")
        return values

    def left_out(self) -> Floats:
        """Its values without each unit in turn."""
        unit = "row" if self.count == self.n else "the cluster of row"
        firsts = np.unique(self.codes, return_index=True)[1].tolist()
        return np.array(
            [
                self.on(np.flatnonzero(self.codes != code), f"without {unit} {first + 1}")
                for code, first in enumerate(firsts)
            ]
        )


@checks_keywords
def jackknife(
    statistic: Callable[[Any], Any],
    data: Any,
    *,
    cluster: Any = None,
    names: Sequence[str] | None = None,
) -> Jackknife:
    """Remove a smooth statistic's first-order bias, and estimate its covariance.

    Args:
        statistic: Takes the data, and returns a number, several, a mapping or a result.
        data: A `Sample`, an array or data frame with one row an observation, or a tuple or mapping
            of those. A sample is resampled unit by unit, and each unit keeps its censoring, its
            entry and its background mortality.
        cluster: A column's name or a label for each row, to leave out whole clusters.
        names: Names for what the statistic returns.

    Raises:
        NoEstimateError: The statistic fails or is not finite without some row.
    """
    runs = _Statistic(statistic, data, cluster, names)
    labels, whole, count = runs.names, runs.whole, runs.count
    if count > MOST_DELETIONS:
        raise InputError(
            f"the jackknife would run the statistic more than the limit of {MOST_DELETIONS:,} "
            "times; group the rows at random into clusters"
        )
    replicates = runs.left_out()
    with np.errstate(all="ignore"):
        changes = replicates - whole
        bias, centred = (count - 1) * changes.mean(axis=0), changes - changes.mean(axis=0)
        cov = (count - 1) / count * centred.T @ centred
    distinct = np.array([len(np.unique(column)) for column in replicates.T])
    notes = notes_on(
        labels,
        (
            distinct == 1,
            "no-spread",
            "No standard error for {}: leaving out data never changes it.",
        ),
        (
            (distinct > 1) & (distinct <= 3) & (count > 5),
            "not-smooth",
            "Leaving out data gives {} at most three values. That is harmless for a share, but for "
            "a median or another quantile the jackknife's bias and standard error are wrong.",
        ),
    )
    return Jackknife.of(
        labels, whole - bias, withheld(cov, distinct == 1), method="Jackknife", n=runs.n,
        df=count - 1, notes=notes, uncorrected=by_name(labels, whole), bias=by_name(labels, bias),
        replicates=replicates,
    )  # fmt: skip


@checks_keywords
def bootstrap(
    statistic: Callable[[Any], Any],
    data: Any,
    *,
    cluster: Any = None,
    names: Sequence[str] | None = None,
    method: str | None = None,
    draws: int = 1999,
    rng: Any = 0,
) -> Bootstrap:
    """Standard errors and limits for any statistic, from resamples of the rows or clusters.

    Args:
        statistic: As in `jackknife`, and so are `data`, `cluster` and `names`.
        method: The limits: "bca", "percentile" or "basic". The default is BCa, which also leaves
            out each row in turn, for up to 5,000 rows or clusters, and then the percentiles.
        draws: The number of resamples.
        rng: A seed or a NumPy Generator.

    Raises:
        NoEstimateError: The statistic fails on some resample. None is dropped.
    """
    from scipy import stats

    draws, seed = check_whole("draws", draws, 20, 10**7), seed_from(rng)
    runs = _Statistic(statistic, data, cluster, names)
    labels, order, sizes = runs.names, np.argsort(runs.codes), np.bincount(runs.codes)
    default = "bca" if runs.count <= _MOST_ACCELERATED else "percentile"
    method = check_choice("method", method or default, ("bca", "percentile", "basic"))
    where, ends = "on a resample, and leaving that out would bias the limits", sizes.cumsum()

    def resampled(units: Any) -> Floats:
        own = sizes[units := units.astype(int)]
        rows = np.arange(own.sum()) + np.repeat(ends[units] - own.cumsum(), own)
        return runs.on(order[rows], where)

    replicates = stats.bootstrap(
        (np.arange(runs.count),), resampled, n_resamples=draws, vectorized=False,
        batch=1 + 10**6 // runs.count, method="percentile", rng=np.random.default_rng(seed),
    ).bootstrap_distribution.reshape(len(labels), draws).T  # fmt: skip
    left_out = runs.left_out() if method == "bca" else np.empty((0, len(labels)))
    constant = np.ptp(replicates, axis=0) == 0
    # BCa measures skewness by leaving out rows, and bias by the replicates on each side.
    stuck = (left_out == left_out[:1]).all(axis=0) & ~constant & (method == "bca")
    stuck |= abs(np.sign(replicates - runs.whole).mean(axis=0)) == (1 if method == "bca" else 2)
    notes = notes_on(
        labels,
        (constant, "no-spread", "No standard error for {}: resampling never changes it."),
        (stuck, "percentile", "The limits are percentiles, as BCa is not defined for {}."),
    )
    if runs.count < 30:
        text = f"With only {runs.count} rows or clusters, the limits tend to be too short."
        notes += (Note("few-rows", text),)
    method = "percentile" if stuck.any() else method
    return Bootstrap.of(
        labels, runs.whole, withheld(np.atleast_2d(np.cov(replicates.T)), constant),
        method=f"Bootstrap, with {method.replace('bca', 'BCa')} limits from {draws:,} resamples",
        n=runs.n, notes=notes, bias=by_name(labels, replicates.mean(axis=0) - runs.whole),
        replicates=replicates, interval_method=method, seed=seed, _left_out=left_out,
    )  # fmt: skip


def _is_column(part: Any) -> bool:
    return isinstance(part, Sample) or np.iterable(part)


def _rows_of(data: Any) -> tuple[int, Callable[[NDArray[np.intp]], Any]]:
    """The number of rows, and a function that copies some of them in the data's own form."""
    if isinstance(data, Sample):
        return data.counts.size, data.take
    if isinstance(data, Mapping):
        n, take = _rows_of(tuple(data.values()))
        return n, lambda rows: dict(zip(data, take(rows), strict=True))
    if isinstance(data, tuple) and data and all(map(_is_column, data)):
        sizes, takes = zip(*map(_rows_of, data), strict=True)
        if len(set(sizes)) > 1:
            raise InputError(f"the columns differ in length, from {min(sizes):,} to {max(sizes):,}")
        for part in data:
            check_row_order("a column", part, data[0])
        return sizes[0], lambda rows: tuple(take(rows) for take in takes)
    if hasattr(data, "iloc"):
        return len(data), lambda rows: data.iloc[rows]
    if hasattr(data, "columns") and hasattr(data, "filter"):
        return len(data), data.take if hasattr(data, "take") else data.__getitem__
    try:
        array = np.asanyarray(data)
    except ValueError:
        raise InputError("the rows of the data differ in length") from None
    if not array.ndim:
        raise InputError(f"the data must have rows, not be {type(data).__name__}")
    if array.dtype.kind == "f" and array.size:
        finite_table("the data", array.reshape(len(array), -1))
    return len(array), array.__getitem__
