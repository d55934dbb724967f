"""A site's address, in one spelling, since a token belongs to exactly one."""

import ipaddress
import re
from urllib.parse import urlsplit

from medalboard.errors import Refused

API_PATH = "/api/v1"
DEFAULT_PORTS = {"http": 80, "https": 443}


def site_address(text: str) -> str:
    """Without a scheme it is HTTPS, or HTTP on loopback, as `medalboard serve` speaks."""
    text = text.strip()
    try:
        if "://" not in text:
            text = f"{'http' if is_loopback(f'//{text}') else 'https'}://{text}"
        parts = urlsplit(text)
        port = "" if parts.port in (None, DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
        host = (parts.hostname or "").encode("idna").decode()
        path = parts.path.rstrip("/").removesuffix(API_PATH)
        is_plain = re.fullmatch(r"[\w.:-]{1,253}(/[\w.~%-]+)*", host + path, re.ASCII)
        if not (is_plain and host) or "@" in parts.netloc or parts.query:
            raise ValueError("not a site's address")
    except (KeyError, ValueError):  # the text is not repeated: it may hold a password
        raise Refused("A site's address is like https://board.example.org.") from None
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{path}"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def lies_within(url: str, site: str) -> bool:
    """By spelling alone, so that no two parsers can disagree about the host."""
    return url.startswith(f"{site}/")
