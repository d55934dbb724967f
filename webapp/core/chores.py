"""Work that a long-lived process repeats, whatever went wrong the last time."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connection

from webapp.core.outages import is_outage

logger = logging.getLogger(__name__)


def survive(chore: Callable[[], object]) -> bool:
    """False when the chore failed."""
    try:
        chore()
    except Exception as error:
        if is_outage(error):
            logger.warning("A chore waits for a service that is down: %r", error)
        else:
            logger.exception("A chore failed, and will be tried again")
        connection.close()  # it may be what broke
        return False
    return True


def repeat_in_background(chore: Callable[[], object], pause_seconds: float) -> None:
    def repeat() -> None:
        while True:
            survive(chore)
            time.sleep(pause_seconds)

    threading.Thread(target=repeat, daemon=True).start()
