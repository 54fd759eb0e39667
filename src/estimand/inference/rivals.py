"""Where a unit is suspended, for one failure mode, if another ended it between two inspections.

It was exposed to this mode for only a part of the interval. So a share of such units is suspended
at the end of the interval and the rest at its start. A life table takes that share as a half. Here
it is the share that leaves the mode's failure probability in the interval unbiased, which is less
where many units fail, and more where the mode tends to strike before its rivals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from estimand.data.group import Group
from estimand.data.recording import Recording
from estimand.data.sample import Flags, Floats, Sample
from estimand.families.contract import OK, UPPER
from estimand.likelihood.covariates.fit import CovariateFit
from estimand.likelihood.covariates.layout import Layout
from estimand.likelihood.covariates.units import Units
from estimand.likelihood.model import ParametricModel

_ROUNDS = 3
_SLICES = 8
"""Within one slice of an interval, the modes' hazards are taken to be proportional."""


def mode_groups(
    groups: Sequence[Group], recording: Recording | None
) -> Iterator[tuple[Group, Group, Group | None]]:
    """Of a whole unit and its modes, each mode: as read, with its rivals placed, and with them
    placed as if each rounded value were an interval. The last is None if no value is rounded."""
    whole, *modes = groups
    unrounded: Sequence[Group | None] = [None] * len(modes)
    if modes and recording and recording.step and not recording.counts:
        unrounded = _with_rivals_placed(whole, modes, recording)
    return zip(modes, _with_rivals_placed(whole, modes, Recording(None)), unrounded, strict=True)


def _with_rivals_placed(whole: Group, modes: Sequence[Group], recording: Recording) -> list[Group]:
    sample = whole.sample
    if sample is None or whole.modes is None or len(modes) < 2:
        return list(modes)
    start, end = sample.lower, sample.upper
    if recording.step:
        start, end, _ = replace(recording, origin=None).bounds(sample)
    start = np.where(start == -np.inf, np.minimum(end, 0.0), np.maximum(start, sample.entry))
    if not (is_wide := (start < end) & (end < np.inf)).any():
        return list(modes)
    units = Layout.of(whole.design).units if whole.design else Units.of(sample)
    if whole.weights is not None and not whole.design:
        units = replace(units, weights=units.weights * whole.weights / whole.weights.mean())
    units = replace(units, lower=start, upper=end)
    owners = [whole.modes.codes == code for code in range(len(modes))]
    placed, (shares, hazards) = [], _shares_at_the_end(units, is_wide, owners)
    for group, is_its, share, hazard in zip(modes, owners, shares, hazards, strict=True):
        rivals, is_rival = np.flatnonzero(is_wide & ~is_its), ~is_its[is_wide]
        # The mode's failures that a rival may have hidden, against the error of their number.
        hidden = units.weights[rivals] @ hazard[is_rival] / 2
        group = replace(group, assumes_order=bool(hidden**2 > units.weights @ is_its))
        placed.append(_placed(group, units, rivals, share[is_rival]))
    return placed


def _shares_at_the_end(
    units: Units, is_wide: Flags, owners: Sequence[Flags]
) -> tuple[Floats, Floats]:
    """For each mode and wide row; and the mode's cumulative hazard over that row.

    The shares come from a working fit to each mode, and it from them.
    """
    wide = units.take(is_wide)
    _, first, kind = np.unique(
        np.vstack((wide.lower, wide.upper, wide.columns)),
        axis=1, return_index=True, return_inverse=True,
    )  # fmt: skip
    distinct, kind = wide.take(first), kind.ravel()
    shares = np.full((len(owners), first.size), 0.5)
    hazards = np.zeros_like(shares)
    are_lifetimes = units.lower.min() >= 0 and units.upper.min() > 0
    for _ in range(_ROUNDS * bool(are_lifetimes)):
        fits = [
            _working_fit(_split(units, is_wide, is_its, share[kind]))
            for is_its, share in zip(owners, shares, strict=True)
        ]
        shares, hazards = _unbiased_shares(fits, distinct)
    return shares[:, kind], hazards[:, kind]


