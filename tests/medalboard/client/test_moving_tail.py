import random
from collections import Counter

import pytest

from medalboard.client import moving_tail
from medalboard.client.moving_tail import MovingTail, is_full
from webapp.execution import monitoring


def follow(lines, counts, *, kept_from=0):
    """Looks at the log, cut as a worker cuts it, when it has each count of lines."""
    tail, steps = MovingTail(), []
    for count in counts:
        look = "".join(lines[:count][-monitoring.LIVE_LOG_LINES :])[
            -monitoring.LIVE_LOG_CHARACTERS :
        ]
        steps.append(tail.step(look, is_full=is_full(look)))
    return steps, tail.finish("".join(lines[kept_from:]))


def given(steps, remainder):
    return "".join([*(step.text for step in steps), remainder.missed, remainder.rest])


def numbered(count, width=0):
    return [f"{number:{width}}\n" for number in range(count)]


def test_the_client_knows_where_a_worker_cuts():
    assert moving_tail.TAIL_LINES == monitoring.LIVE_LOG_LINES
    assert moving_tail.TAIL_CHARACTERS == monitoring.LIVE_LOG_CHARACTERS


@pytest.mark.parametrize("width", [0, 300])
def test_looks_that_overlap_give_the_log_in_order_as_it_grows(width):
    lines = numbered(2000, width)
    steps, remainder = follow(lines, [0, 3, 3, *range(100, 1901, 100)])
    assert "".join(step.text for step in steps) == "".join(lines[:1900])
    assert (remainder.missed, remainder.rest) == ("", "".join(lines[1900:]))
    assert not any(step.after_gap for step in steps)


def test_a_gap_is_told_at_once_and_filled_at_the_end():
    lines = numbered(2000)
    steps, remainder = follow(lines, [10, 1500])
    assert [step.after_gap for step in steps] == [False, True]
    assert (remainder.missed, remainder.rest) == ("".join(lines[10:1001]), "".join(lines[1500:]))


def test_half_a_line_waits_for_its_end():
    tail = MovingTail()
    steps = [tail.step(look, is_full=False).text for look in ("one\ntw", "one\ntwo\nthr")]
    assert (steps, tail.finish("one\ntwo\nthree").rest) == (["one\n", "two\n"], "three")


@pytest.mark.parametrize("seed", range(60))
def test_every_line_comes_once_however_the_log_repeats_itself(seed):
    chance = random.Random(seed)
    kinds = chance.choice([1, 2, 5, 10**6])
    width = chance.choice([0, 0, 200])
    lines = []
    while len(lines) < 4000:
        line = chance.choice([f"{chance.randrange(kinds):{width}}\n"] * 9 + ["\n"])
        lines += [line] * chance.choice([1] * 200 + [700])
    counts = sorted(chance.sample(range(len(lines)), chance.choice([2, 10, 40])))
    assert Counter(given(*follow(lines, counts)).splitlines(keepends=True)) == Counter(lines)


@pytest.mark.parametrize("kept_from", [250, 1000, 1899, 1950])
def test_a_log_that_lost_its_beginning_repeats_nothing(kept_from):
    lines = numbered(2000)
    steps, remainder = follow(lines, range(100, 1901, 100), kept_from=kept_from)
    assert given(steps, remainder) == "".join(lines[:1900] + lines[max(kept_from, 1900) :])
    assert not remainder.is_whole
