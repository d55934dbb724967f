"""Input that a database cannot hold."""

import re
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.datastructures import MultiValueDict

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
ADVICE = "Null characters and lone surrogates are not allowed."
MAX_DEPTH = 32


def require_storable(fields: Mapping[str, Any]) -> None:
    """Looks at every name and value inside the fields."""
    for name, value in fields.lists() if isinstance(fields, MultiValueDict) else fields.items():
        if UNSTORABLE.search(name):
            raise ValidationError(ADVICE)
        if problem := _problem_with(value, depth=1):
            raise ValidationError({name: problem})


def _problem_with(value: Any, *, depth: int) -> str | None:
    if isinstance(value, str):
        return ADVICE if UNSTORABLE.search(value) else None
    if not isinstance(value, dict | list):
        return None
    if depth > MAX_DEPTH:
        return f"This is nested more than {MAX_DEPTH} deep."
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    return next(filter(None, (_problem_with(part, depth=depth + 1) for part in parts)), None)
