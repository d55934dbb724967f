"""Unpacking a zip or tar archive that someone sent."""

import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

GIB = 1024**3
MAX_ARCHIVE_BYTES = 20 * GIB
MAX_UNPACKED_BYTES = 100 * GIB
MAX_MEMBERS = 200_000
MAX_DEPTH = 64
BLOCK_BYTES = 1024**2
DAMAGE = (
    EOFError,
    NotImplementedError,  # a zip method that Python lacks
    RuntimeError,  # a zip with a password
    UnicodeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class BadArchive(Exception):
    """The sender's fault. The message says what is wrong."""


class BoundedTarInfo(tarfile.TarInfo):
    """Refuses the huge extended headers that tarfile would read into memory."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if not self.isreg() and self.size > BLOCK_BYTES:
            raise tarfile.ReadError("oversized header")
        return super()._proc_member(archive)  # type: ignore[misc]  # tarfile's hook for subclasses


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's regular files under `folder`. Links and devices are left out."""
    room = MAX_UNPACKED_BYTES
    try:
        for count, (name, size, content) in enumerate(_members(archive)):
            room -= size  # neither reader gives more than the size that a member states
            if room < 0:
                raise BadArchive(f"It unpacks to more than {MAX_UNPACKED_BYTES // GIB} GiB.")
            if count >= MAX_MEMBERS:
                raise BadArchive(f"It holds more than {MAX_MEMBERS:,} files and folders.")
            if content:
                with _create(folder, name) as file:
                    while block := _read(content):
                        file.write(block)
    except DAMAGE:
        raise BadArchive("It is not a whole zip or tar archive, or it has a password.") from None


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes] | None]]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK" and zipfile.is_zipfile(file)
        file.seek(0)
        if is_zip:
            with zipfile.ZipFile(file) as zipped:
                for info in zipped.infolist():
                    irregular = info.is_dir() or stat.S_ISLNK(info.external_attr >> 16)
                    yield info.filename, info.file_size, None if irregular else zipped.open(info)
        else:
            with tarfile.open(fileobj=file, mode="r:*", tarinfo=BoundedTarInfo) as tarred:
                for member in tarred:
                    yield _tar_member(tarred, member)


def _tar_member(
    archive: tarfile.TarFile, member: tarfile.TarInfo
) -> tuple[str, int, IO[bytes] | None]:
    # tar stores the second name of a hard-linked file as a link to the first.
    try:
        stored = archive.getmember(member.linkname) if member.islnk() else member
    except KeyError:
        stored = member
    return member.name, stored.size, archive.extractfile(stored) if stored.isreg() else None


def _read(content: IO[bytes]) -> bytes:
    try:
        return content.read(BLOCK_BYTES)
    except OSError as error:  # how gzip and bzip2 report damage
        raise EOFError from error


def _create(folder: Path, name: str) -> IO[bytes]:
    relative = PurePosixPath(name.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts:
        raise BadArchive(f"The path {name[:200]!a} leads out of the archive.")
    parts = [part.encode(errors="replace") for part in relative.parts]
    if len(parts) > MAX_DEPTH or any(len(part) > 255 for part in parts) or len(name) > 900:
        raise BadArchive(f"The path {name[:200]!a} is too long or too deep.")
    try:
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        return (folder / relative).open("xb")
    except (FileExistsError, IsADirectoryError, NotADirectoryError, ValueError):
        raise BadArchive(f"The path {name[:200]!a} is there twice, or is no file name.") from None
