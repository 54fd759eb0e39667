"""The difference or ratio of two groups' estimates."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from estimand.core.errors import InputError, NoEstimateError, check_choice
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.core.result import ResultBase
from estimand.core.strict import strict
from estimand.data.sample import Floats
from estimand.inference.efficiency import least_efficiency
from estimand.inference.intervals.from_draws import order_statistic, paired_independently
from estimand.inference.models.model import Model
from estimand.inference.options import SIGNS
from estimand.inference.results import Estimate
from estimand.targets import Target

KINDS = ("difference", "ratio")


@dataclass(frozen=True, repr=False)
class Contrast(ResultBase):
    """One group's target less, or over, that of a reference group."""

    kind: str
    target: Target
    value: float
    lower: float
    upper: float
    level: float
    side: str
    notes: tuple[Note, ...]
    estimate: Estimate = field(compare=False)
    reference: Estimate = field(compare=False)
    interval: str
    """Its kind: "posterior" from two flexible estimates or one joint fit, or else "MOVER"."""

    def to_dict(self) -> dict[str, Any]:
        names = ("kind", "value", "lower", "upper", "level", "side", "interval", "notes")
        return strict({"target": str(self.target)} | {name: getattr(self, name) for name in names})


@checks_keywords
def contrast(estimate: Estimate, reference: Estimate, kind: str = "difference") -> Contrast:
    """Compare two independent groups, with limits that carry both groups' model uncertainty.

    Flexible estimates are compared curve by curve. For other strategies, each limit adds the two
    groups' distances to their own limits in squares: the method of variance estimates recovery
    (MOVER). A ratio does either on the log scale. Two conditions of one fit with covariates are
    not independent, nor are a whole unit and one of its modes. They are compared draw by draw.
    """
    ratio = check_choice("contrast", kind, KINDS) == "ratio"
    if not (isinstance(estimate, Estimate) and isinstance(reference, Estimate)):
        raise InputError("a contrast takes two results of estimate")
    for setting in ("target", "level", "side"):
        if getattr(estimate, setting) != getattr(reference, setting):
            raise InputError(f"the two estimates must have the same {setting}")
    if not (math.isfinite(estimate.value) and math.isfinite(reference.value)):
        raise NoEstimateError(
            f"no {kind}: it needs a finite estimate of {estimate.target} in both groups"
        )
    if ratio and min(estimate.value, reference.value) <= 0:
        raise NoEstimateError(
            f"no ratio: it needs a positive estimate of {estimate.target} in both groups"
        )

    def scaled(value: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(value, 0.0)) if ratio else value

    def restored(value: float) -> float:
        return (math.exp(value) if value < 700 else math.inf) if ratio else value

    centre = float(scaled(estimate.value) - scaled(reference.value))
    deviations = _deviations(estimate, reference, scaled, centre)
    for each in (estimate, reference):
        each.model.spare_memory()
    limits, notes = {}, []
    for sign, side in ((-1, "lower"), (1, "upper")):
        reach = math.inf
        if sign in SIGNS[estimate.side] and deviations:
            alpha = estimate.model.options.alpha
            reach = max(
                0.0, *(sign * order_statistic(np.sort(it), alpha, sign) for it in deviations)
            )
        elif sign in SIGNS[estimate.side]:
            reach = math.hypot(
                scaled(estimate.limit(sign)) - scaled(estimate.value),
                scaled(reference.limit(-sign)) - scaled(reference.value),
            )
        limits[side] = restored(centre + sign * reach)
        if math.isinf(reach):
            cause = "a group's limit is" if sign in SIGNS[estimate.side] else "it was not asked for"
            notes.append(Note("open-limit", f"The {side} limit is open, as {cause}."))
    return Contrast(
        kind, estimate.target, restored(centre), limits["lower"], limits["upper"], estimate.level,
        estimate.side, tuple(notes), estimate, reference,
        "posterior" if deviations else "MOVER",
    )  # fmt: skip


def _deviations(
    estimate: Estimate, reference: Estimate, scaled: Callable[[Any], Any], centre: float
) -> list[Floats]:
    """The contrast's distances from its estimate, by rival set of curves. Empty for MOVER."""
    strategy = estimate.strategy
    if strategy != reference.strategy:
        return []
    first, second = (each.model.answering(strategy) for each in (estimate, reference))
    with np.errstate(invalid="ignore"):
        if _are_of_one_fit(first, second, strategy):
            if first.options != second.options:
                raise InputError("two estimates from the same data must have the same options")
            common = least_efficiency(
                it.efficiency_for(estimate.target, strategy) or math.nan for it in (first, second)
            )
            first, second = (it.at_efficiency(common, strategy) for it in (first, second))
            return [scaled(a) - scaled(b) - centre for a, b in _paired(first, second, estimate)]
        if strategy != "flexible":
            return []
        own, other = _own_deviations(estimate, scaled), _own_deviations(reference, scaled)
        return [np.subtract(*paired_independently(own, other))]


def _are_of_one_fit(first: Model, second: Model, strategy: str) -> bool:
    """Two conditions of one regression are, and so are a whole unit and one of its modes."""
    own, other = first.fingerprint(strategy), second.fingerprint(strategy)
    return (own is not None and own == other) or first in second.modes or second in first.modes


def _paired(first: Model, second: Model, estimate: Estimate) -> Iterator[list[Floats]]:
    """The target under both models, draw by draw, for each set of curves that both have."""
    own, other = (model.draws(estimate.strategy) for model in (first, second))
    families = [name for name in own.by_family if name in other.by_family]
    rivals = [(own.by_family[name], other.by_family[name]) for name in families]
    for pair in rivals or [(own.curves, other.curves)]:
        fewest = min(curves.draws for curves in pair)  # the draws of a series may be thinned
        yield [estimate.target.value(curves)[:: round(curves.draws / fewest)] for curves in pair]


def _own_deviations(estimate: Estimate, scaled: Callable[[Any], Any]) -> Floats:
    """Each curve's distance from the estimate, moved out where the floor sets a limit."""
    curves = estimate.method.model.draws("flexible").curves
    deviations = scaled(estimate.target.value(curves)) - scaled(estimate.value)
    order = deviations.argsort(kind="stable")
    rank = math.floor(estimate.model.options.alpha * (order.size + 1) + 1e-9)
    # The move grows with a draw's normal score, from nothing at the median.
    scores = np.empty(order.size)
    scores[order] = special.ndtri(np.arange(1, order.size + 1) / (order.size + 1))
    for sign, at in ((-1, order[rank - 1]), (1, order[-rank])):
        limit = scaled(estimate.limit(sign)) - scaled(estimate.value)
        if sign * limit > sign * deviations[at]:
            side = sign * scores > 0
            deviations[side] += (limit - deviations[at]) * scores[side] / scores[at]
    return deviations
