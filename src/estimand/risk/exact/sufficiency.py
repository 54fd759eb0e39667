"""Sufficiency, completeness, Rao-Blackwell and unbiased estimation."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from estimand.core.arrays import Floats, unique_rows
from estimand.core.calls import quietly
from estimand.core.errors import InputError, NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.result import ResultBase
from estimand.risk.exact.conditional import Classical, ConditionalRule, classical
from estimand.risk.models.model import Model, model_from
from estimand.risk.models.partition import Partition, keys_of, rounded
from estimand.risk.models.samples import enumeration, over_samples, target_values
from estimand.risk.rules import TableRule

_MOST_VALUES = 1500
_SAME = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Sufficiency(ResultBase):
    """What a statistic keeps of a finite model."""

    sufficient: bool
    minimal: bool
    """Whether it is sufficient, and no two of its values have proportional likelihoods."""
    complete: bool | None
    """None if rounding hides the answer."""
    values: list[Any]
    """The values that the statistic takes, if they are finitely many."""
    zero_estimators: Floats | None
    """A basis of its functions whose mean is always 0, one a row, in the order of `values`."""


def _probes(model: Model, count: int, fresh: bool = False) -> Floats:
    """Parameter vectors that fill the space, and gather at its ends as polynomials need."""
    sizes = [space.size for space in model.spaces]
    if np.prod(sizes) <= 2 * _MOST_VALUES:
        return model.grid({k: s.members() for k, s in zip(model.names, model.spaces, strict=True)})
    steps = np.arange(count)[:, None] + (0.23 if fresh else 0.5)
    for name, space in zip(model.names, model.spaces, strict=True):
        if space.discrete and space.size > 2 * _MOST_VALUES:
            raise InputError(f"{name} may have {2 * _MOST_VALUES:,} values at most; bound it")
    strides = np.append(1 / count, np.pi ** np.sqrt(np.arange(2, len(sizes) + 1)))
    shares = (steps * strides % 1).T
    return np.column_stack([s.some(own) for s, own in zip(model.spaces, shares, strict=True)])


def _partition(model: Model, statistic: Any, thetas: Floats) -> Partition:
    parts = model.law(thetas[0]).parts
    finite = all(part.support.discrete and part.support.bounded for part in parts)
    if finite and (total := classical(model)):
        own = total.reduction.statistic if statistic is None else over_samples(statistic)
        if not total.determines(own):
            raise InputError("with so many samples, the statistic must be a function of the total")
        draw, rng = total.reduction.draw, np.random.default_rng(0)
        of_total = SimpleNamespace(over_samples=lambda totals: own(draw(totals, rng)))
        found = _partition(total.model, of_total, thetas)
        found.statistic = own
        return found
    if not finite or not (engine := enumeration(model, thetas)):
        raise InputError(
            "this needs a model with finitely many samples; rao_blackwell and is_umvue also take "
            "Poisson, normal, exponential or uniform samples, and es.risk.umvue has closed forms"
        )
    if not engine.whole:
        raise InputError("there are too many samples to list; state the model for their total")
    return Partition(engine, statistic)


def _fine_partition(model: Model, statistic: Any) -> Partition:
    """With enough parameter vectors to tell all functions of the statistic apart."""
    count = len(_partition(model, statistic, _probes(model, 24)).values)
    if count > _MOST_VALUES:
        raise InputError(f"the statistic has {count:,} values, past the limit of {_MOST_VALUES:,}")
    return _partition(model, statistic, _probes(model, 2 * count + 40))


def _is_minimal(statistic: Any, known: Classical) -> bool:
    """Whether a statistic is the sufficient one, in another form."""
    if not known.determines(own := over_samples(statistic, "the statistic")):
        return False
    values, theirs = own(known.probes), known.reduction.statistic(known.probes)
    count, needed = (len(unique_rows(rounded(it))) for it in (values, theirs))
    share = 1 if known.reduction.law.is_discrete else 0.9
    return values.size >= theirs.size and count >= share * needed


def _classes(probabilities: Floats) -> Any:
    """Number the columns so that proportional ones, which the likelihood cannot part, agree."""
    shapes = probabilities / np.maximum(probabilities.max(axis=0), 1e-300)
    order = np.argsort(np.sqrt(np.arange(2, len(probabilities) + 2)) @ shapes)
    new = abs(np.diff(shapes[:, order], axis=1)).max(axis=0, initial=0) > _SAME
    return np.append(0, np.cumsum(new))[np.argsort(order)]


def _null_space(probabilities: Floats) -> Floats | None:
    """A basis of the functions with mean 0 at every row, or None if rounding blurs it."""
    if _exponential_family(probabilities):
        return np.zeros((0, probabilities.shape[1]))
    sizes = np.maximum(np.linalg.norm(probabilities, axis=0), 1e-300)
    _, values, vectors = np.linalg.svd(
        probabilities / sizes, full_matrices=len(probabilities) < len(sizes)
    )
    rank = int((values > 1e-12 * values[0]).sum())
    if rank < len(values) and values[rank - 1] < 1e4 * max(values[rank], 1e-16 * values[0]):
        return None
    basis = vectors[rank:] / sizes
    return basis / abs(basis).max(axis=1, keepdims=True)


def _exponential_family(probabilities: Floats) -> bool:
    """Whether the columns are distinct powers of one varying ratio, which proves independence
    long after the matrix has become singular to rounding."""
    count = probabilities.shape[1]
    if len(probabilities) < count or _classes(probabilities).max() + 1 < count:
        return False
    with quietly():
        logs = np.where(probabilities > 1e-290, np.log(probabilities), np.nan)
        slopes = np.diff(np.diff(logs, axis=0), axis=1)
        if np.isnan(slopes).all(axis=0).any() or (count < 100 and np.isnan(logs).mean() > 0.2):
            return False
        minors = slopes[1:, 1:] * slopes[:-1, :-1] - slopes[1:, :-1] * slopes[:-1, 1:]
        moving = (np.nanmax(abs(slopes), axis=1, initial=0) > 1e-9).sum() >= count
        return bool(moving and not (abs(minors) > 1e-9 * np.nanmax(slopes**2)).any())


@checks_keywords
def sufficiency(model: Model, statistic: Any = None) -> Sufficiency:
    """Whether a statistic of a finite model is sufficient, minimal and complete.

    Its conditional laws and probabilities are compared at many parameter values. By default the
    statistic is the sorted sample.
    """
    known = classical(model := model_from(model))
    is_endless = known and model.law(model.inside()).support.size == np.inf
    if known and is_endless and statistic is not None and _is_minimal(statistic, known):
        return Sufficiency(True, True, True, [], np.zeros((0, 0)))
    sufficient = _partition(model, statistic, _probes(model, 24)).conditional()[1]
    partition = _fine_partition(model, statistic)
    probabilities = partition.probabilities()
    distinct = _classes(probabilities).max() + 1 == probabilities.shape[1]
    basis = _null_space(probabilities)
    complete = (None if distinct else False) if basis is None else not len(basis)
    minimal = bool(sufficient and distinct)
    return Sufficiency(sufficient, minimal, complete, keys_of(partition.values), basis)


@checks_keywords
def rao_blackwell(
    model: Model, estimator: Any, statistic: Any = None
) -> TableRule | ConditionalRule:
    """The estimator's mean given a sufficient statistic: as unbiased, and never of more risk
    under a convex loss.

    For a sample from a classical family, the statistic is by default the complete sufficient one,
    and must be that in some form. Otherwise the default is the sorted sample.

    Raises:
        InputError: If the statistic is not sufficient, or the model's samples cannot be listed.
    """
    if known := classical(model := model_from(model)):
        if statistic is not None and not _is_minimal(statistic, known):
            raise InputError(
                "the statistic is not minimal sufficient; leave it out for one that is"
            )
        return ConditionalRule(model, estimator, known)
    partition = _partition(model, statistic, _probes(model, 24))
    shares, sufficient = partition.conditional()
    if not sufficient:
        raise InputError(
            "the statistic is not sufficient: given it, the sample still depends on the parameters"
        )
    values = over_samples(estimator)(partition.engine.samples)
    with quietly():
        terms = np.where(shares > 0, values.reshape(len(values), -1).T * shares, 0)
        means = np.array([np.bincount(partition.groups, row) for row in terms], np.float64).T
    return TableRule(
        model, partition.statistic, partition.values, means.reshape(-1, *values.shape[1:])
    )


@checks_keywords
def unbiased(model: Model, target: Any = None, statistic: Any = None) -> TableRule:
    """An unbiased estimator that is a function of the statistic, by default the sorted sample.

    It is solved for at some parameter values and verified at others, to 1e-10 of the target's
    size. With a sufficient statistic, it is the UMVUE if there is one.

    Raises:
        NoEstimateError: If there is no unbiased estimator.
    """
    partition = _fine_partition(model := model_from(model), statistic)
    check = _partition(model, statistic, _probes(model, len(partition.thetas) + 7, fresh=True))
    goals, fresh = (target_values(model, target, each.thetas) for each in (partition, check))
    if goals.ndim > 1:
        raise InputError("say with target= which one number is estimated")
    if not (np.isfinite(goals).all() and np.isfinite(fresh).all()):
        raise NoEstimateError("no estimator is unbiased, as the target is not always finite")
    probabilities = partition.probabilities()
    # The least solution in this norm has the least variance on average, so it is any UMVUE.
    sizes, centre = np.sqrt(np.maximum(probabilities.mean(axis=0), 1e-300)), np.median(goals)
    left, values, right = np.linalg.svd(probabilities / sizes, full_matrices=False)
    parts = left.T @ (goals - centre)
    # Rounding noise, divided by a tiny singular value, would swamp the answer.
    noise = 1e-12 * np.linalg.norm(parts) + 1e-15 * np.linalg.norm(goals)
    kept = (abs(parts) > noise) & (values > 1e-13 * values[0])
    decisions = centre + (parts[kept] / values[kept]) @ right[kept] / sizes
    decisions[abs(decisions) < 1e-13 * abs(decisions).max()] = 0
    rule = TableRule(model, partition.statistic, partition.values, decisions)
    answers = np.array([rule.table.get(key, np.nan) for key in keys_of(check.values)])
    bias = abs(check.probabilities() @ answers - fresh)
    if not bias.max() <= 1e-10 * np.ptp(fresh) + 1e-14 * abs(fresh).max():
        where = model.describe(check.thetas[bias.argmax()])
        raise NoEstimateError(
            f"no {'function of the statistic' if statistic else 'estimator'} is unbiased for this "
            f"target: the nearest is off by {bias.max():.3g} at {where}"
        )
    if (abs(parts[kept]) < 1e4 * noise).any():
        text = (
            f"The bias is below {max(bias.max(), 1e-16):.1g}. Rounding hides whether it is exactly "
            "0, and estimators with other decisions may do as well."
        )
        rule.notes = (Note("nearly-unbiased", text),)
    return rule


@checks_keywords
def is_umvue(model: Model, estimator: Any) -> bool:
    """Whether no estimator with the same mean has less variance, at any parameter value.

    That is so just when it is uncorrelated with every unbiased estimator of zero.
    """
    if known := classical(model := model_from(model)):  # by Lehmann and Scheffé's theorem
        return known.determines(over_samples(estimator))
    partition = _fine_partition(model, None)
    values = over_samples(estimator)(partition.engine.samples)
    if values.ndim > 1 or not np.isfinite(values).all():
        raise InputError("the estimator must give one finite number for every sample")
    probabilities = partition.probabilities()
    classes = _classes(probabilities)
    own = np.zeros(classes.max() + 1)
    own[classes[partition.groups]] = values
    slack = 1e-8 * np.ptp(values) + 1e-14 * abs(values).max()
    if abs(own[classes[partition.groups]] - values).max() > slack:
        return False  # it is not a function of the minimal sufficient statistic
    merged = np.array([np.bincount(classes, row) for row in probabilities], np.float64)
    if (basis := _null_space(merged)) is None:
        raise NoEstimateError("rounding hides this model's unbiased estimators of zero")
    return bool(abs(merged @ (basis * (own - own.mean())).T).max(initial=0) <= slack)
