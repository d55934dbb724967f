"""The text of a run's log and kept files, line by line, with every read bounded."""

import json
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import IO

from benchmark.integrity.sources import NOTEBOOKS, OTHER_LANGUAGES, SUFFIXES, encoding_of, suffix_of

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


@dataclass(frozen=True)
class Source:
    name: str
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    def is_text(self) -> bool:
        if self.suffix in TABLE_SUFFIXES:
            return False
        if self.name == LOG or self.suffix in TEXT_SUFFIXES:
            return True
        with self.open() as file:
            start = file.read(SNIFFED_BYTES)
        return encoding_of(start) == "utf-16" or b"\0" not in start

    def lines(self, max_bytes: int, mask: Callable[[str], str]) -> Iterator[tuple[int, str]]:
        """Each line with its number in the file. Lines of a notebook may share one."""
        with self.open() as file:
            content = file.read(max_bytes)
        text = content.decode(encoding_of(content), errors="replace")
        text = text.replace("\r\n", "\n")
        if self.size > max_bytes:  # the cut may have halved a secret, which no mask would find
            text = text[: max(text.rfind("\n"), text.rfind("\r"), 0)]
        has_cells = False
        for number, cell in _notebook_strings(text) if self.suffix in NOTEBOOKS else ():
            has_cells = True
            yield from zip(repeat(number), _split(mask(plain(cell))))
        if not has_cells:
            yield from enumerate(_split(mask(plain(text))), start=1)


def in_reading_order(log: Source | None, kept: zipfile.ZipFile | None) -> list[Source]:
    """Code first, so that no amount of logging can push it out."""
    sources = [log] if log else []
    if kept:
        sources += (
            Source(member.filename, member.file_size, partial(kept.open, member))
            for member in kept.infolist()
        )
    return sorted((source for source in sources if source.size), key=_rank)


def plain(text: str) -> str:
    """Without terminal colours, and without what a database or a request cannot carry."""
    return _UNSTORABLE.sub("", _COLOURS.sub("", text))


def _rank(source: Source) -> tuple[bool, bool, bool, int, str]:
    is_code, folder = source.suffix in CODE_SUFFIXES, source.name.partition("/")[0]
    # Shallow files before deep ones, which are mostly libraries.
    depth = source.name.count("/")
    return not is_code, source.name != LOG, is_code != (folder == "code"), depth, source.name


def _split(text: str) -> Iterator[str]:
    return (match[0] for match in _LINE.finditer(text))


def _notebook_strings(text: str) -> Iterator[tuple[int, str]]:
    """Cells and their printed output. A scan, unlike a parser, knows lines and bears damage."""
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
