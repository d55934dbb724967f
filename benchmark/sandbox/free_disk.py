"""Refusing an image that the disk has no room for."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO

from benchmark.disk import SPARE_BYTES, room_in
from benchmark.sandbox.errors import SandboxFault

__all__ = ["SPARE_BYTES", "NoRoom", "require_room", "write_while_room"]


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
