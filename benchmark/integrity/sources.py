"""The code in a script, a notebook or an R Markdown file, without its prose and outputs."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from graders.units import MIB, describe_bytes

MAX_FILE_BYTES = 32 * MIB  # a notebook's outputs can hold many images
MAX_CODE_CHARACTERS = 1_000_000
MAX_CELLS = 10_000
MAX_BRACKETS = 2_000_000  # in a notebook's JSON, where each takes some 100 bytes of memory

SCRIPTS = {".py": "python", ".ipy": "python", ".r": "r"}
NOTEBOOKS = (".ipynb", ".irnb")
MARKDOWN = (".rmd", ".qmd")
SUFFIXES = (*SCRIPTS, *NOTEBOOKS, *MARKDOWN)
# Code that cannot be compared, so a run that has any is not called clean.
OTHER_LANGUAGES = (".c", ".cc", ".cpp", ".cu", ".go", ".java", ".jl", ".m", ".rs", ".scala")

_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
# The other cell magics, such as %%time and %%writefile, stand above Python.
_MAGIC_LANGUAGES = {"R": "r"} | dict.fromkeys(
    ("bash", "sh", "html", "HTML", "javascript", "js", "latex", "markdown", "sql", "svg"), ""
)
_CHUNK_START = re.compile(r"[\s>]*`{3,}\s*\{(r|python)\b", re.IGNORECASE)
_CHUNK_END = re.compile(r"[\s>]*`{3}")


class UnreadableCode(Exception):
    """A file cannot be compared. The message completes a sentence that starts with its name."""


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    cell: int | None = None  # in a notebook, counting cells of every kind from 1
    first_line: int = 1


@dataclass(frozen=True)
class Line:
    cell: int | None
    number: int
    text: str


@dataclass(frozen=True)
class Source:
    name: str
    blocks: tuple[Block, ...]

    @property
    def characters(self) -> int:
        return sum(len(block.text) for block in self.blocks)

    def lines(self, start: int = 0, stop: int = MAX_CODE_CHARACTERS + MAX_CELLS) -> list[Line]:
        """The lines of all blocks, in order. Tokens and fingerprints hold indexes into these."""
        lines: list[Line] = []
        for block in self.blocks:
            texts = block.text.split("\n")
            numbered = enumerate(texts[start:stop], block.first_line + start)
            lines += [Line(block.cell, number, text) for number, text in numbered]
            start, stop = max(0, start - len(texts)), max(0, stop - len(texts))
        return lines


def file_suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def decode(content: bytes) -> str:
    """Decode UTF-8, or UTF-16 with a BOM."""
    # Given more than three bytes it also guesses from zeros, so a leading zero would hide a file.
    return content.decode(json.detect_encoding(content[:3]), errors="replace")


def read_source(name: str, content: bytes) -> Source:
    suffix = file_suffix(name)
    if suffix not in SUFFIXES:
        raise UnreadableCode("is not a .py, .ipynb, .R or .Rmd file")
    if len(content) > MAX_FILE_BYTES:
        raise UnreadableCode(f"is larger than {describe_bytes(MAX_FILE_BYTES)}")
    text = decode(content)
    if suffix in NOTEBOOKS:
        blocks = _notebook_blocks(text)
    else:
        _check_length(len(text))
        text = _clean_text(text)
        blocks = (
            [Block(SCRIPTS[suffix], text)] if suffix in SCRIPTS else list(_markdown_blocks(text))
        )
    source = Source(name, tuple(blocks))
    _check_length(source.characters)
    return source


def _check_length(characters: int) -> None:
    if characters > MAX_CODE_CHARACTERS:
        raise UnreadableCode(f"has more than {MAX_CODE_CHARACTERS:,} characters of code")


def _clean_text(text: str) -> str:
    """Drop zeros and lone surrogates, which JSON can spell and a database refuses."""
    text = text.encode(errors="replace").decode().replace("\0", "")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _notebook_blocks(text: str) -> list[Block]:
    if text.count("[") + text.count("{") > MAX_BRACKETS:
        raise UnreadableCode("holds too much data in its outputs")
    try:
        notebook = json.loads(text, strict=False)
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        if len(cells) > MAX_CELLS:
            raise UnreadableCode(f"has more than {MAX_CELLS:,} cells")
        language = _notebook_language(notebook.get("metadata") or {})
        blocks = [
            _cell_block(language, "".join(cell.get("source") or cell.get("input") or ""), number)
            for number, cell in enumerate(cells, start=1)
            if cell.get("cell_type") == "code"
        ]
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise UnreadableCode("is damaged, or is not a Jupyter notebook") from None
    return [block for block in blocks if block.language]


def _notebook_language(metadata: dict[str, Any]) -> str:
    declared = (metadata.get("kernelspec") or {}).get("language")
    language = (declared or (metadata.get("language_info") or {}).get("name") or "python").lower()
    if language == "r":
        return "r"
    if "python" in language:
        return "python"
    raise UnreadableCode("is a notebook in neither Python nor R")


def _cell_block(language: str, text: str, number: int) -> Block:
    text = _clean_text(text)
    if (magic := _CELL_MAGIC.match(text)) and magic[1] in _MAGIC_LANGUAGES:
        body = text[magic.end() :].partition("\n")[2]
        return Block(_MAGIC_LANGUAGES[magic[1]], body, number, magic[0].count("\n") + 2)
    return Block(language, text, number)


def _markdown_blocks(text: str) -> Iterator[Block]:
    language, start = "", 0
    lines = [*text.split("\n"), "```"]
    for index, line in enumerate(lines):
        if language and _CHUNK_END.match(line):
            yield Block(language, "\n".join(lines[start:index]), first_line=start + 1)
            language = ""
        if opening := _CHUNK_START.match(line):
            language, start = opening[1].lower(), index + 1
