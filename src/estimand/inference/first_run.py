"""The first run after installing compiles on several cores. The code is handed over on disk."""

from concurrent.futures import wait
from contextlib import suppress

import numpy as np

from estimand.core.parallel import Progress
from estimand.core.processes import worker_processes
from estimand.data.recording import Recording
from estimand.data.sample import Sample
from estimand.families.contract import LOWER
from estimand.families.kernels import functions_of
from estimand.inference.flexible.centres import Centre
from estimand.inference.flexible.chain import run_chain
from estimand.inference.flexible.pieces import Observations
from estimand.inference.flexible.posterior import Posterior
from estimand.inference.flexible.tail import with_bounded_tail
from estimand.inference.options import Options
from estimand.jit.cache import is_still_to_compile
from estimand.likelihood.model import ParametricModel
from estimand.likelihood.rows import Rows, table_of

_VALUES = np.array([1.0, 2.3, 3.1, 4.7, 8.9])


def compile_in_parallel(options: Options, progress: Progress) -> None:
    """Whatever a worker fails to leave in the cache is compiled when it is needed."""
    if options.threads < 2 or len(options.candidates) < 2 or not is_still_to_compile(run_chain):
        return
    progress("Compiling, on this first run only", 0.0)
    first, *others = (candidate.model for candidate in options.candidates)
    with suppress(OSError), worker_processes(min(options.threads - 1, 2)) as workers:
        jobs = [workers.submit(_sampler), *(workers.submit(_family, model) for model in others)]
        fitted = first.fit(Rows(table_of(Sample(_VALUES)), first.family.on_log))
        fitted.natural(), fitted.at_hazard(1.0), fitted.log_of(LOWER, 1.0)
        wait(jobs)


def _family(model: ParametricModel) -> None:
    functions_of(model.family.kernel)


def _sampler() -> None:
    sample = Sample(_VALUES)
    observed = Observations.of(sample, Recording.of(sample, 0.0, False))
    drawing = Posterior(observed, [Centre.logistic()], 40, 0).draw()
    with_bounded_tail(drawing.curves, drawing.last_event)
