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
    file_suffix,
    read_source,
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
class ArchiveFingerprints:
    fingerprints: Fingerprints
    unread: list[tuple[str, str]]  # a file's name, and what follows it in a sentence


def fingerprint_archive(archive: Path) -> ArchiveFingerprints:
    """Fingerprint the code in a run's zip. Raises `WorkFailed`."""
    try:
        with zipfile.ZipFile(archive) as zip_file:
            has_code = bool(_code_members(zip_file))
    except zipfile.BadZipFile:
        raise WorkFailed("Its archive is damaged.") from None
    return (
        _call_with_limits(partial(_read_archive, archive))
        if has_code
        else ArchiveFingerprints(fingerprint([]), [])
    )


def fingerprint_each(files: Sequence[Source]) -> list[Fingerprints]:
    """Fingerprint each file by itself. Raises `WorkFailed`."""
    return _call_with_limits(partial(_fingerprint_each, files))


def read_member(zip_file: zipfile.ZipFile, name: str) -> Source:
    try:
        with zip_file.open(name) as file:
            return read_source(name, file.read(sources.MAX_FILE_BYTES + 1))
    except (EOFError, KeyError, zipfile.BadZipFile, zlib.error):
        raise UnreadableCode("is damaged") from None


@cache
def bundled_agent_hashes() -> Hashes:
    paths = sorted(Path(benchmark.agents.__file__).parent.rglob("*.py"))
    return union([fingerprint(read_source(path.name, path.read_bytes()) for path in paths).hashes])


def _call_with_limits(work: Callable[[Progress], Value]) -> Value:
    """Work in a child process, since a lexer's patterns can take hours over a crafted line."""
    return call_in_child(work, memory_bytes=MEMORY_BYTES, seconds=MAX_SECONDS)


def _fingerprint_each(files: Sequence[Source], _: Progress) -> list[Fingerprints]:
    return [fingerprint([source]) for source in files]


def _read_archive(archive: Path, _: Progress) -> ArchiveFingerprints:
    unread: list[tuple[str, str]] = []
    with zipfile.ZipFile(archive) as zip_file:
        return ArchiveFingerprints(fingerprint(_read_sources(zip_file, unread)), unread)


def _code_members(zip_file: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """List the code, shallow files first, so that a vendored library cannot push it out."""
    members = [
        member
        for member in zip_file.infolist()
        if member.file_size
        and file_suffix(member.filename) in (*sources.SUFFIXES, *OTHER_LANGUAGES)
        and not Path(member.filename).name.startswith("._")  # macOS's notes on a file
    ]
    return sorted(members, key=lambda member: (member.filename.count("/"), member.filename))


def _read_sources(zip_file: zipfile.ZipFile, unread: list[tuple[str, str]]) -> Iterator[Source]:
    files = unpacked = characters = 0
    for member in _code_members(zip_file):
        try:
            if file_suffix(member.filename) in OTHER_LANGUAGES:
                raise UnreadableCode("is in neither Python nor R")
            if files >= MAX_FILES or unpacked >= MAX_UNPACKED_BYTES or characters >= MAX_CHARACTERS:
                raise UnreadableCode("is past the limit on a run's code")
            files += 1
            unpacked += min(member.file_size, sources.MAX_FILE_BYTES)
            source = read_member(zip_file, member.filename)
        except UnreadableCode as problem:
            unread.append((member.filename, str(problem)))
        else:
            characters += source.characters
            yield source
