"""The candidate models, as users name them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

from estimand.core.errors import InputError, check_choice, check_number
from estimand.core.keywords import checks_keywords
from estimand.families.catalogue import FAMILIES
from estimand.families.presets import PRESETS, Preset
from estimand.likelihood.model import ParametricModel

MAX_CANDIDATES = 50

_ITEM = re.compile(r"\s*([\w-]+)\s*(?:\(([^()]*)\))?\s*(?:,|$)")


@checks_keywords
@dataclass(frozen=True)
class Candidate:
    """A family that the data may come from.

    Args:
        family: Its name, or a family from `scipy.stats`.
        fixed: Parameters that are known, such as `{"shape": 2}`.
        prior: Its weight before the data, relative to the other candidates'.
        cure: Whether the flexible curve may also level off about this family, with a share of the
            units that never fails.
        curve_prior: What `prior` is multiplied by for the flexible curve alone.
    """

    family: Any
    fixed: Mapping[str, float] | None = None
    prior: float = 1.0
    _: KW_ONLY
    cure: bool = False
    curve_prior: float = 1.0

    def __post_init__(self) -> None:
        check_number(f"the prior weight of {self.model.name}", self.prior, 0)
        check_number(f"the curve_prior of {self.model.name}", self.curve_prior, 0)
        if self.cure and not self.model.family.on_log:
            raise InputError(f"{self.model.name} is not for lifetimes, so it has no cure form")

    @cached_property
    def model(self) -> ParametricModel:
        return ParametricModel.of(self.family, self.fixed)

    def __str__(self) -> str:
        """As it is written in a list of families, with each setting that is not the default."""
        family, _, fixed = self.model.name.removesuffix(")").partition("(")
        settings = [fixed] if fixed else []
        settings += ["cure=1"] if self.cure else []
        priors = {"prior": self.prior, "curve_prior": self.curve_prior}
        settings += [f"{name}={prior:.15g}" for name, prior in priors.items() if prior != 1]
        return f"{family}({', '.join(settings)})" if settings else family


def candidates_from(
    families: Any, threshold: float | None = None, cure: bool | None = None
) -> tuple[Candidate, ...]:
    """From a preset, a text such as "gamma,weibull(shape=2)", or a list of those and candidates.

    With a `threshold` they describe the excesses over it, for which the usual ones differ.
    `cure` lets the flexible curve level off about all of them or none, whatever a preset says.
    """
    items = (
        families if isinstance(families, Sequence) and not isinstance(families, str) else [families]
    )
    found = [
        candidate
        for item in items
        for candidate in (
            _parse(item, threshold is not None, cure)
            if isinstance(item, str)
            else [item if isinstance(item, Candidate) else Candidate(item)]
        )
    ]
    if threshold is not None:
        found = [_of_excesses(candidate, threshold) for candidate in found]
    if cure is not None:
        found = [_with_cure(candidate, cure) for candidate in found]
    if not 0 < len(found) <= MAX_CANDIDATES:
        raise InputError(f"name from 1 to {MAX_CANDIDATES} families, not {len(found)}")
    models = [candidate.model for candidate in found]
    for index, model in enumerate(models):
        if model in models[:index]:
            raise InputError(f"{model.name} is named twice; give it a prior for more weight")
    names = {model.family.discrete: model.name for model in models}
    if len(names) > 1:
        raise InputError(
            f"{names[True]} is for counts and {names[False]} is continuous: a probability mass "
            "and a density cannot be compared, so name families of one kind"
        )
    return tuple(found)


def _of_excesses(candidate: Candidate, threshold: float) -> Candidate:
    model = candidate.model
    if model.family.name == "gpd" and model.fixed["threshold"] == threshold:
        return replace(candidate, fixed={**model.fixed, "threshold": 0.0})
    return candidate


def _with_cure(candidate: Candidate, cure: bool) -> Candidate:
    is_cure_form = candidate.model.family.base is not None
    if is_cure_form and not cure:
        raise InputError(f"cure is turned off, but {candidate.model.name} is named")
    return replace(candidate, cure=cure and not is_cure_form)


def _parse(text: str, of_excesses: bool, cure: bool | None) -> list[Candidate]:
    found: list[Candidate] = []
    place = 0
    while place < len(text) or not found:
        if not (item := _ITEM.match(text, place)):
            raise InputError(
                f"cannot read the families {text!r}; write a preset such as life, "
                "or a list such as gamma,weibull(shape=2)"
            )
        name = check_choice("family or preset", item[1].lower(), [*FAMILIES, *PRESETS])
        settings = dict(map(_setting, item[2].split(","))) if item[2] else {}
        preset = PRESETS.get(name, Preset((name,)))
        # Beside other names, a preset stands for its usual families.
        is_alone = item[0] == text
        for family in (of_excesses and is_alone and preset.over_threshold) or preset.families:
            if not (cure is False and name in PRESETS and FAMILIES[family].base):
                found.append(_candidate(family, dict(settings), preset, of_excesses))
        place = item.end()
    return found


def _candidate(
    family: str, settings: dict[str, float], preset: Preset, of_excesses: bool
) -> Candidate:
    prior = settings.pop("prior", 1.0)
    cure = bool(settings.pop("cure", family in preset.cure_forms))
    curve_prior = settings.pop("curve_prior", preset.curve_priors.get(family, 1.0))
    if of_excesses and family == "gpd":
        settings.setdefault("threshold", 0.0)
    return Candidate(family, settings, prior, cure=cure, curve_prior=curve_prior)


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"cannot read {text.strip()!r} as a setting such as shape=2") from None
