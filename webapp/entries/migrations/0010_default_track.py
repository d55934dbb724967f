from django.db import migrations, models
from django.db.migrations.state import StateApps

EARLIER_TRACKS = ("local", "paper-a10", "paper-cpu", "paper-2xa10", "paper-100h")


def unlist_unused_tracks(apps: StateApps, schema_editor: object) -> None:
    """Tracks with the mirror take their place in the launch form."""
    tracks = apps.get_model("entries", "Track").objects
    tracks.filter(pk__in=EARLIER_TRACKS, entries=None).update(availability="unlisted")


class Migration(migrations.Migration):
    dependencies = [
        ("entries", "0009_upstream_instructions"),
    ]

    operations = [
        migrations.AddField(
            model_name="track",
            name="availability",
            field=models.CharField(
                choices=[
                    ("listed", "Listed in the launch form"),
                    ("unlisted", "Unlisted, but launched by its id"),
                    ("closed", "Closed to new entries"),
                ],
                default="listed",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="track",
            name="is_default",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AlterField(
            model_name="track",
            name="network",
            field=models.CharField(
                choices=[
                    ("offline", "no network"),
                    ("models", "listed models only"),
                    ("allowlist", "listed models and hosts"),
                    ("mirror", "listed models, packages and weights"),
                    ("open", "open network"),
                ],
                default="offline",
                max_length=10,
            ),
        ),
        migrations.AddConstraint(
            model_name="track",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_default", True)),
                fields=("is_default",),
                name="one_default_track",
            ),
        ),
        migrations.RunPython(unlist_unused_tracks, migrations.RunPython.noop),
    ]
