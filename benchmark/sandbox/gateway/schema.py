"""Rules that say what a model request may hold.

A field that a rule names is passed on, and one that is known to be a way out is refused. Any other
could be either, so it is left out, with a record, and the call goes ahead.
"""

import hashlib
import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from benchmark.sandbox.gateway.http import Refusal

MAX_RECORDED_FIELDS = 50
MAX_PLACE_CHARACTERS = 200
OTHER_FIELDS = "(others)"
_POSITION = re.compile(r"\[\d+\]")
# Switching one of these off can switch something on, as with `disable_search: false`.
_INVERTED = re.compile(r"search|web|internet|online|offline", re.IGNORECASE)


@dataclass
class Context:
    issued_ids: Container[object]
    allowed_fields: Container[str] = ()
    may_search: bool = False
    is_priced_tier: Callable[[str], bool] = lambda tier: False
    attachments: int = 0
    attachment_characters: int = 0
    service_tier: str = ""
    left_out: list[str] = field(default_factory=list)

    def allows(self, place: str) -> bool:
        return bool(self.allowed_fields) and _path(place) in self.allowed_fields


# Takes a value and its place in the request. Returns what to pass on, or raises Refusal.
Rule = Callable[[Any, str, Context], Any]

LEFT_OUT = object()


def _path(place: str) -> str:
    """A place as an operator would allow it, which is without positions in lists."""
    return _POSITION.sub("", place[:MAX_PLACE_CHARACTERS])


def refusal(place: str, reason: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, f"`{place[:MAX_PLACE_CHARACTERS]}` {reason}.")


class NotAllowed(Refusal):
    def __init__(self, place: str) -> None:
        super().__init__(
            HTTPStatus.BAD_REQUEST,
            f"`{_path(place)}` is not allowed by the gateway: a call may use only the model that "
            "it names, the data that it holds, and tools that the agent runs itself.",
        )
        self.place = place


def anything(value: Any, place: str, context: Context) -> Any:
    return value


def leave_out(value: Any, place: str, context: Context) -> Any:
    path = _path(place) if len(context.left_out) < MAX_RECORDED_FIELDS else OTHER_FIELDS
    if path not in context.left_out:
        context.left_out.append(path)
    return LEFT_OUT


def _is_off(value: Any) -> bool:
    """An empty object is on: that is how a tool is asked for with its default settings."""
    return not value and not isinstance(value, dict)


def unknown(value: Any, place: str, context: Context) -> Any:
    if value is None or (_is_off(value) and not _INVERTED.search(place)):
        return value
    return leave_out(value, place, context)


def never(value: Any, place: str, context: Context) -> Any:
    if value is None:
        return value
    if _is_off(value):  # clients spell out defaults, such as `background: false`
        return unknown(value, place, context)
    raise NotAllowed(place)


def searching(inner: Rule = anything, otherwise: Rule = never) -> Rule:
    """For the provider's own search, which only an open track has."""

    def rule(value: Any, place: str, context: Context) -> Any:
        return (inner if context.may_search else otherwise)(value, place, context)

    return rule


def flag(value: Any, place: str, context: Context) -> Any:
    if not isinstance(value, bool):
        raise refusal(place, "must be true or false")
    return value


def one_of(*choices: str) -> Rule:
    def rule(value: Any, place: str, context: Context) -> Any:
        if value not in choices:
            raise refusal(place, f"must be one of: {', '.join(choices)}")
        return value

    return rule


def service_tier(*usual: str) -> Rule:
    """Any other tier costs more, and so would slip past a budget unless we know its price."""

    def rule(value: Any, place: str, context: Context) -> Any:
        tier = value.lower() if isinstance(value, str) else ""
        if tier not in usual and not context.is_priced_tier(tier):
            raise refusal(place, f"has no known price for this model. Use: {', '.join(usual)}")
        if tier not in usual or tier == "flex":
            context.service_tier = tier
        return value

    return rule


