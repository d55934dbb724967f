"""Run-length masks: cases worked by hand, and seeded comparisons with painted images."""

import math

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt, gaussian_filter
from sklearn.metrics import f1_score, fbeta_score

from graders import Grader, GradingFault, evaluate, get_grader, limits, validate
from graders.metrics.segmentation import run_lengths
from graders.metrics.segmentation.volumes import hausdorff_distance
from tests.graders.support import write_rows

TGS = "tgs-salt-identification-challenge"
UW_MADISON = "uw-madison-gi-tract-image-segmentation"
HUGE = "9" * 30


@pytest.fixture
def grade(tmp_path):
    """Grade (true, predicted) pairs of masks on images of one shape."""

    def grade_masks(pairs, *, shape=(10, 10), judge=evaluate, **declared):
        answers = {"mask": "run-lengths", "height": "integer", "width": "integer"}
        defaults = {"key": ["id"], "targets": ["mask"], "metric": "mask-dice", "answers": answers}
        true = [(row, mask, *shape) for row, (mask, _) in enumerate(pairs)]
        predicted = [(row, mask) for row, (_, mask) in enumerate(pairs)]
        return judge(
            Grader.from_dict(defaults | declared),
            write_rows(tmp_path / "submission.csv", [("id", "mask"), *predicted]),
            write_rows(tmp_path / "answers.csv", [("id", *answers), *true]),
        )

    return grade_masks


def encoded(pixels):
    edges = np.flatnonzero(np.diff(pixels.ravel(), prepend=False, append=False))
    return " ".join(f"{begin + 1} {end - begin}" for begin, end in edges.reshape(-1, 2))


def blobs(random, shape, share):
    field = gaussian_filter(random.random(shape), random.choice([0, 1, 4]))
    return field >= np.quantile(field, 1 - share)


def hausdorff_by_transform(first, second, spacing):
    pairs = (first, second), (second, first)
    return max(distance_transform_edt(~to, sampling=spacing)[start].max() for start, to in pairs)


@pytest.mark.parametrize(
    ("predicted", "dice"),
    [
        ("91 10", 1),
        ("91 4 95 6", 1),
        ("  +091\t5\n96\u00a0 5 ", 1),
        ("86 10", 0.5),
        ("91 500", 1),
        (f"91 {HUGE}", 1),
        (f"91 {2**63 - 1} {2**63 - 1} {2**63 - 1}", 1),
        (f"91 10 {HUGE} 1", 1),
        ("91 20 101 5 101 5", 1),
        ("101 5", 0),
        *((nothing, 0) for nothing in ("", "   ", "nan", "None")),
    ],
)
def test_accepted_masks(grade, predicted, dice):
    # The second image would take in whatever ran over from the first.
    assert grade([("91 10", predicted), ("", "")]).score == (dice + 1) / 2


@pytest.mark.parametrize(
    ("predicted", "cause", "shown"),
    [
        ("1 2 5 4.0", "whole numbers", "4.0"),
        ("1 2 1e1", "whole numbers", "1e1"),
        ("-", "whole numbers", "-"),
        (f"-{HUGE} 1", "whole numbers", f"-{HUGE}"),
        ("7", "odd count", "7"),
        ("1 2 5", "odd count", "1 2 5"),
        ("0 2", "below 1", "0 2"),
        ("1 2 500 0", "below 1", "500 0"),
        ("1 -2", "below 1", "1 -2"),
        ("1 1 9 1 5 1", "smaller than", "5 1"),
        ("300 1 200 1", "smaller than", "200 1"),
        ("1 5 5 1", "overlaps", "5 1"),
        ("3 1 3 1", "overlaps", "3 1"),
        ("91 50 100 1", "overlaps", "100 1"),
    ],
)
@pytest.mark.parametrize("judge", [evaluate, validate])
def test_a_refusal_shows_the_cause_and_the_place(grade, judge, predicted, cause, shown):
    [problem] = grade([("1 1", "50 9"), ("1 1", predicted), ("1 1", "")], judge=judge).problems
    assert cause in problem
    assert f"row 3 ({shown!r})" in problem


def test_every_kind_of_fault_is_listed_across_batches(grade, monkeypatch):
    monkeypatch.setattr(run_lengths, "BATCH_SIZE", 4)
    masks = ["1 1", "x 1", "", "1 2 3", "0 1", "5 1 2 1", "1 3 2 1", "1 1", "y y"]
    problems = grade([("1 1", mask) for mask in masks]).problems
    places = ["row 3 ('x'), row 10 ('y')", "row 5 ", "row 6 ", "row 7 ", "row 8 "]
    assert all(place in problem for place, problem in zip(places, problems, strict=True))


def test_a_required_mask_may_be_spaces_or_the_word_for_empty(grade):
    cells = {"name": "run-lengths", "optional": False, "empty": "-"}
    assert grade([("", "-"), ("", " ")], cells=cells).score == 1
    [problem] = grade([("", ""), ("", "NaN")], cells=cells).problems
    assert "write '-' for no pixels) on 2 rows" in problem


