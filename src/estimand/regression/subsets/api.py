"""`regress_average`: one estimate from many formulas, with limits that allow for the choice."""

from typing import Any, cast

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.errors import InputError, NoEstimateError, check_choice
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.data.basis import blocks, gram
from estimand.data.sample import Flags
from estimand.data.wording import listed
from estimand.numerics.weights import CRITERIA, penalty, weights_from
from estimand.regression.api import DATA_OPTIONS, family_named, planned
from estimand.regression.families import SCALED
from estimand.regression.glm.means import Options
from estimand.regression.glm.result import MeanRegression
from estimand.regression.result import Regression
from estimand.regression.subsets.fits import centre_of, fit_subsets, most_models
from estimand.regression.subsets.result import AveragedRegression, Candidates
from estimand.regression.terms import candidate_terms

_OPTIONS = (*DATA_OPTIONS, "cov", "lags", "bread", "method")


@checks_keywords(passes_on=lambda: _OPTIONS)
def regress_average(
    formula: str,
    data: Any,
    family: str = "gaussian",
    link: str | None = None,
    *,
    models: Any = None,
    keep: Any = None,
    criterion: str = "aicc",
    **options: Any,
) -> AveragedRegression:
    """Average regressions on subsets of a formula's terms, all fitted to the same rows.

    The estimates are the average's. The limits are those of the wide model, which has every term,
    because limits from the selected model or from averaged standard errors miss too often.
    For lifetimes they are widened to allow for few failures.

    A formula is Python code and is run as such: never take one from a source you don't trust.

    Args:
        formula: The wide model, such as "y ~ x + z + group + x:group".
        data: A path, a mapping of columns, or a pandas or polars data frame.
        family: Any that `regress` takes.
        link: As for `regress`.
        models: The models to average, such as ["1", "x", "x + z"]. By default, every subset of
            the terms in which an interaction comes with its main effects. A factor is one term.
        keep: A term, or a list of terms, that every model has. The intercept always stays.
        criterion: What the weights come from: "aicc", "aic" or "bic".
        **options: As for `regress`: those that say how the data are read, with `weights`,
            `offset`, `trials` and `exposure`; and `cov`, `cluster`, `lags` and `bread`.

    Raises:
        InputError: The data, the formula or an option cannot be used, or the models are too many:
            at most 1,048,576 for least squares and 65,536 otherwise, and fewer for huge tables.
        NoEstimateError: The wide model or a candidate has no estimate.
    """
    check_choice("criterion", criterion, CRITERIA)
    if options.pop("method", "ml") != "ml":
        raise InputError('averaging weighs likelihoods, so it takes only method="ml" (--method ml)')
    bread = Options(bread=options.get("bread", "expected"))
    design, fit = planned(formula, data, family, link, options, bread)
    is_linear = design.extras.keys().isdisjoint(("event", "upper", "entry"))
    is_linear = is_linear and family_named(family) == "gaussian" and link in (None, "identity")
    terms = candidate_terms(design, models, keep, most_models(design, is_linear))
    wide = fit(design, cov=options.get("cov"), lags=options.get("lags"))
    if not isinstance(wide, MeanRegression) and (
        wide.ratio_name != "time ratio" or list(wide.params)[len(design.names) :] != ["log(scale)"]
    ):
        raise InputError(
            "for censored values, averaging takes weibull, lognormal, loglogistic or loggumbel, "
            "with one scale to estimate"
        )
    if isinstance(wide, MeanRegression) and wide.family in ("gaussian", "gamma"):
        size = np.abs(design.response).max() if wide.family == "gaussian" else 1.0
        if wide.sigma <= 1e-15 * size * design.extras.get("weights", np.ones(1)).max() ** 0.5:
            raise NoEstimateError("the formula fits exactly, so models have no finite weights")
    with np.errstate(all="ignore"):
        return _average(wide, terms, criterion)


