"""A `Model`'s maximum, as a fitted distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from estimand.core.arrays import unwrapped
from estimand.core.errors import InputError
from estimand.data.sample import Sample
from estimand.estimators.inputs import numbers_of
from estimand.estimators.mle.api import Maximum, mle
from estimand.risk.models.expectation import expect
from estimand.risk.models.laws import Law, ScipyLaw
from estimand.risk.models.model import Model


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelFit(Maximum):
    """With the methods of a `Fit`. All but `mean` need a model from `scipy.stats`."""

    _law: Law

    def to_scipy(self) -> Any:
        if not isinstance(law := self._law, ScipyLaw):
            raise InputError("this needs a model that gives one scipy.stats distribution")
        return law.source(**law.arguments) if law.arguments else law.source

    def quantile(self, p: Any) -> Any:
        return unwrapped(np.asarray(ScipyLaw(self.to_scipy()).quantile(p)))

    def cdf(self, x: Any) -> Any:
        return unwrapped(np.asarray(self.to_scipy().cdf(x)))

    def survival(self, x: Any) -> Any:
        return unwrapped(np.exp(ScipyLaw(self.to_scipy()).log_tail(x, upper=True)))

    def mean(self) -> Any:
        if isinstance(self._law, ScipyLaw):
            return unwrapped(np.asarray(self.to_scipy().mean()))
        return expect(lambda y: y, self._law)


def fit_model(sample: Any, model: Model, fixed: Any) -> ModelFit:
    if isinstance(sample, Sample) and sample.background is not None:
        raise InputError(
            "with background mortality es.fit gives all-cause quantiles, which need a family; "
            "es.mle fits your model to the excess hazard"
        )
    model = model.fixing(fixed) if fixed else model
    found = mle(model, sample)
    return ModelFit(**vars(found), _law=model.law(numbers_of(found)))
