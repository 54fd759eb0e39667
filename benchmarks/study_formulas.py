"""The coverage study's cells with a formula, which is right in some and wrong in most.

Each asks for survival under two conditions at three times, and for the three differences.
"""

from functools import partial

import designs
import numpy as np
from scipy import stats
from study_cell import CANDIDATE, OTHER, TUNING, WALD, Cell, Scenario

import estimand as es

_GRID = np.geomspace(1e-5, 1e5, 4000)


def scenario(generate, conditions, times, survival, **fixed):
    """`survival` has a row for each condition. The formula is linear in every covariate."""
    conditions = np.array(conditions, float)
    at = {f"x{column}": list(values) for column, values in enumerate(conditions.T)}
    formula = "~ " + " + ".join(at)

    def answer(table, **options):
        targets = [es.Survival(float(time)) for time in times]
        found = es.estimate(table, targets, formula=formula, at=at, **fixed, **options)
        first, second = ([it for it in found if it.at == row] for row in _rows(at))
        return [*first, *second, *map(es.contrast, second, first)]

    rows = {"first": survival[0], "second": survival[1], "difference": survival[1] - survival[0]}
    truths = {
        f"{name} at {time:.3g}": float(value)
        for name, row in rows.items()
        for time, value in zip(times, row, strict=True)
    }
    return Scenario(generate, answer, truths, (WALD,))


def _rows(at):
    return [dict(zip(at, values, strict=True)) for values in zip(*at.values(), strict=True)]


def _columns(covariates):
    return {f"x{column}": values for column, values in enumerate(covariates.T)}


def followed(lives, ends, rng):
    return {"time": np.minimum(lives, ends), "failed": lives <= ends}


def rounded_up(lives, ends, rng, step=0.25):
    return followed(np.ceil(lives / step) * step, np.floor(ends / step) * step, rng)


def inspected(lives, ends, rng):
    """Each unit is seen four times, evenly spaced up to its own end."""
    step = ends / 4
    lower = np.minimum(np.floor(lives / step), 4) * step
    return {"lower": lower, "upper": np.where(lives <= ends, lower + step, np.inf)}


def simulated(survival, covariates, ends, conditions, times, observe=followed, entry=0.0):
    """`survival(t, x)` is the truth. Units enter up to `entry`, and leave between the `ends`."""

    def generate(rng):
        x = covariates(rng)
        entries = rng.uniform(0, entry, len(x)) * (rng.random(len(x)) < 0.7)
        levels = rng.random(len(x)) * survival(np.maximum(entries, _GRID[0])[:, None], x)[:, 0]
        pairs = zip(levels, survival(_GRID[None], x), strict=True)
        lives = np.exp([np.interp(-u, -curve, np.log(_GRID), right=99.0) for u, curve in pairs])
        table = observe(lives, rng.uniform(*ends, len(x)), rng) | _columns(x)
        return table | ({"entry": entries} if entry else {})

    truth = survival(np.array(times, float)[None], np.array(conditions, float))
    return scenario(generate, conditions, times, truth)


