"""`Job` becomes `DraftTask`, and keeps its table."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("vetting", "0004_moved_audit_trail")]

    operations = [
        migrations.AlterModelTable("job", "vetting_job"),
        # In state alone, or Django would rewrite the stored content type.
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.RenameModel("Job", "DraftTask")]
        ),
        migrations.AlterField(
            "drafttask",
            "draft",
            models.ForeignKey("vetting.draft", models.CASCADE, related_name="tasks"),
        ),
    ]
