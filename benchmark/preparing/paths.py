"""Checks on paths from recipes, cells and uploads, so that none leads out of its folder."""

import re
from pathlib import PurePosixPath

from benchmark.preparing.errors import PreparationError
from graders.report import quoted

MAX_PATH_BYTES = 900
MAX_NAME_BYTES = 255
MAX_DEPTH = 64
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
TABLE_SUFFIXES = (".csv", ".tsv")

_FORBIDDEN = re.compile(r"[\x00-\x1f\\\ud800-\udfff]")


def path_problem(path: str) -> str | None:
    if _FORBIDDEN.search(path):
        return "holds a backslash, a control character or bytes that are not UTF-8"
    names = path.encode().split(b"/")
    if path.startswith("/") or b".." in names:
        return "leads out of its folder"
    if b"" in names or b"." in names:
        return "has an empty part"
    lengths = [len(name) for name in names]
    if sum(lengths) > MAX_PATH_BYTES or max(lengths) > MAX_NAME_BYTES or len(names) > MAX_DEPTH:
        return "is too long or too deep"
    return None


def relative_path(text: str, *, key: str) -> str:
    """Validate a recipe's path, and drop a leading `./` or a trailing slash."""
    path = str(PurePosixPath(text))
    if problem := path_problem(path):
        raise PreparationError(f"`{key}`: {quoted(text)} {problem}. Give a plain relative path.")
    return path


def archive_stem(name: str) -> str | None:
    """The name without its archive suffix (`train` for train.tar.gz), or None if it has none."""
    for suffix in ARCHIVE_SUFFIXES:
        if name.lower().endswith(suffix):
            return name[: -len(suffix)]
    return None


def is_table(name: str) -> bool:
    return name.lower().endswith(TABLE_SUFFIXES)


def is_macos_metadata(name: str) -> bool:
    return name in ("__MACOSX", ".DS_Store") or name.startswith("._")
