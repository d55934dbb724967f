"""Fingerprinting files that anyone may have written, within limits and in a child process."""

import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import benchmark.agents
from benchmark.integrity import sources
from benchmark.integrity.similarity import union
from benchmark.integrity.sources import (
    OTHER_LANGUAGES,
    Source,
    UnreadableCode,
    read_source,
    suffix_of,
)
from benchmark.integrity.winnowing import Fingerprints, Hashes, fingerprint
from graders.process import WorkFailed, call_in_child
from graders.progress import Progress
from graders.units import GIB, MIB

MAX_FILES = 5000
MAX_UNPACKED_BYTES = 256 * MIB
MAX_CHARACTERS = 8_000_000  # of code in all of a run's files
MAX_SECONDS = 180
MEMORY_BYTES = 2 * GIB

Value = TypeVar("Value")


@dataclass(frozen=True)
class Reading:
    fingerprints: Fingerprints
    unread: list[tuple[str, str]]  # a file's name, and what follows it in a sentence


def read_kept_code(archive: Path) -> Reading:
    """Of a run's zip. Raises `WorkFailed`."""
    try:
        with zipfile.ZipFile(archive) as kept:
            has_code = bool(_code_members(kept))
    except zipfile.BadZipFile:
        raise WorkFailed("Its archive is damaged.") from None
    return _bounded(partial(_read_archive, archive)) if has_code else Reading(fingerprint([]), [])


def fingerprint_each(files: Sequence[Source]) -> list[Fingerprints]:
    """Raises `WorkFailed`."""
    return _bounded(partial(_fingerprint_each, files))


def read_member(kept: zipfile.ZipFile, name: str) -> Source:
    try:
        with kept.open(name) as file:
            return read_source(name, file.read(sources.MAX_FILE_BYTES + 1))
    except (EOFError, KeyError, zipfile.BadZipFile, zlib.error):
        raise UnreadableCode("is damaged") from None


@cache
def bundled_agents() -> Hashes:
    paths = sorted(Path(benchmark.agents.__file__).parent.rglob("*.py"))
    return union([fingerprint(read_source(path.name, path.read_bytes()) for path in paths).hashes])


def _bounded(work: Callable[[Progress], Value]) -> Value:
    """A lexer's patterns can take hours over a line that was made for it."""
    return call_in_child(work, memory_bytes=MEMORY_BYTES, seconds=MAX_SECONDS)


def _fingerprint_each(files: Sequence[Source], _: Progress) -> list[Fingerprints]:
    return [fingerprint([source]) for source in files]


def _read_archive(archive: Path, _: Progress) -> Reading:
    unread: list[tuple[str, str]] = []
    with zipfile.ZipFile(archive) as kept:
        return Reading(fingerprint(_sources(kept, unread)), unread)


def _code_members(kept: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Shallow ones first, so that a vendored library does not push out the solution."""
    members = [
        member
        for member in kept.infolist()
        if member.file_size
        and suffix_of(member.filename) in (*sources.SUFFIXES, *OTHER_LANGUAGES)
        and not Path(member.filename).name.startswith("._")  # macOS's notes on a file
    ]
    return sorted(members, key=lambda member: (member.filename.count("/"), member.filename))


def _sources(kept: zipfile.ZipFile, unread: list[tuple[str, str]]) -> Iterator[Source]:
    files = unpacked = characters = 0
    for member in _code_members(kept):
        try:
            if suffix_of(member.filename) in OTHER_LANGUAGES:
                raise UnreadableCode("is in neither Python nor R")
            if files >= MAX_FILES or unpacked >= MAX_UNPACKED_BYTES or characters >= MAX_CHARACTERS:
                raise UnreadableCode("is past the limit on a run's code")
            files += 1
            unpacked += min(member.file_size, sources.MAX_FILE_BYTES)
            source = read_member(kept, member.filename)
        except UnreadableCode as problem:
            unread.append((member.filename, str(problem)))
        else:
            characters += source.characters
            yield source
