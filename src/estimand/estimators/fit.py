"""`fit`, for a family or for any `Model`."""

from collections.abc import Mapping
from typing import Any

from estimand.core.keywords import checks_keywords
from estimand.likelihood.fit import fit as fit_family


@checks_keywords
def fit(sample: Any, family: Any, fixed: Mapping[str, float] | None = None) -> Any:
    """Fit one family or model by maximum likelihood.

    Args:
        sample: A `Sample`, or plain values, which are taken as a complete sample.
        family: A family's name or a family from `scipy.stats`, which give a `Fit`; or an
            `es.Model` of your own, which gives a `ModelFit`.
        fixed: Parameters to keep at given values, such as `{"shape": 2}`.

    Raises:
        InputError: A row is impossible under the family.
        NoEstimateError: The likelihood has no maximum. The message names the limit it runs into.
    """
    if not hasattr(family, "log_densities"):  # a family need not load the toolbox
        return fit_family(sample, family, fixed)
    if family.family is not None and isinstance(fixed, Mapping | None):
        return fit_family(sample, family.family, {**family.fixed, **(fixed or {})})
    from estimand.estimators.mle.model_fit import fit_model

    return fit_model(sample, family, fixed)
