from django.db import migrations
from django.db.migrations.state import StateApps
from django.db.models import OuterRef, Subquery

FIELDS = ("predictions_digest", "is_constant")


def move_to_runs(apps: StateApps, schema_editor: object) -> None:
    inspections = apps.get_model("review", "Inspection").objects.filter(run=OuterRef("pk"))
    runs = apps.get_model("entries", "Run").objects.filter(inspection__predictions_digest__gt="")
    runs.update(**{name: Subquery(inspections.values(name)) for name in FIELDS})


def move_to_inspections(apps: StateApps, schema_editor: object) -> None:
    runs = apps.get_model("entries", "Run").objects.filter(pk=OuterRef("run"))
    inspections = apps.get_model("review", "Inspection").objects
    inspections.update(**{name: Subquery(runs.values(name)) for name in FIELDS})


class Migration(migrations.Migration):
    dependencies = [
        ("entries", "0006_predictions_digest"),
        ("review", "0001_initial"),
    ]

    operations = [
        migrations.RunPython(move_to_runs, move_to_inspections),
        migrations.RemoveField(model_name="inspection", name="is_constant"),
        migrations.RemoveField(model_name="inspection", name="predictions_digest"),
    ]
