"""One family's fits to many samples at once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimand.core.errors import InputError
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import run_chunks, thread_count
from estimand.core.result import ResultBase
from estimand.data.sample import MAX_MAGNITUDE, Flags, Floats, Sample
from estimand.families import contract
from estimand.families.contract import OK, ROWS
from estimand.jit.decorators import entry
from estimand.jit.jets import jet_length
from estimand.jit.pointers import call, pointer, scratch
from estimand.likelihood.causes import misfit_row
from estimand.likelihood.model import BATCH, ParametricModel
from estimand.likelihood.rows import attach, gather, open_table
from estimand.likelihood.solver.maximum import fit_free

_VALUES_PER_CHUNK = 50_000

_STATUS_NAMES = {
    contract.OK: "ok",
    contract.LIMIT: "limit",
    contract.UNBOUNDED: "unbounded",
    contract.FAILED: "failed",
    contract.ALL_RIGHT_CENSORED: "no failures",
}


@dataclass(frozen=True, eq=False, repr=False)
class Batch(ResultBase):
    """One fit a sample. Where there is no maximum, `converged` is False and the numbers are NaN."""

    family: str
    params: dict[str, Floats]
    loglik: Floats
    converged: Flags
    codes: NDArray[np.int8] = field(repr=False)

    @property
    def status(self) -> list[str]:
        """For each sample "ok", or the kind of reason why it has no fit; `fit` says more."""
        return [_STATUS_NAMES[code] for code in self.codes.tolist()]

    def _records(self) -> dict[str, Any]:
        return self.params | {"loglik": self.loglik, "status": self.status}

    _json_keys = ("family", "params", "loglik", "converged", "status")


@checks_keywords
def fit_many(
    values: ArrayLike,
    family: Any,
    censored: ArrayLike | None = None,
    threads: int | None = None,
    *,
    fixed: Mapping[str, float] | None = None,
    covariates: Mapping[str, ArrayLike] | None = None,
) -> Batch:
    """Fit one family to each row of `values`. `censored` is True where a unit was still running.

    `covariates` are named columns that all samples share, with a number for each unit. `params`
    then has their coefficients, and the family's own parameters where all are zero.
    """
    model, workers = ParametricModel.of(family, fixed), thread_count(threads)
    table, running = _checked(values, censored, model)
    if covariates is not None:
        from estimand.likelihood.covariates.batch import fit_samples

        params, loglik, codes = fit_samples(model, table, running, covariates, workers)
        return Batch(model.family.name, params, loglik, codes == OK, codes)
    count, length = table.shape
    natural = np.empty((count, len(model.family.kernel.NATURAL)))
    loglik, codes = np.empty(count), np.empty(count, np.int8)

    def work(part: slice) -> None:
        record = model.blank(BATCH)
        space = np.zeros(1, ROWS), np.ones((3, length)), np.empty((3, length))
        _fit_rows(
            record, *space, table[part], running[part], natural[part], loglik[part], codes[part]
        )

    model.blank()  # compile once, before the threads start
    stride = max(1, _VALUES_PER_CHUNK // length)
    run_chunks(work, (slice(i, i + stride) for i in range(0, count, stride)), workers)
    params = {p.name: p.public(natural[:, p.index].copy()) for p in model.family.parameters}
    return Batch(model.family.name, params, loglik, codes == OK, codes)


class _SampleInRow(Sample):
    """One sample of a batch. It fills a row of the table, so messages call its values columns."""

    def row_name(self, index: int) -> str:
        return f"column {index + 1}"


def _checked(values: Any, censored: Any, model: ParametricModel) -> tuple[Floats, Flags]:
    try:
        table = np.require(np.ma.filled(values, np.nan), float, ["C", "W"])
        flags = np.zeros(table.shape, bool) if censored is None else np.asarray(censored)
    except (TypeError, ValueError):
        raise InputError("values and censored must be rectangular arrays of numbers") from None
    if table.ndim != 2 or table.size == 0:
        raise InputError(f"values must be 2-D with one sample a row, not of shape {table.shape}")
    if flags.shape != table.shape:
        raise InputError(f"censored has shape {flags.shape}, but values has {table.shape}")
    family = model.family
    least = model.fixed.get(
        "threshold", 0.0 if family.on_log or family.discrete else -MAX_MAGNITUDE
    )
    doubtful = np.zeros(len(table), bool)
    if not (table.min() > least and table.max() < MAX_MAGNITUDE):
        inside = table >= least if family.discrete else table > least
        doubtful |= ~(inside & (table < MAX_MAGNITUDE)).all(axis=1)
    if family.discrete:
        doubtful |= (table != np.floor(table)).any(axis=1)
    if flags.dtype != bool:
        doubtful |= ~np.isin(flags, (0, 1)).all(axis=1)
    for index in np.flatnonzero(doubtful):
        try:
            if misfit := misfit_row(_SampleInRow(table[index], censored=flags[index]), model):
                raise InputError(misfit)
        except InputError as error:
            raise InputError(f"row {index + 1}, {error}") from None
    return table, np.require(flags, bool, ["C", "W"])


@entry
def _fit_rows(
    models: np.ndarray,
    row_records: np.ndarray,
    columns: Floats,
    memory: Floats,
    values: Floats,
    censored: Flags,
    natural: Floats,
    loglik: Floats,
    codes: NDArray[np.int8],
) -> None:
    model, rows, table = models[0], row_records[0], open_table(columns)
    count, length = values.shape
    jet = scratch(jet_length(model.size))
    attach(rows, pointer(memory), length)
    for sample in range(count):
        for i in range(length):
            table.lower[i] = values[sample, i]
            table.upper[i] = math.inf if censored[sample, i] else values[sample, i]
        gather(table, length, model.on_log != 0, rows)
        fit_free(model, rows)
        codes[sample] = model.status
        loglik[sample] = model.loglik if model.status == OK else math.nan
        for index in range(model.size):
            jet[0] = math.nan
            if model.status == OK:
                call(model.describe_at, (model, pointer(model.theta), index, jet))
            natural[sample, index] = jet[0]
