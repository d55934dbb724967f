"""The setup as one YAML file: writing it, and applying it whole or not at all."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import yaml
from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction

from benchmark.upstream.bounded_yaml import load_as_text
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import decode_text
from graders.report import did_you_mean
from graders.units import MIB
from webapp.entries.models import Track
from webapp.entries.tracks import get_default_track, is_built_in
from webapp.mirror.models import MirrorRules
from webapp.operations.configuration import changes
from webapp.operations.configuration.changes import Change
from webapp.operations.configuration.kinds import (
    HOSTS,
    KINDS,
    MIRROR,
    MODELS,
    PROVIDERS,
    TRACKS,
    Kind,
    Values,
)
from webapp.providers.models import AllowedHost, ProviderKey

MAX_FILE_BYTES = MIB
DEFAULT_TRACK = "default_track"
REMOVE = "remove"
NAMED_KINDS = (TRACKS, PROVIDERS, MODELS)
HEADER = "# Apply it with `medalboard config apply FILE`. It holds no keys.\n"


@dataclass
class Outcome:
    changes: list[Change] = field(default_factory=list)
    mistakes: list[str] = field(default_factory=list)
    unmentioned: list[str] = field(default_factory=list)  # on the site, but not in its section

    def add(self, change: Change | None) -> None:
        if change:
            self.changes.append(change)

    @contextmanager
    def at(self, path: str) -> Iterator[None]:
        """Note the block's mistakes and carry on, so that one try shows them all."""
        try:
            yield
        except ValidationError as error:
            for name, errors in error.update_error_dict({}).items():
                where = path if name == NON_FIELD_ERRORS else f"{path}.{name}".lstrip(".")
                self.mistakes += [
                    f"{where or 'The file'}: {each}" for each in ValidationError(errors).messages
                ]


def export_setup() -> str:
    document: Values = {DEFAULT_TRACK: get_default_track().pk}
    for kind in NAMED_KINDS:
        rows = kind.model.objects.order_by(kind.key)
        document[kind.section] = {kind.name_of(row): _exported(kind, row) for row in rows}
    document[HOSTS.section] = list(AllowedHost.objects.values_list("pattern", flat=True))
    document[MIRROR.section] = _exported(MIRROR, MirrorRules.load())
    return HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


@transaction.atomic
def apply_setup(content: bytes, *, dry_run: bool = False) -> Outcome:
    """A dry run makes the same changes and then undoes them, as does a file with a mistake."""
    outcome = Outcome()
    with outcome.at(""):
        _apply(_mapping(_parse(content), [DEFAULT_TRACK, *KINDS]), outcome)
    if dry_run or outcome.mistakes:
        transaction.set_rollback(True)
    return outcome


def _exported(kind: Kind, row: Any) -> Values:
    values = kind.values(row)
    return {name: value for name, value in values.items() if not changes.may_hold_secret(value)}


def _parse(content: bytes) -> Any:
    if len(content) > MAX_FILE_BYTES:
        raise ValidationError(f"It is larger than {MAX_FILE_BYTES // MIB} MiB.")
    try:
        document = load_as_text(decode_text(content, name="It"))
    except UpstreamError as error:
        raise ValidationError(str(error)) from None
    if document is None:
        raise ValidationError("It is empty. `medalboard config export` prints one to start from.")
    return document


def _apply(document: Values, outcome: Outcome) -> None:
    default = ""
    with outcome.at(DEFAULT_TRACK):
        default = _text(document.get(DEFAULT_TRACK))
    if default:  # so that the file may close the old default
        Track.objects.filter(is_default=True).exclude(pk=default).update(is_default=False)
    for kind in NAMED_KINDS:
        if kind.section in document:
            with outcome.at(kind.section):
                _apply_rows(kind, _mapping(document[kind.section]), outcome)
    if default and not outcome.mistakes:
        with outcome.at(DEFAULT_TRACK):
            outcome.add(changes.set_default_track(default, actor=None))
    if HOSTS.section in document:
        with outcome.at(HOSTS.section):
            _apply_hosts(_words(document[HOSTS.section]), outcome)
    if MIRROR.section in document:
        with outcome.at(MIRROR.section):
            given = _read_fields(MIRROR, _mapping(document[MIRROR.section], MIRROR.fields))
            outcome.add(changes.save_row(MIRROR, "", given, actor=None))


def _apply_rows(kind: Kind, rows: Values, outcome: Outcome) -> None:
    for name, row in rows.items():
        with outcome.at(f"{kind.section}.{name[:200]}"):
            given = dict(_mapping(row, [*kind.fields, REMOVE]))
            if not _flag(given.pop(REMOVE, "false")):
                outcome.add(changes.save_row(kind, name, _read_fields(kind, given), actor=None))
            elif kind == PROVIDERS and ProviderKey.objects.filter(provider=name).exists():
                raise ValidationError(
                    "Its users' keys would be lost. To go ahead, remove it under Staff › Setup."
                )
            else:
                outcome.add(changes.remove_row(kind, name, actor=None))
    outcome.unmentioned += [
        kind.subject(kind.name_of(row))
        for row in kind.model.objects.all()
        if kind.name_of(row) not in rows and not (kind == TRACKS and is_built_in(row))
    ]


def _apply_hosts(patterns: list[str], outcome: Outcome) -> None:
    """The list is whole, since a host that is taken out of it must not stay allowed."""
    wanted = set()
    for pattern in patterns:
        with outcome.at(HOSTS.section):
            host = AllowedHost(pattern=pattern)
            host.clean()
            wanted.add(host.pattern)
            outcome.add(changes.save_row(HOSTS, host.pattern, {}, actor=None))
    for pattern in sorted(set(AllowedHost.objects.values_list("pattern", flat=True)) - wanted):
        outcome.add(changes.remove_row(HOSTS, pattern, actor=None))


def _read_fields(kind: Kind, given: Values) -> Values:
    values, errors = {}, {}
    for name, value in given.items():
        is_flag = isinstance(kind.fields[name], forms.BooleanField)
        read = _flag if is_flag else _words if name in kind.word_lists else _text
        try:
            values[name] = read(value)
        except ValidationError as error:
            errors[name] = error
    if errors:
        raise ValidationError(errors)
    return values


def _mapping(value: Any, known: Collection[str] | None = None) -> Values:
    if not isinstance(value, dict | None):
        raise ValidationError("Write it as `name: value` lines.")
    unknown = {
        name[:100]: _why_unknown(name, known) for name in value or {} if known and name not in known
    }
    if unknown:
        raise ValidationError(unknown)
    return value or {}


def _why_unknown(name: str, known: Collection[str]) -> str:
    if name.lower().endswith(("key", "keys", "token", "secret", "password")):
        return "Keys never go in this file. Each user saves their own under Account › Model keys."
    return "It is not known." + (did_you_mean(name, known) or f" Known are: {', '.join(known)}.")


def _text(value: Any) -> str:
    if not isinstance(value, str | None):
        raise ValidationError("Give a single value.")
    return value or ""


def _words(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | None) for item in items):
        raise ValidationError("Give a list of words.")
    return [word for item in items for word in (item or "").split()]


def _flag(value: Any) -> bool:
    """A checkbox would take any other word for true."""
    flag = yaml.SafeLoader.bool_values.get(_text(value).lower())
    if flag is None:
        raise ValidationError("Give true or false.")
    return bool(flag)
