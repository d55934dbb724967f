"""The raw folder: making it from uploads, and finding a recipe's paths in it and its archives."""

import os
import re
import shutil
import stat
import zipfile
from collections.abc import Iterator, Mapping
from itertools import count, islice
from pathlib import Path

from benchmark.preparing.archives import unpack_archive, unpack_gzip
from benchmark.preparing.errors import PreparationError, translate_os_errors
from benchmark.preparing.paths import (
    ARCHIVE_SUFFIXES,
    archive_stem,
    is_macos_metadata,
    is_table,
    path_problem,
)
from benchmark.preparing.staging import require_disk, staging_area, usable_disk_bytes
from graders.progress import Progress, ignore_progress
from graders.report import did_you_mean, quoted

MAX_FILES = 1_000
MAX_SUGGESTED_FROM = 1_000
# The only file that a bundled recipe needs from outside Kaggle. It lies beside the download's zip.
FREESOUND_LABELS = "FSDKaggle2019.meta.zip"
FREESOUND_URL = f"https://zenodo.org/records/3612637/files/{FREESOUND_LABELS}?download=1"


def find_zip(raw: Path) -> Path | None:
    """The download's zip, if the folder holds nothing else."""
    names = list(islice((name for name in _list_names(raw) if name != FREESOUND_LABELS), 2))
    if len(names) != 1 or is_table(archive_stem(names[0]) or ""):  # such as train.csv.zip
        return None
    path = raw / names[0]
    # By its name too, so that one which is cut short is called damaged.
    return path if path.is_file() and (path.suffix == ".zip" or zipfile.is_zipfile(path)) else None


def gather_raw(
    files: Mapping[str, Path], folder: Path, on_progress: Progress = ignore_progress
) -> None:
    """Replace `folder` with these files, under the names given and with archives unpacked.

    After an error, `folder` is as it was.
    """
    if not 0 < len(files) <= MAX_FILES:
        raise PreparationError(f"Give from 1 to {MAX_FILES:,} files. Pack more into a zip or tar.")
    with translate_os_errors(), staging_area(folder.resolve()) as staging:
        gathered = staging.scratch / "gathered"
        gathered.mkdir()
        for number, (given_name, path) in enumerate(files.items()):
            name, unpacked = _safe_name(given_name), staging.scratch / str(number)
            if not path.is_file():
                raise PreparationError(f"{name} is missing, or is not a regular file.")
            stem = archive_stem(name)
            if stem is None:
                _copy_file(path, unpacked, name, on_progress)
                _merge(unpacked, gathered, name)
                continue
            unpack_archive(path, unpacked, name=name, on_progress=on_progress)
            # train.zip and test.zip, each of bare images, must not be merged into one folder.
            keep_apart = len(files) > 1 and _holds_loose_files(unpacked, stem)
            _merge(unpacked, gathered, _safe_name(stem) if keep_apart else "")
        if not any(gathered.iterdir()):
            raise PreparationError("The archive holds no files.")
        _unwrap(gathered).replace(staging.result)


