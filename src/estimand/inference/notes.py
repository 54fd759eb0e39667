"""What the reader of an estimate must be told."""

import math
from collections.abc import Iterator

import numpy as np

from estimand.core.notes import Note
from estimand.families.contract import LIMIT
from estimand.inference.background import background_notes
from estimand.inference.contradiction import LEVEL
from estimand.inference.flexible.convergence import GOOD_EFFICIENCY
from estimand.inference.intervals.method import Bound, Method
from estimand.inference.intervals.model_free import ModelFree
from estimand.inference.models.model import Model
from estimand.inference.options import SIGNS
from estimand.inference.reach import short
from estimand.targets import Target

_SIDE = {-1: "lower", 1: "upper"}
_MOST_INFINITE = 0.25
"""With more infinite means among the curves, their median lies far in the tail of the others."""
_USEFUL_WITHIN = 100
"""A limit that is more times than this from the estimate is of no use."""


def on_the_model(model: Model, strategy: str, method: Method | None = None) -> Iterator[Note]:
    """What holds for every answer from this model. With a method, also for its target."""
    yield from (Note("reading", note) for note in model.sample.notes)
    yield from background_notes(model.sample, strategy != "nonparametric")
    for note in model.notes(strategy):
        if method and note.code == "weights":
            note = Note(note.code, f"{note[:-1]} for the {method.target.name_in(model.terms)}.")
        yield note
    if strategy != "nonparametric":
        yield from _on_the_fit(model, strategy, method)
    if strategy == "flexible":
        yield from _on_the_curves(model, method)
    for member in model.ensemble.members if model.ensemble.usable and not model.modes else ():
        name = member.candidate.model.name
        if not member.usable:
            yield Note("set-aside", f"{name} is set aside: {member.reason}.")
        elif member.fitted.status == LIMIT:
            fate = "the average keeps it" if strategy == "flexible" else "it stays in"
            text = f"{name} has no maximum ({member.reason}); {fate}, at a wide bound."
            yield Note("no-maximum", text)


def on_the_answer(method: Method, value: float, bounds: dict[int, Bound]) -> Iterator[Note]:
    """`bounds` has the limits that were asked for."""
    target = method.target
    if math.isinf(value):
        yield Note("infinite", _why_infinite(method))
    for sign, side in _SIDE.items():
        if sign not in bounds:
            text = f"Only the {_SIDE[-sign]} bound was asked for, so the {side} end is open."
            yield Note("one-sided", text)
        elif bounds[sign].value == target.range(method.model.positive)[sign > 0] != value:
            yield Note("open-limit", _why_open(target, side, bounds[sign]))
    if far := {_SIDE[s]: it.value for s, it in bounds.items() if _is_far(method, value, it.value)}:
        yield _on_far_limits(method.model, target, far)
    yield from (bound.note for bound in bounds.values() if bound.note)
    if left_out := max(bound.left_out for bound in bounds.values()):
        text = f"{left_out:.1%} of the simulated samples had no estimate and were left out."
        yield Note("left-out", text)
    yield from method.notes()


def _on_the_fit(model: Model, strategy: str, method: Method | None) -> Iterator[Note]:
    if (found := model.contradiction) is None:
        return
    candidates, side = model.options.candidates, model.options.side
    what = "the average of the candidates" if len(candidates) > 1 else candidates[0].model.name
    fitted, seen, lower, upper = _shares(*found[1:])
    text = (
        f"The data contradict {what}: it puts {fitted} at or below {found.x:.6g}, where they have "
        f"{seen} ({100 * LEVEL:g}% limits {lower} to {upper})."
    )
    if strategy == "flexible":
        within = ", as far as the life table allows" if model.sample.background else ""
        yield Note("families-contradicted", f"{text} The flexible curve follows the data{within}.")
        return
    if method:
        free = ModelFree(model, method.target, "nonparametric")
        ends = [f"{free.bound(sign).value:.4g}".replace("inf", "infinity") for sign in SIGNS[side]]
        kind = "interval" if len(ends) == 2 else f"{side} bound"
        text += f" With no model, the {kind} is {' to '.join(ends)}."
    yield Note("contradicted", text)


def _shares(*shares: float) -> list[str]:
    """As percentages, with digits enough to tell them from 100."""
    nearest = min((1 - share for share in shares if share < 1), default=1.0)
    digits = min(max(3, 2 - math.floor(math.log10(nearest))), 8)
    return [f"{100 * share:.{digits}g}%" for share in shares]


