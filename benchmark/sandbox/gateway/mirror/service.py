"""Everything under /mirror/, for one sandbox: its requests, its limits and its list."""

import json
import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from http import HTTPStatus
from io import BufferedReader
from pathlib import Path
from urllib.parse import parse_qs, unquote

from benchmark.sandbox.access import HUB_PATH, INDEX_PATH
from benchmark.sandbox.fetches import Fetch, Kind
from benchmark.sandbox.gateway.http import Refusal, RequestHandler, printable, unavailable
from benchmark.sandbox.gateway.mirror import hub, packages
from benchmark.sandbox.gateway.mirror.cache import Blob, Cache, Download
from benchmark.sandbox.gateway.mirror.shelf import Shelf
from benchmark.sandbox.gateway.mirror.sources import Sources
from benchmark.sandbox.mirror_rules import Rules
from graders.units import describe_bytes

logger = logging.getLogger(__name__)

CONCURRENT_DOWNLOADS = 16  # further ones wait their turn
MAX_NAMES = 2000  # each goes out to a source
MAX_FILES = 10_000
MAX_REFUSALS = 200  # further ones are not listed
MAX_LISTED_CHARACTERS = 200

_PACKAGE = re.compile(r"/(?P<name>[^/]+)(?:/(?P<file>[^/]*))?")
_MODEL = r"(?P<name>[^/]+(?:/[^/]+)??)"
_HUB_PATHS = {
    "file": re.compile(rf"/(?!api/){_MODEL}/resolve/(?P<revision>[^/]+)/(?P<path>.+)"),
    "tree": re.compile(rf"/api/models/{_MODEL}/tree/(?P<revision>[^/]+)(?:/(?P<path>.*))?"),
    "info": re.compile(rf"/api/models/{_MODEL}(?:/revision/(?P<revision>[^/]+))?"),
}
_NOT_A_MODEL = re.compile(r"/(?:api/)?((?:datasets|spaces|kernels|buckets)(?:/[^/]+){1,2})")
_RANGE = re.compile(r"bytes=(?=.*[0-9])([0-9]{0,18})-([0-9]{0,18})")


class FetchList:
    """A sandbox's list, saved at each change. A file that cannot be listed is not served."""

    def __init__(self, path: Path, earlier: list[Fetch]) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._files = {each for each in earlier if not each.refusal}
        self._refusals = {each for each in earlier if each.refusal}
        self._names: set[str] = set()
        self._sizes = {each.sha256: each.size for each in self._files}

    def count_name(self, name: str) -> None:
        with self._lock:
            if name not in self._names and len(self._names) >= MAX_NAMES:
                message = f"A run may ask the mirror for {MAX_NAMES:,} names at most."
                raise Refusal(HTTPStatus.FORBIDDEN, message)
            self._names.add(name)

    def count_bytes(self, blob: Blob, size: int, rules: Rules) -> None:
        key = blob.sha256 or blob.key
        with self._lock:
            if size + sum(self._sizes.values()) - self._sizes.get(key, 0) > rules.limit_bytes:
                limit = describe_bytes(rules.limit_bytes)
                message = f"This file would take the run past its {limit} from the mirror."
                raise Refusal(HTTPStatus.FORBIDDEN, message)
            self._sizes[key] = max(size, self._sizes.get(key, 0))

    def add(self, fetch: Fetch) -> None:
        listed = self._refusals if fetch.refusal else self._files
        with self._lock:
            if fetch in listed:
                return
            if len(listed) >= (MAX_REFUSALS if fetch.refusal else MAX_FILES):
                message = f"A run may have {MAX_FILES:,} files from the mirror at most."
                raise Refusal(HTTPStatus.FORBIDDEN, message)
            with self._path.open("ab", buffering=0) as file:
                line, length = json.dumps(asdict(fetch)).encode() + b"\n", file.tell()
                if file.write(line) != len(line):
                    file.truncate(length)
                    raise unavailable()
            listed.add(fetch)


