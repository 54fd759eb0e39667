"""One distribution, whether it came from scipy.stats or from a plain log-density."""

import math
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln

from estimand.core.arrays import Floats
from estimand.core.calls import blaming, quietly
from estimand.core.errors import InputError, NoEstimateError
from estimand.numerics.density_modes import Mode, find_modes
from estimand.numerics.quadrature import Axis, integrate, subdivided
from estimand.risk.models.spaces import Space

MOST_OUTCOMES = 2_000_000
ALWAYS_WHOLE = 20_000
_NEGLIGIBLE, _UNDERFLOW = 100.0, 700.0


class Law:
    """A distribution of one number, stated by its log-density on a space."""

    _hints: ArrayLike = ()
    coarse = False
    """Whether the log-density is so costly, and so peaked, that its scan should be sparse."""
    depth = 230.0
    """The fall in log-density at which quadrature leaves a tail, and extrapolates."""

    def __init__(
        self, log_density: Callable[[Floats], Floats], support: Space, hints: ArrayLike = ()
    ) -> None:
        self._formula, self._support, self._hints = log_density, support, hints

    @cached_property
    def support(self) -> Space:
        return self._support

    @property
    def parts(self) -> tuple["Law", ...]:
        """The independent coordinates of an observation."""
        return (self,)

    @property
    def is_discrete(self) -> bool:
        """Whether every coordinate is."""
        return all(part.support.discrete for part in self.parts)

    def log_density(self, y: Floats) -> Floats:
        """The log-density or log-probability, and -inf where there is none."""
        with quietly():
            values = self._formula(y)
        return np.where(np.isnan(values), -np.inf, values)

    @cached_property
    def modes(self) -> list[Mode]:
        space = self.support
        with quietly():
            found = find_modes(
                self.log_density, space.ends, space.discrete, self._hints, self.coarse
            )
        if not found:
            raise NoEstimateError(f"the density is zero wherever it was tried in {space}")
        return found

    def axis(self) -> Axis:
        """The coordinate in which a continuous law is integrated."""
        return Axis(self.log_density, self.support.ends, self.modes, self.depth)

    def log_tail(self, y: Floats, upper: bool) -> Floats:
        """The log-probability of a value above y, or else of one at most y."""
        raise InputError(
            "units that are censored, entered late or have background mortality need a model that "
            "gives one scipy.stats distribution"
        )

    def draw(self, rng: np.random.Generator, size: Any) -> Floats:
        """By inverting a table of the distribution function."""
        return self._inverse(rng.random(size).ravel()).reshape(size)

    @cached_property
    def _inverse(self) -> Callable[[Floats], Floats]:
        if self.support.discrete:
            values, logs = outcomes_of(self)
            check_total((below := np.exp(logs).cumsum())[-1])
            return lambda shares: values[np.searchsorted(below, shares * below[-1])]
        with quietly():
            axis = self.axis()
            edges = subdivided(integrate(lambda y, _: np.ones((len(y), 1)), axis).edges, 500)
            logs = axis.log_weight(edges[:-1] / 2 + edges[1:] / 2)[1]
        below = np.append(0, (np.exp(logs) * np.diff(edges)).cumsum())
        check_total(below[-1], 1e-5)
        return lambda shares: axis.place(np.interp(shares * below[-1], below, edges))[0]


def check_total(total: float, error: float = 0.0) -> None:
    if not abs(total - 1) <= 1e-6 + 10 * error:
        raise InputError(
            f"the model's probabilities add up to {total:.7g}, not 1; check its support, and that "
            "the log-density has all its constants"
        )


