import time
from itertools import count
from typing import Any

from django.apps import apps
from django.core.management.base import BaseCommand

from webapp.core.broker import prune_broker
from webapp.core.chores import survive
from webapp.core.monitoring import note_sweep
from webapp.core.steps import Stepped, schedule_overdue
from webapp.execution.placement import HostWatch, place_runs
from webapp.review.inspecting import schedule_inspections
from webapp.review.models import Inspection
from webapp.workers.models import Attempt
from webapp.workers.models.worker import silent_before

INTERVAL_SECONDS = 0.25
PAUSE_AFTER_FAILURE_SECONDS = 2
HOSTS_EVERY = 8
PRUNE_EVERY = 240


class Command(BaseCommand):
    help = "Keep placing waiting runs, and sending a message for every step that is due."

    def handle(self, *args: Any, **options: Any) -> None:
        watch, is_well = HostWatch(), True
        for number in count():
            chores = [_schedule_all, place_runs, note_sweep]
            if number % HOSTS_EVERY == 0 or not is_well:
                chores.append(watch.look)
            if number % PRUNE_EVERY == 0:
                chores.append(prune_broker)
            is_well = [survive(chore) for chore in chores].count(False) == 0
            time.sleep(INTERVAL_SECONDS if is_well else PAUSE_AFTER_FAILURE_SECONDS)


def _schedule_all() -> None:
    schedule_overdue(Attempt, worker__seen_at__gte=silent_before())
    schedule_inspections()
    for model in apps.get_models():
        if issubclass(model, Stepped) and model not in (Attempt, Inspection):
            schedule_overdue(model)
