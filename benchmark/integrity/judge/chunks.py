"""Reading a run's log and kept files within limits, and cutting them into chunks for a model."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import IO

from benchmark.integrity.sources import NOTEBOOKS, OTHER_LANGUAGES, SUFFIXES, decode, file_suffix
from graders.units import MIB

LOG = "log"
SNIFFED_BYTES = 4096
CODE_SUFFIXES = {*SUFFIXES, *OTHER_LANGUAGES, ".sh", ".sql", ".js"}
# A zero byte marks other files as binary. It must not hide one of these.
TEXT_SUFFIXES = CODE_SUFFIXES | {".log", ".txt", ".md", ".out", ".err", ".json", ".jsonl"}
TABLE_SUFFIXES = {".csv", ".tsv"}
NOTEBOOK_KEYS = {"source", "input", "text", "text/plain", "evalue"}

_LINE = re.compile(r"^.*$", re.MULTILINE)
_COLOURS = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_UNSTORABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")
# A string that never closes runs to the end, so that no search starts over inside it.
_JSON_STRING = re.compile(r'"((?:[^"\\]++|\\.?)*+)(?:"|\Z)(\s*+:)?', re.DOTALL)

MAX_LINE_CHARACTERS = 2000  # a longer line goes in pieces
MAX_NAME_CHARACTERS = 200
MAX_FILE_BYTES = 16 * MIB
MAX_READ_BYTES = 64 * MIB  # of all files together: images and blank lines fill no chunk
MAX_LINES = 1_000_000  # likewise


@dataclass(frozen=True)
class RunFile:
    name: str
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return file_suffix(self.name)

    def is_text(self) -> bool:
        if self.suffix in TABLE_SUFFIXES:
            return False
        if self.name == LOG or self.suffix in TEXT_SUFFIXES:
            return True
        with self.open() as file:
            start = file.read(SNIFFED_BYTES)
        return json.detect_encoding(start[:3]) == "utf-16" or b"\0" not in start

    def lines(self, max_bytes: int, mask: Callable[[str], str]) -> Iterator[tuple[int, str]]:
        """Yield each line with its number in the file. Lines of a notebook may share one."""
        with self.open() as file:
            content = file.read(max_bytes)
        text = decode(content).replace("\r\n", "\n")
        if self.size > max_bytes:  # the cut may have halved a secret, which no mask would find
            text = text[: max(text.rfind("\n"), text.rfind("\r"), 0)]
        has_cells = False
        for number, cell in _notebook_strings(text) if self.suffix in NOTEBOOKS else ():
            has_cells = True
            yield from zip(repeat(number), _split_lines(mask(strip_control_chars(cell))))
        if not has_cells:
            yield from enumerate(_split_lines(mask(strip_control_chars(text))), start=1)


@dataclass(frozen=True)
class ChunkLine:
    source: str
    number: int
    text: str


@dataclass
class Chunk:
    lines: list[ChunkLine] = field(default_factory=list)
    characters: int = 0

    @property
    def text(self) -> str:
        previous = [None, *self.lines]
        return "".join(map(_render_line, self.lines, previous))

    def add(self, line: ChunkLine, *, max_characters: int) -> bool:
        size = len(_render_line(line, self.lines[-1] if self.lines else None))
        if self.characters + size > max_characters:
            return False
        self.lines.append(line)
        self.characters += size
        return True


@dataclass
class ChunkedText:
    chunks: list[Chunk] = field(default_factory=list)
    read: int = 0  # text files that the chunks hold in full
    unread: int = 0  # those that they hold in part, or not at all
    skipped: int = 0  # binary files and tables


def list_run_files(log: RunFile | None, kept: zipfile.ZipFile | None) -> list[RunFile]:
    """List the files with code first, so that no amount of logging can push it out."""
    files = [log] if log else []
    if kept:
        files += (
            RunFile(member.filename, member.file_size, partial(kept.open, member))
            for member in kept.infolist()
        )
    return sorted((source for source in files if source.size), key=_reading_order)


def split_into_chunks(
    files: Sequence[RunFile], *, mask: Callable[[str], str], characters: int, max_chunks: int
) -> ChunkedText:
    """The same sources always give the same chunks. `mask` must keep a text's line ends."""
    chunked, bytes_left, lines_left = ChunkedText(), MAX_READ_BYTES, MAX_LINES
    for source in files:
        if not source.is_text():
            chunked.skipped += 1
            continue
        allowed = min(source.size, MAX_FILE_BYTES, bytes_left) if lines_left else 0
        bytes_left -= allowed
        is_whole = allowed == source.size
        for line in _chunk_lines(source, allowed, mask) if allowed else ():
            if not lines_left or not _append_line(line, chunked.chunks, characters, max_chunks):
                is_whole, lines_left = False, 0
                break
            lines_left -= 1
        chunked.read += is_whole
        chunked.unread += not is_whole
    return chunked


def strip_control_chars(text: str) -> str:
    """Remove terminal colours, and what a database or a request cannot carry."""
    return _UNSTORABLE.sub("", _COLOURS.sub("", text))


def _reading_order(source: RunFile) -> tuple[bool, bool, bool, int, str]:
    is_code, folder = source.suffix in CODE_SUFFIXES, source.name.partition("/")[0]
    # Shallow files before deep ones, which are mostly libraries.
    depth = source.name.count("/")
    return not is_code, source.name != LOG, is_code != (folder == "code"), depth, source.name


def _split_lines(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _notebook_strings(text: str) -> Iterator[tuple[int, str]]:
    """Yield cells and their output. A scan, unlike a parser, knows lines and survives damage."""
    key, number, position = "", 1, 0
    for match in _JSON_STRING.finditer(text):
        if match[2]:
            key = match[1]
        elif key in NOTEBOOK_KEYS:
            number += text.count("\n", position, match.start())
            position = match.start()
            try:
                value = json.loads(f'"{match[1]}"', strict=False)
            except ValueError:
                value = match[1]
            yield number, value.removesuffix("\n")


def _chunk_lines(
    source: RunFile, max_bytes: int, mask: Callable[[str], str]
) -> Iterator[ChunkLine]:
    name = mask(strip_control_chars(source.name))[:MAX_NAME_CHARACTERS]
    for number, line in source.lines(max_bytes, mask):
        for redrawn in line.split("\r"):  # as a progress bar is
            for start in range(0, max(len(redrawn), 1), MAX_LINE_CHARACTERS):
                yield ChunkLine(name, number, redrawn[start : start + MAX_LINE_CHARACTERS])


def _append_line(
    line: ChunkLine, chunks: list[Chunk], max_characters: int, max_chunks: int
) -> bool:
    if not line.text.strip() or (chunks and chunks[-1].add(line, max_characters=max_characters)):
        return True
    if len(chunks) == max_chunks:
        return False
    chunks.append(Chunk())
    return chunks[-1].add(line, max_characters=max_characters)


def _render_line(line: ChunkLine, previous: ChunkLine | None) -> str:
    if previous and previous.source == line.source:
        return f"{line.text}\n"
    return f"==> {json.dumps(line.source, ensure_ascii=False)} <==\n{line.text}\n"
