"""Hard labels, label sets and rankings: by hand, and against other implementations."""

from itertools import combinations

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from graders import Grader, GradingFault, evaluate, get_grader, validate
from graders.limits import MAX_WORDS_PER_ROW
from graders.metrics import classification
from tests.graders.support import write_rows

APTOS = "aptos2019-blindness-detection"
CASSAVA = "cassava-leaf-disease-classification"
FASHION = "h-and-m-personalized-fashion-recommendations"
HERBARIUM = "herbarium-2020-fgvc7"
HOTEL = "hotel-id-2021-fgvc8"
INATURALIST = "inaturalist-2019-fgvc6"
KEYWORDS = "facebook-recruiting-iii-keyword-extraction"
NFL = "nfl-player-contact-detection"
PADDY = "paddy-disease-classification"
PATHOLOGY = "plant-pathology-2021-fgvc8"
SEEDLINGS = "plant-seedlings-classification"
SPEECH = "tensorflow-speech-recognition-challenge"
WHALE = "whale-categorization-playground"


def declared(metric, **fields):
    return Grader.from_dict({"key": ["id"], "targets": ["y"], "metric": metric, **fields})


@pytest.fixture
def grade(tmp_path):
    def run(grader, truth, predicted, *, version=1, task=evaluate):
        if isinstance(grader, str):
            grader = get_grader(grader, version)
        header = [*grader.key, *grader.targets]
        return task(
            grader,
            write_rows(tmp_path / "submission", [header, *reversed(list(enumerate(predicted)))]),
            write_rows(tmp_path / "answers", [header, *enumerate(truth)]),
        )

    return run


def spaced(lists):
    return [" ".join(map(str, items)) for items in lists]


