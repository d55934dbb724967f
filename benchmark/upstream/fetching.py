"""Fetching MLE-bench's descriptions, prompts and leaderboards, without git or Git LFS.

They are saved in a clone's layout, so that `Checkout` reads them.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from time import sleep
from typing import Any

import requests

from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import MAX_FILE_BYTES
from graders.units import MIB

REPOSITORY = "https://github.com/openai/mle-bench"
COMMIT = "783b15a"  # the one that the catalog and the recipes follow
PROMPTS = ("environment/instructions.txt", "environment/instructions_obfuscated.txt")
COMPETITION_FILES = ("description.md", "description_obfuscated.md", "leaderboard.csv")

TIMEOUT_S = 30
RETRY_WAITS_S = (1, 4, 15)
MAX_WAIT_S = 120
LFS_TYPE = "application/vnd.git-lfs+json"
LFS_POINTER = re.compile(
    rb"version https://git-lfs\S+\s+oid sha256:(?P<oid>[0-9a-f]{64})\s+size (?P<size>\d{1,18})\s*"
)


class Unreachable(UpstreamError):
    """A server fails as a whole, so no other file can be had from it either."""


class _TryAgain(Exception):
    def __init__(self, cause: str, wait_s: int | None = None) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


def texts_dir(data_dir: Path) -> Path:
    return data_dir / f".mle-bench-{COMMIT}"


def competition_files(competition_id: str) -> list[str]:
    return [f"mlebench/competitions/{competition_id}/{name}" for name in COMPETITION_FILES]


class Upstream:
    """A repository on the web, or a clone's folder."""

    def __init__(self, location: str | None = None) -> None:
        location = location or REPOSITORY
        is_address = location.startswith(("http://", "https://"))
        self._clone = None if is_address else Path(location)
        self._url = location.rstrip("/").removesuffix(".git") if is_address else REPOSITORY
        if self._clone and not (self._clone / "mlebench" / "competitions").is_dir():
            raise UpstreamError(
                f"{location} is neither a web address nor a clone of openai/mle-bench."
            )

    def save(self, names: Iterable[str], folder: Path) -> list[str]:
        """Save those of the files that the folder lacks, and return a problem for each failure."""
        problems = []
        for name in (name for name in names if not (folder / name).exists()):
            try:
                write_whole(folder / name, self._read(name))
            except Unreachable:
                raise
            except UpstreamError as error:
                problems.append(str(error))
        return problems

    def _read(self, name: str) -> bytes:
        if self._clone:
            try:
                with (self._clone / name).open("rb") as file:
                    content = file.read(MAX_FILE_BYTES + 1)
            except OSError as error:
                raise UpstreamError(f"{error.filename} cannot be read: {error.strerror}.") from None
        else:
            content = fetch(f"{self._url}/raw/{COMMIT}/{name}")
        if pointer := LFS_POINTER.fullmatch(content):
            oid, size = pointer["oid"].decode(), int(pointer["size"])
            return _with_retries(name, lambda: self._lfs_object(name, oid, size))
        return content

    def _lfs_object(self, name: str, oid: str, size: int) -> bytes:
        reply = _request(
            "POST",
            f"{self._url}.git/info/lfs/objects/batch",
            headers={"Accept": LFS_TYPE, "Content-Type": LFS_TYPE},
            json={"operation": "download", "objects": [{"oid": oid, "size": size}]},
        )
        try:
            (found,) = json.loads(reply)["objects"]
            if "error" in found:
                said = str(found["error"]["message"])[:200]
                raise UpstreamError(f"Git LFS does not give {name}. It said: {said!r}")
            action = found["actions"]["download"]
            address, headers = action["href"], dict(action.get("header") or {})
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Unreachable(f"{self._url} does not answer as a Git LFS server.") from None
        try:
            content = _request("GET", address, headers=headers)
        except UpstreamError:
            raise _TryAgain("its link was refused") from None  # links expire within minutes
        if hashlib.sha256(content).hexdigest() != oid:
            raise _TryAgain("it came with the wrong checksum")
        return content


def fetch(url: str) -> bytes:
    """A small file, with further tries after faults that may pass."""
    return _with_retries(url, lambda: _request("GET", url))


def download(url: str, path: Path) -> None:
    write_whole(path, fetch(url))


def _with_retries(subject: str, attempt: Callable[[], bytes]) -> bytes:
    waits = iter(RETRY_WAITS_S)
    while True:
        try:
            return attempt()
        except _TryAgain as fault:
            wait_s = next(waits, None)
            if wait_s is None or (fault.wait_s or 0) > MAX_WAIT_S:
                raise Unreachable(f"{subject} could not be fetched: {fault}.") from None
            sleep(wait_s if fault.wait_s is None else fault.wait_s)


def _request(method: str, url: str, **options: Any) -> bytes:
    try:
        with requests.request(method, url, stream=True, timeout=TIMEOUT_S, **options) as response:
            status, later = response.status_code, response.headers.get("Retry-After", "")
            if status == 429 or status >= 500:
                wait_s = int(later) if re.fullmatch("[0-9]{1,9}", later) else None
                raise _TryAgain(f"the server answered {status}", wait_s)
            if status != 200:
                raise UpstreamError(f"{url} answered {status}.")
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise Unreachable(f"{url} gave a web page. Is a proxy or a sign-in in the way?")
            content = b""
            for block in response.iter_content(MIB):
                if len(content := content + block) > MAX_FILE_BYTES:
                    raise UpstreamError(f"{url} is larger than {MAX_FILE_BYTES // MIB} MiB.")
            return content
    except requests.RequestException:
        raise _TryAgain("the connection failed, stalled or was cut") from None


def write_whole(path: Path, content: bytes) -> None:
    """Write all or nothing, since a file that exists is not fetched again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(content)
    partial.replace(path)
