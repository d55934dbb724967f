"""The SHA-256 of a folder's files, noted on disk so that only a changed file is read again."""

import hashlib
import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from benchmark.preparing.manifest import FileFacts
from graders.units import MIB
from webapp.core.parallel import for_each
from webapp.datasets.listing import Listing
from webapp.datasets.progress import Progress

READ_BYTES = MIB


class Ledger:
    """One process at a time may use a ledger."""

    def __init__(self, file: Path, listing: Listing) -> None:
        self._file, self._listing = file, listing
        self.facts: dict[str, FileFacts] = {}  # of the files that have not changed since
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch()
        lines = 0
        with file.open("rb") as notes:
            for line in notes:
                lines += 1
                with suppress(TypeError, ValueError):  # a crash can tear a line
                    path, stamp, sha256 = json.loads(line)
                    if listing.files.get(path) == tuple(stamp):
                        self.facts[path] = FileFacts(sha256, stamp[0])
        if lines > len(self.facts):
            with file.open("w") as rewritten:
                rewritten.writelines(map(self._line, self.facts))

    @property
    def unread(self) -> list[str]:
        return [path for path in self._listing.files if path not in self.facts]

    def read(self, paths: Iterable[str], progress: Progress) -> None:
        noting = threading.Lock()

        def read_one(path: str) -> None:
            digest = hashlib.sha256()
            with (self._listing.root / path).open("rb", buffering=0) as file:
                while block := file.read(READ_BYTES):
                    digest.update(block)
                    progress.advance(len(block))
            with noting:
                self.facts[path] = FileFacts(digest.hexdigest(), self._listing.files[path].size)
                notes.write(self._line(path))

        with self._file.open("a", buffering=1) as notes:
            for_each(paths, read_one)

    def _line(self, path: str) -> str:
        return json.dumps([path, self._listing.files[path], self.facts[path].sha256]) + "\n"
