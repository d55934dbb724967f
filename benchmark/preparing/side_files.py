"""Which raw files go where in public/: those that follow their rows, and those copied whole."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.parts import Part
from benchmark.preparing.paths import archive_stem, path_fault
from benchmark.preparing.progress import tracked
from benchmark.preparing.raw_folder import RawFolder
from benchmark.preparing.recipe import FIELD, PART, FileRule, Recipe
from graders import limits
from graders.lazy import pl
from graders.progress import Progress
from graders.report import counted, quoted, some_of


def plan_files(
    recipe: Recipe,
    raw: RawFolder,
    parts: tuple[Part, Part],
    notices: list[str],
    on_progress: Progress,
) -> dict[str, str]:
    """The source of each path under public/. Millions of `Path`s would take far more memory."""
    plan = _Plan(recipe, raw)
    for rule in recipe.files:
        missing, total = [], 0
        for part in parts:
            sources = _fill(rule.source, part, part.original)
            targets = _fill(rule.target, part, part.published)
            rows = tracked(range(len(part)), f"Finding the {part.name} files", on_progress)
            for _, source, target in zip(rows, sources, targets, strict=True):
                total += 1
                if found := raw.find(source):
                    plan.add(found, target, owner=part.name)
                else:
                    missing.append(source)
        examples = some_of(map(quoted, missing[: limits.MAX_EXAMPLES]), len(missing))
        if rule.optional and len(missing) == total:
            notices.append(f"No file matches {quoted(rule.source)}, so the data is without them.")
        elif missing:
            raise _missing(rule, len(missing), total, examples)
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


def would_publish_table(target: str) -> PreparationError:
    return PreparationError(
        f"{quoted(target)} is, or holds, a labelled table, which would publish the answers. "
        "Leave it out of `copy` and `files`."
    )


class _Plan:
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
            if source in self._labelled or self._packs_a_table(path):
                raise would_publish_table(name)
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
        """Per-row files that came from these must not be published in them as well."""
        self._owners |= dict.fromkeys(map(str, archives), "both")

    def check_folders(self) -> None:
        for folder in {name.rpartition("/")[0] for name in self.sources}:
            while folder:
                if folder in self.sources:
                    raise PreparationError(f"{quoted(folder)} would be both a file and a folder.")
                folder = folder.rpartition("/")[0]

    def _packs_a_table(self, path: Path) -> bool:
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


def _fill(pattern: str, part: Part, read: Callable[[str], pl.Series]) -> Iterator[str]:
    """The pattern for each row. Splitting it at its fields leaves their names at odd places."""
    pieces = FIELD.split(pattern)
    paths = pl.repeat(pieces[0], len(part), eager=True)
    for name, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if name != PART:
            part.rows.filled(name, "It is part of a file's name.")
        paths = paths + (part.name if name == PART else read(name)) + text
    for position, path in zip(part.positions, paths, strict=True):
        if fault := path_fault(path):
            raise PreparationError(
                f"{part.rows.name}, row {part.rows.numbers[int(position)]:,}: the path "
                f"{quoted(path)} {fault}. Mend the cell, or the pattern under `files`."
            )
        yield path


def _missing(rule: FileRule, count: int, total: int, examples: str) -> PreparationError:
    advice = "Add the files, or remove their rows."
    if count == total:
        advice = "Check the pattern, or set `optional: true` to go on without any."
    return PreparationError(
        f"{quoted(rule.source)} is missing for {count:,} of {counted(total, 'row')}: "
        f"{examples}. {advice}"
    )
