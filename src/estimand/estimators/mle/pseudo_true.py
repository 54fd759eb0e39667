"""What maximum likelihood estimates, and how precisely, when the model is wrong."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.calls import OverRows, quietly
from estimand.core.errors import InputError, NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.strict import strict
from estimand.data.wording import quoted
from estimand.estimators.mle.objective import Objective, guarded, log_densities, log_likelihood
from estimand.estimators.mle.search import find_maxima
from estimand.estimators.mle.starts import given_starts
from estimand.estimators.outcomes import MaximumError
from estimand.estimators.result import Result
from estimand.risk.models.expectation import expectation
from estimand.risk.models.laws import Law, law_from
from estimand.risk.models.model import Model, model_from

_PILOT = 200


class TargetLimit(NamedTuple):
    model: float
    """The target under the pseudo-true model, which is what its MLE tends to."""
    truth: float
    robust: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PseudoTrue(Result):
    """The limit of the MLE. `cov` is its large-sample covariance at `n` rows: the sandwich."""

    kl: float
    """KL(truth || model) there. NaN if one has masses and the other a density."""
    naive_cov: Floats
    """What the observed information would claim."""
    targets: dict[str, TargetLimit]
    outcome: str
    """As for `mle`."""

    _more_json_keys = ("kl", "naive_cov", "outcome")

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        targets = {name: limit._asdict() for name, limit in self.targets.items()}
        return super().to_dict(level) | {"targets": strict(targets)}


@checks_keywords
def pseudo_true(
    model: Model,
    truth: Any,
    targets: Mapping[str, Callable[[Any], Any]] | None = None,
    *,
    start: Any = None,
) -> PseudoTrue:
    """The parameters nearest to the truth in KL divergence, by enumeration or quadrature.

    Args:
        model: The model that would be fitted. The covariances are for its `n`.
        truth: A scipy.stats distribution, or a pair of independent ones.
        targets: By name, functions of one observation whose means are wanted, such as
            `lambda y: y == 0`. One is robust if the wrong model still gets its mean right.
        start: As in `mle`.

    Raises:
        NoEstimateError: The expected log-likelihood diverges, or has no maximum.
    """
    model, law = model_from(model), law_from(truth, "the truth")
    model.check_has_law()
    if not isinstance(targets, Mapping | None):
        raise InputError('targets must map names to functions, such as {"mean": lambda y: y}')
    with quietly():
        objective = _expected_log_likelihood(model, law)
        maxima = find_maxima(objective, given_starts(model, start), "expected log-likelihood")
        if maxima is None:
            raise MaximumError(
                "the expected log-likelihood diverges at all parameters that were tried: the "
                "truth has heavier tails or a wider support than the model"
            )
        (best, *_), outcome, notes = maxima
        fitted = model.law(best.point)
        naive = cov = np.full((len(model.names),) * 2, np.nan)
        if (smooth := best.smooth) and not any(space.discrete for space in model.spaces):

            def products(y: Floats) -> Floats:
                influence = smooth.influence(partial(_log_densities, model, law, y)) * _PILOT
                return influence[:, :, None] * influence[:, None]

            naive = smooth.cov * _PILOT / model.n
            try:
                cov = expectation(products, law, rtol=1e-7).value / model.n
            except NoEstimateError:
                text = "The score has no finite variance, so the MLE has no standard error."
                notes += (Note("infinite-variance", text),)
        true_kinds, kinds = ([p.support.discrete for p in one.parts] for one in (law, fitted))
        if kinds == true_kinds:
            gaps = expectation(
                lambda y: law.log_density(y) - _log_densities(model, law, y, best.point[None])[0],
                law,
                atol=1e-13,
            )
            kl = max(float(gaps.value), 0.0)
        else:
            kl = math.nan
            notes += (Note("no-kl", "KL does not compare masses with a density."),)
        limits = {str(k): _limit(k, f, fitted, law) for k, f in (targets or {}).items()}
    return PseudoTrue.of(
        model.names, best.point, cov, method="Pseudo-true values", n=model.n, notes=notes, kl=kl,
        naive_cov=naive, targets=limits, outcome=outcome,
    )  # fmt: skip


def _expected_log_likelihood(model: Model, law: Law) -> Objective:
    """That of a sample as large as the one, always the same, that guides the search."""
    pilot = log_likelihood(model, law.draw(np.random.default_rng(0), _PILOT))

    def terms(thetas: Floats) -> Floats:
        means = expectation(lambda y: _log_densities(model, law, y, thetas).T, law, 1e-11)
        return means.value[:, None]

    weights = np.full(1, float(_PILOT))
    options = {"is_vectorised": True, "precision": 1e-13, "pilot": pilot}
    return Objective.of(model, guarded(terms, 1), weights, pilot.data_values, **options)


def _log_densities(model: Model, truth: Law, y: Floats, thetas: Floats) -> Floats:
    """With 0 where a density merely underflows, so far out that the truth gives it no weight."""
    terms = log_densities(model, y)(thetas)
    if y.ndim == 1 and (lost := terms == -np.inf).any():
        top = truth.log_density(np.array([truth.modes[0].centre], dtype=float))
        remote = truth.log_density(y) < top - 40
        for row in np.flatnonzero(lost.any(axis=1) & ~(lost & ~remote).any(axis=1)):
            terms[row, lost[row] & model.law(thetas[row]).support.holds(y)] = 0
    return terms


def _limit(name: Any, function: Any, fitted: Law, truth: Law) -> TargetLimit:
    target = OverRows(function, f"the target {quoted(name)}")

    def with_size(y: Floats) -> Floats:
        if (values := target(y)).shape != (len(y),):
            raise InputError(f"the target {quoted(name)} must return one number")
        return np.column_stack([values, np.abs(values)])

    (by_model, _), (true, size) = (expectation(with_size, law).value for law in (fitted, truth))
    return TargetLimit(float(by_model), float(true), bool(abs(by_model - true) <= 1e-6 * size))
