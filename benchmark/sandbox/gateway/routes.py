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
_SEARCHING = re.compile(r"(?<![a-z])search|deep-?research|sonar|compound|:online", re.IGNORECASE)


def is_pattern(route: Route) -> bool:
    return "*" in route.model


def routes_for(name: str, routes: Mapping[str, Route], *, may_search: bool) -> Iterator[Route]:
    """The route that is listed under this name, and then those whose patterns match it."""
    listed = routes.get(name)
    # A server without a key is the operator's own, whatever its models are called.
    is_barred = listed and listed.key and _SEARCHING.search(listed.model) and not may_search
    if listed and not (is_pattern(listed) or is_barred):
        yield listed
    if len(name) > MAX_NAME_CHARACTERS or not _NAME.fullmatch(name) or _FINE_TUNED.search(name):
        return
    if _SEARCHING.search(name) and not may_search:
        return
    for route in routes.values():
        if is_pattern(route) and fnmatchcase(name, route.model):
            yield replace(route, model=name)


def alias_routes(
    aliases: Mapping[str, str], routes: Mapping[str, Route], *, may_search: bool
) -> dict[str, Route]:
    """An alias that leads nowhere is left out."""
    found = {
        alias: next(routes_for(name, routes, may_search=may_search), None)
        for alias, name in aliases.items()
    }
    return {alias: route for alias, route in found.items() if route}
