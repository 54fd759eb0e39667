"""The Bayes estimator, as a function of samples."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from estimand.core.arrays import Floats, in_batches
from estimand.core.calls import quietly
from estimand.core.errors import NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.numerics.quadrature import TO_SERIES, WEIGHTS
from estimand.risk.bayes.decisions import POWERS, ratio_terms
from estimand.risk.bayes.distributions import Density
from estimand.risk.bayes.posterior import Posterior
from estimand.risk.bayes.priors import prior_from
from estimand.risk.losses import LossLike, loss_from
from estimand.risk.models.model import Model, model_from
from estimand.risk.models.samples import observations, target_values
from estimand.risk.rules import Rule

_CELLS_AT_ONCE = 1_000_000


@checks_keywords
class BayesRule(Rule):
    """The estimator that makes the posterior expected loss, and so the integrated risk, least."""

    def __init__(self, model: Model, prior: Any, loss: LossLike, target: Any) -> None:
        model = self.model = model_from(model)
        self._target = target
        self._prior, self._loss = prior_from(model, prior), loss_from(loss)
        self._known: dict[bytes, Any] = {}

    def __repr__(self) -> str:
        return f"The Bayes rule under {self._loss.name} loss for {self.model!r}"

    def _one(self, sample: Floats) -> Any:
        y = observations(sample) if self.model.n > 1 else sample[None]
        found = Posterior(self._prior.updated(y)).estimate(self._loss, self._target)
        return list(found.values()) if isinstance(found, dict) else found

    def _why_not(self, sample: Floats) -> Exception:
        try:
            self._one(sample)
        except NoEstimateError as reason:
            return reason
        return super()._why_not(sample)

    def over_samples(self, samples: Floats) -> Floats:
        vector = self._target is None and len(self.model.names) > 1
        found = np.full((len(samples), len(self.model.names)) if vector else len(samples), np.nan)
        with quietly():
            if not vector and (quick := self._at_once(samples)) is not None:
                found = quick
        for row in np.flatnonzero(np.isnan(found).reshape(len(found), -1).any(axis=1)):
            is_exchangeable = self.model.n > 1 and not self.model.has_covariates
            key = (np.sort(samples[row]) if is_exchangeable else samples[row]).tobytes()
            if len(self._known) > 100_000:
                self._known.clear()
            with suppress(NoEstimateError):
                if key not in self._known:
                    self._known[key] = self._one(samples[row])
                found[row] = self._known[key]
        return found

    def _at_once(self, samples: Floats) -> Floats | None:
        """Decisions for many samples together, with NaN for any that needs its own posterior."""
        name, conjugate = self._loss.name, self._prior.conjugate
        if conjugate and self._target is None and name in ("squared", "absolute"):
            self._prior.check_possible(samples)
            means = samples.reshape(len(samples), -1).mean(axis=1)
            arguments = conjugate.update(means, self.model.n)
            return getattr(conjugate.family, "mean" if name == "squared" else "median")(**arguments)
        if name not in POWERS or self.model.has_covariates or self._nodes is None:
            return None
        thetas, logs = self._nodes
        terms = np.column_stack(
            ratio_terms(self._loss, target_values(self.model, self._target, thetas))
        )
        batches = in_batches(samples, samples[0].size * len(thetas), _CELLS_AT_ONCE)
        return np.concatenate([self._ratios(some, thetas, logs, terms) for some in batches])

    @cached_property
    def _nodes(self) -> tuple[Floats, Floats] | None:
        """The prior as points and log-weights, if it is proper."""
        if self._prior.points is not None:
            thetas, weights = self._prior.points.points()
            return thetas, np.log(weights)
        with suppress(NoEstimateError):
            if len(self.model.names) == 1:
                distribution = self._prior.distribution()
                if isinstance(distribution, Density) and distribution.continuous:
                    x, logs = distribution.nodes(3)
                    return x.reshape(-1, 1), logs.ravel()
        return None

    def _ratios(self, samples: Floats, thetas: Floats, logs: Floats, terms: Floats) -> Floats:
        y = samples.ravel() if self.model.n > 1 else samples
        likelihood = self.model.log_densities(y, thetas).reshape(len(thetas), len(samples), -1)
        logs = likelihood.sum(axis=2).T + logs
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        if self._prior.points is not None:
            above, below = (weights @ terms).T
            return np.where(np.isfinite(below), above / below, np.nan)
        sums, trusted = [], True
        for column in terms.T:
            panels = (weights * column).reshape(len(samples), -1, len(WEIGHTS))
            ends = abs(panels[:, 0, 0]) + abs(panels[:, -1, -1])
            doubt = abs(panels @ TO_SERIES[-3:].T).sum(axis=(1, 2)) + ends
            trusted &= doubt < 1e-8 * (abs(panels) @ WEIGHTS).sum(axis=1)
            sums.append((panels @ WEIGHTS).sum(axis=1))
        return np.where(trusted, sums[0] / sums[1], np.nan)


@checks_keywords
def bayes_rule(
    model: Model, prior: Any, *, loss: LossLike = "squared", target: Any = None
) -> BayesRule:
    """The Bayes estimator, as a function of a sample of `model.n` observations.

    `prior` is stated as for `posterior`, and `loss` and `target` as for `exact_risk`.
    """
    return BayesRule(model, prior, loss, target)
