"""Several families' fits side by side."""

import math
from dataclasses import dataclass, replace
from typing import Any

from estimand.core.errors import NoEstimateError
from estimand.core.keywords import checks_keywords
from estimand.core.result import ResultBase
from estimand.core.strict import strict
from estimand.core.terms import Terms
from estimand.data.convert import as_sample
from estimand.families.contract import OK
from estimand.inference.ensemble import Member
from estimand.inference.goodness import anderson_darling, largest_gap
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import options_from
from estimand.likelihood.fit import Fit, summarise


@dataclass(frozen=True)
class FamilyFit:
    """One family's fit. Without a maximum there is no `fit`, and `reason` says why."""

    family: str
    status: str
    weight: float
    loglik: float
    reason: str | None
    fit: Fit | None = None
    limits: dict[str, tuple[float, float]] | None = None
    """The profile limits of each parameter."""
    ks: float = math.nan
    """The largest gap between the fit and the nonparametric curve."""
    anderson_darling: float = math.nan

    def to_dict(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "fit"}
        whole = self.fit.to_dict() | {"cholesky": self.fit.cholesky.tolist()} if self.fit else {}
        whole |= {"unbounded": self.fit.unbounded.to_dict()} if self.fit else {}
        return strict(whole | own)


@dataclass(frozen=True, repr=False)
class Comparison(ResultBase):
    """The fits in the order that they were named. `n` is what AICc and BIC use."""

    fits: tuple[FamilyFit, ...]
    criterion: str
    level: float
    n: int
    data: dict[str, int]
    _terms: Terms

    def to_csv(self) -> str:
        """A row for each parameter, with covariances and Cholesky factors, unbounded and not."""
        return self._render("csv")

    def _records(self) -> list[dict[str, Any]]:
        names = ("family", "status", "weight", "loglik", "ks", "anderson_darling", "reason")
        return [
            {name: getattr(listed, name) for name in names}
            | {name: getattr(listed.fit, name, math.nan) for name in ("aic", "aicc", "bic")}
            for listed in self.fits
        ]


@checks_keywords
def compare(
    sample: Any, families: Any = "life", *, level: float = 0.95, criterion: str = "aicc"
) -> Comparison:
    """Fit each family, with its weight, its parameters' profile limits and its goodness of fit.

    Raises:
        NoEstimateError: No family has a maximum-likelihood fit.
    """
    options = options_from(families, level=level, criterion=criterion, interval="profile")
    model = SampleModel(as_sample(sample), options)
    model.refuse_misfits()
    if all(member.fitted.status != OK for member in model.ensemble.members):
        raise NoEstimateError(f"no maximum-likelihood fit: {model.ensemble.why_empty()}")
    fits = tuple(_family_fit(model, member) for member in model.ensemble.members)
    return Comparison(fits, criterion, level, model.sample.n, dict(model.sample.tally), model.terms)


def _family_fit(model: SampleModel, member: Member) -> FamilyFit:
    fitted = member.fitted
    loglik = fitted.loglik if member.usable or fitted.status == OK else math.nan
    listed = FamilyFit(fitted.model.name, member.status, member.weight, loglik, member.reason)
    if fitted.status != OK:
        return listed
    fit = summarise(fitted, model.sample)
    condensed = replace(fit, fitted=member.condensed)
    return replace(
        listed,
        fit=fit,
        limits={name: condensed.interval(name, model.options.level) for name in fit.params},
        ks=largest_gap(fitted, model.nonparametric),
        anderson_darling=anderson_darling(fitted, model.nonparametric),
    )
