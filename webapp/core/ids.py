"""Rows' ids, as inputs."""

MAX_ID = 2**63 - 1  # the largest that a database can hold, or be asked for


def is_id(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < len(str(MAX_ID))
