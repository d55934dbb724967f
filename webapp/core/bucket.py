"""Stored files in an S3-compatible bucket. Only a site that has one imports this."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Iterator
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

from graders.units import MIB
from webapp.core.files import StorageOutage, StoredFile
from webapp.core.ranged import RangedReader

CONNECT_SECONDS = 5
SILENCE_SECONDS = 30
TRIES = 3
CONNECTIONS = 64
SINGLE_PUT_BYTES = 512 * MIB  # streamed, and a crash leaves no parts behind
PART_BYTES = 16 * MIB
PARTS_IN_MEMORY = 4


class BucketStorage(S3Storage):  # type: ignore[misc]
    """Unlike its base, it reads in ranges, signs no links, and raises only `FileNotFoundError`
    and `StorageOutage`. Names are ours and unique, so saving never asks whether one is taken."""

    def __init__(self, **options: Any) -> None:
        config = Config(
            connect_timeout=CONNECT_SECONDS,
            read_timeout=SILENCE_SECONDS,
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
        self._client: Any = None
        self._connecting = threading.Lock()

    @property
    def client(self) -> Any:
        """One for all threads: each would take megabytes, and a tenth of a second to make."""
        with self._connecting:
            self._client = self._client or self.connection.meta.client
        return self._client

    def read_range(self, name: str, start: int, length: int) -> tuple[bytes, int]:
        """The bytes, or as many as there are, and the size of the whole file."""
        with _translated(name):
            for _ in range(TRIES - 1):  # boto3 does not try again once a body has begun
                with suppress(IncompleteReadError, ResponseStreamingError):
                    return self._read_range(name, start, length)
            return self._read_range(name, start, length)

    def files(self, prefix: str = "") -> Iterator[StoredFile]:
        with _translated(prefix):
            pages = self.client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket_name, Prefix=prefix):
                for each in page.get("Contents", ()):
                    if not each["Key"].endswith("/"):  # some tools mark folders so
                        yield StoredFile(each["Key"], each["Size"], each["LastModified"])

    def sizes_under(self, folder: str) -> dict[str, int]:
        """Of every file in it, by its whole name."""
        return {file.name: file.size for file in self.files(f"{folder}/")}

    def size(self, name: str) -> int:
        return self.read_range(name, 0, 1)[1]  # a HEAD cannot tell a lost file from a lost bucket

    def exists(self, name: str) -> bool:
        try:
            self.size(name)
        except FileNotFoundError:
            return False
        return True

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError), _translated(name):
            self.client.delete_object(**self._address(name))

    def listdir(self, name: str) -> Any:
        with _translated(name):
            return super().listdir(name)

    def url(self, name: str, *_: object, **__: object) -> str:
        """It leads nowhere, as with local files. A signed link would pass by our access checks."""
        return f"/{filepath_to_uri(name)}"

    def _open(self, name: str, mode: str = "rb") -> File[bytes]:
        if mode != "rb":
            raise ValueError("A file in a bucket can only be opened with the mode 'rb'.")
        return _BucketFile(self, name)

    def _save(self, name: str, content: File[Any]) -> str:
        content.seek(0, os.SEEK_END)
        size = content.tell()
        content.seek(0)
        with _translated(name):
            if size <= SINGLE_PUT_BYTES:
                self.client.put_object(Body=_Body(content), **self._address(name))
            else:
                self.client.upload_fileobj(
                    _Body(content), Config=self.transfer_config, **self._address(name)
                )
        return str(clean_name(name))

    def _read_range(self, name: str, start: int, length: int) -> tuple[bytes, int]:
        try:
            span = f"bytes={start}-{start + length - 1}"
            reply = self.client.get_object(Range=span, **self._address(name))
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            return b"", start and self.size(name)
        size = int(reply.get("ContentRange", "").rpartition("/")[2] or reply["ContentLength"])
        return reply["Body"].read(), size

    def _address(self, name: str) -> dict[str, str]:
        return {"Bucket": self.bucket_name, "Key": self._normalize_name(clean_name(name))}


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


class _Body(ReadBytesWrapper):  # type: ignore[misc]
    def close(self) -> None:
        """boto3 closes what it has sent, but the file is the caller's."""


@contextmanager
def _translated(name: str) -> Iterator[None]:
    """Refused keys and a missing or full bucket are outages too: an operator can mend them."""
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
