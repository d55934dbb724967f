"""A grader is data: which columns, how they are checked, and which metric scores them."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from graders.errors import InvalidDeclaration
from graders.metrics import ANSWER_READERS, CELL_KINDS, CHECKS, METRICS
from graders.registry import Spec, split_spec, verify_options
from graders.report import did_you_mean

# As the only target, this stands for every column of the answers but the key.
EVERY_COLUMN = "*"

_COLUMN_LISTS = ("key", "targets", "numeric_key")
_CHOICES = {
    "upstream_extra_columns": ("ignored", "refused", "summed"),
    "upstream_column_order": ("any", "all", "targets", "key-first"),
}
_FIELD_TYPES: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys(_COLUMN_LISTS, (list, "a list of column names")),
    **dict.fromkeys(("options", "columns", "answers", "aliases"), (dict, "a table")),
    **dict.fromkeys(("metric", "answer_reader", *_CHOICES), (str, "a name")),
    **dict.fromkeys(("repeated_keys", "ignore_unknown_keys"), (bool, "true or false")),
    "cells": ((str, dict), "a cell kind"),
    "checks": (list, "a list of checks"),
}


@dataclass(frozen=True)
class Grader:
    """A competition's declared grader, whose fields docs/grading.md describes.

    What is left unset comes from the metric.
    """

    key: tuple[str, ...]
    targets: tuple[str, ...]
    metric: str
    options: Mapping[str, Any] = field(default_factory=dict)
    numeric_key: tuple[str, ...] = ()
    cells: Spec | None = None
    columns: Mapping[str, Spec] = field(default_factory=dict)
    answers: Mapping[str, Spec] = field(default_factory=dict)
    answer_reader: str | None = None
    checks: Sequence[Spec] | None = None
    repeated_keys: bool = False
    ignore_unknown_keys: bool = False
    upstream_extra_columns: str = "ignored"
    upstream_column_order: str = "any"
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._verify_choices()
        self._verify_columns()
        self._verify_parts()

    @property
    def lower_is_better(self) -> bool:
        return METRICS[self.metric].lower_is_better

    @property
    def predicted_kinds(self) -> dict[str, Spec]:
        default = self.cells or METRICS[self.metric].predicted
        return {name: self.columns.get(name, default) for name in self.targets}

    @property
    def answer_kinds(self) -> dict[str, Spec]:
        return dict(self.answers) or dict.fromkeys(self.targets, METRICS[self.metric].truth)

    @property
    def row_checks(self) -> Sequence[Spec]:
        return METRICS[self.metric].checks if self.checks is None else self.checks

    @property
    def upstream_orders(self) -> list[tuple[str, ...]]:
        """The lists of columns that upstream's grader reads correctly only in that order."""
        return {
            "any": [],
            "all": [(*self.key, *self.targets)],
            "targets": [self.targets],
            "key-first": [(*self.key, target) for target in self.targets],
        }[self.upstream_column_order]

    def to_dict(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as JSON values."""
        declared = {}
        for entry in fields(self):
            default = entry.default if entry.default_factory is MISSING else entry.default_factory()
            if getattr(self, entry.name) != default:
                declared[entry.name] = getattr(self, entry.name)
        return _json_copy(declared)

    @classmethod
    def from_dict(cls, declared: Mapping[str, Any]) -> Grader:
        if not isinstance(declared, Mapping):
            raise InvalidDeclaration("A grader is a table with `key`, `targets` and `metric`.")
        values = _json_copy(declared)
        for name, value in values.items():
            if name not in _FIELD_TYPES:
                known = list(_FIELD_TYPES)
                hint = did_you_mean(name, known) or f" The fields are {', '.join(known)}."
                raise InvalidDeclaration(f"A grader has no field {name!r}.{hint}")
            expected, description = _FIELD_TYPES[name]
            if not isinstance(value, expected):
                raise InvalidDeclaration(f"`{name}` must be {description}, not {value!r}.")
        for name in ("key", "targets", "metric"):
            if name not in values:
                raise InvalidDeclaration(f"A grader needs `{name}`: {_FIELD_TYPES[name][1]}.")
        values |= {name: tuple(values[name]) for name in _COLUMN_LISTS if name in values}
        return cls(**values)

    def _verify_choices(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InvalidDeclaration(f"`{name}` must be one of {', '.join(choices)}.")

    def _verify_columns(self) -> None:
        names = (*self.key, *self.targets)
        if not self.key or not self.targets:
            raise InvalidDeclaration("`key` and `targets` each need at least one column.")
        if not all(isinstance(name, str) and name.strip() for name in names):
            raise InvalidDeclaration("`key` and `targets` must hold column names.")
        if len(set(names)) < len(names):
            raise InvalidDeclaration("A column is named twice in `key` and `targets`.")
        if any(name not in self.key for name in self.numeric_key):
            raise InvalidDeclaration("`numeric_key` may only name columns of `key`.")
        if any(name not in self.targets for name in self.columns):
            raise InvalidDeclaration("`columns` may only name columns of `targets`.")
        if any(name in self.key for name in self.answers):
            raise InvalidDeclaration("`answers` must not repeat columns of `key`.")
        if any(alias in names or name not in names for alias, name in self.aliases.items()):
            raise InvalidDeclaration("`aliases` must map new names to `key` or `targets` columns.")
        if EVERY_COLUMN in self.targets and (len(self.targets) > 1 or self.answer_reader):
            raise InvalidDeclaration('The target "*" takes no other target and no `answer_reader`.')

    def _verify_parts(self) -> None:
        metric = METRICS[self.metric]
        verify_options(self.metric, metric.compute, self.options)
        if len(self.targets) < metric.min_targets and EVERY_COLUMN not in self.targets:
            raise InvalidDeclaration(f"{self.metric!r} needs {metric.min_targets} or more targets.")
        if metric.max_targets is not None and len(self.targets) > metric.max_targets:
            raise InvalidDeclaration(f"{self.metric!r} takes at most {metric.max_targets} targets.")
        for spec in (*self.predicted_kinds.values(), *self.answer_kinds.values()):
            name, options = split_spec(spec)
            verify_options(name, CELL_KINDS[name].parse, options)
        for name, options in map(split_spec, self.row_checks):
            verify_options(name, CHECKS[name], options)
        if self.answer_reader is not None:
            ANSWER_READERS[self.answer_reader]


def _json_copy(values: Mapping[str, Any]) -> dict[str, Any]:
    try:
        copy: dict[str, Any] = json.loads(json.dumps(dict(values), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InvalidDeclaration(f"A grader may hold only JSON values: {error}.") from error
    return copy
