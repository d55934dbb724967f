"""Upstream's names for sets of competitions."""

import re
from pathlib import Path

from benchmark import catalog
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.text_files import read_text

SUITES = {
    "all": "mlebench",
    "split75": "mlebench",
    "low": "mlebench-lite",
    "lite": "mlebench-lite",
    "medium": "mlebench-medium",
    "high": "mlebench-high",
    "dev": "mlebench-dev",
}


def split_members(name: str) -> list[str]:
    """The competition ids of a split, given its name, a suite's id, or a file that lists them."""
    known = catalog.competitions()
    suite_id = SUITES.get(name, name)
    if suite_id in SUITES.values():
        return list(catalog.suites()[suite_id].versions)
    if name == "systemcard":
        return [each.id for each in known.values() if each.systemcard]
    text = name if name in known else read_text(Path(name))
    if text is None:
        raise UpstreamError(f"{name} is no split. Use {', '.join(SUITES)}, systemcard or a file.")
    words = re.findall(r"[^\s,]+", re.sub("#[^\r\n]*", "", text))
    if not words:
        raise UpstreamError(f"{name} lists no competition. It needs one id a line.")
    if unknown := [word for word in words if word not in known]:
        raise UpstreamError(f"{name} lists {unknown[0][:100]!a}, which is no competition.")
    return list(dict.fromkeys(words))
