"""Maximum likelihood and M-estimators, with every local maximum and a name for each outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.calls import quietly
from estimand.core.errors import InputError, NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.strict import strict
from estimand.data.sample import Sample
from estimand.data.units import check_complete, one_unit_a_row
from estimand.data.wording import listed
from estimand.estimators.inputs import bounds_from, by_name, named_starts, reading_names
from estimand.estimators.mle.diagnosis import Finding
from estimand.estimators.mle.objective import (
    Censored,
    Objective,
    domain_from,
    log_densities,
    log_likelihood,
    users_terms,
    values_in,
    with_rows,
)
from estimand.estimators.mle.search import Maxima, find_maxima
from estimand.estimators.mle.starts import given_starts, scattered
from estimand.estimators.outcomes import MaximumError
from estimand.estimators.result import Result
from estimand.estimators.sandwich import SANDWICHES, Covariance, cluster_codes
from estimand.numerics.optimise import SmoothMaximum
from estimand.risk.exact.information import cramer_rao
from estimand.risk.models.model import Model, model_from
from estimand.risk.models.samples import as_numbers_or_sample

_EXCESS_HAZARD = Note(
    "excess-hazard", "The parameters are those of the excess hazard over the background mortality."
)


class LocalMaximum(NamedTuple):
    params: dict[str, float]
    loglik: float
    kind: str
    """ "maximum", "boundary", "flat", "not smooth" or "spike"."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Maximum(Result):
    """The highest maximum that was found of a likelihood or another sum."""

    loglik: float
    """The log-likelihood, or the sum of the function, at the estimate."""
    outcome: str
    """ "maximum", "several maxima", "tie" or "local maximum"; or, with no standard errors,
    "boundary", "flat", "not smooth" or "spike"."""
    maxima: tuple[LocalMaximum, ...]
    """Every local maximum that was found, highest first."""
    cov_type: str
    observed_cov: Floats
    """The inverse of minus the Hessian, whichever kind `cov` is."""

    _more_json_keys = ("loglik", "outcome", "cov_type")

    @property
    def aic(self) -> float:
        """Akaike's criterion, if `loglik` is a full log-likelihood."""
        return 2 * (len(self.params) - self.loglik)

    @property
    def inverse_bread(self) -> Floats:
        """`observed_cov`, by the name that it has in `solve`."""
        return self.observed_cov

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        return super().to_dict(level) | {"maxima": strict([one._asdict() for one in self.maxima])}


@checks_keywords
def mle(
    model: Any,
    data: Any,
    *,
    start: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
) -> Maximum:
    """Maximise a model's likelihood over its continuous, whole-number or finite parameters.

    Args:
        model: An `es.Model`, whose `n` is not used; a family's name; or a scipy.stats family.
        data: One observation a row, or a `Sample`, which may be censored or truncated. If it has
            background mortality, the model is that of the excess hazard.
        start: Places to search from, beside those that the data suggest: a mapping of names to
            values, a vector, or a list of either.
        cov: "model" for the observed information (the default), "expected" for the expected, or a
            sandwich as in `solve`, such as "HC0", which holds under a wrong model.
        cluster: As in `solve`. The sum is then a composite likelihood.
        lags: Rows up to this far apart may depend on each other.

    Raises:
        MaximumError: There is no estimate. Its `outcome` names the reason.
    """
    model, maxima = model_from(model), None
    starts, rows = given_starts(model, start), as_numbers_or_sample(data)
    if isinstance(model.family, str) and not len(starts):
        rows, maxima = _built_in(model, rows)
    else:
        model.check_has_law()
    model, y = with_rows(model, rows, starts)
    clusters, kinds = cluster_codes(cluster, data, len(y)), ("model", "expected", *SANDWICHES)
    covariance = Covariance.chosen(cov, clusters, lags, len(y), kinds, "model")
    method = "Composite likelihood" if covariance.groups or lags else "Maximum likelihood"
    if covariance.kind == "expected" and isinstance(rows, Sample):
        check_complete(rows, 'the expected information needs a complete sample, so use cov="model"')
    with quietly():
        objective = log_likelihood(model, y)
        maxima = maxima or find_maxima(objective, starts, "likelihood")
        found = _maximum(objective, y, maxima, method, covariance)
    if isinstance(rows, Sample) and rows.background is not None:
        return replace(found, notes=(*found.notes, _EXCESS_HAZARD))
    return found


