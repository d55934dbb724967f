"""A backup is plain tar, written and read in one pass.

Its first member says what made it, and its last lists the others' checksums.
"""

import gzip
import hashlib
import io
import json
import tarfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from tempfile import TemporaryFile
from typing import IO, Any, Self

from django.conf import settings

from graders.reading.formats import Format, detect_format
from graders.units import KIB, MIB
from webapp.core.schema import Migration, known_migrations

FORMAT = 1
HEADER_NAME = "medalboard-backup.json"
MAX_HEADER_BYTES = 4 * MIB
CHECKSUMS = "SHA256SUMS"
BLOCK_BYTES = MIB
MAX_NAME_BYTES = 4096
MAX_EXTENDED_HEADER_BYTES = 4 * MAX_NAME_BYTES
TOO_NEW = "A later release of Medalboard made this {}. Install that one, or a newer."


class BackupError(Exception):
    """A failure whose message is for the operator."""


class DamagedBackup(BackupError):
    def __init__(self, why: str) -> None:
        super().__init__(f"This is no backup, or it is damaged: {why}.")


@dataclass(frozen=True)
class Header:
    made_at: datetime
    migrations: frozenset[Migration]
    home: str
    secret_key: str
    encryption_key: str

    def to_bytes(self) -> bytes:
        plain = {"made_at": self.made_at.isoformat(), "migrations": sorted(self.migrations)}
        return json.dumps({"format": FORMAT, **asdict(self), **plain}, indent=1).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            values = json.loads(content)
            if values["format"] > FORMAT:
                raise BackupError(TOO_NEW.format("backup"))
            made_at = datetime.fromisoformat(values["made_at"])
            migrations = frozenset((app, name) for app, name in values["migrations"])
            texts = [values[name] for name in ("home", "secret_key", "encryption_key")]
            if not (made_at.tzinfo and all(str.encode(text) for text in texts)):
                raise ValueError
        except (KeyError, RecursionError, TypeError, ValueError):
            raise DamagedBackup(f"{HEADER_NAME} cannot be read") from None
        if migrations - known_migrations():
            raise BackupError(TOO_NEW.format("backup"))
        return cls(made_at, migrations, *texts)


class HashingReader:
    def __init__(self, source: IO[bytes]) -> None:
        self._source, self._digest = source, hashlib.sha256()

    def read(self, size: int = BLOCK_BYTES, /) -> bytes:
        block = self._source.read(size)
        self._digest.update(block)
        return block

    def checksum_line(self, name: str) -> bytes:
        """Format the digest as sha256sum does."""
        escaped = name.replace("\\", "\\\\").replace("\n", "\\n")
        mark = "\\" * (escaped != name)
        return f"{mark}{self._digest.hexdigest()}  {escaped}\n".encode(errors="surrogateescape")


class BackupWriter:
    def __init__(self, archive: tarfile.TarFile, checksums: IO[bytes]) -> None:
        self._archive, self._checksums = archive, checksums

    def add(self, name: str, source: IO[bytes], *, mode: int = 0o600) -> int:
        """Add a file and return its size. Of one that is growing, it takes what there is now."""
        info = _tar_info(name, mode)
        source.seek(0, io.SEEK_END)
        info.size = source.tell()
        source.seek(0)
        hashed = HashingReader(source)
        self._archive.addfile(info, hashed)
        _clear_member_cache(self._archive)
        if name != CHECKSUMS:
            self._checksums.write(hashed.checksum_line(name))
        return info.size

    def add_folder(self, name: str, *, mode: int) -> None:
        info = _tar_info(name, mode)
        info.type = tarfile.DIRTYPE
        self._archive.addfile(info)
        self._checksums.write(_folder_line(name))


@contextmanager
def open_writer(output: IO[bytes]) -> Iterator[BackupWriter]:
    """Start a backup. If the block fails, the checksums are left out, so no restore accepts it."""
    with (
        TemporaryFile(dir=settings.SCRATCH_DIR) as checksums,
        tarfile.open(fileobj=output, mode="w|", bufsize=64 * KIB) as archive,
    ):
        archive.copybufsize = 64 * KIB  # type: ignore[attr-defined]
        writer = BackupWriter(archive, checksums)
        yield writer
        writer.add(CHECKSUMS, checksums)


