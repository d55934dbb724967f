"""NumPy and polars, imported on first use.

Web processes list metrics and read declarations but never compute, so modules here take `np` and
`pl` from this one, postpone their annotations, and touch neither at import.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any, TypeAlias

__all__ = ["Booleans", "Floats", "Indices", "Integers", "load", "np", "pl"]

# NumPy and scikit-learn add these as they are imported, which may be while polars' threads read
# the environment. glibc then frees the list under the reader, and the process crashes. Both
# libraries leave alone what is already set, so their own values are set here, before any thread.
os.environ.setdefault("OPENBLAS_MAIN_FREE", "1")
os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
os.environ.setdefault("KMP_INIT_AT_FORK", "FALSE")


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


def load() -> None:
    """Import both now, in the order in which grading needs them."""
    importlib.import_module("polars")
    importlib.import_module("numpy")


if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray
else:
    np = _LazyModule("numpy")
    pl = _LazyModule("polars")

Floats: TypeAlias = "NDArray[np.float64]"
Integers: TypeAlias = "NDArray[np.int64]"
Indices: TypeAlias = "NDArray[np.intp]"
Booleans: TypeAlias = "NDArray[np.bool_]"
