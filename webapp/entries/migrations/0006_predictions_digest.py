from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("entries", "0005_image_chunks"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="is_constant",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="run",
            name="predictions_digest",
            field=models.CharField(blank=True, db_index=True, max_length=64),
        ),
    ]
