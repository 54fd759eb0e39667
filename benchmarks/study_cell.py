"""A cell of the coverage study: a truth, a way to observe it, and the questions that are asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import estimand as es
from estimand.inference.strategies import method_of

CANDIDATE, OTHER, TUNING = KINDS = ("candidate", "other", "tuning")
"""The model is true; it is not; or it is not, and the cell helped to choose a prior or a rule."""

DEFAULT, CLAIMED, WALD, FREE, AVERAGE = "default", "claimed", "wald", "beta_product", "average"
_FAILED_TESTS = ("lack-of-fit", "shape-varies")


class Scenario(NamedTuple):
    generate: Callable[[np.random.Generator], Any]
    answer: Callable[..., list[Any]]
    """From a sample and options of `es.estimate`, a result for each quantity."""
    truths: Mapping[str, float]
    rivals: tuple[str, ...] = (WALD, FREE)


class Cell(NamedTuple):
    feature: str
    kind: str
    truth: str
    design: str
    scenario: Callable[[], Scenario]
    """It is made when it is needed, since real populations take time to load."""

    @property
    def name(self):
        return f"{self.feature}; {self.kind}; {self.truth}; {self.design}"


class Limits(NamedTuple):
    """An answer that is not one of estimand's results."""

    value: float
    lower: float
    upper: float
    is_claimed: bool = False


@dataclass
class Trial:
    """One sample. Its methods are the estimators, which share the default's fit."""

    scenario: Scenario
    sample: Any
    options: dict[str, Any]

    def _answers(self, **options):
        return self.scenario.answer(self.sample, **self.options | options)

    @cached_property
    def _results(self):
        return self._answers()

    def default(self):
        return limits_of(self._results)

    def claimed(self):
        """An estimate of 1 where the output says that the answer lies within the data, else 0."""
        return np.array([claims_to_hold(result) for result in self._results], float)

    def wald(self):
        return limits_of(self._answers(strategy="select", interval="wald"))

    def beta_product(self):
        methods = [method_of(it.model, it.target, "nonparametric") for it in self._results]
        return limits_of(
            [Limits(it.value(), *(it.bound(s).value for s in (-1, 1))) for it in methods]
        )

    def average(self):
        """By tests at the true value, which have the interval's verdicts and cost far less."""
        verdicts = []
        for result, truth in zip(self._results, self.scenario.truths.values(), strict=True):
            method = method_of(result.model, result.target, "average")
            lower = np.inf if method.rejects(truth, -1) else -np.inf
            upper = -np.inf if method.rejects(truth, 1) else np.inf
            verdicts.append(Limits(method.value(), lower, max(lower, upper)))
        return limits_of(verdicts)


def limits_of(results):
    """A limit without an estimate is no failure, so such an estimate counts as infinite."""
    value, lower, upper = np.array([(it.value, it.lower, it.upper) for it in results]).T
    return np.where(np.isnan(value), np.inf, value), lower, upper


def claims_to_hold(result):
    if isinstance(result, Limits):
        return result.is_claimed
    if isinstance(result, es.Contrast):
        return claims_to_hold(result.estimate) and claims_to_hold(result.reference)
    return not (result.beyond_data or any(note.code in _FAILED_TESTS for note in result.notes))
