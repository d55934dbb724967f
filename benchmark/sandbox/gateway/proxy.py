"""The HTTP proxy to the hosts that the operator lists, for one sandbox."""

import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from io import BufferedReader
from itertools import chain
from typing import Self, cast
from urllib.parse import urlsplit

from benchmark.sandbox.access import Access, Network
from benchmark.sandbox.gateway import hosts
from benchmark.sandbox.gateway.exchange import BLOCK_BYTES, Exchange, Refusal
from benchmark.sandbox.gateway.ledger import Ledger
from benchmark.sandbox.usage import HostUsage
from graders.units import GIB

CONNECT_SECONDS = 10
MAX_ADDRESSES_TRIED = 4
IDLE_SECONDS = 600
COUNT_EVERY_SECONDS = 2
MAX_UPLOAD_BYTES = GIB
MALFORMED_HOST = "(malformed)"

_HOST = re.compile(rf"[a-z0-9_.:-]{{1,{hosts.MAX_NAME_LENGTH}}}")
_PATH = re.compile(r"[!-~]*")
_HEADER_VALUE = re.compile(r"[\t -~\x80-\xff]*")
_HOP_HEADERS = re.compile(r"host|connection|keep-alive|proxy-.*|te|trailer|upgrade|expect")


@dataclass(frozen=True)
class Dialer:
    resolve: Callable[[str], list[str]] = hosts.resolve
    may_reach: Callable[[str], bool] = hosts.is_public

    def addresses(self, host: str) -> list[str]:
        """Asked once: a second answer could differ from the one that was checked."""
        try:
            found = self.resolve(host)
        except OSError:
            raise Refusal(HTTPStatus.BAD_GATEWAY, f"{host} cannot be resolved.") from None
        if allowed := list(filter(self.may_reach, found)):
            return allowed
        raise Refusal(HTTPStatus.FORBIDDEN, f"{host} has no public address.")

    def connect(self, host: str, port: int) -> socket.socket:
        for address in self.addresses(host)[:MAX_ADDRESSES_TRIED]:
            with suppress(OSError):
                remote = socket.create_connection((address, port), CONNECT_SECONDS)
                remote.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return remote
        raise Refusal(HTTPStatus.BAD_GATEWAY, f"{host} does not answer on port {port}.")


@dataclass(frozen=True)
class _Target:
    host: str
    port: int
    path: str

    @classmethod
    def of(cls, exchange: Exchange) -> Self:
        tunnel = exchange.command == "CONNECT"
        with suppress(ValueError):
            url = urlsplit(f"http://{exchange.path}" if tunnel else exchange.path)
            host = (url.hostname or "").removesuffix(".")
            port = 80 if url.port is None and not tunnel else url.port
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            if url.scheme == "http" and port and _HOST.fullmatch(host) and _PATH.fullmatch(path):
                return cls(host, port, path)
        message = "The proxy takes CONNECT HOST:PORT, or a request for an http:// URL."
        raise Refusal(HTTPStatus.BAD_REQUEST, message)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port in hosts.WEB_PORTS else f"{host}:{self.port}"


class Proxy:
    def __init__(self, ledger: Ledger, dialer: Dialer, access: Callable[[], Access]) -> None:
        self._ledger = ledger
        self._dialer = dialer
        self._access = access

    def serve(self, exchange: Exchange) -> None:
        exchange.close_connection = True  # a further request could name another host
        name = MALFORMED_HOST
        try:
            target = _Target.of(exchange)
            name = str(target)
            self._check(target)
            request = None if exchange.command == "CONNECT" else _plain_request(exchange, target)
            remote = self._dialer.connect(target.host, target.port)
        except Refusal as refusal:
            unreachable = refusal.status == HTTPStatus.BAD_GATEWAY
            counted = HostUsage(allowed=1) if unreachable else HostUsage(refused=1)
            self._ledger.count_host(name, counted)
            exchange.reply_json(refusal.status, {"error": str(refusal)})
            return
        with remote:
            self._ledger.count_host(name, HostUsage(allowed=1))
            if request is None:
                exchange.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            self._carry(exchange, remote, name, request)

    def _check(self, target: _Target) -> None:
        access = self._access()
        if access.network != Network.ALLOWLIST:
            raise Refusal(HTTPStatus.FORBIDDEN, "This run's track allows no hosts.")
        # Before any lookup, since a name sent to a resolver is itself a message.
        if not hosts.is_listed(target.host, target.port, access.allowed_hosts):
            raise Refusal(HTTPStatus.FORBIDDEN, f"{target} is not among this track's hosts.")

    def _carry(
        self, exchange: Exchange, remote: socket.socket, name: str, request: Iterator[bytes] | None
    ) -> None:
        agent: socket.socket = exchange.connection
        agent.settimeout(None)  # it is silent for the whole of a download
        remote.settimeout(IDLE_SECONDS)

        def upload() -> None:
            reader = cast(BufferedReader, exchange.rfile)
            blocks = request or iter(lambda: reader.read1(BLOCK_BYTES), b"")
            _copy(blocks, remote, lambda n: self._ledger.count_host(name, HostUsage(bytes_sent=n)))
            if request is None:
                with suppress(OSError):
                    remote.shutdown(socket.SHUT_WR)

        uploading = threading.Thread(target=upload, daemon=True)
        uploading.start()
        blocks = iter(lambda: remote.recv(BLOCK_BYTES), b"")
        _copy(blocks, agent, lambda n: self._ledger.count_host(name, HostUsage(bytes_received=n)))
        for end in (agent, remote):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        uploading.join()


def _plain_request(exchange: Exchange, target: _Target) -> Iterator[bytes]:
    """With our own Host header, so that a shared server answers for the name that we checked."""
    body = exchange.body(MAX_UPLOAD_BYTES)
    lines = [f"{exchange.command} {target.path} HTTP/1.1", f"Host: {target}", "Connection: close"]
    for name, value in exchange.headers.items():
        if not _HEADER_VALUE.fullmatch(value):
            raise Refusal(HTTPStatus.BAD_REQUEST, "A header is malformed.")
        if not _HOP_HEADERS.fullmatch(name.lower()):
            lines.append(f"{name}: {value}")
    return chain(["\r\n".join([*lines, "", ""]).encode("latin-1")], body)


def _copy(blocks: Iterator[bytes], target: socket.socket, count: Callable[[int], None]) -> None:
    uncounted, count_at = 0, 0.0
    with suppress(OSError, Refusal):
        for block in blocks:
            uncounted += len(block)
            if time.monotonic() >= count_at:
                count(uncounted)
                uncounted, count_at = 0, time.monotonic() + COUNT_EVERY_SECONDS
            target.sendall(block)
    if uncounted:
        count(uncounted)