def _on_the_curves(model: Model, method: Method | None) -> Iterator[Note]:
    curves = model.draws("flexible").curves
    cured, needs_mean = curves.cured(), method is not None and method.target.needs_finite_mean
    if (share := np.mean(cured > 0)) >= model.options.alpha:
        # Some level off only long after the data end, so no one share is typical of them.
        least, most = (_shares(it)[0] for it in np.quantile(cured[cured > 0], (0.025, 0.975)))
        text = f"{share:.0%} of the curves level off, with from {least} to {most} never failing."
        if math.isfinite(end := model.extent.most):
            lasting = _shares(float(np.median(curves.survival(end))))[0]
            text += f" About {lasting} last to the end of the data."
        if needs_mean:
            text += (
                " Such a curve has an infinite mean. For a finite one, give a horizon or a life "
                "table, or turn cure off (--no-cure)."
            )
        yield Note("plateau", text)
        if needs_mean and share >= _MOST_INFINITE:
            text = "With so many infinite means among the curves, only the lower limit is of use."
            yield Note("unfixed-mean", text)
    elif needs_mean and model.basis.positive and not model.sample.background:
        yield Note(
            "finite-mean",
            "The mean is taken to exist: a far heavier tail than the data show cannot be ruled "
            "out. A restricted mean up to the end of the data needs no such assumption.",
        )
    entry = float(model.sample.entry.min())
    if method and np.isfinite(model.recording.scaled(entry)) and method.target.first_age < entry:
        yield Note(
            "late-entry",
            "Every row is left-truncated, so the share below "
            f"{model.terms.amount(short(entry))} is an extrapolation, and the answer rests on it.",
        )
    if curves.efficiency < GOOD_EFFICIENCY:
        yield Note(
            "slow-sampler",
            f"The {curves.draws:,} curves are worth only about "
            f"{curves.draws * curves.efficiency:,.0f} independent ones; more draws would steady "
            "the limits.",
        )


def _why_infinite(method: Method) -> str:
    model, target = method.model, method.target
    subject = f"The {target.name_in(model.terms)} is infinite"
    if method.strategy == "flexible" and target.needs_finite_mean:
        return f"{subject} under most of the curves, which level off."
    if method.strategy == "flexible":
        return f"{subject}: the curve levels off, or ends, before it gets there."
    names = [
        member.candidate.model.name
        for member in model.ensemble.plausible
        if math.isinf(target.value(model.curve_of(member.fitted))[0])
    ]
    return f"{subject}, as it is under {' and '.join(names) or 'a candidate'}.{_hint(target)}"


def _why_open(target: Target, side: str, bound: Bound) -> str:
    extreme = "large" if side == "upper" else "small"
    if math.isfinite(bound.value) and side == "upper":
        return f"The upper limit is {bound.value:.6g}, the most that the target can be."
    if bound.opened_by is None:
        return f"The {side} limit is open: the data set no bound on that side."
    return (
        f"The {side} limit is open: under {bound.opened_by} the data allow any value, "
        f"however {extreme}.{_hint(target) * (side == 'upper')}"
    )


def _is_far(method: Method, value: float, limit: float) -> bool:
    """Ratios mean something only for a positive amount; a share near zero is small either way."""
    if method.target.range(method.model.positive) != (0, math.inf):
        return False
    return 0 < _USEFUL_WITHIN * min(value, limit) < max(value, limit) < math.inf


def _on_far_limits(model: Model, target: Target, far: dict[str, float]) -> Note:
    name, remedies = target.name_in(model.terms), ["more data"]
    if not model.ensemble.known_shapes:
        remedies.append("a known shape")
    if "upper" in far and model.terms.field == "health" and not model.sample.background:
        remedies.append("a life table")
    ending = (
        f"over {_USEFUL_WITHIN} times from the estimate. "
        f"A narrower interval needs {' or '.join(remedies)}."
    )
    if len(far) == 2:
        return Note("no-useful-estimate", f"Both limits of the {name} are {ending}")
    ((side, limit),) = far.items()
    text = f"The {side} limit of the {name}, {limit:.3g}, is {ending}"
    return Note(f"no-useful-{side}-limit", text)


def _hint(target: Target) -> str:
    return " A restricted mean stays finite." * target.needs_finite_mean
