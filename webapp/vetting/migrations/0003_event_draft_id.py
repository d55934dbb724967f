"""The audit trail is about to move below this app, so it names a draft without a foreign key."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("vetting", "0002_access_changes")]

    operations = [
        migrations.AlterField(
            "event", "draft", models.BigIntegerField(db_column="draft_id", db_index=True, null=True)
        ),
    ]
