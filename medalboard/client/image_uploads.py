"""Sending an image archive in checked chunks. The site knows it again by its SHA-256."""

import time
from http import HTTPStatus
from pathlib import Path

from benchmark.sandbox.image_archive import MAX_ARCHIVE_BYTES
from graders.units import MIB, describe_bytes
from medalboard.client.bodies import Stretch, size_of
from medalboard.client.connection import Connection, Json
from medalboard.client.failures import Failure
from medalboard.errors import Refused
from medalboard.terminal import byte_progress, note, one_line

SMALLEST_CHUNK, FIRST_CHUNK, LARGEST_CHUNK = MIB // 2, 8 * MIB, 64 * MIB
QUICK_SECONDS = 5  # a chunk grows while a cut would lose less than this


def upload_archive(connection: Connection, archive: Path, *, name: str) -> int:
    """Gives the id of the finished upload."""
    size = size_of(archive, at_most=MAX_ARCHIVE_BYTES)
    with byte_progress("Checksumming", size) as on_read:
        sha256 = Stretch(archive, 0, size, on_read).sha256()
    described = {
        "size": size,
        "sha256": sha256,
        "fingerprint": sha256,
        "name": one_line(name)[:255],
    }
    upload = connection.persist(lambda: _resume_or_begin(connection, described))
    if upload["offset"]:
        note(f"Resuming after {describe_bytes(upload['offset'])} of {describe_bytes(size)}.")
    sender = _Sender(connection, archive, upload)
    try:
        sender.send()
    except KeyboardInterrupt:
        note("\nThe same command goes on from here.")
        raise
    except Failure as failure:
        advice = " The same command goes on from here." * failure.may_pass
        raise Refused(f"{failure}{advice}") from None
    return int(upload["id"])


def _resume_or_begin(connection: Connection, described: Json) -> Json:
    """Looks each time: a try whose reply was lost may have begun one."""
    unfinished: list[Json] = connection.once("GET", "uploads/")["results"]
    same = [each for each in unfinished if each["sha256"] == described["sha256"]]
    if same:
        return max(same, key=lambda each: each["offset"])
    try:
        return connection.once("POST", "uploads/", json=described)
    except Failure as failure:
        if failure.status == HTTPStatus.BAD_REQUEST and unfinished:
            advice = "`medalboard agent discard` drops your unfinished uploads."
            raise Refused(f"{failure} {advice}") from None
        raise


class _Sender:
    def __init__(self, connection: Connection, archive: Path, upload: Json) -> None:
        self._connection = connection
        self._archive = archive
        self._path = f"uploads/{int(upload['id'])}/"
        self._size, self._offset = int(upload["size"]), int(upload["offset"])
        self._chunk_bytes, self._largest = FIRST_CHUNK, LARGEST_CHUNK
        self._is_unsure = False

    def send(self) -> None:
        with byte_progress("Uploading", self._size, start=self._offset) as self._on_sent:
            while self._offset < self._size:
                self._connection.persist(self._step)

    def _step(self) -> None:
        if self._is_unsure:  # the last chunk may have arrived after all
            self._offset = self._connection.once("GET", self._path)["offset"]
            self._is_unsure = False
            if self._offset == self._size:
                return
        began = time.monotonic()
        try:
            self._offset = self._send_chunk()
        except Failure as failure:
            self._recover(failure)
        else:
            if time.monotonic() - began < QUICK_SECONDS:
                self._chunk_bytes = min(2 * self._chunk_bytes, self._largest)

    def _send_chunk(self) -> int:
        where = (self._archive, self._offset, min(self._chunk_bytes, self._size - self._offset))
        reply = self._connection.once(
            "PATCH",
            self._path,
            params={"offset": self._offset, "sha256": Stretch(*where).sha256()},
            data=Stretch(*where, self._on_sent),
            headers={"Content-Type": "application/octet-stream"},
        )
        return int(reply["offset"])

    def _recover(self, failure: Failure) -> None:
        could_shrink = self._chunk_bytes > SMALLEST_CHUNK
        self._chunk_bytes = max(self._chunk_bytes // 2, SMALLEST_CHUNK)
        if failure.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and could_shrink:
            self._largest = self._chunk_bytes  # a proxy's limit
        elif failure.body.get("offset", self._offset) != self._offset:
            self._offset = failure.body["offset"]
        else:
            self._is_unsure = True
            failure.may_pass |= failure.concerns("sha256")  # it was damaged on the way
            raise failure
