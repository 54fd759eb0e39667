"""How functions are compiled and cached. All of Numba's options are set here.

Compiled code allocates nothing and counts no references: Python owns every array, and small
work space comes from the stack (`pointers.scratch`).
"""

import re
from collections.abc import Callable
from functools import cache, wraps
from hashlib import sha256
from pathlib import Path
from threading import get_ident
from typing import Any, TypeVar, cast

from numba import cfunc, njit, types
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

deferred: dict[int, BaseException] = {}
"""By thread, what Python code raised when compiled code called it, which the entry then raises."""

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (estimand[\w.]*) import ([\w, ]*)", re.MULTILINE)


def routine(function: Function) -> Function:
    """A function that compiled code may call."""
    return _internal(function)


def inline(function: Function) -> Function:
    """A routine that is copied into its callers, so that their loops can be vectorised."""
    return _internal(function, forceinline=True)


def summing(function: Function) -> Function:
    """A routine on finite numbers whose sums may be taken in any order."""
    return _internal(function, fastmath=True)


def shared(function: Function) -> Function:
    """A small routine that Python may call too. Python must never call the other kinds."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def _internal(function: Any, fastmath: bool = False, forceinline: bool = False) -> Any:
    # Left alone, Numba compiles a function again for each constant among its arguments, and one
    # from `register_jitable` again for each kind of caller. That doubles the first run's wait.
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    compiled = njit(fastmath=fastmath, forceinline=forceinline, **bare, **_OPTIONS)(function)
    typed = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: typed(tuple(map(types.unliteral, args)), kws)
    return compiled


def entry(function: Function) -> Function:
    """A function that Python calls: compiled on first use, cached on disk, free of the GIL."""
    compiled = _cached(
        function, function.__module__, lambda **more: njit(nogil=True, **_OPTIONS, **more)
    )

    @wraps(function)
    def checked(*args: Any) -> Any:
        result = compiled(*args)
        if deferred and (error := deferred.pop(get_ident(), None)):
            raise error
        return result

    return cast(Function, checked)


def callback(function: Callable[..., None], signature: Any, specialised_for: str) -> Any:
    """Compile `function` now, for compiled code to call by its `.address`."""
    return _cached(function, specialised_for, lambda **more: cfunc(signature, **_OPTIONS, **more))


def _cached(function: Any, module: str, compiler: Callable[..., Any]) -> Any:
    # Numba watches only the function's own file, and functions of one name share an index that
    # has no lock. A name made from everything that the code depends on avoids both faults.
    sources = sorted(_sources(module, set()) | _sources(function.__module__, set()))
    stamp = sha256(b"".join(_read(source)[0] for source in sources)).hexdigest()[:12]
    function.__qualname__ = f"{function.__name__}_{module.rpartition('.')[2]}_{stamp}"
    try:
        return compiler(cache=True)(function)
    except RuntimeError:  # no folder can be written to
        return compiler(cache=False)(function)


def _sources(module: str, found: set[str]) -> set[str]:
    """The module, and those of ours that it imports, however indirectly."""
    if module not in found:
        found.add(module)
        for imported in _read(module)[1]:
            _sources(imported, found)
    return found


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A module's digest and imports, if it takes part in compiled code."""
    path = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    if b"estimand.compiled" not in source and not module.startswith("estimand.compiled."):
        return b"", []
    imports = []
    for home, names in _IMPORT.findall(source):  # any of the names may be a module too
        imports += [home, *(home + b"." + name for name in names.split(b", ") if name)]
    return sha256(source).digest(), [name.decode() for name in imports]
