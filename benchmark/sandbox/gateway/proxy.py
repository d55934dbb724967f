"""One sandbox's HTTP proxy, and which names and addresses it may connect to."""

import http.client
import re
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from io import BufferedReader
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_address, ip_network
from itertools import chain
from typing import Self, cast
from urllib.parse import urlsplit

import psutil

from benchmark.outbound import HostProxy, find_proxy
from benchmark.sandbox.access import Access, Network
from benchmark.sandbox.gateway.http import BLOCK_BYTES, Refusal, RequestHandler
from benchmark.sandbox.gateway.ledger import Ledger
from benchmark.sandbox.gateway.tls import read_hello
from benchmark.sandbox.usage import HostUsage
from graders.units import GIB

WEB_PORTS = (80, 443)
MAIL_PORT = 25
PYTORCH_HOSTS = ("download.pytorch.org:443", "download-r2.pytorch.org:443")
MAX_NAME_LENGTH = 253

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9])?"
# The last label begins with a letter, as resolvers read `127.1` and `0x7f.0x1` as addresses.
_NAME = re.compile(rf"(?:{_LABEL}\.)+(?=[a-z]){_LABEL}")
_PATTERN = re.compile(rf"(?:\*\.)?(?P<name>{_NAME.pattern})(?::(?P<port>[1-9][0-9]{{0,4}}))?")

# Outside it lie, among others, IPv4-mapped addresses and NAT64.
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# What `is_global` lets through in one Python version or another.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's host services
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "224.0.0.0/4",  # multicast
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4, which wraps any IPv4 address
        "3fff::/20",  # documentation
    )
]
CONNECT_SECONDS = 10
MAX_ADDRESSES_TRIED = 4
IDLE_SECONDS = 600
COUNT_EVERY_SECONDS = 2
MAX_UPLOAD_BYTES = GIB
MALFORMED_HOST = "(malformed)"
OWN_ADDRESS = "{} is the site's own, or on its network."
_HOST = re.compile(rf"[a-z0-9_.:-]{{1,{MAX_NAME_LENGTH}}}")
_PATH = re.compile(r"[!-~]*")
_HEADER_VALUE = re.compile(r"[\t -~\x80-\xff]*")
_HOP_HEADERS = re.compile(r"host|connection|keep-alive|proxy-.*|te|trailer|upgrade|expect")


def host_pattern(text: str) -> str:
    """An operator's pattern in its normal form. Raises ValueError if it is none."""
    pattern = text.strip().lower()
    match = _PATTERN.fullmatch(pattern) if len(pattern) < 2 * MAX_NAME_LENGTH else None
    if not match or len(match["name"]) > MAX_NAME_LENGTH or int(match["port"] or 0) > 65535:
        raise ValueError(
            f"{text[:100]!r} is no host pattern. Give a name, with no scheme, path or IP address: "
            "example.org, *.example.org or example.org:8443."
        )
    return pattern


def is_listed(host: str, port: int, patterns: Iterable[str]) -> bool:
    """`*.example.org` covers names at any depth below example.org, but not example.org."""
    if len(host) > MAX_NAME_LENGTH or not _NAME.fullmatch(host):
        return False
    for pattern in patterns:
        name, _, named_port = pattern.lower().partition(":")
        port_fits = str(port) == named_port if named_port else port in WEB_PORTS
        if port_fits and (host.endswith(name[1:]) if name.startswith("*.") else host == name):
            return True
    return False


