"""Fingerprints of code, by winnowing (Schleimer, Wilkerson and Aiken, 2003).

They are stored, so a change to the tokens or the hash needs a migration that makes them anew.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from benchmark.integrity.sources import Source
from benchmark.integrity.tokens import Token, tokenise

K = 23  # tokens in a fingerprint
WINDOW = 4  # so any K + 3 tokens in common share a fingerprint

Hashes = NDArray[np.uint64]
MARK = np.dtype(
    [
        ("hash", "<u8"),
        ("position", "<u4"),  # of its first token, counted on through the files
        ("first_line", "<u4"),
        ("last_line", "<u4"),
        ("file", "<u2"),
        ("is_first", "?"),  # no earlier file has this hash
    ]
)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Fingerprints:
    """The fingerprints of one notebook, or of all a run's files. A file's repeats count once."""

    names: Sequence[str]
    marks: NDArray[Any]  # of MARK, by position

    @classmethod
    def from_bytes(cls, names: Sequence[str], packed: bytes | memoryview) -> Self:
        return cls(names, np.frombuffer(packed, MARK))

    @property
    def hashes(self) -> Hashes:
        return np.ascontiguousarray(self.marks["hash"])


def fingerprint(sources: Iterable[Source]) -> Fingerprints:
    names: list[str] = []
    parts, position, seen = [np.empty(0, MARK)], 0, set()
    for source in sources:
        tokens = tokenise(source)
        marks = _winnow(tokens)
        content = marks["hash"].tobytes()
        if len(marks) and content not in seen:  # agents leave one solution in several places
            seen.add(content)
            marks["file"] = len(names)
            marks["position"] += position
            position += len(tokens)
            names.append(source.name)
            parts.append(marks)
    marks = np.concatenate(parts, dtype=MARK)
    marks["is_first"][np.unique(marks["hash"], return_index=True)[1]] = True
    return Fingerprints(names, marks)


def _winnow(tokens: list[Token]) -> NDArray[Any]:
    if len(tokens) < K:
        return np.empty(0, MARK)
    hashes = _gram_hashes(tokens)
    windows = sliding_window_view(hashes, min(WINDOW, len(hashes)))
    chosen = np.unique(windows.argmin(axis=1) + np.arange(len(windows)))
    chosen = np.sort(chosen[np.unique(hashes[chosen], return_index=True)[1]])
    lines = np.array([token.line for token in tokens])
    marks = np.zeros(len(chosen), MARK)
    marks["hash"], marks["position"] = hashes[chosen], chosen
    marks["first_line"], marks["last_line"] = lines[chosen], lines[chosen + K - 1]
    return marks


def _gram_hashes(tokens: list[Token]) -> Hashes:
    """A variable counts by how far back it last stood within the K tokens.

    Renaming keeps that pattern, and it tells apart most code that merely has the same shape.
    """
    symbols = np.array([_symbol_hash(token.symbol) for token in tokens], np.uint64)
    gaps = np.zeros(len(tokens), np.uint64)
    last_seen: dict[str, int] = {}
    for index, token in enumerate(tokens):
        if token.name:
            gaps[index] = index - last_seen.get(token.name, index)
            last_seen[token.name] = index
    count = len(tokens) - K + 1
    hashes = np.zeros(count, np.uint64)
    for offset in range(K):
        gap = gaps[offset : offset + count]
        hashes = (
            hashes + symbols[offset : offset + count] + gap * (gap <= offset)
        ) * _HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hashes


@lru_cache(maxsize=1024)
def _symbol_hash(symbol: str) -> int:
    """A hash that, unlike `hash()`, is the same in every process."""
    return int.from_bytes(hashlib.blake2b(symbol.encode(), digest_size=8).digest(), "little")
