from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workers", "0004_cost_of_all_attempts"),
    ]

    operations = [
        migrations.AlterField(
            model_name="attempt",
            name="fault",
            field=models.CharField(
                blank=True,
                choices=[
                    ("error", "an error on its worker"),
                    ("sandbox-stopped", "its engine or sandbox stopped"),
                    ("disk-full", "its worker's disk filled up"),
                    ("gateway-down", "its gateway was down"),
                    ("gpu-lost", "its GPU stopped answering"),
                    ("host-gone", "its worker went away"),
                    ("answers-changed", "its answers were missing or had changed"),
                ],
                max_length=20,
            ),
        ),
    ]
