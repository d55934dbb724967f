"""Resumable uploads of image archives.

A chunk is received and checked in a scratch file, and only then appended under a lock. So a
connection that hangs blocks no other, and the offset only ever counts whole, synced chunks.

In a bucket nothing can be appended to. There each chunk is a stored file of its own, and the
database decides between senders that race. The worker that checks the image joins the chunks, so
no request handles more than one.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import File, locks
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F, QuerySet, Sum
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from benchmark.disk import NoRoom, require_room
from benchmark.images.archive import MAX_ARCHIVE_BYTES
from graders.units import MIB
from webapp.accounts.models import User
from webapp.accounts.parties import Party
from webapp.core.errors import is_disk_full
from webapp.core.storage.backends import get_storage
from webapp.core.storage.deletion import delete_stored_files
from webapp.core.storage.files import local_copy, store_file
from webapp.entries.models import Agent, ImageChunk, ImageUpload
from webapp.quotas.upload_limits import require_storage

MAX_CHUNK_BYTES = 256 * MIB
# A smaller chunk is stored again together with the next, so that an image has 10,240 at most.
SMALL_CHUNK_BYTES = 4 * MIB
MAX_OPEN_UPLOADS = 3
EXPIRES_AFTER = timedelta(hours=24)  # after the last chunk
ROOM_HELD_FOR = timedelta(minutes=10)  # likewise, so that idle uploads keep no one out
BLOCK_BYTES = MIB
EXPIRY_RETRY_SECONDS = 600


class WrongOffset(Exception):
    def __init__(self, expected: int) -> None:
        super().__init__(f"The next chunk must begin at offset {expected}.")
        self.expected = expected


def begin_upload(
    *, owner: User, size: int, sha256: str = "", name: str = "", fingerprint: str = ""
) -> ImageUpload:
    if not 0 < size <= MAX_ARCHIVE_BYTES:
        limit = filesizeformat(MAX_ARCHIVE_BYTES)
        raise ValidationError({"size": f"An image archive cannot be empty, or over {limit}."})
    with store_file(ContentFile(b""), "images") as stored_name, transaction.atomic():
        Party(owner).lock()
        if not owner.is_staff and get_open_uploads(owner).count() >= MAX_OPEN_UPLOADS:
            raise ValidationError(
                f"You have {MAX_OPEN_UPLOADS} unfinished uploads. Finish or discard one first."
            )
        require_storage(owner, size, field="size")
        get_storage().require_room(size + _bytes_expected())
        expires_at = timezone.now() + EXPIRES_AFTER
        return ImageUpload.objects.create(
            owner=owner,
            name=name,
            fingerprint=fingerprint,
            size=size,
            sha256=sha256.lower(),
            file=stored_name,
            expires_at=expires_at,
            due_at=expires_at,
        )


def get_open_uploads(owner: User) -> QuerySet[ImageUpload]:
    return ImageUpload.objects.filter(owner=owner)


def receive_chunk(
    upload: ImageUpload, read: Callable[[int], bytes], *, offset: int, length: int, sha256: str = ""
) -> None:
    """Keep all of the chunk or none. Raises `DoesNotExist` if the upload goes meanwhile."""
    if offset != upload.offset:
        raise WrongOffset(upload.offset)
    if not 0 < length <= MAX_CHUNK_BYTES:
        raise ValidationError(
            f"A chunk cannot be empty, or over {filesizeformat(MAX_CHUNK_BYTES)}."
        )
    if offset + length > upload.size:
        raise ValidationError(f"The chunk ends past the upload's size of {upload.size} bytes.")
    storage = get_storage()
    storage.require_room(2 * length)  # it may share a disk with the scratch copy
    require_room(settings.SCRATCH_DIR, 2 * length)
    try:
        with TemporaryFile(dir=settings.SCRATCH_DIR) as chunk:
            arrived = _copy_and_hash(read, chunk, length)
            if sha256 and arrived != sha256.lower():
                message = "The chunk arrived with another SHA-256. Send it again."
                raise ValidationError({"sha256": message})
            # A backup from a bucket can bring chunks to a disk.
            if storage.can_append and not get_image_chunks(str(upload.file)).exists():
                _append_chunk(upload, chunk, offset)
            else:
                _store_chunk(upload, chunk, expires_at=timezone.now() + EXPIRES_AFTER)
    except OSError as error:
        upload.refresh_from_db()  # its file is missing if it was discarded
        if is_disk_full(error):
            raise NoRoom from error
        raise


def claim_upload(upload: ImageUpload) -> None:
    """Hand its file over. Call this in the transaction that gives the file a new owner."""
    if not ImageUpload.objects.filter(pk=upload.pk, offset=F("size")).delete()[0]:
        raise ValidationError(
            {"upload": f"Only {upload.offset} of its {upload.size} bytes have arrived."}
            if upload.offset < upload.size
            else {"upload": "It has been used or discarded."}
        )


def discard_upload(upload: ImageUpload) -> None:
    _discard(upload, ImageUpload.objects.all())


def expire_upload(upload: ImageUpload) -> float:
    _discard(upload, ImageUpload.objects.filter(expires_at__lte=timezone.now()))
    return max((upload.expires_at - timezone.now()).total_seconds(), 0)


def postpone_expiry(upload: ImageUpload, error: Exception) -> float:
    return EXPIRY_RETRY_SECONDS


def get_image_chunks(image: str) -> QuerySet[ImageChunk]:
    return ImageChunk.objects.filter(image=image)


def orphaned_chunks() -> QuerySet[ImageChunk]:
    """Find the chunks that a killed process left behind after their image had gone."""
    not_arriving = ImageChunk.objects.exclude(image__in=ImageUpload.objects.values("file"))
    return not_arriving.exclude(image__in=Agent.objects.values("archive"))


def local_image_copy(image: str) -> AbstractContextManager[Path]:
    """Join the image's chunks. Its own file comes first, and is empty unless it began on a disk."""
    chunks = list(get_image_chunks(image))
    if not chunks:
        return local_copy(image)
    return get_storage().joined_copy(
        [(image, chunks[0].offset), *((str(each.file), each.size) for each in chunks)]
    )


