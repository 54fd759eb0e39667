"""Name the quantity, not the model: estimates whose intervals allow for the choice of model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from estimand.errors import EstimandError, InputError, NoEstimateError

if TYPE_CHECKING:
    from estimand.data.sample import Sample

__version__ = "0.1.0"

# Loaded on first use, so that `import estimand` and `estimand --help` do not wait for Numba.
_HOMES = {
    "Sample": "data.sample",
}

__all__ = ["EstimandError", "InputError", "NoEstimateError", "Sample"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'estimand' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"estimand.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
