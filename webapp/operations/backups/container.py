"""Plain tar, written and read in one pass. Its last member lists the others' checksums."""

import gzip
import hashlib
import io
import tarfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any

from django.conf import settings

from graders.units import MIB
from webapp.operations.backups.errors import Damaged

CHECKSUMS = "SHA256SUMS"
GZIP_START = b"\x1f\x8b"
BLOCK_BYTES = MIB
MAX_NAME_BYTES = 4096
MAX_EXTENDED_HEADER_BYTES = 4 * MAX_NAME_BYTES


class Hashed:
    def __init__(self, source: IO[bytes]) -> None:
        self._source, self._digest = source, hashlib.sha256()

    def read(self, size: int = BLOCK_BYTES, /) -> bytes:
        block = self._source.read(size)
        self._digest.update(block)
        return block

    def line(self, name: str) -> bytes:
        """As sha256sum writes it."""
        escaped = name.replace("\\", "\\\\").replace("\n", "\\n")
        mark = "\\" * (escaped != name)
        return f"{mark}{self._digest.hexdigest()}  {escaped}\n".encode(errors="surrogateescape")


class Writer:
    def __init__(self, archive: tarfile.TarFile, checksums: IO[bytes]) -> None:
        self._archive, self._checksums = archive, checksums

    def add(self, name: str, source: IO[bytes], *, mode: int = 0o600) -> int:
        """Gives the size. Of a file that grows meanwhile, it takes what there is now."""
        info = _info(name, mode)
        source.seek(0, io.SEEK_END)
        info.size = source.tell()
        source.seek(0)
        hashed = Hashed(source)
        self._archive.addfile(info, hashed)
        _forget_members(self._archive)
        if name != CHECKSUMS:
            self._checksums.write(hashed.line(name))
        return info.size

    def add_folder(self, name: str, *, mode: int) -> None:
        info = _info(name, mode)
        info.type = tarfile.DIRTYPE
        self._archive.addfile(info)
        self._checksums.write(_folder_line(name))


@contextmanager
def writing(output: IO[bytes]) -> Iterator[Writer]:
    """If the block fails, the checksums are left out, so that no restore accepts the rest."""
    with (
        TemporaryFile(dir=settings.SCRATCH_DIR) as checksums,
        tarfile.open(fileobj=output, mode="w|", bufsize=64 * 1024) as archive,
    ):
        archive.copybufsize = 64 * 1024  # type: ignore[attr-defined]
        writer = Writer(archive, checksums)
        yield writer
        writer.add(CHECKSUMS, checksums)


@dataclass(frozen=True)
class Member:
    name: str  # relative, and with no `..`
    size: int
    mode: int
    content: Hashed | None  # a folder has none


def members(source: io.BufferedReader) -> Iterator[Member]:
    """Nothing that it gave can be trusted until it has ended without raising `Damaged`."""
    # Not by tarfile, which unpacks as much at once as a few bytes stand for.
    plain = gzip.open(source) if source.peek(2).startswith(GZIP_START) else source  # noqa: SIM115
    with (
        _as_damage(),
        TemporaryFile(dir=settings.SCRATCH_DIR) as computed,
        tarfile.open(fileobj=plain, mode="r|", tarinfo=_BoundedInfo) as archive,
    ):
        while info := archive.next():
            _forget_members(archive)
            _require_plain(info)
            if info.isdir():
                yield Member(info.name, 0, info.mode, None)
                computed.write(_folder_line(info.name))
                continue
            stream = archive.extractfile(info)
            assert stream is not None
            if info.name == CHECKSUMS:
                _compare(computed, stream)
                if archive.next():
                    raise Damaged("something follows its checksums")
                return
            content = _Arriving(stream)
            yield Member(info.name, info.size, info.mode, content)
            while content.read(BLOCK_BYTES):
                pass
            computed.write(content.line(info.name))
    raise Damaged("it is cut short")


class _Arriving(Hashed):
    def read(self, size: int = BLOCK_BYTES, /) -> bytes:
        with _as_damage():
            return super().read(size)


class _BoundedInfo(tarfile.TarInfo):
    """tarfile would read an extended header or a sparse map of any size into memory."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        is_extended = self.type == tarfile.XHDTYPE and 0 <= self.size <= MAX_EXTENDED_HEADER_BYTES
        if not (is_extended or self.type in (tarfile.REGTYPE, tarfile.DIRTYPE)):
            raise Damaged(f"{self.name!r} is neither a file nor a folder")
        return super()._proc_member(archive)  # type: ignore[misc]

    def _refuse_sparse(self, *_: object) -> None:
        raise Damaged("it has a sparse file")

    _proc_gnusparse_00 = _proc_gnusparse_01 = _proc_gnusparse_10 = _refuse_sparse


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (EOFError, RecursionError, ValueError, tarfile.TarError, zlib.error) as error:
        raise Damaged(f"it cannot be read as a tar file ({error})") from None


def can_be_stored_again(name: str) -> bool:
    """Django's storages would turn a backslash into a slash."""
    return _is_plain(name) and "\\" not in name


def _is_plain(name: str) -> bool:
    is_odd = "\0" in name or len(name) > MAX_NAME_BYTES
    return not (is_odd or {"", ".", ".."} & set(name.split("/")))


def _require_plain(info: tarfile.TarInfo) -> None:
    if info.size < 0 or not _is_plain(info.name):
        raise Damaged(f"the name {info.name[:200]!r} is not allowed")


def _compare(computed: IO[bytes], listed: IO[bytes]) -> None:
    computed.seek(0)
    for line in computed:
        if listed.read(len(line)) != line:
            name = line.partition(b"  ")[2].rstrip().decode(errors="replace")
            raise Damaged(f"{name!r} does not match its checksum")
    if listed.read(1):
        raise Damaged("a part of it is missing")


def _folder_line(name: str) -> bytes:
    return f"# folder  {name!a}\n".encode()  # a comment to sha256sum


def _info(name: str, mode: int) -> tarfile.TarInfo:
    info = tarfile.TarInfo(name)
    info.mode, info.mtime = mode, int(time.time())
    return info


def _forget_members(archive: tarfile.TarFile) -> None:
    archive.members.clear()  # type: ignore[attr-defined]
