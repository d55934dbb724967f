"""The decorators that register metrics, cell kinds, checks and answer readers.

Each of these parts is a function whose keyword-only parameters are its options. A declaration names
its parts, and `graders.metrics` looks them up.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from graders.errors import InvalidDeclaration

if TYPE_CHECKING:
    from pathlib import Path

    import polars as pl


# A part as declared: its name alone, or a mapping of "name" and options.
Spec = str | Mapping[str, Any]
# The score of a perfect submission, or a function from the metric's options to it. None if unknown.
Perfect = float | Callable[[Mapping[str, Any]], float | None] | None

Entry = TypeVar("Entry")
Scorer = TypeVar("Scorer", bound=Callable[..., float])
Parser = TypeVar("Parser", bound="Callable[..., pl.Series]")
Checker = TypeVar("Checker", bound=Callable[..., None])
Reader = TypeVar("Reader", bound="Callable[[Path], pl.DataFrame]")


@dataclass(frozen=True)
class Metric:
    compute: Callable[..., float]
    lower_is_better: bool
    perfect: Perfect
    predicted: Spec
    truth: Spec
    checks: Sequence[Spec]
    min_targets: int
    max_targets: int | None


@dataclass(frozen=True)
class CellKind:
    parse: Callable[..., pl.Series]
    numeric: bool


class Registry(Generic[Entry]):
    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.entries: dict[str, Entry] = {}

    def add(self, name: str, entry: Entry) -> None:
        if name in self.entries:
            raise InvalidDeclaration(f"The {self.noun} {name!r} is registered twice.")
        self.entries[name] = entry


metrics: Registry[Metric] = Registry("metric")
cell_kinds: Registry[CellKind] = Registry("cell kind")
checks: Registry[Callable[..., None]] = Registry("check")
answer_readers: Registry[Callable[[Path], pl.DataFrame]] = Registry("answer reader")


def metric(
    name: str,
    *,
    lower_is_better: bool,
    perfect: Perfect = None,
    predicted: Spec,
    truth: Spec,
    checks: Sequence[Spec] = (),
    min_targets: int = 1,
    max_targets: int | None = 1,
) -> Callable[[Scorer], Scorer]:
    """Register `f(rows: Aligned, *, options) -> float`, with its default cell kinds and checks.

    The function's docstring begins with the metric's name, its best value and its range.
    """

    def register(function: Scorer) -> Scorer:
        entry = Metric(
            function, lower_is_better, perfect, predicted, truth, checks, min_targets, max_targets
        )
        metrics.add(name, entry)
        return function

    return register


def cell_kind(name: str, *, numeric: bool = False) -> Callable[[Parser], Parser]:
    """Register `f(cells: Cells, *, options) -> Series`, which checks and parses one column.

    A `numeric` kind may be handed floats instead of text, when the whole column parsed as such.
    """

    def register(function: Parser) -> Parser:
        cell_kinds.add(name, CellKind(function, numeric))
        return function

    return register


def check(name: str) -> Callable[[Checker], Checker]:
    """Register `f(rows: Aligned, *, options)`, for what spans columns or needs the matched row.

    A cell that its kind has already refused is null in `rows`.
    """

    def register(function: Checker) -> Checker:
        checks.add(name, function)
        return function

    return register


def answer_reader(name: str) -> Callable[[Reader], Reader]:
    """Register `f(path) -> DataFrame`, for answers that are not a CSV with one row per id."""

    def register(function: Reader) -> Reader:
        answer_readers.add(name, function)
        return function

    return register


def split_spec(spec: Spec) -> tuple[str, dict[str, Any]]:
    """A declared part's name and its options."""
    if isinstance(spec, str):
        return spec, {}
    if not isinstance(spec, Mapping) or not isinstance(spec.get("name"), str):
        raise InvalidDeclaration(f'Expected a name, or a table with "name" and options: {spec!r}.')
    return spec["name"], {option: value for option, value in spec.items() if option != "name"}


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
            hint = f"It takes {', '.join(options)}." if options else "It takes none."
            raise InvalidDeclaration(f"{name!r} has no option {option!r}. {hint}")
        annotation = str(options[option].annotation)
        types = [_OPTION_TYPES.get(part.split("[")[0]) for part in annotation.split(" | ")]
        if all(types) and not any(type(value) in allowed for allowed in types if allowed):
            raise InvalidDeclaration(f"Option {option!r} of {name!r} must be {annotation}.")
    for option, parameter in options.items():
        if parameter.default is parameter.empty and option not in given:
            raise InvalidDeclaration(f"{name!r} needs the option {option!r}.")
