"""Kaggle's download as one read-only tree of files, read in place whether or not it is unpacked."""

import json
import os
import re
import shutil
import struct
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, Any, NamedTuple, Self

import pandas as pd
import py7zr
import py7zr.exceptions

from benchmark.preparing.archives import unpack_archive
from benchmark.preparing.errors import PreparationError
from benchmark.preparing.paths import is_macos_metadata
from benchmark.preparing.staging import require_disk, usable_disk_bytes
from graders.progress import Progress
from graders.report import quoted
from graders.units import KIB, MIB

DAMAGE = (EOFError, py7zr.exceptions.ArchiveError, zipfile.BadZipFile, zlib.error)
SMALL_BYTES = 8 * MIB  # up to this size, a file is copied in one piece
LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip's member: the lengths of the two fields after it
HEADER_ROOM = 512
DECIMAL = re.compile(r"\s*([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,2}))?\s*")


@contextmanager
def blame_download() -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise PreparationError(f"The download is damaged ({error}). Fetch it again.") from error
    except (LookupError, ValueError) as error:
        cause = f"{type(error).__name__}: {error}"[:300]
        raise PreparationError(f"The download is not as expected. {cause}") from error


class Source(NamedTuple):
    """A file to read, on the disk or in a zip."""

    open: Callable[[], IO[bytes]]
    size: int
    path: Path | None = None  # if it is on the disk
    read_quickly: Callable[[], bytes] | None = None

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(lambda: path.open("rb"), path.stat().st_size, path)

    def read(self) -> bytes:
        if self.read_quickly:
            return self.read_quickly()
        with self.open() as file:
            return file.read()

    def save(self, target: Path | str) -> None:
        # A buffer size that is given spares a system call, which adds up over a million files.
        with open(target, "xb", buffering=KIB) as copy:  # noqa: PTH123
            if self.size <= SMALL_BYTES:
                copy.write(self.read())
            else:
                with self.open() as source:
                    shutil.copyfileobj(source, copy, MIB)


def _zip_source(archive: zipfile.ZipFile, descriptor: int, member: zipfile.ZipInfo) -> Source:
    is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    is_small = max(member.file_size, member.compress_size) <= SMALL_BYTES
    read = partial(_read_member, descriptor, member) if is_plain and is_small else None
    return Source(partial(archive.open, member), member.file_size, None, read)


def _read_member(descriptor: int, member: zipfile.ZipInfo) -> bytes:
    """`ZipFile` lets one thread read at a time, and is slower than zlib on a small file."""
    stored = os.pread(descriptor, HEADER_ROOM + member.compress_size, member.header_offset)
    start = LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack_from(stored.ljust(LOCAL_HEADER.size)))
    if start > HEADER_ROOM:
        stored, start = os.pread(descriptor, member.compress_size, member.header_offset + start), 0
    content = stored[start : start + member.compress_size]
    if member.compress_type == zipfile.ZIP_DEFLATED:
        content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, member.file_size + 1)
    if len(content) != member.file_size or zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile(f"{quoted(member.filename)} has the wrong checksum")
    return content


