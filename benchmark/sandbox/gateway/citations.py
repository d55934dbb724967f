"""Whether a reply shows that the provider searched the web, which an account can turn on."""

import re
from collections.abc import Iterator
from typing import Any

from benchmark.sandbox.gateway.streams import Json

# Every sign below has one of these words, so a stream's other events need no closer look.
_MENTIONS_WEB = re.compile(rb"citation|search|grounding|urlContext|web_fetch|executed_tools")
_FROM_OPENROUTER = re.compile(rb'^: OPENROUTER|"id": ?"gen-', re.MULTILINE)
_WEB_TYPE = re.compile(
    r"url_citation|(openrouter:)?web_(search|fetch)(_call|_tool_result|_result_location)?"
)
# The parts that a provider fills in. The model's text and its tools' arguments are not among them.
_PARTS = ("choices", "message", "output", "content", "annotations", "citations", "candidates")
_FINDINGS = {
    "": ("search_results", "executed_tools"),
    "groundingMetadata": ("groundingChunks", "webSearchQueries"),
    "urlContextMetadata": ("urlMetadata",),
}


class StreamWatch:
    """Says whether a stream has cited the web, and whether to hold it back in case it will.

    OpenRouter searches unasked if the account says so, and cites its sources only after the text.
    Behind a lab's proxy, it is known by its first event.
    """

    def __init__(self, base_url: str, *, is_suspect: bool) -> None:
        self.holds = is_suspect or "openrouter.ai" in base_url
        self.cited_web = False
        self._has_begun = False

    def see(self, events: bytes, reply: Json) -> None:
        if not self._has_begun and _FROM_OPENROUTER.search(events):
            self.holds = True
        self._has_begun = True
        needs_look = _used_own_key(reply) or _MENTIONS_WEB.search(events)
        if not self.cited_web and needs_look and cites_web(reply):
            self.holds = self.cited_web = True


def cites_web(reply: Json) -> bool:
    has_citations = bool(reply.get("citations")) or any(map(_is_from_web, _parts(reply)))
    return has_citations or _used_own_key(reply)


def _used_own_key(reply: Json) -> bool:
    """With a key that the account gave OpenRouter, the owner's own server can have answered."""
    usage = reply.get("usage")
    return isinstance(usage, dict) and bool(usage.get("is_byok"))


def _parts(value: Any, depth: int = 0) -> Iterator[Json]:
    for part in value if isinstance(value, list) else [value]:
        if isinstance(part, dict) and depth < len(_PARTS):
            yield part
            for name in _PARTS:
                yield from _parts(part.get(name), depth + 1)


def _is_from_web(part: Json) -> bool:
    for holder, names in _FINDINGS.items():
        found = part.get(holder) if holder else part
        if isinstance(found, dict) and any(map(found.get, names)):
            return True
    return bool(_WEB_TYPE.fullmatch(str(part.get("type"))))
