"""Every strategy on one simulated sample whose truth is known, in milliseconds."""

import math
from functools import cached_property

from estimand.data.sample import Sample
from estimand.inference.intervals.method import Method
from estimand.inference.intervals.usual import Bootstrap, Wald
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import SIGNS, Options
from estimand.inference.strategies import chosen_method
from estimand.risk.simulation.outputs import Verdict
from estimand.targets import Target


class Trial:
    """The strategies share their fits and their tests."""

    def __init__(self, sample: Sample, options: Options, target: Target, truth: float) -> None:
        self.sample, self.options, self.target, self.truth = sample, options, target, truth
        self._rejected: dict[tuple[str, int], bool] = {}

    @cached_property
    def model(self) -> SampleModel:
        model = SampleModel(self.sample, self.options)
        model.refuse_misfits()
        return model

    def verdict(self, asked: str) -> Verdict:
        """The estimate, and the cheap test of each limit: its test at the truth alone."""
        method = chosen_method(self.model, self.target, asked)
        value = method.value()
        # A limit never lies beyond its own estimate.
        lower, upper = (
            sign in SIGNS[self.options.side]
            and not sign * (self.truth - value) <= 0
            and self._rejects(method, sign)
            for sign in (-1, 1)
        )
        return Verdict(value, lower, upper)

    def _rejects(self, method: Method, sign: int) -> bool:
        # The two strategies that take families as true have the same limits.
        key = "average" if method.strategy == "select" else method.strategy, sign
        if key not in self._rejected:
            self._rejected[key] = method.rejects(self.truth, sign)
        return self._rejected[key]

    def uncalibrated(self, interval: str) -> tuple[float, float, float]:
        """What other tools give: the selected family with its "wald" interval, or the average with
        the pooled "bootstrap"."""
        method: Method = Bootstrap(self.model, self.target, "average")
        if interval == "wald":
            method = Wald(self.model, self.target, "select")
        lower, upper = (
            method.bound(sign).value if sign in SIGNS[self.options.side] else sign * math.inf
            for sign in (-1, 1)
        )
        return method.value(), lower, upper
