"""Empirical, Kaplan-Meier and Turnbull curves, with limits that hold in small samples."""

from estimand.fitting.nonparametric.curve import Curve
from estimand.fitting.nonparametric.estimator import Nonparametric

__all__ = ["Curve", "Nonparametric"]
