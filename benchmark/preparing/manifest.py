"""The manifest: a summary of the prepared data, with each file's digest."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from benchmark.public_files import DESCRIPTION_FILE
from graders.units import describe_bytes

MANIFEST = "manifest.json"
DESCRIPTION = f"public/{DESCRIPTION_FILE}"  # written later, so it is not part of the manifest


class FileDigest(NamedTuple):
    sha256: str
    size: int


@dataclass(frozen=True)
class Manifest:
    """Paths are relative to the destination. The list of all files is only in manifest.json."""

    digest: str
    train: str
    test: str
    sample_submission: str
    answers: str
    key: tuple[str, ...]
    targets: tuple[str, ...]  # the submission's, so a column per class if one-hot
    train_rows: int
    test_rows: int
    file_count: int
    total_bytes: int
    md5s: dict[str, str]  # of the tables
    notices: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return (
            f"{self.train_rows:,} training and {self.test_rows:,} test rows; "
            f"{self.file_count:,} files, {describe_bytes(self.total_bytes)}.\nDigest: {self.digest}"
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
        }

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Build one from the result of `to_dict`, or from the content of manifest.json."""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in values.items()
            if name != "files"
        }
        return cls(**fields)


def combined_digest(files: Mapping[str, FileDigest]) -> str:
    """The sha256 of what `sha256sum` prints for the files, in the order of their paths."""
    digest = hashlib.sha256()
    for path in sorted(files):
        digest.update(os.fsencode(f"{files[path].sha256}  {path}\n"))
    return digest.hexdigest()


def write_manifest(folder: Path, manifest: Manifest, files: Mapping[str, FileDigest]) -> None:
    listed = {path: files[path]._asdict() for path in sorted(files)}
    with (folder / MANIFEST).open("x", encoding="ascii") as file:
        json.dump(manifest.to_dict() | {"files": listed}, file, indent=1)
        file.write("\n")