def is_public(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    return (
        address.is_global
        and (isinstance(address, IPv4Address) or address in _GLOBAL_UNICAST)
        and not any(address in network for network in _NOT_PUBLIC)
    )


def _is_address(host: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(host))
    return False


def resolve(host: str) -> list[str]:
    # The final dot keeps the resolver from trying the name under the host's own search domains.
    found = socket.getaddrinfo(f"{host}.", None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def resolve_own(host: str) -> list[str]:
    """As the site's own clients would, with search domains."""
    return [str(address[0]) for *_, address in socket.getaddrinfo(host, None)]


def attached_networks() -> list[IPv4Network | IPv6Network]:
    """This host's addresses and its neighbours', which on a campus are often public ones."""
    networks = []
    for each in chain.from_iterable(psutil.net_if_addrs().values()):
        if each.family in (socket.AF_INET, socket.AF_INET6):
            network = ip_network(each.address.partition("%")[0])
            prefix = int(ip_address(each.netmask)).bit_count() if each.netmask else 0
            networks.append(network.supernet(new_prefix=prefix) if prefix else network)
    return networks


@dataclass(frozen=True)
class Dialer:
    resolve: Callable[[str], list[str]] = resolve
    may_reach: Callable[[str], bool] = is_public
    resolve_own: Callable[[str], list[str]] = resolve_own
    attached_networks: Callable[[], list[IPv4Network | IPv6Network]] = attached_networks
    # All that each name has ever had, so that a failed lookup opens nothing.
    _site_addresses: dict[str, set[str]] = field(default_factory=dict)

    def own_networks(self, site_hosts: Iterable[str]) -> list[IPv4Network | IPv6Network]:
        networks = self.attached_networks()
        for host in site_hosts:
            known = self._site_addresses.setdefault(host, set())
            with suppress(OSError, UnicodeError):
                known.update(self.resolve_own(host))
            networks += map(ip_network, tuple(known))
        return networks

    def addresses(self, host: str) -> list[str]:
        """Asked once: a second answer could differ from the one that was checked."""
        try:
            found = [host] if _is_address(host) else self.resolve(host)
        except OSError:
            raise Refusal(HTTPStatus.BAD_GATEWAY, f"{host} cannot be resolved.") from None
        if allowed := list(filter(self.may_reach, found)):
            return allowed
        raise Refusal(HTTPStatus.FORBIDDEN, f"{host} has no public address.")

    def connect(
        self, host: str, port: int, closed: Iterable[IPv4Network | IPv6Network] = ()
    ) -> socket.socket:
        addresses = self.addresses(host)
        if any(ip_address(address) in network for network in closed for address in addresses):
            raise Refusal(HTTPStatus.FORBIDDEN, OWN_ADDRESS.format(host))
        for address in addresses[:MAX_ADDRESSES_TRIED]:
            with suppress(OSError):
                remote = socket.create_connection((address, port), CONNECT_SECONDS)
                remote.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return remote
        raise Refusal(HTTPStatus.BAD_GATEWAY, f"{host} does not answer on port {port}.")


def _connect_by_proxy(proxy: HostProxy, host: str, port: int) -> socket.socket:
    """Only for hosts that we name ourselves, since the proxy picks the address."""
    if proxy.url.scheme != "http" or not proxy.url.host:
        raise Refusal(HTTPStatus.BAD_GATEWAY, "The site's HTTPS_PROXY must begin with http://.")
    connection = http.client.HTTPConnection(
        proxy.url.host, proxy.url.port or 80, timeout=CONNECT_SECONDS
    )
    connection.set_tunnel(host, port, proxy.login)
    try:
        connection.connect()
    except (OSError, http.client.HTTPException):
        connection.close()
        raise Refusal(HTTPStatus.BAD_GATEWAY, f"The site's proxy does not reach {host}.") from None
    return connection.sock


@dataclass(frozen=True)
class _Target:
    host: str
    port: int
    path: str

    @classmethod
    def of(cls, handler: RequestHandler) -> Self:
        tunnel = handler.command == "CONNECT"
        with suppress(ValueError):
            url = urlsplit(f"http://{handler.path}" if tunnel else handler.path)
            host = (url.hostname or "").removesuffix(".")
            port = 80 if url.port is None and not tunnel else url.port
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            if url.scheme == "http" and port and _HOST.fullmatch(host) and _PATH.fullmatch(path):
                return cls(host, port, path)
        message = "The proxy takes CONNECT HOST:PORT, or a request for an http:// URL."
        raise Refusal(HTTPStatus.BAD_REQUEST, message)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port in WEB_PORTS else f"{host}:{self.port}"


class Proxy:
    def __init__(self, ledger: Ledger, dialer: Dialer, access: Callable[[], Access]) -> None:
        self._ledger = ledger
        self._dialer = dialer
        self._access = access

    def serve(self, handler: RequestHandler) -> None:
        handler.close_connection = True  # a further request could name another host
        name = MALFORMED_HOST
        try:
            target = _Target.of(handler)
            name = str(target)
            access = self._access()
            _check(target, access, is_tunnel=handler.command == "CONNECT")
            request = None if handler.command == "CONNECT" else _plain_request(handler, target)
            remote = self._connect(target, access)
        except Refusal as refusal:
            unreachable = refusal.status == HTTPStatus.BAD_GATEWAY
            counted = HostUsage(allowed=1) if unreachable else HostUsage(refused=1)
            self._ledger.count_host(name, counted)
            handler.reply_json(refusal.status, {"error": str(refusal)}, phrase=str(refusal))
            return
        with remote:
            self._ledger.count_host(name, HostUsage(allowed=1))
            if request is None:
                handler.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if access.network == Network.MIRROR:
                # PyTorch's address is a CDN's, which would serve any customer that the agent named.
                hello, server_name = read_hello(handler.rfile)
                if server_name != target.host:
                    self._ledger.count_host(name, HostUsage(refused=int(bool(hello))))
                    return
                remote.sendall(hello)
            self._carry(handler, remote, name, request)

    def _connect(self, target: _Target, access: Access) -> socket.socket:
        if access.network == Network.MIRROR and (proxy := find_proxy(f"https://{target}")):
            return _connect_by_proxy(proxy, target.host, target.port)
        is_open = access.network == Network.OPEN
        closed = self._dialer.own_networks(access.site_hosts) if is_open else []
        return self._dialer.connect(target.host, target.port, closed)

    def _carry(
        self,
        handler: RequestHandler,
        remote: socket.socket,
        name: str,
        request: Iterator[bytes] | None,
    ) -> None:
        agent: socket.socket = handler.connection
        agent.settimeout(None)  # it is silent for the whole of a download
        remote.settimeout(IDLE_SECONDS)

        def upload() -> None:
            reader = cast(BufferedReader, handler.rfile)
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


def _check(target: _Target, access: Access, *, is_tunnel: bool) -> None:
    """Before any lookup, since a name sent to a resolver is itself a message."""
    host, port, rules = target.host, target.port, access.mirror
    if access.network == Network.ALLOWLIST:
        is_allowed = is_listed(host, port, access.allowed_hosts)
        why = f"{target} is not among this track's hosts."
    elif access.network == Network.OPEN:
        if host in access.site_hosts:
            raise Refusal(HTTPStatus.FORBIDDEN, OWN_ADDRESS.format(host))
        is_allowed = port != MAIL_PORT and bool(_is_address(host) or _NAME.fullmatch(host))
        why = f"{target} is no public host, or is a mail server."
    elif rules:
        has_pytorch = rules.allow_pytorch and not rules.cache_only
        is_allowed = has_pytorch and is_tunnel and is_listed(host, port, PYTORCH_HOSTS)
        why = (
            f"This run cannot reach {target}. Packages come from PIP_INDEX_URL, and models from "
            f"HF_ENDPOINT. {rules.ask('for anything else')}"
        )
    else:
        is_allowed, why = False, "This run's track allows no hosts."
    if not is_allowed:
        raise Refusal(HTTPStatus.FORBIDDEN, why)


def _plain_request(handler: RequestHandler, target: _Target) -> Iterator[bytes]:
    """With our own Host header, so that a shared server answers for the name that we checked."""
    body = handler.body(MAX_UPLOAD_BYTES)
    lines = [f"{handler.command} {target.path} HTTP/1.1", f"Host: {target}", "Connection: close"]
    for name, value in handler.headers.items():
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
