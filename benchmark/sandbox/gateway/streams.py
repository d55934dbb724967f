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
        self.earlier_items: list[Json] = []  # the reply's items, as the stream first gave them

    def add(self, event: Json) -> None:
        if event.get("type") == "error" or event.get("error"):
            self.reply["error"] = event.get("error") or event
        # An event of a shape that we do not know still reaches the agent.
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            self._add(event)

    @abstractmethod
    def _add(self, event: Json) -> None: ...


class ChatAccumulator(Accumulator):
    """For chats and for text completions."""

    _KEPT = ("id", "created", "model", "service_tier", "usage", "citations", "search_results")
    _GROWING = ("content", "refusal", "arguments", "input", "reasoning", "reasoning_content")

    def _add(self, event: Json) -> None:
        choices = event.get("choices") or []
        self.reply |= {name: event[name] for name in self._KEPT if event.get(name)}
        if event.get("usage"):  # some servers send a running count with each piece
            self.counted = all(choice.get("finish_reason") for choice in choices)
        for choice in choices:
            whole = _indexed(self.reply.setdefault("choices", []), choice)
            whole["finish_reason"] = choice.get("finish_reason") or whole.get("finish_reason")
            if "delta" in choice:
                self._merge(whole.setdefault("message", {}), choice["delta"])
            else:
                whole["text"] = whole.get("text", "") + choice["text"]

    def _merge(self, whole: Json, delta: Json) -> None:
        for name, value in delta.items():
            if isinstance(value, dict):
                self._merge(whole.setdefault(name, {}), value)
            elif name == "tool_calls":
                for piece in value or []:
                    self._merge(_tool_call(whole.setdefault(name, []), piece), piece)
            elif isinstance(value, list):
                whole.setdefault(name, []).extend(value)
            elif name in self._GROWING and value is not None:
                whole[name] = whole.get(name, "") + value
            elif value is not None and (value or name not in whole):
                whole[name] = value


def _indexed(wholes: list[Json], piece: Json) -> Json:
    index = piece.get("index", 0)
    for whole in wholes:
        if whole["index"] == index:
            return whole
    wholes.append({"index": index})
    return wholes[-1]


def _tool_call(calls: list[Json], piece: Json) -> Json:
    """The call that a piece belongs to. Gemini's have no index, or all 0, and at times no id."""
    index = piece.get("index")
    last = next((call for call in reversed(calls) if index in (None, call.get("index"))), None)
    if last is not None:
        if piece.get("id") and last.get("id"):
            is_new = piece["id"] != last["id"]
        else:
            is_new = index is None and bool((piece.get("function") or {}).get("name"))
        if not is_new:
            return last
    calls.append({})
    return calls[-1]


class ResponseAccumulator(Accumulator):
    def _add(self, event: Json) -> None:
        kind = event["type"]
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            self.counted = self.ended = True
            output = event["response"].get("output") or self.reply.get("output", [])
            self.reply = event["response"] | {"output": output}
        elif kind == "response.created":
            self.reply = event["response"] | {"output": []}
        elif kind == "response.output_item.added":
            self.reply["output"].append(dict(event["item"]))
        elif kind == "response.output_item.done":
            self.earlier_items.append(event["item"])
            self.reply["output"][event["output_index"]] = dict(event["item"])
        elif kind == "response.output_text.annotation.added":
            item = self.reply["output"][event["output_index"]]
            item.setdefault("annotations", []).append(event["annotation"])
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
                    if name == "citation":
                        block["citations"] = [*(block.get("citations") or []), value]
                    elif name != "type" and isinstance(value, str):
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


class ContentAccumulator(Accumulator):
    """For Gemini, each of whose events is a whole reply with only the new parts."""

    def _add(self, event: Json) -> None:
        self.reply |= {name: value for name, value in event.items() if name != "candidates"}
        for candidate in event.get("candidates") or []:
            whole = _indexed(self.reply.setdefault("candidates", []), candidate)
            whole |= {name: value for name, value in candidate.items() if name != "content"}
            parts = whole.setdefault("content", {"role": "model", "parts": []})["parts"]
            for part in (candidate.get("content") or {}).get("parts") or []:
                if parts and _continues(parts[-1], part):
                    parts[-1] |= part | {"text": parts[-1]["text"] + part["text"]}
                else:
                    parts.append(dict(part))
        candidates = self.reply.get("candidates", [])  # there are none if the prompt was blocked
        self.counted = all(candidate.get("finishReason") for candidate in candidates)


def _continues(last: Json, part: Json) -> bool:
    return "text" in last and "text" in part and last.get("thought") == part.get("thought")
