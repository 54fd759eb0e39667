"""The one way to state a model: a distribution for each value of some named parameters."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, numbers, product_grid
from estimand.core.calls import OverRows, blaming, in_order_of, quietly
from estimand.core.errors import EstimandError, InputError, check_choice, check_whole
from estimand.core.keywords import checks_keywords
from estimand.numerics.bounds import Bounds
from estimand.risk.models.laws import Law, ScipyLaw, is_distribution, law_from
from estimand.risk.models.spaces import Space, space_from

MOST_POINTS = 1_000_000


@checks_keywords
class Model:
    """A distribution for each value of some named parameters.

    Args:
        distribution: A function of the parameters that returns a scipy.stats distribution, such
            as `lambda p: stats.binom(10, p)`, or a tuple of independent ones. A family such as
            `stats.gamma` is such a function, and the fastest, as it need not be frozen. With
            `support`, it is a log-density or log-probability instead: `f(y, **parameters)`. It may
            also be the name of a built-in family, such as "weibull".
        parameters: Each name, with its values: a pair `(lower, upper)` in which None is an open
            end, None for any number, `es.risk.integers(lower, upper)`, a range or a set. For a
            family or its name, the default is the parameters that `es.fit` estimates.
        n: The number of independent observations in a sample.
        support: The values of an observation, written like those of a parameter, or a function
            of the parameters that returns them.
        fixed: Further arguments of `distribution`, which are known. Covariates go here, as arrays
            with an item for each observation, or the function may hold them itself.

    Attributes:
        names: The parameters, in the order that every vector of them has.
        spaces: The values of each.
        lower: Their lower bounds.
        upper: Their upper bounds.
        bounds: Both of those.
        has_covariates: Whether each of the `n` observations has a distribution of its own.
    """

    def __init__(
        self,
        distribution: Any,
        parameters: Mapping[str, Any] | None = None,
        *,
        n: int = 1,
        support: Any = None,
        fixed: Mapping[str, Any] | None = None,
    ) -> None:
        self.family: Any = None
        if support is None and (
            isinstance(distribution, str) or (parameters is None and _is_family(distribution))
        ):
            distribution, parameters, fixed = self._declared(distribution, parameters, fixed)
        if not callable(distribution):
            raise InputError(
                "a model needs a function of its parameters, such as lambda p: stats.binom(10, p), "
                f"not {distribution!r:.60}"
            )
        if not isinstance(parameters, Mapping) or not parameters:
            raise InputError('parameters must map names to bounds, such as {"p": (0, 1)}')
        if not isinstance(fixed, Mapping | None):
            raise InputError(f"fixed must map names to values, not {fixed!r:.60}")
        self.distribution, self.fixed = distribution, dict(fixed or {})
        self.names = tuple(parameters)
        self.spaces = tuple(space_from(f"the bounds of {k}", v) for k, v in parameters.items())
        self.lower = np.array([space.lower for space in self.spaces])
        self.upper = np.array([space.upper for space in self.spaces])
        self.bounds = Bounds(self.lower, self.upper)
        self.n = check_whole("n", n, 1, 10**15)
        plain = support is not None
        self.support = (
            space_from("support", support) if plain and not callable(support) else support
        )
        self._family = not plain and _is_family(distribution)
        self._takes_arrays: bool | None = None
        self._check_signature()
        self.has_covariates = (rows := self._rows()) > 1
        if self.has_covariates and self.n not in (1, rows):
            raise InputError(f"n is {self.n:,}, but the model's covariates have {rows:,} rows")
        self.n = max(self.n, rows)

    def _declared(self, family: Any, parameters: Any, fixed: Any) -> tuple[Any, Any, Any]:
        from estimand.likelihood.model import ParametricModel

        declared = ParametricModel.of(family, fixed)
        if parameters is None:
            free = (it for it in declared.family.parameters if it.name not in declared.fixed)
            parameters = {it.name: (0 if it.power else it.above, it.below) for it in free}
            self.family = family
        if isinstance(family, str):
            from scipy import stats

            family = partial(declared.family.to_scipy, stats)
        return family, parameters, declared.fixed

    def _rows(self) -> int:
        """One observation has a log-density under each row's covariates."""
        with suppress(EstimandError):
            return self.log_density(np.ones(1), self.inside(0.4)).size
        return 1

    def fixing(self, fixed: Any) -> "Model":
        """The same model, with some of its parameters known."""
        if not isinstance(fixed, Mapping):
            raise InputError(f"fixed must map names to values, not {fixed!r:.60}")
        spaces = dict(zip(self.names, self.spaces, strict=True))
        self.point(self.named(self.inside(0.4)) | {**fixed}, "fixed")
        support = self.support
        return Model(
            self.distribution, {name: it for name, it in spaces.items() if name not in fixed},
            n=self.n, fixed=self.fixed | {**fixed},
            support=partial(support, **fixed) if callable(support) else support,
        )  # fmt: skip

    def __repr__(self) -> str:
        spaces = "; ".join(f"{k}: {v}" for k, v in zip(self.names, self.spaces, strict=True))
        return f"Model({spaces}; n = {self.n:,})"

    def _check_signature(self) -> None:
        if both := set(self.names) & set(self.fixed):
            raise InputError(f"{both.pop()} cannot be both a parameter and fixed")
        arguments = dict.fromkeys([*self.names, *self.fixed], 1.0)
        if self._family:
            shapes = (getattr(self.distribution, "shapes", "") or "").replace(",", " ").split()
            extra = ["loc", "scale"] if hasattr(self.distribution, "logpdf") else ["loc"]
            for name in arguments:
                check_choice("argument of this family", name, [*shapes, *extra])
            if missing := [name for name in shapes if name not in arguments]:
                raise InputError(f"give {missing[0]} among the parameters, or in fixed")
            return
        try:
            with suppress(ValueError):  # some compiled functions have no signature
                data = () if self.support is None else (0.0,)
                inspect.signature(self.distribution).bind(*data, **arguments)
        except TypeError as error:
            raise InputError(
                f"the model's function must take {', '.join(map(str, arguments))} by name "
                f"({error}); a log-density takes the data first, and needs support="
            ) from None

    def named(self, theta: ArrayLike) -> dict[str, Any]:
        """A vector of parameters as keyword arguments, with whole numbers as ints."""
        return {
            name: int(value) if space.discrete and value.ndim == 0 and value % 1 == 0 else value
            for name, space, value in zip(
                self.names, self.spaces, np.asarray(theta, np.float64), strict=True
            )
        }

    def describe(self, theta: Floats) -> str:
        return ", ".join(f"{name} = {value:.10g}" for name, value in self.named(theta).items())

    @contextmanager
    def blamed_at(self, theta: Floats) -> Iterator[None]:
        """Say at which parameters the model's function failed."""
        try:
            with blaming("the model's function"):
                yield
        except InputError as error:
            raise InputError(f"at {self.describe(theta)}: {error}") from error

    def check_rows(self, rows: int) -> None:
        if self.has_covariates and rows != self.n:
            raise InputError(f"the data have {rows:,} rows, but the covariates have {self.n:,}")

    def columns(self, thetas: Floats) -> dict[str, Floats]:
        """Parameter vectors, one a row, as a column for each name."""
        return dict(zip(self.names, thetas.T, strict=True))

    def grid(self, given: Any, what: str = "at") -> Floats:
        """Checked parameter vectors, one a row.

        A mapping gives every combination of its values. Plain numbers are the values of a lone
        parameter, one vector, or one vector a row. A series or data frame is read by name.
        """
        if isinstance(given, Mapping):
            for name in given:
                check_choice("parameter", name, self.names)
            if missing := [name for name in self.names if name not in given]:
                raise InputError(f"{what} has no value for {missing[0]}")
            axes = [numbers(name, given[name]).ravel() for name in self.names]
            if np.prod([float(len(axis)) for axis in axes]) > MOST_POINTS:
                raise InputError(f"{what} has more than the limit of {MOST_POINTS:,} points")
            rows = product_grid(axes)
        else:
            rows = numbers(what, in_order_of(self.names, given, what))
            rows = rows.reshape(-1, 1) if len(self.names) == 1 else np.atleast_2d(rows)
        if rows.shape[1:] != (len(self.names),):
            raise InputError(f"{what} needs a value for each of {', '.join(self.names)}")
        for name, space, column in zip(self.names, self.spaces, rows.T, strict=True):
            if not (inside := space.holds(column)).all():
                raise InputError(f"{name} = {column[~inside][0]:g} is outside its bounds, {space}")
        return rows

    def point(self, given: Any, what: str = "at") -> Floats:
        """One checked parameter vector, from a mapping, a sequence or a lone number."""
        rows = self.grid(given, what)
        if len(rows) != 1:
            raise InputError(f"{what} must be one value of each parameter, not {len(rows):,}")
        return rows[0]

    def inside(self, share: float = 0.5) -> Floats:
        """Some allowed parameter vector, which moves with a share between 0 and 1.

        By default each value is 0, the middle of its bounds, or 1 away from its one bound.
        """
        return np.array([space.some(np.array([share]))[0] for space in self.spaces])

    def law(self, theta: ArrayLike) -> Law:
        """The distribution of one observation. The bounds are not checked."""
        named = self.named(theta)
        arguments = named | self.fixed
        if self._family:
            return ScipyLaw(self.distribution, arguments)
        with blaming("the model's function"), quietly():
            if self.support is None:
                return law_from(self.distribution(**arguments), "what the model's function returns")
            support = self.support
            if callable(support):
                support = space_from("support", support(**named))
        formula = self._plain_formula(arguments, support)
        values = np.array(list(named.values()), np.float64).ravel()
        return Law(formula, support, hints=np.append(values, values * (1 - 1e-9)))

    def check_has_law(self) -> None:
        """Some built-in families exist only in the compiled solver."""
        try:
            if isinstance(self.family, str):
                self.law(self.inside())
        except EstimandError as reason:
            raise InputError(
                f"the {self.family} family is for es.fit, or es.mle without a start: {reason}"
            ) from None

    def _plain_formula(self, arguments: dict[str, Any], support: Space) -> Callable[..., Floats]:
        def formula(y: Floats) -> Floats:
            try:
                values = np.asarray(self.distribution(y, **arguments), np.float64)
            except (TypeError, ValueError, IndexError, ArithmeticError):
                if any(np.ndim(arguments[name]) for name in self.names):
                    raise
                inside, values = support.holds(y), np.full(np.shape(y), -np.inf)
                singly = OverRows(lambda one: self.distribution(one, **arguments), "the model")
                try:
                    values[inside] = singly(y[inside])
                except InputError as error:
                    if not (
                        isinstance(error.__cause__, ValueError) and self._answers(y[inside][0])
                    ):
                        raise
            if np.ndim(y) == 2 and values.shape == (len(y),):  # one observation a row
                return values
            return np.where(support.holds(y), values, -np.inf)

        return formula

    def _answers(self, observation: Any) -> bool:
        """Whether the function works at other parameters, so that it is not simply broken."""
        for share in (0.1, 0.6, 0.9):
            with suppress(Exception):
                self.distribution(observation, **self.named(self.inside(share)), **self.fixed)
                return True
        return False

    def log_density(self, y: Floats, theta: ArrayLike) -> Floats:
        """Each observation's log-density at one parameter vector; -inf where there is none."""
        with blaming("the model's function"):
            return self.law(theta).log_density(y)

    def derivative(self, order: Any, y: Floats, theta: Floats) -> Floats:
        """Of each observation's log-density, by `jacobian` or `hessian`."""
        return order(partial(self.log_density, y), theta, lower=self.lower, upper=self.upper)

    def log_densities(self, y: Floats, thetas: Floats) -> Floats:
        """A row of log-densities for each row of `thetas`, in one call if the model allows it."""
        if self._takes_arrays is not False and len(thetas) > 2:
            with suppress(Exception):
                values = self.law(thetas.T[:, :, None]).log_density(y)
                if values.shape == (len(thetas), len(y)) and (
                    self._takes_arrays or self._agrees(values, y, thetas)
                ):
                    self._takes_arrays = True
                    return values
            self._takes_arrays = self._takes_arrays or False
        return np.array([self.log_density(y, theta) for theta in thetas])

    def _agrees(self, values: Floats, y: Floats, thetas: Floats) -> bool:
        return all(
            np.allclose(values[i], self.log_density(y, thetas[i]), rtol=1e-10, atol=1e-12)
            for i in (len(thetas) // 3, -1)
        )

    def draw(self, rng: np.random.Generator, theta: ArrayLike, size: Any = None) -> Floats:
        """Observations of the shape `size`, by default one sample of `n`."""
        return self.law(theta).draw(rng, self.n if size is None else size)


def _is_family(given: Any) -> bool:
    return callable(given) and is_distribution(given) and hasattr(given, "ppf")


def is_model(given: Any) -> bool:
    return isinstance(given, Model | str) or _is_family(given)


def model_from(given: Any) -> Model:
    """From a model, a family's name, or a family from scipy.stats."""
    if not is_model(given):
        raise InputError(
            'the model must be a family or an es.Model, such as Model("poisson", n=10), '
            f"not {given!r:.60}"
        )
    return given if isinstance(given, Model) else Model(given)
