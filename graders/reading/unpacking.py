"""From a stored file to its bytes. Formats are told by content: stored files have no names."""

import gzip
import io
import stat
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

from graders import limits, units
from graders.errors import Unreadable
from graders.report import Report, quoted, some_of
from graders.units import MIB

if TYPE_CHECKING:
    import zipfile

_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_CHUNK_BYTES = 4 * MIB
_SUSPICIOUS_RATIO = 20
_OTHER_FORMATS = {
    _GZIP: "an archive inside an archive",
    _ZIP[0]: "an archive inside an archive",
    b"PAR1\x15": "a Parquet file",
    b"ARROW1\0": "a Feather file",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"%PDF-": "a PDF",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"version https://git-lfs": "a Git LFS pointer",
}


def read_bytes(path: Path, report: Report) -> bytes:
    data = _stored_bytes(path)
    if data.startswith(_GZIP):
        data = _gunzip(data)
        report.repaired("The file was unpacked from gzip.")
    elif data.startswith(_ZIP):
        data = _unzip(data)
        report.repaired("The file was unpacked from a zip archive.")
    for signature, description in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise _not_csv(description)
    if data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]:
        raise _not_csv("a tar archive")
    return data


def inflates_in_bounds(member: "zipfile.ZipInfo") -> bool:
    """Under the other methods, one read of a few kilobytes can make zipfile claim gigabytes."""
    import zipfile

    return member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def is_workbook(member_names: Iterable[str]) -> bool:
    """Excel's and LibreOffice's files are zips."""
    return not {"[Content_Types].xml", "content.xml"}.isdisjoint(member_names)


def _not_csv(description: str) -> Unreadable:
    return Unreadable(f"The file is {description}. Send a CSV: plain, in gzip or alone in a zip.")


def _stored_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise Unreadable("The file does not exist.") from None
    if stat.S_ISDIR(status.st_mode):
        raise Unreadable("The path is a folder, not a file.")
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("The path is not a regular file.")
    if status.st_size > limits.MAX_SUBMISSION_BYTES:
        limit = units.describe_bytes(limits.MAX_SUBMISSION_BYTES)
        raise Unreadable(f"The file is larger than the limit of {limit}.")
    return path.read_bytes()


def _gunzip(data: bytes) -> bytes:
    packed = io.BytesIO(data)
    try:
        with gzip.GzipFile(fileobj=packed) as stream:
            if len(stream.read(_CHUNK_BYTES)) > _SUSPICIOUS_RATIO * packed.tell():
                # Measured before any of it is kept: claiming gigabytes is slower than inflating.
                deque(_bounded_chunks(stream), maxlen=0)
            stream.seek(0)
            return _read_bounded(stream)
    except (OSError, EOFError, zlib.error):
        raise Unreadable("The gzip file is damaged or cut short.") from None


def _unzip(data: bytes) -> bytes:
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            member = _only_csv(archive.infolist())
            if member.file_size > limits.MAX_UNPACKED_BYTES:
                raise _unpacks_too_large()
            if not inflates_in_bounds(member):
                raise Unreadable("The zip archive must use ordinary (deflate) compression.")
            with archive.open(member) as stream:
                return _read_bounded(stream)
    except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError, zlib.error):
        raise Unreadable("The zip archive is damaged, cut short or encrypted.") from None


def _only_csv(members: "list[zipfile.ZipInfo]") -> "zipfile.ZipInfo":
    if len(members) > limits.MAX_ARCHIVE_MEMBERS:
        limit = limits.MAX_ARCHIVE_MEMBERS
        raise Unreadable(f"The zip archive holds more than the limit of {limit:,} files.")
    if is_workbook(member.filename for member in members):
        raise _not_csv("a spreadsheet workbook")
    files = [member for member in members if not _is_clutter(member.filename)]
    candidates = [member for member in files if member.filename.lower().endswith(".csv")] or files
    if not candidates:
        raise Unreadable("The zip archive is empty.")
    if len(candidates) > 1:
        names = some_of((quoted(member.filename) for member in candidates), len(candidates))
        raise Unreadable(f"The zip archive must hold exactly one CSV, but holds {names}.")
    return candidates[0]


def _is_clutter(name: str) -> bool:
    """Folders, and what macOS adds to every archive."""
    hidden = PurePosixPath(name).name.startswith(".")
    return hidden or name.endswith("/") or name.startswith("__MACOSX/")


def _read_bounded(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    unpacked = io.BytesIO()
    unpacked.writelines(_bounded_chunks(stream))
    return unpacked.getvalue()


def _bounded_chunks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    while chunk := stream.read(_CHUNK_BYTES):
        if stream.tell() > limits.MAX_UNPACKED_BYTES:
            raise _unpacks_too_large()
        yield chunk


def _unpacks_too_large() -> Unreadable:
    limit = units.describe_bytes(limits.MAX_UNPACKED_BYTES)
    return Unreadable(f"The file unpacks to more than the limit of {limit}.")
