"""A result that has no view of its own, as a table of its fields."""

from typing import Any

from estimand.core.result import ResultBase
from estimand.report.text.parts import View, number, plain, table


def fields_view(result: ResultBase) -> View:
    fields = result.to_dict()
    notes = fields.pop("notes", ())
    yield plain(next(it.__name__ for it in type(result).__mro__ if it.__name__[0] != "_"), "answer")
    yield table(("Field", "Value"), ((name, _text(it)) for name, it in fields.items()), (0, 1))
    yield from map(plain, notes)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_text(item)}" for name, item in value.items())
    return number(value, 6) if isinstance(value, float) else "none" if value is None else str(value)
