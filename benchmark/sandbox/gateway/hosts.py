"""Which names and addresses the proxy may connect to."""

import re
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Network, ip_address, ip_network

WEB_PORTS = (80, 443)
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


def resolve(host: str) -> list[str]:
    # The final dot keeps the resolver from trying the name under the host's own search domains.
    found = socket.getaddrinfo(f"{host}.", None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
