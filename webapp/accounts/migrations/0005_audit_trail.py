"""Models change their names and apps, and keep their tables."""

from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_revoking"), ("vetting", "0003_event_draft_id")]

    operations = [
        migrations.AlterModelTable("letter", "accounts_letter"),
        # In state alone, or Django would rewrite the stored content type.
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.RenameModel("Letter", "OutgoingEmail")]
        ),
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="AuditEvent",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True,
                                primary_key=True,
                                serialize=False,
                                verbose_name="ID",
                            ),
                        ),
                        (
                            "actor",
                            models.ForeignKey(
                                null=True,
                                on_delete=models.PROTECT,
                                related_name="+",
                                to=settings.AUTH_USER_MODEL,
                            ),
                        ),
                        (
                            "action",
                            models.CharField(
                                choices=[
                                    ("loaded", "loaded candidates"),
                                    ("turned-down", "rejected the candidate"),
                                    ("restored", "restored the candidate"),
                                    ("started", "started a draft"),
                                    ("edited", "edited"),
                                    ("gave-data", "gave it raw data"),
                                    ("prepared", "prepared the data"),
                                    ("checked", "ran the checks"),
                                    ("overrode", "overrode a failed check"),
                                    ("submitted", "sent it for review"),
                                    ("approved", "approved it"),
                                    ("published", "published it"),
                                    ("reopened", "returned it to draft"),
                                    ("rejected", "rejected it"),
                                    ("cleared", "deleted its files"),
                                    ("retired", "retired a version"),
                                    ("reinstated", "reinstated a version"),
                                    ("noted-issue", "changed the known issue"),
                                    ("regraded", "regraded"),
                                    ("built-suite", "built the suite"),
                                    ("removed-suite", "removed the suite"),
                                    ("changed-access", "changed their access"),
                                ],
                                max_length=20,
                            ),
                        ),
                        ("subject", models.CharField(db_index=True, max_length=100)),
                        ("draft_id", models.BigIntegerField(db_index=True, null=True)),
                        ("note", models.TextField(blank=True)),
                        ("created_at", models.DateTimeField(auto_now_add=True)),
                    ],
                    options={"db_table": "vetting_event", "ordering": ["-pk"]},
                ),
            ]
        ),
    ]
