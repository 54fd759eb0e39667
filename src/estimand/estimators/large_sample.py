"""Evidence, from a series of sample sizes, on whether large-sample theory holds yet."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimand.core.arrays import MAX_ROWS, Floats, numbers
from estimand.core.calls import blaming, quietly
from estimand.core.errors import InputError, NoEstimateError, check_whole
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.result import ResultBase
from estimand.core.strict import strict
from estimand.estimators.inputs import numbers_of
from estimand.risk.exact.information import cramer_rao
from estimand.risk.models.model import is_model, model_from
from estimand.risk.simulation.simulate import simulate
from estimand.risk.simulation.study import Row, Study

_Z = 2.576  # Monte Carlo error gives a wrong verdict about one time in a hundred
_LILLIEFORS = 1.035  # the same for the distance from a fitted normal, times root replicates
_EFFICIENCY_SLACK, _NORMAL_SLACK, _COVERAGE_SLACK, _FAILURE_SLACK = 0.05, 0.01, 0.01, 0.01


@dataclass(frozen=True, repr=False)
class LargeSample(ResultBase):
    """How an estimator behaves as n grows. This is evidence, not proof."""

    rows: list[Row]
    """Those of the study, with `beyond`, `n_variance`, `bound`, `efficiency`, `skewness`,
    `normal_distance`, and whether at that n it is `efficient`, `normal` and `covers`."""
    verdicts: dict[str, dict[str, bool | None]]
    """For each parameter: "consistent", and at the largest n "efficient", "normal" and "covers".
    None where the study cannot say."""
    tolerance: dict[str, float]
    """The error that `beyond` is the probability of exceeding."""
    notes: tuple[str, ...]
    study: Study

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON."""
        fields = {name: getattr(self, name) for name in ("rows", "verdicts", "tolerance", "notes")}
        return strict(fields | {"replicates": self.study.replicates, "seed": self.study.seed})


@checks_keywords(passes_on=lambda: ("executor", "workers", "checkpoint", "progress"))
def large_sample(
    estimator: Callable[..., Any],
    source: Any,
    truth: Any,
    *,
    sizes: Iterable[int] = (10, 30, 100, 300, 1000),
    target: Callable[..., Any] | None = None,
    bound: Any = None,
    tolerance: Any = None,
    replicates: int = 1000,
    rng: Any = 0,
    **options: Any,
) -> LargeSample:
    """Simulate an estimator at growing n: is it consistent, efficient and normal, does it cover?

    Args:
        estimator: A function of a sample, as for `es.risk.simulate`. Its intervals are taken to
            be at 95%.
        source: An `es.Model`, a scipy.stats distribution, or a function `generate(rng, n)`.
        truth: For a model, its parameters. Otherwise what the estimator should tend to.
        sizes: At least two values of n.
        target: For a model, a function of its parameters, by name, that is what is estimated.
        bound: What n times the variance would be for an efficient estimator, such as the inverse
            Godambe information; one number a parameter. For a model it is the Cramér-Rao bound.
        tolerance: The error whose probability of being exceeded is reported. By default, the median
            absolute error at the smallest n.
        replicates: Samples at each n.
        rng: A seed or a NumPy Generator.
        **options: `executor`, `workers`, `checkpoint` and `progress`, as for `es.risk.simulate`.
    """
    sizes = sorted(
        {check_whole("a size", n, 1, MAX_ROWS) for n in (sizes if np.iterable(sizes) else ())}
    )
    if len(sizes) < 2:
        raise InputError("give at least two sizes, such as (10, 100, 1000)")
    replicates = check_whole("replicates", replicates, 20, 10**7)
    generate, truth, bound, notes = _setting(source, truth, target, bound)
    study = simulate(
        generate,
        truth,
        {"n": sizes},
        {"estimator": estimator},
        replicates,
        rng,
        keep=True,
        **options,
    )
    true = study.plan.truths[0]
    names = ["value"] if true.names is None else [str(name) for name in true.names]
    bounds = _for_each("bound", np.diagonal(bound) if np.ndim(bound) == 2 else bound, len(names))
    tolerances = _for_each("tolerance", tolerance, len(names))
    table = [row for row in study.rows if "truth" in row]
    kept = [study.estimates("estimator", n=n).reshape(replicates, -1) - true.values for n in sizes]
    rows: list[Row] = []
    verdicts, limits = {}, {}
    for place, name in enumerate(names):
        errors = [e[~np.isnan(e[:, place]), place] for e in kept]
        if any(len(e) < 2 for e in errors):
            raise NoEstimateError(
                f"the estimator nearly always failed: {study.failures[0]['error']}"
            )
        with quietly():
            limit = limits[name] = float(
                np.nan_to_num(tolerances[place], nan=np.median(np.abs(errors[0])))
            )
            own: list[Row] = [
                {k: v for k, v in row.items() if k != "estimator"}
                | {"parameter": name}
                | _measures(row, e, bounds[place], limit)
                for row, e in zip(table[place :: len(names)], errors, strict=True)
            ]
            verdict = {"consistent": _consistent(sizes, errors)}
        verdict |= {key: own[-1][key] for key in ("efficient", "normal", "covers")}
        failing = own[-1]["failures"] > _FAILURE_SLACK * replicates
        rows, verdicts[name] = rows + own, dict.fromkeys(verdict) if failing else verdict
    if study.failures:
        text = (
            "Each row describes only the samples on which the estimator did not fail, and no "
            "verdict is given if over 1% failed at the largest n. One failure: "
        )
        notes += (Note("failures", text + study.failures[0]["error"]),)
    return LargeSample(rows, verdicts, limits, notes, study)


