"""Upstream's data directory: `<competition>/prepared/{public,private}`."""

import hashlib
import os
import stat
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import IO

from benchmark.upstream.errors import UpstreamError
from graders.lazy import pl
from graders.units import MIB

READ_BYTES = 4 * MIB
# IceCube's. A Parquet file's bytes name the library that wrote it, so its md5 cannot be matched.
CHECKED_BY_CONTENT = ("public/train_meta.parquet", "public/test_meta.parquet")


def default_data_dir() -> Path:
    """Unless the user says otherwise, where upstream prepares data: in the cache folder."""
    if chosen := os.environ.get("MEDALBOARD_DATA_DIR"):
        return Path(chosen).expanduser().absolute()
    if sys.platform == "darwin":
        cache = Path.home() / "Library" / "Caches"
    else:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "mle-bench" / "data"


def prepared_dir(data_dir: Path, competition_id: str) -> Path:
    return data_dir / competition_id / "prepared"


def corrected_dir(data_dir: Path, competition_id: str) -> Path:
    return data_dir / competition_id / "corrected"


def unverified_mark(prepared: Path) -> Path:
    """The file that says that a folder was made with --skip-verification."""
    return prepared.with_name("unverified")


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
    faults = ["it was made with --skip-verification"] * unverified_mark(prepared).exists()
    faults += content_faults(prepared, checksums)
    for name, expected in checksums.items():
        if name in CHECKED_BY_CONTENT:
            continue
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
        raise UpstreamError(f"{prepared}: {'; '.join(faults)}. Run `medalboard prepare` for it.")


def content_faults(prepared: Path, names: Collection[str]) -> list[str]:
    """Compare the files that no md5 can check with the answers, which one does."""
    if not all(name in names for name in CHECKED_BY_CONTENT):
        return []
    columns = ["batch_id", "event_id", "first_pulse_index", "last_pulse_index"]
    try:
        train, test = (pl.scan_parquet(prepared / name, glob=False) for name in CHECKED_BY_CONTENT)
        events = test.select("event_id").collect().to_series()
        answers = pl.read_csv(prepared / "private/test.csv", columns=["event_id"], glob=False)
        batches = [part.select(pl.col("batch_id").unique()).collect() for part in (train, test)]
        is_right = (
            train.collect_schema().names() == [*columns, "azimuth", "zenith"]
            and test.collect_schema().names() == columns
            and events.equals(answers.to_series())
            and set(batches[0].to_series()).isdisjoint(batches[1].to_series())
        )
    except (OSError, pl.exceptions.PolarsError):
        is_right = False
    return [] if is_right else [f"{' and '.join(CHECKED_BY_CONTENT)} do not fit the answers"]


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
