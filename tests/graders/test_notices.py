"""A notice says "upstream would not" exactly where upstream refuses or misreads the file."""

import json

import numpy as np
import pytest

from graders import Grader, evaluate, get_grader
from tests.graders.support import VECTORS, answers_of, read_rows, write_rows

FREESOUND = "freesound-audio-tagging-2019"
HMS = "hms-harmful-brain-activity-classification"
SPACESHIP = "spaceship-titanic"
SPOOKY = "spooky-author-identification"
TOXIC = "jigsaw-toxic-comment-classification-challenge"


def repairs(result):
    return [notice for notice in result.notices if "Upstream" in notice]


@pytest.fixture
def regrade(tmp_path):
    """Grades `noisy.csv` with its rows changed, which must keep its score."""

    def run(name, change):
        grader, original = get_grader(name), VECTORS / name / "noisy.csv"
        changed = write_rows(tmp_path / "submission", change(read_rows(original)))
        result = evaluate(grader, changed, answers_of(name))
        assert result.valid, result.problems
        assert result.score == evaluate(grader, original, answers_of(name)).score
        return result

    return run


@pytest.fixture
def grade(tmp_path):
    def run(kind, cells, ids=(7, 8)):
        grader = Grader(
            ("id",), ("y",), "accuracy", numeric_key=("id",), cells=kind, answers={"y": kind}
        )
        return evaluate(
            grader,
            write_rows(tmp_path / "submission", [["id", "y"], *zip(ids, cells, strict=True)]),
            write_rows(tmp_path / "answers", [["id", "y"], [7, 1], [8, 0]]),
        )

    return run


def id_last(rows):
    return [[*row[1:], row[0]] for row in rows]


def targets_reversed(rows):
    return [[row[0], *row[:0:-1]] for row in rows]


@pytest.mark.parametrize(
    ("name", "change", "repaired"),
    [
        (TOXIC, id_last, False),
        (TOXIC, targets_reversed, True),
        (SPOOKY, id_last, True),
        (SPOOKY, targets_reversed, False),
        (FREESOUND, id_last, True),
        (FREESOUND, targets_reversed, True),
        (HMS, id_last, False),
    ],
)
def test_moved_columns(regrade, name, change, repaired):
    assert len(repairs(regrade(name, change))) == repaired


@pytest.mark.parametrize(
    ("name", "cell", "repaired"),
    [
        (HMS, "0", False),
        (HMS, "0.0", False),
        (HMS, "0.5", True),
        (HMS, "x", True),
        (SPOOKY, "0", True),
        (SPACESHIP, "x", False),
    ],
)
def test_an_extra_column(regrade, name, cell, repaired):
    result = regrade(name, lambda rows: [[*rows[0], "extra"], *([*row, cell] for row in rows[1:])])
    [notice] = [notice for notice in result.notices if "1 extra column" in notice]
    assert ("Upstream" in notice) == repaired


@pytest.mark.parametrize("kind", ["boolean", "binary", "label"])
def test_spaces_around_true_and_false_are_a_repair(grade, kind):
    result = grade(kind, [" True", "False"])
    assert (result.score, len(repairs(result))) == (1, 1)
    assert not repairs(grade(kind, ["True", "False"]))


@pytest.mark.parametrize("kind", ["boolean", "integer", "class-number"])
@pytest.mark.parametrize(("cell", "repaired"), [(" 1 ", False), ("1\u00a0", True)])
def test_only_unusual_spaces_around_numbers_are_a_repair(grade, kind, cell, repaired):
    result = grade(kind, [cell, "0"])
    assert (result.score, len(repairs(result))) == (1, repaired)


@pytest.mark.parametrize("kind", ["boolean", "integer", "label", "class-number"])
@pytest.mark.parametrize(("cells", "ids"), [(["1,0", 0], [7, 8]), ([1, 0], ["7,0", 8])])
def test_a_decimal_comma_in_a_whole_number_is_a_repair(grade, kind, cells, ids):
    result = grade(kind, cells, ids)
    [notice] = repairs(result)
    assert (result.score, "Decimal commas" in notice) == (1, True)


