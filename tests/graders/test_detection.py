"""Detection metrics, against hand calculations and plain loops."""

import math
import random

import numpy as np
import pytest
from shapely import affinity, box
from sklearn.metrics import average_precision_score

from graders import GradingFault, evaluate, get_grader, limits, validate
from graders.metrics.detection import pairing
from graders.metrics.detection.cuboids import cuboid_iou
from tests.graders.support import read_rows, write_rows
from tests.perf.boxes import lyft

LYFT = "3d-object-detection-for-autonomous-vehicles"
KUZUSHIJI = "kuzushiji-recognition"
COVID = "siim-covid19-detection"
XRAY = "vinbigdata-chest-xray-abnormalities-detection"
CAR = "1 0 0 0 2 4 2 0 car"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(pairing, "_PAIRS_PER_BLOCK", 50)


@pytest.fixture
def grade(tmp_path):
    def run(name, truth, predicted, *, version=1, judge=evaluate):
        grader = get_grader(name, version)
        header = [*grader.key, *grader.targets]
        answers = [header, *enumerate(truth)]
        if name == XRAY:
            answers = [["image_id", "class_id", "x_min", "y_min", "x_max", "y_max"]]
            answers += [[row, *one] for row, cell in enumerate(truth) for one in groups(cell, 5)]
        submission = write_rows(tmp_path / "submission.csv", [header, *enumerate(predicted)])
        return judge(grader, submission, write_rows(tmp_path / "answers.csv", answers))

    return run


def groups(cell, size):
    tokens = cell.split()
    return [tokens[start : start + size] for start in range(0, len(tokens), size)]


def written(cells):
    return [" ".join(str(token) for one in cell for token in one) for cell in cells]


def polygon_iou(first, second):
    def footprint(x, y, _z, width, length, _height, yaw):
        level = box(x - length / 2, y - width / 2, x + length / 2, y + width / 2)
        return affinity.rotate(level, yaw, use_radians=True)

    top = min(one[2] + one[5] / 2 for one in (first, second))
    bottom = max(one[2] - one[5] / 2 for one in (first, second))
    if math.dist(first[:2], second[:2]) > sum(first[3:5]) + sum(second[3:5]):
        return 0
    shared = footprint(*first).intersection(footprint(*second)).area * max(top - bottom, 0)
    return shared / (math.prod(first[3:6]) + math.prod(second[3:6]) - shared)


def rectangle_iou(first, second):
    first, second = box(*first), box(*second)
    return first.intersection(second).area / first.union(second).area


def rectangle(rng):
    left, top = rng.randint(0, 2), rng.randint(0, 2)
    return left, top, left + rng.randint(3, 6), top + rng.randint(3, 6)


