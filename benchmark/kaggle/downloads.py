"""A competition's data, as the one archive that Kaggle serves."""

from __future__ import annotations

import time
from pathlib import Path
from typing import IO, TYPE_CHECKING

from benchmark.disk import SPARE_BYTES, room_in
from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.slugs import competition_url, parse_slug
from graders.progress import Progress, ignore_progress
from graders.units import MIB, describe_bytes

if TYPE_CHECKING:
    from requests import Response

    from benchmark.kaggle.api import KaggleApi

BLOCK_BYTES = MIB
PROGRESS_INTERVAL_S = 0.5
STAGE = "Downloading from Kaggle"


def download_data(slug: str, folder: Path, on_progress: Progress = ignore_progress) -> Path:
    """Write `<slug>.zip` in the folder, whole or not at all. Progress counts bytes."""
    from benchmark.kaggle.api import NotAccessible, open_api

    slug = parse_slug(slug)
    partial = folder / f".{slug}.part"
    with open_api() as api:
        competition = api.competition(slug)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    api.retry(_Transfer(api, slug, file, folder, on_progress).run, file.tell)
                return partial.replace(folder / f"{slug}.zip")
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise KaggleError(f"{folder} cannot be written to: {error.strerror}.") from None
        except NotAccessible as refusal:
            url = competition_url(slug)
            if refusal.status == 404:
                message = f"Kaggle has no data for `{slug}`. See {url}/data"
            elif competition.user_has_entered and "rules" not in refusal.detail:
                message = f"Kaggle withholds the data at {url}/data from this account."
                message += refusal.detail
            else:
                message = (
                    f"This Kaggle account has not accepted the rules of `{slug}`. Accept them at "
                    f"{url}/rules and try again. Some old competitions no longer let "
                    "anyone accept: upload their data instead."
                )
            raise KaggleError(message) from None


class _Transfer:
    """A download that resumes after a cut, since archives reach hundreds of gigabytes."""

    def __init__(
        self, api: KaggleApi, slug: str, file: IO[bytes], folder: Path, on_progress: Progress
    ) -> None:
        self._api, self._slug, self._file, self._folder = api, slug, file, folder
        self._on_progress = on_progress
        self._url = self._version = ""
        self._size = 0

    def run(self) -> None:
        with self._resume() or self._restart() as response:
            self._require_room(max(self._size - self._file.tell(), 0))
            self._on_progress(STAGE, self._file.tell(), self._size)
            reported = time.monotonic()
            for block in response.iter_content(BLOCK_BYTES):
                self._require_room(len(block))
                self._file.write(block)
                if time.monotonic() - reported > PROGRESS_INTERVAL_S:
                    self._on_progress(STAGE, self._file.tell(), self._size)
                    reported = time.monotonic()
        received = self._file.tell()
        if not received or self._size not in (0, received):
            raise KaggleError(f"Kaggle sent {received:,} of {self._size:,} bytes. Try again later.")
        self._on_progress(STAGE, received, received)

    def _resume(self) -> Response | None:
        """Request the rest. None means a new start: the file changed, or its address expired."""
        start = self._file.tell()
        if not (start and self._version):
            return None
        response = self._api.resume_download(self._url, start=start, version=self._version)
        if response.headers.get("Content-Range", "").startswith(f"bytes {start}-") and response.ok:
            return response
        response.close()
        if response.status_code == 429 or response.status_code >= 500:
            response.raise_for_status()
        return None

    def _restart(self) -> Response:
        from benchmark.kaggle.api import NOT_KAGGLE

        response = self._api.open_archive(self._slug)
        headers = response.headers
        if headers.get("Content-Type", "").startswith(("text/html", "application/json")):
            response.close()
            raise KaggleError(NOT_KAGGLE)
        length = headers.get("Content-Length", "")
        self._size = int(length) if length.isdecimal() else 0
        self._url = response.url
        self._version = headers.get("ETag", "") if response.history else ""
        self._file.seek(0)
        self._file.truncate()
        return response

    def _require_room(self, needed: int) -> None:
        if needed > (room := room_in(self._folder)):
            raise KaggleError(
                f"The disk has no room for the data of `{self._slug}`: it needs "
                f"{describe_bytes(needed)} more and {describe_bytes(SPARE_BYTES)} to "
                f"spare, and {describe_bytes(room + SPARE_BYTES)} is free."
            )
