"""Following a log by its offsets."""

import random

import pytest

from benchmark.sandbox.logs import Log, LogCursor
from benchmark.sandbox.masking import mask_secrets


@pytest.mark.parametrize(
    ("offset", "expected"),
    [(0, Log("c\nd\ne", 2)), (3, Log("d\ne", 3)), (4, Log("e", 4)), (9, Log("", 4))],
)
def test_a_log_from_a_line_says_where_it_really_begins(offset, expected):
    assert Log("c\nd\ne", 2).from_line(offset) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ab\ncd\n", Log("ab\ncd\n", 7)),
        ("ab\ncd\nef\n", Log("cd\nef\n", 8)),
        ("abcd\nef\ng", Log("ef\ng", 8)),
        ("a\nbcdefghij\n", Log("fghij\n", 8)),
    ],
)
def test_a_tail_is_cut_between_lines_where_it_can_be(text, expected):
    assert Log(text, 7).tail(6) == expected


def test_equal_lines_are_each_shown_once_wherever_the_reads_fall():
    text, draw = "same\n" * 200 + "10%\r" * 20 + "\nsame\nend", random.Random(0)
    for _ in range(200):
        cursor = LogCursor()
        ends = [end + draw.randrange(20) for end in range(0, len(text), 40)]
        shown = [cursor.advance(Log(text[:end]).tail(200)) for end in ends]
        assert "".join(shown) + cursor.advance(Log(text), is_final=True) == text


def test_an_unfinished_line_waits_but_a_progress_bar_does_not():
    cursor = LogCursor()
    assert cursor.advance(Log("a\n1%\r2%")) == "a\n1%\r"
    assert cursor.advance(Log("1%\r2%\r3%\nb", 1)) == "2%\r3%\n"


def test_a_progress_bar_that_outgrows_the_tail_goes_on():
    text, cursor = "".join(f"{step}/9999\r" for step in range(1000)) + "\n", LogCursor()
    ends = [*range(0, len(text), 300), len(text)]
    assert "".join(cursor.advance(Log(text[:end]).tail(1000)) for end in ends) == text


def test_masking_a_wrapped_secret_moves_no_later_line():
    assert mask_secrets("a open-\n  sesame b\nc\n", ["open-sesame"]) == "a [secret]\n b\nc\n"
