"""Rows are paired by id; wrong answers are our fault; messages keep the answers secret."""

import numpy as np
import polars as pl
import pytest

from graders import Grader, GradingFault, evaluate, matching, validate
from graders.reading.trusted import SCORED, read_answer_columns
from graders.registry import answer_reader


@answer_reader("test-filled-rows")
def filled_rows(path):
    return read_answer_columns(path, "id", "y").with_columns(
        pl.col("y").is_not_null().alias(SCORED)
    )


@pytest.fixture
def grade(tmp_path):
    def run(submission, answers, *, judge=evaluate, header="id,y", **fields):
        for name, rows in (("submission", submission), ("answers", answers)):
            (tmp_path / name).write_text("\n".join([header, *rows.split()]))
        grader = Grader.from_dict({"key": ["id"], "targets": ["y"], "metric": "mae"} | fields)
        return judge(grader, tmp_path / "submission", tmp_path / "answers")

    return run


def test_numeric_ids_match_in_any_spelling_and_keep_every_digit(grade):
    answers = "7,1 100,2 9007199254740993,3 9007199254740992,4"
    submission = "9007199254740992,4 9007199254740993.0,3 1e2,2 007,1"
    assert grade(submission, answers, numeric_key=["id"]).score == 0
    assert not grade(submission, answers).valid


def test_a_key_may_span_columns(grade):
    fields = {"header": "trip,time,y", "key": ["trip", "time"], "numeric_key": ["time"]}
    assert grade("b,1,3 a,2.0,2 a,1,4", "a,1,1 a,2,2 b,1,3", **fields).score == 1
    assert "'b' / 1" in grade("b,2,3 a,2,2 a,1,4", "a,1,1 a,2,2 b,1,3", **fields).problems[0]


def test_repeated_keys_pair_in_order_of_appearance(grade):
    assert grade("b,5 a,1 a,2", "a,1 b,5 a,2", repeated_keys=True).score == 0
    assert "occurrence 2" in grade("b,5 a,1", "a,1 b,5 a,2", repeated_keys=True).problems[0]


def test_unknown_keys_can_be_ignored_even_when_repeated(grade):
    result = grade("x,0 b,2 x,0 a,3", "a,1 b,2", ignore_unknown_keys=True)
    assert (result.score, len(result.notices)) == (1, 1)
    assert not grade("a,1 b,2 a,1", "a,1 b,2", ignore_unknown_keys=True).valid


@pytest.mark.parametrize("numeric_key", [[], ["id"]])
def test_an_empty_key_is_ignored_where_unknown_ones_are(grade, numeric_key):
    fields = {"ignore_unknown_keys": True, "numeric_key": numeric_key}
    result = grade(",0 2,2 1,3", "1,1 2,2", **fields)
    assert (result.score, result.notices) == (1, ("1 row ignored: their `id` is not scored.",))
    assert "1 id missing" in grade(",2 1,3", "1,1 2,2", **fields).problems[0]
    assert "empty" in grade(",0 2,2 1,3", "1,1 2,2", numeric_key=numeric_key).problems[0]
    with pytest.raises(GradingFault, match="empty"):
        grade("1,1", "1,1 ,2", **fields)


def test_unscored_rows_are_optional_but_unknown_ones_are_refused(grade):
    fields = {
        "answer_reader": "test-filled-rows",
        "cells": {"name": "number", "optional": True},
        "checks": ["finite-where-scored"],
    }
    assert grade("b, a,2 b,9", "a,1 b, c,", **fields).score == 1
    assert not grade("a,2 x,9", "a,1 b, c,", **fields).valid
    assert "scored column `y`: row 3" in grade("b,1 a, c,1", "a,1 b, c,", **fields).problems[0]


def test_colliding_hashes_do_not_mispair_rows(grade, monkeypatch):
    monkeypatch.setattr(matching, "_hashes", lambda keys: np.zeros(keys.height, np.uint64))
    assert grade("c,3 b,2 a,1 d,4", "a,1 b,2 c,3 d,4").score == 0
    assert not grade("c,3 c,3 d,4 a,1", "a,1 b,2 c,3 d,4").valid


def test_rows_pair_across_slices(grade, monkeypatch):
    monkeypatch.setattr(matching, "_SLICE_ROWS", 7)
    monkeypatch.setattr(matching.pl, "thread_pool_size", lambda: 4)
    rows = [f"row{number},{number}" for number in range(100)]
    answers = " ".join(rows)
    assert grade(" ".join(np.random.default_rng(0).permutation(rows)), answers).score == 0
    assert grade(" ".join([*rows[:98], rows[99], rows[98]]), answers).score == 0
    assert not grade(" ".join([*rows[:99], "other,99"]), answers).valid
    with pytest.raises(GradingFault, match="more than once"):
        grade(f"{answers} row3,0", f"{answers} row3,0")


@pytest.mark.parametrize("answers", ["", "a,1 a,2", "a,1 b,", "a,1 b,x", "a,1,1"])
@pytest.mark.parametrize("judge", [evaluate, validate])
def test_wrong_answers_are_our_fault(grade, answers, judge):
    with pytest.raises(GradingFault, match="answers"):
        grade("a,1 b,2", answers, judge=judge)


def test_answers_of_one_class_have_no_roc_curve(grade):
    with pytest.raises(GradingFault, match="both classes"):
        grade("a,1 b,0", "a,1 b,1", metric="roc-auc")


@pytest.mark.parametrize("submission", ["a,cat b,7 c,x d,y e,z", "a,0.5 z,cat", "z,"])
def test_validation_depends_on_neither_the_answers_values_nor_their_order(grade, submission):
    first, second = (
        grade(submission, answers, judge=validate, metric="accuracy")
        for answers in ("a,cat b,cat c,dog d,dog e,dog", "e,0 d,1 c,1 b,2 a,2")
    )
    assert first == second
    assert first.score is None
