"""Answers are ours: no limit applies to them, and their unused columns may hold anything."""

import gzip

import pytest

from graders import Grader, GradingFault, evaluate, limits

GRADER = Grader.from_dict({"key": ["id"], "targets": ["y"], "metric": "mae"})
SUBMISSION = "id,y\ncafé,1\nb,4\n"
ANSWERS = "id,body,y\ncafé,{},2\nb,text,2\n"
PLAIN = ANSWERS.format("text")


@pytest.fixture
def score(tmp_path):
    def run(answers, grader=GRADER):
        submission, path = tmp_path / "submission", tmp_path / "answers [1].csv"
        submission.write_bytes(SUBMISSION.encode())
        is_text = isinstance(answers, str)
        path.write_bytes(answers.encode(errors="surrogateescape") if is_text else answers)
        return evaluate(grader, submission, path).score

    return run


@pytest.mark.parametrize(
    "cell",
    ['"<a href=""x"">\r\n,,\n</a>"', "zero\0byte", "not\udcff\udc81utf-8", "lone\rreturn"],
    ids=["html", "zero-byte", "invalid-utf-8", "carriage-return"],
)
def test_an_unused_column_may_hold_anything(score, cell):
    assert score(ANSWERS.format(cell)) == 1.5


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_SUBMISSION_BYTES", 50), ("MAX_LINE_BYTES", 50), ("MAX_CELLS", 4)]
)
def test_limits_for_submissions_do_not_apply(score, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    assert score(ANSWERS.format("x" * 100)) == 1.5


@pytest.mark.parametrize("name", ["x^2", "x\x01", "x\u0680"])
def test_a_header_that_begins_as_zlib_does_is_text_in_either_file(tmp_path, name):
    submission, answers = tmp_path / "submission", tmp_path / "answers"
    submission.write_bytes(f"{name},id,y\n0,a,1\n0,b,4\n".encode())
    answers.write_bytes(f"{name},id,y\n0,a,2\n0,b,2\n".encode())
    assert evaluate(GRADER, submission, answers).score == 1.5


def test_targets_are_named_from_the_header_alone(score, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SUBMISSION_BYTES", 50)
    grader = Grader.from_dict({"key": ["id"], "targets": ["*"], "metric": "mae"})
    assert score(f"id,y\ncafé,2.{'0' * 100}\nb,2\n", grader) == 1.5


SAVED_BY_HAND = {
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "windows-1252": PLAIN.encode("windows-1252"),
    "gzip": gzip.compress(PLAIN.encode()),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "semicolons": PLAIN.replace(",", ";"),
    "title": "Answers\n" + PLAIN,
    "blank-rows": PLAIN.replace("\n", "\n\n"),
    "end-mark": PLAIN + "\x1a",
    "stray-quotes": 'id,y,body\ncafé,2,5" nail\nb,2,6" nail\n',
    "short-row": "id,y,body\ncafé,2\nb,2,text\n",
    "other-order": "y,body,id\n2,text,café\n2,text,b\n",
}


@pytest.mark.parametrize("name", SAVED_BY_HAND)
def test_answers_are_repaired_like_submissions(score, name):
    assert score(SAVED_BY_HAND[name]) == 1.5


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ("id,body,y\ncafé,text,2\nb,1,500,2\n", "more cells than the header"),
        ('id,y,body\ncafé,2,"open\nb,2,text\n', "never closed"),
        ("id,body\ncafé,text\n", "column missing"),
        ("id,body,y\n", "no rows"),
        ("", "is empty"),
    ],
)
def test_skipping_columns_hides_no_fault(score, answers, cause):
    with pytest.raises(GradingFault, match=cause):
        score(answers)
