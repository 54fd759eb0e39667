"""Which strategy answers and why, and the method that it then uses for a target."""

from contextlib import suppress

from estimand.core.errors import EstimandError, InputError
from estimand.core.notes import Note
from estimand.inference.intervals.exact import NoncentralT
from estimand.inference.intervals.from_draws import FromDraws
from estimand.inference.intervals.known_shape import KnownShape, has_known_shape
from estimand.inference.intervals.likelihood import Calibrated, Envelope
from estimand.inference.intervals.method import Method
from estimand.inference.intervals.model_free import ModelFree
from estimand.inference.intervals.usual import Bootstrap, Profile, Wald
from estimand.inference.intervals.whole_unit import WholeUnit
from estimand.inference.models.model import Model
from estimand.inference.options import check_strategy
from estimand.nonparametric.curve import CURVE_NAMES
from estimand.targets import Target, check_target

_OF_FAMILIES = (KnownShape, NoncentralT, Calibrated, Envelope, FromDraws)

METHODS: dict[str, tuple[type[Method], ...]] = {
    "flexible": (FromDraws,),
    "nonparametric": (ModelFree,),
    "average": _OF_FAMILIES,
    "select": _OF_FAMILIES,
}
"""Each strategy's methods. The first that takes the data and the target is used."""

_ASKED_FOR: dict[str, type[Method]] = {"profile": Profile, "wald": Wald, "bootstrap": Bootstrap}


def method_of(model: Model, target: Target, strategy: str) -> Method:
    """Raises an `InputError` with the reason, if none of the strategy's methods will serve."""
    if model.positive and not model.discrete and model.extent.least > 0:
        target = target.for_positive_values()
    kinds = METHODS[strategy]
    if kinds is _OF_FAMILIES and model.options.interval in _ASKED_FOR:
        kinds = KnownShape, _ASKED_FOR[model.options.interval]
    if strategy != "nonparametric":
        target.check_support(model.positive, model.discrete)
    answering = model.answering(strategy).suited_to(target, strategy)
    for kind in kinds:
        method = kind(answering, target, strategy)
        if (reason := method.refusal()) is None:
            break
    else:
        raise InputError(reason)
    if not (model.modes and target.is_monotone):
        return method
    modes = []
    for mode in model.modes:
        with suppress(EstimandError):
            modes.append(method_of(mode, target, strategy))
    return WholeUnit(answering, target, strategy, method, modes)


def chosen_method(model: Model, target: Target, asked: str) -> Method:
    return method_of(model, check_target(target), choose(model, asked)[0])


def strategies_of(model: Model) -> list[str]:
    """Those that apply to the model's data."""
    found, options = [], model.options
    # With covariates the flexible curve takes a while, which one named family should be spared.
    if model.condition is None or (
        len(options.candidates) > 1 and options.interval == "calibrated"
    ):
        with suppress(InputError):  # a value that only the nonparametric strategy takes
            found += ["flexible"] if model.shows_spread else []
    found += ["nonparametric"] if model.nonparametric else []
    return found + (["average", "select"] if model.ensemble.usable else [])


def choose(model: Model, asked: str) -> tuple[str, Note]:
    """The strategy that answers, and a sentence on what it does and why."""
    interval = model.options.interval
    if check_strategy(asked) in ("flexible", "nonparametric") and interval != "calibrated":
        raise InputError(f"a {interval} interval needs the strategy average or select")
    if asked != "nonparametric" and (side := model.ensemble.bounded_side):
        no_events = model.terms.word("there are no events", reliability="no unit failed")
        only = f"As {no_events if side < 0 else 'none was detected'}, there is only"
        if has_known_shape(model.ensemble):
            return "average", Note("strategy", f"{only} a bound, which rests on the known shape.")
        text = f"{only} the binomial bound, which needs no model."
        return "nonparametric", Note("strategy", text)
    strategy, reason = _by_default(model) if asked == "auto" else (asked, "As asked,")
    return strategy, Note("strategy", f"{reason} {_describe(model, strategy)}.")


def _by_default(model: Model) -> tuple[str, str]:
    options, data = model.options, model.nonparametric
    if len(options.candidates) == 1:
        return "average", "One family was named, so"
    if options.interval != "calibrated":
        return "average", f"For a {options.interval} interval,"
    if model.shows_spread:
        return "flexible", "By default,"
    strategy = "average" if data is None or data.complete else "nonparametric"
    return strategy, "The data show no spread to draw a curve from, so"


def _describe(model: Model, strategy: str) -> str:
    candidates = model.options.candidates
    if strategy == "flexible":
        centre = "the candidates" if len(candidates) > 1 else candidates[0].model.name
        return (
            f"the answer comes from one flexible curve, which follows the data where they show "
            f"its shape and {centre} elsewhere"
        )
    if strategy == "nonparametric":
        data = model.nonparametric
        curve = CURVE_NAMES[data.curve.method] if data else "nonparametric"
        return f"the answer comes from the {curve} curve, with no model"
    if len(candidates) == 1:
        return f"{candidates[0].model.name} is taken as true and fitted to all the data"
    if strategy == "select":
        return "the estimate is that of the candidate with the largest weight"
    return "the candidates are fitted to all the data and averaged"
