"""What a prepared folder holds for a run: all of public/, and the answers."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_IMODE
from typing import NamedTuple, Self

PUBLIC = "public"


class Stamp(NamedTuple):
    """While this stays the same, so does a file. No program can set `changed_ns` back."""

    size: int
    modified_ns: int
    changed_ns: int
    mode: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, S_IMODE(status.st_mode))


@dataclass(frozen=True)
class Listing:
    """Paths are relative to `root`. Links in public/ are not followed, as in a sandbox."""

    root: Path
    files: dict[str, Stamp] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)


def list_folder(root: Path, answers: str) -> Listing:
    """What is missing is left out."""
    listing = Listing(root)
    if (root / answers).is_file():
        listing.files[answers] = Stamp.of((root / answers).stat())
    unread = [PUBLIC] if (root / PUBLIC).is_dir() else []
    while unread:
        listing.folders.add(folder := unread.pop())
        with os.scandir(root / folder) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if entry.is_symlink():
                    listing.links[path] = os.readlink(entry)  # noqa: PTH115 - Path's tidies it
                elif entry.is_dir():
                    unread.append(path)
                elif entry.is_file():
                    listing.files[path] = Stamp.of(entry.stat())
    return listing
