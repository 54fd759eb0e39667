"""The risk of the estimators in a design, under the loss (estimate / sigma^2 - 1)^2."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.errors import InputError, check_choice, check_whole
from estimand.core.keywords import checks_keywords
from estimand.core.parallel import Progress, progress_from, seed_from, silent, thread_count
from estimand.core.result import ResultBase
from estimand.submodels.exact import selection_error
from estimand.submodels.inputs import Scenario, check_size
from estimand.submodels.rules import OPTIONS, PLAIN_METHODS, VarianceRule, check_options, rule_for
from estimand.submodels.sampling import estimator_for, integrate, offset_in, simulate
from estimand.submodels.selection import nearest_distance

MAX_REPLICATES = 10**9


@dataclass(frozen=True, repr=False)
class Risk(ResultBase):
    """How one estimator does. The bias and variance are those of estimate / sigma^2."""

    method: str
    computed: str
    """One of "exact", "quadrature" or "simulated"."""
    efficiency: float
    """UMVU's exact risk over this one, in percent."""
    risk: float
    bias: float
    variance: float
    efficiency_se: float = 0.0
    """The Monte Carlo standard error; zero if nothing was simulated."""
    risk_se: float = 0.0
    bias_se: float = 0.0


@dataclass(frozen=True, repr=False)
class Comparison(ResultBase):
    """Several estimators in one design."""

    n: int
    means: tuple[float, ...]
    true_mean: float
    sigma: float
    risks: dict[str, Risk]
    """By method: exact, or else by quadrature."""
    simulated: dict[str, Risk]
    """By method, all from the same draws. Empty unless replicates were asked for."""
    replicates: int | None
    seed: int | None

    _json_keys = ("n", "means", "true_mean", "sigma", "replicates", "seed")

    def _records(self) -> list[dict[str, Any]]:
        return [vars(row) for row in (*self.risks.values(), *self.simulated.values())]

    def to_dict(self) -> dict[str, Any]:
        beside = {method: row.to_dict() for method, row in self.simulated.items()}
        rows = [row.to_dict() | {"simulated": beside.get(m)} for m, row in self.risks.items()]
        return super().to_dict() | {"results": rows}


@checks_keywords(passes_on=lambda: OPTIONS)
def efficiency(
    n: int,
    means: ArrayLike,
    method: str,
    true_mean: float = 0.0,
    sigma: float = 1.0,
    **options: Any,
) -> float:
    """UMVU's risk over that of `method`, in percent. The arguments are those of `risk`."""
    return risk(n, means, method, true_mean, sigma, **options).efficiency


@checks_keywords(passes_on=lambda: OPTIONS)
def risk(
    n: int,
    means: ArrayLike,
    method: str,
    true_mean: float = 0.0,
    sigma: float = 1.0,
    **options: Any,
) -> Risk:
    """The risk, bias and efficiency of one estimator: exact if possible, else by quadrature.

    Args:
        n: The sample size.
        means: The candidate means.
        method: As in `variance`.
        true_mean: The true mean, which need not be a candidate.
        sigma: The true standard deviation.
        **options: `alpha`, `prior_weights`, `kappa`, `beta` and `loss`, as in `variance`.
    """
    design = Scenario.of(n, means, true_mean, sigma)
    return assess(design, rules_for(design, [method], options))[0][method]


@checks_keywords(passes_on=lambda: OPTIONS)
def compare(
    n: int,
    means: ArrayLike,
    methods: str | Sequence[str] = PLAIN_METHODS,
    true_mean: float = 0.0,
    sigma: float = 1.0,
    *,
    replicates: int | None = None,
    rng: Any = 0,
    threads: int | None = None,
    progress: bool | Progress = False,
    **options: Any,
) -> Comparison:
    """`risk` for several methods, and beside it a simulation if `replicates` is given.

    Args:
        n: The sample size.
        means: The candidate means.
        methods: As in `variance`; by default the eight that need no options.
        true_mean: The true mean, which need not be a candidate.
        sigma: The true standard deviation.
        replicates: How many samples to simulate. All methods get the same ones.
        rng: A seed or a NumPy Generator. A seed gives the same result on any number of threads.
        threads: By default one for each core.
        progress: True for a bar on standard error, or a function.
        **options: As in `risk`; each goes to the method that uses it.
    """
    design = Scenario.of(n, means, true_mean, sigma)
    rules = rules_for(design, methods, options)
    replicates, seed = check_replicates(replicates), seed_from(rng)
    with progress_from(progress) as show:
        found = assess(design, rules, replicates, seed, thread_count(threads), show)
    given = design.n, tuple(design.means.tolist()), design.true_mean, design.sigma
    return Comparison(*given, *found, replicates, seed if replicates else None)


