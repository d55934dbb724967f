"""Telling a file's format by its content, since stored files have no names, and unpacking it."""

import gzip
import io
import stat
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

from graders import limits, units
from graders.errors import Unreadable
from graders.report import Report, join_examples, quoted
from graders.units import MIB

if TYPE_CHECKING:
    import zipfile

_CHUNK_BYTES = 4 * MIB
_SUSPICIOUS_RATIO = 20


class Format(Enum):
    """A format other than plain text: how a refusal describes it, and its magic numbers."""

    GZIP = "an archive inside an archive", b"\x1f\x8b"
    ZIP = "an archive inside an archive", b"PK\x03\x04", b"PK\x05\x06"
    TAR = ("a tar archive",)  # its magic number is not at the start
    PARQUET = "a Parquet file", b"PAR1\x15"
    FEATHER = "a Feather file", b"ARROW1\0"
    NUMPY = "a NumPy array", b"\x93NUMPY"
    PICKLE = "a Python pickle", b"\x80\x04\x95", b"\x80\x05\x95"
    EXCEL = "an Excel workbook", b"\xd0\xcf\x11\xe0"
    PDF = "a PDF", b"%PDF-"
    BZIP2 = "compressed with bzip2", b"BZh91AY"
    XZ = "compressed with xz", b"\xfd7zXZ"
    ZSTANDARD = "compressed with Zstandard", b"\x28\xb5\x2f\xfd"
    SEVEN_ZIP = "a 7-Zip archive", b"7z\xbc\xaf"
    LFS_POINTER = "a Git LFS pointer", b"version https://git-lfs"
    # HDF5, and short forms of the above. A CSV may begin like some, so the reader still tries it.
    LIKELY_BINARY = "", b"\x89HDF", b"PAR1", b"ARROW1", b"\x80\x04", b"\x80\x05", b"BZh9"

    def __init__(self, description: str, *signatures: bytes) -> None:
        self.description, self.signatures = description, signatures


def detect_format(start: bytes) -> Format | None:
    """The format of a file that begins with these bytes, or None for what may be text."""
    if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[:257]:
        return Format.TAR  # first, since a tar begins with a file's name, which may be anything
    return next((each for each in Format if start.startswith(each.signatures)), None)


def read_bytes(path: Path, report: Report) -> bytes:
    """The file's content, unpacked from gzip or zip. Any other format is refused."""
    data = _read_file(path)
    match detect_format(data):
        case Format.GZIP:
            data = _gunzip(data)
            report.repaired("The file was unpacked from gzip.")
        case Format.ZIP:
            data = _unzip(data)
            report.repaired("The file was unpacked from a zip archive.")
    if (found := detect_format(data)) and found.description:
        raise _not_csv(found.description)
    return data


def has_safe_compression(member: "zipfile.ZipInfo") -> bool:
    """Whether it is stored or deflated. Other methods let one small read take gigabytes."""
    import zipfile

    return member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def is_workbook(member_names: Iterable[str]) -> bool:
    """Whether a zip with these members is a workbook of Excel or LibreOffice."""
    return not {"[Content_Types].xml", "content.xml"}.isdisjoint(member_names)


def _not_csv(description: str) -> Unreadable:
    return Unreadable(f"The file is {description}. Send a CSV: plain, in gzip or alone in a zip.")


def _read_file(path: Path) -> bytes:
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
            member = _choose_csv(archive.infolist())
            if member.file_size > limits.MAX_UNPACKED_BYTES:
                raise _unpacks_too_large()
            if not has_safe_compression(member):
                raise Unreadable("The zip archive must use ordinary (deflate) compression.")
            with archive.open(member) as stream:
                return _read_bounded(stream)
    except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError, zlib.error):
        raise Unreadable("The zip archive is damaged, cut short or encrypted.") from None


def _choose_csv(members: "list[zipfile.ZipInfo]") -> "zipfile.ZipInfo":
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
        names = join_examples((quoted(member.filename) for member in candidates), len(candidates))
        raise Unreadable(f"The zip archive must hold exactly one CSV, but holds {names}.")
    return candidates[0]


def _is_clutter(name: str) -> bool:
    """Whether a member is a folder, or one of the files that macOS adds to every archive."""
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
