"""Data and images are large, and often share their disk with the database."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from benchmark.sandbox.errors import SandboxFault
from graders.units import GIB

SPARE_BYTES = GIB


def room_in(folder: Path, *, spare_bytes: int = SPARE_BYTES) -> int:
    """The bytes that may still be written there. Negative once the spare ones are in use."""
    return shutil.disk_usage(folder).free - spare_bytes


class NoRoom(SandboxFault):
    def __init__(self) -> None:
        super().__init__("The site's disk has no room for this image.")


def require_room(folder: Path, size: int) -> None:
    if size > room_in(folder):
        raise NoRoom


def write_while_room(blocks: Iterable[bytes], file: IO[bytes], folder: Path) -> None:
    for block in blocks:
        require_room(folder, len(block))
        file.write(block)
