"""Data and images are large, and often share their disk with the database."""

import shutil
from pathlib import Path

SPARE_BYTES = 1024**3


def room_in(folder: Path, *, spare_bytes: int = SPARE_BYTES) -> int:
    """The bytes that may still be written there. Negative once the spare ones are in use."""
    return shutil.disk_usage(folder).free - spare_bytes