def _average(wide: Regression, terms: Flags, criterion: str) -> AveragedRegression:
    design, width = wide.design, len(wide.params)
    included = np.ones((len(terms), width), bool)  # a lifetime's scale is in every model
    for term, has in zip(design.terms, terms.T, strict=True):
        included[:, term.columns] = has[:, None]
    k = included.sum(axis=1) + (wide.family in SCALED)
    penalties, worth = _penalties(wide, k, criterion), _worth(wide)
    centre = centre_of(design)
    to_origin = np.eye(width)
    to_origin[0, : centre.size] -= centre

    loglik, (coef, se) = np.empty(len(included)), np.zeros((2, *included.shape))
    parts = []
    for models, places, loglik[models], estimates, cov in fit_subsets(wide, included, centre):
        coef[models[:, None], places] = estimates
        cov /= worth
        variances = np.einsum("mii->mi", cov).copy()
        if centre.any():
            row = to_origin[0, places]
            variances[:, 0] = np.einsum("mi,mij,mj->m", row, cov, row)
        se[models[:, None], places] = np.sqrt(variances)
        if np.isfinite(scores := worth * loglik[models] - penalties[models] / 2).any():
            # The covariances are too many to keep, so each batch is averaged as it comes.
            cells = (places[:, :, None] * width + places[:, None]).ravel()
            cov *= weights_from(scores)[:, None, None]
            parts.append((models, np.bincount(cells, cov.ravel(), width**2).reshape(width, width)))

    values = penalties - 2 * worth * loglik
    weights = weights_from(-values / 2)
    mean = weights @ coef
    between = sum(gram(coef[block] - mean, weights[block]) for block in blocks(coef))
    cov = sum((weights[models].sum() * part for models, part in parts), np.asarray(between))
    levels = coef[:, 0].copy()
    coef[:, 0] = coef @ to_origin[0]
    candidates = Candidates(wide, terms, included, k, loglik, values, weights, coef, se)
    estimates, origin_cov = to_origin @ mean, to_origin @ cov @ to_origin.T
    for_limits = wide if isinstance(wide, MeanRegression) else cast(Any, wide).widened()
    return AveragedRegression.of(
        wide.params,
        estimates,
        (origin_cov + origin_cov.T) / 2,
        method=f"{wide.method}, averaged",
        n=wide.n,
        df=for_limits.df,
        notes=(*for_limits.notes, *_notes(for_limits, terms, estimates, penalties)),
        wide=wide,
        criterion=criterion,
        candidates=candidates,
        _for_limits=for_limits,
        _centre=centre,
        _levels=levels,
        _centred=mean,
        _centred_cov=cov,
    )


def _worth(wide: Regression) -> float:
    """The factor on a log-likelihood with sampling weights that leaves it their effective size.

    A family with a dispersion needs none, and the weights of proportions are their trials.
    """
    design = wide.design
    if (weights := design.extras.get("weights")) is None:
        return 1.0
    if not isinstance(wide, MeanRegression):
        weights = weights / weights.mean()
    elif wide.family in ("gaussian", "gamma") or (
        "trials" not in design.extras and (design.response != np.rint(design.response)).any()
    ):
        return 1.0
    return float(weights.sum() / (weights @ weights))


def _penalties(wide: Regression, k: Any, criterion: str) -> Floats:
    size = wide.design.rows.size
    penalties = np.array([penalty(criterion, count, size) for count in range(k.max() + 1)])[k]
    if np.isinf(penalties).all():
        raise InputError(f'{size} rows are too few for the AICc of any model; try criterion="aic"')
    return penalties


def _notes(wide: Regression, terms: Flags, estimates: Floats, penalties: Floats) -> list[str]:
    texts = {}
    if count := np.count_nonzero(np.isinf(penalties)):
        texts["too-many-parameters"] = (
            f"{count:,} of the models {'has' if count == 1 else 'have'} too many parameters for "
            "AICc on so few rows, and so no weight."
        )
    if not terms[:, [len(term.factors) > 1 for term in wide.design.terms]].all():
        texts["interaction"] = (
            "With an interaction, a main effect is that where its partner is 0 or at its reference "
            "level, and so is its average. Centre the partner, or compare effects or predictions."
        )
    if wide.covariance.groups or wide.covariance.lags:
        texts["independent-weights"] = (
            "The weights take the rows as independent; only the limits do not."
        )
    limits = zip(wide.limits().items(), estimates, strict=True)
    if outside := [name for (name, (low, high)), value in limits if not low <= value <= high]:
        texts["outside-limits"] = (
            f"The average of {listed(outside)} lies outside the wide model's 95% limits, so it "
            "rests on leaving terms out."
        )
    return [Note(*item) for item in texts.items()]
