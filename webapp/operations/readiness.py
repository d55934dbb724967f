"""Whether this web process can serve. Results are cached, so that the services are rarely asked."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from webapp.core import schema
from webapp.core.storage import files
from webapp.core.tasks import broker
from webapp.core.tasks.threads import run_in_thread

logger = logging.getLogger(__name__)

OK, FAILING, SILENT, UNMIGRATED = "ok", "failing", "not answering", "not migrated"
TIMEOUT_SECONDS = 2.0
FRESH_SECONDS = 2.0
ABANDON_SECONDS = 60.0  # a connection can hang on after its server is back


class ServiceProbe:
    def __init__(self, name: str, probe: Callable[[], str | None]) -> None:
        self.name, self._probe = name, probe
        self._lock = threading.Lock()
        self._future: Future[str] | None = None
        self._started_at = 0.0
        self._was_failing = False

    def poll(self) -> tuple[Future[str], float]:
        """Return the latest probe, starting one if it is stale, and the deadline for waiting."""
        with self._lock:
            age = time.monotonic() - self._started_at
            max_age = FRESH_SECONDS if self._future and self._future.done() else ABANDON_SECONDS
            if not self._future or age > max_age:
                self._future, self._started_at = run_in_thread(self._run), time.monotonic()
            return self._future, self._started_at + TIMEOUT_SECONDS

    def _run(self) -> str:
        try:
            state = self._probe() or OK
        except Exception:  # its message may name hosts and users, so it stays in the log
            if not self._was_failing:
                logger.exception("The %s is failing", self.name)
            state = FAILING
        self._was_failing = state == FAILING
        return state


PROBES = (
    ServiceProbe("database", lambda: UNMIGRATED if schema.pending_migrations() else OK),
    ServiceProbe("broker", broker.probe_broker),
    ServiceProbe("storage", files.probe_storage),
)


def service_states() -> dict[str, str]:
    schema.known_migrations()  # slow once, and no fault of the database's
    polled = {probe.name: probe.poll() for probe in PROBES}
    for future, until in polled.values():
        wait([future], timeout=max(until - time.monotonic(), 0))
    return {name: each.result() if each.done() else SILENT for name, (each, _) in polled.items()}
