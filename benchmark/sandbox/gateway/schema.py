"""Rules that say what a model request may hold. Only what a rule names is passed on."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from benchmark.sandbox.gateway.http import Refusal


@dataclass
class Context:
    issued_ids: Container[object]
    attachments: int = 0
    attachment_characters: int = 0


# Takes a value and its place in the request. Returns what to pass on, or raises Refusal.
Rule = Callable[[Any, str, Context], Any]

LEFT_OUT = object()


def refusal(place: str, reason: str) -> Refusal:
    return Refusal(HTTPStatus.BAD_REQUEST, f"`{place[:200]}` {reason}.")


def anything(value: Any, place: str, context: Context) -> Any:
    return value


def never(value: Any, place: str, context: Context) -> Any:
    if not value:  # clients spell out defaults, such as `background: false`
        return LEFT_OUT
    raise _not_allowed(place)


def _not_allowed(place: str) -> Refusal:
    return refusal(
        place,
        "is not allowed by the gateway: a call may use only the model that it names, "
        "the data that it holds, and tools that the agent runs itself",
    )


def _leave_out(value: Any, place: str, context: Context) -> Any:
    return LEFT_OUT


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


def inline(value: Any, place: str, context: Context) -> Any:
    """Some providers fetch a URL wherever they expect base64."""
    if not isinstance(value, str) or not (value.startswith("data:") or _is_base64(value)):
        raise refusal(place, "must hold the data itself, in base64, and not an address")
    context.attachments += 1
    context.attachment_characters += len(value)
    return value


def _is_base64(value: str) -> bool:
    return not any(mark in value for mark in ":.%")  # enough to rule out an address


def issued(value: Any, place: str, context: Context) -> Any:
    if value not in context.issued_ids:
        raise refusal(place, "must name something that the provider returned in this run")
    return value


def only_if_issued(value: Any, place: str, context: Context) -> Any:
    """For an item that is complete without its id, which clients often make up."""
    return value if value in context.issued_ids else LEFT_OUT


def fields(names: str = "", /, *, others: Rule = _leave_out, **rules: Rule) -> Rule:
    """An object. `names` pass as they are.

    Other fields are dropped by default, as clients send back replies with notes of their own.
    """
    known = dict.fromkeys(names.split(), anything) | rules

    def rule(value: Any, place: str, context: Context) -> Any:
        if not isinstance(value, dict):
            raise refusal(place, "must be an object")
        passed = {}
        for name, given in value.items():
            inner = known.get(name, others)
            if inner is anything or (given is None and name in known and inner is not never):
                passed[name] = given
            elif (kept := inner(given, f"{place}.{name}".lstrip("."), context)) is not LEFT_OUT:
                passed[name] = kept
        return passed

    return rule


def by_type(rules: Mapping[str, Rule], *, default: str = "") -> Rule:
    def rule(value: Any, place: str, context: Context) -> Any:
        if not isinstance(value, dict):
            raise refusal(place, "must be an object")
        kind = value.get("type") or default
        if not isinstance(kind, str) or kind not in rules:
            raise _not_allowed(f"{place}.type = {kind}")
        typed = {"type": kind} if value.get("type") else {}
        return typed | rules[kind](value, place, context)

    return rule


def each(inner: Rule) -> Rule:
    def rule(value: Any, place: str, context: Context) -> Any:
        if not isinstance(value, list):
            raise refusal(place, "must be a list")
        return [inner(item, f"{place}[{n}]", context) for n, item in enumerate(value)]

    return rule


def text_or(inner: Rule) -> Rule:
    def rule(value: Any, place: str, context: Context) -> Any:
        return value if isinstance(value, str) else inner(value, place, context)

    return rule
