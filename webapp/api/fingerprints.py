"""Telling whether two requests ask the same, whatever their multipart boundaries and spacing."""

import hashlib
import json
from typing import Any

from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.datastructures import MultiValueDict
from rest_framework.request import Request


class Fingerprinter(FileUploadHandler):
    """Make it before the body is read. It hashes files as they arrive, to spare a second pass."""

    def __init__(self, request: Request | HttpRequest) -> None:
        super().__init__()
        self.asked = request
        self.files: list[tuple[str, str, Any]] = []
        request.upload_handlers.insert(0, self)

    def new_file(self, field_name: str, file_name: str, *args: Any, **kwargs: Any) -> None:
        self.files.append((field_name, file_name, hashlib.sha256()))

    def receive_data_chunk(self, raw_data: bytes, start: int) -> bytes:
        self.files[-1][2].update(raw_data)
        return raw_data

    def file_complete(self, file_size: int) -> None:
        """The next handler keeps the file."""

    def fingerprint(self, *, without: str | None = None) -> str:
        """Keyed, since a body can hold an agent's secrets."""
        fields: Any = self.asked.data if isinstance(self.asked, Request) else self.asked.POST
        if isinstance(fields, MultiValueDict):
            fields = {name: values for name, values in self.asked.POST.lists() if name != without}
        in_order = sorted(self.files, key=lambda file: file[0])
        files = [(field, name, digest.hexdigest()) for field, name, digest in in_order]
        whole = json.dumps([self.asked.path_info, fields, files], sort_keys=True)
        return salted_hmac(__name__, whole, algorithm="sha256").hexdigest()
