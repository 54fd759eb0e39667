"""The variance of one sample, by any of the estimators."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

from estimand.core.errors import check_number
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.result import ResultBase
from estimand.data.sample import Sample
from estimand.submodels.bayes import Posterior, average, posterior_from
from estimand.submodels.inputs import Summary
from estimand.submodels.iteration import fitted_multiple
from estimand.submodels.rules import check_options, prior_options, rule_for


@dataclass(frozen=True, repr=False, kw_only=True)
class Variance(ResultBase):
    """An estimate of sigma^2. Its tuples follow the order of the candidates."""

    method: str
    value: float
    strategy: str
    """What is done with the candidates: "ignore", "select" or "average"."""
    n: int
    mean: float
    """Of the sample."""
    means: tuple[float, ...]
    selected_mean: float
    """The candidate nearest to the sample mean."""
    tie: bool
    """Whether two were equally near, so that the smaller was taken."""
    sub_mle: tuple[float, ...]
    """The maximum likelihood estimate if each candidate were known to be true."""
    sub_mre: tuple[float, ...]
    """The minimum risk equivariant estimate, likewise."""
    weights: tuple[float, ...] | None
    """Of the candidates; for Bayes their posterior probabilities. None if they are ignored."""
    notes: tuple[str, ...]
    c: float | None = None
    """For ITER, the multiple of pMLE. None if pMLE is 0, when nothing is iterated."""
    steps: int | None = None
    """For ITER, how many times the best multiple was worked out."""
    loss: str | None = None
    """For Bayes, as are `level`, `lower`, `upper` and `posterior`."""
    level: float | None = None
    lower: float | None = None
    """The lower end of the equal-tailed credible interval."""
    upper: float | None = None
    posterior: Posterior | None = field(default=None, compare=False)

    def __float__(self) -> float:
        return self.value


@checks_keywords
def variance(
    x: Sample | ArrayLike,
    means: ArrayLike,
    method: str = "pmre",
    *,
    alpha: float | None = None,
    prior_weights: ArrayLike | None = None,
    kappa: float | None = None,
    beta: float | None = None,
    loss: str | None = None,
    level: float = 0.95,
    tolerance: float | None = None,
) -> Variance:
    """Estimate the variance of a normal sample whose mean is one of `means`.

    Args:
        x: A complete sample: numbers, or a `Sample`, which may have counts.
        means: The candidate means, all different.
        method: "umvu", "mle" and "mre" ignore the candidates. "pmle", "pmre" and "iter" select
            the nearest. "lb1", "plb1", "lb" and "bayes" average over them.
        alpha: For "lb", the power by which weights fall with a candidate's mean square.
        prior_weights: For "bayes", as in `posterior`.
        kappa: For "bayes", as in `posterior`; 1 by default.
        beta: For "bayes", as in `posterior`; 0 by default.
        loss: For "bayes": "squared" (the default, giving the posterior mean), "stein", or
            "scaled", the loss by which `efficiency` compares estimators.
        level: For "bayes", the probability of the credible interval.
        tolerance: For "iter", the change in c at which it stops; 1e-8 by default.

    Raises:
        InputError: The sample is censored or has under two values, a number is not finite, a
            candidate is repeated, or an option does not belong to the method.
        NoEstimateError: The posterior is improper, or lacks the mean that the loss needs.
    """
    given = {"alpha": alpha, "prior_weights": prior_weights, "kappa": kappa, "beta": beta}
    options = check_options([method], given | {"loss": loss, "tolerance": tolerance})
    level = check_number("the level", level, 0, 1)
    summary = Summary.of(x, means)
    n, squares = summary.n, summary.squares
    rule, pmle = rule_for(method, n, squares.size, options), float(squares.min())
    more: dict[str, Any] = {}
    if method == "bayes":
        posterior = posterior_from(summary, **prior_options(options))
        value, weights = average(summary, rule)[0], np.array(posterior.weights)
        more = dict(zip(("lower", "upper"), posterior.interval(level), strict=True))
        more |= {"loss": loss or "squared", "level": level, "posterior": posterior}
    elif rule.strategy == "average":
        value, weights = average(summary, rule)
    else:
        value = rule.factor * (pmle if rule.strategy == "select" else summary.spread)
        weights = (np.arange(squares.size) == summary.selected).astype(float)
    if method == "iter":
        tolerance = check_number("the tolerance", options.get("tolerance", 1e-8), 0, 1)
        offsets = np.sort(summary.means) - summary.means[summary.selected]
        c, steps = fitted_multiple(n, offsets, pmle, tolerance) if pmle else (None, 0)
        value, more = (c or 0.0) * pmle, {"c": c, "steps": steps}
    read = x.notes if isinstance(x, Sample) else ()
    return Variance(
        method=method,
        value=value,
        strategy=rule.strategy,
        n=n,
        mean=summary.mean,
        means=tuple(summary.means.tolist()),
        selected_mean=float(summary.means[summary.selected]),
        tie=summary.tie,
        sub_mle=tuple(squares.tolist()),
        sub_mre=tuple((n / (n + 2) * squares).tolist()),
        weights=None if rule.strategy == "ignore" else tuple(weights.tolist()),
        notes=(*read, *_notes(summary, rule.strategy, value)),
        **more,
    )


def _notes(summary: Summary, strategy: str, value: float) -> list[Note]:
    notes, selected = [], summary.means[summary.selected]
    if value == 0:
        text = (
            f"Warning: every value is {summary.mean:.15g}, which gives an estimate of 0. "
            "A normal sample has no ties; were the values rounded?"
        )
        notes.append(Note("no-spread", text))
    if summary.tie and strategy == "select":
        text = (
            f"The sample mean is midway between two candidates; the smaller, {selected:.15g}, "
            "is taken. Only ITER depends on that choice."
        )
        notes.append(Note("tie", text))
    if strategy != "ignore" and summary.spread and (p := _fit_of_nearest(summary)) < 0.001:
        size = f"p = {p:.1g}" if p > 1e-9 else "p < 1e-09"
        text = (
            f"No candidate fits: a t test rejects even the nearest, {selected:.15g} ({size}). "
            "An estimate that relies on them is then too large."
        )
        notes.append(Note("no-candidate-fits", text))
    return notes


def _fit_of_nearest(summary: Summary) -> float:
    distance = abs(summary.mean - float(summary.means[summary.selected]))
    t = distance / math.sqrt(summary.spread) * math.sqrt(summary.n - 1)
    return 2 * float(stdtr(summary.n - 1.0, -t))
