"""tiktoken's vocabularies, which it would download on first use, often as an agent is imported.

The host fetches each once, from where tiktoken does, and keeps it under tiktoken's own name for it.
"""

import hashlib
import logging
import os
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import requests

logger = logging.getLogger(__name__)

URL = "https://openaipublic.blob.core.windows.net/encodings/{}.tiktoken"
SHA256 = {
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
}
TIMEOUT_S = 10
RETRY_AFTER_S = 600  # so that a host without internet does not wait at every launch


def file_name(name: str) -> str:
    return hashlib.sha1(URL.format(name).encode(), usedforsecurity=False).hexdigest()


def write_tiktoken_cache(folder: Path) -> None:
    """Make a folder for TIKTOKEN_CACHE_DIR. Few agents need it, so a gap stops no run."""
    folder.mkdir()
    folder.chmod(0o755)  # the sidecar may be another user
    for name in SHA256:
        if content := _vocabulary(name):
            (folder / file_name(name)).write_bytes(content)
            (folder / file_name(name)).chmod(0o644)


def _vocabulary(name: str) -> bytes | None:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = Path(os.environ.get("TIKTOKEN_CACHE_DIR") or cache / "medalboard" / "tiktoken")
    path /= file_name(name)
    with suppress(OSError):
        if _is_whole(name, kept := path.read_bytes()):
            return kept
    if content := _download(name, int(time.monotonic() / RETRY_AFTER_S)):
        with suppress(OSError):  # it is then fetched again
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return content


@lru_cache(maxsize=len(SHA256))
def _download(name: str, _period: int) -> bytes | None:
    with suppress(requests.RequestException):
        if _is_whole(name, content := requests.get(URL.format(name), timeout=TIMEOUT_S).content):
            return content
    logger.warning(
        "%s could not be fetched, so agents that use tiktoken may fail. Without internet, set "
        "TIKTOKEN_CACHE_DIR to a folder that tiktoken has filled elsewhere.",
        URL.format(name),
    )
    return None


def _is_whole(name: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == SHA256[name]