def test_the_limit_on_runs_is_named(grade, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RUNS_PER_ROW", 3)
    assert grade([("11 3", "11 1   12 1   13 1")]).score == 1
    [problem] = grade([("1 4", "1 1 2 1 3 1 4 1")]).problems
    assert "limit of 3 runs" in problem


def test_a_trillion_pixels_are_scored_on_their_runs(grade):
    pair = f"1 {6 * 10**11}", f"{4 * 10**11 + 1} {10**12}"
    assert grade([pair], shape=(10**6, 10**6)).score == 0.33333


@pytest.mark.parametrize(
    ("true", "changes", "cause"),
    [
        ("1 5 2 1", {}, "overlap"),
        ("", {"metric": "mask-f-beta"}, "empty"),
        ("", {"options": {"skip_empty": True}}, "empty"),
        ("1 1", {"shape": (0, 5)}, "height and width"),
        ("1 1", {"answers": {"mask": "run-lengths"}}, "height and width"),
    ],
)
def test_unusable_answers_are_our_fault(grade, true, changes, cause):
    with pytest.raises(GradingFault, match=cause):
        grade([(true, "1 1")], **changes)


@pytest.mark.parametrize("batch_size", [50, run_lengths.BATCH_SIZE])
def test_overlap_metrics_equal_scikit_learns(grade, monkeypatch, batch_size):
    monkeypatch.setattr(run_lengths, "BATCH_SIZE", batch_size)
    random = np.random.default_rng(batch_size)
    true, predicted = random.random((2, 60, 100)) < random.choice([0, 0.1, 0.9, 1], (2, 60, 1))
    pairs = list(zip(map(encoded, true), map(encoded, predicted), strict=True))
    dice = f1_score(true, predicted, average="samples", zero_division=1)
    assert grade(pairs).score == round(dice, 5)
    pooled = fbeta_score(true, predicted, beta=0.5, average="micro")
    assert grade(pairs, metric="mask-f-beta", options={"beta": 0.5}).score == round(pooled, 5)


@pytest.mark.parametrize(
    ("true", "predicted", "published", "corrected"),
    [
        ("", "", 1, 1),
        ("", "1 1", 0, 0),
        ("1 100", "1 50", 0, 0),
        ("1 100", "1 70", 0.4, 0.4),
        ("1 100", "1 71", 0.5, 0.5),
        ("1 8000", "", 0.6, 0),
        ("1 8000", "10202 5", 0.6, 0),
        ("1 10201", " ", 1, 0),
    ],
)
def test_salt_in_both_versions(tmp_path, true, predicted, published, corrected):
    answers = write_rows(tmp_path / "answers.csv", [("id", "rle_mask"), ("a", true)])
    submission = write_rows(tmp_path / "submission.csv", [("id", "rle_mask"), ("a", predicted)])
    scores = [evaluate(get_grader(TGS, version), submission, answers).score for version in (1, 2)]
    assert scores == [published, corrected]


@pytest.mark.parametrize("seed", range(60))
def test_hausdorff_distance_equals_a_distance_transforms(seed):
    random = np.random.default_rng(seed)
    shape, spacing = random.integers(1, 50, 3), random.uniform(0.2, 2, 3)
    first, second = (blobs(random, shape, random.choice([1e-4, 0.02, 0.3, 1])) for _ in range(2))
    if seed % 3 == 0:
        second = np.roll(first, seed % 4, axis=1)
    expected = hausdorff_by_transform(first, second, spacing)
    assert hausdorff_distance(first, second, spacing) == pytest.approx(expected, abs=1e-12)


def test_scans_equal_painted_volumes_in_any_row_order(tmp_path):
    random = np.random.default_rng(0)
    shares = [(0.02, 0.03), (0.2, 0.01), (0, 0), (0, 0.1), (0.1, 0), (0.004, 0.5), (0.01, 0.01)]
    answers, submission, dice, distances = [], [], [], []
    for scan, (true_share, predicted_share) in enumerate(shares):
        depth, width, height = grid = random.integers(5, 30, 3)
        true, predicted = (
            np.stack([blobs(random, grid, share) & (share > 0) for _ in range(3)])
            for share in (true_share, predicted_share)
        )
        for organ, z in np.ndindex(3, depth):
            key = f"case1_day{scan}_slice_{3 * z + 7:04}", organ
            answer, guess = true[organ, z], predicted[organ, z]
            answers.append((*key, encoded(answer), float(width), float(height)))
            submission.append((*key, encoded(guess)))
            if total := answer.sum() + guess.sum():
                dice.append(2 * (answer & guess).sum() / total)
        true, predicted = true.any(axis=0), predicted.any(axis=0)
        if 0 < predicted.sum() <= 10 * true.sum():
            distances.append(hausdorff_by_transform(true, predicted, 1 / grid) / math.sqrt(3))
        elif true.any() or predicted.any():
            distances.append(1)
    random.shuffle(answers)
    header = ("id", "class", "predicted", "image_width", "image_height")
    result = evaluate(
        get_grader(UW_MADISON),
        write_rows(tmp_path / "submission.csv", [header[:3], *submission]),
        write_rows(tmp_path / "answers.csv", [header, *answers]),
    )
    assert result.score == round(0.4 * np.mean(dice) + 0.6 * (1 - np.mean(distances)), 5)
