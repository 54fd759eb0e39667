"""What a result has to say beside its numbers."""

from typing import Any, Self


class Note(str):
    """A sentence for the user, with a `code` by which a program or a view can pick it out.

    It prints, compares and goes to JSON as its text. The wording may change; the code does not.
    """

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, str(self))


def has_code(note: str, code: str) -> bool:
    """Whether a note has this code. One that is plain text has none."""
    return isinstance(note, Note) and note.code == code
