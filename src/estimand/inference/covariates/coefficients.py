"""The coefficients of a joint fit, with intervals that allow for the choice of family."""

import numpy as np

from estimand.core.result import Ratio
from estimand.data.formula import INTERCEPT
from estimand.data.sample import Floats
from estimand.inference.covariates.joint import JointFit
from estimand.likelihood.covariates.fit import CovariateFit, reported_sign
from estimand.likelihood.covariates.parameters import acts_on_hazard, acts_on_logs


def acts_on(joint: JointFit, strategy: str) -> str:
    """What the coefficients are of: "log value", "value" or "log hazard"."""
    if strategy == "flexible":
        return "log value" if joint.on_log else "value"
    return _meaning(joint.best)


def _meaning(fit: CovariateFit) -> str:
    if acts_on_hazard(fit.model):
        return "log hazard"
    return "log value" if acts_on_logs(fit.model) else "value"


def coefficients_of(joint: JointFit, strategy: str) -> dict[str, Ratio]:
    # Without an intercept, only differences between the coefficients are drawn.
    if not joint.layout.units.locations or INTERCEPT not in joint.design.names:
        return {}
    drawn = joint.flexible_draws().shifts if strategy == "flexible" else _of_families(joint)
    drawn = drawn @ joint.layout.location.to_original[:, 1:].T
    pairs = zip(joint.design.names, drawn.T, strict=True)
    return {name: Ratio.of(own, joint.options.level) for name, own in pairs if name != INTERCEPT}


def _of_families(joint: JointFit) -> Floats:
    """Weighted draws from the candidates whose coefficients mean what the best one's do."""
    drawn = []
    for member, (points, _) in zip(joint.plausible, joint.family_points, strict=True):
        fit = member.fitted
        assert isinstance(fit, CovariateFit)
        if _meaning(fit) == _meaning(joint.best):
            points = points[: max(round(member.weight * len(points)), 1)]
            unit = fit.slopes_of(fit.jets(points[:, : fit.size], 0))[:, :1] * reported_sign(
                fit.model
            )
            drawn.append(points[:, fit.size : fit.size + fit.units.locations] * unit)
    return np.vstack(drawn)
