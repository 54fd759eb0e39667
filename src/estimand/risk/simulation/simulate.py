"""Compare estimators by simulation, on shared draws."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.executors import executor_from
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import Progress, in_order, progress_from
from estimand.risk.simulation.checkpoint import Checkpoint
from estimand.risk.simulation.plans import Plan, plan_from, where
from estimand.risk.simulation.replicates import GENERATOR, run_block
from estimand.risk.simulation.sources import drawing_from
from estimand.risk.simulation.study import Study
from estimand.risk.simulation.tally import Tally


@checks_keywords
def simulate(
    generate: Any,
    truth: Any = None,
    grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    estimators: Mapping[str, Callable[..., Any]] | Sequence[Callable[..., Any]] = (),
    replicates: int = 10_000,
    rng: Any = 0,
    vectorized: bool = False,
    executor: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    *,
    loss: Any = "squared",
    workers: int | None = None,
    keep: bool = False,
    progress: bool | Progress = False,
) -> Study:
    """The bias, variance, risk, coverage and width of estimators, with Monte Carlo errors.

    Args:
        generate: Makes one sample from a NumPy Generator and, by name, the values of the grid.
            Or an `es.Model`, a family or a scipy.stats distribution, with `n` in the grid.
        truth: A number, a vector or a mapping of names to numbers; or a function of the grid's
            values that gives one. For a model, the default is its parameters. Those that are not
            in the grid are given here, and a name or a function of them is what is estimated.
        grid: Names and their values, of which every combination is a cell; or a list of cells.
        estimators: By name, functions of a sample. One returns the estimate, or (estimate, lower,
            upper), or any of estimand's results. It may require values of the grid, or an `rng`.
        replicates: Samples in each cell.
        rng: A seed or a NumPy Generator. The same seed gives the same result on any executor.
        vectorized: `generate` also takes `size` and returns one sample a row, and the estimators
            take `axis`.
        executor: None for this thread; "threads"; "processes"; a `concurrent.futures.Executor`;
            a Dask client; or the address of a Dask scheduler.
        checkpoint: A file in which progress is saved, and from which the study resumes.
        loss: The name of a loss, or a function of the estimate and the truth.
        workers: The number of threads or processes; by default one a core.
        keep: Keep every estimate, for `Study.estimates`.
        progress: True for a progress bar, or a function of a description and the share done.
    """
    generate, truth = drawing_from(generate, truth, grid)
    plan = plan_from(generate, truth, grid, estimators, loss, replicates, rng, vectorized, keep)
    return run(plan, executor, workers, checkpoint, progress)


def run(
    plan: Plan,
    executor: Any = None,
    workers: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | Progress = False,
) -> Study:
    """`simulate`, for a plan that is already made."""
    shapes = [(len(plan.estimators), 3, t.values.size, plan.replicates) for t in plan.truths]
    kept = [np.empty(shape) for shape in shapes] if plan.keep else None
    saved = None if checkpoint is None else Checkpoint(checkpoint, plan, kept)
    tallies = dict(saved.latest) if saved else {}
    blocks = chain(
        [plan.block_at(cell, 0) for cell in tallies],
        *(plan.blocks(c, tallies[c].done if c in tallies else 0) for c in range(len(plan.cells))),
    )
    with (
        executor_from(executor, workers) as pool,
        closing(in_order(partial(run_block, plan), blocks, pool)) as outcomes,
        progress_from(progress) as show,
    ):
        try:
            _gather(plan, outcomes, tallies, kept, saved, show)
        finally:
            plan.abandoned = True
            if saved:
                saved.save()
    return Study.of(plan, [tallies[cell] for cell in range(len(plan.cells))], kept)


def _gather(
    plan: Plan,
    outcomes: Iterator[tuple[int, Tally]],
    tallies: dict[int, Tally],
    kept: list[Floats] | None,
    saved: Checkpoint | None,
    progress: Progress,
) -> None:
    done = sum(tally.done for tally in tallies.values())
    progress("Simulating", done / plan.replicates / len(plan.cells))
    for cell, block in outcomes:
        start = tallies[cell].done if cell in tallies else 0
        if saved and block.done <= start:
            saved.confirm(cell, block)
            continue
        if kept is not None:
            kept[cell][..., start : block.done] = block.kept
        tallies[cell] = tally = tallies[cell] + block if start else block
        if saved:
            saved.note(cell, tally)
        for failure in tally.failures:
            if failure.estimator == GENERATOR and failure.total == plan.replicates:
                raise InputError(
                    f"generate failed in every replicate{where(plan.cells[cell])}: "
                    f"{failure.kind}: {failure.message}"
                )
        done += block.done - start
        progress("Simulating", done / plan.replicates / len(plan.cells))
