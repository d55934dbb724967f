from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("competitions", "0002_versions_by_operators"),
    ]

    operations = [
        migrations.CreateModel(
            name="UpstreamInstructions",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                ("is_obfuscated", models.BooleanField()),
            ],
            options={
                "verbose_name_plural": "upstream instructions",
            },
        ),
    ]
