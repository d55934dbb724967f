"""A notice says "upstream would not" exactly where upstream refuses or misreads the file."""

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
