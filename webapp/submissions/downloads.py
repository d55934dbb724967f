"""A run's stored files as responses, for pages and the API. The caller checks who asks.

Without a `reader`, a file is given whole and unmasked.
"""

import codecs
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import IO

from django.core.exceptions import PermissionDenied
from django.db.models.fields.files import FieldFile
from django.http import FileResponse, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header

from benchmark.kept_files import open_kept, repacked, sizes_by_name
from benchmark.sandbox.masking import masked_blocks
from graders.units import MIB
from webapp.core.refusals import Absent
from webapp.entries.models import Run
from webapp.entries.models.pruning import why_missing
from webapp.entries.reading import Reader, Record

logger = logging.getLogger(__name__)

SUFFIXES = {b"\x1f\x8b": ".csv.gz", b"PK": ".zip"}
BLOCK_BYTES = MIB
LOST = "This file is missing from the site's storage. That is our fault: tell an operator."


def submission(run: Run, reader: Reader | None = None) -> StreamingHttpResponse:
    secrets, file = _secrets(reader), opened(run.submission)
    suffix = SUFFIXES.get(file.read(2), ".csv")  # it is kept as it was sent
    file.seek(0)
    name = f"run-{run.pk}-submission{suffix}"
    if secrets:
        return _streamed(masked_blocks(file, secrets), file, name, "application/octet-stream")
    return FileResponse(file, as_attachment=True, filename=name)


def kept_files(run: Run, reader: Reader | None = None) -> StreamingHttpResponse:
    name, secrets = f"run-{run.pk}-logs-and-code.zip", _secrets(reader)
    archive = opened(run.kept_files)
    if reader is None or (not secrets and reader.records == set(Record)):
        return FileResponse(archive, as_attachment=True, filename=name)
    grader, names = run.version.grader, reader.readable(sizes_by_name(archive))
    blocks = repacked(
        archive,
        names,
        lambda file: masked_blocks(file, secrets),
        leave_out=lambda file: reader.why_withheld(file, grader),
    )
    return _streamed(blocks, archive, name, "application/zip")


def kept_file(run: Run, name: str, reader: Reader) -> StreamingHttpResponse:
    require_shown(run, name, reader)
    secrets, archive = _secrets(reader), opened(run.kept_files)
    filename = "".join(filter(str.isprintable, PurePosixPath(name).name)) or "file"
    blocks = masked_blocks(open_kept(archive, name), secrets)
    return _streamed(blocks, archive, filename, "application/octet-stream")


def require_shown(run: Run, name: str, reader: Reader) -> None:
    with opened(run.kept_files) as archive, open_kept(archive, name) as file:
        if why := reader.why_withheld(file, run.version.grader):
            raise PermissionDenied(why)


def transcript(run: Run, reader: Reader | None = None) -> StreamingHttpResponse:
    name, kind, secrets = f"run-{run.pk}-transcript.jsonl", "application/jsonl", _secrets(reader)
    file = opened(run.transcript)
    if secrets:
        return _streamed(masked_blocks(file, secrets), file, name, kind)
    return FileResponse(file, as_attachment=True, filename=name, content_type=kind)


def stored_log(run: Run, reader: Reader) -> HttpResponseBase:
    secrets, file, kind = _secrets(reader), opened(run.log), "text/plain; charset=utf-8"

    def text() -> Iterator[str]:
        with file:
            file.seek(0)
            yield from codecs.iterdecode(masked_blocks(file, secrets), "utf-8", "replace")

    if file.seek(0, os.SEEK_END) <= BLOCK_BYTES:
        return HttpResponse("".join(text()), content_type=kind)
    return StreamingHttpResponse(text(), content_type=kind)


def opened(file: FieldFile) -> FieldFile:
    if not file:
        raise Absent(why_missing(file))
    try:
        return file.open("rb")
    except FileNotFoundError:
        logger.exception("The stored file %s is lost", file)
        raise Absent(LOST) from None


def _secrets(reader: Reader | None) -> list[str]:
    return reader.secrets_to_mask() if reader else []


def _streamed(
    blocks: Iterable[bytes], source: IO[bytes], filename: str, content_type: str
) -> StreamingHttpResponse:
    def then_close() -> Iterator[bytes]:
        with source:
            yield from blocks

    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return StreamingHttpResponse(then_close(), content_type=content_type, headers=headers)
