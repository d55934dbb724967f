"""The record in a corrected folder, which says what its files are and how they were made."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from benchmark.preparing.manifest import DESCRIPTION
from benchmark.preparing.paths import is_macos_metadata

RECORD = "correction.json"


@dataclass(frozen=True)
class CorrectionRecord:
    competition: str
    verified: bool  # whether the download had upstream's md5
    digest: str  # of every file's name and content, so the same wherever it is prepared
    listing: str  # of every file's name and size, which is quick to check
    md5s: dict[str, str]  # of the tables

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None unless `folder` has a whole record."""
        try:
            return cls(**json.loads((folder / RECORD).read_bytes()))
        except (OSError, TypeError, ValueError):
            return None

    def write(self, folder: Path) -> None:
        (folder / RECORD).write_text(json.dumps(asdict(self), indent=1) + "\n", "ascii")


def list_files(folder: Path) -> list[str]:
    """The sorted paths in public/ and private/, without the description, which comes later."""
    found = []
    for side in ("private", "public"):
        for parent, _, names in os.walk(folder / side):
            within = Path(parent).relative_to(folder).as_posix()
            found += [f"{within}/{name}" for name in names if not is_macos_metadata(name)]
    return sorted(name for name in found if name != DESCRIPTION)


def listing_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for name in list_files(folder):
        digest.update(os.fsencode(f"{(folder / name).lstat().st_size} {name}\n"))
    return digest.hexdigest()
