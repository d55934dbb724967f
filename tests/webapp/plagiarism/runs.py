"""Runs that have left some code."""

import io
import zipfile

from django.core.files.base import ContentFile
from django.utils import timezone

from webapp.entries.models import Entry, Provenance, Run, RunState


def run_with(user, version, files, *, team=None, entry=None, **fields):
    fields = {"name": f"{user}'s", "provenance": Provenance.UPLOADED, **fields}
    entry = entry or Entry.objects.create(owner=user, team=team, **fields)
    ended = {"state": RunState.FINISHED, "ended_at": timezone.now()}
    run = Run.objects.create(entry=entry, version=version, seed=entry.runs.count(), **ended)
    if files:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as kept:
            for name, content in files.items():
                kept.writestr(name, content)
        run.kept_files.save(f"kept/{run.pk}", ContentFile(packed.getvalue()))
    return run
