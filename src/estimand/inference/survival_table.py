"""Each group's survival at every cycle of an economic model, and drawn curves for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.errors import InputError, NoEstimateError, check_number, check_whole
from estimand.core.keywords import checks_keywords
from estimand.core.result import Record, ResultBase
from estimand.data.sample import Floats
from estimand.inference.band import band_along, cdf_band, cdf_of
from estimand.inference.groups import GroupEstimates
from estimand.inference.results import Estimate
from estimand.inference.strategies import method_of
from estimand.targets import Survival

MOST_CYCLES = 16_000
"""As many as a spreadsheet has columns for."""
MOST_CELLS, USUAL_DRAWS = 20_000_000, 1000

_PROFILED = 48  # cycles at which the families' limits are searched for
_NEARLY_ALL = 1e-3  # the survival at which a lifetime horizon ends


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalTable(ResultBase):
    """In `rows`, the transition probability is that of the event in the cycle which ends at `time`,
    given survival to its start. The limits are pointwise, as `estimate` gives them for `Survival`.
    """

    times: Floats
    _groups: dict[str | None, Sequence[Estimate]] = field(compare=False)
    _fits: dict[str | None, object] = field(compare=False)
    """For each group, a key that it shares with those whose draws go with its own."""

    _json_keys = ("rows",)

    @cached_property
    def rows(self) -> list[Record]:
        rows = []
        for name, estimates in self._groups.items():
            columns = {"cycle": np.arange(self.times.size), "time": self.times}
            columns |= _columns(estimates, self.times)
            cells = zip(*(column.tolist() for column in columns.values()), strict=True)
            rows += [{"group": name} | dict(zip(columns, row, strict=True)) for row in cells]
        return rows

    def draws(self, count: int | None = None) -> dict[str | None, Floats]:
        """For each group, a row for each drawn curve and a column for each time.

        They are evenly spaced among those behind the limits: 1,000, unless the estimate was given
        its own `draws`. Under `average` and `select` they come from the families' posterior.
        """
        drawn, places = {}, dict[Any, int]()
        for name, (first, *_) in self._groups.items():
            if first.strategy == "nonparametric" or first.interval == "bound":
                raise NoEstimateError("there are no drawn curves without a model that fits")
            wanted = (first.model.options.draws or USUAL_DRAWS) if count is None else count
            _check_size(check_whole("count", wanted, 1, 10**9) * len(self._groups), self.times.size)
            curves = first.model.answering(first.strategy).draws(first.strategy).curves
            check_whole("the number of curves, unless draws is raised,", wanted, 1, curves.draws)
            # Groups share a seed, and so the random numbers of a draw. Theirs lie far apart, but
            # the conditions and failure modes of one fit keep their draws paired.
            place = places.setdefault(self._fits[name], len(places))
            offset = place * (curves.draws // len(self._groups) + 1)
            picked = (np.arange(wanted) * curves.draws // wanted + offset) % curves.draws
            drawn[name] = curves.take(picked).survival(self.times)
            first.model.spare_memory()
        return drawn

    def mean_areas(self) -> dict[str | None, float]:
        """For each group, the mean area under its drawn curves, by trapezoids and undiscounted.

        A probabilistic analysis averages over the curves, so this is the life that it will find.
        """
        return {
            name: float(np.trapezoid(drawn.mean(axis=0), self.times))
            for name, drawn in self.draws().items()
        }

    def to_csv(self) -> str:
        """A row for each group and cycle."""
        return self._render("csv")

    def draws_to_csv(self, count: int | None = None) -> str:
        """A row for each group and drawn curve, and a column of survival for each time."""
        return self._render("draws", count)


@checks_keywords
def survival_table(
    results: GroupEstimates | Estimate, step: float, until: float | None = None
) -> SurvivalTable:
    """Survival, its limits and the transition probability at every `step`, from time zero.

    Args:
        results: From `estimate` or `estimate_groups`, whose strategy and level are used.
        step: The length of a cycle, in the data's unit.
        until: The horizon. By default that of a restricted mean; or else far enough for the data
            and the targets, which for a mean is until 0.1% survive.
    """
    groups: dict[str | None, Any] = {}
    fits: dict[str | None, object] = {None: None}
    if isinstance(results, Estimate):
        groups[None] = [results]
    elif isinstance(results, GroupEstimates):
        for outcome in (outcome for outcome in results.estimates if outcome.result):
            group = outcome.group
            groups.setdefault(group.name, []).append(outcome.result)
            # A design's rows belong to one fit and its modes, whatever the condition.
            fits[group.name] = id(group.design.rows) if group.design else group.keys["group"]
    else:
        raise InputError("a survival table takes the result of estimate or estimate_groups")
    if not groups:
        raise NoEstimateError("no survival table: no group has an estimate")
    every = [estimate for estimates in groups.values() for estimate in estimates]
    if any(estimate.model.peaks for estimate in every):
        raise InputError("a survival table starts at time zero, so it cannot have a threshold")
    if not all(estimate.model.positive for estimate in every):
        raise InputError("a survival table starts at time zero, so it needs positive families")
    step = check_number("the step", step, 0)
    cycles = _cycles_to(_horizon(every, step) if until is None else until, step)
    times = np.array([float(f"{step * cycle:.14g}") for cycle in range(cycles + 1)])
    return SurvivalTable(times, groups, fits)


def _cycles_to(until: float, step: float) -> int:
    cycles = check_number("the end of the curve", until, 0) / check_number("the step", step, 0)
    if cycles > MOST_CYCLES:
        raise InputError(
            f"steps of {step:g} up to {until:g} are more than the limit of {MOST_CYCLES:,} cycles"
        )
    return max(math.ceil(cycles - 1e-9), 1)


def _check_size(curves: int, times: int) -> None:
    if curves * times > MOST_CELLS:
        raise InputError(
            f"{curves:,} curves at {times:,} times are more than the limit of {MOST_CELLS:,} "
            "numbers; take fewer draws or a longer step"
        )


def _horizon(estimates: Sequence[Estimate], step: float) -> float:
    if horizons := [e.target.time_horizon for e in estimates if e.target.time_horizon]:
        return max(horizons)
    ends = []
    for estimate in estimates:
        model, target = estimate.model, estimate.target
        point = estimate.value if target.point is None else target.point
        is_time = math.isfinite(point) and (target.point is not None or not target.unit)
        ends += [model.extent.most, point if is_time else 0.0]
        if target.needs_finite_mean:
            x = np.geomspace(step, step * MOST_CYCLES, 64)
            over = cdf_of(model, estimate.strategy, x) > 1 - _NEARLY_ALL
            ends += x[over][:1].tolist()
    return max(ends)


def _columns(estimates: Sequence[Estimate], times: Floats) -> dict[str, Floats]:
    model, strategy = estimates[0].model, estimates[0].strategy
    population = model.population("average") if strategy != "nonparametric" else None
    x = times if model.discrete else times[1:]
    if strategy in ("average", "select"):
        survival = np.array([method_of(model, Survival(it), strategy).value() for it in x.tolist()])
        known = population.cumulative_hazard(x) if population else np.zeros(x.size)
        limits = _searched_limits(estimates, x, survival, known)
    else:
        survival, *limits = band_along(
            x, [(model, Survival(it)) for it in x.tolist()], strategy, ()
        )[1:]
    model.spare_memory()
    start = np.ones(times.size - x.size)
    survival, lower, upper = (np.append(start, column) for column in (survival, *limits))
    with np.errstate(divide="ignore", invalid="ignore"):
        before = np.append(1.0, survival[:-1])
        transition = np.where(before == 0, 1.0, (1 - survival / before).clip(0, 1))
    columns = {"survival": survival, "lower": np.where(lower > survival, survival, lower)}
    columns |= {"upper": np.where(upper < survival, survival, upper)}
    columns |= {"transition_probability": transition}
    if population:
        columns["general_population"] = population.survival(times)[0]
    return columns


def _searched_limits(
    estimates: Sequence[Estimate], x: Floats, survival: Floats, known: Floats
) -> list[Floats]:
    """Between the searches, each keeps its ratio to the estimate in cumulative excess hazard."""
    spaced = (space(1, x.size, _PROFILED // 2) for space in (np.linspace, np.geomspace))
    at = np.unique(np.round(np.concatenate(list(spaced))).astype(np.intp)) - 1
    at = at if x.size > _PROFILED else np.arange(x.size)

    def log_excess(share: Floats, background: Floats) -> Floats:
        return np.log((-np.log(share.clip(min=1e-300)) - background).clip(min=1e-15))

    first, targets = estimates[0], [estimate.target for estimate in estimates]
    band = cdf_band(first.model, first.strategy, x[at], targets)
    own, limits = np.nan_to_num(log_excess(survival, known)), []
    for cdf in (band.upper, band.lower):
        ratio = np.interp(np.arange(x.size), at, log_excess(1 - cdf, known[at]) - own[at])
        limits.append(np.minimum.accumulate(np.exp(-known - np.exp(own + ratio))))
    return limits
