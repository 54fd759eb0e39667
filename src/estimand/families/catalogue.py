"""The families by name."""

from estimand.families import (
    beta,
    gamma,
    gengamma,
    gev,
    gompertz,
    gpd,
    largest_extreme,
    logistic,
    logpearson3,
    mixture,
    negbinom,
    normal,
    poisson,
    smallest_extreme,
    spline,
    threshold,
)
from estimand.families.cure import with_cure

FAMILIES = {
    family.name: family
    for family in (
        smallest_extreme.EXPONENTIAL,
        smallest_extreme.WEIBULL,
        gamma.GAMMA,
        normal.LOGNORMAL,
        logistic.LOGLOGISTIC,
        largest_extreme.LOGGUMBEL,
        gompertz.GOMPERTZ,
        gengamma.GENGAMMA,
        spline.SPLINE,
        logpearson3.LOGPEARSON3,
        mixture.LOGNORMAL_MIXTURE,
        mixture.WEIBULL_MIXTURE,
        threshold.WEIBULL3,
        threshold.LOGNORMAL3,
        threshold.GAMMA3,
        gpd.GPD,
        beta.BETA,
        normal.NORMAL,
        logistic.LOGISTIC,
        largest_extreme.GUMBEL,
        gev.GEV,
        poisson.POISSON,
        negbinom.NEGBINOM,
    )
}
FAMILIES |= {f"{name}-cure": with_cure(base) for name, base in FAMILIES.items() if base.on_log}
