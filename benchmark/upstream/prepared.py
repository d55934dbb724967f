"""Upstream's data directory: `<competition>/prepared/{public,private}`."""

import hashlib
import os
import stat
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from benchmark.upstream.errors import UpstreamError
from graders.units import MIB

READ_BYTES = 4 * MIB


def default_data_dir() -> Path:
    """Where upstream prepares data unless told otherwise: in the user's cache folder."""
    if sys.platform == "darwin":
        cache = Path.home() / "Library" / "Caches"
    else:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "mle-bench" / "data"


def prepared_dir(data_dir: Path, competition_id: str) -> Path:
    return data_dir / competition_id / "prepared"


def corrected_dir(data_dir: Path, competition_id: str) -> Path:
    return data_dir / competition_id / "corrected"


def file_md5(path: Path, on_read: Callable[[int], object] = lambda _: None) -> str:
    with path.open("rb") as file:
        return stream_md5(file, on_read)


def stream_md5(file: IO[bytes], on_read: Callable[[int], object] = lambda _: None) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    while block := file.read(READ_BYTES):
        digest.update(block)
        on_read(len(block))
    return digest.hexdigest()


def verify(
    prepared: Path, checksums: Mapping[str, str], on_read: Callable[[int], object] = lambda _: None
) -> None:
    """Raise `UpstreamError`, naming every file at fault, unless the data is upstream's."""
    public = (prepared / "public").resolve()
    faults = []
    for name, expected in checksums.items():
        path = prepared / name
        try:
            found = file_md5(path, on_read)
        except OSError as error:
            faults.append(f"{name} cannot be read ({error.strerror})")
            continue
        if found != expected:
            faults.append(f"{name} has md5 {found}, not upstream's {expected}")
        if name.startswith("private/") and path.resolve().is_relative_to(public):
            faults.append(f"{name} lies inside public/, where agents could read it")
    if faults:
        raise UpstreamError(f"{prepared}: {'; '.join(faults)}. Prepare it again with upstream.")


def hidden_from_agents(public: Path) -> list[str]:
    """The top-level names that a container's unprivileged user could not read."""
    hidden = []
    for path in [public.resolve(), *sorted(public.iterdir())]:
        mode = path.lstat().st_mode
        needed = stat.S_IROTH | (stat.S_IXOTH if stat.S_ISDIR(mode) else 0)
        leaves_mount = stat.S_ISLNK(mode) and not path.resolve().is_relative_to(public.resolve())
        if leaves_mount or mode & needed != needed:
            hidden.append(path.name)
    return hidden
