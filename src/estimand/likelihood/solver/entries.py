"""What Python calls of the compiled solver. Each takes arrays of one MODEL or ROWS record."""

import math

import numpy as np

from estimand.data.sample import Floats
from estimand.jit.decorators import entry, routine
from estimand.jit.jets import jet_length, slope_at
from estimand.jit.pointers import Pointer, Record, advance, call, copy, pointer, scratch
from estimand.likelihood.solver.constraints import excess, mean
from estimand.likelihood.solver.maximum import fit_constrained, fit_free, refit
from estimand.likelihood.solver.restricted_mean import restricted_mean
from estimand.likelihood.solver.steps import solve
from estimand.targets.constraint import Constraint


@entry
def fit(models: np.ndarray, rows: np.ndarray) -> None:
    fit_free(models[0], rows[0])


@entry
def carry_over(models: np.ndarray, rows: np.ndarray) -> None:
    refit(models[0], rows[0])


@entry
def constrain(models: np.ndarray, rows: np.ndarray, constraint: Constraint) -> float:
    model = models[0]
    theta = scratch(model.size)
    root, model.status = fit_constrained(model, rows[0], constraint, theta)
    model.loglik -= 0.5 * root * root
    copy(theta, pointer(model.theta), model.size)
    return root


@routine
def _covariance_with(model: Record, jet: Pointer, out: Pointer) -> None:
    """The covariance of theta with the function whose jet is given, by the observed information."""
    moving = scratch(model.size)
    for i in range(model.size):
        out[i], moving[i] = jet[slope_at(i)], model.lower[i] < model.theta[i] < model.upper[i]
    solve(pointer(model.jet), moving, pointer(model.theta), model.size, out)


@entry
def summarise(models: np.ndarray, values: Floats, covariance: Floats) -> None:
    model = models[0]
    length = jet_length(model.size)
    jets, column = scratch(model.size * length), scratch(model.size)
    for index in range(model.size):
        jet = advance(jets, index * length)
        call(model.describe_at, (model, pointer(model.theta), index, jet))
        values[index] = jet[0]
        _covariance_with(model, jet, column)
        for other in range(index + 1):
            total = 0.0
            for i in range(model.size):
                total += column[i] * jets[other * length + slope_at(i)]
            covariance[index, other] = covariance[other, index] = total


@entry
def excess_and_variance(models: np.ndarray, constraint: Constraint) -> tuple[float, float]:
    model = models[0]
    jet, column = scratch(jet_length(model.size)), scratch(model.size)
    excess(model, pointer(model.theta), constraint, jet)
    _covariance_with(model, jet, column)
    variance = 0.0
    for i in range(model.size):
        variance += column[i] * jet[slope_at(i)]
    return jet[0], variance


@entry
def log_points(models: np.ndarray, thetas: Floats, what: int, y: Floats) -> None:
    """In place. Here and below, each row of thetas has its own row of values."""
    model = models[0]
    jet = scratch(jet_length(model.size))
    for draw in range(len(thetas)):
        theta = advance(pointer(thetas), draw * model.size)
        for i in range(y.shape[1]):
            point = advance(pointer(y), draw * y.shape[1] + i)
            call(model.points_at, (model, theta, what, point, 1, jet))
            point[0] = jet[0]


@entry
def quantiles(models: np.ndarray, thetas: Floats, hazards: Floats) -> None:
    model, count = models[0], hazards.shape[1]
    for draw in range(len(thetas)):
        theta = advance(pointer(thetas), draw * model.size)
        own = advance(pointer(hazards), draw * count)
        call(model.quantiles_at, (model, theta, own, count, 1e-8))


@entry
def means(models: np.ndarray, thetas: Floats, out: Floats) -> None:
    model = models[0]
    jet = scratch(jet_length(model.size))
    for draw in range(len(thetas)):
        mean(model, advance(pointer(thetas), draw * model.size), jet)
        out[draw] = math.exp(jet[0]) if model.on_log else jet[0]


@entry
def restricted_means(models: np.ndarray, thetas: Floats, force: float, horizons: Floats) -> None:
    model = models[0]
    jet = scratch(jet_length(model.size))
    for draw in range(len(thetas)):
        if horizons[draw] > 0.0 or not (model.on_log or model.discrete):
            theta = advance(pointer(thetas), draw * model.size)
            restricted_mean(model, theta, horizons[draw], force, jet)
            horizons[draw] = jet[0]


@entry
def jets(models: np.ndarray, rows: np.ndarray, thetas: Floats, what: int, out: Floats) -> None:
    """For each theta, the jet of the natural parameter `what`, or of the log-likelihood for -1."""
    model = models[0]
    for draw in range(len(thetas)):
        theta = advance(pointer(thetas), draw * model.size)
        jet = advance(pointer(out), draw * out.shape[1])
        if what < 0:
            call(model.loglik_at, (model, theta, rows[0], jet))
        else:
            call(model.describe_at, (model, theta, what, jet))
