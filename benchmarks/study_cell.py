"""A cell of the coverage study: a truth, a way to observe it, and the questions that are asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import estimand as es

CANDIDATE, OTHER, TUNING = KINDS = ("candidate", "other", "tuning")
"""The model is true; it is not; or it is not, and the cell helped to choose a prior."""


class Scenario(NamedTuple):
    generate: Callable[[np.random.Generator], Any]
    answer: Callable[..., list[Any]]
    """From a sample and options of `es.estimate`, a result for each quantity."""
    truths: Mapping[str, float]


class Cell(NamedTuple):
    feature: str
    kind: str
    truth: str
    design: str
    scenario: Callable[[], Scenario]
    """It is made when it is needed, since real populations take time to load."""

    @property
    def name(self):
        return f"{self.feature}; {self.truth}; {self.design}"


@dataclass
class Trial:
    """One sample. Its methods are the estimators, which share the default's fit."""

    answer: Callable[..., list[Any]]
    sample: Any
    options: dict[str, Any]

    @cached_property
    def _results(self):
        return self.answer(self.sample, **self.options)

    def default(self):
        return limits_of(self._results)

    def claimed(self):
        """The default, with open limits unless the output says that they lie within the data."""
        value, lower, upper = self.default()
        is_claimed = np.array([claims_to_hold(result) for result in self._results])
        return value, np.where(is_claimed, lower, -np.inf), np.where(is_claimed, upper, np.inf)

    def select_then_wald(self):
        options = self.options | {"strategy": "select", "interval": "wald"}
        return limits_of(self.answer(self.sample, **options))


def limits_of(results):
    """A limit without an estimate is no failure, so such an estimate counts as infinite."""
    value, lower, upper = np.array([(it.value, it.lower, it.upper) for it in results]).T
    return np.where(np.isnan(value), np.inf, value), lower, upper


def claims_to_hold(result):
    if isinstance(result, es.Contrast):
        return claims_to_hold(result.estimate) and claims_to_hold(result.reference)
    if not isinstance(result, es.Estimate):
        return False
    return not (result.beyond_data or any(note.code == "lack-of-fit" for note in result.notes))