def average_precision(truth, guesses, k):
    hits, total = set(), 0
    for rank, guess in enumerate(guesses[:k], start=1):
        if guess in truth and guess not in hits:
            hits.add(guess)
            total += len(hits) / rank
    return total / min(len(set(truth)), k)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("error-rate", metrics.zero_one_loss),
        ("matthews-correlation", metrics.matthews_corrcoef),
        (
            "quadratic-weighted-kappa",
            lambda *labels: metrics.cohen_kappa_score(*labels, weights="quadratic"),
        ),
    ],
)
def test_label_metrics_equal_scikit_learns(grade, metric, reference, seed):
    random = np.random.default_rng(seed)
    truth = random.choice([0, 1, 2, 10], 301)
    predicted = np.where(random.random(301) < 0.5, truth, random.choice([-3, 1, 9, 100], 301))
    assert grade(declared(metric), truth, predicted).score == round(reference(truth, predicted), 5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("ignore_unknown", [False, True])
def test_label_set_f1_equals_scikit_learns(grade, monkeypatch, ignore_unknown, seed):
    monkeypatch.setattr(classification, "_BATCH_BYTES", 200)
    random = np.random.default_rng(seed)
    truth, predicted = (
        [random.integers(0, classes, random.integers(0, 7)) for _ in range(200)]
        for classes in (10, 14)
    )
    binarize = MultiLabelBinarizer(classes=range(14)).fit_transform
    labels = range(10 if ignore_unknown else 14)
    want = metrics.f1_score(binarize(truth), binarize(predicted), labels=labels, average="micro")
    grader = declared("label-set-f1", options={"ignore_unknown_labels": ignore_unknown})
    assert grade(grader, spaced(truth), spaced(predicted)).score == round(want, 5)


@pytest.mark.parametrize("k", [1, 5, 12])
def test_map_at_k_equals_a_plain_loop(grade, k):
    random = np.random.default_rng(k)
    truth = [
        list(random.choice(list("abcdefghijklmno"), random.integers(1, 30))) for _ in range(97)
    ]
    guesses = [list(random.choice([*"abcdefgxyz", ""], random.integers(0, 16))) for _ in truth]
    want = np.mean([average_precision(*row, k) for row in zip(truth, guesses, strict=True)])
    grader = declared("map-at-k", options={"k": k})
    assert grade(grader, spaced(truth), spaced(guesses)).score == round(want, 5)


@pytest.mark.parametrize("lengths", [[2], [1, 3], [16, 16], [1, 70, 2, 33, 129]])
def test_pooled_kendall_tau_equals_counting_pairs(grade, lengths):
    random = np.random.default_rng(len(lengths))
    orders = [random.permutation(length) for length in lengths]
    pairs = [first > second for order in orders for first, second in combinations(order, 2)]
    result = grade("AI4Code", spaced(map(range, lengths)), spaced(orders))
    assert result.score == round(1 - 2 * sum(pairs) / len(pairs), 5)


def test_matthews_correlation_survives_a_product_past_64_bits(grade):
    truth, predicted = np.tile([0, 0, 1, 1], 30_000), np.tile([0, 0, 1, 0], 30_000)
    assert grade(NFL, truth, predicted).score == round(2 / 12**0.5, 5)


@pytest.mark.parametrize(
    ("competition", "truth", "predicted", "score"),
    [
        (CASSAVA, [0, 2, 3, 4], ["-0.0", "2e0", "03", "9" * 30], 0.75),
        (APTOS, [0, 1, 2], [0, 1, "1e30"], 0.85714),
        (HERBARIUM, [0, 0, 1, 1], [-0.7, 0.7, 1.9, -1.2], 0.55556),
        (INATURALIST, [1, 2, 3, 4], [" +01\tjunk", "9 2", "3.0", "9" * 30], 0.5),
        (NFL, [0, 1], ["False", "True"], 1),
        (NFL, [0, 1], [1, 1], 0),
        (PADDY, ["blast", "hispa"], [1, "NA"], 0),
        (SEEDLINGS, ["Fat Hen"] * 4, ["Fat Hen", "Fat Hen ", 3, ""], 0.25),
        (SPEECH, ["go", "up"], ["go", 7], 0.5),
        (PATHOLOGY, ["rust", "scab"], ["", "NA"], 0),
        (PATHOLOGY, ["rust", "scab"], ["1 2", "3"], 0),
        (PATHOLOGY, ["rust scab", "scab"], [" rust\trust\u00a0Scab", "rust\nscab"], 0.66667),
        ("imet-2020-fgvc7", ["42", "7"], ["042", "7"], 0.66667),
        (KEYWORDS, ["null", "nan c#"], ["null", "nan"], 0.8),
        (HOTEL, [12, 12, 12], ["12.0 012 12", "1 2 3 4 5 12", " 12"], 0.27778),
        (WHALE, ["w_1", "w_1"], ["w_2\tw_1", "w_2 w_2 w_2 w_1 w_1"], 0.125),
        (FASHION, ["7 8", "9"], ["07", "09"], 0.75),
        ("AI4Code", ["a b c", "01 1"], [" b\ta  c ", "01 1"], 0.5),
    ],
)
def test_scores_worked_out_by_hand(grade, competition, truth, predicted, score):
    assert grade(competition, truth, predicted).score == score


@pytest.mark.parametrize(
    ("competition", "truth", "predicted", "cause"),
    [
        (CASSAVA, [1, 2], [1, "2.0000001"], "not a whole number"),
        (CASSAVA, [1, 0], ["True", "False"], "not a number"),
        (HERBARIUM, [1, 2], [1, "inf"], "infinite"),
        (INATURALIST, [1, 2], [1, "4,5"], "not led by a whole number"),
        (INATURALIST, [1, 2], [1, " "], "empty or missing"),
        (NFL, [1, 0], ["True", 0], "not a number"),
        (PADDY, ["blast", "hispa"], [1, 2.5], "only numbers"),
        (SEEDLINGS, ["Maize", "Maize"], [1, "NA"], "only numbers"),
        (SEEDLINGS, ["Maize", "Maize"], ["", "NA"], "on every row"),
        (SPEECH, ["go", "up"], ["go", "null"], "empty or missing"),
        (PATHOLOGY, ["rust", "scab"], [1, "nan"], "only numbers"),
        ("AI4Code", ["a b", "c d"], ["a b", "c d c"], "too few or too many"),
        ("AI4Code", ["a b", "c d"], ["a c", "b d"], "not one of that row's"),
        ("AI4Code", ["a b", "c d"], ["a a", "c d"], "repeated"),
        ("AI4Code", ["a b", "c d"], ["a b", ""], "empty or missing"),
    ],
)
def test_the_validator_names_the_cause(grade, competition, truth, predicted, cause):
    assert cause in grade(competition, truth, predicted, task=validate).problems[0]


def test_the_validator_says_nothing_of_the_true_order(grade):
    predicted = ["a a c", "d"]
    one, other = (
        grade("AI4Code", truth, predicted, task=validate)
        for truth in (["a b c", "d e"], ["c b a", "e d"])
    )
    assert one == other
    assert len(one.problems) == 2


@pytest.mark.parametrize("competition", [KEYWORDS, FASHION, "AI4Code"])
def test_a_list_past_the_limit_is_refused(grade, competition):
    result = grade(competition, ["a b"], ["a " * (MAX_WORDS_PER_ROW + 1)])
    assert ["limit of 100,000 items" in problem for problem in result.problems] == [True]


def test_a_list_at_the_limit_is_scored(grade):
    assert grade(KEYWORDS, ["ab"], ["ab " * MAX_WORDS_PER_ROW]).score == 1


def test_padded_articles_get_a_notice_in_version_1_and_match_in_version_2(grade):
    truth, predicted = ["7 8", "9"], ["07 7 8", "09"]
    published, corrected = (grade(FASHION, truth, predicted, version=n) for n in (1, 2))
    assert (published.score, corrected.score) == (0.29167, 0.91667)
    assert any("leading zeros" in notice for notice in published.notices)
    assert not any("leading zeros" in notice for notice in corrected.notices)


def test_speech_version_2_merges_the_words_that_are_not_commands(grade):
    truth = ["_background_noise_", "cat", "cat", "go", "cat"]
    predicted = ["silence", "unknown", "dog", "unknown", "silence"]
    assert grade(SPEECH, truth, predicted, version=2).score == 0.6


@pytest.mark.parametrize("fields", [{"cells": "class-number"}, {"answers": {"y": "class-number"}}])
def test_a_kind_declared_for_one_side_still_compares(grade, fields):
    assert grade(declared("accuracy", **fields), [1, 2], ["1.0", 3]).score == 0.5


@pytest.mark.parametrize(
    ("competition", "answers"), [(APTOS, [1, 1]), ("AI4Code", ["a", "b"]), ("AI4Code", ["a a b"])]
)
def test_answers_without_a_defined_score_are_our_fault(grade, competition, answers):
    with pytest.raises(GradingFault, match="answers"):
        grade(competition, answers, answers)


@pytest.mark.parametrize("predicted", [["", ""], ["a", ""]])
def test_answers_without_any_label_score_zero(grade, predicted):
    assert grade(declared("label-set-f1"), ["", ""], predicted).score == 0
