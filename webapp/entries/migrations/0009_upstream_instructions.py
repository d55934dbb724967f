import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def name_our_instructions(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Until now every run got ours, and an entry's further runs must get the same."""
    entries = apps.get_model("entries", "Entry").objects.using(schema_editor.connection.alias)
    entries.filter(provenance="verified").update(instructions_source="medalboard")


class Migration(migrations.Migration):
    dependencies = [
        ("competitions", "0003_upstream_instructions"),
        ("entries", "0008_pruning"),
    ]

    operations = [
        migrations.AddField(
            model_name="entry",
            name="instructions_source",
            field=models.CharField(
                blank=True,
                choices=[
                    ("image", "The image's own"),
                    ("upstream", "MLE-bench's"),
                    ("medalboard", "Medalboard's"),
                ],
                help_text="Whose /home/instructions.txt its runs get. Empty until one has started.",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="upstream_instructions",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="competitions.upstreaminstructions",
            ),
        ),
        migrations.RunPython(name_our_instructions, migrations.RunPython.noop),
    ]
