"""The problems and notices found in one file, and how they are worded."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from graders import limits


@dataclass
class Report:
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # These matter only in scored rows, and validation must not reveal which rows those are.
    conditional_problems: list[str] = field(default_factory=list)
    has_scored_problem: bool = False  # one of them is in a scored row, so there is no score

    @property
    def is_refused(self) -> bool:
        return bool(self.problems) or self.has_scored_problem

    def refuse(self, message: str) -> None:
        self.problems.append(message)

    def note(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)

    def repaired(self, message: str) -> None:
        """Note a repair without which upstream would have refused or misread the file."""
        self.note(f"{message} Upstream's grader would not have made this repair.")


def limit_messages(messages: list[str]) -> tuple[str, ...]:
    hidden = len(messages) - limits.MAX_MESSAGES
    if hidden <= 0:
        return tuple(messages)
    return (*messages[: limits.MAX_MESSAGES], f"And {hidden:,} more.")


def quoted(value: object) -> str:
    """A cell as a message shows it: short, on one line, with invisible characters spelled out."""
    if value is None:
        return "''"
    if not isinstance(value, str):
        return shorten(str(value))
    return repr(shorten(value))


def shorten(text: str) -> str:
    limit = limits.MAX_EXAMPLE_CHARACTERS
    return text if len(text) <= limit else text[:limit] + "…"


def join_examples(examples: Iterable[str], total: int, *, separator: str = ", ") -> str:
    shown = list(islice(examples, limits.MAX_EXAMPLES))
    rest = f" and {total - len(shown):,} more" if total > len(shown) else ""
    return separator.join(shown) + rest


def column_names(names: list[str]) -> str:
    return join_examples((f"`{quoted(name)[1:-1]}`" for name in names), len(names))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space, or "" if no name is close."""
    close = difflib.get_close_matches(name[:200], list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""