@dataclass(frozen=True)
class Member:
    name: str  # relative, and with no `..`
    size: int
    mode: int
    content: HashingReader | None  # a folder has none


def read_members(source: io.BufferedReader) -> Iterator[Member]:
    """Yield the members. None can be trusted until this has ended without `DamagedBackup`."""
    # tarfile's own gzip reader would expand a few bytes into any amount of memory at once.
    is_gzip = detect_format(source.peek(2)) is Format.GZIP
    plain = gzip.open(source) if is_gzip else source  # noqa: SIM115
    with (
        _errors_as_damaged(),
        TemporaryFile(dir=settings.SCRATCH_DIR) as computed,
        tarfile.open(fileobj=plain, mode="r|", tarinfo=_BoundedInfo) as archive,
    ):
        while info := archive.next():
            _clear_member_cache(archive)
            _require_safe_name(info)
            if info.isdir():
                yield Member(info.name, 0, info.mode, None)
                computed.write(_folder_line(info.name))
                continue
            stream = archive.extractfile(info)
            assert stream is not None
            if info.name == CHECKSUMS:
                _verify_checksums(computed, stream)
                if archive.next():
                    raise DamagedBackup("something follows its checksums")
                return
            content = _MemberReader(stream)
            yield Member(info.name, info.size, info.mode, content)
            while content.read(BLOCK_BYTES):
                pass
            computed.write(content.checksum_line(info.name))
    raise DamagedBackup("it is cut short")


class _MemberReader(HashingReader):
    def read(self, size: int = BLOCK_BYTES, /) -> bytes:
        with _errors_as_damaged():
            return super().read(size)


class _BoundedInfo(tarfile.TarInfo):
    """Refuses large extended headers and sparse maps, which tarfile would read into memory."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        is_extended = self.type == tarfile.XHDTYPE and 0 <= self.size <= MAX_EXTENDED_HEADER_BYTES
        if not (is_extended or self.type in (tarfile.REGTYPE, tarfile.DIRTYPE)):
            raise DamagedBackup(f"{self.name!r} is neither a file nor a folder")
        return super()._proc_member(archive)  # type: ignore[misc]

    def _refuse_sparse(self, *_: object) -> None:
        raise DamagedBackup("it has a sparse file")

    _proc_gnusparse_00 = _proc_gnusparse_01 = _proc_gnusparse_10 = _refuse_sparse


@contextmanager
def _errors_as_damaged() -> Iterator[None]:
    try:
        yield
    except (EOFError, RecursionError, ValueError, tarfile.TarError, zlib.error) as error:
        raise DamagedBackup(f"it cannot be read as a tar file ({error})") from None


def is_storable_name(name: str) -> bool:
    """Whether a restore can store it. Django's storages would turn a backslash into a slash."""
    return _is_safe_name(name) and "\\" not in name


def _is_safe_name(name: str) -> bool:
    is_odd = "\0" in name or len(name) > MAX_NAME_BYTES
    return not (is_odd or {"", ".", ".."} & set(name.split("/")))


def _require_safe_name(info: tarfile.TarInfo) -> None:
    if info.size < 0 or not _is_safe_name(info.name):
        raise DamagedBackup(f"the name {info.name[:200]!r} is not allowed")


def _verify_checksums(computed: IO[bytes], listed: IO[bytes]) -> None:
    computed.seek(0)
    for line in computed:
        if listed.read(len(line)) != line:
            name = line.partition(b"  ")[2].rstrip().decode(errors="replace")
            raise DamagedBackup(f"{name!r} does not match its checksum")
    if listed.read(1):
        raise DamagedBackup("a part of it is missing")


def _folder_line(name: str) -> bytes:
    return f"# folder  {name!a}\n".encode()  # a comment to sha256sum


def _tar_info(name: str, mode: int) -> tarfile.TarInfo:
    info = tarfile.TarInfo(name)
    info.mode, info.mtime = mode, int(time.time())
    return info


def _clear_member_cache(archive: tarfile.TarFile) -> None:
    archive.members.clear()  # type: ignore[attr-defined]
