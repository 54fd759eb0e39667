"""Name the quantity, not the model: estimates whose intervals allow for the choice of model."""

import lazy_loader

__version__ = "0.4.0"

# The names in __init__.pyi load on first use, so that `estimand --help` does not wait for Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
