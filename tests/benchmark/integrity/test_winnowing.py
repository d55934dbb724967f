import hashlib
import itertools
import re

import pytest

from benchmark.integrity.similarity import THRESHOLD, Comparison, find_passages, union
from benchmark.integrity.sources import read_source
from benchmark.integrity.tokens import tokenise
from benchmark.integrity.winnowing import K
from tests.benchmark.integrity import disguises
from tests.benchmark.integrity.disguises import PYTHON, SAMPLES, notebook, prints_of, share_of

FOLDS = PYTHON["lightgbm_folds.py"]


def symbols(name, text):
    return [token.symbol for token in tokenise(read_source(name, text.encode()))]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("total = f(x)", "sum=g( id )  # a comment"),
        ("f(a, b)", "f(\n    a,\n    b,\n)"),
        ("x = 'a'", 'x = (rb"""b\nc""" f"{d[1]!r:>{w}} {e}")'),
        ("f(depth=None, n=3)", "f(depth=-1, n=2.5e3)"),
        ("if a and b: x = 1; y = 2", "if (a and\n  b):\n    x = 1\n    y = \\\n 2"),
        ("def f():\n  return a, b", 'def g():\n  """Two."""\n  return (a, b)'),
        ("x = a @ b", "import os\nfrom m import (\n c,\n d)\nx = a@b\nprint(f(x),\n 2)"),
        ("x = f(y)", "!echo it's (open\n%matplotlib inline\n%time x = f(y)"),
        ("x = a % b != c", "x = (a\n% b\n!= c)"),
    ],
)
def test_spelling_and_layout_make_no_difference(one, other):
    assert symbols("a.py", one) == symbols("a.py", other) != []


@pytest.mark.parametrize(("one", "other"), [("a + b", "a - b"), ("f(a)", "f[a]"), ("f(a)", "f(1)")])
def test_operations_do_make_a_difference(one, other):
    assert symbols("a.py", one) != symbols("a.py", other)


def test_a_fingerprint_takes_23_tokens():
    assert K == 23
    assert len(prints_of({"a.py": "x" + "+y" * 11}).marks) == 1
    assert len(prints_of({"a.py": "not x" + "+y" * 10}).marks) == 0


def test_fingerprints_equal_those_that_sites_have_stored():
    """If this must change, so must every stored fingerprint."""
    assert hashlib.sha256(prints_of(SAMPLES).marks.tobytes()).hexdigest()[:16] == "3e07c1155279d20a"


@pytest.mark.parametrize("name", PYTHON)
@pytest.mark.parametrize("way", ["renamed", "as_notebook", "reordered", "split"])
def test_a_disguised_copy_is_caught(name, way):
    copy, original = getattr(disguises, way)(PYTHON[name]), {name: PYTHON[name]}
    assert share_of(copy, original) > 0.9
    assert share_of(original, copy) > 0.9


def test_a_copy_is_caught_among_much_other_code():
    padding = [text for text in PYTHON.values() if text != FOLDS]
    assert share_of(disguises.buried(FOLDS, padding), {"a.py": FOLDS}) > 0.9


def test_a_small_part_of_a_long_notebook_is_caught():
    assert share_of(disguises.renamed(FOLDS), {"a.ipynb": notebook(*PYTHON.values())}) > 0.9


def test_a_solution_of_many_small_files_is_caught_as_a_whole():
    lines = PYTHON["xgboost_plain.py"].split("\n\n")
    parts = {f"{n}.py": "\n".join(lines[n : n + 1]) for n in range(len(lines))}
    padded = {"all.py": PYTHON["xgboost_plain.py"] + FOLDS + PYTHON["numpy_logistic.py"]}
    share = Comparison(prints_of(padded), union([])).share(prints_of(parts))
    assert (share.is_ours, share.file, share.is_suspect) == (False, None, True)


@pytest.mark.parametrize("name", ["xgboost.R", "glmnet.R"])
def test_r_is_caught_in_markdown_and_in_a_notebook(name):
    copy = re.sub(r"\b(train|test|both|frame)\b", r"my.\1", SAMPLES[name])
    chunks = copy.replace("<-", "=").replace('"', "'").replace(", ", ",\n  ").split("\n\n")
    markdown = "".join(f"It's a step.\n```{{r, echo=FALSE}}\n{each}\n```\n" for each in chunks)
    original = {name: SAMPLES[name]}
    assert share_of({"a.Rmd": markdown}, original) > 0.9
    assert share_of({"a.ipynb": notebook(*chunks, language="R")}, original) > 0.9


@pytest.mark.parametrize(("one", "other"), list(itertools.combinations(SAMPLES, 2)))
def test_independent_solutions_are_not_suspect(one, other):
    assert share_of({one: SAMPLES[one]}, {other: SAMPLES[other]}) <= THRESHOLD


def test_a_snippet_or_a_table_of_numbers_is_too_little():
    snippet = "\n".join(PYTHON["lightgbm_plain.py"].splitlines()[:20])
    for text in (snippet, snippet * 30, f"{snippet}\nx = {list(range(5000))}"):
        assert len(prints_of({"a.py": text}).marks)
        assert share_of({"a.py": text}, {"b.py": text}) == 0


def test_discounted_code_counts_on_neither_side():
    scaffold = {"scaffold.py": FOLDS}
    ours = prints_of({"a.py": FOLDS + PYTHON["numpy_logistic.py"]})
    discounting = Comparison(ours, union([prints_of(scaffold).hashes]))
    assert Comparison(ours, union([])).share(prints_of(scaffold)).is_suspect
    assert discounting.share(prints_of(scaffold)) is None
    assert discounting.share(prints_of({"b.py": PYTHON["numpy_logistic.py"]})).value > 0.9


def test_passages_pair_each_function_with_its_copy():
    ours, theirs = prints_of({"a.py": FOLDS}), prints_of(disguises.reordered(FOLDS))
    passages = find_passages(Comparison(ours, union([])), ours, theirs)
    lines, copied = FOLDS.split("\n"), disguises.reordered(FOLDS)["copy.py"].split("\n")
    at = lines.index("    prior = train[target].mean()")
    (found,) = (each for each in passages if each.ours.first_line <= at <= each.ours.last_line)
    beside = "\n".join(copied[found.theirs.first_line : found.theirs.last_line + 1])
    assert re.search(r"\n    v\d+ = v\d+\[v\d+\]\.v\d+\(\)\n", beside)
    assert found.ours.last_line - found.ours.first_line < 10
    assert passages[0].tokens == max(each.tokens for each in passages)
