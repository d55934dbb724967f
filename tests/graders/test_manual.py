import inspect

import pytest

from graders.metrics import CELL_KINDS, CHECKS, METRICS
from tests.needs import REPOSITORY

ROWS = (REPOSITORY / "docs/metrics.md").read_text().splitlines()
PARTS = {
    **{
        f"`{name}` {'↓' if METRICS[name].lower_is_better else '↑'}": METRICS[name].compute
        for name in METRICS.names()
        if not METRICS[name].compute.__module__.startswith("tests.")
    },
    **{f"`{name}`": CELL_KINDS[name].parse for name in CELL_KINDS.names()},
    **{f"`{name}`": CHECKS[name] for name in CHECKS.names()},
}


@pytest.mark.parametrize("heading", PARTS)
def test_the_manual_lists_each_part_with_its_direction_and_options(heading):
    [row] = [row for row in ROWS if row.startswith(f"| {heading} |")]
    parameters = inspect.signature(PARTS[heading]).parameters.values()
    options = ", ".join(f"`{each.name}`" for each in parameters if each.kind is each.KEYWORD_ONLY)
    assert row.split("|")[-2].strip() == options
