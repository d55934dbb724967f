import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("vetting", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AlterField(
            model_name="event",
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
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="event",
            name="actor",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
