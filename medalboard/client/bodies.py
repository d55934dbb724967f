"""Bodies that stream from disk. Each knows its length, and can be sent again."""

import hashlib
import os
import secrets
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from urllib3.fields import RequestField

from graders.units import KIB, describe_bytes
from medalboard.client.connection import Connection, Json
from medalboard.errors import Refused
from medalboard.terminal import byte_progress, one_line

BLOCK_BYTES = 256 * KIB


@dataclass(frozen=True)
class Stretch:
    """Part of a file. `on_read` is told how far into the file the reading has come."""

    path: Path
    start: int
    length: int
    on_read: Callable[[int], object] = lambda position: None

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[bytes]:
        end = self.start + self.length
        try:
            with self.path.open("rb") as file:
                file.seek(self.start)
                while left := end - file.tell():
                    if not (block := file.read(min(left, BLOCK_BYTES))):
                        raise Refused(f"{self.path} changed while it was read. Try again.")
                    yield block
                    self.on_read(file.tell())
        except OSError as error:  # requests would take it for the connection's
            raise Refused(f"{self.path} cannot be read: {error.strerror}.") from None

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for block in self:
            digest.update(block)
        return digest.hexdigest()


class Form:
    """Multipart, with the file in the field `file`."""

    def __init__(self, fields: Mapping[str, object], file: Stretch) -> None:
        self._boundary = secrets.token_hex(16)
        self.content_type = f"multipart/form-data; boundary={self._boundary}"
        given = {name: value for name, value in fields.items() if value is not None}
        parts = [f"{self._heading(name)}{value}\r\n" for name, value in given.items()]
        head = "".join([*parts, self._heading("file", one_line(file.path.name)[-100:])])
        self._head = head.encode(errors="replace")
        self._file = file
        self._tail = f"\r\n--{self._boundary}--\r\n".encode()

    def __len__(self) -> int:
        return len(self._head) + len(self._file) + len(self._tail)

    def __iter__(self) -> Iterator[bytes]:
        yield self._head
        yield from self._file
        yield self._tail

    def _heading(self, name: str, filename: str | None = None) -> str:
        field = RequestField(name, b"", filename)
        field.make_multipart()
        return f"--{self._boundary}\r\n{field.render_headers()}"


def size_of(path: Path, *, at_most: int) -> int:
    """Refuses now what the site would refuse only after the upload."""
    found = path.stat()
    if not stat.S_ISREG(found.st_mode):
        raise Refused(f"{path} is not a regular file. Save it as one first.")
    if not os.access(path, os.R_OK):
        raise Refused(f"{path} cannot be read: Permission denied.")
    if found.st_size > at_most:
        size, limit = describe_bytes(found.st_size), describe_bytes(at_most)
        raise Refused(f"{path} has {size}, and the limit is {limit}.")
    return found.st_size


def post_file(
    connection: Connection, path: str, file: Path, fields: Mapping[str, object], *, at_most: int
) -> Json:
    size = size_of(file, at_most=at_most)
    with byte_progress("Uploading", size) as on_read:
        form = Form(fields, Stretch(file, 0, size, on_read))
        return connection.post(path, data=form, headers={"Content-Type": form.content_type})
