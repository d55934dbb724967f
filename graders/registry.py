"""The named parts that a declaration is made of: metrics, cell kinds, checks, answer readers.

A part is a function whose keyword-only parameters are its options. Every module in
`graders.metrics` is imported on first look-up, so adding a family edits no list.
"""

from __future__ import annotations

import difflib
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from graders.errors import InvalidDeclaration

if TYPE_CHECKING:
    from pathlib import Path

    import polars as pl

ENTRY_POINT_GROUP = "medalboard.metrics"

# A part as declared: its name alone, or a mapping of "name" and options.
Use = str | Mapping[str, Any]

Entry = TypeVar("Entry")
Scorer = TypeVar("Scorer", bound=Callable[..., float])
Parser = TypeVar("Parser", bound="Callable[..., pl.Series]")
Checker = TypeVar("Checker", bound=Callable[..., None])
Reader = TypeVar("Reader", bound="Callable[[Path], pl.DataFrame]")


@dataclass(frozen=True)
class Metric:
    compute: Callable[..., float]
    lower_is_better: bool
    predicted: Use
    truth: Use
    checks: Sequence[Use]
    min_targets: int
    max_targets: int | None


@dataclass(frozen=True)
class CellKind:
    parse: Callable[..., pl.Series]
    numeric: bool


class Registry(Generic[Entry]):
    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._entries: dict[str, Entry] = {}

    def add(self, name: str, entry: Entry) -> None:
        if name in self._entries:
            raise InvalidDeclaration(f"The {self._noun} {name!r} is registered twice.")
        self._entries[name] = entry

    def names(self) -> list[str]:
        _import_families()
        _import_plugins()
        return sorted(self._entries)

    def __getitem__(self, name: str) -> Entry:
        _import_families()
        if name not in self._entries and name not in self.names():
            hint = suggestion(name, self.names()) or f"Choose from {', '.join(self.names())}."
            raise InvalidDeclaration(f"There is no {self._noun} {name!r}. {hint}")
        return self._entries[name]


METRICS: Registry[Metric] = Registry("metric")
CELL_KINDS: Registry[CellKind] = Registry("cell kind")
CHECKS: Registry[Callable[..., None]] = Registry("check")
ANSWER_READERS: Registry[Callable[[Path], pl.DataFrame]] = Registry("answer reader")


def metric(
    name: str,
    *,
    lower_is_better: bool,
    predicted: Use,
    truth: Use,
    checks: Sequence[Use] = (),
    min_targets: int = 1,
    max_targets: int | None = 1,
) -> Callable[[Scorer], Scorer]:
    """Register `f(rows: Aligned, *, options) -> float`, with its default cell kinds and checks."""

    def register(function: Scorer) -> Scorer:
        entry = Metric(
            function, lower_is_better, predicted, truth, checks, min_targets, max_targets
        )
        METRICS.add(name, entry)
        return function

    return register


def cell_kind(name: str, *, numeric: bool = False) -> Callable[[Parser], Parser]:
    """Register `f(cells: Cells, *, options) -> Series`, which checks and parses one column.

    A `numeric` kind may be handed floats instead of text, when the whole column parsed as such.
    """

    def register(function: Parser) -> Parser:
        CELL_KINDS.add(name, CellKind(function, numeric))
        return function

    return register


def check(name: str) -> Callable[[Checker], Checker]:
    """Register `f(rows: Aligned, *, options)`, for what spans columns or needs the matched row."""

    def register(function: Checker) -> Checker:
        CHECKS.add(name, function)
        return function

    return register


def answer_reader(name: str) -> Callable[[Reader], Reader]:
    """Register `f(path) -> DataFrame`, for answers that are not a CSV with one row per id."""

    def register(function: Reader) -> Reader:
        ANSWER_READERS.add(name, function)
        return function

    return register


def split_use(use: Use) -> tuple[str, dict[str, Any]]:
    if isinstance(use, str):
        return use, {}
    if not isinstance(use, Mapping) or not isinstance(use.get("name"), str):
        raise InvalidDeclaration(f'Expected a name, or a table with "name" and options: {use!r}.')
    return use["name"], {option: value for option, value in use.items() if option != "name"}


_OPTION_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "float": (int, float),
    "str": (str,),
    "Sequence": (list, tuple),
    "Mapping": (dict,),
    "None": (type(None),),
}


def verify_options(name: str, function: Callable[..., object], given: Mapping[str, Any]) -> None:
    parameters = inspect.signature(function).parameters
    options = {key: p for key, p in parameters.items() if p.kind is p.KEYWORD_ONLY}
    for option, value in given.items():
        if option not in options:
            offer = f"It takes {', '.join(options)}." if options else "It takes none."
            raise InvalidDeclaration(f"{name!r} has no option {option!r}. {offer}")
        annotation = str(options[option].annotation)
        types = [_OPTION_TYPES.get(part.split("[")[0]) for part in annotation.split(" | ")]
        if all(types) and not any(type(value) in allowed for allowed in types if allowed):
            raise InvalidDeclaration(f"Option {option!r} of {name!r} must be {annotation}.")
    for option, parameter in options.items():
        if parameter.default is parameter.empty and option not in given:
            raise InvalidDeclaration(f"{name!r} needs the option {option!r}.")


def suggestion(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else ""


@functools.cache
def _import_families() -> None:
    importlib.import_module("graders.kinds")
    importlib.import_module("graders.checks")
    families = importlib.import_module("graders.metrics")
    for module in pkgutil.walk_packages(families.__path__, "graders.metrics."):
        importlib.import_module(module.name)


@functools.cache
def _import_plugins() -> None:
    # Scanning installed packages is slow, so it waits for a name that is not built in.
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        entry_point.load()
