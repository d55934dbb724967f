"""Edit distances, word overlap and accepted answers, by hand and against naive versions."""

import json
import random

import pytest

from graders import GradingFault, evaluate, get_grader
from graders.limits import MAX_TEXT_CHARACTERS
from tests.graders.support import write_rows

SENTENCES = "billion-word-imputation"
MOLECULES = "bms-molecular-translation"
GESTURES = "multi-modal-gesture-recognition"
TWEETS = "tweet-sentiment-extraction"
TOKENS = "text-normalization-challenge-english-language"
QUESTIONS = "tensorflow2-question-answering"


@pytest.fixture
def grade(tmp_path):
    def run(name, truth, predicted):
        grader = get_grader(name)
        paths = [
            write_rows(tmp_path / file, [grader.key + grader.targets, *enumerate(cells)])
            for file, cells in (("submission", predicted), ("answers", truth))
        ]
        return evaluate(grader, *paths)

    return run


@pytest.fixture
def answer(tmp_path):
    def run(lines, long, short, version=1):
        answers = tmp_path / "answers.jsonl"
        answers.write_text(lines)
        rows = [("example_id", "PredictionString"), ("-7_long", long), ("-7_short", short)]
        submission = write_rows(tmp_path / "submission", rows)
        return evaluate(get_grader(QUESTIONS, version), submission, answers)

    return run


def question(long=(-1, -1), short=(), yes_no="NONE", example_id="-7", **formatting):
    long, *short = ({"start_token": start, "end_token": end} for start, end in (long, *short))
    annotation = {"long_answer": long, "short_answers": short, "yes_no_answer": yes_no}
    decoy = '"example_id": "8", "annotations": []'
    fields = {"example_id": example_id, "annotations": [annotation], "document_text": decoy}
    return json.dumps(fields, **formatting) + "\n\n"


def edit_distance(ours, theirs):
    above = list(range(len(theirs) + 1))
    for i, our in enumerate(ours, start=1):
        row = [i]
        for j, their in enumerate(theirs):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (our != their)))
        above = row
    return above[-1]


def random_lists(items, seed):
    generator = random.Random(seed)
    return [generator.choices(items, k=generator.randrange(80)) for _ in range(40)]


def test_levenshtein_counts_code_points(grade, monkeypatch):
    monkeypatch.setattr("graders.metrics.text._BLOCK_ROWS", 16)
    alphabet = 'aA é\u0301😀,"\r\n'
    truth, predicted = (list(map("".join, random_lists(alphabet, seed))) for seed in (1, 2))
    expected = sum(map(edit_distance, truth, predicted)) / len(truth)
    assert grade(MOLECULES, truth, predicted).score == round(expected, 5)


def test_a_sentence_may_be_spaces_or_a_missing_word_but_not_empty(grade):
    assert grade(SENTENCES, ["a b", "NA"], ["   ", "NA"]).score == 1
    assert not grade(SENTENCES, ["a b", "NA"], ["a b", ""]).valid


def test_sequence_error_rate_counts_whole_items(grade):
    items = [-2, -1, 0, 1, 10, 100, 2**64, 2**64 + 1]
    truth, predicted = random_lists(items, 3), random_lists(items, 4)
    expected = sum(map(edit_distance, truth, predicted)) / sum(map(len, truth))
    cells = [[" ".join(map(str, row)) for row in side] for side in (truth, predicted)]
    assert grade(GESTURES, *cells).score == round(expected, 5)


@pytest.mark.parametrize(
    ("cell", "score"),
    [
        *((" 07\t-0\xa0+100\x1f-03 ", 0), ("+007 +00 0100 -3", 0), ("0 7 100 -3", 0.5)),
        *(("7 0 10 3", 0.5), ("", 1), (" ", 1), ("NA", None)),
        *(("7.0", None), ("7,0", None), ("7-3", None), ("1_0", None), ("+", None)),
    ],
)
def test_spellings_of_a_sequence(grade, cell, score):
    assert grade(GESTURES, ["7 0 100 -3"], [cell]).score == score


@pytest.mark.parametrize(
    ("truth", "predicted", "score"),
    [
        ("a b c", "C\xa0c\x1fB\nd", 0.5),
        ("straße", "STRASSE", 0),
        ("οδος", "ΟΔΟΣ", 1),
        ("good", "good!", 0),
        ("none", "None", 1),
        ("", "", 0),
    ],
)
def test_word_jaccard(grade, truth, predicted, score):
    assert grade(TWEETS, [truth], [predicted]).score == score


def test_tokens_match_exactly_but_all_missing_words_are_one(grade):
    assert grade(TOKENS, ["7", "a", "", "NA"], ["007", "a ", "null", "nan"]).score == 0.5


@pytest.mark.parametrize("name", [SENTENCES, MOLECULES, GESTURES, TWEETS])
def test_text_past_the_limit_is_refused_by_name(grade, name):
    assert grade(name, ["1"], ["1" * MAX_TEXT_CHARACTERS]).valid
    [problem] = grade(name, ["1"], ["1" * (MAX_TEXT_CHARACTERS + 1)]).problems
    assert f"limit of {MAX_TEXT_CHARACTERS:,} characters" in problem


@pytest.mark.parametrize(
    ("long", "short", "accuracy", "f1"),
    [
        ("0:10", "YES", 1, 1),
        (" -0 : +010 ", "5:6", 1, 1),
        ("0:10", "", 0.5, 0.66667),
        ("YES", " 3:4", 0.5, 0.66667),
        ("0:1", "NO", 0, 0),
        ("0:1 0", "", None, None),
        ("", " None", None, None),
        ("", "3.0:4.0", None, None),
    ],
)
def test_any_accepted_answer_is_right(answer, long, short, accuracy, f1):
    lines = question((0, 10), [(3, 4), (5, 6)], "YES")
    assert [answer(lines, long, short, version).score for version in (1, 2)] == [accuracy, f1]


def test_right_blanks_count_for_accuracy_and_not_for_f1(answer):
    assert [answer(question(), " ", "None", version).score for version in (1, 2)] == [1, 0]


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": "), (" , ", " : ")])
def test_questions_are_read_however_the_json_is_spaced(answer, separators):
    assert answer(question((1, 2), example_id=-7, separators=separators), "1:2", "").score == 1


@pytest.mark.parametrize("lines", ["", "[]", "{}", question()[:60], question() * 2])
def test_broken_questions_are_our_fault(answer, lines):
    with pytest.raises(GradingFault, match=r"answers\.jsonl"):
        answer(lines, "", "")
