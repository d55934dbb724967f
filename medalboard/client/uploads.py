"""Uploads that stream from disk: a file in one form, or an image archive in resumable chunks."""

import hashlib
import os
import secrets
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from urllib3.fields import RequestField

from graders.units import KIB, MIB, describe_bytes
from medalboard.client.connection import Connection, Json, RequestFailed
from medalboard.errors import Refused
from medalboard.terminal import byte_progress, one_line, print_stderr

BLOCK_BYTES = 256 * KIB
SMALLEST_CHUNK, FIRST_CHUNK, LARGEST_CHUNK = MIB // 2, 8 * MIB, 64 * MIB
QUICK_SECONDS = 5  # a chunk grows while a cut would lose less than this


@dataclass(frozen=True)
class FileSlice:
    """Part of a file, as a request body that can be sent again. `on_read` gets the position."""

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
        except OSError as error:  # requests would report it as a connection error
            raise Refused(f"{self.path} cannot be read: {error.strerror}.") from None

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for block in self:
            digest.update(block)
        return digest.hexdigest()


class MultipartBody:
    """A streamed multipart form of known length, with the file in the field `file`."""

    def __init__(self, fields: Mapping[str, object], file: FileSlice) -> None:
        self._boundary = secrets.token_hex(16)
        self.content_type = f"multipart/form-data; boundary={self._boundary}"
        given = {name: value for name, value in fields.items() if value is not None}
        parts = [f"{self._part_headers(name)}{value}\r\n" for name, value in given.items()]
        head = "".join([*parts, self._part_headers("file", one_line(file.path.name)[-100:])])
        self._head = head.encode(errors="replace")
        self._file = file
        self._tail = f"\r\n--{self._boundary}--\r\n".encode()

    def __len__(self) -> int:
        return len(self._head) + len(self._file) + len(self._tail)

    def __iter__(self) -> Iterator[bytes]:
        yield self._head
        yield from self._file
        yield self._tail

    def _part_headers(self, name: str, filename: str | None = None) -> str:
        field = RequestField(name, b"", filename)
        field.make_multipart()
        return f"--{self._boundary}\r\n{field.render_headers()}"


def check_size(path: Path, *, max_bytes: int) -> int:
    """Return the file's size, or refuse now what the site would refuse only after the upload."""
    found = path.stat()
    if not stat.S_ISREG(found.st_mode):
        raise Refused(f"{path} is not a regular file. Save it as one first.")
    if not os.access(path, os.R_OK):
        raise Refused(f"{path} cannot be read: Permission denied.")
    if found.st_size > max_bytes:
        size, limit = describe_bytes(found.st_size), describe_bytes(max_bytes)
        raise Refused(f"{path} has {size}, and the limit is {limit}.")
    return found.st_size


def post_file(
    connection: Connection, path: str, file: Path, fields: Mapping[str, object], *, max_bytes: int
) -> Json:
    size = check_size(file, max_bytes=max_bytes)
    with byte_progress("Uploading", size) as on_read:
        form = MultipartBody(fields, FileSlice(file, 0, size, on_read))
        return connection.post(path, data=form, headers={"Content-Type": form.content_type})


def upload_archive(connection: Connection, archive: Path, *, name: str) -> int:
    """Upload an image, and return the upload's id. One with the same SHA-256 is resumed."""
    from benchmark.images.archive import MAX_ARCHIVE_BYTES  # slow to import

    size = check_size(archive, max_bytes=MAX_ARCHIVE_BYTES)
    with byte_progress("Checksumming", size) as on_read:
        sha256 = FileSlice(archive, 0, size, on_read).sha256()
    fields = {
        "size": size,
        "sha256": sha256,
        "fingerprint": sha256,
        "name": one_line(name)[:255],
    }
    upload = connection.retry(lambda: _get_or_create_upload(connection, fields))
    if upload["offset"]:
        print_stderr(
            f"Resuming after {describe_bytes(upload['offset'])} of {describe_bytes(size)}."
        )
    sender = _ChunkSender(connection, archive, upload)
    try:
        sender.send()
    except KeyboardInterrupt:
        print_stderr("\nThe same command goes on from here.")
        raise
    except RequestFailed as failure:
        advice = " The same command goes on from here." * failure.is_transient
        raise Refused(f"{failure}{advice}") from None
    return int(upload["id"])


def _get_or_create_upload(connection: Connection, fields: Json) -> Json:
    """List the uploads on every try, since a try whose reply was lost may have created one."""
    unfinished: list[Json] = connection.request("GET", "uploads/")["results"]
    same = [each for each in unfinished if each["sha256"] == fields["sha256"]]
    if same:
        return max(same, key=lambda each: each["offset"])
    try:
        return connection.request("POST", "uploads/", json=fields)
    except RequestFailed as failure:
        if failure.status == HTTPStatus.BAD_REQUEST and unfinished:
            advice = "`medalboard agent discard` drops your unfinished uploads."
            raise Refused(f"{failure} {advice}") from None
        raise


class _ChunkSender:
    def __init__(self, connection: Connection, archive: Path, upload: Json) -> None:
        self._connection = connection
        self._archive = archive
        self._path = f"uploads/{int(upload['id'])}/"
        self._size, self._offset = int(upload["size"]), int(upload["offset"])
        self._chunk_bytes, self._largest = FIRST_CHUNK, LARGEST_CHUNK
        self._is_offset_stale = False

    def send(self) -> None:
        with byte_progress("Uploading", self._size, start=self._offset) as self._on_sent:
            while self._offset < self._size:
                self._connection.retry(self._send_next)

    def _send_next(self) -> None:
        if self._is_offset_stale:  # the last chunk may have arrived after all
            self._offset = self._connection.request("GET", self._path)["offset"]
            self._is_offset_stale = False
            if self._offset == self._size:
                return
        started = time.monotonic()
        try:
            self._offset = self._send_chunk()
        except RequestFailed as failure:
            self._recover(failure)
        else:
            if time.monotonic() - started < QUICK_SECONDS:
                self._chunk_bytes = min(2 * self._chunk_bytes, self._largest)

    def _send_chunk(self) -> int:
        where = (self._archive, self._offset, min(self._chunk_bytes, self._size - self._offset))
        reply = self._connection.request(
            "PATCH",
            self._path,
            params={"offset": self._offset, "sha256": FileSlice(*where).sha256()},
            data=FileSlice(*where, self._on_sent),
            headers={"Content-Type": "application/octet-stream"},
        )
        return int(reply["offset"])

    def _recover(self, failure: RequestFailed) -> None:
        could_shrink = self._chunk_bytes > SMALLEST_CHUNK
        self._chunk_bytes = max(self._chunk_bytes // 2, SMALLEST_CHUNK)
        if failure.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and could_shrink:
            self._largest = self._chunk_bytes  # a proxy's limit
        elif failure.body.get("offset", self._offset) != self._offset:
            self._offset = failure.body["offset"]
        else:
            self._is_offset_stale = True
            failure.is_transient |= failure.has_field_error("sha256")  # it was damaged on the way
            raise failure
