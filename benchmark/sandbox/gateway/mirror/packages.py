"""Python packages, by the simple repository API (PEPs 503, 658, 691 and 700)."""

import json
import logging
import re
import time
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from html import escape
from html.parser import HTMLParser
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote, urldefrag, urljoin

from benchmark.sandbox.fetches import package_name
from benchmark.sandbox.gateway.http import Refusal
from benchmark.sandbox.gateway.mirror.cache import Blob, listing_key
from benchmark.sandbox.gateway.mirror.shelf import Listing, Shelf
from benchmark.sandbox.gateway.mirror.sources import Page, Withheld, parse_time, parsing

logger = logging.getLogger(__name__)

JSON_TYPE = "application/vnd.pypi.simple.v1+json"
METADATA = ".metadata"
_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,98}[A-Za-z0-9])?")
_FILE_NAME = re.compile(r"[\w.+!-]{1,250}", re.ASCII)
_VERSION = re.compile(r"-([0-9][^-]*?)(?:(?:-[^-]+){3,4}\.whl|\.tar\.\w+|\.zip|\.tgz)$")
_SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class PackageFile:
    name: str
    url: str
    sha256: str
    size: int | None
    published_at: float | None
    requires_python: str
    is_yanked: bool  # without the reason, which a publisher can write at any time
    metadata_sha256: str
    seen_at: float | None = None  # when this host first saw its hash

    @property
    def version(self) -> str:
        return found[1] if (found := _VERSION.search(self.name)) else ""

    @property
    def blob(self) -> Blob:
        return Blob(self.url, self.size, self.sha256)

    @property
    def metadata(self) -> Blob:
        return Blob(self.url + METADATA, sha256=self.metadata_sha256)


class Package:
    def __init__(self, shelf: Shelf, name: str) -> None:
        if not _NAME.fullmatch(name):
            raise Refusal(HTTPStatus.BAD_REQUEST, "That is no package's name.")
        self._shelf = shelf
        self.name = package_name(name)
        self.key = listing_key("package", self.name)

    def files(self) -> list[PackageFile]:
        """What this run may have of it."""
        shelf = self._shelf
        listed = [PackageFile(**f) for f in shelf.listing(self.key, self._renew).get("files", [])]
        offered = [each for each in listed if self._is_old_enough(each) and shelf.has(each.blob)]
        if offered:
            return [
                each if shelf.has(each.metadata) else replace(each, metadata_sha256="")
                for each in offered
            ]
        if shelf.is_cut_off:
            raise shelf.not_cached(f"the package {self.name}", f"--package {self.name}")
        # The same words as for an unknown name, or publishing one would be a signal to the agent.
        raise shelf.refusal(
            f"The mirror has no package {self.name} that is known to have been published before "
            "this entry's launch.",
            f"to run `medalboard mirror add --package {self.name}`, if it should have",
        )

    def find(self, name: str) -> tuple[PackageFile, Blob]:
        for each in self.files():
            if name == each.name:
                return each, each.blob
            if name == each.name + METADATA and each.metadata_sha256:
                return each, each.metadata
        message = f"The mirror offers this run no such file of {self.name}."
        raise Refusal(HTTPStatus.NOT_FOUND, message)

    def _is_old_enough(self, file: PackageFile) -> bool:
        cache, rules = self._shelf.cache, self._shelf.rules
        # Without a hash, a name that was seen can later stand for other bytes.
        seen_at = file.seen_at if file.sha256 else cache.fetched_at(file.blob)
        is_vouched_for = file.published_at is None and cache.is_kept(file.blob.key)
        return rules.is_old_enough(file.published_at, seen_at) or is_vouched_for

    def _renew(self, known: Listing) -> Listing:
        source, cache = self._shelf.source, self._shelf.cache
        try:
            page = source.page(f"{source.url}/{self.name}/", f"{JSON_TYPE}, text/html;q=0.1")
            with parsing():
                listed = _parse(page)
        except Withheld as withheld:
            if withheld.source_status == HTTPStatus.UNAUTHORIZED:
                raise
            listed = []
        if any(each.published_at is None for each in listed) and not known:
            logger.warning("The package index gives no dates for %s.", self.name)
        earlier = [PackageFile(**each) for each in known.get("files", [])]
        seen = {(each.name, each.sha256): each.seen_at for each in earlier}
        files = {each.name: each for each in earlier if cache.is_kept(each.blob.key)} | {
            each.name: replace(each, seen_at=seen.get((each.name, each.sha256)) or time.time())
            for each in listed
        }
        return {"files": [asdict(each) for each in files.values()]}


class _Links(HTMLParser):
    """Reads an index's HTML into the form that its JSON has."""

    def __init__(self) -> None:
        super().__init__()
        self.files: list[dict[str, Any]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "a" and "href" in given:
            url, fragment = urldefrag(given["href"])
            metadata = given.get("data-core-metadata") or given.get("data-dist-info-metadata", "")
            self.files.append(
                {
                    "filename": unquote(url.partition("?")[0].rpartition("/")[2]),
                    "url": url,
                    "hashes": dict([fragment.partition("=")[::2]]),
                    "core-metadata": dict([metadata.partition("=")[::2]]),
                    "requires-python": given.get("data-requires-python"),
                    "upload-time": given.get("data-upload-time"),
                    "yanked": "data-yanked" in given,
                }
            )


def _parse(page: Page) -> list[PackageFile]:
    links = _Links()
    if not page.is_json:
        links.feed(page.content.decode(errors="replace"))
    return [
        PackageFile(
            name=each["filename"],
            url=urldefrag(urljoin(page.url, each["url"])).url,
            sha256=_sha256_in(each.get("hashes")),
            size=None if each.get("size") is None else int(each["size"]),
            published_at=parse_time(each.get("upload-time")),
            requires_python=str(each.get("requires-python") or ""),
            is_yanked=bool(each.get("yanked")),
            metadata_sha256=_sha256_in(each.get("core-metadata")),
        )
        for each in (json.loads(page.content)["files"] if page.is_json else links.files)
        if _FILE_NAME.fullmatch(each["filename"])
    ]


def _sha256_in(hashes: object) -> str:
    given = str(hashes.get("sha256")).lower() if isinstance(hashes, dict) else ""
    return given if _SHA256.fullmatch(given) else ""


def as_json(name: str, files: list[PackageFile]) -> bytes:
    def describe(file: PackageFile) -> dict[str, object]:
        at = file.published_at
        fields = {
            "filename": file.name,
            "url": quote(file.name),
            "hashes": {"sha256": file.sha256} if file.sha256 else {},
            "size": file.size,
            "upload-time": at and f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            "requires-python": file.requires_python or None,
            "yanked": file.is_yanked,
            "core-metadata": {"sha256": file.metadata_sha256} if file.metadata_sha256 else None,
        }
        return {name: value for name, value in fields.items() if value is not None}

    page = {"meta": {"api-version": "1.0"}, "name": name, "files": list(map(describe, files))}
    return json.dumps(page).encode()


def as_html(files: list[PackageFile]) -> bytes:
    def link(file: PackageFile) -> str:
        address = quote(file.name) + (f"#sha256={file.sha256}" if file.sha256 else "")
        python = f' data-requires-python="{escape(file.requires_python)}"'
        marks = python * bool(file.requires_python) + ' data-yanked=""' * file.is_yanked
        return f'<a href="{address}"{marks}>{file.name}</a><br>'

    return "\n".join(["<!DOCTYPE html><html><body>", *map(link, files), "</body></html>"]).encode()
