"""Failure modes: which rows failed of what, and each mode's sample."""

import numpy as np

from estimand.core.errors import InputError
from estimand.data.columns import grouping
from estimand.data.columns.flags import STATE_WORDS, Flag, State
from estimand.data.columns.roles import Roles
from estimand.data.columns.variables import Factor
from estimand.data.io.numerals import MISSING_WORDS
from estimand.data.io.table import Column, Fault, Indices
from estimand.data.sample import Flags, Sample
from estimand.data.vocabulary import folded, terms
from estimand.data.wording import listed, option, quoted

MAX_MODES = 100
_NO_MODE = MISSING_WORDS | terms("0, ok, good, working, in service, operating, active, right")


def _names_no_mode(text: str) -> bool:
    word = folded(text)
    return word in _NO_MODE or (len(word) > 1 and STATE_WORDS.get(word) is State.RUNNING)


def flag_from_modes(roles: Roles, column: Column, has_as_of: bool) -> None:
    """Where nothing else says which units are still running, they are those with no mode."""
    value = roles.columns.get("value")
    is_marked = value is not None and any(t[0] in ">≥" or t[-1] == "+" for t in value.preview)
    is_flagged = any(not flag.is_about_detection for flag in roles.flags)
    if is_marked or is_flagged or has_as_of or not roles.is_open("lower", "event", "censored"):
        return
    texts = column.levels.texts
    codes = [text for text in texts if _names_no_mode(text)]
    if not codes and (letters := [text for text in texts if folded(text) in ("s", "c")]):
        raise InputError(
            f"{quoted(letters[0])} in {column} may be a mode, or a unit still running; give "
            f"{option('censored', f'{column.name}={letters[0]}')} if it is still running, or "
            "--event none if every unit failed"
        )
    if codes:
        roles.flags.append(Flag(column, "censored", tuple(map(folded, codes))))


def read_modes(roles: Roles, column: Column, rows: Indices, running: Flags) -> Factor:
    """The mode of each of some rows, in order of first appearance. A running unit has none."""
    source, failed = roles.source, rows[~running]
    no_mode = Fault(
        column,
        column.rows_where(lambda text: folded(text) != "0" and _names_no_mode(text)),
        lambda row: "the unit failed, but has no mode; if that is not known, write 'unknown'",
    )
    source.table.refuse([no_mode], failed)
    if not failed.size:
        return Factor((), np.full(rows.size, -1))
    (names, codes), notes = grouping.names_in(column, failed)
    if len(names) > MAX_MODES:
        raise InputError(f"--mode: {column} has more than the limit of {MAX_MODES} modes")
    modes = set(column.levels.codes[failed].tolist())
    has_mode = Fault(
        column,
        np.isin(column.levels.codes, list(modes)),
        lambda row: "the unit is still running, but has the mode of a failure",
    )
    source.table.refuse([has_mode], rows[running])
    source.notes += notes
    source.echo.append(
        f"The failure modes are in {column}: {listed(names)}. For one mode, a unit that failed of "
        "another is right-censored."
    )
    every = np.full(rows.size, -1)
    every[~running] = codes
    return Factor(tuple(names), every)


def of_one_mode(sample: Sample, is_its: Flags) -> Sample:
    """With the other failures as suspensions, at the last age at which each was known to run."""
    closed = sample.closed_left
    last_running = np.where(sample.left, np.minimum(sample.upper, 0.0), sample.lower)
    return (
        Sample.from_intervals(
            np.where(is_its, sample.lower, last_running),
            np.where(is_its, sample.upper, np.inf),
            entry=sample.entry,
            row_numbers=sample.row_numbers,
            closed_left=None if closed is None else closed & (is_its | sample.right),
        )
        .weighted(sample.counts)
        .described(sample.notes, sample.terms)
    )
