"""Which route a model's name leads to."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from benchmark.sandbox.access import Route

MAX_NAME_CHARACTERS = 200
# A plain name, with Vertex AI's date or a variant such as :free. It goes into a URL.
_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@\d{8})?(:[\w.-]+)?", re.ASCII)
# An owner could have trained these on the labels.
_FINE_TUNED = re.compile(r"(^|[./])ft[:-]|^tunedModels/", re.IGNORECASE)
_SEARCHING = re.compile(r"search|sonar|compound|:online", re.IGNORECASE)


def is_pattern(name: str) -> bool:
    return "*" in name


def routes_for(name: str, routes: Mapping[str, Route], *, may_search: bool) -> Iterator[Route]:
    """The route that is listed under this name, and then those whose patterns match it."""
    if name in routes and not is_pattern(name):
        yield routes[name]
    if len(name) > MAX_NAME_CHARACTERS or not _NAME.fullmatch(name) or _FINE_TUNED.search(name):
        return
    if _SEARCHING.search(name) and not may_search:
        return
    for pattern, route in routes.items():
        if is_pattern(pattern) and fnmatchcase(name, pattern):
            yield replace(route, model=name)
