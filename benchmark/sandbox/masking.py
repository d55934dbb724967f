"""Hiding secrets that an agent prints by accident. One that encodes them first is not stopped."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO

MASK = "[secret]"
MIN_SECRET_CHARACTERS = 6  # masking shorter ones would hide numbers and words all over a log
BLOCK_BYTES = 1024**2


def mask_secrets(log: str, secrets: Iterable[str]) -> str:
    """Each line of a secret is masked by itself, so a log can be masked line by line."""
    hidden = _spellings(secrets)
    return re.sub("|".join(map(re.escape, hidden)), MASK, log) if hidden else log


def masked_blocks(file: IO[bytes], secrets: Iterable[str]) -> Iterator[bytes]:
    """A file of any size, masked as it is read."""
    hidden = [spelling.encode() for spelling in _spellings(secrets)]
    blocks = iter(lambda: file.read(BLOCK_BYTES), b"")
    if not hidden:
        yield from blocks
        return
    pattern, longest = re.compile(b"|".join(map(re.escape, hidden))), max(map(len, hidden))
    held = b""
    for block in blocks:
        held += block
        cut = max(len(held) - longest, 0)  # a secret that begins later may not be whole yet
        for found in pattern.finditer(held):
            if found.start() < cut < found.end():
                cut = found.end()
        if cut and len(block) == BLOCK_BYTES:
            yield pattern.sub(MASK.encode(), held[:cut])
            held = held[cut:]
    yield pattern.sub(MASK.encode(), held)


def _spellings(secrets: Iterable[str]) -> list[str]:
    """As they are, and as JSON writes them. Longest first: one may begin with another."""
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    lines = {line for line in lines if len(line) >= MIN_SECRET_CHARACTERS}
    quoted = {json.dumps(line, ensure_ascii=only)[1:-1] for line in lines for only in (True, False)}
    return sorted(lines | quoted, key=len, reverse=True)
