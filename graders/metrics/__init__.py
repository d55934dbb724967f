"""The metrics: one module for each family, with the cell kinds and checks that only it needs.

To add a metric, decorate a function with `graders.registry.metric` in any module of this package.
The modules are imported at the first look-up, so there is no list to edit.
"""

import functools
import importlib
import pkgutil
from typing import Generic

from graders import registry
from graders.errors import InvalidDeclaration
from graders.registry import Entry, Registry
from graders.report import did_you_mean

ENTRY_POINT_GROUP = "medalboard.metrics"


class Lookup(Generic[Entry]):
    """Finds a registered part by name, after importing the modules that may define it."""

    def __init__(self, source: Registry[Entry]) -> None:
        self._noun, self._entries = source.noun, source.entries

    def names(self) -> list[str]:
        _import_families()
        _import_plugins()
        return sorted(self._entries)

    def __getitem__(self, name: str) -> Entry:
        _import_families()
        if name not in self._entries and name not in self.names():
            hint = did_you_mean(name, self.names()) or f" Choose from {', '.join(self.names())}."
            raise InvalidDeclaration(f"There is no {self._noun} {name!r}.{hint}")
        return self._entries[name]


METRICS = Lookup(registry.metrics)
CELL_KINDS = Lookup(registry.cell_kinds)
CHECKS = Lookup(registry.checks)
ANSWER_READERS = Lookup(registry.answer_readers)


@functools.cache
def _import_families() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)


@functools.cache
def _import_plugins() -> None:
    # Scanning installed packages is slow, so it waits for a name that is not built in.
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        entry_point.load()
