"""Cutting a run's text into pieces that a model can read, each line knowing where it is from."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from benchmark.integrity.judge.sources import Source, plain
from graders.units import MIB

MAX_LINE_CHARACTERS = 2000  # a longer line goes in pieces
MAX_NAME_CHARACTERS = 200
MAX_FILE_BYTES = 16 * MIB
MAX_READ_BYTES = 64 * MIB  # of all files together: images and blank lines fill no chunk
MAX_LINES = 1_000_000  # likewise


@dataclass(frozen=True)
class Line:
    source: str
    number: int
    text: str


@dataclass
class Chunk:
    lines: list[Line] = field(default_factory=list)
    characters: int = 0

    @property
    def text(self) -> str:
        before = [None, *self.lines]
        return "".join(map(_written, self.lines, before))

    def add(self, line: Line, *, room: int) -> bool:
        size = len(_written(line, self.lines[-1] if self.lines else None))
        if self.characters + size > room:
            return False
        self.lines.append(line)
        self.characters += size
        return True


@dataclass
class Material:
    chunks: list[Chunk] = field(default_factory=list)
    read: int = 0  # text files that the chunks hold in full
    unread: int = 0  # those that they hold in part, or not at all
    skipped: int = 0  # binary files and tables


def gather(
    sources: Sequence[Source], *, mask: Callable[[str], str], characters: int, max_chunks: int
) -> Material:
    """The same sources always give the same chunks. `mask` must keep a text's line ends."""
    material, bytes_left, lines_left = Material(), MAX_READ_BYTES, MAX_LINES
    for source in sources:
        if not source.is_text():
            material.skipped += 1
            continue
        allowed = min(source.size, MAX_FILE_BYTES, bytes_left) if lines_left else 0
        bytes_left -= allowed
        is_whole = allowed == source.size
        for line in _lines(source, allowed, mask) if allowed else ():
            if not lines_left or not _place(line, material.chunks, characters, max_chunks):
                is_whole, lines_left = False, 0
                break
            lines_left -= 1
        material.read += is_whole
        material.unread += not is_whole
    return material


def _lines(source: Source, max_bytes: int, mask: Callable[[str], str]) -> Iterator[Line]:
    name = mask(plain(source.name))[:MAX_NAME_CHARACTERS]
    for number, line in source.lines(max_bytes, mask):
        for redrawn in line.split("\r"):  # as a progress bar is
            for start in range(0, max(len(redrawn), 1), MAX_LINE_CHARACTERS):
                yield Line(name, number, redrawn[start : start + MAX_LINE_CHARACTERS])


def _place(line: Line, chunks: list[Chunk], room: int, max_chunks: int) -> bool:
    if not line.text.strip() or (chunks and chunks[-1].add(line, room=room)):
        return True
    if len(chunks) == max_chunks:
        return False
    chunks.append(Chunk())
    return chunks[-1].add(line, room=room)


def _written(line: Line, before: Line | None) -> str:
    if before and before.source == line.source:
        return f"{line.text}\n"
    return f"==> {json.dumps(line.source, ensure_ascii=False)} <==\n{line.text}\n"
