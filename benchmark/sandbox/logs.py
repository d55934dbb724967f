"""Parts of an agent's console log that know their place in it, so that a reader can follow it."""

from dataclasses import dataclass
from typing import Self

RECOGNISED_CHARACTERS = 200


@dataclass(frozen=True)
class Log:
    """The end of a log. A line ends at a line feed, so `text` may begin or end within one."""

    text: str = ""
    offset: int = 0  # the number of lines before `text`

    @property
    def end(self) -> int:
        """The number of lines that have ended."""
        return self.offset + self.text.count("\n")

    def from_line(self, offset: int) -> Self:
        """The part after that many lines of the whole log."""
        skipped = min(max(offset, self.offset), self.end) - self.offset
        text = self.text.split("\n", skipped)[-1] if offset <= self.end else ""
        return type(self)(text, self.offset + skipped)

    def tail(self, characters: int) -> Self:
        """The last lines that fit in so many characters, or the end of one that is too long."""
        cut = max(len(self.text) - characters, 0)
        if cut and 0 < (start := self.text.find("\n", cut - 1) + 1) < len(self.text):
            cut = start
        return type(self)(self.text[cut:], self.offset + self.text.count("\n", 0, cut))


class LogCursor:
    """Remembers how much of a growing log has been shown, so that nothing is shown twice."""

    def __init__(self) -> None:
        self.offset = 0
        self._partial_line = ""

    def advance(self, log: Log, *, is_final: bool = False) -> str:
        """The new text. An unfinished line is held back, except for a progress bar's frames."""
        if log.end < self.offset:
            return ""
        text = log.from_line(self.offset).text
        if not is_final:
            text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
        shown = self._partial_line if log.offset <= self.offset else ""
        if text.startswith(shown):
            new = text.removeprefix(shown)
        else:  # that line has outgrown the tail, which now begins within it
            new = text.split(shown[-RECOGNISED_CHARACTERS:], 1)[-1]
        self.offset, self._partial_line = log.end, text.rpartition("\n")[2]
        return new
