import pytest


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "test.csv").write_text("id,x\n1,7\n")
    return folder


@pytest.mark.parametrize(
    "name", ["sample_submission.csv", "sampleSubmission.csv", "sample_submission_null.csv"]
)
def test_it_hands_in_the_sample_and_validates_it(run_agent, data, name):
    (data / name).write_text("id,y\n1,0\n")
    outcome = run_agent("minimal", data)
    assert outcome.status == 0
    assert outcome.submission.read_text() == "id,y\n1,0\n"
    assert "Validator: shown 2 lines" in outcome.log
    assert (outcome.home / "code" / "start.sh").exists()


def test_it_says_so_when_there_is_no_sample(run_agent, data):
    outcome = run_agent("minimal", data)
    assert outcome.status == 1
    assert "no sample submission" in outcome.log
    assert not outcome.submission.exists()
