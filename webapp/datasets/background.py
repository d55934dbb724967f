"""Work on a host that outlasts a step. Steps only look in, so a cancel or a stop never waits.

Those who ask for the same work at the same time share it. It stops when no one asks any longer.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.files import locks

from webapp.datasets.errors import DataPending
from webapp.datasets.progress import Progress

PATIENCE_SECONDS = 1
FORGOTTEN_AFTER_SECONDS = 30
LOCK_RETRY_SECONDS = 0.2


class _Work:
    def __init__(self, do: Callable[[Progress], bool]) -> None:
        self.asked_at, self.ended = time.monotonic(), threading.Event()
        self.progress = Progress(self._stop_if_forgotten)
        self.outcome: bool | Exception = False
        threading.Thread(target=self._run, args=[do], daemon=True).start()

    def _run(self, do: Callable[[Progress], bool]) -> None:
        try:
            self.outcome = do(self.progress)
        except Exception as error:  # noqa: BLE001 - it is raised to those who ask
            self.outcome = error
        self.ended.set()

    def _stop_if_forgotten(self) -> None:
        if self.is_forgotten:
            raise DataPending(str(self.progress))

    @property
    def is_forgotten(self) -> bool:
        return time.monotonic() - self.asked_at > FORGOTTEN_AFTER_SECONDS


_works: dict[tuple[str, Path], _Work] = {}
_asking = threading.Lock()


def outcome_of(do: Callable[[Progress], bool], *, subject: str, asker: Path) -> bool:
    """Raises `DataPending` until it has ended. Work that ended before one asked is done anew."""
    with _asking:
        for key in [key for key, work in _works.items() if work.is_forgotten]:
            del _works[key]
        if (subject, asker) not in _works:
            same = (work for (other, _), work in _works.items() if other == subject)
            under_way = next((work for work in same if not work.ended.is_set()), None)
            _works[subject, asker] = under_way or _Work(do)
        work = _works[subject, asker]
        work.asked_at = time.monotonic()
    if not work.ended.wait(PATIENCE_SECONDS):
        raise DataPending(str(work.progress))
    if isinstance(work.outcome, Exception):
        with _asking:
            _works.pop((subject, asker), None)
        raise work.outcome
    return work.outcome


@contextmanager
def alone(lock_file: Path, progress: Progress) -> Iterator[None]:
    """Two workers can share a home."""
    with lock_file.open("a") as lock:
        while not locks.lock(lock, locks.LOCK_EX | locks.LOCK_NB):
            progress.advance()
            time.sleep(LOCK_RETRY_SECONDS)
        yield
