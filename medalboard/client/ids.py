"""Ids as the client writes them, such as `run-7`. A bare 7 could as well be an entry's."""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass

ROUTES = {"agent": "agents", "archive": "archives", "entry": "entries", "run": "runs"}
_ID = re.compile(rf"({'|'.join(ROUTES)})-([0-9]{{1,18}})")


@dataclass(frozen=True)
class Id:
    kind: str
    number: int

    def __str__(self) -> str:
        return f"{self.kind}-{self.number}"

    @property
    def path(self) -> str:
        """Of its API route, and of its page."""
        return f"{ROUTES[self.kind]}/{int(self.number)}/"


def parse_id(text: str) -> Id | None:
    found = _ID.fullmatch(text.lower())
    return Id(found[1], int(found[2])) if found else None


def id_of(*kinds: str) -> Callable[[str], Id]:
    """An argument's type."""

    def parse(text: str) -> Id:
        found = parse_id(text)
        if found is None or found.kind not in kinds:
            number = text if text.isdecimal() else "7"
            forms = " or ".join(f"{kind}-{number}" for kind in kinds)
            raise argparse.ArgumentTypeError(f"write it as {forms}; `medalboard status` lists ids")
        return found

    return parse
