"""Every declared grader against its vectors."""

import json

import pytest

from benchmark.catalog import competitions
from graders import Grader, evaluate, get_grader, known_graders, validate
from tests.graders.support import VECTORS, answers_of, expectations

pytestmark = pytest.mark.usefixtures("answers_read_once")

WITH_VECTORS = sorted(path.parent.name for path in VECTORS.glob("*/expected.json"))
# Validation refuses this too, since passing it would tell a running agent about the answers.
SAVED_BY_THE_ANSWERS = ("3d-object-detection-for-autonomous-vehicles", "bad-box-other-class.csv")
CASES = [
    pytest.param(name, version, case, id=f"{name}-v{version}-{case['file']}")
    for name, version in known_graders()
    if name in WITH_VECTORS
    for case in expectations(name)["cases"]
]


def test_every_grader_has_vectors_and_all_vectors_have_a_grader():
    assert sorted({name for name, _ in known_graders()}) == WITH_VECTORS


def test_exactly_the_catalogs_competitions_and_versions_have_graders():
    listed = [(each.id, n + 1) for each in competitions().values() for n in range(each.versions)]
    assert known_graders() == sorted(listed)
    assert (len(competitions()), len(listed)) == (82, 88)


@pytest.mark.parametrize(("name", "version"), known_graders())
def test_a_declaration_has_the_right_direction_and_survives_json(name, version):
    grader = get_grader(name, version)
    assert grader.lower_is_better == expectations(name)["lower_is_better"]
    assert grader.lower_is_better == competitions()[name].thresholds.lower_is_better
    assert Grader.from_dict(json.loads(json.dumps(grader.to_dict()))) == grader


@pytest.mark.parametrize(("name", "version", "case"), CASES)
def test_vector(name, version, case):
    arguments = get_grader(name, version), VECTORS / name / case["file"], answers_of(name)
    result = evaluate(*arguments)
    if case.get("may_accept") and result.valid:
        assert result.score is not None
        assert any("Upstream" in notice for notice in result.notices)
    else:
        assert result.score == case.get(f"want_v{version}", case["want"]), result.problems
    assert result.valid == (result.score is not None)
    if case["want"] is not None and case["want"] == case["score"]:
        assert not any("Upstream" in notice for notice in result.notices)

    checked = validate(*arguments)
    assert checked.score is None
    if (name, case["file"]) == SAVED_BY_THE_ANSWERS:
        assert checked.problems == result.notices != ()
    else:
        assert checked.problems == result.problems