@checks_keywords
def dense_limit(n: int, method: str = "pmre") -> Risk:
    """The exact risk of "pmle", "pmre" or "iter" in the limit where candidates fill the line.

    The selected mean is then the sample mean, and pMRE does worse than MRE, which ignores them.
    """
    n = check_size(n)
    check_choice("method", method, ("pmle", "pmre", "iter"))
    factor = rule_for("mre" if method == "iter" else method, n, 1, {}).factor
    return _scaled(method, n, factor, *selection_error(n, 0, 0))


def rules_for(design: Scenario, methods: str | Sequence[str], options: dict) -> list[VarianceRule]:
    names = list(methods) if np.iterable(methods) and not isinstance(methods, str) else [methods]
    if not names:
        raise InputError("give at least one method")
    if "tolerance" in options:
        raise InputError("a risk takes no tolerance: it is that of ITER's exact fixed point")
    options = check_options(names, options)
    return [rule_for(name, design.n, design.means.size, options) for name in dict.fromkeys(names)]


def check_replicates(replicates: int | None) -> int | None:
    return None if replicates is None else check_whole("replicates", replicates, 2, MAX_REPLICATES)


def assess(
    design: Scenario,
    rules: Sequence[VarianceRule],
    replicates: int | None = None,
    seed: int = 0,
    threads: int = 1,
    progress: Progress = silent,
) -> tuple[dict[str, Risk], dict[str, Risk]]:
    """The risks by method, and those that were simulated."""
    n, estimator = design.n, cache(lambda rule: estimator_for(rule, design))
    risks = {
        rule.method: _exact(rule, design)
        or _risk(rule.method, "quadrature", n, *integrate(estimator(rule), n))
        for rule in rules
    }
    if not replicates:
        return risks, {}
    simulated = {}
    runs = simulate(list(map(estimator, rules)), n, replicates, seed, threads, progress)
    for rule, run in zip(rules, runs, strict=True):
        if not math.isfinite(run["risk_se"]):
            raise InputError(f"the risk of {rule.method!r} is too large to simulate in this design")
        # With the plain mean square, so that variance and squared bias add up to the mean loss.
        row = _risk(
            rule.method, "simulated", n, run["bias"], run["variance"] * (1 - 1 / replicates)
        )
        error = row.efficiency * (run["risk_se"] / row.risk)
        simulated[rule.method] = replace(
            row, efficiency_se=error, risk_se=run["risk_se"], bias_se=run["bias_se"]
        )
    return risks, simulated


def _exact(rule: VarianceRule, design: Scenario) -> Risk | None:
    n = design.n
    if rule.method == "umvu":  # the baseline, free of rounding
        return _risk(rule.method, "exact", n, 0.0, 2 / (n - 1))
    if rule.strategy == "ignore":
        return _scaled(rule.method, n, rule.factor, *selection_error(n, 0, 0))
    places = design.places if rule.prior is None else design.places[rule.prior[design.order] > 0]
    if places.size > 1 and rule.method not in ("pmle", "pmre"):
        return None
    distance = nearest_distance(places)
    bias, variance = selection_error(n, distance.mean, distance.variance)
    return _scaled(rule.method, n, rule.factor, bias + offset_in(rule, design), variance)


def _scaled(method: str, n: int, factor: float, bias: float, variance: float) -> Risk:
    """The exact risk of `factor` times an estimator with this bias and variance."""
    return _risk(method, "exact", n, factor * bias + (factor - 1), factor**2 * variance)


def _risk(method: str, computed: str, n: int, bias: float, variance: float) -> Risk:
    total = variance + bias * bias
    if not math.isfinite(total):
        raise InputError(f"the risk of {method!r} is too large to represent in this design")
    return Risk(method, computed, 100 * (2 / (n - 1) / total), total, bias, variance)
