from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0005_audit_trail"),
    ]

    operations = [
        migrations.AlterField(
            model_name="auditevent",
            name="action",
            field=models.CharField(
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
                    ("added-to-setup", "added it"),
                    ("changed-setup", "changed it"),
                    ("removed-from-setup", "removed it"),
                ],
                max_length=20,
            ),
        ),
    ]
