"""The quantities that can be estimated, one file each. `target.py` says what a target states."""

from estimand.targets.functional import Functional
from estimand.targets.hazard import Hazard
from estimand.targets.losses import Layer, TailMean
from estimand.targets.mean import Mean
from estimand.targets.probability import Cdf, Probability, Survival
from estimand.targets.quantile import Quantile, QuantileLike
from estimand.targets.remaining import Remaining
from estimand.targets.restricted_mean import RestrictedMean
from estimand.targets.return_level import ReturnLevel
from estimand.targets.target import Target, check_target

__all__ = [
    "Cdf",
    "Functional",
    "Hazard",
    "Layer",
    "Mean",
    "Probability",
    "Quantile",
    "QuantileLike",
    "Remaining",
    "RestrictedMean",
    "ReturnLevel",
    "Survival",
    "TailMean",
    "Target",
    "check_target",
]