def _built_in(model: Model, data: Any) -> tuple[Sample, Maxima]:
    """The compiled fit, so that `mle` and `fit` agree on every family."""
    from estimand.likelihood.fit import fit

    try:
        found = fit(data, model.family, model.fixed)
    except NoEstimateError as reason:
        raise MaximumError(str(reason)) from None
    point = np.array([found.params[name] for name in model.names])
    if not all(found.se[name] for name in model.names):
        note = Note("boundary", "The maximum is on a bound, so no standard error is given.")
        return found.sample, Maxima([Finding(point, found.loglik, "boundary")], "boundary", (note,))
    free = [list(found.params).index(name) for name in model.names]
    steps, inverse = 1e-2 * found.cholesky[np.ix_(free, free)], 1e4 * np.eye(len(free))
    smooth = SmoothMaximum(point, found.loglik, steps, inverse)
    best = Finding(point, found.loglik, "maximum", smooth=smooth)
    return found.sample, Maxima([best], "maximum", found.notes)


@checks_keywords
def m_estimate(
    function: Callable[[Floats, Any], Any],
    data: Any,
    parameters: Mapping[str, Any],
    *,
    start: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
) -> Maximum:
    """Maximise the sum of `function(theta, data)`. To minimise a loss, return its negative.

    Args:
        function: Takes the parameters as an array, which can also be read by name, and returns one
            value a row. Where it is not defined it may return NaN or raise a ValueError.
        data: Anything. It is passed on to `function`, and its numbers suggest starts. A `Sample`
            arrives with one unit a row, as in `solve`.
        parameters: Each name with its values, as in `es.Model`.
        start: As in `mle`.
        cov: As in `solve`, or "model" if the function is a log-likelihood that you trust.
        cluster: As in `mle`.
        lags: As in `mle`.

    Raises:
        MaximumError: There is no estimate. Its `outcome` names the reason.
    """
    return _users_maximum(function, data, parameters, start, cov, cluster, lags, is_composite=False)


@checks_keywords
def composite(
    log_density: Callable[[Floats, Any], Any],
    data: Any,
    start: Any,
    *,
    names: Sequence[str] | None = None,
    bounds: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
) -> Maximum:
    """Maximise a sum of marginal or pairwise log-densities whose terms depend on each other.

    This is `m_estimate` with the arguments of `solve`. `log_density(theta, data)` returns one value
    a row, and `cluster` or `lags` say which rows are dependent.

    Raises:
        MaximumError: There is no estimate. Its `outcome` names the reason.
    """
    labels, given = named_starts(start, names)
    ends = bounds_from(bounds, labels)
    spaces = by_name(labels, np.column_stack([ends.lower, ends.upper]))
    return _users_maximum(log_density, data, spaces, given, cov, cluster, lags, is_composite=True)


def _users_maximum(
    function: Any,
    data: Any,
    parameters: Any,
    start: Any,
    cov: Any,
    cluster: Any,
    lags: Any,
    *,
    is_composite: bool,
) -> Maximum:
    domain, values, units = domain_from(parameters), values_in(data), one_unit_a_row(data)
    starts, function = given_starts(domain, start), reading_names(function, domain.names)
    with quietly():
        # Its number of rows is known only once it has run somewhere.
        trials = scattered(Objective.of(domain, np.zeros_like, np.ones(1), values), 30)
        terms, n = users_terms(function, units, np.concatenate([starts, trials]))
        clusters = cluster_codes(cluster, data, n)
        covariance = Covariance.chosen(cov, clusters, lags, n, ("model", *SANDWICHES))
        is_loglik = covariance.kind == "model" or is_composite
        objective = Objective.of(domain, terms, np.ones(n), values, is_log_likelihood=is_loglik)
        maxima = find_maxima(objective, starts, "function")
        method = "Composite likelihood" if is_composite else "M-estimate"
        return _maximum(objective, None, maxima, method, covariance)


