"""Parsing a recipe's YAML, and refusing its mistakes before any data is read.

Values are read as text, so that `no`, `007` and `1.10` stay as they were typed.
"""

import re
from collections.abc import Collection
from dataclasses import fields

import yaml

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.paths import relative_path
from benchmark.preparing.recipe import (
    FIELD,
    METHODS,
    NO_ID_ADVICE,
    PART,
    FileRule,
    Recipe,
    Split,
    TableNames,
)
from benchmark.upstream.bounded_yaml import load_yaml
from benchmark.upstream.errors import UpstreamError
from graders.report import column_names, did_you_mean, quoted, shorten

MAX_RECIPE_CHARACTERS = 200_000

_NULL = "tag:yaml.org,2002:null"
MAX_FILE_RULES = 100
MAX_SEED = 2**32 - 1

_FLAGS = (
    *("number_rows", "renumber_ids", "one_hot", "repeated_ids", "empty_targets"),
    *("decimal_comma", "verbatim"),
)
_METHODS_BY_KEY = {
    "column": ("stratified", "grouped", "time"),
    "time_format": ("time",),
    "test_table": ("given",),
}


class Section:
    """One YAML mapping. Messages put the dotted `prefix` before its keys."""

    def __init__(self, node: yaml.Node | None, known: Collection[str] | None, prefix: str) -> None:
        self._prefix = prefix
        self._nodes: dict[str, yaml.Node] = {}
        if node is not None and not isinstance(node, yaml.MappingNode):
            subject = f"`{prefix[:-1]}`" if prefix else "A recipe"
            raise PreparationError(f"{subject} must be made of `key: value` lines.")
        seen = set()
        for key_node, value in node.value if node else ():
            key = self._scalar("…", key_node)
            if known is not None and key not in known:
                hint = did_you_mean(key, known) or f" The keys are {', '.join(known)}."
                raise PreparationError(f"`{prefix}{shorten(key)}` is not a recipe's key.{hint}")
            if key in seen:
                raise self.error(key, "is given twice")
            seen.add(key)
            if value.tag != _NULL:
                self._nodes[key] = value

    @classmethod
    def parse(cls, text: str, known: Collection[str]) -> "Section":
        if len(text) > MAX_RECIPE_CHARACTERS:
            raise PreparationError(f"A recipe has at most {MAX_RECIPE_CHARACTERS:,} characters.")
        try:
            load_yaml(text)  # for its limits and messages; its values have lost their spelling
        except UpstreamError as error:
            hint = ' Put quotes around a pattern: "{part}/{id}.jpg".' if "{" in text else ""
            raise PreparationError(f"{error}{hint}") from None
        return cls(yaml.compose(text, yaml.SafeLoader), known, "")

    def __contains__(self, key: str) -> bool:
        return key in self._nodes

    def error(self, key: str, problem: str) -> PreparationError:
        return PreparationError(f"`{self._prefix}{shorten(key)}` {problem}.")

    def require(self, *keys: str) -> None:
        for key in keys:
            if key not in self or not self._nodes[key].value:
                raise self.error(key, "is missing from the recipe")

    def text(self, key: str) -> str | None:
        return self._scalar(key, self._nodes[key]) if key in self else None

    def texts(self, key: str) -> tuple[str, ...]:
        """The key's values, whether it holds one or a list."""
        texts = tuple(self._scalar(key, node) for node in self._items(key))
        if "" in texts or len(set(texts)) < len(texts):
            raise self.error(key, "has an empty or repeated item")
        return texts

    def path(self, key: str) -> str:
        self.require(key)
        return relative_path(self._scalar(key, self._nodes[key]), key=self._prefix + key)

    def flag(self, key: str, *, default: bool = False) -> bool:
        text = self.text(key)
        if text is None:
            return default
        if text.lower() not in yaml.SafeLoader.bool_values:
            raise self.error(key, "must be true or false")
        return bool(yaml.SafeLoader.bool_values[text.lower()])

    def section(self, key: str, known: Collection[str] | None) -> "Section":
        return Section(self._nodes.get(key), known, f"{self._prefix}{key}.")

    def sections(self, key: str, known: Collection[str]) -> list["Section"]:
        return [Section(node, known, f"{self._prefix}{key}.") for node in self._items(key)]

    def as_texts(self) -> dict[str, str | tuple[str, ...]]:
        values: dict[str, str | tuple[str, ...]] = {}
        for key, node in self._nodes.items():
            if isinstance(node, yaml.SequenceNode):
                self.require(key)
                values[key] = self.texts(key)
            else:
                values[key] = self._scalar(key, node)
        return values

    def _items(self, key: str) -> list[yaml.Node]:
        if key not in self:
            return []
        node = self._nodes[key]
        return node.value if isinstance(node, yaml.SequenceNode) else [node]

    def _scalar(self, key: str, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(key, "must be plain text. Put quotes around text with brackets")
        return str(node.value)


def parse_recipe(text: str) -> Recipe:
    top = Section.parse(text, _field_names(Recipe))
    top.require("table", "targets")
    ids, targets = top.texts("id") or ("id",) * top.flag("number_rows"), top.texts("targets")
    if not ids:
        raise top.error("id", f"is missing from the recipe. {NO_ID_ADVICE}")
    rules = top.sections("files", ("from", "to", "optional"))
    if len(rules) > MAX_FILE_RULES:
        raise top.error("files", f"has more than {MAX_FILE_RULES} patterns")
    recipe = Recipe(
        table=top.path("table"),
        id=ids,
        targets=targets,
        split=_parse_split(
            top.section("split", _field_names(Split)), targets, verbatim=top.flag("verbatim")
        ),
        hide=top.texts("hide"),
        drop=top.texts("drop"),
        sample=top.section("sample", None).as_texts(),
        sample_columns=top.texts("sample_columns"),
        files=tuple(_parse_file_rule(rule, ids) for rule in rules),
        copy=tuple(relative_path(path, key="copy") for path in top.texts("copy")),
        names=_parse_table_names(top.section("names", _field_names(TableNames))),
        **{name: top.flag(name) for name in _FLAGS},
    )
    _check_columns(recipe)
    _check_options(recipe)
    return recipe


def _field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def _parse_split(section: Section, targets: tuple[str, ...], *, verbatim: bool) -> Split:
    method = section.text("method") or "random"
    if method not in METHODS:
        raise PreparationError(
            f"`split.method` must be one of {', '.join(METHODS)}.{did_you_mean(method, METHODS)}"
        )
    for key, methods in _METHODS_BY_KEY.items():
        if key in section and method not in methods:
            raise section.error(key, f"is only for the method {' or '.join(methods)}")
    if method in ("grouped", "time"):
        section.require("column")
    return Split(
        method=method,
        test_fraction=_parse_test_fraction(section),
        seed=_parse_seed(section),
        column=section.text("column") or (targets[0] if method == "stratified" else None),
        time_format=section.text("time_format"),
        test_table=section.path("test_table") if method == "given" else None,
        shuffle=section.flag("shuffle", default=not verbatim),
    )


def _parse_test_fraction(section: Section) -> float:
    try:
        fraction = float(section.text("test_fraction") or Split.test_fraction)
    except ValueError:
        fraction = 0
    if not 0 < fraction < 1:
        raise section.error("test_fraction", "must be a number between 0 and 1, such as 0.1")
    return fraction


def _parse_seed(section: Section) -> int | None:
    text = section.text("seed") or "0"
    if text == "secret":
        return None
    if not re.fullmatch("[0-9]{1,10}", text) or int(text) > MAX_SEED:
        raise section.error("seed", f"must be `secret` or a whole number from 0 to {MAX_SEED}")
    return int(text)


def _parse_file_rule(section: Section, ids: tuple[str, ...]) -> FileRule:
    def pattern(key: str) -> str:
        text = section.path(key)
        if set("{}") & set(FIELD.sub("", text)):
            raise section.error(key, f"has a stray brace in {quoted(text)}")
        if set(FIELD.findall(text)) <= {PART}:
            raise section.error(key, "must name a column, as in {id}. Shared files go under `copy`")
        return text.replace("{id}", f"{{{ids[0]}}}") if len(ids) == 1 else text

    return FileRule(pattern("from"), pattern("to"), section.flag("optional"))


def _parse_table_names(section: Section) -> TableNames:
    given = {key: section.path(key) for key in _field_names(TableNames) if key in section}
    for key, name in given.items():
        if "/" in name or not name.endswith(".csv"):
            raise section.error(key, "must be a file's name that ends in .csv")
    names = TableNames(**given)
    public = {names.train, names.test, names.sample_submission}
    if len(public) < 3 or names.answers == names.gold_submission:
        raise PreparationError("`names` gives two tables of one folder the same name.")
    return names


def _check_columns(recipe: Recipe) -> None:
    in_paths = [name for rule in recipe.files for name in FIELD.findall(rule.target)]
    unscored = [name for name in (*recipe.hide, *recipe.drop) if name not in recipe.targets]
    never_in_sample = recipe.withheld if recipe.one_hot else unscored
    clashes = [
        (recipe.id, recipe.withheld, "is an id, so it cannot be a target, hidden or dropped"),
        (recipe.targets, recipe.drop, "is a target, so it cannot be dropped"),
        (in_paths, recipe.withheld, "is withheld, but `files.to` would show it in file names"),
        (recipe.sample_columns, never_in_sample, "is withheld, but `sample_columns` would show it"),
    ]
    for names, others, problem in clashes:
        if both := sorted(set(names) & set(others)):
            raise PreparationError(f"{column_names(both[:1])} {problem}.")


def _check_options(recipe: Recipe) -> None:
    if recipe.one_hot and (len(recipe.targets) > 1 or recipe.empty_targets):
        raise PreparationError("`one_hot` needs exactly one target, which is never empty.")
    if recipe.has_new_ids and (len(recipe.id) > 1 or recipe.repeated_ids):
        key = "number_rows" if recipe.number_rows else "renumber_ids"
        raise PreparationError(f"`{key}` needs exactly one id column, without repeats.")
    if recipe.split.test_table == recipe.table:
        raise PreparationError("`split.test_table` must not be the training table.")
    changes = (recipe.drop, recipe.has_new_ids, recipe.one_hot, recipe.decimal_comma)
    if recipe.verbatim and (recipe.split.method != "given" or recipe.split.shuffle or any(changes)):
        raise PreparationError(
            "`verbatim` copies the tables of a given split as they are, so it cannot go with "
            "another method, `shuffle`, `drop`, `number_rows`, `renumber_ids`, `one_hot` or "
            "`decimal_comma`."
        )
