"""What was under way when a backup was made, and cannot go on in the restored site."""

from datetime import datetime

from django.apps import apps
from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Coalesce, Greatest

from webapp.core.steps import Stepped
from webapp.datasets.models import Dataset
from webapp.execution import outcomes
from webapp.workers.membership import mark_site
from webapp.workers.models import LIVE_STATES, Attempt, Worker


@transaction.atomic
def resume(made_at: datetime) -> int:
    """Gives the number of attempts whose sandboxes stayed behind. Their runs begin again."""
    live = list(Attempt.objects.filter(state__in=LIVE_STATES))
    for attempt in live:
        outcomes.stop(attempt, "The site was restored from a backup.")
    ended_at = Greatest(Value(made_at), Coalesce("started_at", "created_at"))
    # No one is to pay for the time that the backup lay on a shelf.
    Attempt.objects.filter(pk__in=[attempt.pk for attempt in live]).update(ended_at=ended_at)
    Attempt.objects.holding().update(due_at=None)
    Worker.objects.update(seen_at=None, home_key="")  # their names are free for new homes
    Dataset.objects.all().delete()  # they describe copies in the old bucket, and are made on demand
    mark_site()
    for model in apps.get_models():
        if issubclass(model, Stepped):
            model._base_manager.exclude(lease=None).update(lease=None, leased_until=None)
    return len(live)
