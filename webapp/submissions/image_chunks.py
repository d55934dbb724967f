"""An image on its way into a bucket, where nothing can be appended to.

Each chunk is a stored file of its own, and the database decides between senders that race. The
worker that checks the image joins them, so no request handles more than one.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet

from graders.units import MIB
from webapp.core.files import joined_copy, local_copy
from webapp.core.leftovers import remove_stored
from webapp.core.uploads import stored
from webapp.entries.models import Agent, ImageChunk, ImageUpload

# A smaller chunk is stored again together with the next, so that an image has 10,240 at most.
SMALL_CHUNK_BYTES = 4 * MIB


class WrongOffset(Exception):
    def __init__(self, expected: int) -> None:
        super().__init__(f"The next chunk must begin at offset {expected}.")
        self.expected = expected


def chunks_of(image: str) -> QuerySet[ImageChunk]:
    return ImageChunk.objects.filter(image=image)


def orphaned_chunks() -> QuerySet[ImageChunk]:
    """A process was killed after their image had gone, and before they had."""
    not_arriving = ImageChunk.objects.exclude(image__in=ImageUpload.objects.values("file"))
    return not_arriving.exclude(image__in=Agent.objects.values("archive"))


def add_chunk(upload: ImageUpload, chunk: IO[bytes], *, expires_at: datetime) -> None:
    """At `upload.offset`, unless another sender gets there first."""
    image, offset = str(upload.file), upload.offset
    end = offset + chunk.seek(0, os.SEEK_END)
    last = chunks_of(image).filter(offset__lt=offset).last()
    if last is None and offset and (size := default_storage.size(image)) < offset:
        raise _gone_back(upload, size)
    small = last if last and last.size < SMALL_CHUNK_BYTES else None
    start = small.offset if small else offset
    with (
        _after(small, chunk, upload) as content,
        stored(File(content), _folder(image)) as name,
        transaction.atomic(),
    ):
        if not _at_its_offset(upload).update(offset=end, expires_at=expires_at):
            upload.refresh_from_db()
            raise WrongOffset(upload.offset)
        chunks_of(image).filter(offset__gte=start).delete()
        ImageChunk.objects.create(image=image, offset=start, size=end - start, file=name)
    upload.offset, upload.expires_at = end, expires_at
    if small:
        remove_stored(str(small.file))


def whole_image(image: str) -> AbstractContextManager[Path]:
    """Its own file holds what came before the first chunk: nothing, unless it began on a disk."""
    chunks = list(chunks_of(image))
    if not chunks:
        return local_copy(image)
    return joined_copy(
        [(image, chunks[0].offset), *((str(each.file), each.size) for each in chunks)]
    )


def remove_image_files(image: str) -> None:
    chunks_of(image).delete()
    remove_stored(image, f"{_folder(image)}/")  # a crash can leave a chunk that has no row


@contextmanager
def _after(small: ImageChunk | None, chunk: IO[bytes], upload: ImageUpload) -> Iterator[IO[bytes]]:
    if small is None:
        yield chunk
        return
    with TemporaryFile(dir=settings.SCRATCH_DIR) as both:
        try:
            with small.file.open("rb") as earlier:
                shutil.copyfileobj(earlier, both)
        except FileNotFoundError:
            raise _gone_back(upload, small.offset) from None
        chunk.seek(0)
        shutil.copyfileobj(chunk, both)
        yield both


@transaction.atomic
def _gone_back(upload: ImageUpload, offset: int) -> WrongOffset:
    """Bytes are missing, as after a restored backup. Or a faster sender has just replaced them."""
    if _at_its_offset(upload).update(offset=offset):
        chunks_of(str(upload.file)).filter(offset__gte=offset).delete()
    upload.refresh_from_db()
    return WrongOffset(upload.offset)


def _at_its_offset(upload: ImageUpload) -> QuerySet[ImageUpload]:
    return ImageUpload.objects.filter(pk=upload.pk, offset=upload.offset)


def _folder(image: str) -> str:
    return f"{image}.chunks"
