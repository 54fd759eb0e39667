"""What a decision costs when the truth is known."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from estimand.core.arrays import Floats, numbers
from estimand.core.calls import OverRows, quietly
from estimand.core.errors import InputError, check_choice, check_number
from estimand.core.keywords import checks_keywords
from estimand.numerics.linalg import covariance_root


class Loss:
    """A cost `loss(decision, truth)`, whose arguments broadcast against each other."""

    name = "custom"
    joint = False
    """Whether the last axis holds the coordinates of one decision."""

    def __call__(self, decision: ArrayLike, truth: ArrayLike) -> Floats:
        with np.errstate(all="ignore"):
            return self._cost(np.asarray(decision, np.float64), np.asarray(truth, np.float64))

    def _cost(self, decision: Floats, truth: Floats) -> Floats:
        raise NotImplementedError

    def for_truth(self, truth: Floats) -> "Loss":
        """The form in which to apply the loss to decisions of this truth's shape."""
        return self


def _ratio(decision: Floats, truth: Floats) -> Floats:
    if np.any(truth == 0):
        raise InputError("the scaled and Stein losses divide by the truth, which is 0 here")
    return decision / truth


def _stein(decision: Floats, truth: Floats) -> Floats:
    if np.any(truth <= 0):
        raise InputError(f"Stein's loss needs a positive truth, not {np.min(truth):g}")
    ratio = _ratio(decision, truth)
    return np.where((ratio <= 0) | (ratio == np.inf), np.inf, ratio - 1 - np.log(ratio))


_FORMULAS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "squared": lambda decision, truth: (decision - truth) ** 2,
    "absolute": lambda decision, truth: np.abs(decision - truth),
    "scaled": lambda decision, truth: (_ratio(decision, truth) - 1) ** 2,
    "stein": _stein,
}


@dataclass(frozen=True)
class _Named(Loss):
    name: str

    def _cost(self, decision: Floats, truth: Floats) -> Floats:
        return _FORMULAS[self.name](decision, truth)


@checks_keywords
@dataclass(frozen=True)
class HuberLoss(Loss):
    """Half the squared error up to `k`, and growing by `k` a unit beyond."""

    k: float
    name = "Huber"

    def __post_init__(self) -> None:
        check_number("k", self.k, above=0)

    def _cost(self, decision: Floats, truth: Floats) -> Floats:
        error = np.abs(decision - truth)
        inner = np.minimum(error, self.k)
        return inner * (error - inner / 2)


@checks_keywords
class WeightedLoss(Loss):
    """The quadratic form of a vector of errors in a positive definite `matrix`."""

    name = "weighted"

    def __init__(self, matrix: ArrayLike) -> None:
        self.matrix = np.atleast_2d(numbers("the matrix of a weighted loss", matrix))
        square = self.matrix.shape == (len(self.matrix),) * 2
        if not square or (root := covariance_root(self.matrix)) is None:
            raise InputError("a weighted loss needs a symmetric positive definite matrix")
        self._root = root
        self.joint = len(self.matrix) > 1

    def _cost(self, decision: Floats, truth: Floats) -> Floats:
        if not self.joint:
            return self.matrix[0, 0] * (decision - truth) ** 2
        if not decision.shape[-1:] == truth.shape[-1:] == (len(self.matrix),):
            raise InputError(f"this weighted loss needs decisions of {len(self.matrix)} numbers")
        error = decision - truth
        cost = np.square(error @ self._root).sum(axis=-1)
        return np.where(np.isinf(error).any(axis=-1), np.inf, cost)


class OwnLoss(Loss):
    """A user's function, which need not take arrays."""

    def __init__(self, function: Callable[[Any, Any], Any], joint: bool = False) -> None:
        self.function, self.joint = function, joint
        self._rows = OverRows(function, "the loss")

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnLoss, (self.function, self.joint)

    def for_truth(self, truth: Floats) -> Loss:
        """Joint if it gives a vector one cost, which is not the sum over the coordinates."""
        if self.joint or truth.size == 1:
            return self
        errors = np.linspace(0.3, 1, truth.size) * np.where(truth == 0, 1, abs(truth))
        for decision in (truth + step * errors for step in (1e-3, 1, -0.5, 1e3)):
            whole = None
            with quietly(), suppress(Exception):
                whole = self.function(decision.copy(), truth.copy())
                whole = float(whole) if np.ndim(whole) == 0 else None
            if isinstance(whole, float) and not self._adds_to(whole, decision, truth):
                return OwnLoss(self.function, joint=True)
        return self

    def _adds_to(self, whole: float, decision: Floats, truth: Floats) -> bool:
        try:
            total = self(decision, truth).sum()
        except InputError:  # it takes only vectors
            return False
        return bool(np.isclose(total, whole, rtol=1e-9, atol=0, equal_nan=True))

    def _cost(self, decision: Floats, truth: Floats) -> Floats:
        decision, truth = np.broadcast_arrays(decision, truth)
        shape = decision.shape[:-1] if self.joint else decision.shape
        rows = (-1, *decision.shape[len(shape) :])
        costs = self._rows(decision.reshape(rows), truth.reshape(rows))
        if costs.ndim != 1:
            raise InputError("the loss must return one number for a decision and a truth")
        return costs.reshape(shape)


LossLike = str | Loss | Callable[[Any, Any], Any]


def loss_from(loss: LossLike) -> Loss:
    """A loss that takes arrays, from a name, a `Loss`, or any function of a decision and a truth.

    The names are "squared", "absolute", "scaled" for (d/t - 1)², and "stein" for
    d/t - 1 - log(d/t), which is infinite unless d is positive.
    """
    if isinstance(loss, Loss):
        return loss
    if callable(loss):
        return OwnLoss(loss)
    return _Named(check_choice("loss", loss, _FORMULAS))
