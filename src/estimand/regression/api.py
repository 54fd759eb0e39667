"""`regress`: one entry to every regression."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from estimand.core.errors import InputError, check_choice
from estimand.core.keywords import checks_keywords
from estimand.data.columns.source import Source
from estimand.data.design import Design
from estimand.data.model_frame import DATING, EXTRAS, MORTALITY, ROLES, build_design
from estimand.regression.families import LINKS, Family
from estimand.regression.glm.means import Options, fit_mean
from estimand.regression.result import Regression

_SYNONYMS = {"normal": "gaussian"} | dict.fromkeys(("negativebinomial", "negbin", "nb"), "negbinom")
_EITHER = ("gamma", "normal", "logistic")
"""These are censored models only where an option says how the values are censored."""
_CENSORING = (*(name for name in (*ROLES, *DATING) if name not in ("value", "count")), "spread")
_SOURCE = ("where", "rows", "sheet", "decimal", "encoding")
# Rows with a missing value are always left out, and counted.
DATA_OPTIONS = (*ROLES, *EXTRAS, *DATING, *MORTALITY, *_SOURCE, "skip_missing", "spread", "fixed")


@checks_keywords(passes_on=lambda: DATA_OPTIONS)
def regress(
    formula: str,
    data: Any,
    family: str = "gaussian",
    link: str | None = None,
    method: str = "ml",
    cov: str | None = None,
    weights: Any = None,
    offset: Any = None,
    cluster: Any = None,
    *,
    event: Any = None,
    censored: Any = None,
    trials: Any = None,
    exposure: Any = None,
    count: Any = None,
    lags: int | None = None,
    bread: str = "expected",
    dispersion: float | str | None = None,
    error_cov: Any = None,
    k: float | None = None,
    scale: str | None = None,
    **reading: Any,
) -> Any:
    """Fit a regression, with standard errors that hold when its variance is wrong.

    A formula is Python code and is run as such: never take one from a source you don't trust.
    `weights`, `offset`, `cluster`, `event`, `censored`, `trials`, `exposure` and `count` each
    take a column's name or an array with one item a row. Rows with a missing value are left out,
    and counted in the result.

    Args:
        formula: Such as "y ~ x + log(z) + group + x:group".
        data: A path, a mapping of columns, or a pandas or polars data frame.
        family: "gaussian", "binomial", "poisson", "negbinom" or "gamma"; or for lifetimes any
            continuous family, such as "weibull". With a censoring option, "gamma", "normal" and
            "logistic" are the censored models.
        link: By default identity, logit, log, log and inverse, for the first five families.
        method: "ml", "firth" for bias reduction, or "huber" to resist outliers.
        cov: "model", "HC0" to "HC3", "CR0", "CR0_G", "CR1", "newey_west" or
            "newey_west_adjusted"; with Firth's method also "logistf". The default is HC3; CR1 with
            `cluster`; and the model's for `error_cov`, and for Firth's method and lifetimes without
            weights, where "robust" asks for a sandwich.
        weights: Sampling weights or inverse variances; for proportions, the numbers of trials.
        offset: A term whose coefficient is 1.
        cluster: Labels of groups within which rows may depend on each other.
        event: For lifetimes, true for a failure.
        censored: For lifetimes, true for a unit still running.
        trials: For a binomial response that counts successes, out of how many.
        exposure: Under the log link, the time or size at risk. Its logarithm is an offset.
        count: How many units each row stands for. For lifetimes, a column with a name such as
            "count" is used unless this is "none".
        lags: For Newey-West errors, how far apart rows may depend on each other.
        bread: Whether a sandwich uses the "expected" or the "observed" information.
        dispersion: A known dispersion (for least squares, the variance), or "pearson" to
            estimate one for counts.
        error_cov: For generalised least squares, the errors' covariance up to a factor.
        k: Where Huber's loss turns from square to straight, in scales; 1.345 by default.
        scale: How Huber's scale is found: "mad" (the default) or "proposal2".
        **reading: The other options of `read_groups`, such as `where`, `sheet` and `entry`, but
            for groups and species. Where they name the response, the formula starts with "~".
            For lifetimes also `spread`, a formula such as "~ arm" for a shape that varies, and
            `fixed`, as in `fit`.

    Raises:
        InputError: The data, the formula or an option cannot be used.
        NoEstimateError: Columns are collinear, or the likelihood has no maximum.
    """
    reading |= {"weights": weights, "offset": offset, "cluster": cluster, "trials": trials}
    reading |= {"exposure": exposure, "event": event, "censored": censored, "count": count}
    options = Options(method, bread, dispersion, error_cov, k, scale)
    design, fit = planned(formula, data, family, link, reading, options)
    return fit(design, cov=cov, lags=lags)


def family_named(family: Any) -> str:
    name = str(family).lower()
    if name in ("logistic", "logit", "probit"):
        raise InputError(f'for {name} regression, choose the "binomial" family and its link')
    name = _SYNONYMS.get(re.sub("[-_ ]", "", name), name)
    return check_choice("family", name, LINKS if name in LINKS else (*LINKS, *_continuous()))


def _continuous() -> list[str]:
    from estimand.families.catalogue import FAMILIES

    return [name for name, family in FAMILIES.items() if not family.discrete]


def _censoring(reading: dict[str, Any]) -> list[str]:
    given = ((name, reading.get(name)) for name in _CENSORING)
    return [
        name for name, it in given if not (it is None or (isinstance(it, str) and it == "none"))
    ]


def planned(
    formula: str,
    data: Any,
    family: str,
    link: str | None,
    reading: dict[str, Any],
    options: Options,
) -> tuple[Design, Callable[..., Regression]]:
    """The design, and the function that fits it given `cov` and `lags`."""
    is_censored = str(family).lower() in _EITHER and bool(_censoring(reading))
    family = family.lower() if is_censored else family_named(family)
    if is_censored := is_censored or family not in LINKS:
        unused = {name: reading.get(name) for name in ("trials", "exposure")}
        unused |= {n: getattr(options, n) for n in ("dispersion", "error_cov", "k", "scale")}
        unused |= {
            "method": None if options.method == "ml" else options.method,
            "link": None if link == "log" else link,
        }
        if given := [name for name, value in unused.items() if value is not None]:
            raise InputError(f"the {family} family does not take the option {given[0]!r}")
        from estimand.likelihood.model import ParametricModel
        from estimand.regression.censored.result import fit_lifetimes

        model = ParametricModel.of(family, reading.get("fixed"))
        fit: Callable[..., Regression] = partial(fit_lifetimes, model=model)
    else:
        for name in _censoring(reading) + ["fixed"] * bool(reading.get("fixed")):
            raise InputError(
                f"{name} needs a lifetime family, such as weibull, lognormal or gamma; "
                "for censored values on the whole line, normal"
            )
        chosen = Family.named(family, link)
        if reading.get("exposure") is not None and chosen.link not in ("log", "cloglog"):
            raise InputError(f"an exposure needs the log or cloglog link, not {chosen.link}")
        fit = partial(fit_mean, family=chosen, options=options)
    source = Source(data, **{name: reading.get(name) for name in _SOURCE})
    kind = "proportion" if family == "binomial" else "mean"
    kind = "lifetime" if is_censored else kind
    return build_design(formula, source, reading, kind), fit
