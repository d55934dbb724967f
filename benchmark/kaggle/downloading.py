"""A competition's data, as the one archive that Kaggle serves."""

from __future__ import annotations

import time
from pathlib import Path
from typing import IO, TYPE_CHECKING

from benchmark.disk import SPARE_BYTES, room_in
from benchmark.kaggle.errors import KaggleError
from benchmark.kaggle.slugs import page_of, slug_of
from graders.progress import Progress, silently
from graders.units import MIB, describe_bytes

if TYPE_CHECKING:
    from requests import Response

    from benchmark.kaggle.api import Api

BLOCK_BYTES = MIB
PROGRESS_INTERVAL_S = 0.5
STEP = "Downloading from Kaggle"


def download_data(slug: str, folder: Path, on_progress: Progress = silently) -> Path:
    """Write `<slug>.zip` in the folder, whole or not at all. Progress counts bytes."""
    from benchmark.kaggle.api import Refused, signed_in

    slug = slug_of(slug)
    partial = folder / f".{slug}.part"
    with signed_in() as api:
        competition = api.competition(slug)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    api.retried(_Transfer(api, slug, file, folder, on_progress).go_on, file.tell)
                return partial.replace(folder / f"{slug}.zip")
            finally:
                partial.unlink(missing_ok=True)
        except OSError as error:
            raise KaggleError(f"{folder} cannot be written to: {error.strerror}.") from None
        except Refused as refusal:
            if refusal.status == 404:
                message = f"Kaggle has no data for `{slug}`. See {page_of(slug)}/data"
            elif competition.user_has_entered and "rules" not in refusal.words:
                message = f"Kaggle withholds the data at {page_of(slug)}/data from this account."
                message += refusal.words
            else:
                message = (
                    f"This Kaggle account has not accepted the rules of `{slug}`. Accept them at "
                    f"{page_of(slug)}/rules and try again. Some old competitions no longer let "
                    "anyone accept: upload their data instead."
                )
            raise KaggleError(message) from None


class _Transfer:
    """Archives reach hundreds of gigabytes, so a cut transfer goes on from where it stopped."""

    def __init__(
        self, api: Api, slug: str, file: IO[bytes], folder: Path, on_progress: Progress
    ) -> None:
        self._api, self._slug, self._file, self._folder = api, slug, file, folder
        self._on_progress = on_progress
        self._url = self._version = ""
        self._size = 0

    def go_on(self) -> None:
        with self._rest() or self._whole() as response:
            self._require_room(max(self._size - self._file.tell(), 0))
            self._on_progress(STEP, self._file.tell(), self._size)
            reported = time.monotonic()
            for block in response.iter_content(BLOCK_BYTES):
                self._require_room(len(block))
                self._file.write(block)
                if time.monotonic() - reported > PROGRESS_INTERVAL_S:
                    self._on_progress(STEP, self._file.tell(), self._size)
                    reported = time.monotonic()
        received = self._file.tell()
        if not received or self._size not in (0, received):
            raise KaggleError(f"Kaggle sent {received:,} of {self._size:,} bytes. Try again later.")
        self._on_progress(STEP, received, received)

    def _rest(self) -> Response | None:
        """None where the transfer must start again: the file changed, or its address expired."""
        start = self._file.tell()
        if not (start and self._version):
            return None
        response = self._api.open_rest(self._url, start=start, version=self._version)
        if response.headers.get("Content-Range", "").startswith(f"bytes {start}-") and response.ok:
            return response
        response.close()
        if response.status_code == 429 or response.status_code >= 500:
            response.raise_for_status()
        return None

    def _whole(self) -> Response:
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