def outcomes_of(law: Law) -> tuple[Floats, Floats]:
    """The possible values in order, and their log-probabilities.

    A large or infinite support is cut where the terms have fallen by 1e-43, or else at the
    limit on their number. A finite end is always kept, since estimators often fail there.
    """
    support = law.support
    if support.size <= ALWAYS_WHOLE or support.values is not None:
        values = support.members()
        logs = law.log_density(values)
        return values[logs > -np.inf], logs[logs > -np.inf]
    centre, below, above = law.modes[0]
    if below + above > MOST_OUTCOMES / 8:
        raise InputError(f"the distribution has more than the limit of {MOST_OUTCOMES:,} outcomes")
    reach = 32 + 16 * max(below, above) + max(abs(mode.centre - centre) for mode in law.modes)
    while True:
        reach = math.ceil(min(reach, MOST_OUTCOMES / 2))
        first, last = max(centre - reach, support.lower), min(centre + reach, support.upper)
        values = first + np.arange(last - first + 1)
        logs = law.log_density(values)
        cut = [logs[:4]] * (first > support.lower) + [logs[-4:]] * (last < support.upper)
        if 2 * reach >= MOST_OUTCOMES or np.max(cut, initial=-np.inf) < logs.max() - _NEGLIGIBLE:
            break
        reach *= 4
    kept = logs > logs.max() - _UNDERFLOW
    ends = np.array([end for end in support.ends if math.isfinite(end)])
    ends = ends[~np.isin(ends, values[kept])]
    values, logs = np.append(values[kept], ends), np.append(logs[kept], law.log_density(ends))
    order = np.argsort(values, kind="stable")
    order = order[logs[order] > -np.inf]
    return values[order], logs[order]


def _normal(y: Floats, scale: Floats) -> Floats:
    return np.square(y / scale) * -0.5 - np.log(scale * math.sqrt(2 * math.pi))


def _binomial(y: Floats, n: Floats, p: Floats, scale: Floats) -> Floats:
    ways = _log_factorial(n) - (_log_factorial(y) + _log_factorial(n - y))
    p = np.where((p >= 0) & (p <= 1), p, np.nan)
    return ways + _times(y, np.log(p)) + _times(n - y, np.log1p(-p))


def _times(count: Floats, log: Floats) -> Floats:
    return np.where(count == 0, 0.0, count * log) if np.isinf(log).any() else count * log


def _log_factorial(k: Floats) -> Floats:
    return np.where((k >= 0) & (np.floor(k) == k), gammaln(k + 1), np.nan)


# scipy broadcasts the data against the parameters first, and so repeats every special function.
_QUICK: dict[str, Callable[..., Floats]] = {"norm": _normal, "binom": _binomial}


