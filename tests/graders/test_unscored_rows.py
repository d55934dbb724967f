"""Where only some rows are scored, no refusal tells which."""

from itertools import combinations

import pytest

from graders import evaluate, get_grader, validate

IDS = {
    "osic-pulmonary-fibrosis-progression": [f"p_{week}" for week in range(5)],
    "ventilator-pressure-prediction": list("01234"),
    "stanford-covid-vaccine": list("abcde"),
    "jigsaw-toxic-comment-classification-challenge": list("abcde"),
}
# The cells of a scored and of an unscored row of the answers.
ANSWERS = {
    "osic-pulmonary-fibrosis-progression": ("2000", ""),
    "ventilator-pressure-prediction": ("5,0", "5,1"),
    "stanford-covid-vaccine": ("1,1,1,1,1,True", "1,1,1,1,1,False"),
    "jigsaw-toxic-comment-classification-challenge": (
        "{0},{0},{0},{0},{0},{0}",
        "-1,-1,-1,-1,-1,-1",
    ),
}


@pytest.fixture(params=IDS)
def name(request):
    return request.param


@pytest.fixture
def judged(name, tmp_path):
    grader = get_grader(name)

    def judged(judge, *, scored, blank=(), left_out=(), repeated=()):
        cells = [
            ANSWERS[name][row not in scored].format(sum(each < row for each in scored) % 2)
            for row in range(5)
        ]
        answers = [",".join([*grader.key, *grader.answer_kinds])]
        answers += [f"{key},{cell}" for key, cell in zip(IDS[name], cells, strict=True)]
        rows = [",".join([*grader.key, *grader.targets])]
        for row in [*(row for row in range(5) if row not in left_out), *repeated]:
            cell = "" if row in blank else "0.5"
            rows.append(",".join([IDS[name][row], *[cell] * len(grader.targets)]))
        for file, lines in {"answers.csv": answers, "s.csv": rows}.items():
            (tmp_path / file).write_text("\n".join(lines))
        return judge(grader, tmp_path / "s.csv", tmp_path / "answers.csv")

    return judged


@pytest.mark.parametrize(
    "fault",
    [
        {"blank": range(5)},
        {"blank": [1]},
        {"left_out": [1]},
        {"left_out": [0, 1, 2]},
        {"repeated": [1]},
        {"left_out": [1], "blank": [2]},
    ],
    ids=str,
)
def test_a_refusal_is_the_same_whichever_rows_are_scored(judged, fault):
    choices = list(combinations(range(5), 3))
    [checked] = {judged(validate, scored=scored, **fault) for scored in choices}
    assert checked.problems
    graded = {judged(evaluate, scored=scored, **fault) for scored in choices}
    assert {each for each in graded if each.score is None} == {checked}


def test_a_blank_matters_only_in_a_scored_row_and_its_refusal_is_not_free(judged):
    whole = judged(evaluate, scored=(0, 1, 2))
    assert judged(evaluate, scored=(0, 1, 2), blank=[4]).score == whole.score is not None
    refused = judged(evaluate, scored=(0, 1, 2), blank=[1])
    assert (refused.score, refused.is_malformed) == (None, False)
