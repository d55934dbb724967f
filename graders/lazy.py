"""NumPy and polars, imported on first use.

Web processes list metrics and read declarations but never compute, so modules here take `np` and
`pl` from this one, postpone their annotations, and touch neither at import.
"""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["np", "pl"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(importlib.import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


if TYPE_CHECKING:
    import numpy as np
    import polars as pl
else:
    np = _LazyModule("numpy")
    pl = _LazyModule("polars")
