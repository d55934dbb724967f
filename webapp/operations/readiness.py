"""Whether this web process can serve. However often it is asked, it rarely asks the services."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from webapp.core import schema
from webapp.operations import probes
from webapp.operations.patience import in_background

logger = logging.getLogger(__name__)

OK, FAILING, SILENT, UNMIGRATED = "ok", "failing", "not answering", "not migrated"
PATIENCE_SECONDS = 2.0
FRESH_SECONDS = 2.0
ABANDON_SECONDS = 60.0  # a connection can hang on after its server is back


class Part:
    def __init__(self, name: str, probe: Callable[[], str | None]) -> None:
        self.name, self._probe = name, probe
        self._lock = threading.Lock()
        self._asked: Future[str] | None = None
        self._asked_at = 0.0
        self._was_failing = False

    def ask(self) -> tuple[Future[str], float]:
        """The latest probe, and until when it is worth waiting for."""
        with self._lock:
            age = time.monotonic() - self._asked_at
            if not self._asked or age > (FRESH_SECONDS if self._asked.done() else ABANDON_SECONDS):
                self._asked, self._asked_at = in_background(self._state), time.monotonic()
            return self._asked, self._asked_at + PATIENCE_SECONDS

    def _state(self) -> str:
        try:
            state = self._probe() or OK
        except Exception:  # its words may name hosts and users, so they stay in the log
            if not self._was_failing:
                logger.exception("The %s is failing", self.name)
            state = FAILING
        self._was_failing = state == FAILING
        return state


PARTS = (
    Part("database", lambda: UNMIGRATED if schema.pending_migrations() else OK),
    Part("broker", probes.touch_broker),
    Part("storage", probes.touch_storage),
)


def states() -> dict[str, str]:
    schema.known_migrations()  # slow once, and no fault of the database's
    asked = {part.name: part.ask() for part in PARTS}
    for future, until in asked.values():
        wait([future], timeout=max(until - time.monotonic(), 0))
    return {name: each.result() if each.done() else SILENT for name, (each, _) in asked.items()}
