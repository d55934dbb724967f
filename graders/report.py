"""The problems and notices found in one file, and how they are worded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from graders import limits


@dataclass
class Report:
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # Faults that matter only under some answers, which validation must not give away.
    doubts: list[str] = field(default_factory=list)
    is_doubt_confirmed: bool = False  # one of them does matter, so there is no score

    @property
    def is_refused(self) -> bool:
        return bool(self.problems) or self.is_doubt_confirmed

    def refuse(self, message: str) -> None:
        self.problems.append(message)

    def note(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)

    def repaired(self, message: str) -> None:
        """Note a repair without which upstream would have refused or misread the file."""
        self.note(f"{message} Upstream's grader would not have made this repair.")


def abridged(messages: list[str]) -> tuple[str, ...]:
    hidden = len(messages) - limits.MAX_MESSAGES
    if hidden <= 0:
        return tuple(messages)
    return (*messages[: limits.MAX_MESSAGES], f"And {hidden:,} more.")


def quoted(value: object) -> str:
    """A cell as a message shows it: short, on one line, with invisible characters spelled out."""
    if value is None:
        return "''"
    if not isinstance(value, str):
        return clipped(str(value))
    return repr(clipped(value))


def clipped(text: str) -> str:
    limit = limits.MAX_EXAMPLE_CHARACTERS
    return text if len(text) <= limit else text[:limit] + "…"


def some_of(examples: Iterable[str], total: int, *, separator: str = ", ") -> str:
    shown = list(islice(examples, limits.MAX_EXAMPLES))
    rest = f" and {total - len(shown):,} more" if total > len(shown) else ""
    return separator.join(shown) + rest


def column_names(names: list[str]) -> str:
    return some_of((f"`{quoted(name)[1:-1]}`" for name in names), len(names))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
