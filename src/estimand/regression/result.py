"""A fitted regression: coefficients, tests, ratios and predictions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from estimand.core.arrays import Floats
from estimand.core.errors import InputError
from estimand.core.notes import Note
from estimand.core.result import Ratio, ResultBase
from estimand.core.strict import strict
from estimand.data.design import Design
from estimand.data.formula import INTERCEPT
from estimand.data.wording import listed
from estimand.estimators.result import Result
from estimand.regression.covariance import SERIAL, Choice
from estimand.regression.effects import Predictor, effects_of
from estimand.regression.joint_test import JointTest, places_of, wald_statistic

_RATIOS = {
    ("binomial", "logit"): "odds ratio",
    ("binomial", "log"): "risk ratio",
    ("binomial", "cloglog"): "hazard ratio",
    ("poisson", "log"): "rate ratio",
    ("negbinom", "log"): "rate ratio",
    ("gamma", "log"): "mean ratio",
    ("gaussian", "log"): "mean ratio",
}


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(ResultBase):
    """Arrays with an item for each new row. `se` is on the scale of `value`."""

    value: Floats
    se: Floats
    lower: Floats
    upper: Floats
    level: float
    interval: str
    """What the limits hold: "mean", "observation" or "link"."""

    def _records(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("value", "se", "lower", "upper")}

    def to_dict(self) -> dict[str, Any]:
        arrays = {key: getattr(self, key).tolist() for key in ("value", "se", "lower", "upper")}
        return strict(arrays | {"level": self.level, "interval": self.interval})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regression(Result):
    """What every regression reports, whatever its family.

    Attributes:
        design: The rows and columns that were fitted.
        family: The family's name.
        link: The link's name.
        covariance: The kind of covariance, with its clusters or lags.
        loglik: The log-likelihood at the estimate; NaN if the method has none.
    """

    design: Design
    family: str
    link: str
    covariance: Choice
    loglik: float

    @property
    def cov_type(self) -> str:
        """The kind of covariance, such as "HC3"."""
        return self.covariance.kind

    @property
    def dropped(self) -> int:
        """How many rows were left out for a missing value. `design.dropped` has their numbers."""
        return self.design.dropped.size

    @property
    def interval_method(self) -> str:
        """How the limits and p-values are found."""
        return "wald"

    @property
    def p_values(self) -> Mapping[str, float]:
        """For each coefficient being 0, against either side, by the test that the limits invert."""
        with np.errstate(all="ignore"):
            scores = -np.abs(np.divide([*self.params.values()], [*self.se.values()]))
        tails = special.ndtr(scores) if math.isinf(self.df) else special.stdtr(self.df, scores)
        return dict(zip(self.params, (2 * tails).tolist(), strict=True))

    @property
    def ratio_name(self) -> str | None:
        """What the exponential of a coefficient is called, if it has a meaning."""
        return _RATIOS.get((self.family, self.link))

    def ratios(self, level: float = 0.95) -> dict[str, Ratio]:
        """Odds, risk, rate or mean ratios with their limits, for every term but the intercept."""
        if self.ratio_name is None:
            raise InputError(
                f"coefficients under the {self.link} link are not logarithms of ratios"
            )
        limits = self.limits(level)
        with np.errstate(over="ignore"):
            return {
                name: Ratio(*np.exp([self.params[name], *limits[name]]).tolist())
                for name in self.design.names
                if name != INTERCEPT
            }

    def effects(self, variables: Any = None, *, kind: str = "difference", at: Any = None) -> Result:
        """What each variable does to the expected response, averaged over the fitted rows.

        Args:
            variables: A column's name, or a list of them. By default, all.
            kind: "difference" gives a number's average slope, and for a factor or a 0/1 variable
                each level's difference from the reference: for proportions, risk differences.
                "ratio" gives their ratios, for a number that of one unit more. "mean" gives the
                standardised mean at each level.
            at: Variables with a value that every row is given, or one with values to compare.
        """
        fields = {"df": self.df, "notes": self.notes}
        return effects_of(self.design, self._predictor(), variables, kind, at, **fields)

    def test(self, *terms: Any) -> JointTest:
        """Test that some coefficients are all 0, by the method of `p_values`.

        Args:
            *terms: Each is a term such as "group" or "x:group", a sum of terms, or a coefficient.
                A variable that is not itself a term stands for every term that has it.
        """
        places = places_of(self.design, names := list(self.params), terms)
        return self._test(places, [names[place] for place in places])

    def _test(self, places: list[int], names: list[str]) -> JointTest:
        to_params, coef, cov = self._coordinates()
        statistic = wald_statistic(to_params[places], coef, cov, names)
        method = f"Wald test, with {self.cov_type} covariance"
        return JointTest.of(method, names, statistic, self.df, self.notes)

    def _coordinates(self) -> tuple[Floats, Floats, Floats]:
        """The matrix from well-scaled coefficients to `params`, those, and their covariance."""
        spread = np.array([*self.se.values()])
        coef = np.array([*self.params.values()]) / spread
        return np.diag(spread), coef, self.cov / spread / spread[:, None]

    def _predictor(self) -> Predictor:
        """A regression that states this has `effects`."""
        raise InputError(f"a {self.family} regression has no effects; compare its predictions")

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """As strict JSON, with limits at `level`."""
        ratios = self.ratios(level) if self.ratio_name else {}
        return strict(
            {
                "formula": self.design.formula,
                "family": self.family,
                "link": self.link,
                **super().to_dict(level),
                "interval": self.interval_method,
                "p_values": self.p_values,
                "cov_type": self.cov_type,
                "clusters": self.covariance.groups,
                "lags": self.covariance.lags if self.cov_type in SERIAL else None,
                "ratio": self.ratio_name,
                "ratios": {name: ratio._asdict() for name, ratio in ratios.items()},
                "loglik": self.loglik,
                "dropped": self.dropped,
                "dropped_rows": self.design.dropped.tolist(),
                "reading": self.design.echo,
                "notes": self.notes_at(level),
            }
        )

    def notes_at(self, level: float) -> tuple[str, ...]:
        """The notes, and one on any limit or p-value that could not be found."""
        limits, p_values = self.limits(level), self.p_values
        lost = [name for name in limits if np.isnan([*limits[name], p_values[name]]).any()]
        if not lost or self.interval_method == "wald":
            return self.notes
        reason = "the penalised likelihood could not be followed that far"
        text = f"A limit or p-value of {listed(lost)} is missing: {reason}."
        return (*self.notes, Note("missing-limit", text))

    def statistics(self) -> dict[str, float]:
        """The measures of fit that are printed under the coefficients, by label."""
        return {"log-likelihood": self.loglik}
