"""What a dataset must hold. The database has its digest, so the bucket cannot change it."""

import gzip
import hashlib
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from django.core.files.storage import default_storage

from benchmark.preparing.manifest import FileFacts
from webapp.datasets.errors import Damaged
from webapp.datasets.ledger import Ledger
from webapp.datasets.listing import Listing
from webapp.datasets.models import Dataset
from webapp.datasets.progress import Progress


@dataclass(frozen=True)
class Manifest:
    files: dict[str, FileFacts]
    links: dict[str, str]
    folders: set[str]

    def packed(self) -> tuple[bytes, str]:
        """Its bytes, and their digest."""
        parts = {"files": self.files, "links": self.links, "folders": sorted(self.folders)}
        text = json.dumps(parts, sort_keys=True).encode()
        return gzip.compress(text, compresslevel=1), hashlib.sha256(text).hexdigest()

    @classmethod
    def of(cls, dataset: Dataset, *, kept_at: Path) -> Self:
        """From the copy at `kept_at` if that is sound, and otherwise from the bucket."""
        text = _unpacked(kept_at.read_bytes(), dataset.digest) if kept_at.exists() else None
        if text is None:
            try:
                with default_storage.open(dataset.manifest_name) as file:
                    packed = file.read()
            except FileNotFoundError as error:
                raise Damaged(str(error)) from None
            if (text := _unpacked(packed, dataset.digest)) is None:
                raise Damaged(f"{dataset.manifest_name} does not match its digest.")
            kept_at.write_bytes(packed)
        parts = json.loads(text)
        files = {path: FileFacts(*facts) for path, facts in parts["files"].items()}
        return cls(files, parts["links"], set(parts["folders"]))

    def has_shape_of(self, listing: Listing) -> bool:
        """The same names, links and sizes, which it takes no reading to tell."""
        return (
            (listing.folders, listing.links) == (self.folders, self.links)
            and listing.files.keys() == self.files.keys()
            and all(listing.files[path].size == facts.size for path, facts in self.files.items())
        )

    def wrong_files(self, listing: Listing, ledger_file: Path, progress: Progress) -> set[str]:
        """Those of its files that are missing there, or differ."""
        ledger = Ledger(ledger_file, listing)
        unread = [
            path
            for path in ledger.unread
            if path in self.files and self.files[path].size == listing.files[path].size
        ]
        total = sum(self.files[path].size for path in unread)
        progress.begin("its worker is checking it", total=total)
        ledger.read(unread, progress)
        return {path for path, facts in self.files.items() if ledger.facts.get(path) != facts}


def _unpacked(packed: bytes, digest: str) -> bytes | None:
    try:
        text = gzip.decompress(packed)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return None
    return text if hashlib.sha256(text).hexdigest() == digest else None
