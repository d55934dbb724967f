"""The graders declared in `competitions/*.toml`.

A competition's table is its version 1; a sub-table `v2` replaces some fields for version 2.
"""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any

from graders.declaration import Grader
from graders.errors import InvalidDeclaration, UnknownGrader
from graders.report import did_you_mean

DECLARATIONS = Path(__file__).with_name("competitions")


def get_grader(competition_id: str, version: int = 1) -> Grader:
    versions = _declarations().get(competition_id)
    if versions is None:
        hint = did_you_mean(competition_id, list(_declarations()))
        raise UnknownGrader(f"There is no grader for {competition_id!r}.{hint}")
    if version not in versions:
        known = ", ".join(map(str, versions))
        raise UnknownGrader(f"{competition_id!r} has no version {version}; it has {known}.")
    return Grader.from_dict(versions[version])


def has_grader(competition_id: str, version: int = 1) -> bool:
    return version in _declarations().get(competition_id, {})


def known_graders() -> list[tuple[str, int]]:
    """Every (competition id, version), sorted."""
    return sorted((name, version) for name, known in _declarations().items() for version in known)


@functools.cache
def _declarations() -> dict[str, dict[int, dict[str, Any]]]:
    declared: dict[str, dict[int, dict[str, Any]]] = {}
    for path in sorted(DECLARATIONS.glob("*.toml")):
        for competition_id, table in tomllib.loads(path.read_text(encoding="utf-8")).items():
            if competition_id in declared:
                raise InvalidDeclaration(f"{path.name} declares {competition_id!r} again.")
            declared[competition_id] = _versions(table)
    return declared


def _versions(table: dict[str, Any]) -> dict[int, dict[str, Any]]:
    versions = {1: {name: table[name] for name in table if not re.fullmatch(r"v\d+", name)}}
    while (changes := table.get(f"v{len(versions) + 1}")) is not None:
        versions[len(versions) + 1] = versions[len(versions)] | changes
    return versions
