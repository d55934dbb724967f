"""A seekable file over something that can only be asked for ranges of bytes."""

import io
from collections.abc import Callable
from typing import Any

from graders.units import KIB, MIB

FIRST_WINDOW_BYTES = 128 * KIB
MAX_WINDOW_BYTES = 8 * MIB


class RangedReader(io.RawIOBase):
    """Holds one window of the file. It grows while reading goes straight on, and a jump shrinks
    it again, so a download takes few requests and a look into a zip takes few bytes.

    `fetch(start, length)` gives those bytes, or as many as there are, and the file's size.
    """

    def __init__(self, fetch: Callable[[int, int], tuple[bytes, int]]) -> None:
        self._fetch = fetch
        self._position = self._window_start = 0
        self._window, self.size = fetch(0, FIRST_WINDOW_BYTES)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        base = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}[whence]
        if base + offset < 0:
            raise OSError("That is before the start of the file.")  # zipfile relies on it
        self._position = base + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self.size:
            return 0
        at = self._position - self._window_start
        if not 0 <= at < len(self._window):
            grown = 4 * len(self._window) if at == len(self._window) else 0
            length = min(max(grown, len(buffer), FIRST_WINDOW_BYTES), MAX_WINDOW_BYTES)
            self._window = b""  # so that two are never held
            self._window, _ = self._fetch(self._position, length)
            self._window_start, at = self._position, 0
        block = memoryview(self._window)[at : at + len(buffer)]
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)

    def close(self) -> None:
        self._window = b""
        super().close()
