"""Small random problems over every strategy, preset and kind of censoring."""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import estimand as es

PRESETS = ("life", "field", "ssd", "survival", "extremes", "real", "discrete", "weibull")
CENSORING = ("none", "right", "left", "interval", "late")
LIFETIMES = ("life", "field", "ssd", "survival", "weibull")
DRAWN = ("flexible", "average", "select")
STRATEGIES = (*DRAWN, "nonparametric")
FEW = {"draws": 199, "threads": 1}


class Problem(NamedTuple):
    table: dict
    """It has the columns lower and upper, and entry if some units entered late."""
    families: str

    @property
    def sample(self):
        return es.Sample.from_intervals(**self.table)

    def __repr__(self):
        return f"{self.families}: { ({name: it.tolist() for name, it in self.table.items()}) }"


def problem(families, censoring, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(12, 40)
    values = 10 * rng.gamma(rng.uniform(1.5, 5), size=n)
    limits = rng.choice(np.quantile(values, [0.3, 0.6, 0.9]), n)
    if families == "discrete":
        values, limits = np.ceil(values / 4), np.ceil(limits / 4)
    lower, upper, table = values.copy(), values.copy(), {}
    if censoring in ("right", "late"):
        lower, upper = np.minimum(values, limits), np.where(values > limits, np.inf, values)
    if censoring == "left":
        is_below = values < np.ceil(limits / 2)
        lower[is_below], upper[is_below] = -np.inf, np.ceil(limits / 2)[is_below]
    if censoring == "interval":
        lower, upper = np.floor(values * rng.uniform(0.6, 1, n)), np.ceil(values * 1.2)
    if censoring == "late":
        table["entry"] = np.floor(lower * rng.uniform(-1, 0.9, n)).clip(min=0)
    return Problem({"lower": lower, "upper": upper} | table, families)


def problems(families, censoring=CENSORING):
    return st.builds(problem, st.just(families), st.sampled_from(censoring), st.integers(0, 10**6))


def numbers(result):
    return [result.value, result.lower, result.upper]
