"""A call's tokens, as the provider counts them."""

import math
from dataclasses import dataclass
from typing import Any

from benchmark.sandbox.gateway.streams import Json

# Prose has about four. An estimate errs high, so that cutting a stream does not pay.
CHARACTERS_PER_TOKEN = 3
XAI_TICKS_PER_DOLLAR = 10**10


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # cached ones included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    estimated: bool = False
    cache_write_1h: int = 0  # of `cache_write`
    output_image: int = 0  # of `output`
    searches: int = 0
    service_tier: str = ""
    reported_usd: float | None = None


def estimate(characters: int) -> int:
    return math.ceil(characters / CHARACTERS_PER_TOKEN)


def from_openai(reply: Json) -> Tokens | None:
    """Chat completions and embeddings say prompt and completion; responses, input and output."""
    usage = reply.get("usage")
    name = "prompt_tokens" if count(usage, "prompt_tokens") else "input_tokens"
    read = count(usage, name)
    if not read:  # every call has input, so this server does not count
        return None
    written = max(
        count(usage, "completion_tokens"),
        count(usage, "output_tokens"),
        count(usage, "total_tokens") - read,  # some servers count reasoning only in the total
    )
    return Tokens(
        read,
        written,
        cache_read=count(usage, f"{name}_details", "cached_tokens"),
        cache_write=count(usage, f"{name}_details", "cache_write_tokens"),
        searches=sum(_get(item, "type") == "web_search_call" for item in _list(reply, "output")),
        service_tier=_tier(reply, "service_tier"),
        reported_usd=_reported_cost(usage),
    )


def from_anthropic(reply: Json) -> Tokens | None:
    """Here `input_tokens` leaves out cached tokens, and the totals leave out compaction."""
    usage = reply.get("usage")

    def total(*path: str) -> int:
        steps = _list(usage, "iterations")
        return max(count(usage, *path), sum(count(step, *path) for step in steps))

    cache_read, cache_write = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    read = total("input_tokens") + cache_read + cache_write
    if not read:
        return None
    return Tokens(
        read,
        total("output_tokens"),
        cache_read,
        cache_write,
        cache_write_1h=total("cache_creation", "ephemeral_1h_input_tokens"),
        searches=count(usage, "server_tool_use", "web_search_requests"),
        service_tier=_tier(usage, "speed"),
        reported_usd=_reported_cost(usage),
    )


def from_gemini(reply: Json) -> Tokens | None:
    """Here the count of the candidates leaves out thinking, which is paid for as output."""
    usage = reply.get("usageMetadata")
    read = count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount")
    for each in _list(reply, "predictions"):
        read += count(each, "embeddings", "statistics", "token_count")
    if not read:
        return None
    written = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
    kinds = _list(usage, "candidatesTokensDetails")
    candidates = _list(reply, "candidates")
    return Tokens(
        read,
        max(written, count(usage, "totalTokenCount") - read),
        cache_read=count(usage, "cachedContentTokenCount"),
        output_image=sum(count(k, "tokenCount") for k in kinds if _get(k, "modality") == "IMAGE"),
        searches=sum(len(_list(c, "groundingMetadata", "webSearchQueries")) for c in candidates),
        service_tier=_tier(usage, "serviceTier"),
    )


def _reported_cost(usage: Any) -> float | None:
    """OpenRouter's or xAI's. With a key of the owner's own behind it, OpenRouter's is a fee."""
    if (ticks := _number(usage, "cost_in_usd_ticks")) is not None:
        return ticks / XAI_TICKS_PER_DOLLAR
    cost = _number(usage, "cost")
    if cost is None or not _get(usage, "is_byok"):
        return cost
    upstream = _number(usage, "cost_details", "upstream_inference_cost")
    return None if upstream is None else cost + upstream


def count(fields: Any, *path: str) -> int:
    """0 for whatever is missing or is no count."""
    return int(_number(fields, *path) or 0)


def _number(fields: Any, *path: str) -> float | None:
    value = _get(fields, *path)
    return value if isinstance(value, int | float) and 0 <= value < 10**15 else None


def _tier(fields: Any, name: str) -> str:
    value = _get(fields, name)
    return value.lower()[:30] if isinstance(value, str) else ""


def _list(fields: Any, *path: str) -> list[Any]:
    value = _get(fields, *path)
    return value if isinstance(value, list) else []


def _get(fields: Any, *path: str) -> Any:
    for name in path:
        fields = fields.get(name) if isinstance(fields, dict) else None
    return fields
