"""Work that a long-lived process repeats, whatever went wrong the last time."""

import logging
from collections.abc import Callable

from django.db import connection

logger = logging.getLogger(__name__)


def survive(chore: Callable[[], object]) -> bool:
    """False when the chore failed."""
    try:
        chore()
    except Exception:
        logger.exception("A chore failed, and will be tried again")
        connection.close()  # it may be what broke
        return False
    return True
