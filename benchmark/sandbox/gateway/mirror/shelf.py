"""What packages and models have in common: a listing that is renewed once for each launch."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from benchmark.sandbox.gateway.http import Refusal
from benchmark.sandbox.gateway.mirror.cache import Blob, Cache
from benchmark.sandbox.gateway.mirror.sources import Source, SourceFailure
from benchmark.sandbox.mirror_rules import Rules

ABSENT_FOR_SECONDS = 60  # a source also denies having things while its credential is wrong

Listing = dict[str, Any]


@dataclass
class Shelf:
    """One request's view of a source, through the cache and under its run's rules."""

    cache: Cache
    source: Source
    rules: Rules
    failure: SourceFailure | None = None  # once it is set, only the cache is offered

    @property
    def is_cut_off(self) -> bool:
        return self.rules.cache_only or self.failure is not None

    def listing(self, key: str, renew: Callable[[Listing], Listing]) -> Listing:
        """One that was read after the launch already has all that this entry may get."""
        if self.is_cut_off:  # nor does it wait for a renewal, whose length another run could set
            return self.cache.read_listing(key) or {}
        with self.cache.lock(key):
            known: Listing = self.cache.read_listing(key) or {}
            is_absent = not (known.get("files") or known.get("commits"))
            since = time.time() - ABSENT_FOR_SECONDS if is_absent else 0
            is_current = known.get("read_at", 0) >= max(self.rules.launched_at, since)
            if is_current and known["source"] == self.source.url:
                return known
            stamp = {"read_at": time.time(), "source": self.source.url}
            try:
                renewed = renew(known) | stamp
            except SourceFailure as failure:
                self.failure = failure
                return known
            self.cache.write_listing(key, renewed)
            return renewed

    def has(self, blob: Blob) -> bool:
        if self.rules.cache_only:
            return self.cache.had(blob, before=self.rules.launched_at)
        return self.failure is None or self.cache.fetched_at(blob) is not None

    def refusal(self, why: str, remedy: str) -> Refusal:
        return Refusal(HTTPStatus.FORBIDDEN, f"{why} {self.rules.ask(remedy)}")

    def not_cached(self, what: str, option: str) -> Refusal:
        return self.failure or self.refusal(
            f"This run gets only what the mirror's cache already held, and {what} is not there.",
            f"to run `medalboard mirror add {option}`",
        )
