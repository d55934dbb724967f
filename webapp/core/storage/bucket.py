"""Stored files in an S3-compatible bucket. Only a site that has one imports this."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import Any

from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    IncompleteReadError,
    ParamValidationError,
    ResponseStreamingError,
)
from django.core.files import File
from django.utils.encoding import filepath_to_uri
from storages.backends.s3 import S3Storage
from storages.utils import ReadBytesWrapper, clean_name
from urllib3.exceptions import HTTPError

from graders.units import KIB, MIB
from webapp.core.errors import StorageOutage
from webapp.core.storage.backends import PROBE_FOLDER, SiteStorage, StoredFile
from webapp.core.tasks.threads import parallel_for_each

CONNECT_TIMEOUT_SECONDS = 5
READ_TIMEOUT_SECONDS = 30
TRIES = 3
CONNECTIONS = 64
SINGLE_PUT_BYTES = 512 * MIB  # streamed, and a crash leaves no parts behind
PART_BYTES = 16 * MIB
PARTS_IN_MEMORY = 4
FIRST_WINDOW_BYTES = 128 * KIB
MAX_WINDOW_BYTES = 8 * MIB


class BucketStorage(SiteStorage, S3Storage):  # type: ignore[misc]
    """An S3 storage that reads in ranges, signs no links, and raises only `FileNotFoundError` and
    `StorageOutage`.

    The site chooses unique names, so saving never asks whether one is taken.
    """

    probe_prefix = f"{PROBE_FOLDER}/"

    def __init__(self, **options: Any) -> None:
        config = Config(
            connect_timeout=CONNECT_TIMEOUT_SECONDS,
            read_timeout=READ_TIMEOUT_SECONDS,
            retries={"mode": "standard", "total_max_attempts": TRIES},
            max_pool_connections=CONNECTIONS,
            tcp_keepalive=True,
            s3={"addressing_style": "path" if options.get("endpoint_url") else "auto"},
            # Many servers other than Amazon's refuse the trailing checksums of the default.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            ignore_configured_endpoint_urls=True,
        )
        transfers = TransferConfig(multipart_chunksize=PART_BYTES, max_concurrency=PARTS_IN_MEMORY)
        transfers.max_in_memory_upload_chunks = PARTS_IN_MEMORY
        unrelated = {"security_token": None, "session_profile": None}  # the host's AWS_ variables
        super().__init__(client_config=config, transfer_config=transfers, **unrelated, **options)
        self.description = f"the bucket {self.bucket_name}"
        self._client: Any = None
        self._client_lock = threading.Lock()

    @property
    def client(self) -> Any:
        """One client for all threads, since each takes megabytes and a tenth of a second."""
        with self._client_lock:
            self._client = self._client or self.connection.meta.client
        return self._client

    def read_range(self, name: str, start: int, length: int) -> tuple[bytes, int]:
        with _translate_errors(name):
            for _ in range(TRIES - 1):  # boto3 does not try again once a body has begun
                with suppress(IncompleteReadError, ResponseStreamingError):
                    return self._read_range(name, start, length)
            return self._read_range(name, start, length)

    def files(self, prefix: str = "") -> Iterator[StoredFile]:
        with _translate_errors(prefix):
            pages = self.client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket_name, Prefix=prefix):
                for each in page.get("Contents", ()):
                    if not each["Key"].endswith("/"):  # some tools mark folders so
                        yield StoredFile(each["Key"], each["Size"], each["LastModified"])

    def delete_folder(self, folder: str) -> None:
        parallel_for_each(self.sizes_under(folder), self.delete)

    def require_room(self, size: int) -> None:
        """A bucket does not say how much it holds."""

    def probe(self) -> None:
        self.sizes_under(PROBE_FOLDER)  # `listdir` would make a client for each probe's thread

    def size(self, name: str) -> int:
        return self.read_range(name, 0, 1)[1]  # a HEAD cannot tell a lost file from a lost bucket

    def exists(self, name: str) -> bool:
        try:
            self.size(name)
        except FileNotFoundError:
            return False
        return True

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _translate_errors(name):
            self.client.delete_object(**self._object_params(name))

    def listdir(self, name: str) -> Any:
        with _translate_errors(name):
            return super().listdir(name)

    def url(self, name: str | None, *_: object, **__: object) -> str:
        """Return an address that leads nowhere. A signed link would bypass our access checks."""
        return f"/{filepath_to_uri(name)}"

    def _open(self, name: str, mode: str = "rb") -> File[bytes]:
        if mode != "rb":
            raise ValueError("A file in a bucket can only be opened with the mode 'rb'.")
        return _BucketFile(self, name)

    def _save(self, name: str, content: File[Any]) -> str:
        content.seek(0, os.SEEK_END)
        size = content.tell()
        content.seek(0)
        with _translate_errors(name):
            if size <= SINGLE_PUT_BYTES:
                self.client.put_object(Body=_UnclosedBody(content), **self._object_params(name))
            else:
                self.client.upload_fileobj(
                    _UnclosedBody(content), Config=self.transfer_config, **self._object_params(name)
                )
        return str(clean_name(name))

    def _read_range(self, name: str, start: int, length: int) -> tuple[bytes, int]:
        try:
            span = f"bytes={start}-{start + length - 1}"
            reply = self.client.get_object(Range=span, **self._object_params(name))
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            return b"", start and self.size(name)
        size = int(reply.get("ContentRange", "").rpartition("/")[2] or reply["ContentLength"])
        return reply["Body"].read(), size

    def _object_params(self, name: str) -> dict[str, str]:
        return {"Bucket": self.bucket_name, "Key": self._normalize_name(clean_name(name))}


class RangedReader(io.RawIOBase):
    """A seekable file over a source that can only be asked for ranges of bytes.

    It holds one window of the file, which grows during sequential reading and shrinks after a jump.
    So a download takes few requests, and a look into a zip takes few bytes. `fetch` behaves like
    `SiteStorage.read_range`.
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


class _BucketFile(File):  # type: ignore[type-arg]
    def __init__(self, storage: BucketStorage, name: str) -> None:
        super().__init__(None, name)
        self.mode, self._fetch = "rb", partial(storage.read_range, name)
        self.open()

    def open(self, *_: Any, **__: Any) -> _BucketFile:
        if self.closed:
            reader = RangedReader(self._fetch)
            self.file, self.size = io.BufferedReader(reader), reader.size
        self.seek(0)
        return self


class _UnclosedBody(ReadBytesWrapper):  # type: ignore[misc]
    def close(self) -> None:
        """boto3 closes what it has sent, but the file is the caller's."""


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Raise boto3's errors as ours.

    Refused keys and a missing or full bucket count as outages, since an operator can mend them.
    """
    try:
        yield
    except ParamValidationError:  # a bug of ours, which waiting would not mend
        raise
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code == "NoSuchKey":
            raise FileNotFoundError(f"The bucket has no file {name}.") from None
        raise StorageOutage(f"The bucket refused a request: {code}.") from error
    except (BotoCoreError, HTTPError) as error:  # TLS errors within a body come as urllib3's
        raise StorageOutage(f"The bucket does not answer: {error}") from error
