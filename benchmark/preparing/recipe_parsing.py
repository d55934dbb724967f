"""From YAML to a recipe, refusing whatever is wrong before any data is read."""

import re
from dataclasses import fields

from benchmark.preparing.errors import PreparationError, suggestion
from benchmark.preparing.paths import relative_path
from benchmark.preparing.recipe import FIELD, METHODS, PART, FileRule, Names, Recipe, Split
from benchmark.preparing.sections import Section
from graders.report import column_names, quoted

MAX_FILE_RULES = 100
MAX_SEED = 2**32 - 1

_FLAGS = ("renumber_ids", "one_hot", "repeated_ids", "empty_targets", "decimal_comma", "verbatim")
_ONLY_FOR = {
    "column": ("stratified", "grouped", "time"),
    "time_format": ("time",),
    "test_table": ("given",),
}


def parse_recipe(text: str) -> Recipe:
    top = Section.parse(text, _keys(Recipe))
    top.require("table", "id", "targets")
    ids, targets = top.texts("id"), top.texts("targets")
    rules = top.sections("files", ("from", "to", "optional"))
    if len(rules) > MAX_FILE_RULES:
        raise top.fault("files", f"has more than {MAX_FILE_RULES} patterns")
    recipe = Recipe(
        table=top.path("table"),
        id=ids,
        targets=targets,
        split=_split(top.section("split", _keys(Split)), targets, verbatim=top.flag("verbatim")),
        hide=top.texts("hide"),
        drop=top.texts("drop"),
        sample=top.section("sample", None).as_texts(),
        sample_columns=top.texts("sample_columns"),
        files=tuple(_file_rule(rule, ids) for rule in rules),
        copy=tuple(relative_path(path, key="copy") for path in top.texts("copy")),
        names=_names(top.section("names", _keys(Names))),
        **{name: top.flag(name) for name in _FLAGS},
    )
    _check_columns(recipe)
    _check_options(recipe)
    return recipe


def _keys(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def _split(section: Section, targets: tuple[str, ...], *, verbatim: bool) -> Split:
    method = section.text("method") or "random"
    if method not in METHODS:
        raise PreparationError(
            f"`split.method` must be one of {', '.join(METHODS)}.{suggestion(method, METHODS)}"
        )
    for key, methods in _ONLY_FOR.items():
        if key in section and method not in methods:
            raise section.fault(key, f"is only for the method {' or '.join(methods)}")
    if method in ("grouped", "time"):
        section.require("column")
    return Split(
        method=method,
        test_fraction=_test_fraction(section),
        seed=_seed(section),
        column=section.text("column") or (targets[0] if method == "stratified" else None),
        time_format=section.text("time_format"),
        test_table=section.path("test_table") if method == "given" else None,
        shuffle=section.flag("shuffle", default=not verbatim),
    )


def _test_fraction(section: Section) -> float:
    try:
        fraction = float(section.text("test_fraction") or Split.test_fraction)
    except ValueError:
        fraction = 0
    if not 0 < fraction < 1:
        raise section.fault("test_fraction", "must be a number between 0 and 1, such as 0.1")
    return fraction


def _seed(section: Section) -> int | None:
    text = section.text("seed") or "0"
    if text == "secret":
        return None
    if not re.fullmatch("[0-9]{1,10}", text) or int(text) > MAX_SEED:
        raise section.fault("seed", f"must be `secret` or a whole number from 0 to {MAX_SEED}")
    return int(text)


def _file_rule(section: Section, ids: tuple[str, ...]) -> FileRule:
    def pattern(key: str) -> str:
        text = section.path(key)
        if set("{}") & set(FIELD.sub("", text)):
            raise section.fault(key, f"has a stray brace in {quoted(text)}")
        if set(FIELD.findall(text)) <= {PART}:
            raise section.fault(key, "must name a column, as in {id}. Shared files go under `copy`")
        return text.replace("{id}", f"{{{ids[0]}}}") if len(ids) == 1 else text

    return FileRule(pattern("from"), pattern("to"), section.flag("optional"))


def _names(section: Section) -> Names:
    given = {key: section.path(key) for key in _keys(Names) if key in section}
    for key, name in given.items():
        if "/" in name or not name.endswith(".csv"):
            raise section.fault(key, "must be a file's name that ends in .csv")
    names = Names(**given)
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
    if recipe.renumber_ids and (len(recipe.id) > 1 or recipe.repeated_ids):
        raise PreparationError("`renumber_ids` needs exactly one id column, without repeats.")
    if recipe.split.test_table == recipe.table:
        raise PreparationError("`split.test_table` must not be the training table.")
    changes = (recipe.drop, recipe.renumber_ids, recipe.one_hot, recipe.decimal_comma)
    if recipe.verbatim and (recipe.split.method != "given" or recipe.split.shuffle or any(changes)):
        raise PreparationError(
            "`verbatim` copies the tables of a given split as they are, so it cannot go with "
            "another method, `shuffle`, `drop`, `renumber_ids`, `one_hot` or `decimal_comma`."
        )
