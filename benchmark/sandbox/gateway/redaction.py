"""Keeping a provider's key out of what the agent and the transcript get.

We never search for arbitrary pieces of the key. An agent can make a provider quote it, and would
learn the key letter by letter from which of its guesses were hidden.
"""

import json
import re
from typing import Any

HIDDEN = "[hidden]"
# A shorter key is a placeholder such as `EMPTY`, and hiding that word would spoil replies.
SHORTEST_SECRET = 12
PREFIX_LENGTH = 4

_WORD = re.compile(r"[\w*.…•+/=-]+")
_MASK = re.compile(r"\*\*\*|•••|(\.\.\.|…)\w|\w{4}(\.\.\.|…)")


def without_key(content: bytes, key: str) -> bytes:
    if len(key) >= SHORTEST_SECRET:
        escaped = json.dumps(key)[1:-1]
        for form in {key, escaped, escaped.replace("/", r"\/")}:
            content = content.replace(form.encode(errors="replace"), HIDDEN.encode())
    return content


def scrubbed(error: Any, key: str) -> Any:
    """An error without the key, whether whole, cut short or masked as in `sk-ab***yz`."""
    if isinstance(error, dict):
        return {name: scrubbed(value, key) for name, value in error.items()}
    if isinstance(error, list):
        return [scrubbed(value, key) for value in error]
    if not (key and isinstance(error, str)):
        return error

    def hide(match: re.Match[str]) -> str:
        word = match[0]
        if len(key) < SHORTEST_SECRET:
            return HIDDEN if word.strip(".") == key else word
        return HIDDEN if key[:PREFIX_LENGTH] in word or _MASK.search(word) else word

    return _WORD.sub(hide, error.replace(key, HIDDEN) if len(key) >= SHORTEST_SECRET else error)
