"""The coverage study's cells with one plain sample, under each preset."""

from functools import partial

import designs
from designs import DISCRETE, EXTREMES, HEAVY, LIFE, REAL, SSD, SURVIVAL, Cured
from scipy import stats
from study_cell import AVERAGE, CANDIDATE, FREE, OTHER, TUNING, WALD, Cell, Scenario

import estimand as es

TRUTHS = {
    CANDIDATE: LIFE,
    OTHER: designs.HELD_OUT | designs.LIFETIMES,
    TUNING: {"faithful waiting": designs.RealData("datasets", "faithful", "waiting")},
}


def one_sample(truth, observe, units, targets, rivals=(WALD, FREE), **fixed):
    """`targets` may be a function of the truth. `fixed` has options of `es.estimate`."""
    targets = targets(truth) if callable(targets) else targets

    def answer(sample, **options):
        return es.estimate(sample, targets, **fixed, **options)

    truths = {str(target): designs.true_value(truth, target) for target in targets}
    return Scenario(partial(observe, truth, units), answer, truths, rivals)


def usual_targets(shares, truth):
    """Quantiles, the mean, and the share below the second of those quantiles."""
    return [*map(es.Quantile, shares), es.Mean(), es.Cdf(float(truth.ppf(shares[1])))]


_DESIGNS = [
    ("complete", designs.complete, 10, [0.05, 0.1, 0.5, 0.9, 0.95]),
    ("complete", designs.complete, 28, [0.01, 0.05, 0.5, 0.95, 0.99]),
    ("complete", designs.complete, 100, [0.005, 0.02, 0.1, 0.9, 0.98, 0.995]),
    ("complete", designs.complete, 1000, [0.003, 0.05, 0.5, 0.95, 0.997]),
    ("non-detects", designs.three_limits, 40, [0.05, 0.5, 0.95]),
    ("non-detects", designs.three_limits, 300, [0.05, 0.5, 0.95, 0.99]),
    ("random censoring", designs.randomly_censored, 70, [0.05, 0.25, 0.5, 0.9]),
    ("stopped at 20%", partial(designs.stopped, share=0.2), 200, [0.01, 0.1, 0.5]),
    ("eight bins", designs.binned, 200, [0.1, 0.5, 0.9]),
    ("late entry", designs.late_entry, 100, [0.05, 0.25, 0.5, 0.97]),
    ("rounded", designs.complete, 100, [0.02, 0.1, 0.5, 0.98]),
    ("own visits", designs.own_visits, 100, [0.1, 0.5, 0.8]),
    ("current status", designs.seen_once, 300, [0.2, 0.5, 0.8]),
    ("historical record", designs.historical, 50, [0.5, 0.9, 0.98, 0.995]),
]


def _plain(truth, name, observe, units, shares):
    truth = designs.Recorded(truth) if name == "rounded" else truth
    # Turnbull's limits stand in for the beta product where rows overlap, and are slow.
    overlaps = observe in (designs.own_visits, designs.seen_once)
    rivals = (WALD,) if overlaps and isinstance(truth, designs.RealData) else (WALD, FREE)
    return one_sample(truth, observe, units, partial(usual_targets, shares), rivals)


CELLS = [
    Cell("plain", kind, name, f"{design[0]}, {design[2]:,}", partial(_plain, truth, *design))
    for design in _DESIGNS
    for kind, truths in TRUTHS.items()
    for name, truth in truths.items()
]


def _some(truths, *names):
    return {name: truths[name] for name in names}


_GEV = {f"gev, shape {it:g}": stats.genextreme(-it, 100, 25) for it in (-0.2, 0, 0.2, 0.4)}
_LEVELLING = {f"{it}-cure": Cured(SURVIVAL[it], 0.35) for it in ("weibull", "lognormal")}
_WEAK = {
    "weibull-cure": Cured(stats.weibull_min(1.5, scale=2), 0.87),
    "lognormal-cure": Cured(stats.lognorm(0.9, scale=1.5), 0.87),
}
_HC5, _LEVELS = [es.Quantile(0.05)], [es.ReturnLevel(100), es.ReturnLevel(1000)]
_B10, _ENDS = [es.Quantile(0.1)], _some(LIFE, "weibull", "loglogistic")
_TRIAL = [es.Quantile(0.5), es.Survival(15), es.RestrictedMean(30)]
_FLEET = [es.Quantile(0.05), es.Quantile(0.1), es.Survival(30)]
_OBSERVED = {
    "complete": designs.complete,
    "non-detects": designs.nondetects,
    "random censoring": designs.randomly_censored,
    "stopped at 3": partial(designs.stopped, at=3),
    "stopped at 8": partial(designs.stopped, at=8),
    "stopped at the 8th failure": partial(designs.type_two, failures=8),
    "15 failures": designs.fleet,
    "five inspections": designs.inspected,
    "doubly censored": designs.doubly_censored,
    "truncated at 30%": designs.over_deductible,
    "late entry": designs.late_entry,
    "ages to 8": partial(designs.every_age, oldest=8),
}
_WITH_AVERAGE = [
    ("life", "complete", 10, _HC5, LIFE),
    ("life", "random censoring", 30, [es.Quantile(0.9)], LIFE),
    ("life", "stopped at the 8th failure", 20, _B10, _ENDS),
    ("life", "15 failures", 5000, [es.Quantile(0.01)], _ENDS),
    ("life", "five inspections", 40, _B10, _ENDS),
    ("life", "doubly censored", 40, [*_B10, es.Quantile(0.5)], _ENDS),
    ("life", "truncated at 30%", 60, [es.Quantile(0.95)], _ENDS),
    ("life", "late entry", 40, _B10, _ENDS),
    ("life", "random censoring", 60, [es.RestrictedMean(12)], _ENDS),
    ("real", "complete", 20, [*_HC5, es.Mean()], REAL),
    ("discrete", "complete", 30, [es.Quantile(0.95), es.Mean()], DISCRETE),
    ("extremes", "complete", 40, _LEVELS[:1], EXTREMES),
    *(("ssd", "complete", units, _HC5, SSD) for units in (8, 28)),
    *(("ssd", "non-detects", it, _HC5, _some(SSD, "weibull", "gamma")) for it in (8, 28)),
    ("survival", "random censoring", 30, [es.RestrictedMean(40)],
     _some(SURVIVAL, "weibull", "loglogistic")),
]  # fmt: skip
_WITHOUT = [
    *(("life", "complete", units, [es.Mean()], HEAVY) for units in (20, 400)),
    *(("extremes", "complete", units, _LEVELS, _GEV) for units in (30, 200)),
    *(("survival", f"stopped at {end}", 300, _TRIAL, SURVIVAL | _LEVELLING) for end in (3, 8)),
    ("field", "ages to 8", 2000, _FLEET, _WEAK),
]
CELLS += [
    Cell(
        f"preset {preset}", CANDIDATE, name, f"{design}, {units:,}",
        partial(one_sample, truth, _OBSERVED[design], units, targets, rivals, families=preset),
    )
    for rows, rivals in ((_WITH_AVERAGE, (WALD, FREE, AVERAGE)), (_WITHOUT, (WALD, FREE)))
    for preset, design, units, targets, truths in rows
    for name, truth in truths.items()
]  # fmt: skip
