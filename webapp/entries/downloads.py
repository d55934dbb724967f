"""A run's stored files as responses, for pages and the API. The caller checks who asks."""

from django.db.models.fields.files import FieldFile
from django.http import FileResponse, Http404

from webapp.entries.models import Run

SUFFIXES = {b"\x1f\x8b": ".csv.gz", b"PK": ".zip"}


def submission(run: Run) -> FileResponse:
    file = opened(run.submission)
    suffix = SUFFIXES.get(file.read(2), ".csv")  # it is kept as it was sent
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=f"run-{run.pk}-submission{suffix}")


def kept_files(run: Run) -> FileResponse:
    name = f"run-{run.pk}-logs-and-code.zip"
    return FileResponse(opened(run.kept_files), as_attachment=True, filename=name)


def transcript(run: Run) -> FileResponse:
    name = f"run-{run.pk}-transcript.jsonl"
    file = opened(run.transcript)
    return FileResponse(file, as_attachment=True, filename=name, content_type="application/jsonl")


def opened(file: FieldFile) -> FieldFile:
    if not file:
        raise Http404("This run has no such file.")
    return file.open("rb")
