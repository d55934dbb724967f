"""Digests of predictions, and perfect scores, for every declared grader."""

import gzip
import hashlib
import math
import random
import struct
from contextlib import closing

import pandas as pd
import pytest

from graders import Grader, GradingFault, evaluate, get_grader, known_graders
from graders.answers import resolve_targets
from graders.digest import digest_predictions
from graders.evaluation import perfect_score
from graders.isolated import GraderPool
from graders.metrics import METRICS
from tests.graders.support import VECTORS, answers_of, read_rows, write_rows

pytestmark = pytest.mark.usefixtures("answers_read_once")

MAE = Grader(key=("id",), targets=("y",), metric="mae")
every_grader = pytest.mark.parametrize(("name", "version"), known_graders())


@pytest.fixture
def digest(tmp_path):
    def digest(content, grader=MAE, answers="id,y\na,0\nb,0\n", function=digest_predictions):
        (tmp_path / "answers.csv").write_text(answers)
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return function(grader, tmp_path / "file", tmp_path / "answers.csv")

    return digest


@every_grader
def test_a_digest_follows_the_predictions_and_not_their_order_or_encoding(name, version, tmp_path):
    answers, original = answers_of(name), VECTORS / name / "noisy.csv"
    grader = resolve_targets(get_grader(name, version), answers)
    header, *rows = read_rows(original)
    chance, places = random.Random(name), {}
    key_columns = [header.index(column) for column in grader.key]
    rows.sort(
        key=lambda row: places.setdefault(str([row[n] for n in key_columns]), chance.random())
    )
    copy = write_rows(tmp_path / "copy", [row[::-1] for row in [header, *rows]])
    copy.write_bytes(gzip.compress(copy.read_bytes().decode().encode("utf-16")))

    expected = digest_predictions(grader, original, answers)
    assert not expected.is_constant
    assert digest_predictions(grader, copy, answers) == expected
    assert digest_predictions(grader, VECTORS / name / "perfect.csv", answers) != expected


@pytest.mark.parametrize(
    "written",
    ["a,1.0\nb,0.0", "a,1e0\nb,-0", "b,0\na,+1.000", 'a,"1"\nb,0', "a,1.0000000000000002\nb,0"],
)
def test_the_spelling_of_a_number_does_not_count(digest, written):
    assert digest(f"id,y\n{written}\n") == digest("id,y\na,1\nb,0\n")


@pytest.mark.parametrize("written", ["a,0\nb,1", "a,1.000001\nb,0", "a,1\nb,1e-30", "a,-1\nb,0"])
def test_other_predictions_have_another_digest(digest, written):
    assert digest(f"id,y\n{written}\n").sha256 != digest("id,y\na,1\nb,0\n").sha256


def test_saving_again_through_pandas_or_with_fifteen_digits_changes_nothing(digest, tmp_path):
    chance = random.Random(0)
    answers = "id,y\n" + "".join(f"{n},0\n" for n in range(70_000))
    original = "id,y\n" + "".join(f"{n},{chance.random()!r}\n" for n in range(70_000))
    expected = digest(original, answers=answers)
    frame = pd.read_csv(tmp_path / "file").sample(frac=1, random_state=0)
    assert digest(frame.to_csv(), answers=answers) == expected
    shortened = frame.to_csv(index=False, float_format="%.15g")
    assert len(shortened) < len(original)
    assert digest(shortened, answers=answers) == expected


def test_padding_that_is_not_scored_and_the_answers_order_do_not_count(digest):
    lenient = Grader(key=("id",), targets=("y",), metric="mae", ignore_unknown_keys=True)
    padded = digest("id,y,note\na,1,x\nb,2,x\nz,3,x\n", lenient, answers="id,y\nb,5\na,5\n")
    assert padded == digest("id,y\na,1\nb,2\n")


def test_text_that_moves_between_rows_is_another_prediction(digest):
    grader = Grader(key=("id",), targets=("y",), metric="levenshtein")
    assert digest("id,y\na,xy\nb,z\n", grader) != digest("id,y\na,x\nb,yz\n", grader)


def test_constant_masks_are_known_as_constant(digest):
    grader = Grader(key=("id",), targets=("y",), metric="mask-f-beta", checks=[])
    answers = "id,y\na,1 2\nb,1 2\n"
    assert digest("id,y\na,1 3\nb,1 3\n", grader, answers).is_constant
    assert not digest("id,y\na,1 3\nb,1 4\n", grader, answers).is_constant


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    caps = {"memory_bytes": 2 * 1024**3, "seconds": 60}
    with closing(GraderPool(tmp_path_factory.mktemp("locks"), at_once=1, **caps)) as pool:
        yield pool


def test_the_hashed_bytes_are_these_in_any_process_and_with_any_library(digest, pool):
    one, two = (struct.unpack("<Q", struct.pack("<d", value))[0] >> 29 for value in (1.0, 2.0))
    ids, values = b"\0" + struct.pack("<2q", 1, 1) + b"ab", b"\0" + struct.pack("<2Q", one, two)
    expected = hashlib.sha256(struct.pack("<q", 2) + ids + values).hexdigest()
    assert digest("id,y\nb,2\na,1\n", function=pool.digest).sha256 == expected
    assert digest("id,y\na,1\n", function=pool.digest) is None


@every_grader
def test_one_reading_in_a_used_process_gives_the_same_score_and_digest(name, version, pool):
    arguments = get_grader(name, version), VECTORS / name / "noisy.csv", answers_of(name)
    evaluations = []
    assert pool.evaluate_and_digest(*arguments, evaluations.append) == digest_predictions(
        *arguments
    )
    assert evaluations == [evaluate(*arguments)]


def test_a_digest_is_held_to_the_caps_of_grading(digest, tmp_path):
    starved = GraderPool(tmp_path, memory_bytes=1024**2, seconds=60, at_once=1)
    with pytest.raises(GradingFault, match="memory cap"):
        digest("id,y\na,1\nb,2\n", function=starved.digest)


@every_grader
def test_the_perfect_score_is_what_a_perfect_file_gets(name, version):
    grader = get_grader(name, version)
    score = evaluate(grader, VECTORS / name / "perfect.csv", answers_of(name)).score
    depends_on_the_answers = grader.options.get("first_box_unreachable")
    assert perfect_score(grader) == (None if depends_on_the_answers else score)


def test_those_graders_use_every_metric():
    used = {get_grader(*each).metric for each in known_graders()}
    modules = {name: METRICS[name].compute.__module__ for name in METRICS.names()}
    assert used == {name for name, module in modules.items() if module.startswith("graders.")}


def test_a_wide_clip_raises_the_perfect_loss(digest):
    grader = Grader(key=("id",), targets=("y",), metric="log-loss", options={"clip": 0.01})
    answers = "id,y\na,0\nb,1\n"
    score = digest(answers, grader, answers, function=evaluate).score
    assert perfect_score(grader) == score == round(-math.log(0.99), 5)
