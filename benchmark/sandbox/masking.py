"""Hiding secrets that an agent prints by accident. One that encodes them first is not stopped."""

import re
from collections.abc import Iterable

MASK = "[secret]"
MIN_SECRET_CHARACTERS = 6  # masking shorter ones would hide numbers and words all over a log


def mask_secrets(log: str, secrets: Iterable[str]) -> str:
    """Each line of a secret is masked by itself, so a log can be masked line by line."""
    lines = {line.strip() for secret in secrets for line in secret.splitlines()}
    hidden = [line for line in lines if len(line) >= MIN_SECRET_CHARACTERS]
    if not hidden:
        return log
    hidden.sort(key=len, reverse=True)  # one secret may begin with another
    return re.sub("|".join(map(re.escape, hidden)), MASK, log)
