"""Saving the site's files. The client names them, so the site cannot choose where they go."""

import os
import re
import secrets
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests

from graders.units import KIB
from medalboard.client.connection import Connection, Json, RequestFailed
from medalboard.client.ids import Id
from medalboard.terminal import byte_progress

BLOCK_BYTES = 256 * KIB
RUN_FILES = {  # by route: the names that each can get, the usual one last
    "submission": ("submission.csv.gz", "submission.zip", "submission.csv"),
    "log": ("run.log",),
    "files": ("logs-and-code.zip",),
    "transcript": ("transcript.jsonl",),
}


@dataclass(frozen=True)
class Download:
    path: Path
    outcome: str  # saved, kept (it was there already) or withheld
    reason: str = ""


@dataclass(frozen=True)
class Downloader:
    connection: Connection
    replace: bool

    def save_run(self, run: Json, folder: Path, parts: Collection[str]) -> Iterator[Download]:
        """Save each of these parts that the run has."""
        for part in parts:
            names = RUN_FILES[part]
            try:
                yield from self.save(f"{Id('run', run['id']).path}{part}/", folder, *names)
            except RequestFailed as failure:
                if failure.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    yield Download(folder / names[-1], "withheld", str(failure))
                elif failure.status != HTTPStatus.NOT_FOUND:
                    raise

    def save(self, route: str, folder: Path, *names: str) -> list[Download]:
        """Save a file under the first of `names` that matches the site's, or else the last.

        An empty file, such as the log of a run that never started, is left out.
        """
        for name in names:
            if not self.replace and os.path.lexists(folder / name):
                return [Download(folder / name, "kept")]
        return self.connection.retry(lambda: self._save_once(route, folder, names))

    def _save_once(self, route: str, folder: Path, names: tuple[str, ...]) -> list[Download]:
        with self.connection.stream(route) as response:
            offered = response.headers.get("Content-Disposition", "").rstrip('"')
            if response.headers.get("Content-Length") == "0":
                return []
            target = folder / next((name for name in names if offered.endswith(name)), names[-1])
            folder.mkdir(parents=True, exist_ok=True)
            partial_file = folder / f".{target.name}.{secrets.token_hex(4)}.partial"
            try:
                _write_body(response, partial_file, title=str(target))
                if not self.replace and os.path.lexists(target):  # it appeared meanwhile
                    return [Download(target, "kept")]
                partial_file.replace(target)
            finally:
                partial_file.unlink(missing_ok=True)
        return [Download(target, "saved")]


def run_folder_name(run: Json) -> str:
    name = f"{Id('run', run['id'])}-{run['competition']}-seed-{run['seed']}"
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:200]


def _write_body(response: requests.Response, partial_file: Path, *, title: str) -> None:
    length = response.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() else None
    with partial_file.open("xb") as file, byte_progress(title, total) as on_written:
        for block in response.iter_content(BLOCK_BYTES):  # raises if the body is cut short
            file.write(block)
            on_written(file.tell())
        file.flush()
        os.fsync(file.fileno())
