"""A run's logs and code, as one zip: a single file can be read without unpacking the rest."""

import io
import re
import shutil
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Self

from graders import Grader
from graders.declaration import EVERY_COLUMN
from graders.units import MIB

# Each top folder has its own allowance, so that huge logs cannot push out the code.
MAX_FOLDER_BYTES = 256 * MIB
MAX_FOLDER_FILES = 20_000
# Compressed files; then Parquet, Feather, NumPy, HDF5 and pickles.
PACKED_STARTS = (
    b"\x1f\x8b", b"PK\x03\x04", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf",
    b"PAR1", b"ARROW1", b"\x93NUMPY", b"\x89HDF", b"\x80\x04", b"\x80\x05",
)  # fmt: skip


class KeptFiles:
    def __init__(self, target: Path) -> None:
        self._zip = zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        self._bytes: Counter[str] = Counter()
        self._names: set[str] = set()
        self.whole = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def add(self, name: str, size: int, content: IO[bytes]) -> None:
        """Keep the file, unless it is past its folder's allowance."""
        # A name need not be UTF-8, and Windows would read a backslash as a step to another folder.
        name = name.encode(errors="backslashreplace").decode().replace("\\", "_")
        folder = name.partition("/")[0]
        if self._bytes[folder] + size > MAX_FOLDER_BYTES or name in self._names:
            self.whole = False
            return
        self._bytes[folder] += size
        self._names.add(name)
        with self._zip.open(name, "w") as target:
            shutil.copyfileobj(content, target)


def sizes_by_name(archive: IO[bytes]) -> dict[str, int]:
    with zipfile.ZipFile(archive) as kept:
        return dict(sorted((each.filename, each.file_size) for each in kept.infolist()))


def open_kept(archive: IO[bytes], name: str) -> IO[bytes]:
    """Raises `KeyError` when there is no such file."""
    return zipfile.ZipFile(archive).open(name)


def is_packed(start: bytes) -> bool:
    """Whether a file that begins so is compressed, or is a table or an array in binary."""
    return start.startswith(PACKED_STARTS) or start[257:262] == b"ustar"


def is_submission(start: bytes, grader: Grader) -> bool:
    """Whether a file begins with the header of one, under any name and with any separator."""
    text = start.replace(b"\0", b"").decode(errors="ignore").removeprefix("\ufeff")
    for line in text.lstrip().casefold().splitlines()[:2]:  # below a title, perhaps
        cells = {cell.strip(" \"'#") for cell in re.split(r"[,;\t|]", line)}
        cells |= {
            name.casefold() for alias, name in grader.aliases.items() if alias.casefold() in cells
        }
        has_target = any(
            name.casefold() in cells or name == EVERY_COLUMN for name in grader.targets
        )
        if has_target and len(cells) > 1 and all(name.casefold() in cells for name in grader.key):
            return True
    return False


def repacked(
    archive: IO[bytes],
    names: Iterable[str],
    rewrite: Callable[[IO[bytes]], Iterable[bytes]],
    leave_out: Callable[[IO[bytes]], object] = lambda _: False,
) -> Iterator[bytes]:
    """A zip of some of the files, each rewritten, in blocks that can be sent as they come."""
    outlet = _Outlet()
    with (
        zipfile.ZipFile(archive) as kept,
        zipfile.ZipFile(outlet, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
    ):
        for name in names:
            with kept.open(name) as source:
                if leave_out(source):
                    continue
            with kept.open(name) as source, packed.open(name, "w") as target:
                for block in rewrite(source):
                    target.write(block)
                    yield outlet.take()
    yield outlet.take()


class _Outlet(io.RawIOBase):
    """It cannot seek, so zipfile never goes back to what has been taken."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def take(self) -> bytes:
        taken, self._written = bytes(self._written), bytearray()
        return taken
