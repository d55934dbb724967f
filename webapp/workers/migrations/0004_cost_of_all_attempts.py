from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import Count, Q, Sum


def count_all_attempts(apps: StateApps, schema_editor: object) -> None:
    """An entry's cost had left out its lost, stopped and cancelled attempts."""
    ended = apps.get_model("workers", "Attempt").objects.exclude(state__in=["starting", "running"])
    costs = (
        ended.order_by()
        .values_list("run__entry")
        .annotate(
            Sum("cost_usd"),
            Count("run", distinct=True),
            unpriced=Count("pk", filter=Q(cost_usd=None)),
        )
    )
    for entry_id, total, runs, unpriced in list(costs):
        entry = apps.get_model("entries", "Entry").objects.filter(pk=entry_id)
        entry.update(cost_usd=None if unpriced else total / runs, is_unpriced=unpriced > 0)


class Migration(migrations.Migration):
    dependencies = [
        ("entries", "0007_counting_and_retries"),
        ("workers", "0003_joining"),
    ]

    operations = [migrations.RunPython(count_all_attempts, migrations.RunPython.noop)]
