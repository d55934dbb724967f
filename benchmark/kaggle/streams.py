"""From an uploaded file, plain or packed, to a stream of text of bounded length."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath
from typing import IO, Any, BinaryIO, TextIO

from benchmark.kaggle.errors import KaggleError
from benchmark.upstream.text_files import LFS_POINTER
from graders.reading.unpacking import inflates_in_bounds, is_workbook
from graders.report import quoted, some_of
from graders.units import KIB, describe_bytes

_BLOCK_BYTES = 64 * KIB
_DAMAGE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)
_DAMAGED = "The archive is damaged, cut short or encrypted. Download it again."
_WORKBOOK = "The file is a spreadsheet workbook. Save it as CSV."
_STRAY = re.compile("[\0\x1a\udc80-\udcff]")


@contextmanager
def opened_text(file: BinaryIO, *, max_bytes: int, member: str) -> Iterator[tuple[TextIO, str]]:
    """A seekable file's text and name. In a zip of several CSVs, the name must contain `member`."""
    if file.seek(0, io.SEEK_END) > max_bytes:
        raise KaggleError(f"The file is larger than the limit of {describe_bytes(max_bytes)}.")
    file.seek(0)
    signature = file.read(4)
    file.seek(0)
    name = PurePosixPath(str(getattr(file, "name", ""))).name
    content: IO[bytes] | gzip.GzipFile = file
    try:
        with ExitStack() as stack:
            if signature in (b"PK\x03\x04", b"PK\x05\x06"):
                content = stack.enter_context(_unzipped(file, max_bytes, member))
                name = PurePosixPath(content.name).name
            elif signature.startswith(b"\x1f\x8b"):
                content = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
            yield _decoded(io.BufferedReader(_Bounded(content, max_bytes), _BLOCK_BYTES)), name
    except _DAMAGE:
        raise KaggleError(_DAMAGED) from None


def mended(text: str) -> str:
    """Without zero bytes, which Kaggle's export has, and with non-UTF-8 bytes as Windows-1252."""
    return _STRAY.sub(_mend, text)


def _mend(stray: re.Match[str]) -> str:
    byte = stray[0].encode(errors="surrogateescape")
    return "" if byte.isascii() else byte.decode("cp1252", errors="replace")


def _decoded(content: io.BufferedReader) -> TextIO:
    start = content.peek()
    if start.startswith(LFS_POINTER):
        raise KaggleError("The file is a Git LFS pointer. Run `git lfs pull` in the clone.")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise KaggleError(_WORKBOOK)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return io.TextIOWrapper(content, "utf-16", errors="replace")
    return io.TextIOWrapper(content, "utf-8-sig", errors="surrogateescape")


def _unzipped(file: BinaryIO, max_bytes: int, member: str) -> IO[bytes]:
    try:
        archive = zipfile.ZipFile(file)
        chosen = archive.getinfo(_choose(archive.namelist(), member))
        if chosen.file_size > max_bytes:
            raise _unpacks_too_large(max_bytes)
        if not inflates_in_bounds(chosen):
            raise KaggleError("The zip archive must use ordinary (deflate) compression.")
        return archive.open(chosen)
    except (OSError, RuntimeError, ValueError):
        raise KaggleError(_DAMAGED) from None


def _choose(names: list[str], member: str) -> str:
    if is_workbook(names):
        raise KaggleError(_WORKBOOK)
    tables = [
        name
        for name in names
        if name.lower().endswith(".csv") and not PurePosixPath(name).name.startswith(".")
    ]
    chosen = [name for name in tables if member in PurePosixPath(name).name.lower()] or tables
    if len(chosen) != 1:
        held = some_of(map(quoted, chosen), len(chosen)) or "none"
        raise KaggleError(f"The zip archive must hold one CSV file, but holds {held}.")
    return chosen[0]


class _Bounded(io.RawIOBase):
    """Closing this leaves the caller's file open."""

    def __init__(self, content: IO[bytes] | gzip.GzipFile, max_bytes: int) -> None:
        self._content, self._max_bytes = content, max_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._content.read(len(buffer))
        if self._content.tell() > self._max_bytes:
            raise _unpacks_too_large(self._max_bytes)
        buffer[: len(block)] = block
        return len(block)


def _unpacks_too_large(max_bytes: int) -> KaggleError:
    return KaggleError(f"The file unpacks to more than the limit of {describe_bytes(max_bytes)}.")