def remove_image_files(image: str) -> None:
    get_image_chunks(image).delete()
    delete_stored_files(
        image, f"{_chunk_folder(image)}/"
    )  # a crash can leave a chunk that has no row


def _discard(upload: ImageUpload, among: QuerySet[ImageUpload]) -> None:
    if among.filter(pk=upload.pk).delete()[0]:  # otherwise the file may be an agent's by now
        remove_image_files(str(upload.file))


def _bytes_expected() -> int:
    active = ImageUpload.objects.filter(
        expires_at__gt=timezone.now() + EXPIRES_AFTER - ROOM_HELD_FOR
    )
    return int(active.aggregate(left=Sum(F("size") - F("offset"), default=0))["left"])


def _copy_and_hash(read: Callable[[int], bytes], target: IO[bytes], length: int) -> str:
    digest = hashlib.sha256()
    while length:
        try:
            block = read(min(length, BLOCK_BYTES))
        except OSError:  # the connection was reset
            block = b""
        if not block:
            raise ValidationError("The chunk was cut short. Send it again.")
        digest.update(block)
        target.write(block)
        length -= len(block)
    return digest.hexdigest()


def _append_chunk(upload: ImageUpload, chunk: IO[bytes], offset: int) -> None:
    row = ImageUpload.objects.filter(pk=upload.pk)
    with Path(upload.file.path).open("r+b") as file:
        locks.lock(file, locks.LOCK_EX)  # until the file is closed
        upload.refresh_from_db()
        if (on_disk := file.seek(0, os.SEEK_END)) < upload.offset:  # as after a restored backup
            row.update(offset=on_disk)
            raise WrongOffset(on_disk)
        if offset != upload.offset:
            raise WrongOffset(upload.offset)
        file.truncate(offset)  # a crash can leave part of a chunk behind
        file.seek(offset)
        chunk.seek(0)
        shutil.copyfileobj(chunk, file, BLOCK_BYTES)
        file.flush()
        os.fsync(file.fileno())
        upload.offset, upload.expires_at = file.tell(), timezone.now() + EXPIRES_AFTER
        if not row.update(offset=upload.offset, expires_at=upload.expires_at):
            raise ImageUpload.DoesNotExist


def _store_chunk(upload: ImageUpload, chunk: IO[bytes], *, expires_at: datetime) -> None:
    """Store the chunk at `upload.offset`, unless another sender gets there first."""
    image, offset = str(upload.file), upload.offset
    end = offset + chunk.seek(0, os.SEEK_END)
    last = get_image_chunks(image).filter(offset__lt=offset).last()
    if last is None and offset and (size := default_storage.size(image)) < offset:
        raise _rewind(upload, size)
    small = last if last and last.size < SMALL_CHUNK_BYTES else None
    start = small.offset if small else offset
    with (
        _join_chunks(small, chunk, upload) as content,
        store_file(File(content), _chunk_folder(image)) as name,
        transaction.atomic(),
    ):
        if not _if_offset_unchanged(upload).update(offset=end, expires_at=expires_at):
            upload.refresh_from_db()
            raise WrongOffset(upload.offset)
        get_image_chunks(image).filter(offset__gte=start).delete()
        ImageChunk.objects.create(image=image, offset=start, size=end - start, file=name)
    upload.offset, upload.expires_at = end, expires_at
    if small:
        delete_stored_files(str(small.file))


@contextmanager
def _join_chunks(
    small: ImageChunk | None, chunk: IO[bytes], upload: ImageUpload
) -> Iterator[IO[bytes]]:
    if small is None:
        yield chunk
        return
    with TemporaryFile(dir=settings.SCRATCH_DIR) as both:
        try:
            with small.file.open("rb") as earlier:
                shutil.copyfileobj(earlier, both)
        except FileNotFoundError:
            raise _rewind(upload, small.offset) from None
        chunk.seek(0)
        shutil.copyfileobj(chunk, both)
        yield both


@transaction.atomic
def _rewind(upload: ImageUpload, offset: int) -> WrongOffset:
    """Move the offset back to before missing bytes, as after a restored backup.

    Nothing moves if a faster sender has just replaced them.
    """
    if _if_offset_unchanged(upload).update(offset=offset):
        get_image_chunks(str(upload.file)).filter(offset__gte=offset).delete()
    upload.refresh_from_db()
    return WrongOffset(upload.offset)


def _if_offset_unchanged(upload: ImageUpload) -> QuerySet[ImageUpload]:
    return ImageUpload.objects.filter(pk=upload.pk, offset=upload.offset)


def _chunk_folder(image: str) -> str:
    return f"{image}.chunks"
