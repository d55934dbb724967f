"""Work on a host that outlasts a step. Steps only poll it, so a cancel or a stop never waits.

Those who ask for the same work at the same time share it. It stops when no one polls any longer.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from pathlib import Path

from django.core.files import locks

from webapp.core.tasks.threads import run_in_thread
from webapp.datasets.progress import DataPending, Progress

WAIT_SECONDS = 1
ABANDONED_AFTER_SECONDS = 30
LOCK_RETRY_SECONDS = 0.2


class _Work:
    def __init__(self, call: Callable[[Progress], bool]) -> None:
        self.polled_at = time.monotonic()
        self.progress = Progress(self._stop_if_abandoned)
        self.future = run_in_thread(lambda: call(self.progress))

    def _stop_if_abandoned(self) -> None:
        if self.is_abandoned:
            raise DataPending(str(self.progress))

    @property
    def is_abandoned(self) -> bool:
        return time.monotonic() - self.polled_at > ABANDONED_AFTER_SECONDS


_works: dict[tuple[str, Path], _Work] = {}
_works_lock = threading.Lock()


def poll_work(call: Callable[[Progress], bool], *, subject: str, sandbox_folder: Path) -> bool:
    """Start or join the work, and return its result. Raises `DataPending` until it has ended.

    Work that had ended before this sandbox first asked is done anew.
    """
    with _works_lock:
        for key in [key for key, work in _works.items() if work.is_abandoned]:
            del _works[key]
        if (subject, sandbox_folder) not in _works:
            same = (work for (other, _), work in _works.items() if other == subject)
            under_way = next((work for work in same if not work.future.done()), None)
            _works[subject, sandbox_folder] = under_way or _Work(call)
        work = _works[subject, sandbox_folder]
        work.polled_at = time.monotonic()
    if not wait([work.future], WAIT_SECONDS).done:
        raise DataPending(str(work.progress))
    if work.future.exception():
        with _works_lock:
            _works.pop((subject, sandbox_folder), None)
    return work.future.result()


@contextmanager
def exclusive_lock(lock_file: Path, progress: Progress) -> Iterator[None]:
    """Wait for the lock, which another worker that shares the home may hold."""
    with lock_file.open("a") as lock:
        while not locks.lock(lock, locks.LOCK_EX | locks.LOCK_NB):
            progress.advance()
            time.sleep(LOCK_RETRY_SECONDS)
        yield
