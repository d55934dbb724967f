"""Each folder builds by itself, so what the scaffolds share is in both, and must not drift."""

import pytest

from tests.images import AGENTS

SHARED = ["runner/contract.py", "runner/machine.py", "requirements/ml.in", "requirements/ml.txt"]


@pytest.mark.parametrize("name", SHARED)
def test_both_have_the_same(name):
    assert (AGENTS / "aide" / name).read_text() == (AGENTS / "openhands" / name).read_text()
