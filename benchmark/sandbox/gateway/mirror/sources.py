"""The servers that the mirror reads from. Every request to them is made here, from a URL alone."""

import base64
import configparser
import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http import HTTPStatus
from http.cookiejar import DefaultCookiePolicy
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import HTTPError

from benchmark.sandbox.gateway.http import BLOCK_BYTES, Refusal
from benchmark.sandbox.mirror_rules import Rules
from graders.units import MIB

logger = logging.getLogger(__name__)

PYPI = "https://pypi.org/simple"
HUGGING_FACE = "https://huggingface.co"
CONNECT_SECONDS = 10
SILENCE_SECONDS = 240  # a lab's mirror may fetch a whole file before it answers
POOLED_CONNECTIONS = 64
MAX_REDIRECTS = 10
MAX_PAGE_BYTES = 64 * MIB
MAX_PAGES = 100


class SourceFailure(Refusal):
    """Neither the source's address nor its words go to the agent."""

    def __init__(self, why: str) -> None:
        message = f"The mirror's source {why}. Try again, or tell the site's operator."
        super().__init__(HTTPStatus.BAD_GATEWAY, message, retry=True)


class Withheld(SourceFailure):
    """The source does not have it, or will not give it."""

    def __init__(self, status: int) -> None:
        super().__init__(f"withholds this, with status {status}")
        self.status, self.retry = HTTPStatus.FORBIDDEN, False
        self.source_status = status


@dataclass(frozen=True)
class Page:
    url: str  # after any redirects
    content: bytes
    is_json: bool
    next_url: str | None


@dataclass(frozen=True)
class Source:
    session: requests.Session
    url: str
    authorization: str = field(default="", repr=False)
    authorities: str | None = None  # a file of certificates

    @contextmanager
    def get(self, url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
        try:
            for _ in range(MAX_REDIRECTS):
                with self._send(url, headers) as response:
                    if response.is_redirect:
                        url = urljoin(url, response.headers["location"])
                        continue
                    _require_success(response)
                    yield response
                    return
        except (requests.RequestException, HTTPError) as error:
            logger.warning("The mirror's source %s failed: %s", self.url, type(error).__name__)
            raise SourceFailure(f"cannot be read ({type(error).__name__})") from None
        raise SourceFailure("redirects without end")

    def page(self, url: str, accept: str = "application/json") -> Page:
        with self.get(url, {"accept": accept}) as response:
            content = bytearray()
            for block in response.iter_content(BLOCK_BYTES):
                content += block
                if len(content) > MAX_PAGE_BYTES:
                    raise SourceFailure(f"sent a list of over {MAX_PAGE_BYTES:,} bytes")
            following = response.links.get("next", {}).get("url")
            is_json = "json" in response.headers.get("content-type", "")
            return Page(
                response.url, bytes(content), is_json, following and urljoin(url, following)
            )

    def items(self, url: str) -> Iterator[Any]:
        """A JSON list, through all of its pages."""
        for _ in range(MAX_PAGES):
            page = self.page(url)
            yield from json.loads(page.content)
            if not page.next_url:
                return
            url = page.next_url
        raise SourceFailure(f"sent a list of over {MAX_PAGES} pages")

    def _send(self, url: str, headers: dict[str, str]) -> requests.Response:
        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            if self.authorization and urlsplit(url)[:2] == urlsplit(self.url)[:2]:
                request.headers["authorization"] = self.authorization
            return request

        return self.session.get(
            url,
            headers=headers,
            auth=sign,  # without one, requests would take a login from ~/.netrc or the URL
            allow_redirects=False,  # and it would on a redirect, even with one
            stream=True,
            timeout=(CONNECT_SECONDS, SILENCE_SECONDS),
            verify=self.authorities or True,
        )


def _require_success(response: requests.Response) -> None:
    status = response.status_code
    if status not in (200, 404):
        url = urlsplit(response.url)  # its query may hold a signature
        logger.warning("The mirror got status %d from %s for %s", status, url.hostname, url.path)
    if status in (401, 403, 404, 410, 451):
        raise Withheld(status)
    if status != 200:
        raise SourceFailure(f"answered with status {status}")


@contextmanager
def parsing() -> Iterator[None]:
    """For reading a source's answer, which may be anything, such as a proxy's sign-in page."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise SourceFailure("sent something that cannot be understood") from None


def parse_time(text: object) -> float | None:
    with suppress(ValueError):
        time = datetime.fromisoformat(str(text))
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None


class Sources:
    """Unless the rules name others, those that pip and huggingface_hub would use on this host."""

    def __init__(self, *, index_login: str = "", hub_token: str = "") -> None:
        self._session = requests.Session()
        self._session.headers["user-agent"] = "medalboard-mirror"
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=POOLED_CONNECTIONS))
        login = base64.b64encode(index_login.strip().encode()).decode()
        self._index_authorization = login and f"Basic {login}"
        self._hub_authorization = hub_token.strip() and f"Bearer {hub_token.strip()}"
        self._pip = _pip_options()

    def index(self, rules: Rules) -> Source:
        own = self._pip.get("index-url", "")
        url = rules.package_index or (own if own.startswith(("http://", "https://")) else PYPI)
        authorities = self._pip.get("cert") or os.environ.get("SSL_CERT_FILE")
        return Source(self._session, _without_login(url), self._index_authorization, authorities)

    def hub(self, rules: Rules) -> Source:
        url = rules.hub or os.environ.get("HF_ENDPOINT") or HUGGING_FACE
        authorities = os.environ.get("SSL_CERT_FILE")
        return Source(self._session, _without_login(url), self._hub_authorization, authorities)

    def close(self) -> None:
        self._session.close()


def _without_login(url: str) -> str:
    parts = urlsplit(url.strip())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def _pip_options() -> dict[str, str]:
    """What `pip install` would read. We cannot ask pip, which a virtual environment may lack."""
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    paths = [*(Path(folder, "pip/pip.conf") for folder in shared), Path("/etc/pip.conf")]
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if not (named and Path(named).exists()):
        own = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        paths += [Path.home() / ".pip/pip.conf", Path(own, "pip/pip.conf")]
    paths += [Path(sys.prefix, "pip.conf"), *([Path(named)] if named else [])]
    config = configparser.RawConfigParser()
    try:
        config.read([] if named == os.devnull else paths)
    except (configparser.Error, UnicodeError):
        logger.warning("The mirror cannot read this host's pip.conf, and ignores it.")
    options = {
        name.removeprefix("--").replace("_", "-"): value
        for section in filter(config.has_section, ("global", "install"))
        for name, value in config.items(section)
    }
    variables = {"index-url": os.environ.get("PIP_INDEX_URL"), "cert": os.environ.get("PIP_CERT")}
    return options | {name: value for name, value in variables.items() if value}