class Mirror:
    def __init__(
        self,
        cache: Cache,
        sources: Sources,
        fetches: FetchList,
        rules: Callable[[], Rules | None],
        *,
        keep: bool = False,
    ) -> None:
        """With `keep`, what is served stays in the cache for good."""
        self._cache = cache
        self._sources = sources
        self._fetches = fetches
        self._rules = rules
        self._keep = keep
        self._turns = threading.Semaphore(CONCURRENT_DOWNLOADS)

    def serve(self, handler: RequestHandler) -> None:
        path, _, query = handler.path.partition("?")
        is_package = path.startswith(f"{INDEX_PATH}/")
        path = path.removeprefix(INDEX_PATH if is_package else HUB_PATH)
        try:
            if (rules := self._rules()) is None:
                raise Refusal(HTTPStatus.FORBIDDEN, "This run's track has no mirror.")
            if handler.command not in ("GET", "HEAD"):
                raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "The mirror can only be read.")
            if is_package:
                self._serve_package(handler, path, rules)
            else:
                self._serve_model(handler, path, query, rules)
            return
        except Refusal as error:
            refusal = error
        except (ConnectionError, TimeoutError):  # the agent has gone
            raise
        except OSError as error:
            logger.warning("The mirror cannot use its disk: %s", error)
            refusal = unavailable()
        if is_package:
            asked = _PACKAGE.fullmatch(path)
            self._list_refusal(Kind.PACKAGE, asked["name"] if asked else path, refusal)
            _refuse_package(handler, refusal, is_page=bool(asked and not asked["file"]))
            return
        if not isinstance(refusal, hub.Missing):
            self._list_refusal(Kind.MODEL, _parse_hub_path(path)[1], refusal)
        _refuse_model(handler, refusal)

    def _list_refusal(self, kind: Kind, name: str, refusal: Refusal) -> None:
        name = printable(unquote(name))[:MAX_LISTED_CHARACTERS]
        with suppress(Refusal, OSError):
            self._fetches.add(Fetch(kind, name, refusal=str(refusal)))

    def _serve_package(self, handler: RequestHandler, path: str, rules: Rules) -> None:
        if not (asked := _PACKAGE.fullmatch(path)):
            raise Refusal(HTTPStatus.NOT_FOUND, "The mirror lists one package at a time.")
        shelf = Shelf(self._cache, self._sources.index(rules), rules)
        package = packages.Package(shelf, asked["name"])
        self._fetches.count_name(package.key)
        if asked["file"] is None:  # the page's links are relative
            handler.reply(HTTPStatus.FOUND, b"", {"location": f"{INDEX_PATH}/{package.name}/"})
        elif asked["file"]:
            file, blob = package.find(unquote(asked["file"]))
            fetch = Fetch(Kind.PACKAGE, package.name, file.version, file.name)
            self._hold(package.name, package.key, blob.key)
            self._send(handler, shelf, blob, {}, fetch if blob == file.blob else None)
        elif packages.JSON_TYPE in handler.headers.get("accept", ""):
            page = packages.as_json(package.name, package.files())
            handler.reply(HTTPStatus.OK, page, {"content-type": packages.JSON_TYPE})
        else:
            page = packages.as_html(package.files())
            handler.reply(HTTPStatus.OK, page, {"content-type": "text/html"})

    def _serve_model(self, handler: RequestHandler, path: str, query: str, rules: Rules) -> None:
        wanted, name, revision, inner_path = _parse_hub_path(path)
        if not wanted:
            message = (
                "The mirror serves models by their names, and no data sets, Spaces, searches or "
                "other parts of the Hub."
            )
            raise Refusal(HTTPStatus.FORBIDDEN, message)
        shelf = Shelf(self._cache, self._sources.hub(rules), rules)
        model = hub.Model(shelf, name)
        self._fetches.count_name(model.key)
        snapshot = model.snapshot(revision)
        if wanted == "info":
            handler.reply_json(HTTPStatus.OK, model.info(snapshot))
        elif wanted == "tree":
            recursive = parse_qs(query.lower()).get("recursive") in (["true"], ["1"])
            entries = hub.list_folder(snapshot, inner_path.strip("/"), recursive=recursive)
            handler.reply_json(HTTPStatus.OK, entries)
        else:
            blob = model.find(snapshot, inner_path)
            headers = {"x-repo-commit": snapshot.commit, "etag": f'"{blob.sha256 or blob.git_id}"'}
            fetch = Fetch(Kind.MODEL, model.name, snapshot.commit, inner_path)
            self._send(handler, shelf, blob, headers, fetch)

    def _hold(self, name: str, *keys: str) -> None:
        for key in keys if self._keep else ():
            self._cache.keep(key, name)

    def _send(
        self,
        handler: RequestHandler,
        shelf: Shelf,
        blob: Blob,
        headers: dict[str, str],
        fetch: Fetch | None,
    ) -> None:
        headers = {**headers, "content-type": "application/octet-stream"}
        is_cached = self._cache.fetched_at(blob) is not None
        if is_cached:  # otherwise uv would wait for the end of a wheel, to read its metadata
            headers["accept-ranges"] = "bytes"
        if handler.command == "HEAD" and blob.size is not None:
            handler.start_reply(HTTPStatus.OK, blob.size, headers)
            return
        self._fetches.count_bytes(blob, blob.size or 0, shelf.rules)
        with self._turns:
            file, download = self._cache.open(blob, None if shelf.is_cut_off else shelf.source)
            try:
                size = download.wait_for_size()
                self._fetches.count_bytes(blob, size, shelf.rules)
                if fetch and handler.command == "GET":
                    sha256 = blob.sha256 or download.sha256_of(file)
                    self._fetches.add(replace(fetch, sha256=sha256, size=size))
                _send_range(handler, file, download, size, headers)
            finally:
                file.close()
                with suppress(Refusal):  # a download keeps its turn even if the agent hangs up
                    download.wait_for_end()


