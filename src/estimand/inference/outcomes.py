"""Each group's result or error, and their JSON. Importing this loads no compiled code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from estimand.core.errors import EstimandError
from estimand.core.strict import FORMAT
from estimand.data.reading import Group, Reading

if TYPE_CHECKING:
    from estimand.inference.results import Estimate
    from estimand.targets import Target

Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """A group's result, or the error that it gave."""

    group: Group
    target: "Target | None"
    result: Result | None
    error: EstimandError | None = None
    beside: "tuple[Estimate, ...]" = ()
    """The other strategies' estimates that were worked out to compare with it."""

    def unwrap(self) -> Result:
        """The result; or else the error is raised."""
        if self.result is None:
            assert self.error is not None
            raise self.error
        return self.result

    @property
    def average(self) -> "Estimate | None":
        return next((other for other in self.beside if other.strategy == "average"), None)

    def to_dict(self) -> dict[str, Any]:
        named: dict[str, Any] = dict(self.group.keys)
        if self.result is None:
            blank = {"target": str(self.target), "value": None, "lower": None, "upper": None}
            return (
                named
                | (blank if self.target else {})
                | {"error": str(self.error), "notes": [str(self.error)]}
            )
        beside = {"average": self.average.to_dict()} if self.average else {}
        return named | self.result.to_dict() | beside  # type: ignore[attr-defined]


def document(reading: Reading, outcomes: Sequence[Outcome[Any]]) -> dict[str, Any]:
    source = {"name": reading.name, "sha256": reading.sha256}
    return {
        "format": FORMAT,
        "results": [outcome.to_dict() for outcome in outcomes],
        "input": source | {"reading": list(reading.echo), "notes": list(reading.notes)},
    }


def attempt(group: Group, target: "Target | None", work: Callable[[], Result]) -> Outcome[Result]:
    if group.error:
        return Outcome(group, target, None, group.error)
    try:
        return Outcome(group, target, work())
    except EstimandError as error:
        return Outcome(group, target, None, error)
