"""The files that the storage holds, and those that the rows name. There may be millions."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from django.apps.registry import Apps
from django.conf import settings
from django.db import connection, models, transaction

from webapp.core.files import StoredFile, bucket, has_bucket

LOST_AND_FOUND = "lost+found"  # in a folder that is a disk of its own. Only root may open it.


class Tally:
    """A number for each name, kept on disk."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE tally (name BLOB PRIMARY KEY, number) WITHOUT ROWID")

    def get(self, name: str) -> int | None:
        query = "SELECT number FROM tally WHERE name = ?"
        found = self._database.execute(query, [os.fsencode(name)]).fetchone()
        return found[0] if found else None

    def set(self, name: str, number: int) -> None:
        self._database.execute("REPLACE INTO tally VALUES (?, ?)", [os.fsencode(name), number])

    def count(self, names: Iterable[str]) -> None:
        for name in names:
            self.set(name, (self.get(name) or 0) + 1)

    def __iter__(self) -> Iterator[str]:
        return (os.fsdecode(name) for (name,) in self._database.execute("SELECT name FROM tally"))

    def close(self) -> None:
        self._database.close()


def tally() -> closing[Tally]:
    return closing(Tally())


@contextmanager
def one_moment() -> Iterator[None]:
    """All queries in the block see the database as it was at the first. No writer waits for it."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")  # `atomic` would take the lock for writing
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
    else:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield


def named_files(apps: Apps) -> Iterator[str]:
    """Once for each time that a row names it."""
    for model in apps.get_models():
        for field in model._meta.fields:
            if isinstance(field, models.FileField):
                names = model._base_manager.order_by().values_list(field.name, flat=True)
                yield from filter(None, names.iterator())
        if model._meta.label == "vetting.Job":  # an upload of raw data, until it is unpacked
            unfinished = model._base_manager.filter(due_at__isnull=False)
            for inputs in unfinished.values_list("inputs", flat=True):
                yield from inputs.get("files", {}).values()


def stored_files() -> Iterator[StoredFile]:
    return bucket().files() if has_bucket() else _on_disk()


def _on_disk(folder: str = "") -> Iterator[StoredFile]:
    with suppress(FileNotFoundError), os.scandir(Path(settings.MEDIA_ROOT, folder)) as found:
        for each in found:
            if each.name == LOST_AND_FOUND:
                continue
            if each.is_dir() and not (folder and each.is_symlink()):  # a top one may be elsewhere
                yield from _on_disk(f"{folder}{each.name}/")
            elif each.is_file():
                with suppress(FileNotFoundError):
                    facts = each.stat()
                    written_at = datetime.fromtimestamp(facts.st_mtime, UTC)
                    yield StoredFile(folder + each.name, facts.st_size, written_at)
