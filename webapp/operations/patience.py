"""Calling something that may never return."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from django.conf import settings
from django.db import connections

Value = TypeVar("Value")


def in_background(call: Callable[[], Value]) -> Future[Value]:
    """Unlike an executor's, its thread does not keep the process from ending."""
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
