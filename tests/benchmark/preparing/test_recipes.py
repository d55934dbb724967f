import pickle
import subprocess
import sys

import pytest

from benchmark.preparing import PreparationError, bundled_recipe, parse_recipe

START = "table: train.csv\nid: id\ntargets: [y]\n"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_names_and_values_keep_their_spelling():
    recipe = parse_recipe("table: 1\nid: no\ntargets: [on, 007, 1.10, null]\nsample: {on: 1.10}")
    assert (recipe.table, recipe.id) == ("1", ("no",))
    assert recipe.targets == ("on", "007", "1.10", "null")
    assert recipe.sample == {"on": "1.10"}


def test_keys_that_a_form_left_empty_take_their_defaults():
    empty = "split: {column: null, seed: ~}\nhide: []\nsample: {}\nfiles:\none_hot: false"
    assert parse_recipe(START + empty) == parse_recipe(START)


def test_a_recipe_says_whether_its_seed_is_secret_and_can_go_to_another_process():
    recipe = parse_recipe(START + "split: {seed: secret}")
    assert pickle.loads(pickle.dumps(recipe)).has_secret_seed
    assert not parse_recipe(START).has_secret_seed


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "`table` is missing"),
        ("- a", "`key: value`"),
        ("table: [", "malformed"),
        ("table: t.csv\nid: id\ntargets: []", "`targets` is missing"),
        ("table: ../t.csv\nid: id\ntargets: y", "leads out"),
        pytest.param(LAUGHS, "aliases", id="aliases"),
        pytest.param("#" * 200_001, "at most 200,000", id="long"),
    ],
)
def test_what_is_no_recipe_is_refused(text, said):
    with pytest.raises(PreparationError, match=said):
        parse_recipe(text)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("hidde: [x]", "Did you mean `hide`"),
        ("hide: [x]\nhide: [z]", "given twice"),
        ("hide: [[x]]", "plain text"),
        ('hide: ["\\ud800"]', "character, number or date that is not valid"),
        ("hide: [id]", "is an id"),
        ("drop: [y]", "is a target"),
        ("one_hot: maybe", "true or false"),
        ("split: {method: stratifed}", "Did you mean `stratified`"),
        ("split: {method: grouped}", "`split.column` is missing"),
        ("split: {method: given}", "`split.test_table` is missing"),
        ("split: {method: given, test_table: ./train.csv}", "must not be the training"),
        ("split: {column: x}", "only for the method"),
        ("split: {test_fraction: 10}", "between 0 and 1"),
        ("split: {test_fraction: nan}", "between 0 and 1"),
        ("split: {seed: 4294967296}", "whole number"),
        ("verbatim: true", "given split"),
        ("renumber_ids: true\nrepeated_ids: true", "without repeats"),
        ("copy: [/etc]", "leads out"),
        ("copy: [.]", "empty part"),
        ("names: {test: train.csv}", "same name"),
        ("names: {answers: a/b.csv}", "file's name"),
        ("hide: [x]\nsample_columns: [id, x, y]", "would show it"),
        ("files: [{from: a/{id}, to: b}]", "Put quotes"),
        ("files: [{from: '{id', to: '{id}'}]", "stray brace"),
        ("files: [{from: '{id}', to: '{part}'}]", "must name a column"),
        ("files: [{from: '{id}', to: '../private/{id}'}]", "leads out"),
        ("files: [{from: '{y}/{id}', to: '{y}/{id}'}]", "show it in file names"),
    ],
)
def test_a_wrong_key_is_named(more, said):
    with pytest.raises(PreparationError, match=said):
        parse_recipe(START + more)


def test_only_bundled_recipes_are_found():
    assert parse_recipe(bundled_recipe("spaceship-titanic")).id == ("PassengerId",)
    assert bundled_recipe("../recipes/spaceship-titanic") is None


def test_parsing_and_surveying_load_no_numerical_library(bench):
    bench.table()
    script = (
        "import sys, pathlib, benchmark.preparing as p\n"
        "p.parse_recipe(p.bundled_recipe('spaceship-titanic'))\n"
        "p.survey(pathlib.Path(sys.argv[1]))\n"
        "print({'polars', 'numpy', 'sklearn', 'django'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, bench.raw], text=True)
    assert printed == "set()\n"
