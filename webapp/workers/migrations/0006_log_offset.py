from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("workers", "0005_changed_answers")]

    operations = [
        migrations.AddField(
            "attempt", "log_offset", models.PositiveBigIntegerField(db_default=0, default=0)
        ),
    ]
