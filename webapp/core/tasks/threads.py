"""Running work in daemon threads. Unlike a thread pool's, they never keep a process from ending."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

from django.conf import settings
from django.db import connection, connections

from webapp.core.errors import is_outage

logger = logging.getLogger(__name__)

THREADS = 8
Item = TypeVar("Item")
Value = TypeVar("Value")

# Entered around a copy that can take minutes. The web server serves other uploads meanwhile.
long_copy: ContextVar[Callable[[], AbstractContextManager[object]]] = ContextVar(
    "long_copy", default=nullcontext
)


def run_in_thread(call: Callable[[], Value]) -> Future[Value]:
    """Start a call that may never return, so that the caller can wait for it with a timeout."""
    future: Future[Value] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except Exception as error:  # noqa: BLE001 - whoever waits gets it
            future.set_exception(error)
        finally:
            if settings.configured:
                connections.close_all()

    threading.Thread(target=work, daemon=True).start()
    return future


def parallel_for_each(items: Iterable[Item], work: Callable[[Item], object]) -> None:
    """Process the items in several threads, taking each only when a thread comes free.

    After an error no more are taken, and the first error is raised.
    """
    remaining, items_lock = iter(items), threading.Lock()
    errors: list[Exception] = []

    def work_through() -> None:
        try:
            while not errors:
                with items_lock:
                    item = next(remaining, None)
                if item is None:
                    return
                work(item)
        except Exception as error:  # noqa: BLE001 - it is raised below
            errors.append(error)

    threads = [threading.Thread(target=work_through, daemon=True) for _ in range(THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def run_logging_errors(call: Callable[[], object]) -> bool:
    """Make a call that will be repeated anyway. If it fails, log that and return False."""
    try:
        call()
    except Exception as error:
        if is_outage(error):
            logger.warning("A chore waits for a service that is down: %r", error)
        else:
            logger.exception("A chore failed, and will be tried again")
        connection.close()  # it may be what broke
        return False
    return True


def repeat_in_background(call: Callable[[], object], pause_seconds: float) -> None:
    def repeat() -> None:
        while True:
            run_logging_errors(call)
            time.sleep(pause_seconds)

    threading.Thread(target=repeat, daemon=True).start()
