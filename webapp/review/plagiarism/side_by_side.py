"""A flagged run's code beside what it matched."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

from benchmark.integrity.fingerprints import read_member
from benchmark.integrity.similarity import Passage, Span, find_passages
from benchmark.integrity.sources import Line, Source
from webapp.entries.models import Run
from webapp.review.plagiarism.matching import (
    MAX_NAME_CHARACTERS,
    Matcher,
    describe_share,
    get_secret_masker,
)
from webapp.review.plagiarism.models import Reference, RunCode

MAX_PASSAGES = 30
MAX_FILES = 10  # of each side, since a notebook can be large
MAX_LINES = 300  # of a passage
MAX_LINE_CHARACTERS = 300
CONTEXT_LINES = 2


@dataclass(frozen=True)
class Row:
    label: str
    text: str
    is_match: bool


@dataclass(frozen=True)
class Excerpt:
    file: str
    place: str
    rows: list[Row]
    lines_left_out: int


@dataclass(frozen=True)
class Pair:
    ours: Excerpt
    theirs: Excerpt
    tokens: int


@dataclass(frozen=True)
class SideBySide:
    summary: str  # empty if they have too little in common now
    pairs: list[Pair]
    left_out: int


class _Side:
    def __init__(self, read: Callable[[str], Source], mask: Callable[[str], str]) -> None:
        self._read = cache(read)
        self._mask = mask

    def excerpt(self, span: Span) -> Excerpt:
        source = self._read(span.file)
        start = max(0, span.first_line - CONTEXT_LINES)
        stop = min(span.last_line + CONTEXT_LINES + 1, start + MAX_LINES)
        shown = source.lines(start, stop)
        texts = self._mask("\n".join(line.text for line in shown)).split("\n")
        rows = [
            Row(_line_label(line), _truncate(text), span.first_line <= index <= span.last_line)
            for index, (line, text) in enumerate(zip(shown, texts, strict=True), start)
        ]
        (last,) = source.lines(span.last_line, span.last_line + 1)
        place = _describe_location(shown[span.first_line - start], last)
        name = self._mask(span.file)[:MAX_NAME_CHARACTERS]
        return Excerpt(name, place, rows, max(0, span.last_line + 1 - stop))


def compare(run: Run, other: Run | Reference) -> SideBySide:
    """Compare with today's boilerplate, which may have changed since the run was flagged."""
    matcher = Matcher(run, RunCode.objects.get(run=run).fingerprints)
    if isinstance(other, Run):
        comparison, theirs = matcher.with_runs, RunCode.objects.get(run=other).fingerprints
    else:
        comparison, theirs = matcher.with_notebooks, other.fingerprints
    passages = find_passages(comparison, matcher.ours, theirs)
    with _open_side(run) as left, _open_side(other) as right:
        pairs = [
            Pair(left.excerpt(each.ours), right.excerpt(each.theirs), each.tokens)
            for each in _select_passages(passages)
        ]
    share = comparison.share(theirs)
    summary = describe_share(share, run, other if isinstance(other, Run) else None) if share else ""
    return SideBySide(summary, pairs, len(passages) - len(pairs))


@contextmanager
def _open_side(side: Run | Reference) -> Iterator[_Side]:
    if isinstance(side, Reference):
        source = side.source
        yield _Side(lambda _: source, str)
    elif not side.kept_files:
        raise FileNotFoundError(f"The code of run {side.pk} was pruned.")
    else:
        with side.kept_files.open("rb") as file, zipfile.ZipFile(file) as archive:
            yield _Side(partial(read_member, archive), get_secret_masker(side))


def _select_passages(passages: list[Passage]) -> list[Passage]:
    selected: list[Passage] = []
    for passage in passages:
        extended = [*selected, passage]
        files = {each.ours.file for each in extended}, {each.theirs.file for each in extended}
        if max(map(len, files)) <= MAX_FILES:
            selected = extended
        if len(selected) == MAX_PASSAGES:
            break
    return selected


def _line_label(line: Line) -> str:
    return f"{line.cell}:{line.number}" if line.cell else str(line.number)


def _describe_location(first: Line, last: Line) -> str:
    if first.cell != last.cell:
        return f"cells {first.cell}–{last.cell}"
    lines = f"line {first.number}" if first == last else f"lines {first.number}–{last.number}"
    return f"cell {first.cell}, {lines}" if first.cell else lines


def _truncate(text: str) -> str:
    return text if len(text) <= MAX_LINE_CHARACTERS else text[:MAX_LINE_CHARACTERS] + "…"
