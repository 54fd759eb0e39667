"""How each strategy would do on samples like the user's own."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from estimand.assessment.trial import Trial
from estimand.assessment.truths import Population, populations_like
from estimand.core.errors import InputError, NoEstimateError, check_whole
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import Progress, progress_from
from estimand.core.result import ResultBase
from estimand.core.strict import strict
from estimand.data.convert import as_sample
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import STRATEGIES, Options, options_from
from estimand.inference.strategies import method_of
from estimand.risk.simulation.simulate import simulate
from estimand.risk.simulation.study import Row, Study
from estimand.targets import Target, check_target

HABIT = "select, Wald"
MAX_SAMPLES, MAX_EVENTS = 1_000_000, 200_000
_CURVES = 999  # for each sample: a limit's Monte Carlo error then hardly changes its coverage


@dataclass(frozen=True, repr=False)
class Assessment(ResultBase):
    """The error and coverage of each strategy, under each of several truths."""

    target: Target
    level: float
    side: str
    samples: int
    seed: int
    data: dict[str, int]
    """Units of each kind in the real sample."""
    rows: list[Row]
    """For each `truth` and `strategy`: whether the truth is a `candidate`, and its `value`; the
    `bias`, `rmse` and `typical_error` (the median absolute error); the `coverage`, and the shares
    `missed_lower` and `missed_upper`; and the number of samples with `no_estimate`."""
    notes: tuple[str, ...]
    study: Study = field(compare=False)
    """The simulation, with its paired differences and failures. A replayed sample is `.sample`."""
    alpha: float = field(compare=False)

    @property
    def advice(self) -> str:
        """What to trust, in plain words."""
        return self._render("advice")

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON."""
        names = "level", "side", "samples", "seed", "data", "rows", "notes", "advice"
        fields = {"target": str(self.target)} | {name: getattr(self, name) for name in names}
        return strict(fields) | {"failures": self.study.to_dict()["failures"]}


@checks_keywords
def assess(
    sample: Any,
    target: Target,
    families: Any = "life",
    *,
    level: float = 0.95,
    side: str = "both",
    samples: int = 1000,
    criterion: str = "aicc",
    rng: Any = 0,
    executor: Any = "processes",
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Assessment:
    """Try every strategy on samples of this size and censoring, from truths that are known.

    The truths are each plausible fit, and one that is no candidate: the best fit with its tail
    toward the target stretched.

    Args:
        sample: The real data, as for `estimate`.
        target: The quantity, such as `Quantile(0.1)`.
        families: A preset, or a list of family names and `Candidate`s.
        level: The confidence level of the intervals.
        side: "both", "lower" or "upper".
        samples: Simulated samples for each truth.
        criterion: What the weights come from: "aicc", "aic" or "bic".
        rng: A seed or a NumPy Generator. The same seed gives the same result on any executor.
        executor: As for `risk.simulate`: None, "processes", a Dask scheduler's address, and so on.
        workers: The number of processes; by default one a core.
        progress: True for a progress bar, or a function of a description and the share done.
    """
    options = options_from(
        families, level=level, side=side, criterion=criterion, rng=rng, threads=1
    )
    options = replace(options, draws=max(_CURVES, math.ceil(10 / options.alpha)))
    samples = check_whole("samples", samples, 20, MAX_SAMPLES)
    model = SampleModel(as_sample(sample), options)
    model.refuse_misfits()
    if model.sample.background:
        raise InputError("an assessment cannot simulate background mortality; leave it out")
    if (events := model.sample.tally["exact"] + model.sample.tally["interval"]) > MAX_EVENTS:
        raise InputError(f"an assessment is for at most {MAX_EVENTS:,} failures, not {events:,}")
    with progress_from(progress) as show:
        options.prepare(show)
        method_of(model, check_target(target), "average")  # refuses what `estimate` would
        if model.fitted_ensemble.undetermined:
            raise NoEstimateError(f"no fit can serve as the truth: {model.ensemble.best.reason}")
        values = {p: p.value(target) for p in populations_like(model, target)}
        finite = {p: value for p, value in values.items() if math.isfinite(value)}
        if not finite:
            raise NoEstimateError(f"the {target} of every plausible fit is infinite")
        estimators: dict[str, Any] = {s: partial(Trial.verdict, asked=s) for s in STRATEGIES}
        estimators[HABIT] = partial(Trial.uncalibrated, interval="wald")
        generate, grid = partial(_trial, options, target, finite), {"population": list(finite)}
        run = partial(
            simulate, generate, lambda population: finite[population], grid, estimators,
            rng=options.seed,
        )  # fmt: skip
        run(replicates=2)  # compiles here, once, what each worker would
        study = run(samples, executor=executor, workers=workers, keep=True, progress=show)
    notes = [_on_stretch(p) for p in finite if p.stretch]
    notes += [f"{p} is left out, as its {target} is infinite." for p in values if p not in finite]
    rows = [_row(study, row) for row in study.rows]
    return Assessment(
        target, level, side, samples, options.seed, dict(model.sample.tally), rows,
        tuple(notes), study, options.alpha,
    )  # fmt: skip


def _trial(
    options: Options,
    target: Target,
    values: dict[Population, float],
    rng: np.random.Generator,
    population: Population,
) -> Trial:
    own = replace(options, seed=int(rng.integers(2**53)))
    return Trial(population.sample(rng), own, target, values[population])


def _on_stretch(population: Population) -> str:
    stretch = population.stretch
    assert stretch is not None
    return (
        f"The {population} is no candidate: its values {'below' if stretch.side < 0 else 'above'} "
        f"{stretch.kink:.4g} lie twice as far from there{' on a log scale' * stretch.on_log}."
    )


def _row(study: Study, row: Row) -> Row:
    population, strategy = row["population"], row["estimator"]
    errors = study.estimates(strategy, population=population) - row["truth"]
    errors = np.abs(errors[~np.isnan(errors)])
    coverage = "coverage", "coverage_se", "missed_lower", "missed_upper"
    return {
        "truth": population.name,
        "candidate": population.stretch is None,
        "value": row["truth"],
        "strategy": strategy,
        "bias": row["bias"],
        "rmse": row["risk"] ** 0.5,
        "typical_error": float(np.median(errors)) if errors.size else math.nan,
        **{name: row.get(name, math.nan) for name in coverage},
        "intervals": row.get("intervals", 0),
        "no_estimate": row["failures"],
    }
