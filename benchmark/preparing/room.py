"""Refusing work that the disk or the memory cannot hold, before it starts."""

from pathlib import Path

import psutil

from benchmark.disk import room_in
from benchmark.preparing.errors import PreparationError
from graders.units import MIB, describe_bytes

RESERVE_BYTES = 256 * MIB
FILE_OVERHEAD_BYTES = 4096


def disk_room(folder: Path) -> int:
    return max(room_in(folder, spare_bytes=RESERVE_BYTES), 0)


def need_disk(size: int, room: int, *, subject: str) -> None:
    if size > room:
        raise PreparationError(
            f"{subject} needs at least {describe_bytes(size)} of disk, but only "
            f"{describe_bytes(room)} can be spared. Free some space and try again."
        )


def need_memory(size: int, *, subject: str) -> None:
    available = psutil.virtual_memory().available
    if size > available:
        raise PreparationError(
            f"{subject} needs about {describe_bytes(size)} of memory, but only "
            f"{describe_bytes(available)} is free. Prepare it on a larger machine."
        )
