"""Unpacking a zip or tar archive that someone sent."""

import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

from graders.reading.formats import has_safe_compression
from graders.units import GIB, MIB

Member = TypeVar("Member")

MAX_ARCHIVE_BYTES = 20 * GIB
MAX_UNPACKED_BYTES = 100 * GIB
MAX_MEMBERS = 200_000
MAX_DEPTH = 64
BLOCK_BYTES = MIB
ZIP_ENTRY_BYTES = 256  # a generous mean for a member's entry in a zip's directory
ARCHIVE_ERRORS = (
    EOFError,
    NotImplementedError,  # a zip method that Python lacks
    RuntimeError,  # a zip with a password
    UnicodeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_DAMAGED = "It is not a whole zip or tar archive, or it has a password."


class BadArchive(Exception):
    """The archive cannot be unpacked, by its sender's fault. The message says what is wrong."""


class BoundedTarInfo(tarfile.TarInfo):
    """Refuses the huge extended headers that tarfile would read into memory."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if not self.isreg() and self.size > BLOCK_BYTES:
            raise tarfile.ReadError("oversized header")
        return super()._proc_member(archive)  # type: ignore[misc]  # tarfile's hook for subclasses


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's regular files under `folder`. Links and devices are left out."""
    bytes_left = MAX_UNPACKED_BYTES
    with archive.open("rb") as file:
        members = _zip_members(file) if _is_zip(file) else _tar_members(file, folder)
        for count, (name, size, content) in enumerate(_catch_damage(members)):
            bytes_left -= size  # neither reader gives more than the size that a member states
            if bytes_left < 0:
                raise BadArchive(f"It unpacks to more than {MAX_UNPACKED_BYTES // GIB} GiB.")
            if count >= MAX_MEMBERS:
                raise _too_many(MAX_MEMBERS)
            if content:
                with _create_file(folder, name) as target:
                    while block := _read_block(content):
                        target.write(block)


def unpack_strictly(
    archive: Path,
    folder: Path,
    *,
    max_members: int,
    on_member: Callable[[int], object],
    on_read: Callable[[int], object],
    skip: Callable[[str], bool],
) -> None:
    """Like `unpack`, for archives of any size, in which links and devices are errors.

    `on_member` is told each member's size before it is written (a zip's all before the first), and
    raises to refuse it. `on_read` is told how far into the archive the reading is.
    """
    with archive.open("rb") as file:
        members = _strict_zip_members if _is_zip(file) else _strict_tar_members
        for name, content in _catch_damage(members(file, max_members, on_member)):
            if not skip(name):
                with _create_file(folder, name) as target:
                    while block := _read_block(content):
                        target.write(block)
                        on_read(file.tell())


def zip_within_limit(file: IO[bytes], max_members: int) -> bool:
    """Whether a zip has at most `max_members`.

    This reads only its last record, since `ZipFile` holds the whole directory in memory.
    """
    end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    members, directory_bytes = end[4:6] if end else (0, 0)
    return bool(members <= max_members and directory_bytes <= max_members * ZIP_ENTRY_BYTES)


def _open_zip(file: IO[bytes], max_members: int) -> zipfile.ZipFile:
    if not zip_within_limit(file, max_members):
        raise _too_many(max_members)
    return zipfile.ZipFile(file)


def _require_deflate(member: zipfile.ZipInfo) -> None:
    if not has_safe_compression(member):
        raise BadArchive("It must use ordinary (deflate) compression. Pack it again.")


def _strict_zip_members(
    file: IO[bytes], max_members: int, on_member: Callable[[int], object]
) -> Iterator[tuple[str, IO[bytes]]]:
    with _open_zip(file, max_members) as zipped:
        for info in zipped.infolist():
            _safe_path(info.filename)
            if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
                raise _not_regular(info.filename)
            _require_deflate(info)
            on_member(info.file_size)
        for info in zipped.infolist():
            if not info.filename.endswith(("/", "\\")):
                with zipped.open(info) as content:
                    yield info.filename, content


def _strict_tar_members(
    file: IO[bytes], max_members: int, on_member: Callable[[int], object]
) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(fileobj=file, mode="r:*", tarinfo=BoundedTarInfo) as tarred:
        for count, member in enumerate(iter(tarred.next, None), start=1):
            tarred.members.clear()  # type: ignore[attr-defined]  # it would keep millions
            if count > max_members:
                raise _too_many(max_members)
            _safe_path(member.name)
            if not (member.isreg() or member.isdir()):
                raise _not_regular(member.name)
            on_member(max(member.size, 0))
            if content := tarred.extractfile(member):
                yield member.name, content
        # tarfile takes a cut between members, or a garbled header, for the end.
        tarred.fileobj.seek(tarred.offset)
        if tarred.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError
        tarred.fileobj.read(BLOCK_BYTES)  # gzip checks its CRC only at the end


def _catch_damage(members: Iterator[Member]) -> Iterator[Member]:
    """Turn errors in reading into `BadArchive`, but not those in writing, such as a full disk."""
    try:
        yield from members
    except (*ARCHIVE_ERRORS, OSError, OverflowError, ValueError):
        raise BadArchive(_DAMAGED) from None


def _too_many(max_members: int) -> BadArchive:
    return BadArchive(f"It holds more than {max_members:,} files and folders.")


def _not_regular(name: str) -> BadArchive:
    return BadArchive(f"{name[:200]!a} is a link or a device. Pack only files and folders.")


def _is_zip(file: IO[bytes]) -> bool:
    try:
        is_zip = file.read(2) == b"PK" and zipfile.is_zipfile(file)
    except zipfile.BadZipFile:  # one part of a zip that spans several
        raise BadArchive(_DAMAGED) from None
    file.seek(0)
    return is_zip


def _zip_members(file: IO[bytes]) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    """Each member's name, size and content. Only regular files have content."""
    with _open_zip(file, MAX_MEMBERS) as zipped:
        for info in zipped.infolist():
            if info.is_dir() or stat.S_ISLNK(info.external_attr >> 16):
                yield info.filename, info.file_size, None
            else:
                _require_deflate(info)
                yield info.filename, info.file_size, zipped.open(info)


def _tar_members(file: IO[bytes], folder: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    sizes: dict[str, int] = {}
    with tarfile.open(fileobj=file, mode="r:*", tarinfo=BoundedTarInfo) as tarred:
        for member in tarred:
            if member.isreg():
                sizes[member.name] = member.size
                yield member.name, member.size, tarred.extractfile(member)
            elif member.islnk() and member.linkname in sizes:
                # A file's second name. tarfile would inflate the archive anew for each of these.
                with (folder / _safe_path(member.linkname)).open("rb") as first:
                    yield member.name, sizes[member.linkname], first
            else:
                yield member.name, member.size, None


def _read_block(content: IO[bytes]) -> bytes:
    try:
        return content.read(BLOCK_BYTES)
    except (*ARCHIVE_ERRORS, OSError):  # the last is how gzip and bzip2 report damage
        raise BadArchive(_DAMAGED) from None


def _safe_path(name: str) -> PurePosixPath:
    relative = PurePosixPath(name.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise BadArchive(f"The path {name[:200]!a} leads out of the archive.")
    parts = [part.encode(errors="replace") for part in relative.parts]
    if len(parts) > MAX_DEPTH or any(len(part) > 255 for part in parts) or len(name) > 900:
        raise BadArchive(f"The path {name[:200]!a} is too long or too deep.")
    return relative


def _create_file(folder: Path, name: str) -> IO[bytes]:
    relative = _safe_path(name)
    try:
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        return (folder / relative).open("xb")
    except (FileExistsError, IsADirectoryError, NotADirectoryError, ValueError):
        raise BadArchive(f"The path {name[:200]!a} is there twice, or is no file name.") from None
