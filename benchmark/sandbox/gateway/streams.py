"""Server-sent events, and the reply that each API's events add up to."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

Json = dict[str, Any]

_EVENT_END = re.compile(rb"\r?\n\r?\n")


def split_events(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The events that each block completes, byte for byte."""
    pending = bytearray()
    for block in blocks:
        searched = max(len(pending) - 3, 0)
        pending += block
        ends = [match.end() for match in _EVENT_END.finditer(pending, searched)]
        if ends:
            yield [bytes(pending[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
            del pending[: ends[-1]]
    if pending:
        yield [bytes(pending)]


def event_data(event: bytes) -> bytes:
    lines = event.splitlines()
    return b"\n".join(line[5:].strip() for line in lines if line.startswith(b"data:"))


def parse_object(content: bytes) -> Json | None:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


class Accumulator(ABC):
    """Builds the reply that the call would have had without streaming."""

    def __init__(self) -> None:
        self.reply: Json = {}
        self.counted = False  # the reply's usage is final
        self.ended = False

    def add(self, event: Json) -> None:
        if event.get("type") == "error" or event.get("error"):
            self.reply["error"] = event.get("error") or event
        # An event of a shape that we do not know still reaches the agent.
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            self._add(event)

    @abstractmethod
    def _add(self, event: Json) -> None: ...


class ChatAccumulator(Accumulator):
    _GROWING = ("content", "refusal", "arguments", "input", "reasoning", "reasoning_content")

    def _add(self, event: Json) -> None:
        choices = event.get("choices") or []
        self.reply |= {k: event[k] for k in ("id", "created", "model", "usage") if event.get(k)}
        if event.get("usage"):  # some servers send a running count with each piece
            self.counted = all(choice.get("finish_reason") for choice in choices)
        for choice in choices:
            whole = _indexed(self.reply.setdefault("choices", []), choice)
            whole["finish_reason"] = choice.get("finish_reason") or whole.get("finish_reason")
            self._merge(whole.setdefault("message", {}), choice["delta"])

    def _merge(self, whole: Json, delta: Json) -> None:
        for name, value in delta.items():
            if isinstance(value, dict):
                self._merge(whole.setdefault(name, {}), value)
            elif name == "tool_calls":
                for call in value or []:
                    self._merge(_indexed(whole.setdefault(name, []), call), call)
            elif isinstance(value, list):
                whole.setdefault(name, []).extend(value)
            elif value is not None:
                whole[name] = whole.get(name, "") + value if name in self._GROWING else value


def _indexed(wholes: list[Json], piece: Json) -> Json:
    index = piece.get("index", 0)
    for whole in wholes:
        if whole["index"] == index:
            return whole
    wholes.append({"index": index})
    return wholes[-1]


class ResponseAccumulator(Accumulator):
    def _add(self, event: Json) -> None:
        kind = event["type"]
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            self.counted = self.ended = True
            self.reply = dict(event["response"])
        elif kind == "response.created":
            self.reply = event["response"] | {"output": []}
        elif kind == "response.output_item.added":
            self.reply["output"].append(dict(event["item"]))
        elif kind == "response.output_item.done":
            self.reply["output"][event["output_index"]] = dict(event["item"])
        elif kind.endswith(".delta"):  # kept only if the stream is cut before the item is done
            item = self.reply["output"][event["output_index"]]
            item["partial"] = item.get("partial", "") + event["delta"]


class MessageAccumulator(Accumulator):
    def _add(self, event: Json) -> None:
        match event["type"]:
            case "message_start":
                self.reply = event["message"] | {"content": []}
            case "content_block_start":
                self.reply["content"].append(event["content_block"])
            case "content_block_delta":
                block = self.reply["content"][event["index"]]
                for name, value in event["delta"].items():
                    if name != "type" and isinstance(value, str):
                        block[name] = (block.get(name) or "") + value
            case "content_block_stop":
                block = self.reply["content"][event["index"]]
                block["input"] = json.loads(block["partial_json"] or "{}")
                del block["partial_json"]
            case "message_delta":
                totals = {name: n for name, n in event["usage"].items() if n}
                self.reply["usage"] = (self.reply.get("usage") or {}) | totals
                self.counted = True
                self.reply |= event["delta"]
            case "message_stop":
                self.ended = True
