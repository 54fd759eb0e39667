"""A prior, however it was stated, and its update by data."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.arrays import Floats, in_batches, product_grid, unique_rows
from estimand.core.calls import over_named_rows, quietly
from estimand.core.errors import InputError, NoEstimateError, check_choice
from estimand.numerics.quadrature import DivergenceError, explain
from estimand.risk.bayes.bivariate import BivariateDensity
from estimand.risk.bayes.conjugate import Conjugate, conjugate_for
from estimand.risk.bayes.distributions import Density, ParameterLaw, Points
from estimand.risk.models.laws import Law, ScipyLaw, is_distribution
from estimand.risk.models.model import Model
from estimand.risk.models.spaces import Space

_CELLS_AT_ONCE = 60_000
_MOST_GRID = 1_000_000
_MANY = 2000


def _log_likelihood(model: Model, y: Floats) -> Callable[[Floats], Floats]:
    """Of the data, at many parameter vectors."""
    counts = np.ones(len(y))
    if not model.has_covariates:  # whose rows must keep their order
        y, counts = unique_rows(y, return_counts=True)

    def at(thetas: Floats) -> Floats:
        batches = in_batches(thetas, min(len(y), _CELLS_AT_ONCE // 3), _CELLS_AT_ONCE)
        with quietly():
            return np.concatenate([model.log_densities(y, some) @ counts for some in batches])

    return at


def _remembered(log_density: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """As a function of one parameter. Every integral asks for the same nodes again."""
    known: dict[float, float] = {}

    def recall(x: Floats) -> Floats:
        if len(x) > 5000:
            return log_density(x[:, None])
        if new := [value for value in set(x.tolist()) if value not in known]:
            known.update(zip(new, log_density(np.array(new)[:, None]).tolist(), strict=True))
        return np.array([known[value] for value in x.tolist()])

    return recall


class Prior:
    """Weighted `points`, or else a log-density on `spaces`."""

    def __init__(
        self,
        model: Model,
        log_density: Callable[[Floats], Floats] = lambda thetas: np.zeros(len(thetas)),
        laws: tuple[ScipyLaw, ...] = (),
        points: Points | None = None,
    ) -> None:
        self.model, self.log_density, self.laws, self.points = model, log_density, laws, points
        self.spaces = model.spaces
        if laws:
            self.spaces = tuple(map(_overlap, model.names, model.spaces, laws))
        if points is None and np.prod([space.size for space in self.spaces]) <= _MOST_GRID:
            thetas = product_grid([space.members() for space in self.spaces])
            self.points = self._weighted(thetas, log_density(thetas))

    def _weighted(self, thetas: Floats, logs: Floats) -> Points:
        if not (logs > -np.inf).any():
            raise NoEstimateError("the data are impossible wherever the prior has weight")
        if (logs == np.inf).any():
            where = self.model.describe(thetas[logs.argmax()])
            raise NoEstimateError(f"the density is infinite at {where}")
        return Points(
            self.model.columns(thetas), log_weights=np.where(np.isnan(logs), -np.inf, logs)
        )

    @cached_property
    def conjugate(self) -> Conjugate | None:
        return conjugate_for(self.model, self.laws[0]) if len(self.laws) == 1 else None

    def distribution(self) -> ParameterLaw:
        """The prior itself, which must be proper."""
        if self.points is not None:
            return self.points
        if len(self.laws) == 1 and self.spaces[0] == self.laws[0].support:
            return Density(self.model.names[0], self.laws[0])
        return self._normalised("prior", self.log_density, np.zeros(0))

    def updated(self, y: Floats) -> ParameterLaw:
        try:
            return self._updated(y)
        except NoEstimateError:
            self.check_possible(y)
            raise

    def _updated(self, y: Floats) -> ParameterLaw:
        likelihood = _log_likelihood(self.model, y)
        if self.points is not None:
            thetas, weights = self.points.points()
            return self._weighted(thetas, np.log(weights) + likelihood(thetas))
        if self.conjugate and y.ndim == 1:
            self.check_possible(y)
            law = ScipyLaw(self.conjugate.family, self.conjugate.update(y.mean(), len(y)))
            found = Density(self.model.names[0], law)
            found.method = "conjugate"
            return found

        def log_density(thetas: Floats) -> Floats:
            logs = self.log_density(thetas)
            if (alive := logs > -np.inf).any():
                logs[alive] += likelihood(thetas[alive])
            return logs

        hints = np.quantile(y, np.linspace(0, 1, min(y.size, 65)), method="nearest")
        return self._normalised("posterior", log_density, hints, len(y))

    def check_possible(self, y: Floats) -> None:
        """Name a row outside the support, if that does not move with the parameters."""
        if (inside := self._steady_support) is None:
            return
        if not (possible := inside.holds(y)).all():
            row = np.argwhere(~possible)[0]
            raise InputError(
                f"row {row[0] + 1}: {y[tuple(row)]:g} is outside the model's support, {inside}"
            )

    @cached_property
    def _steady_support(self) -> Space | None:
        shares = np.array([0.03, 0.4, 0.97])
        thetas = np.column_stack([space.some(shares) for space in self.spaces])
        try:
            supports = {self.model.law(theta).support for theta in thetas}
        except InputError:
            return None
        return supports.pop() if len(supports) == 1 else None

    def _normalised(
        self, what: str, log_density: Callable[[Floats], Floats], hints: Floats, n: int = 0
    ) -> ParameterLaw:
        names = self.model.names
        if len(names) > 2:
            raise InputError(
                f"quadrature takes one or two parameters, not {len(names)}; give a grid or draws "
                "as es.risk.Points"
            )
        # Far from 0, parameters are rounded to a share of the spread that no quadrature can better.
        spread = np.ptp(hints) if n and np.ptp(hints) else np.inf
        noise = max(1e-15 * n, n**0.5 * np.spacing(abs(hints).max(initial=0)) / spread)
        shares = np.linspace(0.02, 0.98, 25)
        hints = np.concatenate([hints, *(law.quantile(shares) for law in self.laws)])
        try:
            distribution: ParameterLaw
            if len(names) == 1:
                law = Law(_remembered(log_density), self.spaces[0], hints)
                law.coarse = n > _MANY
                distribution = Density(names[0], law, 1e-15 * n)
            else:
                distribution = BivariateDensity(
                    names, self.spaces, log_density, np.sort(hints), noise
                )
            for index in range(len(names)):
                distribution.marginal(index).mean_of(lambda thetas: np.ones(len(thetas)))
        except NoEstimateError as reason:
            fault = "is improper" if isinstance(reason, DivergenceError) else "cannot be normalised"
            cause = explain(reason, integral="its integral")
            raise NoEstimateError(f"the {what} {fault}: {cause}") from None
        return distribution


def _overlap(name: str, space: Space, law: Law) -> Space:
    """Where both the model and the prior allow the parameter."""
    support = law.support
    if space.discrete and not support.discrete:
        raise InputError(f"{name} is discrete, so its prior cannot be a continuous distribution")
    for listed, other in ((space, support), (support, space)):
        if listed.values is not None:
            values = listed.members()[other.holds(listed.members())]
            if len(values):
                return Space(values[0], values[-1], True, tuple(values.tolist()))
    lower, upper = max(space.lower, support.lower), min(space.upper, support.upper)
    if support.discrete:
        lower, upper = float(np.ceil(lower)), float(np.floor(upper))
    if lower > upper or (lower == upper and not support.discrete) or space.values or support.values:
        raise InputError(f"the prior of {name}, on {support}, has no weight within {space}")
    return Space(lower, upper, support.discrete)


def prior_from(model: Model, prior: Any) -> Prior:
    names = model.names
    if isinstance(prior, Points):
        given = prior.names if prior.named else names[:1]
        if set(given) != set(names):
            raise InputError(f"the prior's points must name {', '.join(names)}")
        thetas = model.grid(prior.values[:, [given.index(name) for name in names]], "the prior")
        return Prior(model, points=Points(model.columns(thetas), prior.weights))
    if isinstance(prior, str):
        check_choice("prior", prior, ["flat"])
        return Prior(model)
    if is_distribution(prior):
        prior = {names[0]: prior}
    if isinstance(prior, Mapping):
        if set(prior) != set(names) or not all(map(is_distribution, prior.values())):
            raise InputError(
                f"the prior must map each of {', '.join(names)} to a scipy.stats distribution"
            )
        laws = tuple(ScipyLaw(prior[name]) for name in names)

        def independent(thetas: Floats) -> Floats:
            with quietly():
                logs = sum(law.log_density(x) for law, x in zip(laws, thetas.T, strict=True))
            return np.where(np.isnan(logs), -np.inf, logs)

        return Prior(model, independent, laws)
    if not callable(prior):
        raise InputError(
            "the prior must be a scipy.stats distribution, a mapping of names to them, a "
            f'log-density, "flat" or es.risk.Points, not {prior!r:.60}'
        )
    by_name = over_named_rows(prior, names, "the prior")
    return Prior(model, lambda thetas: np.fmax(by_name(thetas), -np.inf))
