"""Axes for values and for probability paper, with ticks that read as plain numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from scipy import special

from estimand.data.sample import Floats
from estimand.inference.models.model import Model

_Transform = Callable[[Any], Any]

_PAPERS: dict[str, tuple[_Transform, _Transform]] = {
    "weibull": (lambda p: np.log(-np.log1p(-p)), lambda z: -np.expm1(-np.exp(z))),
    "normal": (special.ndtri, special.ndtr),
    "logistic": (special.logit, special.expit),
    "gumbel": (lambda p: -np.log(-np.log(p)), lambda z: np.exp(-np.exp(-z))),
}
_EDGE = 1e-15
_TAILS = [10.0**-power for power in range(1, 13)]
# In order of preference: one is left out if it would crowd an earlier one.
_SHARES = (
    0.5, *(p for tail in _TAILS for p in (tail, 1 - tail)), 0.05, 0.95, 0.2, 0.8, 0.02, 0.3, 0.7,
    *(p for tail in _TAILS[1:] for p in (tail / 2, tail / 5, 1 - tail / 2)),
)  # fmt: skip


def usual_paper(model: Model) -> str:
    first = model.options.candidates[0].model.family.name
    for paper, families in (
        ("weibull", ("weibull", "exponential", "gompertz", "gpd")),
        ("gumbel", ("gumbel", "gev", "loggumbel")),
        ("logistic", ("logistic", "loglogistic")),
    ):
        if first.removesuffix("3").partition("-")[0] in families:
            return paper
    return "normal"


def paper_axis(ax: Axes, paper: str, shares: Floats) -> None:
    """Put the vertical axis on probability paper, with room for all of `shares`."""
    straighten, restore = _PAPERS[paper]

    def forward(p: Any) -> Any:
        return straighten(np.clip(p, _EDGE, 1 - _EDGE))

    def inverse(z: Any) -> Any:
        return restore(np.clip(z, *forward([0, 1])))

    ax.set_yscale("function", functions=(forward, inverse))
    low, high = forward([shares.min(), shares.max()])
    margin = max(0.1 * (high - low), 0.4)
    low, high = low - margin, high + margin
    ax.set_ylim(*inverse([low, high]))
    ticks: list[float] = []
    for share in _SHARES:
        roomy = all(abs(forward(share) - forward(tick)) > (high - low) / 15 for tick in ticks)
        if low <= forward(share) <= high and roomy:
            ticks.append(share)
    ax.set_yticks(sorted(ticks))
    percent_axis(ax)


def percent_axis(ax: Axes) -> None:
    ax.yaxis.set_major_formatter(lambda share, _: f"{tick_label(100 * share)}%")


def value_axis(
    ax: Axes, low: float, high: float, log: bool, most: int = 7, whole: bool = False
) -> None:
    """Set the horizontal axis, with about `most` ticks where their labels are short."""
    if log:
        ax.set_xscale("log")
    ax.set_xlim(low, high)
    decades = math.log10(high) - math.log10(low) if log else 0.0
    if decades > 0.9:
        subs = (1, 2, 5) if decades < 0.4 * most else (1, 3) if decades < 0.5 * most else (1,)
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=subs, numticks=most + 2))
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    else:
        steps = [1, 2, 5, 10]
        ticks = ticker.MaxNLocator(most, steps=steps).tick_values(low, high)
        crowded = max(len(tick_label(tick)) for tick in ticks) > 6
        ax.xaxis.set_major_locator(
            ticker.MaxNLocator(most // 2 if crowded else most, steps=steps, integer=whole)
        )
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.xaxis.set_major_formatter(lambda value, _: tick_label(value))


def tick_label(value: float) -> str:
    """In full where that is short, and otherwise as in 2e9."""
    full = np.format_float_positional(value, 12, fractional=False, trim="-")
    mantissa, exponent = f"{value:.11e}".split("e")
    brief = f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    return full if len(full) <= max(6 + 2 * (abs(value) < 1), len(brief)) else brief
