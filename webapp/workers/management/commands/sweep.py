import logging
import time
from collections.abc import Callable
from itertools import count
from typing import Any

from django.core.management.base import BaseCommand
from django.db import connection

from webapp.core.broker import prune_broker
from webapp.core.steps import schedule_overdue
from webapp.entries.models import Agent, Archive, Run
from webapp.workers.models import Attempt
from webapp.workers.placement import place_runs

logger = logging.getLogger(__name__)

INTERVAL_SECONDS = 0.5
PRUNE_EVERY = 120


class Command(BaseCommand):
    help = "Keep placing waiting runs, and sending a message for every step that is due."

    def handle(self, *args: Any, **options: Any) -> None:
        for number in count():
            _try(_schedule_all)
            _try(place_runs)
            if number % PRUNE_EVERY == 0:
                _try(prune_broker)
            time.sleep(INTERVAL_SECONDS)


def _schedule_all() -> None:
    for model in (Attempt, Run, Agent, Archive):
        schedule_overdue(model)


def _try(chore: Callable[[], None]) -> None:
    try:
        chore()
    except Exception:
        logger.exception("The sweep could not finish %s", chore.__name__)
        connection.close()  # it may be what broke
        time.sleep(5)
