"""The choices now come from a function, so that a new detector needs no migration."""

from django.db import migrations, models

from webapp.review.detectors.registry import kind_choices


class Migration(migrations.Migration):
    dependencies = [("review", "0002_predictions_digest")]

    operations = [
        migrations.AlterField(model, "kind", models.CharField(choices=kind_choices, max_length=20))
        for model in ("check", "flag")
    ]
