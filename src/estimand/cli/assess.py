"""`estimand assess`."""

from functools import partial
from typing import Annotated

from cyclopts import Parameter

from estimand.cli.common import Columns, File, show_outcomes
from estimand.cli.estimate import Targets


def assess(
    file: File,
    /,
    *,
    targets: Targets | None = None,
    families: Annotated[str, Parameter(name=["--families", "--family"])] = "life",
    level: float = 0.95,
    side: str = "both",
    samples: int = 1000,
    criterion: str = "aicc",
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    json: bool = False,
    columns: Columns | None = None,
) -> int:
    """Simulate how far each strategy can be trusted on data like yours.

    Args:
        file: A text file, a workbook or a Parquet file, or - for standard input.
        families: A preset (life, field, ssd, survival, extremes, real, discrete), or a list like
            "gamma,weibull(shape=2)".
        level: The confidence level.
        side: both, or lower or upper for one bound.
        samples: Simulated samples for each truth.
        criterion: What the weights come from: aicc, aic or bic.
        seed: The same seed gives the same result, on any workers.
        workers: The number of processes on this machine; by default one a core.
        scheduler: The address of a Dask scheduler (host:port), to run on its workers.
        json: Print strict JSON.
    """
    wanted = (targets or Targets()).listed()
    reading = (columns or Columns()).read(file)

    from estimand.assessment.api import assess
    from estimand.core.executors import executor_from
    from estimand.inference.outcomes import attempt
    from estimand.report.text.assessment_view import assessment_view

    with executor_from(scheduler or "processes", workers) as executor:
        work = partial(
            assess, families=families, level=level, side=side, samples=samples,
            criterion=criterion, rng=seed, executor=executor, progress=True,
        )  # fmt: skip
        outcomes = [
            attempt(group, target, partial(work, group.sample, target))
            for group in reading.groups
            for target in wanted
        ]
    return show_outcomes(reading, outcomes, assessment_view, json)
