"""The files of lines that the gateway keeps for a sandbox."""

import mmap
import os
from contextlib import suppress
from pathlib import Path

from benchmark.sandbox.usage import TRANSCRIPT_FILE
from benchmark.sandbox.workspace import Workspace
from graders.units import MIB

MAX_TRANSCRIPT_BYTES = 512 * MIB
ISSUED_IDS_FILE = "issued-ids.txt"


class Transcript:
    def __init__(self, space: Workspace) -> None:
        self._path = space.folder / TRANSCRIPT_FILE
        _drop_torn_line(self._path)

    def append(self, line: bytes) -> bool:
        """Write the whole line or nothing, and say which."""
        try:
            with self._path.open("ab") as file:
                if file.tell() + len(line) >= MAX_TRANSCRIPT_BYTES:
                    return False
                file.write(line + b"\n")
        except OSError:
            _drop_torn_line(self._path)
            return False
        return True


class IssuedIds:
    """What the provider has stored for this run. All else in its store is the owner's."""

    def __init__(self, space: Workspace) -> None:
        self._path = space.folder / ISSUED_IDS_FILE
        _drop_torn_line(self._path)
        self._ids = set(self._path.read_text().split()) if self._path.exists() else set()

    def __contains__(self, value: object) -> bool:
        return isinstance(value, str) and value in self._ids

    def add(self, ids: list[str]) -> None:
        self._ids.update(ids)
        with suppress(OSError), self._path.open("a") as file:  # they hold until a restart
            file.write("".join(f"{each}\n" for each in ids))


def _drop_torn_line(path: Path) -> None:
    with suppress(OSError, ValueError), path.open("r+b") as file:  # an empty file cannot be mapped
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            whole = content.rfind(b"\n") + 1
        os.truncate(file.fileno(), whole)
