"""Transfers side by side."""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

THREADS = 8
Item = TypeVar("Item")


def for_each(items: Iterable[Item], work: Callable[[Item], object]) -> None:
    """Items are taken only as threads come free. After an error none is, and it is raised."""
    remaining, taking = iter(items), threading.Lock()
    errors: list[Exception] = []

    def work_through() -> None:
        try:
            while not errors:
                with taking:
                    item = next(remaining, None)
                if item is None:
                    return
                work(item)
        except Exception as error:  # noqa: BLE001 - it is raised below
            errors.append(error)

    # Not an executor's threads, for which a stopping process would wait.
    threads = [threading.Thread(target=work_through, daemon=True) for _ in range(THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
