"""Upstream's md5s of each download, and of the tables that it makes from it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmark.preparing.errors import PreparationError
from benchmark.upstream.prepared import CHECKED_BY_CONTENT

SKIP = "To prepare it all the same, as data that is not MLE-bench's, give --skip-verification."


@dataclass
class Checksums:
    download: str
    tables: dict[str, str]  # by their paths in the prepared folder

    def verify_download(self, archive: Path, md5: str) -> None:
        if md5 != self.download:
            raise PreparationError(
                f"{archive} is not the download that MLE-bench used: its md5 is {md5}, not "
                f"{self.download}. It is damaged, or Kaggle has changed the data. Delete it to "
                f"fetch it again. {SKIP}"
            )

    def verify_tables(self, md5_of: Callable[[str], str | None], *, is_from_zip: bool) -> None:
        hashed = {name: md5 for name, md5 in self.tables.items() if name not in CHECKED_BY_CONTENT}
        if wrong := [name for name, md5 in hashed.items() if md5_of(name) != md5]:
            cause = (
                "The download is the right one, so the split is different: please report this."
                if is_from_zip
                else "The raw files may have changed. Give Kaggle's zip itself to have it checked."
            )
            raise PreparationError(
                f"These differ from MLE-bench's: {', '.join(wrong)}. {cause} {SKIP}"
            )


@cache
def checksums() -> Mapping[str, Checksums]:
    listed = json.loads(Path(__file__).with_name("checksums.json").read_bytes())
    return {competition_id: Checksums(**each) for competition_id, each in listed.items()}
