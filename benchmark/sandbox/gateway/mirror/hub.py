"""Models from the Hugging Face Hub, at commits of their main branch.

Only a model's name goes to the source. A revision or a file's name is looked up in its listings.
"""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from benchmark.sandbox.gateway.http import Refusal
from benchmark.sandbox.gateway.mirror.cache import Blob, listing_key
from benchmark.sandbox.gateway.mirror.shelf import Listing, Shelf
from benchmark.sandbox.gateway.mirror.sources import SourceFailure, Withheld, parse_time, parsing
from benchmark.sandbox.mirror_rules import is_model_name, is_offered

MAIN = ("main", "refs/heads/main")
_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_HASH = re.compile(r"[0-9a-f]{7,64}")
# Where the Hub moved the models that had no publisher, such as bert-base-uncased.
_HEIRS = (
    *("albert", "distilbert", "FacebookAI", "google-bert", "google-t5", "openai-community"),
    "xlnet",
)
_KEPT_FACTS = ("pipeline_tag", "library_name")  # others, such as `spaces`, are strangers' to write


class Missing(Refusal):
    """No such file. Libraries try many names, so this is an answer, and not a refusal to list."""

    def __init__(self, commit: str) -> None:
        super().__init__(HTTPStatus.NOT_FOUND, "The model has no such file.")
        self.commit = commit


@dataclass(frozen=True)
class Snapshot:
    """A model's files at one commit."""

    commit: str
    published_at: float
    files: dict[str, Blob]  # by path
    key: str


