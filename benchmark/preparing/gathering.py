"""From uploaded or downloaded files to a raw folder."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from benchmark.preparing import room
from benchmark.preparing.archives import unpack_archive
from benchmark.preparing.errors import PreparationError, explaining_disk_faults
from benchmark.preparing.paths import archive_stem, is_table, path_fault
from benchmark.preparing.staging import staged
from graders.progress import Progress, silently
from graders.report import quoted

MAX_FILES = 1_000


def gather_raw(files: Mapping[str, Path], folder: Path, on_progress: Progress = silently) -> None:
    """Make `folder` hold just these files, by their users' names and with archives unpacked.

    After an error, `folder` is as it was.
    """
    if not 0 < len(files) <= MAX_FILES:
        raise PreparationError(f"Give from 1 to {MAX_FILES:,} files. Pack more into a zip or tar.")
    with explaining_disk_faults(), staged(folder.resolve()) as stage:
        gathered = stage.scratch / "gathered"
        gathered.mkdir()
        for number, (given_name, path) in enumerate(files.items()):
            name, piece = _safe_name(given_name), stage.scratch / str(number)
            if not path.is_file():
                raise PreparationError(f"{name} is missing, or is not a regular file.")
            stem = archive_stem(name)
            if stem is None:
                _copy(path, piece, name, on_progress)
                _merge(piece, gathered, name)
                continue
            unpack_archive(path, piece, name=name, on_progress=on_progress)
            # train.zip and test.zip, each of bare images, must not be poured together.
            apart = len(files) > 1 and _is_loose(piece, stem)
            _merge(piece, gathered, _safe_name(stem) if apart else "")
        if not any(gathered.iterdir()):
            raise PreparationError("The archive holds no files.")
        unwrapped(gathered).replace(stage.result)


def unwrapped(folder: Path) -> Path:
    """The folder's only entry, if that is a folder; otherwise the folder itself."""
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _safe_name(given: str) -> str:
    name = re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", re.split(r"[/\\]", given)[-1]).strip()
    if path_fault(name):
        raise PreparationError(f"{quoted(given)} cannot be a file's name. Rename the file.")
    return name


def _copy(path: Path, target: Path, name: str, on_progress: Progress) -> None:
    stage, size = f"Copying {name}", path.stat().st_size
    room.need_disk(size, room.disk_room(target.parent), subject=stage)
    on_progress(stage, 0, size)
    shutil.copyfile(path, target)
    on_progress(stage, size, size)


def _is_loose(folder: Path, stem: str) -> bool:
    entries = list(folder.iterdir())
    return len(entries) > 1 and not any(
        entry.name == stem or is_table(entry.name) or archive_stem(entry.name) for entry in entries
    )


def _merge(source: Path, root: Path, relative: str) -> None:
    target = root / relative
    if not target.exists():
        source.rename(target)
    elif source.is_dir() and target.is_dir():
        for entry in list(source.iterdir()):
            _merge(entry, root, str(Path(relative, entry.name)))
    else:
        raise PreparationError(f"{quoted(relative)} comes twice. Leave one out, or rename it.")
