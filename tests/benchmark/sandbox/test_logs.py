"""Following a log by its positions."""

import random

import pytest

from benchmark.sandbox.logs import Log, LogCursor
from benchmark.sandbox.masking import mask_secrets

BAR = "".join(f"{step}/9999\r" for step in range(1000)) + "\n"


@pytest.mark.parametrize(
    ("position", "expected"),
    [
        ((0, 0), Log("bc\nd\nef", 2, 1)),
        ((2, 2), Log("c\nd\nef", 2, 2)),
        ((3, 0), Log("d\nef", 3)),
        ((4, 1), Log("f", 4, 1)),
        ((9, 0), Log("", 4, 2)),
    ],
)
def test_a_log_from_a_position_says_where_it_really_begins(position, expected):
    assert Log("bc\nd\nef", 2, 1).since(position) == expected


def test_a_tail_knows_where_it_was_cut():
    assert Log("ab\ncd\n", 7).tail(6) == Log("ab\ncd\n", 7)
    assert Log("a\nbcdefghij\nk\n", 7).tail(6) == Log("hij\nk\n", 8, 6)


def follow(text, ends, *, kept):
    """What is shown by reading the last characters at each of these lengths, and the gaps."""
    cursor = LogCursor()
    shown = "".join(cursor.advance(Log(text[:end]).tail(kept)) for end in ends)
    shown += cursor.advance(Log(text), is_final=True)
    return shown, [Log(text).between(*gap) for gap in cursor.gaps]


def test_a_reader_who_keeps_up_sees_equal_lines_and_long_progress_bars_once():
    text, draw = "same\n" * 100 + f"{BAR}epoch 1\n{BAR}end", random.Random(0)
    for _ in range(20):
        ends = [end + draw.randrange(50) for end in range(0, len(text), 100)]
        assert follow(text, ends, kept=200) == (text, [])


def test_an_unfinished_line_waits_but_a_progress_bar_does_not():
    cursor = LogCursor()
    assert cursor.advance(Log("a\n1%\r2%")) == "a\n1%\r"
    assert cursor.advance(Log("1%\r2%\r3%\nb", 1)) == "2%\r3%\n"


@pytest.mark.parametrize("after", ["", "next\n"])
def test_a_line_that_is_longer_than_the_tail_is_missed_whole(after):
    long = "x" * 500 + "\n"
    text = f"first\n{long}{after}"
    assert follow(text, [6, len(text)], kept=200) == (f"first\n{after}", [long])


def test_masking_a_wrapped_secret_moves_no_later_line():
    assert mask_secrets("a open-\n  sesame b\nc\n", ["open-sesame"]) == "a [secret]\n b\nc\n"
