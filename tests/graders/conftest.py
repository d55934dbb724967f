import pytest

from graders import evaluation
from tests.graders.support import VECTORS


@pytest.fixture(scope="module")
def answers_read_once():
    """The vectors' answers never change, and reading them is a third of grading a small file."""
    load_answers, loaded = evaluation.load_answers, {}

    def load_once(grader, path):
        if not path.is_relative_to(VECTORS):
            return load_answers(grader, path)
        if (key := (repr(grader), path)) not in loaded:
            loaded[key] = load_answers(grader, path)
        return loaded[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluation, "load_answers", load_once)
        yield