def _setting(
    source: Any, truth: Any, target: Any, bound: Any
) -> tuple[Any, Any, Any, tuple[str, ...]]:
    if not is_model(source):
        if target is not None:
            raise InputError("a target needs an es.Model; otherwise give its value as truth")
        return source, truth, bound, ()
    source = model_from(source)
    theta, notes = source.point(truth, "the truth"), ()
    if target is None:
        truth = theta[0] if len(theta) == 1 else dict(zip(source.names, theta, strict=True))
    else:
        with blaming("the target"):
            truth = target(**source.named(theta))
    if bound is None:
        vector = target and (lambda **named: numbers_of(target(**named)))
        try:
            bound = np.atleast_2d(cramer_rao(source, theta, target=vector).bound) * source.n
        except (NoEstimateError, InputError) as error:
            notes = (Note("no-bound", f"Efficiency is not judged: {error}."),)  # type: ignore[assignment]
    return source.law(theta), truth, bound, notes


def _for_each(what: str, given: Any, count: int) -> Floats:
    if given is None:
        return np.full(count, np.nan)
    values = numbers(what, given).ravel()
    if len(values) not in (1, count) or (values < 0).any():
        raise InputError(f"{what} must be a positive number, or one for each of {count} parameters")
    return np.broadcast_to(values, count)


def _measures(row: Row, errors: Floats, bound: float, tolerance: float) -> Row:
    from scipy import stats

    n, count = row["n"], len(errors)
    z = (errors - errors.mean()) / errors.std()
    distance = float(stats.ks_1samp(z, stats.norm.cdf, method="asymp").statistic)
    beyond = float((np.abs(errors) > tolerance).mean())
    # By the mean squared error, or a constant would be efficient.
    least_risk = row["risk"] - _Z * min(row["risk_se"], row["risk"] * math.sqrt(4 / count))
    efficient = bool(n * least_risk * (1 - _EFFICIENCY_SLACK) <= bound) if bound > 0 else None
    covers = None
    if "coverage" in row:  # a withheld interval covers nothing
        share = row["coverage"] * row["intervals"] / count
        covers = bool(share >= 0.95 - _COVERAGE_SLACK - _Z * math.sqrt(0.95 * 0.05 / count))
    return {
        "beyond": beyond,
        "beyond_se": math.sqrt(beyond * (1 - beyond) / count),
        "n_variance": n * row["variance"],
        "n_variance_se": n * row["variance_se"],
        "bound": float(bound),
        "efficiency": float(np.float64(bound) / (n * row["risk"])),
        "skewness": float((z**3).mean()),
        "normal_distance": distance,
        "efficient": efficient,
        "normal": distance <= _NORMAL_SLACK + _LILLIEFORS / math.sqrt(count),
        "covers": covers,
    }


def _consistent(sizes: list[int], errors: list[Floats]) -> bool | None:
    """Whether large errors shrink at least like n^-0.2 at the top, with no lasting offset.

    Quantiles are used, since a consistent estimator need not have a mean.
    """
    lower = max((i for i, n in enumerate(sizes) if 8 * n <= sizes[-1]), default=0)
    span, before, after = math.log(sizes[-1] / sizes[lower]), errors[lower], errors[-1]
    (low, middle, high), (least, last, most) = (_quantile(np.abs(e), 0.8) for e in (before, after))
    if last == 0:
        return True
    (_, offset, _), (left, lasting, right) = _quantile(before, 0.5), _quantile(after, 0.5)
    plain_offset = min(abs(left), abs(right)) if left * right > 0 else 0.0
    if plain_offset > 0.2 * last and abs(lasting) > abs(offset) * math.exp(-0.2 * span):
        return False if plain_offset > 0.5 * last else None
    goal = math.exp(-0.2 * span)
    if last < middle * goal and most < low:
        return True
    return False if last > middle * math.sqrt(goal) and least > high * goal**2 else None


def _quantile(values: Floats, share: float) -> Floats:
    """Between its Monte Carlo limits."""
    reach = _Z * math.sqrt(share * (1 - share) / len(values))
    return np.quantile(
        values, np.clip([share - reach, share, share + reach], 0, 1), method="nearest"
    )
