"""How much of one piece of code appears in another, and in which passages."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.integrity.winnowing import Fingerprints, Hashes, K

THRESHOLD = 0.6
MIN_TOKENS = 200  # in common; about 20 lines

Mask = NDArray[np.bool_]
MAX_TRIED_POSITIONS = 50  # for a fingerprint that stands in many of the other side's files


@dataclass(frozen=True)
class Share:
    """The part of one side that the other side holds, wherever in its files."""

    is_ours: bool
    file: str | None  # None for all of that side's code
    matched: int  # tokens
    size: int

    @property
    def value(self) -> float:
        return self.matched / self.size

    @property
    def is_suspect(self) -> bool:
        return self.value > THRESHOLD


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


def union(parts: Iterable[Hashes]) -> Hashes:
    return _unique_sorted(np.sort(np.concatenate([np.empty(0, np.uint64), *parts])))


def shared_hashes(groups: Iterable[Hashes]) -> Hashes:
    """The hashes that are in more than one group. No group may repeat a hash."""
    hashes = np.sort(np.concatenate([np.empty(0, np.uint64), *groups]))
    return _unique_sorted(hashes[1:][hashes[1:] == hashes[:-1]])


class Comparison:
    """One side's code, ready to be compared with many others. `discounted` must be a `union`."""

    def __init__(self, ours: Fingerprints, discounted: Hashes) -> None:
        self._names, self._discounted = ours.names, discounted
        self._marks = ours.marks[~_is_in_sorted(ours.hashes, discounted)]
        self._hashes, self._hash_indexes = np.unique(self._marks["hash"], return_inverse=True)

    @property
    def size(self) -> int:
        """The number of our tokens that are neither discounted nor repeated."""
        return int(_token_counts(self._marks[self._marks["is_first"]]).sum())

    def overlaps(self, theirs: Fingerprints) -> bool:
        """Whether there is enough in common to speak of a share."""
        shared = _is_in_sorted(theirs.hashes, self._hashes) & theirs.marks["is_first"]
        return bool(_token_counts(theirs.marks[shared]).sum() >= MIN_TOKENS)

    def share(self, theirs: Fingerprints) -> Share | None:
        """The highest share among each side's files and each side's whole.

        Padding a copy leaves the original's share as it was, and copying part of a long notebook
        leaves the copy's.
        """
        if not self.overlaps(theirs):
            return None
        marks = theirs.marks[~_is_in_sorted(theirs.hashes, self._discounted)]
        our_hits, their_hits = self._match_masks(marks)
        shares = [
            *_compute_shares(False, list(theirs.names), marks, their_hits),
            *_compute_shares(True, list(self._names), self._marks, our_hits),
        ]
        return max(shares, key=lambda share: (share.value, share.matched), default=None)

    def common_marks(self, theirs: Fingerprints) -> tuple[NDArray[Any], NDArray[Any]]:
        our_hits, their_hits = self._match_masks(theirs.marks)
        return self._marks[our_hits], theirs.marks[their_hits]

    def _match_masks(self, marks: NDArray[Any]) -> tuple[Mask, Mask]:
        theirs = _is_in_sorted(marks["hash"], self._hashes)
        found = np.zeros(len(self._hashes), np.bool_)
        found[np.searchsorted(self._hashes, marks["hash"][theirs])] = True
        return found[self._hash_indexes], theirs


def find_passages(
    comparison: Comparison, ours: Fingerprints, theirs: Fingerprints
) -> list[Passage]:
    """The matching passages, longest first. Each runs on while both sides keep in step."""
    our_marks, their_marks = comparison.common_marks(theirs)
    our_marks = our_marks[our_marks["is_first"]]
    by_hash = np.argsort(their_marks["hash"], kind="stable")
    ordered = their_marks["hash"][by_hash]
    starts, ends = (np.searchsorted(ordered, our_marks["hash"], side) for side in ("left", "right"))
    our_positions, their_positions = _positions(our_marks), _positions(their_marks)
    chains: list[list[tuple[int, int]]] = []
    for index, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        options = by_hash[start : min(end, start + MAX_TRIED_POSITIONS)].tolist()
        continuations = []
        if chains and _is_contiguous(our_positions[chains[-1][-1][0]], our_positions[index]):
            last = their_positions[chains[-1][-1][1]]
            continuations = [
                option for option in options if _is_contiguous(last, their_positions[option])
            ]
        if continuations:
            chains[-1].append((index, continuations[0]))
        else:
            chains.append([(index, options[0])])
    passages = [
        Passage(
            _span(ours, our_marks, first[0], last[0]),
            _span(theirs, their_marks, first[1], last[1]),
            our_positions[last[0]][1] - our_positions[first[0]][1] + K,
        )
        for first, last in ((chain[0], chain[-1]) for chain in chains)
    ]
    return sorted(passages, key=lambda passage: -passage.tokens)


def _compute_shares(
    is_ours: bool, names: list[str], marks: NDArray[Any], hits: Mask
) -> list[Share]:
    matched, sizes = (
        np.bincount(each["file"], _token_counts(each), len(names)) for each in (marks[hits], marks)
    )
    shares = [
        Share(is_ours, names[file], int(matched[file]), int(sizes[file]))
        for file in np.flatnonzero(matched >= MIN_TOKENS)
    ]
    if len(names) > 1:
        first = marks["is_first"]
        in_all = int(_token_counts(marks[hits & first]).sum())
        if in_all >= MIN_TOKENS:
            shares.append(Share(is_ours, None, in_all, int(_token_counts(marks[first]).sum())))
    return shares


def _token_counts(marks: NDArray[Any]) -> NDArray[np.int64]:
    """How many tokens each mark covers before the next one begins."""
    starts = marks["position"].astype(np.int64)
    return np.minimum(np.diff(starts, append=starts[-1:] + K), K)


def _is_in_sorted(hashes: Hashes, ordered: Hashes) -> Mask:
    if not len(ordered):
        return np.zeros(len(hashes), np.bool_)
    found: Mask = ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes
    return found


def _unique_sorted(ordered: Hashes) -> Hashes:
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def _positions(marks: NDArray[Any]) -> list[tuple[int, int]]:
    return list(zip(marks["file"].tolist(), marks["position"].tolist(), strict=True))


def _is_contiguous(earlier: tuple[int, int], later: tuple[int, int]) -> bool:
    """Whether two fingerprints leave no token uncovered between them."""
    return earlier[0] == later[0] and 0 < later[1] - earlier[1] <= K


def _span(code: Fingerprints, marks: NDArray[Any], first: int, last: int) -> Span:
    name = code.names[marks["file"][first]]
    return Span(name, int(marks["first_line"][first]), int(marks["last_line"][last]))
