"""Storing files, reading them as paths, and moving them when a site is given a bucket."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import InterfaceError, OperationalError
from django.db.models.fields.files import FieldFile

from graders.units import MIB
from webapp.core.storage.backends import get_storage, has_bucket
from webapp.core.storage.deletion import delete_stored_files
from webapp.core.tasks.threads import long_copy, parallel_for_each

COPIED_MARK = "files-are-in-bucket"
LONG_COPY_BYTES = 256 * MIB


@contextmanager
def store_file(file: File[Any], folder: str) -> Iterator[str]:
    """Store a file under a random name, and delete it again if the block fails.

    Enter this before the transaction that records the name: copying can take minutes.
    """
    name = f"{folder}/{uuid4().hex}"
    try:
        with long_copy.get()() if file.size > LONG_COPY_BYTES else nullcontext():
            name = default_storage.save(name, file)
    except OSError:  # on a full disk, each try would leave a part that takes the last room
        delete_stored_files(name)
        raise
    try:
        yield name
    except (InterfaceError, OperationalError):
        raise  # the database may have committed the name before it went. Pruning finds a stray.
    except BaseException:
        delete_stored_files(name)
        raise


def local_copy(file: FieldFile | str) -> AbstractContextManager[Path]:
    """Give a path to read a stored file at, until the block ends. A local file is not copied.

    A lost file raises `FileNotFoundError` here, since its reader would blame the file's sender.
    """
    return get_storage().local_copy(str(file))


def sha256_of(file: File[Any]) -> str:
    digest = hashlib.sha256()
    for block in file.chunks(MIB):
        digest.update(block)
    return digest.hexdigest()


def probe_storage() -> None:
    get_storage().probe()


def has_files_elsewhere() -> bool:
    """Whether stored files are somewhere other than the settings say.

    They may be in a bucket that the settings lack, or not yet in the one that they name.
    """
    is_copied = Path(settings.HOME, COPIED_MARK).exists()
    if has_bucket():
        return not is_copied and any(_files_in_home())
    return is_copied


def copy_files_to_bucket() -> None:
    """Copy the home's files once, so that deleted ones do not return. It resumes after a crash."""
    root, mark = Path(settings.MEDIA_ROOT), Path(settings.HOME, COPIED_MARK)
    if not has_bucket():
        mark.unlink(missing_ok=True)
    elif not mark.exists():
        if paths := list(_files_in_home()):
            print(f"Copying stored files to the bucket: {len(paths):,}.")
            parallel_for_each(paths, _copy_to_bucket)
            print(f"They are copied. What is in {root} can be deleted.")
        mark.touch()


def _files_in_home() -> Iterator[Path]:
    for folder in Path(settings.MEDIA_ROOT).glob("*/"):  # each may be a link to another disk
        for parent, _, names in os.walk(folder):
            yield from (Path(parent, name) for name in names)


def _copy_to_bucket(path: Path) -> None:
    name = path.relative_to(settings.MEDIA_ROOT).as_posix()
    with File(path.open("rb")) as file:
        with suppress(FileNotFoundError):
            if default_storage.size(name) == file.size:
                return
        default_storage.save(name, file)
