"""One group of a table, and the groups that shipments and failure modes make."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from estimand.core.errors import InputError, check_choice
from estimand.core.terms import Terms
from estimand.data.columns import grouping, modes
from estimand.data.columns.dates import DAYS_IN
from estimand.data.columns.shipments import Shipments
from estimand.data.columns.variables import Factor, Variable, at_rows
from estimand.data.design import Design
from estimand.data.io.table import Column
from estimand.data.sample import Floats, Sample
from estimand.data.wording import LONGEST_LIST


@dataclass(frozen=True)
class Group:
    """The sample of one group, or the error that its rows gave."""

    name: str | None
    sample: Sample | None
    error: InputError | None = None
    labels: tuple[str, ...] | None = None
    """The species of each row of the sample."""
    columns: Mapping[str, Variable] = field(default_factory=dict)
    """Those asked for as `beside`, at each row of the sample. A missing number is NaN."""
    modes: Factor | None = None
    """The failure mode of each row, in the group that stands for the whole unit."""
    place: tuple[str | None, str | None] | None = None
    """In a table of failure modes: its group and its mode, which is None for the whole unit."""
    design: Design | None = None
    """The same rows with their covariates, if a formula names any."""
    weights: Floats | None = None
    """The sampling weight of each row."""
    assumes_order: bool = False
    """For a mode: whether its answers depend on which mode tends to strike first between two
    inspections, by more than a standard error."""

    @property
    def keys(self) -> dict[str, str | None]:
        """What JSON and CSV call it."""
        if self.place is None:
            return {"group": self.name}
        return {"group": self.place[0], "mode": self.place[1]}


def shipment_groups(
    shipments: Shipments, by: list[Column], variables: Mapping[str, Variable], unit: str | None
) -> list[Group]:
    source, groups = shipments.source, []
    terms = Terms("reliability", check_choice("unit", unit, DAYS_IN) if unit else "periods")
    parts, notes = grouping.split_rows(source.table, by, source.rows) if by else ([], [])
    source.notes += notes[:LONGEST_LIST]
    for name, rows in parts or [("", source.rows)]:
        try:
            sample, origins = shipments.sample(rows)
        except InputError as error:
            if not name:
                raise
            groups.append(Group(name, None, error.with_traceback(None)))
            continue
        places = np.searchsorted(source.rows, origins)
        columns = {key: at_rows(variable, places) for key, variable in variables.items()}
        groups.append(Group(name or None, sample.described((), terms), columns=columns))
    return groups


def by_mode(whole: Group) -> list[Group]:
    """The whole unit, and then each mode."""

    def named(group: Group, mode: str | None) -> Group:
        name = ", ".join(filter(None, [whole.name, mode or "whole unit"]))
        return replace(group, name=name, place=(whole.name, mode))

    groups = [named(whole, None)]
    if whole.sample and whole.modes:
        for code, mode in enumerate(whole.modes.levels):
            sample = modes.of_one_mode(whole.sample, whole.modes.codes == code)
            design = whole.design and whole.design.with_response(sample)
            groups.append(named(replace(whole, sample=sample, modes=None, design=design), mode))
    return groups
