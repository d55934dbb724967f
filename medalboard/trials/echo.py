"""Showing an agent's output as it comes."""

import codecs
import sys
import threading
from collections.abc import Collection
from contextlib import suppress

import docker
from docker.errors import DockerException

from benchmark.sandbox.masking import mask_secrets
from medalboard.terminal import write

LAST_LINES_SECONDS = 30
MAX_HELD_CHARACTERS = 2**20
REMEMBERED_CHARACTERS = 64 * 1024


class Echo(threading.Thread):
    def __init__(self, client: docker.DockerClient, name: str, hidden: Collection[str]) -> None:
        super().__init__(daemon=True)
        self._client = client
        self._container = name
        self._hidden = hidden
        self._shown_characters = 0
        self._last_shown = ""

    def run(self) -> None:
        """By whole lines, so that no secret is cut in two before it is masked."""
        decode, held = codecs.getincrementaldecoder("utf-8")("replace").decode, ""
        # If the engine fails, the main thread says so. If no one reads, the run goes on.
        with suppress(OSError, DockerException):
            for block in self._client.api.logs(self._container, stream=True, follow=True):
                held += decode(block).replace("\0", "\N{REPLACEMENT CHARACTER}")  # as in the log
                cut = max(held.rfind("\n"), held.rfind("\r")) + 1
                if not cut and len(held) > MAX_HELD_CHARACTERS:
                    cut = len(held)
                self._show(held[:cut])
                held = held[cut:]

    def finish(self, log: str) -> None:
        """The engine's stream can end before an agent's last words, which its log has."""
        self.join(LAST_LINES_SECONDS)
        position = self._shown_characters
        if not log.endswith(self._last_shown, 0, position):  # the log has lost its beginning
            found = log.rfind(self._last_shown)
            position = found + len(self._last_shown) if found >= 0 else 0
        if (rest := log[position:]) and not self.is_alive():
            with suppress(OSError):
                self._show(rest if rest.endswith("\n") else f"{rest}\n")

    def _show(self, text: str) -> None:
        write(mask_secrets(text, self._hidden), sys.stderr)
        self._shown_characters += len(text)
        self._last_shown = (self._last_shown + text)[-REMEMBERED_CHARACTERS:]
