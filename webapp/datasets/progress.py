"""How far work on a dataset has come, and the errors that say that it is not there yet."""

import threading
from collections.abc import Callable

from django.template.defaultfilters import filesizeformat


class Progress:
    """How far work on a dataset has come. `on_advance` can stop the work by raising."""

    def __init__(self, on_advance: Callable[[], object] = lambda: None) -> None:
        self._on_advance, self._counting = on_advance, threading.Lock()
        self.begin("its worker is checking it")

    def begin(self, stage: str, *, total: int = 0, done: int = 0) -> None:
        self._stage, self._total, self._done = stage, total, done

    def advance(self, size: int = 0) -> None:
        with self._counting:
            self._done += size
        self._on_advance()

    def __str__(self) -> str:
        share = f" ({filesizeformat(self._done)} of {filesizeformat(self._total)})"
        return waiting_for_data(self._stage + share * bool(self._total))


def waiting_for_data(why: str) -> str:
    return f"Waiting for the competition's data: {why}."


class DataPending(Exception):
    """The data is on its way. The message says how far it has come, and anyone may read it."""


class DamagedDataset(Exception):
    """The bucket's copy is not what the site published."""
