"""Name the quantity, not the model: estimates whose intervals allow for the choice of model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from estimand.errors import EstimandError, InputError, NoEstimateError

if TYPE_CHECKING:
    from estimand.data.reading import read_groups, read_sample
    from estimand.data.sample import Sample
    from estimand.fitting.batch import Batch, fit_many
    from estimand.fitting.fit import Fit, fit
    from estimand.fitting.targets import Cdf, Mean, Quantile, RestrictedMean, ReturnLevel, Survival
    from estimand.selection.candidates import Candidate
    from estimand.selection.comparison import Comparison, compare
    from estimand.selection.contrast import Contrast, contrast
    from estimand.selection.estimate import estimate, p_value
    from estimand.selection.groups import GroupEstimates, estimate_groups
    from estimand.selection.results import Estimate

__version__ = "0.1.0"

__all__ = [
    "Batch", "Candidate", "Cdf", "Comparison", "Contrast", "EstimandError", "Estimate", "Fit",
    "GroupEstimates", "InputError", "Mean", "NoEstimateError", "Quantile", "RestrictedMean",
    "ReturnLevel", "Sample", "Survival", "compare", "contrast", "estimate", "estimate_groups",
    "fit", "fit_many", "p_value", "read_groups", "read_sample",
]  # fmt: skip

# Loaded on first use, so that `import estimand` and `estimand --help` do not wait for Numba.
_MODULES = {
    "data.reading": ("read_groups", "read_sample"),
    "data.sample": ("Sample",),
    "fitting.batch": ("Batch", "fit_many"),
    "fitting.fit": ("Fit", "fit"),
    "fitting.targets": ("Cdf", "Mean", "Quantile", "RestrictedMean", "ReturnLevel", "Survival"),
    "selection.candidates": ("Candidate",),
    "selection.comparison": ("Comparison", "compare"),
    "selection.contrast": ("Contrast", "contrast"),
    "selection.estimate": ("estimate", "p_value"),
    "selection.groups": ("GroupEstimates", "estimate_groups"),
    "selection.results": ("Estimate",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"estimand.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'estimand' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