def _maximum(
    objective: Objective,
    y: Floats | None,
    maxima: Maxima | None,
    method: str,
    covariance: Covariance,
) -> Maximum:
    """`y` is the sample, if the objective is a model's log-likelihood."""
    model, n, kind = objective.model, round(objective.n), covariance.kind
    if maxima is None:
        raise _impossible(objective, y)
    best, notes = maxima.found[0], maxima.notes
    cov = observed = np.full((len(model.names),) * 2, np.nan)
    if whole := [k for k, space in zip(model.names, model.spaces, strict=True) if space.discrete]:
        text = f"Standard errors do not apply, as only some values of {listed(whole)} exist."
        notes += (Note("discrete", text),)
    elif best.smooth is not None:
        cov = observed = best.smooth.cov
        if kind == "expected":
            cov = np.atleast_2d(cramer_rao(model, best.point).bound) * (model.n / n)
        elif kind != "model":
            terms = objective.terms if y is None else log_densities(model, y)
            influence = best.smooth.influence(terms)
            if model.family and not np.isfinite(influence).all():
                raise NoEstimateError("scipy.stats does not give this fit's scores for a sandwich")
            cov, notes = covariance.meat(influence), notes + covariance.notes
            if _rests_on_nothing(influence, cov, best.smooth):
                cov = np.full_like(cov, np.nan)
                text = "Too few rows or clusters disagree to give a sandwich standard error."
                notes += (Note("no-spread", text),)
            else:
                cov = cov * covariance.factor(n, len(cov))
    found = [LocalMaximum(by_name(model.names, m.point), m.value, m.kind) for m in maxima.found]
    return Maximum(
        method=f"{method}, with {kind} covariance" if np.isfinite(cov).any() else method,
        params=found[0].params,
        cov=cov,
        n=n,
        df=covariance.df(),
        notes=notes,
        loglik=best.value,
        outcome=maxima.outcome,
        maxima=tuple(found),
        cov_type=kind,
        observed_cov=observed,
        _bounds=objective.bounds,
    )


def _rests_on_nothing(influence: Floats, cov: Floats, smooth: SmoothMaximum) -> bool:
    """The scores sum to zero, so those of a lone row or cluster say nothing of the variance."""
    floor = 1e-8 * (smooth.steps**2).sum(axis=1) + 1e-10 * (influence**2).sum(axis=0)
    return len(influence) <= len(cov) or not (cov.diagonal() > floor).all()


def _impossible(objective: Objective, y: Floats | None) -> Exception:
    model, trials = objective.model, scattered(objective, 30)
    terms = objective.terms if y is None else lambda thetas: model.log_densities(y, thetas)
    possible, failures = False, []
    for theta in trials:
        try:
            possible = possible | (terms(theta[None])[0] > -np.inf)
        except InputError as error:
            failures.append(error)
    if len(failures) == len(trials):
        return failures[0]
    advice = "check the data and the bounds, or give a start"
    if np.all(possible) or any(space.discrete for space in model.spaces):
        return MaximumError(f"no parameters that were tried suit all rows; {advice}", "impossible")
    row = int(np.argmin(possible))
    cause = "the function has no value"
    if y is not None:
        cause = f"{y[row, :2] if isinstance(model, Censored) else y[row]} has no probability"
    return InputError(f"row {row + 1}: {cause} at any parameters that were tried; {advice}")
