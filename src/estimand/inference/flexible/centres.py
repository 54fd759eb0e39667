"""The candidates as the centres of the prior: each one's shape, free of location and scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from estimand.data.recording import Recording
from estimand.data.sample import Floats, Sample
from estimand.families.contract import LIMIT, LOWER, UPPER
from estimand.families.presets import CURE_PRIOR
from estimand.inference.background import shows_excess
from estimand.inference.ensemble import Member
from estimand.inference.flexible.density import GRID_SIZE, GRID_START, GRID_STEP
from estimand.inference.flexible.plateau import windows
from estimand.inference.options import Options
from estimand.likelihood.model import Fitted, ParametricModel
from estimand.numerics.weights import penalty

GRID = GRID_START + GRID_STEP * np.arange(GRID_SIZE)

UNIFORM = (0.0, 1.0)
"""The `plateau` under which every cured share is as likely."""

_LOG_SLOPE_RANGE = 5.0  # either way from the median's, which leaves no end to a bounded family
_TABULATED = GRID[np.abs(GRID) <= 24]


@dataclass(frozen=True, eq=False)
class Centre:
    log_slopes: Floats
    """The log of dy/dt along the grid of logits."""
    log_prior: float = 0.0
    fitted_shape: bool = False
    """Whether a shape parameter was fitted to the data that the curve is about to see."""
    known_scale: bool = False
    """Whether the candidate fixes its spread, as the exponential does on the log scale."""
    plateau: tuple[float, float] | None = None
    """For a cure form, the prior mean and standard deviation of the probit of those that fail."""
    has_cure_form: bool = False

    @classmethod
    def logistic(cls) -> Self:
        return cls(np.zeros(GRID_SIZE))

    def split(self, last_logit: float, events: float) -> list[Self]:
        """A centre for each window on the cured share, given the curve's logit as the data end."""
        if self.plateau != UNIFORM:
            return [self]
        least = NormalDist().inv_cdf(1 / (1 + math.exp(-min(max(last_logit, -30), 12))))
        return [
            replace(self, log_prior=self.log_prior + log_weight, plateau=(mean, sd))
            for mean, sd, log_weight in windows(least, events)
        ]

    def log_slope(self, t: float) -> float:
        return float(np.interp(t, GRID, self.log_slopes))

    def table(self, reference: float) -> Floats:
        """As `Components.tables`, for the z that is 0, with slope 1, at the reference logit."""
        slopes = np.exp(self.log_slope(reference) - self.log_slopes)
        runs = 2 * GRID_STEP / (slopes[1:] + slopes[:-1])
        z = np.append(0.0, runs.cumsum())
        bends = np.append(np.diff(slopes) / (2 * runs), 0.0)
        return np.array((z - np.interp(reference, GRID, z), slopes, bends))


def centres_for(
    members: Sequence[Member], recording: Recording, sample: Sample, options: Options
) -> list[Centre]:
    """The candidates' centres, with their cure forms if the curve may level off."""
    centres = centres_of(members, recording, sample.n, options.criterion)
    # A cure form that has no fit gives no centre, but still says that a plateau is possible.
    is_lost = not any(centre.plateau for centre in centres)
    is_wanted = any(c.cure or (c.model.family.base and is_lost) for c in options.candidates)
    # With no clear excess, the curves already reach the life table, and a plateau has no place.
    if is_wanted and (not sample.background or shows_excess(sample)):
        return with_cure_forms(centres)
    return centres


def centres_of(
    members: Sequence[Member], recording: Recording, n: int, criterion: str
) -> list[Centre]:
    """One for each candidate that has a shape to give."""
    fitted = [member for member in members if member.fitted.status <= LIMIT]
    # A shape that ran to its bound describes the ties or the edge of these data, not a population.
    sound = [m for m in fitted if _shape_count(m) <= 2 or m.status == "ok"]
    centres = []
    for member in sound or fitted:
        candidate, model = member.candidate, member.candidate.model
        log_slopes = _log_slopes(member.fitted.excess.uncured, recording)
        if log_slopes is None:
            continue
        family, count = model.family, _shape_count(member)
        extra = count > 2
        cost = penalty(criterion, count, n) - penalty(criterion, 2, n) if extra else 0.0
        own_scale = family.shrinks and not family.discrete
        own_scale &= not family.estimates_threshold  # a known shape then leaves the spread free
        own_scale &= family.on_log == (recording.origin is not None)
        centres.append(
            Centre(
                log_slopes,
                math.log(candidate.prior * candidate.curve_prior) - (cost / 2 if sound else 0.0),
                extra,
                own_scale and not math.isnan(member.fitted.record["fixed"][0, 1]),
                _plateau(model),
                candidate.cure,
            )
        )
    return centres or [Centre.logistic()]


def with_cure_forms(centres: Sequence[Centre]) -> list[Centre]:
    """The centres, and the cure forms of those that have one, or else of all."""
    plain = [centre for centre in centres if not centre.plateau] or centres
    chosen = [centre for centre in plain if centre.has_cure_form] or plain
    every, own = (np.logaddexp.reduce([c.log_prior for c in group]) for group in (centres, chosen))
    shift = every - own + math.log(CURE_PRIOR / (1 - CURE_PRIOR))
    return [*centres, *(replace(c, log_prior=c.log_prior + shift, plateau=UNIFORM) for c in chosen)]


def _plateau(model: ParametricModel) -> tuple[float, float] | None:
    if "cured" in model.fixed:
        return -NormalDist().inv_cdf(model.fixed["cured"]), 0.0
    return UNIFORM if model.family.base else None


def _shape_count(member: Member) -> int:
    """The free parameters, but for a cured share, which is drawn and not taken from the fit."""
    model = member.candidate.model
    return model.free_count - (_plateau(model) == UNIFORM)


def _log_slopes(fitted: Fitted, recording: Recording) -> Floats | None:
    t, x = _TABULATED, fitted.at_hazard(np.logaddexp(0.0, _TABULATED))
    if recording.counts:
        x = np.unique(x[np.isfinite(x)])
        t = fitted.log_of(LOWER, x) - fitted.log_of(UPPER, x)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_slopes = np.log(np.diff(recording.scaled(x)) / np.diff(t))
    known = np.isfinite(log_slopes)
    if not known.any():
        return None
    log_slopes = np.interp(GRID, ((t[1:] + t[:-1]) / 2)[known], log_slopes[known])
    middle = log_slopes[GRID_SIZE // 2]
    return log_slopes.clip(middle - _LOG_SLOPE_RANGE, middle + _LOG_SLOPE_RANGE)