@pytest.mark.parametrize(
    ("name", "truth", "cell", "cause"),
    [
        (LYFT, CAR, "1 0 0 0 2 4 2 car", "groups of 9"),
        (LYFT, CAR, "1 0 0 0 2 4 2 car 0", "text in place of a number"),
        (LYFT, CAR, "nan 0 0 0 2 4 2 0 bus", "confidence"),
        (LYFT, CAR, "1 0 0 0 2 4 2 inf bus", "infinite yaw"),
        (KUZUSHIJI, "a 0 0 2 2", " ", "only whitespace"),
        (KUZUSHIJI, "a 0 0 2 2", "a  1", "text in place of a number"),
        (KUZUSHIJI, "a 0 0 2 2", "a 1 1 " * (limits.MAX_BOXES_PER_ROW + 1), "limit of 10,000"),
        (COVID, "a 1 0 0 1 1", "NA", "empty or missing"),
        (COVID, "a 1 0 0 1 1", "b 1 0 0 1 inf", "infinite"),
        (XRAY, "0 0 0 1 1", " ", "only whitespace"),
        (XRAY, "0 0 0 1 1", "none 1 0 0 1 1", "text in place of a number"),
        (XRAY, "0 0 0 1 1", "inf 1 0 0 1 1", "infinite"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_cell_is_refused_with_its_cause(grade, name, truth, cell, cause):
    [problem] = grade(name, [truth], [cell], judge=validate).problems
    assert cause in problem
    assert "row 2" in problem


@pytest.mark.parametrize(
    ("name", "truth", "cell", "score", "repaired"),
    [
        (LYFT, CAR, f" {CAR}  {CAR}\t", 1, True),
        (LYFT, CAR, "   ", 0, False),
        (LYFT, CAR, f"{CAR} 1 0 0 0 2 4 2 0 ", 1, False),
        (LYFT, CAR, f"-inf{CAR[1:]} inf 9 9 9 1 1 1 0 car", 0.5, False),
        (LYFT, CAR, f"2 1e308 0 0 1e308 1e308 1e308 1e308 car {CAR}", 0.5, False),
        (KUZUSHIJI, "a 0 0 2 2", "a 1 1 ", 1, True),
        (KUZUSHIJI, "a 0 0 2 2", "a nan 1 a 1 Infinity a 1e0 +1.", 0.5, False),
        (KUZUSHIJI, "a 0 0 2 2", "None", 0, False),
        (KUZUSHIJI, "a 0 0 2 2", " ".join(["a 1 1"] * limits.MAX_BOXES_PER_ROW), 0.0002, False),
        (COVID, "a 1 0 0 1 1", " a\t1  0 0 1 1 ", 1, False),
        (XRAY, "0 0 0 1 1 3 0 0 1 1", "-0.9 1 0 0 1 1 3.9 1 0 0 1 1 1e300 1 0 0 1 1", 0.5, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_odd_but_usable_cells_are_scored(grade, name, truth, cell, score, repaired):
    result = grade(name, [truth], [cell])
    assert result.score == score
    assert any("Upstream" in notice for notice in result.notices) == repaired


@pytest.mark.parametrize("numbers", ["0 0 0 0 4 2 0", "0 0 inf 2 4 2 0", "0 0 0 2 4 2 nan"])
def test_a_degenerate_cuboid_is_refused_if_scored_and_never_passes_validation(grade, numbers):
    predicted, bus = [f"{CAR} 1 {numbers} bus"], CAR.replace("car", "bus")
    assert grade(LYFT, [CAR], predicted).score == 1
    assert "row 2" in grade(LYFT, [bus], predicted).problems[0]
    checked = grade(LYFT, [CAR], predicted, judge=validate)
    assert checked == grade(LYFT, [bus], predicted, judge=validate)
    assert checked == grade(LYFT, [bus], predicted)
    assert "Remove such boxes" in checked.problems[0]


@pytest.mark.parametrize(
    ("name", "truth", "cell"), [(LYFT, "1 0 0 0 0 4 2 0 car", CAR), (KUZUSHIJI, "", "a 1 1")]
)
def test_unusable_answers_are_our_fault(grade, name, truth, cell):
    with pytest.raises(GradingFault, match="answers"):
        grade(name, [truth], [cell])


def test_a_cuboid_has_no_second_choice_and_ties_go_to_the_first_true_box(grade):
    truth = [f"{CAR} 1 0.5 0 0 2 4 2 0 car"]
    # The second prediction is midway, so it falls to the first box, which is taken.
    assert grade(LYFT, truth, [f"{CAR} 0.5 0.25 0 0 2 4 2 0 car"]).score == 0.5


@pytest.mark.parametrize("length", [1e18, 1e20, 1e30])
def test_a_cuboid_that_is_endless_and_thin_hits_nothing(grade, length):
    needles = [(1, 500, 500, 0, 1e-6 / length, length, 1000, yaw / 7, "car") for yaw in range(500)]
    assert grade(LYFT, ["1 0 0 0 2 4 2 0.3 car"], written([needles])).score == 0


def test_cuboid_overlap_equals_polygon_clipping():
    rng = np.random.default_rng(0)
    first, second = rng.uniform(0.2, 4, (2, 7, 900))
    for boxes in (first, second):
        boxes[:6, 300:] = np.ceil(boxes[:6, 300:])  # shared edges and corners
        boxes[6, 600:] = rng.integers(-4, 5, 300) * np.pi / 2
    expected = [polygon_iou(*pair) for pair in zip(first.T, second.T, strict=True)]
    assert cuboid_iou(first, second) == pytest.approx(expected, abs=1e-9)


def test_cuboid_map_equals_a_plain_loop(tmp_path):
    def of_class(cell, name):
        return [[*map(float, one[:8])] for one in groups(cell, 9) if one[8] == name]

    def precisions(truth, predicted):
        ranked = sorted(predicted, key=lambda one: -one[0])
        overlaps = [[polygon_iou(guess[1:], one[1:]) for one in truth] for guess in ranked]
        for threshold in np.arange(10, 20) / 20:
            taken, at_hits = set(), []
            for rank, overlap in enumerate(overlaps, 1):
                if max(overlap) > threshold and np.argmax(overlap) not in taken:
                    taken.add(np.argmax(overlap))
                    at_hits.append(len(taken) / rank)
            yield sum(max(at_hits[start:]) for start in range(len(at_hits))) / len(truth)

    submission, answers = lyft(tmp_path, scale=0.002)
    cells, scores = dict(read_rows(submission)), []
    for sample, truth in read_rows(answers)[1:]:
        names = {one[8] for one in groups(truth, 9)}
        by_class = [[*precisions(of_class(truth, n), of_class(cells[sample], n))] for n in names]
        scores.append(np.mean(by_class))
    score = evaluate(get_grader(LYFT), submission, answers).score
    assert 0.1 < score == round(np.mean(scores), 5)


@pytest.mark.parametrize("seed", range(3))
def test_point_f1_equals_a_plain_loop(grade, seed):
    rng = random.Random(seed)
    truth = [[(rng.choice("ab"), *rectangle(rng)) for _ in range(6)] for _ in range(20)]
    predicted = [
        [(rng.choice("abc"), rng.randint(0, 8), rng.randint(0, 8)) for _ in range(row)]
        for row in range(20)
    ]
    hits = 0
    for boxes, points in zip(truth, predicted, strict=True):
        free = list(points)
        for label, x, y, width, height in boxes:
            for point in free:
                if point[0] == label and x < point[1] < x + width and y < point[2] < y + height:
                    free.remove(point)
                    hits += 1
                    break
    expected = 2 * hits / sum(map(len, truth + predicted))
    assert grade(KUZUSHIJI, written(truth), written(predicted)).score == round(expected, 5)


@pytest.mark.parametrize("seed", range(3))
def test_padded_map_equals_scikit_learn_on_plainly_matched_boxes(grade, seed):
    rng = random.Random(seed)

    def cells(labels):
        return [
            [(rng.choice(labels), rng.randint(-1, 3), *rectangle(rng)) for _ in range(count)]
            for count in rng.choices(range(1, 7), k=30)
        ]

    truth, predicted, scores = cells("ab"), cells("abc"), []
    for label in "ab":
        entries = []
        for boxes, guesses in zip(truth, predicted, strict=True):
            free = [one[2:] for one in boxes if one[0] == label]
            ranked = sorted((one for one in guesses if one[0] == label), key=lambda one: -one[1])
            entries += [] if free or ranked else [(False, 0)]
            for guess in ranked:
                overlaps = [rectangle_iou(guess[2:], one) for one in free]
                entries.append((hit := max(overlaps, default=0) > 0.5, guess[1]))
                if hit:
                    del free[np.argmax(overlaps)]
            entries += [(True, 0)] * len(free)
        scores.append(average_precision_score(*zip(*entries, strict=True)))
    assert grade(COVID, written(truth), written(predicted)).score == round(np.mean(scores), 5)


@pytest.mark.parametrize(("misses", "score"), [(99, 0.01), (100, 0)])
def test_only_the_most_confident_hundred_of_a_label_count(grade, misses, score):
    cell = "0 0.1 0 0 1 1" + " 0 0.5 5 5 6 6" * misses
    assert grade(XRAY, ["0 0 0 1 1"], [cell], version=2).score == score


def test_a_recall_of_exactly_seven_tenths_falls_short_of_its_point(grade):
    predicted = ["0 1 0 0 1 1"] * 7 + ["1 1 0 0 1 1"] * 3
    assert grade(XRAY, ["0 0 0 1 1"] * 10, predicted, version=2).score == round(70 / 101, 5)


def test_version_1_inflates_boxes_and_cannot_hit_the_first_one_written(grade):
    truth = ["5 100 100 110 110 2 100 100 110 110", "2 100 100 110 110"]
    predicted = ["2 1 110 110 120 120", "2 1 100 100 110 110"]
    assert grade(XRAY, truth, predicted).score == 0.5  # label 2 is perfect, label 5 unguessed
    # With true corners, label 2 has a miss, then a hit: precision 1/2 up to recall 1/2.
    assert grade(XRAY, truth, predicted, version=2).score == round(51 / 101 / 4, 5)
    only_first = ["5 1 100 100 110 110", "9 1 0 0 1 1"]
    assert [grade(XRAY, truth, only_first, version=v).score for v in (1, 2)] == [0, 0.5]
