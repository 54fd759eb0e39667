"""The settings of an estimate, checked once."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from estimand.core.errors import InputError, check_choice, check_number, check_whole
from estimand.core.parallel import Progress, seed_from, thread_count
from estimand.core.terms import Terms
from estimand.families.presets import PRESETS
from estimand.inference.candidates import Candidate, candidates_from
from estimand.likelihood.limits import tail_error
from estimand.numerics.weights import CRITERIA

STRATEGIES = ("auto", "flexible", "nonparametric", "average", "select")
INTERVALS = ("calibrated", "profile", "wald", "bootstrap")
SIGNS = {"both": (-1, 1), "lower": (-1,), "upper": (1,)}
MAX_DRAWS = 1_000_000
SIMULATIONS, CURVES = 1999, 20_000
"""The usual draws: samples from each candidate for a calibrated interval, and flexible curves."""
_CURVES_OF_ALL_MODES = 250_000  # which take about 200 MB


def check_strategy(strategy: object) -> str:
    return check_choice("strategy", strategy, STRATEGIES)


@dataclass(frozen=True)
class Options:
    candidates: tuple[Candidate, ...]
    level: float = 0.95
    side: str = "both"
    interval: str = "calibrated"
    criterion: str = "aicc"
    draws: int | None = None
    seed: int = 0
    threshold: float | None = None
    years: float | None = None
    modes: int = 1
    """The number of failure modes, whose curves must all be held at once."""
    threads: int = field(default=1, compare=False)
    terms: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        check_choice("interval", self.interval, INTERVALS)
        check_choice("criterion", self.criterion, CRITERIA)
        Terms(self.terms)
        self._check_threshold()
        needed = self._fewest_draws
        draws = MAX_DRAWS if self.draws is None else check_whole("draws", self.draws, 1, MAX_DRAWS)
        if draws < needed and self.interval in ("calibrated", "bootstrap"):
            raise InputError(
                f"{draws:,} draws cannot reach a level of {self.level}; "
                f"that takes at least {needed:,}, and {50 * (needed + 1) - 1:,} for steady limits"
            )

    def _check_threshold(self) -> None:
        if self.years is not None:
            check_number("the length of the record in years", self.years, 0)
        if self.threshold is None:
            if self.years is not None:
                raise InputError("the length of the record (--years) goes with a threshold")
            return
        check_number("the threshold", self.threshold)
        if self.interval != "calibrated":
            raise InputError(f"a {self.interval} interval would ignore the uncertain rate of peaks")
        for model in (candidate.model for candidate in self.candidates):
            if not model.is_positive:
                raise InputError(
                    f"with a threshold, the families describe the excesses over it, which "
                    f"{model.name} cannot; use gpd or families for positive values"
                )

    @property
    def _fewest_draws(self) -> int:
        return math.ceil(1 / self.alpha - 1 - 1e-9)

    @property
    def simulations(self) -> int:
        return self.draws or min(max(SIMULATIONS, self._fewest_draws), MAX_DRAWS)

    @property
    def curves(self) -> int:
        """The number of flexible curves."""
        return self.enough(min(CURVES, _CURVES_OF_ALL_MODES // self.modes))

    def enough(self, usual: int) -> int:
        """The draws asked for; or the usual number, raised until fifty lie beyond a limit."""
        return self.draws or max(usual, min(50 * self._fewest_draws, 200_000), self._fewest_draws)

    def terms_for(self, shown: Terms) -> Terms:
        """Those asked for, or else those that the data have shown, or else the preset's."""
        names = {candidate.model.family.name for candidate in self.candidates}
        fields = (preset.terms for preset in PRESETS.values() if names == set(preset.families))
        of_preset = Terms(next(fields, None))
        # A toxicity value is a concentration too, so there the preset says more than the data.
        shown = of_preset | shown if of_preset.field == "ecotoxicology" else shown | of_preset
        return Terms(self.terms) | shown

    @property
    def family_curves(self) -> int:
        """The number of each plausible family's curves, which are nearly independent."""
        return self.enough(5000 if len(self.candidates) == 1 else 2500)

    def prepare(self, progress: Progress) -> None:
        """Load the compiled code. Only its first use after an install has to compile it."""
        for candidate in self.candidates:
            progress(f"Preparing {candidate.model.family.name} (compiled on first use)", 0.0)
            candidate.model.blank()
        progress("Fitting (compiled on first use)", 0.0)

    @cached_property
    def alpha(self) -> float:
        """The rate at which each stated limit may miss."""
        return tail_error(self.level, self.side)


SETTINGS = (
    *("level", "side", "interval", "criterion", "draws", "rng", "threads", "terms"),
    *("threshold", "years", "cure"),
)
"""The keywords that `options_from` takes."""


def options_from(
    families: Any = "life",
    *,
    rng: Any = 0,
    threads: int | None = None,
    cure: bool | None = None,
    **options: Any,
) -> Options:
    if cure not in (None, True, False):
        raise InputError(f"cure must be True, False or None, not {cure!r}")
    candidates = candidates_from(families, options.get("threshold"), cure)
    return Options(candidates, seed=seed_from(rng), threads=thread_count(threads), **options)
