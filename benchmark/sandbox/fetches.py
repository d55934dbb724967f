"""The list of what one sandbox got from the mirror, and of what the mirror refused it."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from benchmark.sandbox.masking import mask_secrets
from benchmark.sandbox.workspace import Workspace

FETCHES_FILE = "fetches.jsonl"


class Kind(StrEnum):
    PACKAGE = "package"
    MODEL = "model"


@dataclass(frozen=True)
class Fetch:
    kind: str
    name: str
    revision: str = ""  # a package's version, or a model's commit
    file: str = ""
    sha256: str = ""
    size: int = 0
    refusal: str = ""  # what the agent was told, if it got nothing


def package_name(name: str) -> str:
    """Its normal form, by PEP 503."""
    return re.sub(r"[-_.]+", "-", name).lower()


def mask_asked(text: str, secrets: Collection[str]) -> str:
    """The agent chooses the names that are refused, and pip changes a name before it asks."""
    return mask_secrets(text, [*secrets, *map(package_name, secrets)])


def read_fetches(workspace: Workspace, *, skip: int = 0) -> list[Fetch]:
    """In the order of asking. The list only grows, so a reader can skip what it has."""
    try:
        *whole_lines, _ = (workspace.folder / FETCHES_FILE).read_text().split("\n")
    except FileNotFoundError:
        return []
    return [Fetch(**json.loads(line)) for line in whole_lines[skip:]]
