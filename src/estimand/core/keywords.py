"""The decorator that makes an unknown keyword an `InputError`, which names the nearest one."""

import inspect
from collections.abc import Callable, Iterable
from functools import WRAPPER_ASSIGNMENTS, partial, wraps
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from estimand.core.errors import check_choice

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Class = TypeVar("Class", bound=type)
Names = Callable[[], Iterable[str]]


class _Decorator(Protocol):
    def __call__(
        self, function: Callable[Arguments, Returned], /
    ) -> Callable[Arguments, Returned]: ...


@overload
def checks_keywords(target: Class, /) -> Class: ...
@overload
def checks_keywords(target: Callable[Arguments, Returned], /) -> Callable[Arguments, Returned]: ...
@overload
def checks_keywords(*, passes_on: Names) -> _Decorator: ...
def checks_keywords(target: Any = None, /, *, passes_on: Names | None = None) -> Any:
    """Refuse a keyword that a public function or constructor does not take.

    The names are checked before the call, so a `TypeError` from inside the function is untouched.

    Args:
        target: A function, or a class, whose constructor is then checked. Write this decorator
            above `@dataclass`, and below `@classmethod`.
        passes_on: For a function with `**options`, this returns the names that those may have.
            It is called only when needed, so the names may be defined or imported later.

    Example:
        @checks_keywords(passes_on=lambda: ("sheet", "encoding"))
        def read(path, **options): ...
    """
    if target is None:
        return partial(_checked, passes_on=passes_on)
    if not isinstance(target, type):
        return _checked(target, passes_on)
    constructor = "__new__" if issubclass(target, tuple) else "__init__"
    setattr(target, constructor, _checked(getattr(target, constructor), passes_on))
    return target


def _checked(
    function: Callable[Arguments, Returned], passes_on: Names | None
) -> Callable[Arguments, Returned]:
    parameters = inspect.signature(function).parameters.values()
    if passes_on is None and any(it.kind is it.VAR_KEYWORD for it in parameters):
        raise TypeError(f"{function.__qualname__} takes any keyword, so it needs passes_on")
    own = [
        it.name
        for it in parameters
        if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)
        and it.name not in ("self", "cls", "_cls")
    ]
    known = frozenset(own)
    called = function.__qualname__.removesuffix(".__init__").removesuffix(".__new__")

    # The options of `read_groups` are listed from its `__kwdefaults__`, which `wraps` would lose.
    @wraps(function, assigned=(*WRAPPER_ASSIGNMENTS, "__kwdefaults__"))
    def checked(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if keywords and not known.issuperset(keywords):
            choices = dict.fromkeys([*own, *passes_on()] if passes_on else own)
            for name in keywords:
                check_choice(f"option for {called}", name, choices)
        return function(*args, **keywords)

    return checked