def inline(value: Any, place: str, context: Context) -> Any:
    """Some providers fetch a URL wherever they expect base64."""
    if not isinstance(value, str) or not (value.startswith("data:") or _is_base64(value)):
        raise refusal(place, "must hold the data itself, in base64, and not an address")
    context.attachments += 1
    context.attachment_characters += len(value)
    return value


def _is_base64(value: str) -> bool:
    return not any(mark in value for mark in ":.%")  # enough to rule out an address


def digest(encrypted: str) -> str:
    """What stands for a provider's encrypted content among the issued ids."""
    return f"sha256:{hashlib.sha256(encrypted.encode(errors='replace')).hexdigest()}"


def issued(value: Any, place: str, context: Context) -> Any:
    if value not in context.issued_ids:
        raise refusal(place, "must name something that the provider returned in this run")
    return value


def only_if_issued(value: Any, place: str, context: Context) -> Any:
    """For an item that is complete without its id, which clients often make up."""
    return value if value in context.issued_ids else leave_out(value, place, context)


def fields(names: str = "", /, *, refused: str = "", others: Rule = unknown, **rules: Rule) -> Rule:
    """An object. `names` pass as they are."""
    known = dict.fromkeys(names.split(), anything) | dict.fromkeys(refused.split(), never) | rules

    def rule(value: Any, place: str, context: Context) -> Any:
        if not isinstance(value, dict):
            raise refusal(place, "must be an object")
        passed = {}
        for name, given in value.items():
            inner = known.get(name, others)
            if inner is anything or given is None:
                passed[name] = given
                continue
            inside = f"{place}.{name}" if place else name
            kept = given if context.allows(inside) else inner(given, inside, context)
            if kept is not LEFT_OUT:
                passed[name] = kept
        return passed

    return rule


def by_type(
    rules: Mapping[str, Rule], *, default: str = "", searches: str = "", versioned: bool = False
) -> Rule:
    """An object whose `type` chooses its rule.

    Types that match the pattern `searches` pass on an open track. With `versioned`, a type's
    closing date is ignored.
    """

    def rule(value: Any, place: str, context: Context) -> Any:
        if not isinstance(value, dict):
            raise refusal(place, "must be an object")
        kind = value.get("type") or default
        if not isinstance(kind, str):
            raise refusal(f"{place}.type", "must be text")
        if context.allows(f"{place}.type={kind}"):
            return value
        if context.may_search and searches and re.fullmatch(searches, kind):
            return value
        inner = rules.get(re.sub(r"_\d{8}$", "", kind) if versioned else kind)
        if inner is None:
            raise NotAllowed(f"{place}.type={kind}")
        passed = inner({k: v for k, v in value.items() if k != "type"}, place, context)
        return {"type": value["type"]} | passed if "type" in value else passed

    return rule


def each(inner: Rule) -> Rule:
    def rule(value: Any, place: str, context: Context) -> Any:
        if not isinstance(value, list):
            raise refusal(place, "must be a list")
        items = (inner(item, f"{place}[{n}]", context) for n, item in enumerate(value))
        return [item for item in items if item is not LEFT_OUT]

    return rule


def offered(tool: Rule) -> Rule:
    """A list of tools. Clients offer hosted ones by default, and do as well without them.

    A call with no other tool is made for the sake of that one, and is refused, or else the model
    would make up what it was meant to look up.
    """

    def rule(value: Any, place: str, context: Context) -> Any:
        refusals = []

        def keep(item: Any, place: str, context: Context) -> Any:
            try:
                return tool(item, place, context)
            except NotAllowed as refused:
                refusals.append(refused)
                return leave_out(item, refused.place, context)

        kept = each(keep)(value, place, context)
        if refusals and not kept:
            raise refusals[0]
        return kept

    return rule


def text_or(inner: Rule) -> Rule:
    def rule(value: Any, place: str, context: Context) -> Any:
        return value if isinstance(value, str) else inner(value, place, context)

    return rule
