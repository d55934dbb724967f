"""The files beside the tables: those that follow their rows, and those that are copied whole."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.output import OutputWriter
from benchmark.preparing.parts import Part
from benchmark.preparing.paths import archive_stem, path_problem
from benchmark.preparing.raw_folder import RawFolder
from benchmark.preparing.recipe import FIELD, PART, FileRule, Recipe
from graders import limits
from graders.lazy import pl
from graders.progress import Progress
from graders.report import join_examples, plural, quoted

REPORTS_PER_STAGE = 1_000
Item = TypeVar("Item")


def plan_files(
    recipe: Recipe,
    raw: RawFolder,
    parts: tuple[Part, Part],
    notices: list[str],
    on_progress: Progress,
) -> dict[str, str]:
    """Map each path under public/ to its source, as strings: `Path`s take far more memory."""
    plan = _FilePlan(recipe, raw)
    for rule in recipe.files:
        missing, total = [], 0
        for part in parts:
            sources = _expand_pattern(rule.source, part, part.original)
            targets = _expand_pattern(rule.target, part, part.published)
            rows = _with_progress(range(len(part)), f"Finding the {part.name} files", on_progress)
            for _, source, target in zip(rows, sources, targets, strict=True):
                total += 1
                if found := raw.find(source):
                    plan.add(found, target, owner=part.name)
                else:
                    missing.append(source)
        examples = join_examples(map(quoted, missing[: limits.MAX_EXAMPLES]), len(missing))
        if rule.optional and len(missing) == total:
            notices.append(f"No file matches {quoted(rule.source)}, so the data is without them.")
        elif missing:
            raise _missing_files_error(rule, len(missing), total, examples)
    plan.reserve(raw.opened_archives())
    for relative in recipe.copy:
        plan.add(raw.require(relative, key="copy"), relative, owner=None)
    if recipe.copy and recipe.renumber_ids:
        notices.append(
            "Ids are renumbered, but not within what `copy` publishes. Any raw id there now "
            "points to another row, or to none."
        )
    plan.check_folders()
    return plan.sources


def copy_files(
    output: OutputWriter, files: Mapping[str, str], raw: RawFolder, on_progress: Progress
) -> None:
    @cache
    def sha256(path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    labelled = {path: path.stat().st_size for path in raw.table_files}
    # In the order of their public names, so that inodes and creation times reveal no labels.
    for name in _with_progress(sorted(files), "Copying files", on_progress):
        copied = output.copy(f"public/{name}", Path(files[name]))
        if any(copied.size == size and copied.sha256 == sha256(p) for p, size in labelled.items()):
            raise _labelled_table_error(name)


class _FilePlan:
    def __init__(self, recipe: Recipe, raw: RawFolder) -> None:
        self._raw = raw
        self._tables = {recipe.names.train, recipe.names.test, recipe.names.sample_submission}
        self._labelled = {str(path) for path in raw.table_files}
        self._labelled_members = {(path.name, path.stat().st_size) for path in raw.table_files}
        self._owners: dict[str, str] = {}
        self.sources: dict[str, str] = {}

    def add(self, found: Path, target: str, *, owner: str | None) -> None:
        for suffix, path in self._raw.walk(found):
            source, name = str(path), target + suffix
            if source in self._labelled or self._contains_labelled_table(path):
                raise _labelled_table_error(name)
            if name.partition("/")[0] in self._tables:
                raise PreparationError(f"{quoted(name)} would overwrite a table. See `names`.")
            if owner is None and source in self._owners:
                raise PreparationError(
                    f"{quoted(name)} is split between the parts, so `copy` must not publish it."
                )
            if owner and self._owners.setdefault(source, owner) != owner:
                raise PreparationError(
                    f"Rows of both parts share the file {quoted(path.name)}. Use a grouped split, "
                    "by the column that names the file."
                )
            if self.sources.setdefault(name, source) != source:
                raise PreparationError(
                    f"Two files would both become {quoted(name)}. Put {{part}} and {{id}} in "
                    "`files.to`."
                )

    def reserve(self, archives: list[Path]) -> None:
        """Keep `copy` from publishing these archives, since per-row files came from them."""
        self._owners |= dict.fromkeys(map(str, archives), "both")

    def check_folders(self) -> None:
        for folder in {name.rpartition("/")[0] for name in self.sources}:
            while folder:
                if folder in self.sources:
                    raise PreparationError(f"{quoted(folder)} would be both a file and a folder.")
                folder = folder.rpartition("/")[0]

    def _contains_labelled_table(self, path: Path) -> bool:
        stem = archive_stem(path.name) or (path.stem if path.suffix == ".gz" else None)
        if stem is None:
            return False
        if any(stem == name for name, _ in self._labelled_members):
            return True
        try:
            with zipfile.ZipFile(path) as archive:
                return any(
                    (PurePosixPath(info.filename).name, info.file_size) in self._labelled_members
                    for info in archive.infolist()
                )
        except zipfile.BadZipFile:
            return False


def _expand_pattern(pattern: str, part: Part, read: Callable[[str], pl.Series]) -> Iterator[str]:
    """Yield each row's path. Splitting the pattern leaves its fields' names at odd indexes."""
    pieces = FIELD.split(pattern)
    paths = pl.repeat(pieces[0], len(part), eager=True)
    for name, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if name != PART:
            part.rows.require_filled(name, "It is part of a file's name.")
        paths = paths + (part.name if name == PART else read(name)) + text
    for position, path in zip(part.positions, paths, strict=True):
        if problem := path_problem(path):
            raise PreparationError(
                f"{part.rows.name}, row {part.rows.numbers[int(position)]:,}: the path "
                f"{quoted(path)} {problem}. Mend the cell, or the pattern under `files`."
            )
        yield path


def _with_progress(items: Collection[Item], stage: str, on_progress: Progress) -> Iterator[Item]:
    """Yield the items, with about a thousand progress reports however many they are."""
    step = len(items) // REPORTS_PER_STAGE + 1
    for done, item in enumerate(items):
        if done % step == 0:
            on_progress(stage, done, len(items))
        yield item
    if items:
        on_progress(stage, len(items), len(items))


def _labelled_table_error(target: str) -> PreparationError:
    return PreparationError(
        f"{quoted(target)} is, or holds, a labelled table, which would publish the answers. "
        "Leave it out of `copy` and `files`."
    )


def _missing_files_error(rule: FileRule, count: int, total: int, examples: str) -> PreparationError:
    advice = "Add the files, or remove their rows."
    if count == total:
        advice = "Check the pattern, or set `optional: true` to go on without any."
    return PreparationError(
        f"{quoted(rule.source)} is missing for {count:,} of {plural(total, 'row')}: "
        f"{examples}. {advice}"
    )
