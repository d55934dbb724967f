"""Every declared grader against its vectors."""

import json

import pytest

from graders import Grader, evaluate, get_grader, known_graders, validate
from tests.graders.support import VECTORS, answers_of, expectations

WITH_VECTORS = sorted(path.parent.name for path in VECTORS.glob("*/expected.json"))
# Validation only warns of these, since its verdict would tell a running agent about the answers.
REFUSED_BY_THE_ANSWERS_VALUES = {("3d-object-detection-for-autonomous-vehicles", "zero-size.csv")}
CASES = [
    pytest.param(name, version, case, id=f"{name}-v{version}-{case['file']}")
    for name, version in known_graders()
    if name in WITH_VECTORS
    for case in expectations(name)["cases"]
]


def test_every_grader_has_vectors_and_all_vectors_have_a_grader():
    assert sorted({name for name, _ in known_graders()}) == WITH_VECTORS


@pytest.mark.parametrize(("name", "version"), known_graders())
def test_a_declaration_has_the_right_direction_and_survives_json(name, version):
    grader = get_grader(name, version)
    assert grader.lower_is_better == expectations(name)["lower_is_better"]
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

    checked = validate(*arguments)
    if (name, case["file"]) in REFUSED_BY_THE_ANSWERS_VALUES:
        assert (checked.score, checked.problems) == (None, ())
        assert any("grading refuses" in notice for notice in checked.notices)
    else:
        assert (checked.score, checked.problems) == (None, result.problems)
