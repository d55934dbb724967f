"""Where two pieces of code match, for a person to read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.integrity.similarity import Comparison
from benchmark.integrity.winnowing import Fingerprints, K

MAX_TRIED_PLACES = 50  # for a fingerprint that stands in many of the other side's files


@dataclass(frozen=True)
class Span:
    file: str
    first_line: int  # an index into `Source.lines()`
    last_line: int


@dataclass(frozen=True)
class Passage:
    ours: Span
    theirs: Span
    tokens: int


def passages_of(comparison: Comparison, ours: Fingerprints, theirs: Fingerprints) -> list[Passage]:
    """Longest first. Each runs on for as long as both sides keep in step."""
    our_marks, their_marks = comparison.common_marks(theirs)
    our_marks = our_marks[our_marks["is_first"]]
    by_hash = np.argsort(their_marks["hash"], kind="stable")
    ordered = their_marks["hash"][by_hash]
    starts, ends = (np.searchsorted(ordered, our_marks["hash"], side) for side in ("left", "right"))
    our_places, their_places = _places(our_marks), _places(their_marks)
    chains: list[list[tuple[int, int]]] = []
    for index, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        options = by_hash[start : min(end, start + MAX_TRIED_PLACES)].tolist()
        onward = []
        if chains and _follows(our_places[chains[-1][-1][0]], our_places[index]):
            last = their_places[chains[-1][-1][1]]
            onward = [option for option in options if _follows(last, their_places[option])]
        if onward:
            chains[-1].append((index, onward[0]))
        else:
            chains.append([(index, options[0])])
    passages = [
        Passage(
            _span(ours, our_marks, first[0], last[0]),
            _span(theirs, their_marks, first[1], last[1]),
            our_places[last[0]][1] - our_places[first[0]][1] + K,
        )
        for first, last in ((chain[0], chain[-1]) for chain in chains)
    ]
    return sorted(passages, key=lambda passage: -passage.tokens)


def _places(marks: NDArray[Any]) -> list[tuple[int, int]]:
    return list(zip(marks["file"].tolist(), marks["position"].tolist(), strict=True))


def _follows(earlier: tuple[int, int], later: tuple[int, int]) -> bool:
    """With no token between them that neither covers."""
    return earlier[0] == later[0] and 0 < later[1] - earlier[1] <= K


def _span(code: Fingerprints, marks: NDArray[Any], first: int, last: int) -> Span:
    name = code.names[marks["file"][first]]
    return Span(name, int(marks["first_line"][first]), int(marks["last_line"][last]))
