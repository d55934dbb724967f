"""Listens on the socket that sidecars relay to, and hands each request to its service."""

import logging
import os
import re
import socketserver
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from benchmark.sandbox.access import MIRROR_PATH, Access
from benchmark.sandbox.fetches import FETCHES_FILE, read_fetches
from benchmark.sandbox.gateway.endpoints import MODEL_PATHS
from benchmark.sandbox.gateway.http import RequestHandler, unavailable
from benchmark.sandbox.gateway.ledger import Ledger
from benchmark.sandbox.gateway.mirror.cache import Cache
from benchmark.sandbox.gateway.mirror.service import FetchList, Mirror
from benchmark.sandbox.gateway.mirror.sources import Sources
from benchmark.sandbox.gateway.model_api import ModelApi, refuse
from benchmark.sandbox.gateway.providers import ProviderClient
from benchmark.sandbox.gateway.proxy import Dialer, Proxy
from benchmark.sandbox.gateway.validation import Validation, Validator
from benchmark.sandbox.sidecar import protocol
from benchmark.sandbox.workspace import Workspace, gateway_dir

logger = logging.getLogger(__name__)

# A client that ignores NO_PROXY asks the proxy for the gateway itself.
_OWN_AUTHORITY = re.compile(rf"(localhost|127\.0\.0\.1):{protocol.GATEWAY_PORT}")
_OWN_ORIGIN = re.compile(rf"^http://{_OWN_AUTHORITY.pattern}(?=/)")


@dataclass(frozen=True)
class _Services:
    validation: Validation
    models: ModelApi
    proxy: Proxy
    mirror: Mirror


class Gateway(socketserver.ThreadingUnixStreamServer):
    """Serves every sandbox under `root`. Its counts are on disk, so it can restart at any time."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self,
        root: Path,
        validator: Validator,
        access: Callable[[str], Access] = lambda _: Access(),
        *,
        dialer: Dialer | None = None,
        cache: Cache | None = None,
        sources: Sources | None = None,
    ) -> None:
        self.access = access
        self.root = root
        self.validator = validator
        self._dialer = dialer or Dialer()
        self._cache = cache or Cache(root / "mirror")
        self._sources = sources or Sources()
        self._providers = ProviderClient()
        self._services: dict[Workspace, _Services] = {}
        self._services_lock = threading.Lock()

        path = gateway_dir(root) / protocol.SOCKET
        path.unlink(missing_ok=True)
        # A socket's path may have 107 bytes at most, so it is bound through its open folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            super().__init__(f"/proc/self/fd/{folder}/{path.name}", _Handler)
        finally:
            os.close(folder)
        path.chmod(0o666)

    def services(self, workspace: Workspace) -> _Services:
        with self._services_lock:
            if workspace not in self._services:
                self._services = {
                    s: kept for s, kept in self._services.items() if s.folder.exists()
                }
                ledger, access = Ledger(workspace), partial(self._access_of, workspace.name)
                fetches = FetchList(workspace.folder / FETCHES_FILE, read_fetches(workspace))
                self._services[workspace] = _Services(
                    Validation(ledger, self.validator),
                    ModelApi(ledger, self._providers, access),
                    Proxy(ledger, self._dialer, access),
                    Mirror(self._cache, self._sources, fetches, lambda: access().mirror),
                )
            return self._services[workspace]

    def _access_of(self, name: str) -> Access:
        try:
            return self.access(name)
        except Exception as error:  # noqa: BLE001 - its message could quote a key
            logger.error("What %s may reach is not known: %s", name, type(error).__name__)
            raise unavailable() from None

    def server_close(self) -> None:
        super().server_close()
        self._providers.close()
        self._sources.close()


class _Handler(RequestHandler):
    server: Gateway

    def handle(self) -> None:
        try:
            name = self.rfile.readline(200).decode().strip()  # the sidecar's first line
            self.workspace = Workspace(self.server.root, name)
            if self.workspace.folder.is_dir():
                super().handle()
        except (OSError, ValueError) as error:
            logger.debug("Dropped a connection: %s", type(error).__name__)

    def _serve(self) -> None:
        if self.command == "CONNECT" and _OWN_AUTHORITY.fullmatch(self.path):
            self.close_connection = False  # what comes through the tunnel is the next request
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return
        self.path = _OWN_ORIGIN.sub("", self.path)
        try:
            services = self.server.services(self.workspace)
        except (OSError, ValueError, TypeError):
            logger.exception("The usage of %s cannot be read", self.workspace.name)
            refuse(self, unavailable())
            return
        if self.command == "CONNECT" or not self.path.startswith("/"):
            services.proxy.serve(self)
        elif self.path.startswith(MIRROR_PATH):
            services.mirror.serve(self)
        elif self.path.startswith(MODEL_PATHS):
            services.models.serve(self)
        elif (self.command, self.path) == ("POST", "/validate"):
            services.validation.serve(self)
        else:
            self.close_connection = True
            if (self.command, self.path) == ("GET", "/health"):
                self.reply_json(HTTPStatus.OK, {"status": "running"})
            else:
                message = "There is GET /health, POST /validate, and models under /v1/."
                self.reply_json(HTTPStatus.NOT_FOUND, {"error": message})

    do_CONNECT = do_DELETE = do_GET = do_HEAD = do_OPTIONS = _serve  # noqa: N815
    do_PATCH = do_POST = do_PUT = _serve  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        logger.debug("%s: %r", self.workspace.name, format % args)
