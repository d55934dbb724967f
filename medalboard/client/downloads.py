"""Saving the site's files. Their names are ours, so the site cannot choose where they go."""

import os
import re
import secrets
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import requests

from graders.units import KIB
from medalboard.client.connection import Connection, Json
from medalboard.client.failures import Failure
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
class Saved:
    path: Path
    outcome: str  # saved, kept (it was there already) or withheld
    reason: str = ""


@dataclass(frozen=True)
class Downloader:
    connection: Connection
    replace: bool

    def run_files(self, run: Json, folder: Path, parts: Collection[str]) -> Iterator[Saved]:
        """Those that the run has."""
        for part in parts:
            names = RUN_FILES[part]
            try:
                yield from self.save(f"{Id('run', run['id']).path}{part}/", folder, *names)
            except Failure as failure:
                if failure.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    yield Saved(folder / names[-1], "withheld", str(failure))
                elif failure.status != HTTPStatus.NOT_FOUND:
                    raise

    def save(self, route: str, folder: Path, *names: str) -> list[Saved]:
        """Under the first name that ends as the site's own does, or else the last.

        An empty one, such as the log of a run that never started, is left out.
        """
        for name in names:
            if not self.replace and os.path.lexists(folder / name):
                return [Saved(folder / name, "kept")]
        return self.connection.persist(lambda: self._save_once(route, folder, names))

    def _save_once(self, route: str, folder: Path, names: tuple[str, ...]) -> list[Saved]:
        with self.connection.fetch(route) as response:
            offered = response.headers.get("Content-Disposition", "").rstrip('"')
            if response.headers.get("Content-Length") == "0":
                return []
            target = folder / next((name for name in names if offered.endswith(name)), names[-1])
            folder.mkdir(parents=True, exist_ok=True)
            draft = folder / f".{target.name}.{secrets.token_hex(4)}.partial"
            try:
                _receive(response, draft, title=str(target))
                if not self.replace and os.path.lexists(target):  # it came meanwhile
                    return [Saved(target, "kept")]
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        return [Saved(target, "saved")]


def run_folder_name(run: Json) -> str:
    name = f"{Id('run', run['id'])}-{run['competition']}-seed-{run['seed']}"
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:200]


def _receive(response: requests.Response, draft: Path, *, title: str) -> None:
    length = response.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() else None
    with draft.open("xb") as file, byte_progress(title, total) as on_written:
        for block in response.iter_content(BLOCK_BYTES):  # raises if the body is cut short
            file.write(block)
            on_written(file.tell())
        file.flush()
        os.fsync(file.fileno())
