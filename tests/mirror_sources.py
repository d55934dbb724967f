"""A package index and a model hub on loopback, in the forms of PyPI's and Hugging Face's APIs."""

import hashlib
import io
import json
import re
import threading
import time
import zipfile
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import requests

from benchmark.sandbox.fetches import read_fetches
from benchmark.sandbox.gateway.mirror import packages
from tests.gateways import Run
from tests.relay import Seen

MODEL = "timm/small"
LONG_AGO = 1_600_000_000
PAGE = 2  # items on a page of commits or files


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def wheel(name, version, requires=()):
    """Its file's name, its content and its metadata."""
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata = "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires), ""])
    folder, content = f"{name}-{version}.dist-info", io.BytesIO()
    files = {
        f"{name}.py": f"VERSION = {version!r}\n",
        f"{folder}/METADATA": metadata,
        f"{folder}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{folder}/RECORD": "",
    }
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{name}-{version}-py3-none-any.whl", content.getvalue(), metadata.encode()


def _date(at):
    return at and f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


class FakeSources(ThreadingHTTPServer):
    """The index is under /simple, and the hub under /hub. Large files come from a second origin."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.index, self.hub = f"{self.url}/simple", f"{self.url}/hub"
        self.seen, self.files, self.packages, self.models, self.moved = [], {}, {}, {}, {}
        self.unmerged = {}
        self.speaks_json = self.lists_commits = self.gives_lengths = True
        self.status = None  # to answer everything with
        self.flowing = threading.Event()  # while it is clear, a file stops halfway
        self.flowing.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.flowing.set()
        self.shutdown()
        self.server_close()

    def publish(self, name, version="1.0", *, at=LONG_AGO, content=None, requires=(), **fields):
        file, built, metadata = wheel(name, version, requires)
        content = built if content is None else content
        self.files |= {file: content, f"{file}.metadata": metadata}
        self.packages.setdefault(name, {})[file] = {
            "filename": file,
            "url": f"../../files/{file}",
            "hashes": {"sha256": sha256(content)},
            "core-metadata": {"sha256": sha256(metadata)},
            "size": len(content),
            "upload-time": _date(at),
        } | fields
        return file

    def commit(self, model, files, *, at=LONG_AGO, merged=True):
        commit = sha256(repr((model, [*files], [*map(sha256, files.values())], at)).encode())[:40]
        history = (self.models if merged else self.unmerged).setdefault(model, [])
        history.insert(0, {"id": commit, "date": _date(at), "files": files})
        self.files |= {sha256(content): content for content in files.values()}
        return commit

    def paths(self, part=""):
        return [each.path for each in self.seen if part in each.path]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        server.seen.append(Seen(self.command, self.path, self.headers))
        with suppress(OSError):
            try:
                if server.status:
                    self._send(server.status)
                elif path.startswith("/files/"):
                    self._file(server.files[path.removeprefix("/files/")])
                elif path.startswith("/simple/"):
                    self._package(server.packages[path.split("/")[2]].values())
                else:
                    self._model(path.removeprefix("/hub"))
            except KeyError:
                self._send(401 if path.startswith("/hub") else 404)

    do_HEAD = do_POST = do_PUT = do_GET  # noqa: N815

    def _package(self, files):
        if self.server.speaks_json:
            kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
            return self._send(200, json.dumps({"files": list(files)}).encode(), kind)
        links = [
            f'<a href="{each["url"]}{"".join(f"#{k}={v}" for k, v in each["hashes"].items())}" '
            f'data-requires-python="{escape(each.get("requires-python", ""))}">a file</a>'
            for each in files
        ]
        return self._send(200, "".join(links).encode(), {"Content-Type": "text/html"})

    def _model(self, path):
        server = self.server
        parts = r"(?:/api/models)?/(.+?)(?:/(resolve|tree|commits)/([^/]+)/?(.*))?"
        name, wanted, revision, file = re.fullmatch(parts, path).groups()
        if name in server.moved:
            return self._send(307, b"", {"Location": self.path.replace(name, server.moved[name])})
        history = server.models[name]
        if wanted == "commits":
            commits = [{"id": each["id"], "date": each["date"]} for each in history]
            return self._page(commits) if server.lists_commits else self._send(403)
        if wanted is None:
            info = {"id": name, "sha": history[0]["id"], "lastModified": history[0]["date"]}
            info |= {"pipeline_tag": "fill-mask", "spaces": ["stranger/a-message"]}
            return self._send(200, json.dumps(info).encode())
        commits = {each["id"]: each for each in [*history, *server.unmerged.get(name, [])]}
        files = commits[revision]["files"]
        if wanted == "tree":
            return self._page([_tree_entry(*each) for each in files.items()])
        elsewhere = f"http://localhost:{server.server_port}/files/{sha256(files[unquote(file)])}"
        return self._send(302, b"", {"Location": elsewhere})

    def _page(self, items):
        start = int(parse_qs(urlsplit(self.path).query).get("cursor", [0])[0])
        following = f"{self.server.url}{urlsplit(self.path).path}?cursor={start + PAGE}"
        link = {"Link": f'<{following}>; rel="next"'} if start + PAGE < len(items) else {}
        self._send(200, json.dumps(items[start : start + PAGE]).encode(), link)

    def _file(self, content):
        self.send_response(200)
        if self.server.gives_lengths:
            self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2])
        self.server.flowing.wait()
        self.wfile.write(content[len(content) // 2 :])

    def _send(self, status, content=b"", headers=None):
        self.send_response(status)
        always = {"Content-Length": len(content), "Set-Cookie": "visitor=1; Path=/"}
        for name, value in (always | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def _tree_entry(path, content):
    git_id = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
    entry = {"type": "file", "path": path, "size": len(content), "oid": git_id}
    if path.endswith((".safetensors", ".bin")):
        lfs = {"oid": sha256(content), "size": len(content), "pointerSize": 133}
        entry |= {"oid": "0" * 40, "lfs": lfs, "xetHash": "1" * 64}
    return entry


class MirrorRun(Run):
    def _connect(self):
        """It calls no models."""

    def set(self, **rules):
        self.access = replace(self.access, mirror=replace(self.access.mirror, **rules))

    def launch_again(self, **rules):
        self.set(launched_at=time.time(), **rules)

    def get(self, path, method="GET", **options):
        return requests.request(method, f"{self.url}/mirror/{path}", timeout=20, **options)

    def offered(self, name):
        page = self.get(f"simple/{name}/", headers={"Accept": packages.JSON_TYPE})
        return [each["filename"] for each in page.json().get("files", [])]

    def file(self, path="config.json", revision="main", model=MODEL, **options):
        return self.get(f"hub/{model}/resolve/{revision}/{path}", **options)

    @property
    def fetches(self):
        return read_fetches(self.space)
