"""Their tables stay, and now belong to `core` and `entries`."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("operations", "0001_initial"),
        ("entries", "0008_pruning"),
        ("core", "0002_service_records"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.DeleteModel("GradingTimes"),
                migrations.DeleteModel("Pruning"),
                migrations.DeleteModel("Pulse"),
            ]
        ),
    ]
