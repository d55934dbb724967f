"""Resumable uploads of image archives.

A chunk is received and checked in a scratch file, and only then appended under a lock. So a
connection that hangs blocks no other, and the offset only ever counts whole, synced chunks.
For a bucket, see `image_chunks`.
"""

import hashlib
import os
import shutil
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import locks
from django.core.files.base import ContentFile
from django.db import transaction
from django.db.models import F, QuerySet, Sum
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from benchmark.disk import NoRoom, require_room
from benchmark.sandbox.image_archive import MAX_ARCHIVE_BYTES
from graders.units import MIB
from webapp.accounts.models import User
from webapp.accounts.parties import Party
from webapp.core.files import has_bucket, is_disk_full
from webapp.core.uploads import stored
from webapp.entries.models import ImageUpload
from webapp.quotas.uploads import require_storage
from webapp.submissions.image_chunks import WrongOffset as WrongOffset
from webapp.submissions.image_chunks import add_chunk, chunks_of, remove_image_files

MAX_CHUNK_BYTES = 256 * MIB
MAX_OPEN_UPLOADS = 3
KEPT_FOR = timedelta(hours=24)  # after the last chunk
ROOM_HELD_FOR = timedelta(minutes=10)  # likewise, so that idle uploads keep no one out
BLOCK_BYTES = MIB
EXPIRY_RETRY_SECONDS = 600


def begin_upload(
    *, owner: User, size: int, sha256: str = "", name: str = "", fingerprint: str = ""
) -> ImageUpload:
    if not 0 < size <= MAX_ARCHIVE_BYTES:
        limit = filesizeformat(MAX_ARCHIVE_BYTES)
        raise ValidationError({"size": f"An image archive cannot be empty, or over {limit}."})
    with stored(ContentFile(b""), "images") as stored_name, transaction.atomic():
        Party(owner).lock()
        if not owner.is_staff and uploads_of(owner).count() >= MAX_OPEN_UPLOADS:
            raise ValidationError(
                f"You have {MAX_OPEN_UPLOADS} unfinished uploads. Finish or discard one first."
            )
        require_storage(owner, size, field="size")
        if not has_bucket():
            require_room(settings.MEDIA_ROOT, size + _bytes_on_their_way())
        expires_at = timezone.now() + KEPT_FOR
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


def uploads_of(owner: User) -> QuerySet[ImageUpload]:
    return ImageUpload.objects.filter(owner=owner)


def receive_chunk(
    upload: ImageUpload, read: Callable[[int], bytes], *, offset: int, length: int, sha256: str = ""
) -> None:
    """Keeps all of the chunk or none. Raises `DoesNotExist` if the upload goes meanwhile."""
    if offset != upload.offset:
        raise WrongOffset(upload.offset)
    if not 0 < length <= MAX_CHUNK_BYTES:
        raise ValidationError(
            f"A chunk cannot be empty, or over {filesizeformat(MAX_CHUNK_BYTES)}."
        )
    if offset + length > upload.size:
        raise ValidationError(f"The chunk ends past the upload's size of {upload.size} bytes.")
    require_room(settings.SCRATCH_DIR if has_bucket() else settings.MEDIA_ROOT, 2 * length)
    try:
        with TemporaryFile(dir=settings.SCRATCH_DIR) as chunk:
            arrived = _copy(read, chunk, length)
            if sha256 and arrived != sha256.lower():
                message = "The chunk arrived with another SHA-256. Send it again."
                raise ValidationError({"sha256": message})
            if has_bucket() or chunks_of(str(upload.file)).exists():  # as a backup may bring
                add_chunk(upload, chunk, expires_at=timezone.now() + KEPT_FOR)
            else:
                _append(upload, chunk, offset)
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


def _discard(upload: ImageUpload, among: QuerySet[ImageUpload]) -> None:
    if among.filter(pk=upload.pk).delete()[0]:  # otherwise the file may be an agent's by now
        remove_image_files(str(upload.file))


def _bytes_on_their_way() -> int:
    active = ImageUpload.objects.filter(expires_at__gt=timezone.now() + KEPT_FOR - ROOM_HELD_FOR)
    return int(active.aggregate(left=Sum(F("size") - F("offset"), default=0))["left"])


def _copy(read: Callable[[int], bytes], target: IO[bytes], length: int) -> str:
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


def _append(upload: ImageUpload, chunk: IO[bytes], offset: int) -> None:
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
        upload.offset, upload.expires_at = file.tell(), timezone.now() + KEPT_FOR
        if not row.update(offset=upload.offset, expires_at=upload.expires_at):
            raise ImageUpload.DoesNotExist
