"""A call's tokens, as the provider counts them, and their cost."""

import math
from dataclasses import dataclass
from typing import Any

from benchmark.sandbox.access import Price

# Prose has about four. An estimate errs high, so that cutting a stream does not pay.
CHARACTERS_PER_TOKEN = 3


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # cached ones included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    estimated: bool = False

    def cost(self, price: Price | None) -> float | None:
        if price is None:
            return None
        read = price.input if price.cache_read is None else price.cache_read
        write = price.input if price.cache_write is None else price.cache_write
        fresh = max(self.input - self.cache_read - self.cache_write, 0)
        cached = self.cache_read * read + self.cache_write * write
        return (fresh * price.input + cached + self.output * price.output) / 1e6


def estimate(characters: int) -> int:
    return math.ceil(characters / CHARACTERS_PER_TOKEN)


def from_openai(usage: Any) -> Tokens | None:
    """Chat completions and embeddings say prompt and completion; responses, input and output."""
    name = "prompt_tokens" if count(usage, "prompt_tokens") else "input_tokens"
    read = count(usage, name)
    if not read:  # every call has input, so this server does not count
        return None
    details = usage.get(f"{name}_details")
    written = max(
        count(usage, "completion_tokens"),
        count(usage, "output_tokens"),
        count(usage, "total_tokens") - read,  # some servers count reasoning only in the total
    )
    return Tokens(
        read, written, count(details, "cached_tokens"), count(details, "cache_write_tokens")
    )


def from_anthropic(usage: Any) -> Tokens | None:
    """Here `input_tokens` leaves out cached tokens, and the totals leave out compaction."""
    iterations = usage.get("iterations") if isinstance(usage, dict) else None

    def total(name: str) -> int:
        steps = iterations if isinstance(iterations, list) else []
        return max(count(usage, name), sum(count(step, name) for step in steps))

    cache_read, cache_write = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    read = total("input_tokens") + cache_read + cache_write
    return Tokens(read, total("output_tokens"), cache_read, cache_write) if read else None


def count(fields: Any, name: str) -> int:
    """0 for whatever is missing or is no count."""
    value = fields.get(name) if isinstance(fields, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 10**12 else 0
