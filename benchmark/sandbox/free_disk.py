"""Images are large, and often share their disk with the database."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from benchmark.sandbox.errors import SandboxFault

SPARE_BYTES = 1024**3


class NoRoom(SandboxFault):
    def __init__(self) -> None:
        super().__init__("The site's disk has no room for this image.")


def require_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free - size < SPARE_BYTES:
        raise NoRoom


def write_while_room(blocks: Iterable[bytes], file: IO[bytes], folder: Path) -> None:
    for block in blocks:
        require_room(folder, len(block))
        file.write(block)
