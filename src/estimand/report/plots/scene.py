"""What the plots of one sample share: its estimates, the range of values drawn, and the band."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from estimand.core.errors import InputError
from estimand.data.peaks import Peaks
from estimand.data.sample import Floats
from estimand.inference.band import Band, cdf_band, cdf_of
from estimand.inference.groups import GroupEstimates
from estimand.inference.models.model import Model
from estimand.inference.results import Estimate
from estimand.report.plots.observed import Observed
from estimand.report.plots.plot_options import PlotOptions

_BAND_POINTS = 32
_CURVE_POINTS = 200
_BANDS: WeakKeyDictionary[Model, dict[tuple[object, ...], Band]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Scene:
    """One or more estimates from the same model, and how to show them."""

    estimates: tuple[Estimate, ...]
    options: PlotOptions
    name: str | None = None
    value_name: str = "value"
    species: tuple[str, ...] | None = None
    shared_span: tuple[float, float] | None = None
    """The range of values, where several groups are drawn on one set of axes."""

    def __post_init__(self) -> None:
        labels, rows = self.options.labels, self.model.sample.lower.size
        if labels is not None and (isinstance(labels, str) or len(labels) not in (0, rows)):
            raise InputError(f"labels must be a list with a name for each of the {rows:,} rows")
        if self.options.log and not self._on_positive_values:
            raise InputError("a log scale needs families that are for positive values")

    @property
    def model(self) -> Model:
        """That of the values which are drawn: over a threshold, of the excesses."""
        model = self.estimates[0].model
        return model.basis if model.peaks else model

    @property
    def peaks(self) -> Peaks | None:
        return self.estimates[0].model.peaks

    @property
    def fitted(self) -> bool:
        return bool(self.model.ensemble.usable)

    @property
    def strategy(self) -> str:
        """That of the main curve and the band, so that the answer lies on both."""
        return self.estimates[0].strategy

    @property
    def flexible(self) -> bool:
        return self.strategy == "flexible"

    @property
    def has_curve(self) -> bool:
        """Whether a model gives one."""
        return self.flexible or (self.fitted and self.strategy != "nonparametric")

    @property
    def is_stepped(self) -> bool:
        if self.flexible:
            return self.model.discrete or self.model.recording.step > 0
        return self.model.discrete or self.strategy == "nonparametric"

    def cdf(self, x: float) -> float:
        """The main curve's."""
        return float(np.nan_to_num(cdf_of(self.model, self.strategy, np.array([x]))[0]))

    @cached_property
    def curve(self) -> tuple[Floats, Floats]:
        """The main curve's x and F."""
        if self.flexible and self.options.band:
            return self.band.x, self.band.value
        x = self._points(120 if self.flexible else _CURVE_POINTS)
        return x, cdf_of(self.model, self.strategy, x)

    @property
    def title(self) -> str:
        return self.options.title if self.options.title is not None else self.name or ""

    @property
    def axis_label(self) -> str:
        peaks = self.peaks
        return (
            f"Excess of {self.value_label} over {peaks.threshold:g}" if peaks else self.value_label
        )

    @property
    def value_label(self) -> str:
        name, unit = self.value_name, self.estimates[0].terms.unit
        is_stated = not unit or "(" in name or unit.casefold() in name.casefold()
        return self.options.axis_label or (name if is_stated else f"{name} ({unit})")

    @property
    def curve_name(self) -> str:
        """What to call the curve that the band belongs to."""
        if self.flexible:
            return "Flexible curve"
        ensemble = self.model.ensemble
        is_average = self.strategy == "average" and len(ensemble.members) > 1
        return "Model average" if is_average else ensemble.best.candidate.model.name

    @property
    def usual_kind(self) -> str:
        """The plot that people in this line of work look at first."""
        if all(estimate.target.return_period for estimate in self.estimates):
            return "return"
        if self.species or self.model.discrete:
            return "distribution"
        if self.estimates[0].terms.field == "health" or any(
            estimate.target.time_horizon for estimate in self.estimates
        ):
            return "survival"
        return "distribution" if self.model.sample.tally["left"] else "probability"

    def labels(self, kind: str) -> list[str]:
        given = self.options.labels
        if given is None:
            return list(self.species or ()) if kind == "distribution" else []
        return [str(label) for label in given]

    def on_log(self, kind: str) -> bool:
        if self.options.log is not None or not self._on_positive_values:
            return bool(self.options.log)
        if kind in ("survival", "hazard"):  # read against time from zero, unless that hides it all
            return self.span[1] > 200 * self._median_end
        return True

    @cached_property
    def observed(self) -> Observed:
        return Observed(self.model, self.cdf if self.has_curve else None)

    @cached_property
    def data_range(self) -> tuple[float, float]:
        return self.model.extent.least, self.model.extent.most

    @cached_property
    def span(self) -> tuple[float, float]:
        """The data, the targets, and their limits as far as those leave the data legible."""
        if self.shared_span:
            return self.shared_span
        model, ends = self.model, self._ends
        log = self._on_positive_values
        scaled = np.log if log else np.asarray

        def places(values: list[float]) -> Floats:
            return scaled([x for x in values if (1e-200 if log else -1e200) < x < 1e200])

        needed = places([ends.min(), ends.max(), *self._target_places()])
        low, high = float(needed.min()), float(needed.max())
        width = high - low or (1.0 if log else max(abs(high) / 5, 1.0))
        limits = [x for e in self.estimates if is_on_x(e) for x in (e.lower, e.upper)]
        reach = width * (0.4 if self.species else 1.0)
        near = [x for x in places(limits) if low - reach < x < high + reach]
        margin = width * (0.05 if high > low else 0.5)
        room_for_names = 2 * margin if self.species else 0.0
        low -= 2 * margin * (model.sample.tally["left"] > 0)
        low, high = min([low, *near]) - margin, max([high + room_for_names, *near]) + margin
        if log:
            low, high = math.exp(low), math.exp(high)
        horizon = max(e.target.time_horizon or -math.inf for e in self.estimates)
        if horizon > ends.max() and not self.peaks:
            points = (e.target.point for e in self.estimates)
            if all(point is not None and point <= horizon for point in points):
                high = min(high, 1.03 * horizon)
        if model.discrete:
            low, high = max(math.floor(low), 0), math.ceil(high)
        if (until := self.options.until) is not None:
            if until <= low:
                raise InputError(
                    f"the curves cannot end at {until:g}, before the data begin at {ends.min():g}"
                )
            high = until
        return low, high

    def grid(self, points: int = _CURVE_POINTS) -> Floats:
        """Points across the span that are dense enough on a linear and on a log scale."""
        low, high = self.span
        x = np.linspace(low, high, points)
        if self.model.discrete:
            return np.unique(np.round(x))
        if self._on_positive_values:
            x = np.append(x[1:-1], np.geomspace(low, high, points))
        if self.from_zero and low > high / 200:
            x = np.append(x, np.linspace(low / 10, low, points // 8, endpoint=False))
        if self.fitted:  # where the curve is steep
            shares = np.linspace(0.01, 0.99, points // 4)
            steep = self.model.ensemble.best.fitted.at_hazard(-np.log1p(-shares))
            x = np.append(x, steep[(low < steep) & (steep < high)])
        return np.unique(x)

    @property
    def from_zero(self) -> bool:
        """Whether a linear axis starts at zero, which it does unless that squeezes the data."""
        return self._on_positive_values and self.span[0] < self.span[1] / 3

    @property
    def band(self) -> Band:
        """It can take seconds, so every plot of a model gets the same one."""
        x = self._points(120 if self.flexible else _BAND_POINTS)
        known, key = _BANDS.setdefault(self.model, {}), (self.strategy, x.tobytes())
        if key not in known:
            asked = [] if self.peaks else [estimate.target for estimate in self.estimates]
            known[key] = cdf_band(self.model, self.strategy, x, asked)
        return known[key]

    def _points(self, count: int) -> Floats:
        """With those of the answers, and those at which the curve steps."""
        low, high = self.span
        marked = [x for e in self.estimates if is_on_x(e) for x in (e.lower, e.upper)]
        if self.flexible:  # its floor may jump there
            marked += [x + step * abs(x) for x in marked for step in (-1e-9, 1e-9)]
        x = np.array([*marked, *self._target_places()])
        x = x[(low < x) & (x < high)]
        if self.strategy == "nonparametric":
            # Its limits also step just after a unit enters or leaves, and in an interval's gaps.
            sample = self.model.sample
            recorded = np.unique([sample.lower, sample.upper, sample.entry])
            steps = recorded[np.isfinite(recorded)][:: 1 + recorded.size // (3 * count)]
            after = steps + 1e-9 * (high - low) if sample.tally["exact"] < sample.n else []
            x = np.hstack((x, steps, after, np.linspace(low, high, count), self.data_range[1]))
            return np.unique(x[(low <= x) & (x <= high)])
        x = np.union1d(self.grid(count), x)
        return np.union1d(self.model.recording.round_up(x), x[:1]) if self.is_stepped else x

    @property
    def _on_positive_values(self) -> bool:
        return self.model.positive and not self.model.discrete

    @cached_property
    def _ends(self) -> Floats:
        """The recorded numbers to make room for."""
        sample = self.model.sample
        ends = np.concatenate((sample.lower, sample.upper))
        if not sample.right.all():  # a unit withdrawn before any failure is not worth the room
            first = np.where(sample.lower > 0, sample.lower, sample.upper)[~sample.right].min()
            ends = ends[ends >= first] if self._on_positive_values else ends
        ends = ends[np.isfinite(ends) & ((ends > 0) | (not self._on_positive_values))]
        return ends if ends.size else np.ones(1)

    @cached_property
    def _median_end(self) -> float:
        return float(np.median(self._ends))

    def _target_places(self) -> Iterator[float]:
        for estimate in self.estimates:
            target = estimate.target
            if self.peaks:
                yield excess_of(estimate, self.peaks)
            elif target.point is not None:
                yield target.point
            elif not is_on_x(estimate):
                continue
            elif math.isfinite(estimate.value):
                yield estimate.value
            else:
                yield from (estimate.lower, estimate.upper)
            if target.needs_finite_mean and estimate.beyond_data and self.fitted:
                # Show the tail that the mean rests on.
                far = float(self.model.basis.fitted_curve("average").quantile(0.95)[0])
                yield min(far, 20 * abs(self.data_range[1]))


def excess_of(estimate: Estimate, peaks: Peaks) -> float:
    """Where the answer, or the value that it asks about, lies on an axis of excesses."""
    target = estimate.target
    place = estimate.value if target.point is None and not target.unit else target.point
    return math.nan if place is None else place - peaks.threshold


def is_on_x(estimate: Estimate) -> bool:
    """Whether the answer is a place among the values that are drawn, and not a share or an area."""
    return estimate.target.point is None and not (estimate.target.unit or estimate.model.peaks)


def scenes_of(results: GroupEstimates, options: PlotOptions) -> dict[str | None, Scene]:
    """By name, each group that has an estimate."""
    found: dict[str | None, list[Estimate]] = {}
    for outcome in results.estimates:
        if outcome.result:
            found.setdefault(outcome.group.name, []).append(outcome.result)
    value_name = results.reading.value_name
    return {
        group.name: Scene(tuple(found[group.name]), options, group.name, value_name, group.labels)
        for group in results.reading.groups
        if group.name in found
    }


def side_by_side(scenes: Sequence[Scene]) -> list[Scene]:
    """The same, over one range of values."""
    lows, highs = zip(*(scene.span for scene in scenes), strict=True)
    return [replace(scene, shared_span=(min(lows), max(highs))) for scene in scenes]


def closed_limits(estimate: Estimate) -> tuple[float, float]:
    """The limits, with NaN for one that is only the end of the target's range."""
    lower, upper = (
        math.nan if limit == estimate.target.range(estimate.model.positive)[sign > 0] else limit
        for sign, limit in ((-1, estimate.lower), (1, estimate.upper))
    )
    return lower, upper
