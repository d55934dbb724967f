"""The model comes from `operations`, and keeps its table."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("entries", "0007_counting_and_retries"), ("operations", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Pruning",
                    fields=[
                        (
                            "run",
                            models.OneToOneField(
                                on_delete=models.CASCADE,
                                primary_key=True,
                                related_name="pruning",
                                serialize=False,
                                to="entries.run",
                            ),
                        ),
                        ("artefacts", models.JSONField(default=list)),
                        ("pruned_at", models.DateTimeField()),
                    ],
                    options={"db_table": "operations_pruning"},
                ),
            ]
        ),
    ]
