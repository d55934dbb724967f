"""One module for each family of competitions. The order of rows and of random draws matters.

With `corrected`, a recipe mends the faults that have a `correction` in the catalog. What it writes
then is a version's data too, so it must never change either.
"""

import pkgutil
from importlib import import_module


def load() -> None:
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
