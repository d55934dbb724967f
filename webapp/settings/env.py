"""Reading MEDALBOARD_ variables. An empty one counts as unset; a ValueError stops the start."""

import os
from collections.abc import Sequence
from difflib import get_close_matches
from importlib.util import find_spec
from urllib.parse import SplitResult, urlsplit

PREFIX = "MEDALBOARD_"
YES, NO = ("1", "on", "ok", "true", "y", "yes"), ("0", "off", "false", "n", "no")

known = {"HOME", "SECRET_SEED", "TOKEN", "URL"}  # commands read these; the rest add themselves


def text(name: str, default: str = "") -> str:
    known.add(name)
    return os.environ.get(PREFIX + name) or default


def number(name: str, default: int, *, least: int = 0) -> int:
    try:
        value = int(text(name, str(default)))
    except ValueError:
        raise _bad_value(name, "a whole number") from None
    if value < least:
        raise _bad_value(name, f"{least:,} or more")
    return value


def flag(name: str, default: bool = False) -> bool:
    word = text(name, str(default)).strip().lower()
    if word not in YES + NO:
        raise _bad_value(name, "on or off")
    return word in YES


def choice(name: str, default: str, among: Sequence[str]) -> str:
    word = text(name, default).strip().lower()
    if word not in among:
        raise _bad_value(name, f"{', '.join(among[:-1])} or {among[-1]}")
    return word


def items(name: str) -> list[str]:
    return [item for part in text(name).split(",") if (item := part.strip())]


def unknown() -> dict[str, str]:
    """Return the variables that are set but never read, each with the likeliest one meant."""
    names = {name.removeprefix(PREFIX) for name in os.environ if name.startswith(PREFIX)}
    return {
        PREFIX + name: "".join(PREFIX + close for close in get_close_matches(name, known, n=1))
        for name in sorted(names - known)
        if not name.startswith("TEST_")
    }


def _bad_value(name: str, wanted: str) -> ValueError:
    """Build an error that repeats the value. Never use it where a password may be."""
    return ValueError(f"{PREFIX}{name} must be {wanted}, not {text(name)[:40]!r}")


def require_extra(variable: str, module: str) -> None:
    if find_spec(module) is None:
        raise ValueError(
            f"{PREFIX}{variable} needs the package {module}: "
            "run `pip install '.[cluster]'` in Medalboard's folder"
        )


def split_url(url: str) -> SplitResult | None:
    """Return None for a malformed URL, as when a bare / ? or # cuts a password short."""
    try:
        parts = urlsplit(url)
        return parts if parts.port != 0 and not parts.fragment and url == url.strip() else None
    except ValueError:
        return None
