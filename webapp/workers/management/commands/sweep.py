import time
from functools import partial
from itertools import count
from typing import Any

from django.apps import apps
from django.core.management.base import BaseCommand
from django.utils import timezone

from webapp.core.broker import prune_broker
from webapp.core.chores import survive
from webapp.core.steps import Stepped, schedule_overdue
from webapp.workers.models import Attempt
from webapp.workers.models.worker import SILENT_AFTER, silent_before
from webapp.workers.placement import place_runs, replace_lost_hosts

INTERVAL_SECONDS = 0.25
PAUSE_AFTER_FAILURE_SECONDS = 5
HOSTS_EVERY = 8
PRUNE_EVERY = 240


class Command(BaseCommand):
    help = "Keep placing waiting runs, and sending a message for every step that is due."

    def handle(self, *args: Any, **options: Any) -> None:
        watching_since = last_success = timezone.now()
        for number in count():
            if timezone.now() - last_success > SILENT_AFTER:  # no heartbeat got through either
                watching_since = timezone.now()
            chores = [_schedule_all, place_runs]
            if number % HOSTS_EVERY == 0:
                chores.append(partial(replace_lost_hosts, watching_since=watching_since))
            if number % PRUNE_EVERY == 0:
                chores.append(prune_broker)
            succeeded = [survive(chore) for chore in chores]
            if any(succeeded):
                last_success = timezone.now()
            time.sleep(INTERVAL_SECONDS if all(succeeded) else PAUSE_AFTER_FAILURE_SECONDS)


def _schedule_all() -> None:
    schedule_overdue(Attempt, worker__seen_at__gte=silent_before())
    for model in apps.get_models():
        if issubclass(model, Stepped) and model is not Attempt:
            schedule_overdue(model)
