"""Adding to a cache beforehand, by an operator's command. What is added is never evicted."""

import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatch
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmark.sandbox import torch_home
from benchmark.sandbox.access import INDEX_PATH, MIRROR_WAIT_SECONDS
from benchmark.sandbox.fetches import FETCHES_FILE
from benchmark.sandbox.gateway.http import Refusal, RequestHandler
from benchmark.sandbox.gateway.mirror import hub
from benchmark.sandbox.gateway.mirror.cache import Blob, Cache
from benchmark.sandbox.gateway.mirror.service import FetchList, Mirror
from benchmark.sandbox.gateway.mirror.shelf import Shelf
from benchmark.sandbox.gateway.mirror.sources import Sources
from benchmark.sandbox.mirror_rules import Rules

_CHECKPOINT = re.compile(r"https?://[^\s?#]+/(?P<name>\w[\w.+-]{0,200})", re.ASCII)
_HASH_IN_NAME = re.compile(r"-([a-f0-9]{8,})\.")  # torch.hub's convention


class Filler:
    def __init__(self, root: Path, cache: Cache, sources: Sources, rules: Rules) -> None:
        self._root = root
        self._cache = cache
        self._sources = sources
        self._rules = replace(rules, cache_only=False, trust_undated=True, limit_bytes=sys.maxsize)

    def add_model(self, name: str, revision: str, exclude: Sequence[str]) -> Iterator[str]:
        """Yields each file's path before it is fetched."""
        shelf = Shelf(self._cache, self._sources.hub(self._rules), self._rules)
        model = hub.Model(shelf, name)
        snapshot = model.snapshot(revision)
        if shelf.failure:
            raise shelf.failure
        for key in (model.key, model.history_key, snapshot.key):
            self._cache.keep(key, model.name)
        for path, blob in snapshot.files.items():
            if not any(fnmatch(path, pattern) for pattern in exclude):
                yield path
                file, download = self._cache.open(blob, shelf.source)
                with file:
                    download.wait_for_end()
                self._cache.keep(blob.key, model.name)

    def add_packages(self, pip_arguments: Sequence[str]) -> bool:
        """Let pip choose the files, and fetch them through a mirror that keeps what it serves.

        Only wheels: to learn what a source archive needs, pip would run its code on this host.
        """
        self._root.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self._root) as scratch:
            fetches = FetchList(Path(scratch, FETCHES_FILE), [])
            mirror = Mirror(self._cache, self._sources, fetches, lambda: self._rules, keep=True)

            class Handler(RequestHandler):
                def do_GET(self) -> None:  # noqa: N802
                    mirror.serve(self)

                def log_message(self, format: str, *args: Any) -> None:
                    """pip reports each request itself."""

            with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
                threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
                try:
                    index = f"http://127.0.0.1:{server.server_port}{INDEX_PATH}"
                    return _download_with_pip(index, scratch, pip_arguments)
                finally:
                    server.shutdown()

    def add_checkpoint(self, url: str) -> Path:
        """Into TORCH_HOME, under the name that torch.hub would give it."""
        if not (found := _CHECKPOINT.fullmatch(url)):
            raise Refusal(HTTPStatus.BAD_REQUEST, f"{url} is no address of a checkpoint.")
        target = self._root / torch_home.FOLDER / torch_home.CHECKPOINTS / found["name"]
        target.parent.mkdir(parents=True, exist_ok=True)
        for folder in target.parents[:3]:
            folder.chmod(0o755)  # agents run as other users
        source = replace(self._sources.hub(self._rules), authorization="")
        with TemporaryDirectory(dir=self._root) as scratch:
            file, download = Cache(Path(scratch)).open(blob := Blob(url), source)
            with file:
                sha256 = download.sha256_of(file)
            if (named := _HASH_IN_NAME.search(target.name)) and not sha256.startswith(named[1]):
                raise Refusal(
                    HTTPStatus.BAD_GATEWAY, f"{target.name} differs from the hash in its name."
                )
            fetched = Path(scratch, "files", blob.key)
            fetched.chmod(0o644)
            shutil.move(fetched, target)
        return target


def _download_with_pip(index: str, folder: str, arguments: Sequence[str]) -> bool:
    # The host's settings could add sources, whose files would then be missing from the cache.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    variables |= {"PIP_CONFIG_FILE": os.devnull, "no_proxy": "127.0.0.1"}
    options = ["--index-url", index, "--dest", folder, "--timeout", str(MIRROR_WAIT_SECONDS)]
    options += ["--only-binary", ":all:", "--no-cache-dir", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "download", *options, *arguments]
    return subprocess.run(command, env=variables, check=False).returncode == 0