def _parse_hub_path(path: str) -> tuple[str, str, str, str]:
    """What is wanted, if it is anything that we serve, then the name, revision and inner path."""
    if other := _NOT_A_MODEL.match(path):
        return "", other[1], "", ""
    for wanted, pattern in _HUB_PATHS.items():
        if asked := pattern.fullmatch(path):
            inner_path = asked.groupdict().get("path") or ""
            return wanted, asked["name"], unquote(asked["revision"] or "main"), unquote(inner_path)
    return "", path.removeprefix("/"), "", ""


def _send_range(
    handler: RequestHandler,
    file: BufferedReader,
    download: Download,
    size: int,
    headers: dict[str, str],
) -> None:
    status, start, end = HTTPStatus.OK, 0, size
    if asked := _RANGE.fullmatch(handler.headers.get("range", "")):
        first, last = asked.groups()
        start = int(first) if first else max(size - int(last), 0)
        end = min(int(last) + 1, size) if first and last else size
        if start >= end:
            unmet = {"content-range": f"bytes */{size}"}
            handler.reply(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, b"", unmet)
            return
        status = HTTPStatus.PARTIAL_CONTENT
        headers = {**headers, "content-range": f"bytes {start}-{end - 1}/{size}"}
    handler.start_reply(status, end - start, headers)
    try:
        while start < end and handler.command == "GET":
            count = download.wait_for_bytes(start, end)
            if handler.connection.sendfile(file, start, count) != count:
                raise ConnectionAbortedError
            start += count
    except (Refusal, OSError):  # after the headers, only a body that falls short can say so
        handler.close_connection = True


def _refuse_package(handler: RequestHandler, refusal: Refusal, *, is_page: bool) -> None:
    """In the one form that each installer shows. Both keep quiet about a page's 403 and 404."""
    message, status = printable(str(refusal)), refusal.status
    client = handler.headers.get("user-agent", "").partition("/")[0]
    if is_page and client == "pip" and not refusal.retry:  # it quotes an unknown content type
        handler.reply(HTTPStatus.OK, b"", {"content-type": f"text/plain; refused: {message}"})
        return
    if client == "uv" and status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        status = HTTPStatus.GONE
    problem = json.dumps({"title": "Refused", "detail": message}).encode()  # RFC 9457
    handler.reply(status, problem, {"content-type": "application/problem+json"}, phrase=message)


def _refuse_model(handler: RequestHandler, refusal: Refusal) -> None:
    message = printable(str(refusal))
    headers = {"x-error-message": message}
    if isinstance(refusal, hub.Missing):
        headers |= {"x-error-code": "EntryNotFound", "x-repo-commit": refusal.commit}
    elif refusal.status < HTTPStatus.INTERNAL_SERVER_ERROR:
        # For any other error, huggingface_hub and transformers blame the connection or the name.
        headers["x-error-code"] = "GatedRepo"
    handler.reply_json(refusal.status, {"error": message}, headers, phrase=message)
