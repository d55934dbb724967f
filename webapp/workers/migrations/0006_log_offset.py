from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("workers", "0005_changed_answers")]

    operations = [
        migrations.AddField(
            "attempt", name, models.PositiveBigIntegerField(db_default=0, default=0)
        )
        for name in ("log_offset", "log_column")
    ]