class RawFolder:
    """A read-only view of the raw data. Archives are unpacked into `scratch` when first needed.

    The paths that it returns have their links resolved, and are known to stay inside.
    """

    def __init__(self, root: Path, scratch: Path, on_progress: Progress) -> None:
        self._root, self._scratch, self._on_progress = root, scratch, on_progress
        self._numbers = count()
        self._unpacked: dict[Path, Path] = {}
        self._folders: dict[str, Path | None] = {}
        self._archives: dict[Path, dict[str, str]] = {}
        self.table_files: set[Path] = set()  # with the archives that they came in

    def find(self, relative: str) -> Path | None:
        parent, _, name = relative.rpartition("/")
        if parent not in self._folders:
            found = self.find(parent) if parent else self._root
            self._folders[parent] = found if found and found.is_dir() else None
        folder = self._folders[parent]
        return folder and (self._resolve(folder / name) or self._find_packed(folder, name))

    def require(self, relative: str, *, key: str) -> Path:
        if found := self.find(relative):
            return found
        parent, _, name = relative.rpartition("/")
        folder = self._folders[parent]
        siblings = list(islice(_list_names(folder), MAX_SUGGESTED_FROM)) if folder else []
        hint = (
            " Unpack its .7z first." if f"{name}.7z" in siblings else did_you_mean(name, siblings)
        )
        raise PreparationError(f"`{key}`: {quoted(relative)} is not in the raw data.{hint}")

    def table(self, relative: str, *, key: str) -> Path:
        """The table's file, unpacked if the recipe names it as train.csv.zip or train.csv.gz."""
        if not self.table_files and not self.find(relative):
            self._enter_single_archive()
        path = self.require(relative, key=key)
        if not path.is_file():
            raise PreparationError(f"`{key}`: {quoted(relative)} is a folder, not a table.")
        if archive_stem(path.name) is not None or path.suffix.lower() == ".gz":
            inside = [file for _, file in self.walk(self._unpack(path)) if is_table(file.name)]
            if len(inside) != 1:
                raise PreparationError(f"`{key}`: {quoted(relative)} must hold exactly one CSV.")
            path = inside[0]
        self.table_files.add(path)
        self.table_files.update(a for a, to in self._unpacked.items() if path.is_relative_to(to))
        return path

    def opened_archives(self) -> list[Path]:
        return list(self._unpacked)

    def walk(self, path: Path, suffix: str = "") -> Iterator[tuple[str, Path]]:
        """Yield each file at or under `path`, with the part of its path that follows `path`."""
        if not path.is_dir():
            yield suffix, path
            return
        for name in sorted(_list_names(path)):
            entry, below = path / name, f"{suffix}/{name}"
            if problem := path_problem(below[1:]):
                raise PreparationError(f"{self._display_path(entry)} {problem}. Rename it.")
            real = self._resolve(entry)
            if real is None or (real != entry and real.is_dir()):
                raise PreparationError(
                    f"{self._display_path(entry)} is a link to a folder or to nothing. Replace it."
                )
            yield from self.walk(real, below)

    def _enter_single_archive(self) -> None:
        """Kaggle's client leaves one zip of the whole competition."""
        names = list(islice(_list_names(self._root), 2))
        if len(names) == 1 and archive_stem(names[0]):
            archive = self._resolve(self._root / names[0])
            if archive and archive.is_file():
                self._root = _unwrap(self._unpack(archive))
                self._folders.clear()

    def _resolve(self, path: Path) -> Path | None:
        try:
            mode = path.lstat().st_mode
        except FileNotFoundError:
            return None
        if stat.S_ISLNK(mode):
            real = Path(os.path.realpath(path))
            if not real.is_relative_to(self._root):
                raise PreparationError(
                    f"{self._display_path(path)} is a link that leads out of the raw folder. "
                    "Put the data itself there."
                )
            return self._resolve(real) if real.exists() else None
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise PreparationError(f"{self._display_path(path)} is neither a file nor a folder.")
        return path

    def _find_packed(self, folder: Path, name: str) -> Path | None:
        """Find train.csv in train.csv.zip, train.csv.gz or train.zip, or train/ in train.zip."""
        if folder not in self._archives:
            self._archives[folder] = {
                archive_stem(each) or each[:-3]: each
                for each in sorted(_list_names(folder))
                if each.lower().endswith((*ARCHIVE_SUFFIXES, ".gz"))
            }
        for stem in (name, Path(name).stem) if is_table(name) else (name,):
            packed = self._archives[folder].get(stem)
            if packed and (archive := self._resolve(folder / packed)) and archive.is_file():
                unpacked = self._unpack(archive)
                if (unpacked / name).exists():
                    return unpacked / name
                if not is_table(name):
                    return unpacked
        return None

    def _unpack(self, archive: Path) -> Path:
        if archive not in self._unpacked:
            folder, name = self._scratch / str(next(self._numbers)), archive.name
            if archive_stem(name) is None:
                folder.mkdir()
                unpack_gzip(
                    archive, folder / archive.stem, name=name, on_progress=self._on_progress
                )
            else:
                unpack_archive(archive, folder, name=name, on_progress=self._on_progress)
            self._unpacked[archive] = folder
        return self._unpacked[archive]

    def _display_path(self, path: Path) -> str:
        inside = path.is_relative_to(self._root)
        return quoted(str(path.relative_to(self._root)) if inside else path.name)


def _unwrap(folder: Path) -> Path:
    """The folder's only entry, if that is a folder; otherwise the folder itself."""
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _safe_name(given: str) -> str:
    name = re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", re.split(r"[/\\]", given)[-1]).strip()
    if path_problem(name):
        raise PreparationError(f"{quoted(given)} cannot be a file's name. Rename the file.")
    return name


def _copy_file(path: Path, target: Path, name: str, on_progress: Progress) -> None:
    stage, size = f"Copying {name}", path.stat().st_size
    require_disk(size, usable_disk_bytes(target.parent), subject=stage)
    on_progress(stage, 0, size)
    shutil.copyfile(path, target)
    on_progress(stage, size, size)


def _holds_loose_files(folder: Path, stem: str) -> bool:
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


def _list_names(folder: Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        yield from (entry.name for entry in entries if not is_macos_metadata(entry.name))
