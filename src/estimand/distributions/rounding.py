"""The curves of values as they are recorded, which is rounded up to a step."""

import math

import numpy as np

from estimand.core.arrays import Floats
from estimand.data.recording import Recording
from estimand.distributions.areas import discounted
from estimand.distributions.curves import Curves, Indices, PerDraw, Transformed

_EXACT_STEPS = 48
"""A mean sums over so many recordable values. Beyond them, rounding up adds half a step."""


def rounded(curves: Curves, recording: Recording) -> Curves:
    """The curves of the first recordable value at or above a continuous one."""
    return _Rounded(curves, recording) if recording.step else curves


class _Rounded(Transformed):
    def __init__(self, curves: Curves, recording: Recording) -> None:
        super().__init__(curves)
        self.curves, self.recording, self.discrete = curves, recording, True

    def continuous(self) -> Curves:
        return self.curves

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        return self.curves.cumulative_hazard(self.recording.round_down(x))

    def hazard_at(self, x: float) -> Floats:
        """A rate belongs to the continuous value."""
        return self.curves.hazard_at(x)

    def take(self, indices: Indices) -> Curves:
        return _Rounded(self.curves.take(indices), self.recording)

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        return self.recording.round_up(self.curves.value_at(cumulative_hazard))

    def limited_mean(self, horizon: float, force: float) -> Floats:
        """The area under the steps: exactly where most units lie, and smoothly on either side."""
        step, last = self.recording.step, float(self.recording.round_down(horizon))
        first, reach = (float(np.median(self.quantile(p))) for p in (1e-3, 0.999))
        edges = min(first - step, last) + step * np.arange(_EXACT_STEPS + 1)
        edges = edges[edges <= min(last, reach + step) + step / 2]
        area = self._smooth_area(edges[0], force)
        for edge, width in zip(edges[:-1], np.diff(discounted(edges, force)), strict=True):
            area = area + width * self.survival(edge)
        if last > edges[-1] + step / 2:
            beyond = self._smooth_area(last, force) - self._smooth_area(edges[-1], force)
            area = area + np.maximum(beyond, 0.0)
        if horizon < math.inf:
            area = area + np.diff(discounted(np.array([last, horizon]), force)) * self.survival(
                last
            )
        return area

    def _smooth_area(self, horizon: float, force: float) -> Floats:
        """The limited mean of the continuous value plus half a step."""
        half = self.recording.step / 2
        shifted = self.curves.limited_mean(horizon - half, force)
        return discounted(half, force) + math.exp(-force * half) * shifted

    def mean_excess(self, x: PerDraw) -> Floats:
        step, start = self.recording.step, self.recording.round_down(x)
        so_far = np.minimum(self.curves.cumulative_hazard(start), 1e300)

        def survival(steps: float) -> Floats:
            return np.exp(so_far - self.curves.cumulative_hazard(start + steps * step))

        count = _EXACT_STEPS // 4
        exact = step * np.sum([survival(steps) for steps in range(count)], axis=0)
        beyond = self.curves.mean_excess(start + (count - 0.5) * step)
        return start - x + exact + survival(count - 0.5) * beyond

    def cured(self) -> Floats:
        return self.curves.cured()