def _split(units: Units, is_wide: Flags, is_its: Flags, shares: Floats) -> Units:
    """One mode's units, with each rival's failure in two weighted parts."""
    rivals, shares = np.flatnonzero(is_wide & ~is_its), shares[~is_its[is_wide]]
    weights = np.append(units.weights, units.weights[rivals] * shares)
    weights[rivals] *= 1 - shares
    both = replace(
        units.take(np.append(np.arange(is_its.size), rivals)),
        lower=np.append(units.lower, units.upper[rivals]),
        upper=np.append(np.where(is_its, units.upper, np.inf), np.full(rivals.size, np.inf)),
        weights=weights,
    )
    return both.take(weights > 0)


def _working_fit(units: Units) -> CovariateFit:
    """The better of two families. An exponential stands in where the data fix no shape."""
    fits = [CovariateFit.of(ParametricModel.of(name), units) for name in ("weibull", "lognormal")]
    if fits := [fit for fit in fits if fit.status == OK]:
        return max(fits, key=lambda fit: fit.loglik)
    return CovariateFit.of(ParametricModel.of("weibull", {"shape": 1}), units)


def _unbiased_shares(fits: Sequence[CovariateFit], rows: Units) -> tuple[Floats, Floats]:
    """With the cumulative hazards over the intervals. Both have a row for each mode.

    Of the units that enter an interval, all but those suspended at its start count as exposed.
    The share that fails of the mode, over that number, must be its chance with no rivals.
    """
    thetas = [fit.thetas(rows.columns.T) for fit in fits]

    def hazards(x: Floats) -> Floats:
        y = rows.scaled(np.maximum(x, 1e-300), True)[:, None]
        pairs = zip(fits, thetas, strict=True)
        return np.array([-fit.at_thetas(theta, UPPER, y)[:, 0, 0] for fit, theta in pairs])

    with np.errstate(all="ignore"):
        before = at_start = hazards(rows.lower)
        failing = np.zeros_like(before)
        for part in np.arange(1, _SLICES + 1) / _SLICES:
            after = hazards(rows.lower + part * (rows.upper - rows.lower))
            running, rise = np.exp(-(before - at_start).sum(axis=0)), (after - before).sum(axis=0)
            failing += np.nan_to_num(running * -np.expm1(-rise) * (after - before) / rise)
            before = after
        exposed = failing / -np.expm1(at_start - before)
        shares = 1 - (1 - exposed) / (failing.sum(axis=0) - failing)
        rises = np.nan_to_num(before - at_start).clip(0, 1)
    return np.where(np.isfinite(shares), shares.clip(0, 1), 0.5), rises


def _placed(group: Group, units: Units, rivals: np.ndarray, shares: Floats) -> Group:
    """Whole units go to either end in turn, in an order that does not depend on the table's."""
    sample = group.sample
    assert sample is not None
    keys = (units.weights, *units.columns, units.entry, units.lower, units.upper)
    order = np.lexsort([key[rivals] for key in keys])
    rivals, shares = rivals[order], shares[order]
    at_end = np.diff(np.round((sample.counts[rivals] * shares).cumsum()), prepend=0.0)
    counts, lower = np.append(sample.counts, at_end), np.append(sample.lower, units.upper[rivals])
    counts[rivals] -= at_end
    lower[rivals] = units.lower[rivals]
    rows = np.append(np.arange(sample.counts.size), rivals)
    kept = np.flatnonzero(counts)[rows[counts > 0].argsort(kind="stable")]
    taken = sample.take(rows[kept])
    placed = Sample.from_intervals(
        lower[kept], taken.upper, counts=counts[kept], entry=taken.entry,
        row_numbers=taken.row_numbers, closed_left=taken.closed_left,
    ).described(sample.notes, sample.terms)  # fmt: skip
    return replace(
        group,
        sample=placed,
        design=group.design and group.design.take(rows[kept]).with_response(placed),
        weights=None if group.weights is None else group.weights[rows[kept]],
    )
