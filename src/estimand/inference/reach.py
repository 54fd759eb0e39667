"""Whether the data reach an answer and its limits, or leave them to the model."""

import math
from collections.abc import Mapping

from estimand.core.notes import Note
from estimand.data.extent import FEW_AT_RISK, Extent, first_followed
from estimand.inference.models.model import Model
from estimand.targets import Target

_NEGLIGIBLE_ENTRY = 0.5
"""Units that entered before this share of the time to the first event saw the curve begin."""
_WIDE_BIN = 4
"""A bin whose share is over so many standard errors hides more than sampling error does."""


def reach(
    model: Model, target: Target, value: float, limits: Mapping[str, float], strategy: str
) -> tuple[bool, Note]:
    """Whether the estimate or a limit lies beyond the data, and a sentence on how far.

    `limits` has those that were asked for, by their side.
    """
    answer, condition = _Answer(model, target, value, limits, strategy), model.condition
    beyond, text = answer.against(model.extent)
    if not (condition and condition.at):
        return beyond, Note("reach", f"{text[0].upper()}{text[1:]}.")
    # Carrying the data to other conditions stretches their times, but follows no unit for longer.
    if not (beyond or target.needs_finite_mean):
        is_unseen, why = answer.against(Extent.of(model.sample))
        if is_unseen:
            return True, Note("reach", f"{why[0].upper()}{why[1:]}.")
    text = f"With the data carried to these conditions, {text}."
    return beyond or bool(condition.outside), Note("reach" if beyond else "within", text)


def short(recorded: float) -> float:
    """A value as it was typed, or else to six digits."""
    return recorded if float(f"{recorded:.10g}") == recorded else float(f"{recorded:.6g}")


class _Answer:
    def __init__(
        self, model: Model, target: Target, value: float, limits: Mapping[str, float], strategy: str
    ) -> None:
        self.model, self.target, self.strategy = model, target, strategy
        self.place = target.place(value, model.terms)
        places = {side: target.place(limit, model.terms) for side, limit in limits.items()}
        # The limits of a quantile are values too. Those of a probability lie at its own point.
        are_values = not (target.unit or target.area_until or target.needs_finite_mean)
        self.limits = {side: place[1] for side, place in places.items() if place and are_values}

    def against(self, extent: Extent) -> tuple[bool, str]:
        target, end = self.target, self._amount(extent.most)
        span = f"from {short(extent.first_event):,.10g} to {end}"
        if self.place is None:
            return False, f"the data run {span}"
        subject, x = self.place
        if target.needs_finite_mean and extent.unfinished:
            return True, f"the mean depends on what happens after the data end, at {end}"
        if math.isnan(x):
            return True, f"the data do not fix the target. They run {span}"
        if self.model.assumes_order:
            return True, (
                f"{subject} depends on which mode tends to strike first between two inspections, "
                "which the data cannot show, so the answer rests on an assumed order"
            )
        if self.strategy != "nonparametric" and (reason := self._before_entry(subject, extent)):
            return True, reason
        if target.needs_finite_mean and x <= extent.most:
            return False, f"no value is known to lie above {end}"
        last = extent.most if self.strategy == "nonparametric" else extent.last_followed
        if target.area_until is not None and x <= last:
            return False, f"the data, which end at {end}, reach {subject}"
        if extent.first_event <= x <= last:
            reason = self._outer_limits(subject, extent) or self._inside_a_bin(subject, x)
            if reason and self.strategy != "nonparametric":
                return True, reason
            return False, f"{subject} lies within the data, which run {span}"
        if self.strategy == "nonparametric":
            return x > last, f"{subject} lies outside the recorded values, which run {span}"
        if x == math.inf:
            return True, f"the curve does not get there within the data, which end at {end}"
        return True, f"{subject} {self._how_far(x, extent)}, so the answer {self._rests_on()}"

    def _how_far(self, x: float, extent: Extent) -> str:
        if extent.last_followed < x <= extent.most:
            return f"lies past {self._end_of_follow_up(extent)}"
        edge, name = (
            (extent.most, "largest") if x > extent.most else (extent.first_event, "smallest")
        )
        in_ratio = edge > 0 and 0 < x < math.inf
        distance = f"{x / edge:.3g} times" if in_ratio else f"{abs(x - edge):.3g} from"
        return f"lies beyond the data, at {distance} the {name} value ({self._amount(edge)})"

    def _outer_limits(self, subject: str, extent: Extent) -> str | None:
        """A limit on the last value counts, as the floor stops there for want of another one."""
        is_least_count = self.model.discrete and extent.first_event == 0
        passed = []
        if self.limits.get("lower", math.inf) <= extent.first_event and not is_least_count:
            smallest = self._amount(extent.first_event)
            passed.append(f"lower limit lies at or below the smallest value ({smallest})")
        if self.limits.get("upper", -math.inf) >= extent.last_followed:
            passed.append(f"upper limit lies at or past {self._end_of_follow_up(extent)}")
        if not passed:
            return None
        return (
            f"for {subject}, the {' and the '.join(passed)}, so "
            f"{'that limit' if len(passed) == 1 else 'each limit'} {self._rests_on()}"
        )

    def _inside_a_bin(self, subject: str, x: float) -> str | None:
        data = self.model.nonparametric
        if data is None or data.overlaps:
            return None
        least, most = data.curve.at(x)
        middle = (least + most) / 2
        if most - least <= _WIDE_BIN * math.sqrt(middle * (1 - middle) / data.sample.counts.sum()):
            return None
        return (
            f"{subject} lies inside a bin that holds {100 * (most - least):.2g}% of the units, so "
            "the answer rests on the curve's shape there, which the sample cannot check"
        )

    def _before_entry(self, subject: str, extent: Extent) -> str | None:
        entry = first_followed(self.model.sample)
        if entry <= max(self.target.first_age, _NEGLIGIBLE_ENTRY * extent.first_event):
            return None
        return (
            f"{subject} depends on the share below {self._amount(entry)}, where hardly any unit "
            f"was followed, so the answer {self._rests_on()}"
        )

    def _end_of_follow_up(self, extent: Extent) -> str:
        amount = self._amount(extent.last_followed)
        if extent.last_followed < extent.most:
            return f"{amount}, which fewer than {FEW_AT_RISK} units are known to outlast"
        return f"the largest value ({amount})"

    def _rests_on(self) -> str:
        if self.strategy == "flexible":
            return "is an extrapolation, which the sample cannot check"
        return "holds only if a candidate is right out there"

    def _amount(self, value: float) -> str:
        return self.model.terms.amount(short(value))
