"""Finding a recipe's paths in the raw folder, and in the archives that Kaggle leaves there."""

import os
import stat
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from benchmark.preparing.archives import unpack_archive, unpack_gzip
from benchmark.preparing.errors import PreparationError, suggestion
from benchmark.preparing.gathering import unwrapped
from benchmark.preparing.paths import (
    ARCHIVE_SUFFIXES,
    archive_stem,
    is_clutter,
    is_table,
    path_fault,
)
from graders.progress import Progress
from graders.report import quoted

MAX_SUGGESTED_FROM = 1_000


class RawFolder:
    """The folder is never written to: archives are unpacked into `scratch` when first needed.

    Paths that come back are real ones, with links followed and found to stay inside.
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
        return folder and (self._real(folder / name) or self._find_packed(folder, name))

    def require(self, relative: str, *, key: str) -> Path:
        if found := self.find(relative):
            return found
        parent, _, name = relative.rpartition("/")
        folder = self._folders[parent]
        beside = list(islice(_names_in(folder), MAX_SUGGESTED_FROM)) if folder else []
        hint = " Unpack its .7z first." if f"{name}.7z" in beside else suggestion(name, beside)
        raise PreparationError(f"`{key}`: {quoted(relative)} is not in the raw data.{hint}")

    def table(self, relative: str, *, key: str) -> Path:
        """The table's file, unpacked if the recipe names it as train.csv.zip or train.csv.gz."""
        if not self.table_files and not self.find(relative):
            self._enter_lone_archive()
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
        """The files at or under a path that was found, each with what its path adds to that."""
        if not path.is_dir():
            yield suffix, path
            return
        for name in sorted(_names_in(path)):
            entry, below = path / name, f"{suffix}/{name}"
            if fault := path_fault(below[1:]):
                raise PreparationError(f"{self._shown(entry)} {fault}. Rename it.")
            real = self._real(entry)
            if real is None or (real != entry and real.is_dir()):
                raise PreparationError(
                    f"{self._shown(entry)} is a link to a folder or to nothing. Replace it."
                )
            yield from self.walk(real, below)

    def _enter_lone_archive(self) -> None:
        """Kaggle's client leaves one zip of the whole competition."""
        names = list(islice(_names_in(self._root), 2))
        if len(names) == 1 and archive_stem(names[0]):
            archive = self._real(self._root / names[0])
            if archive and archive.is_file():
                self._root = unwrapped(self._unpack(archive))
                self._folders.clear()

    def _real(self, path: Path) -> Path | None:
        try:
            mode = path.lstat().st_mode
        except FileNotFoundError:
            return None
        if stat.S_ISLNK(mode):
            real = Path(os.path.realpath(path))
            if not real.is_relative_to(self._root):
                raise PreparationError(
                    f"{self._shown(path)} is a link that leads out of the raw folder. "
                    "Put the data itself there."
                )
            return self._real(real) if real.exists() else None
        if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
            raise PreparationError(f"{self._shown(path)} is neither a file nor a folder.")
        return path

    def _find_packed(self, folder: Path, name: str) -> Path | None:
        """train.csv in train.csv.zip, train.csv.gz or train.zip; the folder train in train.zip."""
        if folder not in self._archives:
            self._archives[folder] = {
                archive_stem(each) or each[:-3]: each
                for each in sorted(_names_in(folder))
                if each.lower().endswith((*ARCHIVE_SUFFIXES, ".gz"))
            }
        for stem in (name, Path(name).stem) if is_table(name) else (name,):
            packed = self._archives[folder].get(stem)
            if packed and (archive := self._real(folder / packed)) and archive.is_file():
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

    def _shown(self, path: Path) -> str:
        inside = path.is_relative_to(self._root)
        return quoted(str(path.relative_to(self._root)) if inside else path.name)


def _names_in(folder: Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        yield from (entry.name for entry in entries if not is_clutter(entry.name))