@pytest.mark.parametrize("kind", ["boolean", "label", "class-number"])
@pytest.mark.parametrize("cell", ["1e30", "-1e308", "9" * 30])
def test_a_whole_number_of_any_size_is_just_a_wrong_label(grade, kind, cell):
    result = grade(kind, [cell, "0"])
    assert (result.score, repairs(result)) == (0.5, [])
    assert not grade(kind, ["inf", "0"]).valid


def relabelled(write):
    return lambda rows: [rows[0], *([id_, write(cell.split())] for id_, cell in rows[1:])]


LIST_SPELLINGS = {
    "list": str,
    "tuple": lambda labels: str(tuple(labels)),
    "json": json.dumps,
    "array": lambda labels: str(np.array(labels)),
    "scalars": lambda labels: str(list(np.array(labels))),
    "commas": ",".join,
    "spaced commas": ", ".join,
    "bars": "|".join,
}


@pytest.mark.parametrize("name", ["plant-pathology-2021-fgvc8", "hotel-id-2021-fgvc8"])
@pytest.mark.parametrize("spelling", LIST_SPELLINGS)
def test_lists_in_another_notation_are_a_repair(regrade, name, spelling):
    assert len(repairs(regrade(name, relabelled(LIST_SPELLINGS[spelling])))) == 1


def test_a_single_label_in_a_list_is_a_repair(regrade):
    change = relabelled(lambda words: str([" ".join(words)]))
    assert len(repairs(regrade("plant-seedlings-classification", change))) == 1


@pytest.mark.parametrize(
    ("truth", "predicted", "score"),
    [(["a,b", "c"], ["a,b", "c"], 1), (["a b", "c"], ["a, b", "c d"], 0.57143)],
    ids=["the answers have commas", "a stray comma"],
)
def test_a_comma_that_separates_nothing_stays_in_its_label(tmp_path, truth, predicted, score):
    files = [
        write_rows(tmp_path / name, [["id", "y"], *enumerate(cells)])
        for name, cells in (("submission", predicted), ("answers", truth))
    ]
    result = evaluate(Grader(("id",), ("y",), "label-set-f1"), *files)
    assert (result.score, repairs(result)) == (score, [])


@pytest.mark.parametrize(
    ("kind", "cells", "score", "message"),
    [
        ("boolean", [2, 2], None, "not true, false, 1 or 0 on 2 rows"),
        ("boolean", [-1, -1], None, "not true, false, 1 or 0 on 2 rows"),
        ("boolean", [1, -1], 1, "-1 was read as false"),
        ("boolean", [1, 2], 0.5, "on 1 row: counted wrong"),
        ("class-number", [5, 6], 0, "No predicted label occurs"),
        ("label", ["yes", "no"], 0, "No predicted label occurs"),
    ],
)
def test_labels_that_the_competition_lacks_are_never_scored_in_silence(
    grade, kind, cells, score, message
):
    result = grade(kind, cells)
    assert (result.score, message in " ".join(result.problems + result.notices)) == (score, True)
    assert not any("label" in notice for notice in grade(kind, [0, 1]).notices)


@pytest.mark.parametrize("is_above_header", [False, True])
def test_numpys_commented_header_is_read(tmp_path, is_above_header):
    header = "id,y\n" * is_above_header
    np.savetxt(tmp_path / "s", [[1, 0.5], [2, 3]], delimiter=",", header="id,y")
    comment, rows = (tmp_path / "s").read_text().split("\n", 1)
    (tmp_path / "s").write_text(f"{comment}\n{header}{rows}")
    answers = write_rows(tmp_path / "answers", [["id", "y"], [2, 2], [1, 0.5]])
    result = evaluate(Grader(("id",), ("y",), "mae", numeric_key=("id",)), tmp_path / "s", answers)
    assert (result.score, len(repairs(result))) == (0.5, 1)


@pytest.mark.parametrize("spelling", ["list", "commas"])
def test_a_few_plain_rows_do_not_stop_the_repair_of_lists(regrade, spelling):
    def change(rows):
        return rows[:20] + relabelled(LIST_SPELLINGS[spelling])(rows)[20:]

    assert len(repairs(regrade("plant-pathology-2021-fgvc8", change))) == 1
