"""Its table stays, and now belongs to `accounts`."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("vetting", "0003_event_draft_id"), ("accounts", "0005_audit_trail")]

    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel("Event")]),
    ]
