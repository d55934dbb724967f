"""Piecing a log together from looks at its last lines, and later from the whole of it.

No look says where in the log it lies. Each is taken to overlap the one before as far as it can,
so no line is given twice; what that misses is found in the whole log.
"""

from collections import deque
from dataclasses import dataclass

from graders.units import MIB

# The site's tail is cut at whichever comes first.
TAIL_LINES = 500
TAIL_CHARACTERS = 64 * 1024
REMEMBERED_CHARACTERS = 32 * MIB  # twice what the site keeps of a log


@dataclass(frozen=True)
class Step:
    text: str
    after_gap: bool = False


@dataclass(frozen=True)
class Remainder:
    missed: str  # from between the lines that were given
    rest: str
    is_whole: bool  # False if the log no longer reaches back to its first lines


class MovingTail:
    """Every text here has only newlines for line ends."""

    def __init__(self) -> None:
        self._last_look = ""
        self._given: deque[str] = deque()  # each is a run of whole lines, as the log has them
        self._characters = 0

    def step(self, tail: str, *, is_full: bool) -> Step:
        """The lines that are new. A full tail may begin anywhere, even within a line."""
        lines = tail[: tail.rfind("\n") + 1]
        if not lines:
            return Step("")
        shared = overlap(self._last_look, lines)
        after_gap = is_full and not shared
        new = lines.partition("\n")[2] if after_gap else lines[shared:]
        self._last_look = lines
        if new:
            self._remember(new)
        return Step(new, after_gap)

    def finish(self, log: str) -> Remainder:
        """All of the whole log that has not been given."""
        given, text = list(self._given), f"\n{log}"
        # The latest pieces that the log still has, in their order.
        first, end = len(given), len(text)
        while first and (found := text.rfind(f"\n{given[first - 1]}", 0, end)) >= 0:
            first, end = first - 1, found + 1
        older = "".join(given[:first])[-TAIL_CHARACTERS:]
        position, missed = overlap(older, log[: end - 1]), []
        for piece in given[first:]:
            start = text.index(f"\n{piece}", position)
            missed.append(log[position:start])
            position = start + len(piece)
        return Remainder("".join(missed), log[position:], is_whole=not first)

    def _remember(self, piece: str) -> None:
        self._given.append(piece)
        self._characters += len(piece)
        while self._characters > REMEMBERED_CHARACTERS:
            self._characters -= len(self._given.popleft())


def is_full(tail: str) -> bool:
    return len(tail) >= TAIL_CHARACTERS or tail.count("\n") >= TAIL_LINES - 1


def overlap(before: str, after: str) -> int:
    """The length of the longest text that ends the lines `before` and begins `after`."""
    limit = len(before)
    while length := after.rfind("\n", 0, limit) + 1:
        if before.endswith(after[:length]):
            return length
        limit = length - 1
    return 0
