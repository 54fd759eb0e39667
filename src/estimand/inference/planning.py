"""Demonstration tests: the units, or the test time, that show a reliability."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from scipy import special

from estimand.core.errors import InputError, check_number, check_whole
from estimand.core.keywords import checks_keywords
from estimand.core.result import ResultBase

MAX_TESTED = 10**12
LIKELY_PASS = 0.9


@dataclass(frozen=True, repr=False)
class Plan(ResultBase):
    """Test `units` for `time` each. At most `failures` then show `reliability` at `life`."""

    units: int
    time: float | None
    failures: int
    reliability: float
    life: float | None
    level: float
    shape: float | None
    solved_for: str
    """Which of "units", "time" and "reliability" was found."""
    reliability_to_pass: float
    """The true reliability at `life` with which the test is passed 9 times in 10."""


@checks_keywords
def plan(
    reliability: float | None = None,
    *,
    life: float | None = None,
    units: int | None = None,
    time: float | None = None,
    failures: int = 0,
    shape: float | None = None,
    level: float = 0.95,
) -> Plan:
    """Plan a test that demonstrates a reliability, by the exact binomial bound.

    Leave out `units` to find them, give them to find the `time`, or leave out `reliability` to
    find what a given test shows. Failed units are not replaced.

    Args:
        reliability: The share of units that must outlast `life`, such as 0.9.
        life: The age at which that is required.
        units: The number of units on test.
        time: How long each is tested; by default for `life`.
        failures: The most failures with which the test is passed.
        shape: A known Weibull shape, which a `time` other than `life` needs. 1 is the exponential.
        level: The confidence level of the lower bound.
    """
    level = check_number("the level", level, 0, 1)
    failures = check_whole("failures", failures, 0, MAX_TESTED - 1)
    life, time, shape = (
        None if given is None else check_number(name, given, 0)
        for name, given in (("the life", life), ("the time", time), ("the shape", shape))
    )
    if reliability is not None:
        reliability = check_number("the reliability (0.9 for 90%)", reliability, 0, 1)
    if units is not None:
        what = f"with {failures:,} failures allowed, units"
        units = check_whole(what, units, failures + 1, MAX_TESTED)
    if life is None and (time is not None or shape is not None):
        raise InputError("a test time or a shape needs the life at which reliability is required")
    if shape is None and time not in (None, life):
        raise InputError(
            "a test time other than the life needs a known Weibull shape; with none, test for "
            "the life itself"
        )
    stretch = 1.0  # the cumulative hazard of the test, over that of the life
    if time and life and shape:
        stretch = math.exp(min(max(shape * math.log(time / life), -600), 600))

    def shown(tested: int, chance: float = level) -> float:
        """The cumulative hazard of the test with which it is failed with that chance."""
        lost = float(special.betaincinv(failures + 1, tested - failures, chance))
        return -math.log1p(-lost) if lost < 1 else math.inf

    if reliability is None:
        if units is None:
            raise InputError("give the reliability to show, or the units to see what they show")
        solved_for, reliability = "reliability", math.exp(-shown(units) / stretch)
    elif units is None:
        allowed = -math.log(reliability) * stretch * (1 + 1e-12)
        sizes = range(MAX_TESTED + 1)
        solved_for = "units"
        units = bisect_left(sizes, True, failures + 1, key=lambda size: shown(size) <= allowed)
        if units > MAX_TESTED:
            raise InputError(f"the test would take more than the limit of {MAX_TESTED:.0e} units")
    elif time is not None or life is None or shape is None:
        raise InputError(
            "to find the test time for these units, give the life and a known Weibull shape, and "
            "no time; to see what they show, leave out the reliability"
        )
    else:
        solved_for, stretch = "time", shown(units) / -math.log(reliability)
        if abs(log_ratio := math.log(stretch) / shape) > 300:
            raise InputError(f"with a shape of {shape:g}, the test time is beyond any use")
        time = life * math.exp(log_ratio)
    to_pass = math.exp(-shown(units, 1 - LIKELY_PASS) / stretch)
    return Plan(units, time or life, failures, reliability, life, level, shape, solved_for, to_pass)
