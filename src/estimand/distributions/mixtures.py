"""Mixtures of curves: over the units of a population, over models, and over their draws."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats
from estimand.distributions.curves import Curves, Indices, PerDraw, Transformed

WINSORISED_AT = 3.0
"""In a model average, no model's mean counts for more than this many times the median model's."""


def mixture(parts: Sequence[Curves], weights: ArrayLike) -> Curves:
    """The curves of a population in which these shares of the units follow each part."""
    return parts[0] if len(parts) == 1 else _Mixture(parts, weights)


def model_average(parts: Sequence[Curves], weights: ArrayLike) -> Curves:
    """The mixture of several models' curves, with winsorised means.

    One minor model with a very heavy tail would make the mixture's mean huge or infinite. So every
    kind of mean counts a model's own as at most `WINSORISED_AT` times the weighted median. That
    keeps their order: a restricted mean rises with its horizon, up to the mean.
    """
    return parts[0] if len(parts) == 1 else _ModelAverage(parts, weights)


def pooled(parts: Sequence[Curves], owners: Indices) -> Curves:
    """Draw i is that of `parts[owners[i]]`."""
    places = [np.flatnonzero(owners == index) for index in range(len(parts))]
    taken = [part.take(own) for part, own in zip(parts, places, strict=True) if own.size]
    return _Pooled(taken, np.unique(owners, return_inverse=True)[1])


class _Mixture(Transformed):
    def __init__(self, parts: Sequence[Curves], weights: ArrayLike) -> None:
        super().__init__(*parts)
        self.weights = np.divide(weights, np.sum(weights))[:, None]

    def _average(self, values: Floats, shares: Floats, floor: PerDraw) -> Floats:
        """Of the parts' means, which have a row a part and lie above the floor."""
        return (np.where(shares > 0, values, 0.0) * shares).sum(axis=0)

    def _surviving_shares(self, x: PerDraw) -> Floats:
        """Each part's share of the units that outlast x."""
        logs = np.log(self.weights) - [part.cumulative_hazard(x) for part in self.parts]
        shares = np.exp(logs.clip(min=-1e300) - logs.clip(min=-1e300).max(axis=0))
        return shares / shares.sum(axis=0)

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        hazards = np.array([part.cumulative_hazard(x) for part in self.parts])
        failed = (self.weights * -np.expm1(-hazards)).sum(axis=0)
        from_above = -np.logaddexp.reduce(np.log(self.weights) - hazards)
        # The survival is near 1 in the lower tail, and would lose the digits of the share failed.
        return np.where(failed < 0.5, -np.log1p(-np.minimum(failed, 0.5)), from_above)

    def hazard_at(self, x: float) -> Floats:
        shares = self._surviving_shares(x)
        hazards = np.array([part.hazard_at(x) for part in self.parts])
        return (np.where(shares > 0, hazards, 0.0) * shares).sum(axis=0)

    def take(self, indices: Indices) -> Curves:
        return type(self)([part.take(indices) for part in self.parts], self.weights[:, 0])

    def bracket(self, cumulative_hazard: PerDraw) -> tuple[Floats, Floats]:
        values = np.array([part.value_at(cumulative_hazard) for part in self.parts])
        return values.min(axis=0), values.max(axis=0)

    def limited_mean(self, horizon: float, force: float) -> Floats:
        means = np.array([part.limited_mean(horizon, force) for part in self.parts])
        floor = self.bracket(1e-6)[0] if self.origin is None else self.origin
        return self._average(means, np.broadcast_to(self.weights, means.shape), floor)

    def mean_excess(self, x: PerDraw) -> Floats:
        means = np.array([part.mean_excess(x) for part in self.parts])
        return self._average(means, self._surviving_shares(x), 0.0)

    def cured(self) -> Floats:
        return (self.weights * [part.cured() for part in self.parts]).sum(axis=0)


class _ModelAverage(_Mixture):
    def _average(self, values: Floats, shares: Floats, floor: PerDraw) -> Floats:
        median = np.quantile(values, 0.5, axis=0, weights=shares, method="inverted_cdf")
        most = np.maximum(floor + WINSORISED_AT * (median - floor), median)
        return super()._average(np.minimum(values, most), shares, floor)


class _Pooled(Transformed):
    def __init__(self, parts: Sequence[Curves], owners: Indices) -> None:
        """Each part has just the draws that it owns."""
        super().__init__(*parts)
        self.draws, self.owners = owners.size, owners
        self._places = [np.flatnonzero(owners == index) for index in range(len(parts))]

    def _gather(self, answer: Callable[[Curves, PerDraw], Floats], x: PerDraw = 0.0) -> Floats:
        """Each draw's answer about its own x."""
        values = np.empty(self.draws)
        for part, places in zip(self.parts, self._places, strict=True):
            values[places] = answer(part, np.take(x, places) if np.ndim(x) else x)
        return values

    def cumulative_hazard(self, x: PerDraw) -> Floats:
        return self._gather(lambda part, own: part.cumulative_hazard(own), x)

    def hazard_at(self, x: float) -> Floats:
        return self._gather(lambda part, _: part.hazard_at(x))

    def take(self, indices: Indices) -> Curves:
        owners, parts = self.owners[indices], []
        for index in np.unique(owners).tolist():
            own = self._places[index].searchsorted(indices[owners == index])
            parts.append(self.parts[index].take(own))
        return _Pooled(parts, np.unique(owners, return_inverse=True)[1])

    def value_at(self, cumulative_hazard: PerDraw) -> Floats:
        return self._gather(lambda part, own: part.value_at(own), cumulative_hazard)

    def limited_mean(self, horizon: float, force: float) -> Floats:
        return self._gather(lambda part, _: part.limited_mean(horizon, force))

    def mean_excess(self, x: PerDraw) -> Floats:
        return self._gather(lambda part, own: part.mean_excess(own), x)

    def cured(self) -> Floats:
        return self._gather(lambda part, _: part.cured())
