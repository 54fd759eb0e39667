"""The named sets of candidate families, with all that each name stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

CURE_PRIOR = 0.5
"""The prior probability that the flexible curve levels off, if some candidates let it."""


@dataclass(frozen=True)
class Preset:
    families: tuple[str, ...]
    cure_forms: tuple[str, ...] = ()
    """The families about which the flexible curve may also level off."""
    curve_priors: Mapping[str, float] = field(default_factory=dict)
    """What a family's prior weight is multiplied by, as a centre of the flexible curve."""
    over_threshold: tuple[str, ...] | None = None
    """The families that take their place for the excesses over a threshold."""
    terms: str | None = None
    """The field whose words results are printed in."""


_LIFE = ("weibull", "gamma", "lognormal", "loglogistic")
_EXCESSES = ("gpd", "weibull", "gamma")

PRESETS = {
    "life": Preset(_LIFE, over_threshold=_EXCESSES),
    "field": Preset((*_LIFE, *(f"{name}-cure" for name in _LIFE))),
    "ssd": Preset((*_LIFE, "loggumbel", "lognormal-mixture"), terms="ecotoxicology"),
    "survival": Preset(
        (*_LIFE, "exponential", "gompertz", "gengamma"),
        cure_forms=(*_LIFE, "exponential", "gompertz"),
        terms="health",
    ),
    # The GEV alone has a tail index, and its rivals share a light tail that few samples can
    # reject. After the criterion's penalty, this prior weighs as much as the three together.
    "extremes": Preset(
        ("gumbel", "gev", "lognormal", "gamma"),
        curve_priors={"gev": 10.0},
        over_threshold=_EXCESSES,
        terms="hydrology",
    ),
    "real": Preset(("normal", "logistic", "gumbel")),
    "discrete": Preset(("poisson", "negbinom")),
}
