"""Models change their names and apps, and keep their tables."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial"), ("operations", "0001_initial")]

    operations = [
        migrations.AlterModelTable("leftover", "core_leftover"),
        # In state alone, or Django would rewrite the stored content type.
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.RenameModel("Leftover", "PendingDeletion")]
        ),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="GradingTimes",
                    fields=[
                        ("up_to_s", models.FloatField(primary_key=True, serialize=False)),
                        ("count", models.PositiveBigIntegerField(default=0)),
                        ("total_s", models.FloatField(default=0)),
                    ],
                    options={"db_table": "operations_gradingtimes"},
                ),
                migrations.CreateModel(
                    name="Heartbeat",
                    fields=[
                        (
                            "service",
                            models.CharField(max_length=20, primary_key=True, serialize=False),
                        ),
                        ("seen_at", models.DateTimeField()),
                    ],
                    options={"db_table": "operations_pulse"},
                ),
            ]
        ),
    ]