class Model:
    def __init__(self, shelf: Shelf, name: str) -> None:
        if not is_model_name(name):
            raise Refusal(HTTPStatus.BAD_REQUEST, "That is no model's name.")
        self._shelf = shelf
        self._asked = name
        self.key = listing_key("model", name.lower())
        if "/" in name:  # before the name goes anywhere
            self._require_offered(name)

    @property
    def name(self) -> str:
        """The Hub's own, which differs from the one asked for if the model has moved."""
        return str(self._listing["id"])

    @cached_property
    def _listing(self) -> Listing:
        shelf = self._shelf
        listing = shelf.listing(self.key, self._renew)
        if "id" not in listing and shelf.is_cut_off:
            heirs = (listing_key("model", f"{each}/{self._asked}".lower()) for each in _HEIRS)
            listing = next(filter(None, map(shelf.cache.read_listing, heirs)), {})
        if shelf.is_cut_off and not is_offered(listing.get("id", ""), shelf.rules.publishers):
            raise self._not_cached()
        if "id" in listing:
            self._require_offered(listing["id"])
            return listing
        why = f"The mirror's source has no public model {self._asked}."
        raise shelf.refusal(why, "for it, if the name is right")

    def _not_cached(self) -> Refusal:
        """The same words whatever the cache knows of it, which another run could change."""
        return self._shelf.not_cached(f"the model {self._asked}", f"--model {self._asked}")

    def _require_offered(self, name: str) -> None:
        if not is_offered(name, self._shelf.rules.publishers):
            raise self._shelf.refusal(
                f"The publisher of {name} is not among those whose models the mirror serves.",
                f"to add {name} to the mirror's list",
            )

    def snapshot(self, revision: str) -> Snapshot:
        shelf, name = self._shelf, self._asked
        if revision not in MAIN and not _SHORT_HASH.fullmatch(revision):
            raise Refusal(
                HTTPStatus.FORBIDDEN,
                f"The mirror serves only the main branch of {name}, and no tag, other branch or "
                "pull request. Leave the revision out, or give a commit of the main branch.",
            )
        commits = self._listing["commits"]
        if shelf.is_cut_off:
            return self._best_cached(revision)
        # Unless it is the head, a commit that we happen to know need not be the last in time.
        found = self._usable(commits[:1] if revision in MAIN else commits, revision)
        if found := found or self._usable([*self._history(), *commits], revision):
            return self._snapshot_at(found[0])
        raise shelf.refusal(
            f"The mirror knows no such commit on the main branch of {name} from before this "
            "entry's launch.",
            "for it, or launch again if it is new",
        )

    def find(self, snapshot: Snapshot, path: str) -> Blob:
        if path not in snapshot.files:
            raise Missing(snapshot.commit)
        if not self._shelf.has(snapshot.files[path]):
            raise self._shelf.not_cached(f"{path} of {self.name}", f"--model {self.name}")
        return snapshot.files[path]

    def info(self, snapshot: Snapshot) -> dict[str, Any]:
        changed_at = datetime.fromtimestamp(snapshot.published_at, UTC)
        return {
            **self._listing["facts"],
            **dict.fromkeys(("id", "modelId"), self.name),
            **dict.fromkeys(("private", "gated", "disabled"), False),
            **dict.fromkeys(("downloads", "likes"), 0),  # older clients require them
            "sha": snapshot.commit,
            "lastModified": f"{changed_at:%Y-%m-%dT%H:%M:%S}.000Z",
            "tags": [],
            "siblings": [{"rfilename": path} for path in snapshot.files],
        }

    def _usable(self, commits: list[Listing], revision: str) -> list[Listing]:
        return [
            each
            for each in commits
            if (revision in MAIN or each["id"].startswith(revision))
            and self._shelf.rules.is_old_enough(each["published_at"], each["seen_at"])
        ]

    def _best_cached(self, revision: str) -> Snapshot:
        """The commit that the cache has most of, since a later one may lack its weights."""
        shelf = self._shelf
        history = shelf.cache.read_listing(self.history_key) or []
        commits = self._usable([*self._listing["commits"], *history], revision)
        snapshots = [self._snapshot_at(each) for each in commits]
        sizes = [
            sum(b.size or 0 for b in each.files.values() if shelf.has(b)) for each in snapshots
        ]
        if not any(sizes):
            raise self._not_cached()
        return snapshots[sizes.index(max(sizes))]

    def _renew(self, known: Listing) -> Listing:
        source = self._shelf.source
        try:
            page = source.page(f"{source.url}/api/models/{self._asked}")
        except Withheld:  # the Hub answers 401 for a name that it does not know
            return known if self._shelf.cache.is_kept(self.key) else {}
        with parsing():
            info = json.loads(page.content)
            name, head = (
                info.get("id") or self._asked,
                _commit(info["sha"], info.get("lastModified")),
            )
            if not is_model_name(name):
                raise ValueError(name)
        earlier = known["commits"] if known.get("id") == name else []
        head = next((each for each in earlier if each["id"] == head["id"]), head)
        return {
            "id": name,
            "facts": {fact: info[fact] for fact in _KEPT_FACTS if isinstance(info.get(fact), str)},
            "commits": [head, *(each for each in earlier if each is not head)],
        }

    @property
    def history_key(self) -> str:
        return listing_key("history", self.name, self._listing["commits"][0]["id"])

    def _history(self) -> list[Listing]:
        """The main branch, newest first. Not every lab's mirror gives it."""
        cache, source = self._shelf.cache, self._shelf.source
        with cache.lock(self.history_key):
            history: list[Listing] | None = cache.read_listing(self.history_key)
            if history is None:
                history = []
                with suppress(Withheld), parsing():
                    items = source.items(f"{source.url}/api/models/{self.name}/commits/main")
                    history = [_commit(each["id"], each.get("date")) for each in items]
                    cache.write_listing(self.history_key, history)
            return history

    def _tree_key(self, commit: Listing) -> str:
        return listing_key("tree", self.name, commit["id"])

    def _snapshot_at(self, commit: Listing) -> Snapshot:
        cache, url, key = self._shelf.cache, self._shelf.source.url, self._tree_key(commit)
        tree = cache.read_listing(key)
        if tree is None and not self._shelf.is_cut_off:
            with cache.lock(key):
                if (tree := cache.read_listing(key)) is None:
                    cache.write_listing(key, tree := self._read_tree(commit["id"]))
        files = {
            path: Blob(f"{url}/{self.name}/resolve/{commit['id']}/{quote(path)}", **facts)
            for path, facts in (tree or {}).items()
        }
        return Snapshot(commit["id"], commit["published_at"] or commit["seen_at"], files, key)

    def _read_tree(self, commit: str) -> Listing:
        source, tree = self._shelf.source, {}
        with parsing():
            url = f"{source.url}/api/models/{self.name}/tree/{commit}?recursive=true"
            for each in source.items(url):
                if each["type"] == "file":
                    sha256, git_id = (each.get("lfs") or {}).get("oid", ""), each["oid"]
                    if not (_HASH.fullmatch(sha256 or git_id) and _HASH.fullmatch(git_id)):
                        raise SourceFailure("hides this model's hashes, so it needs a token")
                    tree[each["path"]] = {
                        "size": int(each["size"]),
                        "sha256": sha256,
                        "git_id": git_id,
                    }
        return tree


def _commit(sha: str, date: object) -> Listing:
    if not _HASH.fullmatch(sha):
        raise ValueError(sha)
    return {"id": sha, "published_at": parse_time(date), "seen_at": time.time()}


def list_folder(snapshot: Snapshot, folder: str, *, recursive: bool) -> list[dict[str, Any]]:
    """In the form of the Hub's `tree`."""
    prefix, entries = f"{folder}/" if folder else "", {}
    for path, blob in snapshot.files.items():
        if not path.startswith(prefix):
            continue
        *parents, _ = path.removeprefix(prefix).split("/")
        for depth in range(len(parents) if recursive else min(len(parents), 1)):
            parent = prefix + "/".join(parents[: depth + 1])
            entries[parent] = {"type": "directory", "oid": "", "size": 0, "path": parent}
        if recursive or not parents:
            entries[path] = {"type": "file", "oid": blob.git_id, "size": blob.size, "path": path}
            if blob.sha256:
                entries[path]["lfs"] = {"oid": blob.sha256, "size": blob.size, "pointerSize": 0}
    if folder and not entries:
        raise Missing(snapshot.commit)
    return list(entries.values())
