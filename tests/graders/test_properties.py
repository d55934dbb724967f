"""Seeded properties of every declared grader, starting from its vector `noisy.csv`."""

import math
import random

import pytest

from graders import evaluate, get_grader, known_graders
from graders.answers import resolve_targets
from tests.graders.support import VECTORS, answers_of, read_rows, write_rows

pytestmark = pytest.mark.usefixtures("answers_read_once")

JUNK_CELLS = [
    *("", " ", "nan", "inf", "-inf", "1e308", "-1e308", "1e-320", "9" * 30, "-1", "0", "0.5"),
    *("NA", "True", "1,5", "1 2 3", "1 1 -1 nan", "a:b", "[1]", "'", '"', "é😀", "\n", "x" * 999),
]
JUNK_BYTES = [b"", b",", b'"', b'""', b"\n", b"\r", b"\0", b"\xff", b";", b" ", b"-", b"e9"]


class Subject:
    def __init__(self, name, version, folder):
        self.answers = answers_of(name)
        self.grader = resolve_targets(get_grader(name, version), self.answers)
        self.original = VECTORS / name / "noisy.csv"
        self.header, *self.rows = read_rows(self.original)
        self.path = folder / "submission"
        self.random = random.Random(name)

    def grade_file(self, path):
        return evaluate(self.grader, path, self.answers)

    def grade(self, rows, header=None):
        return self.grade_file(write_rows(self.path, [header or self.header, *rows]))

    def key_of(self, row):
        return tuple(row[self.header.index(name)] for name in self.grader.key)


@pytest.fixture(params=known_graders(), ids=lambda param: f"{param[0]}-v{param[1]}")
def subject(request, tmp_path):
    return Subject(*request.param, tmp_path)


def assert_scored_or_refused(result):
    assert bool(result.problems) == (result.score is None)
    assert result.score is None or math.isfinite(result.score)
    # That refusal comes from scoring, so validation would have passed the file.
    assert not any("no finite score" in problem for problem in result.problems)


def test_row_and_column_order_change_nothing(subject):
    expected = subject.grade_file(subject.original).score
    assert expected is not None
    # Rows that share a key are paired in order, so the stable sort keeps them so.
    places = {subject.key_of(row): subject.random.random() for row in subject.rows}
    rows = sorted(subject.rows, key=lambda row: places[subject.key_of(row)])
    assert subject.grade([row[::-1] for row in rows], subject.header[::-1]).score == expected


@pytest.mark.parametrize("copies", [0, 2], ids=["dropped", "repeated"])
def test_a_dropped_or_repeated_row_is_refused_unless_it_is_not_scored(subject, copies):
    expected = subject.grade_file(subject.original).score
    grader, rows = subject.grader, subject.rows
    may_be_unscored = grader.ignore_unknown_keys or grader.answer_reader
    for index in subject.random.sample(range(len(rows)), min(3, len(rows))):
        result = subject.grade(rows[:index] + [rows[index]] * copies + rows[index + 1 :])
        assert not result.valid or (may_be_unscored and result.score == expected)


def test_junk_cells_never_raise_or_give_an_infinite_score(subject):
    for junk in JUNK_CELLS:
        rows = [list(row) for row in subject.rows]
        column = subject.header.index(subject.random.choice(subject.grader.targets))
        for row in subject.random.choice([rows, rows[:1]]):
            row[column] = junk
        assert_scored_or_refused(subject.grade(rows))


def test_junk_bytes_never_raise_or_give_an_infinite_score(subject):
    for junk in JUNK_BYTES:
        data = bytearray(subject.original.read_bytes())
        for _ in range(subject.random.randint(1, 4)):
            start = subject.random.randrange(len(data))
            data[start : start + subject.random.randint(0, 3)] = junk
        subject.path.write_bytes(data)
        assert_scored_or_refused(subject.grade_file(subject.path))
