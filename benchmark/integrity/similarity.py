"""How much of one piece of code stands in another."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.integrity.winnowing import Fingerprints, Hashes, K

THRESHOLD = 0.6
MIN_TOKENS = 200  # in common; about 20 lines

Mask = NDArray[np.bool_]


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


def union(parts: Iterable[Hashes]) -> Hashes:
    return _distinct(np.sort(np.concatenate([np.empty(0, np.uint64), *parts])))


def held_by_several(groups: Iterable[Hashes]) -> Hashes:
    """Each group must be free of repeats, as a `union` is."""
    hashes = np.sort(np.concatenate([np.empty(0, np.uint64), *groups]))
    return _distinct(hashes[1:][hashes[1:] == hashes[:-1]])


class Comparison:
    """Our code, ready to be held against many others'. `discounted` is a `union`."""

    def __init__(self, ours: Fingerprints, discounted: Hashes) -> None:
        self._names, self._discounted = ours.names, discounted
        self._marks = ours.marks[~_among(ours.hashes, discounted)]
        self._hashes, self._places = np.unique(self._marks["hash"], return_inverse=True)

    @property
    def size(self) -> int:
        """Our tokens, less the discounted and the repeated."""
        return int(_tokens(self._marks[self._marks["is_first"]]).sum())

    def overlaps(self, theirs: Fingerprints) -> bool:
        """Whether there is enough in common to speak of a share."""
        shared = _among(theirs.hashes, self._hashes) & theirs.marks["is_first"]
        return bool(_tokens(theirs.marks[shared]).sum() >= MIN_TOKENS)

    def share(self, theirs: Fingerprints) -> Share | None:
        """The highest among each side's files and each side's whole.

        Padding a copy leaves the original's share as it was, and copying part of a long notebook
        leaves the copy's.
        """
        if not self.overlaps(theirs):
            return None
        marks = theirs.marks[~_among(theirs.hashes, self._discounted)]
        our_hits, their_hits = self._hits(marks)
        shares = [
            *_shares(False, list(theirs.names), marks, their_hits),
            *_shares(True, list(self._names), self._marks, our_hits),
        ]
        return max(shares, key=lambda share: (share.value, share.matched), default=None)

    def common_marks(self, theirs: Fingerprints) -> tuple[NDArray[Any], NDArray[Any]]:
        our_hits, their_hits = self._hits(theirs.marks)
        return self._marks[our_hits], theirs.marks[their_hits]

    def _hits(self, marks: NDArray[Any]) -> tuple[Mask, Mask]:
        theirs = _among(marks["hash"], self._hashes)
        found = np.zeros(len(self._hashes), np.bool_)
        found[np.searchsorted(self._hashes, marks["hash"][theirs])] = True
        return found[self._places], theirs


def _shares(is_ours: bool, names: list[str], marks: NDArray[Any], hits: Mask) -> list[Share]:
    matched, sizes = (
        np.bincount(each["file"], _tokens(each), len(names)) for each in (marks[hits], marks)
    )
    shares = [
        Share(is_ours, names[file], int(matched[file]), int(sizes[file]))
        for file in np.flatnonzero(matched >= MIN_TOKENS)
    ]
    if len(names) > 1:
        first = marks["is_first"]
        in_all = int(_tokens(marks[hits & first]).sum())
        if in_all >= MIN_TOKENS:
            shares.append(Share(is_ours, None, in_all, int(_tokens(marks[first]).sum())))
    return shares


def _tokens(marks: NDArray[Any]) -> NDArray[np.int64]:
    """How many tokens each mark covers before the next one begins."""
    starts = marks["position"].astype(np.int64)
    return np.minimum(np.diff(starts, append=starts[-1:] + K), K)


def _among(hashes: Hashes, ordered: Hashes) -> Mask:
    if not len(ordered):
        return np.zeros(len(hashes), np.bool_)
    found: Mask = ordered.take(np.searchsorted(ordered, hashes), mode="clip") == hashes
    return found


def _distinct(ordered: Hashes) -> Hashes:
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