class ScipyLaw(Law):
    """A frozen distribution, one of scipy's newer kind, or a family with its arguments."""

    def __init__(self, source: Any, arguments: Mapping[str, Any] | None = None) -> None:
        self.source, self.arguments = source, dict(arguments or {})
        if arguments is None and getattr(source, "shapes", None):
            raise InputError(f"freeze the distribution first: stats.{source.name}({source.shapes})")
        self.discrete = not hasattr(source, "logpdf")
        if all(hasattr(source, name) for name in ("logpdf", "logpmf", "icdf")):
            # The newer kind has every method, and only a discrete one gives its median a mass.
            median = self._call("median")
            is_atom = np.isinf(self._call("pdf", median)).any()  # a mixture's pmf fails
            self.discrete = bool(is_atom and np.any(self._call("pmf", median) > 0))
        method = "logpmf" if self.discrete else "logpdf"
        self._formula = lambda y: self._call(method, y)
        if quick := _QUICK.get(self.family):
            self._formula = lambda y: self._quickly(quick, y)

    @cached_property
    def family(self) -> str:
        """The name of one of scipy's own classic families, or else nothing."""
        family = getattr(self.source, "dist", self.source)
        name = str(getattr(family, "name", ""))
        is_own = type(family) is type(getattr(sys.modules.get("scipy.stats"), name, None))
        return name if is_own else ""

    @cached_property
    def all_arguments(self) -> dict[str, Any]:
        """Of such a family, by name."""
        shapes = getattr(self.source, "dist", self.source).shapes or ""
        order = [*shapes.replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(order, getattr(self.source, "args", ()), strict=False))
        return (
            {"loc": 0.0, "scale": 1.0} | given | getattr(self.source, "kwds", {}) | self.arguments
        )

    def _quickly(self, formula: Callable[..., Floats], y: Floats) -> Floats:
        with blaming("the distribution"):
            given = {k: np.asarray(v, np.float64) for k, v in self.all_arguments.items()}
            return formula(y - given.pop("loc"), **given)

    def _call(self, method: str, *values: Any, **options: Any) -> Any:
        with blaming("the distribution"), quietly():
            return getattr(self.source, method)(*values, **self.arguments, **options)

    @cached_property
    def support(self) -> Space:
        if not hasattr(self.source, "support") or np.ndim((ends := self._call("support"))[0]):
            raise InputError(
                "exact results need a distribution of one number, or a tuple of independent ones, "
                "and no covariates"
            )
        lower, upper = map(float, ends)
        if math.isnan(lower):
            raise InputError("scipy.stats does not allow these values of the parameters")
        listed = getattr(getattr(self.source, "dist", self.source), "xk", None)
        if listed is not None:
            return Space(lower, upper, True, tuple((listed + (lower - listed[0])).tolist()))
        return Space(lower, upper, self.discrete)

    def quantile(self, p: ArrayLike) -> Floats:
        return self._call("ppf" if hasattr(self.source, "ppf") else "icdf", p)

    def log_tail(self, y: Floats, upper: bool) -> Floats:
        above = "logsf" if hasattr(self.source, "logsf") else "logccdf"
        return self._call(above if upper else "logcdf", y)

    @cached_property
    def modes(self) -> list[Mode]:
        low, centre, high = map(float, self.quantile([0.2, 0.5, 0.8]))
        inside = self.support.lower < low < centre < high < self.support.upper
        if math.isfinite(high - low) and (inside or self.discrete):
            return [Mode(centre, centre - low, high - centre)]
        return super().modes

    def draw(self, rng: np.random.Generator, size: Any) -> Floats:
        if hasattr(self.source, "rvs"):
            return np.asarray(self._call("rvs", size=size, random_state=rng), np.float64)
        return np.asarray(self._call("sample", size, rng=rng), np.float64)


class JointLaw(Law):
    """Independent coordinates, along the last axis of an observation."""

    def __init__(self, parts: tuple[Law, ...]) -> None:
        self._parts = parts

    @property
    def parts(self) -> tuple[Law, ...]:
        return self._parts

    @cached_property
    def support(self) -> Space:
        raise InputError("this needs a distribution of one number, not a tuple of them")

    def log_density(self, y: Floats) -> Floats:
        if np.shape(y)[-1:] != (len(self.parts),):
            raise InputError(f"each observation of this model has {len(self.parts)} numbers")
        with quietly():
            return np.asarray(sum(law.log_density(y[..., i]) for i, law in enumerate(self.parts)))

    def draw(self, rng: np.random.Generator, size: Any) -> Floats:
        return np.stack([law.draw(rng, size) for law in self.parts], axis=-1)


def is_distribution(given: Any) -> bool:
    return hasattr(given, "logpdf") or hasattr(given, "logpmf")


def law_from(given: Any, what: str = "the distribution") -> Law:
    """From a scipy.stats distribution, or a tuple of independent ones."""
    if isinstance(given, Law):
        return given
    if is_distribution(given):
        return ScipyLaw(given)
    if isinstance(given, tuple | list) and given and all(map(is_distribution, given)):
        return JointLaw(tuple(map(ScipyLaw, given))) if len(given) > 1 else ScipyLaw(given[0])
    raise InputError(
        f"{what} must be a scipy.stats distribution, such as stats.norm(0, 1), not {given!r:.60}"
    )