class Download:
    def __init__(self, scratch: Path, stack: ExitStack, on_progress: Progress) -> None:
        self._scratch, self._stack, self._on_progress = scratch, stack, on_progress
        self._files: dict[str, Source] = {}
        self._archives: dict[str, Download] = {}

    def add_folder(self, root: Path, *, leave_out: Path | None = None) -> Self:
        for parent, _, names in os.walk(root):
            for path in (Path(parent, name) for name in names):
                if path.is_symlink() and not path.resolve().is_relative_to(root):
                    raise PreparationError(f"{path} is a link that leads out of the raw folder.")
                if path.is_file() and path != leave_out:
                    self._add(path.relative_to(root).as_posix(), Source.of(path))
        return self

    def add_zip(self, path: Path) -> Self:
        file = self._stack.enter_context(path.open("rb"))
        archive = self._stack.enter_context(zipfile.ZipFile(file))
        for member in archive.infolist():
            if not member.is_dir():
                self._add(member.filename, _zip_source(archive, file.fileno(), member))
        return self

    def _add(self, name: str, source: Source) -> None:
        if not any(map(is_macos_metadata, name.split("/"))):
            self._files[name.removeprefix("./")] = source

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def __getitem__(self, name: str) -> Source:
        if name not in self._files:
            raise PreparationError(f"{quoted(name)} is not in the download.")
        return self._files[name]

    @cached_property
    def _names(self) -> list[str]:
        return sorted(self._files)

    def walk(self, folder: str) -> Mapping[str, Source]:
        """All files under a folder such as `train/`, by their path within it, sorted as text."""
        start, end = (bisect_left(self._names, folder + last) for last in ("", "\U0010ffff"))
        if start == end:
            raise PreparationError(f"{quoted(folder)} is not in the download, or is empty.")
        return {name[len(folder) :]: self._files[name] for name in self._names[start:end]}

    def listdir(self, folder: str, suffix: str = "") -> list[str]:
        """The names of the files directly in a folder, sorted as text."""
        return [name for name in self.walk(folder) if "/" not in name and name.endswith(suffix)]

    def read_csv(self, name: str, **options: Any) -> pd.DataFrame:
        """Read a table as upstream does. `train.csv.zip` gives the table inside that archive."""
        with self._table(name).open() as file:
            return pd.read_csv(file, **options)

    def read_csv_inexactly(self, name: str) -> pd.DataFrame:
        """Read a table as pandas 2 does by default, which can change a number's last digits."""
        table = self.read_csv(name)
        if floats := list(table.select_dtypes(float)):
            texts = self.read_csv(name, usecols=floats, dtype=str)
            table[floats] = texts.map(_parse_as_pandas_2, na_action="ignore").astype(float)
        return table

    def read_chunks(self, name: str, **options: Any) -> Iterator[pd.DataFrame]:
        """Read a table in parts. Fix each column's `dtype`, or every part infers its own."""
        with self._table(name).open() as file:
            yield from pd.read_csv(file, chunksize=200_000, **options)

    def read_json(self, name: str, encoding: str = "utf-8") -> Any:
        return json.loads(self[name].read().decode(encoding))

    def _table(self, name: str) -> Source:
        return (
            self.archive(name)[name.removesuffix(".zip")] if name.endswith(".zip") else self[name]
        )

    def extract(self, name: str) -> Path:
        """The file on the disk, for a reader that needs to seek. It must not be changed."""
        source = self[name]
        if source.path:
            return source.path
        target = Path(mkdtemp(dir=self._scratch), Path(name).name)
        require_disk(source.size, usable_disk_bytes(self._scratch), subject=f"Unpacking {name}")
        self._on_progress(f"Unpacking {name}", 0, 0)
        source.save(target)
        return target

    def archive(self, name: str) -> "Download":
        """The tree inside one of the download's own archives."""
        if name not in self._archives:
            self._archives[name] = self._open_archive(name)
        return self._archives[name]

    def _open_archive(self, name: str) -> "Download":
        inner, path = Download(self._scratch, self._stack, self._on_progress), self.extract(name)
        if name.endswith(".zip"):
            return inner.add_zip(path)
        folder = Path(mkdtemp(dir=self._scratch), "unpacked")
        if name.endswith(".7z"):
            with py7zr.SevenZipFile(path) as packed:
                size = packed.archiveinfo().uncompressed
                require_disk(size, usable_disk_bytes(self._scratch), subject=f"Unpacking {name}")
                packed.extractall(folder)
        else:
            unpack_archive(path, folder, name=name, on_progress=self._on_progress)
        if path != self[name].path:
            path.unlink()
        return inner.add_folder(folder)


def _parse_as_pandas_2(text: str) -> float:
    """Gather up to 17 digits in a double, and then scale that by a power of ten."""
    if not (found := DECIMAL.fullmatch(text)):
        return float(text)
    sign, whole, fraction, power = found.groups()
    digits, number = (whole + fraction)[:17], 0.0
    for digit in digits:
        number = number * 10 + int(digit)
    exponent = int(power or 0) + len(whole) - len(digits)
    scale = float(10 ** abs(exponent))
    number = number * scale if exponent > 0 else number / scale
    return -number if sign == "-" else number