def accelerated(errors, units):
    """Three stresses, stopped at 70. The times are the 1%, 10% and 50% lives at a lower one."""
    return simulated(
        lambda t, x: errors.sf(t / np.exp(6 - 1.1 * x)),
        lambda rng: np.repeat([1.0, 1.6, 2.2], units // 3)[:, None],
        (70, 70),
        [[0.4], [0.7]],
        np.exp(6 - 1.1 * 0.4) * errors.ppf([0.01, 0.1, 0.5]),
    )


def resampled_trial(name, time, event, arm, keep=None, idle=0):
    """The truth is each arm's Kaplan-Meier curve. `idle` more covariates have no effect."""
    table = designs.table("survival", name).query(f"{time} > 0 and ({keep or f'{time} > 0'})")
    failed, arms = (table.eval(it).to_numpy(bool) for it in (event, arm))
    times = table[time].to_numpy(float) * np.random.default_rng(0).lognormal(0, 1e-3, len(table))
    latest = min(np.quantile(times[arms == it], 0.8) for it in (False, True))
    asked = [*np.quantile(times[failed], [0.2, 0.55]), latest]

    def generate(rng):
        rows = rng.integers(times.size, size=min(times.size, 600))
        x = np.column_stack((arms[rows], rng.standard_normal((rows.size, idle))))
        untied = times[rows] * rng.lognormal(0, 1e-4, rows.size)
        return {"time": untied, "failed": failed[rows]} | _columns(x)

    curves = [
        stats.ecdf(stats.CensoredData.right_censored(times[own], ~failed[own])).sf.evaluate(asked)
        for own in (~arms, arms)
    ]
    return scenario(generate, _two_arms(idle), asked, np.array(curves))


def real_population(package, name, value, covariate, conditions, units=300):
    """The truth is the share among those members who have that very value of the covariate."""
    table = designs.table(package, name).dropna(subset=[value, covariate]).query(f"{value} > 0")
    values = table[value].to_numpy(float) * np.random.default_rng(0).lognormal(0, 0.02, len(table))
    x, asked = table[covariate].to_numpy(float), np.quantile(values, [0.25, 0.5, 0.75])

    def generate(rng):
        rows = rng.integers(values.size, size=units)
        ends = np.quantile(values, rng.uniform(0.3, 1, units))
        return followed(values[rows], ends, rng) | _columns(x[rows, None])

    truth = [(values[x == it, None] > asked).mean(axis=0) for it in conditions]
    return scenario(generate, np.reshape(conditions, (2, 1)), asked, np.array(truth))


def _two_arms(idle=0):
    return np.pad([[0.0], [1.0]], ((0, 0), (0, idle)))


def two_arms(survival, units, ends, times, idle=0):
    def covariates(rng):
        return np.column_stack((np.arange(units) % 2, rng.standard_normal((units, idle))))

    return simulated(lambda t, x: survival(t, x[:, :1]), covariates, ends, _two_arms(idle), times)


def numeric(survival, units, ends, times, idle=0, at=(-1.5, 1.5), **options):
    """Of some standard normal covariates, only the first acts."""
    return simulated(
        lambda t, x: survival(t, x[:, :1]),
        lambda rng: rng.standard_normal((units, 1 + idle)),
        ends,
        np.pad(np.reshape(at, (2, 1)), ((0, 0), (0, idle))),
        times,
        **options,
    )


def weibull_shift(t, x):
    return np.exp(-((t / np.exp(0.4 * x)) ** 1.3))


def lognormal_shift(t, x):
    return stats.norm.sf(np.log(t) - 0.5 * x)


def loglogistic_shift(t, x):
    return stats.fisk.sf(t / np.exp(0.5 * x), 2)


def humps_shift(t, x):
    y = np.log(t) - 0.4 * x
    return 0.35 * stats.norm.sf(y, -1, 0.25) + 0.65 * stats.norm.sf(y, 0.8, 0.3)


def plateau(t, x, log_ratio=0.5):
    return np.exp(0.9 * np.expm1(-t / 1.5) * np.exp(log_ratio * x))


def bathtub(t, x):
    return np.exp(-(0.25 * t**0.4 + (t / 4) ** 5) * np.exp(0.5 * x))


def delayed(t, x):
    return np.exp(-t + x * np.maximum(t - 0.5, 0) / 2)


def crossing(t, x):
    return np.exp(-(t ** (1.3 - 0.6 * x)))


def quadratic(t, x):
    return stats.norm.sf(np.log(t) - 0.5 * x - 0.3 * x**2)


def gompertz_hazard(t, x):
    return np.exp(-0.1 * np.expm1(np.minimum(0.8 * t, 50)) * np.exp(0.6 * x))


def widening(t, x):
    return stats.norm.sf((np.log(t) - 0.4 * x) / np.exp(0.25 * x))


def saturating(t, x):
    return np.exp(-((t / np.exp(0.8 * np.tanh(x))) ** 1.5))


def cured_share(t, x):
    return 1 - stats.logistic.cdf(0.3 - 0.7 * x) * stats.gamma.cdf(t, 2, scale=0.6)


def fading(t, x):
    """The log hazard ratio is 0.6 x up to time 0.5, and nothing after it."""
    return np.exp(-np.minimum(t, 0.5) * np.exp(0.6 * x) - np.maximum(t - 0.5, 0))


_COLON = "colon", "time", "status == 1", "rx != 'Obs'", "etype == 1 and rx != 'Lev'"
_ARM_PLATEAU = partial(plateau, log_ratio=np.log(0.65))
_SHIFT = partial(numeric, loglogistic_shift, 200, (2, 6), [0.5, 1, 2])
_SCENARIOS = {
    CANDIDATE: {
        ("Weibull shift", "two arms"): partial(two_arms, weibull_shift, 400, (2, 4), [0.2, 0.8, 2]),
        ("lognormal shift", "five covariates"): partial(
            numeric, lognormal_shift, 150, (0.5, 6), [0.4, 1, 3], idle=4
        ),
        ("Weibull shift", "accelerated, 27"): partial(accelerated, stats.weibull_min(1.7), 27),
        ("lognormal shift", "accelerated, 90"): partial(accelerated, stats.lognorm(0.7), 90),
        ("loglogistic shift", "rounded"): partial(_SHIFT, observe=rounded_up),
        ("loglogistic shift", "inspected"): partial(_SHIFT, observe=inspected),
        ("loglogistic shift", "late entry"): partial(_SHIFT, entry=1.0),
        ("Weibull shift", "5,000 rows"): partial(
            numeric, weibull_shift, 5000, (2, 4), [0.2, 0.8, 2], idle=1
        ),
    },
    TUNING: {
        ("plateau", "two arms"): partial(two_arms, _ARM_PLATEAU, 600, (5, 8), [0.3, 1.5, 5]),
        ("delayed effect", "two arms"): partial(two_arms, delayed, 400, (2, 4), [0.2, 0.5, 2]),
        ("crossing curves", "two arms"): partial(two_arms, crossing, 400, (1, 4), [0.2, 1, 2.5]),
        ("colon", "two arms"): partial(resampled_trial, *_COLON),
        ("myeloid", "two arms"): partial(
            resampled_trial, "myeloid", "futime", "death == 1", "trt == 'B'"
        ),
        ("veteran", "two arms"): partial(
            resampled_trial, "veteran", "time", "status == 1", "trt == 2"
        ),
        ("colon", "arms and two covariates"): partial(resampled_trial, *_COLON, idle=2),
        ("delayed effect", "arms and a covariate"): partial(
            two_arms, delayed, 400, (2, 4), [0.2, 0.5, 2], idle=1
        ),
        ("two humps, shifted", "numeric"): partial(
            numeric, humps_shift, 300, (2, 8), [0.5, 1.2, 3]
        ),
        ("plateau", "numeric"): partial(numeric, plateau, 400, (5, 8), [0.3, 1.5, 5]),
        ("bathtub", "numeric"): partial(numeric, bathtub, 400, (3, 8), [0.3, 2, 4]),
        ("Weibull shift", "900 rows"): partial(
            numeric, weibull_shift, 900, (1.5, 1.5), [0.05, 0.5, 1.4], idle=4
        ),
        ("plateau", "1,000 rows"): partial(numeric, plateau, 1000, (5, 8), [0.3, 1.5, 5]),
        ("bathtub", "600 rows"): partial(numeric, bathtub, 600, (3, 8), [0.3, 2, 4]),
        ("quadratic effect", "numeric"): partial(
            numeric, quadratic, 300, (1, 9), [0.6, 1.5, 4], at=(0, 1.5)
        ),
        ("wages by experience", "numeric"): partial(
            real_population, "AER", "CPS1988", "wage", "experience", (4, 20)
        ),
    },
    OTHER: {
        ("Gompertz hazard", "numeric"): partial(numeric, gompertz_hazard, 300, (2, 6), [1, 2, 3]),
        ("widening spread", "numeric"): partial(numeric, widening, 300, (1, 8), [0.4, 1, 2.5]),
        ("saturating effect", "numeric"): partial(numeric, saturating, 250, (1, 5), [0.4, 1, 2]),
        ("cured share", "three covariates"): partial(
            numeric, cured_share, 400, (4, 8), [0.6, 1.5, 4], idle=2
        ),
        ("fading effect", "numeric"): partial(numeric, fading, 400, (2, 4), [0.2, 0.6, 1.8]),
        ("plateau", "5,000 rows"): partial(numeric, plateau, 5000, (5, 8), [0.3, 1.5, 5]),
        ("fading effect", "twenty covariates"): partial(
            numeric, fading, 800, (2, 4), [0.2, 0.6, 1.8], idle=19
        ),
        ("gbsg", "arms and a covariate"): partial(
            resampled_trial, "gbsg", "rfstime", "status == 1", "hormon == 1", idle=1
        ),
        ("nwtco", "arms and a covariate"): partial(
            resampled_trial, "nwtco", "edrel", "rel == 1", "stage > 2", idle=1
        ),
        ("earnings by age", "numeric"): partial(
            real_population, "AER", "CPSSW9204", "earnings", "age", (26, 33)
        ),
    },
}
CELLS = [
    Cell("formula", kind, truth, design, make)
    for kind, own in _SCENARIOS.items()
    for (truth, design), make in own.items()
]
