from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("competitions", "0002_versions_by_operators"),
        ("entries", "0006_predictions_digest"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="run",
            name="one_run_per_seed",
        ),
        migrations.AddField(
            model_name="entry",
            name="paid_retries",
            field=models.PositiveSmallIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="run",
            name="is_counted",
            field=models.BooleanField(default=True),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_counted", True)),
                fields=("entry", "version", "seed"),
                name="one_run_per_seed",
            ),
        ),
    ]
