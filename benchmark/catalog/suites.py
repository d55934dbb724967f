"""The suites that ship with the catalog."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from benchmark.catalog.competitions import competitions

SCORED_SPLITS = ("low", "medium", "high")
LEAKS = ("leak", "public-source")


@dataclass(frozen=True)
class CatalogSuite:
    id: str
    title: str
    description: str
    versions: Mapping[str, int]  # by competition id


def _published(*splits: str) -> dict[str, int]:
    return {each.id: 1 for each in competitions().values() if each.split in splits}


def _clean() -> dict[str, int]:
    return {
        each.id: each.versions
        for each in competitions().values()
        if each.split in SCORED_SPLITS and each.known_issue not in LEAKS
    }


@cache
def suites() -> Mapping[str, CatalogSuite]:
    listed = [
        CatalogSuite(
            "mlebench",
            "MLE-bench",
            "The whole benchmark: Kaggle competitions, with medals set by the human leaderboards.",
            _published(*SCORED_SPLITS),
        ),
        CatalogSuite(
            "mlebench-lite",
            "MLE-bench Lite",
            "Low complexity: an experienced engineer has a sensible solution in under 2 hours.",
            _published("low"),
        ),
        CatalogSuite(
            "mlebench-medium",
            "MLE-bench Medium",
            "Medium complexity: an experienced engineer needs 2 to 10 hours.",
            _published("medium"),
        ),
        CatalogSuite(
            "mlebench-high",
            "MLE-bench High",
            "High complexity: an experienced engineer needs more than 10 hours.",
            _published("high"),
        ),
        CatalogSuite(
            "mlebench-clean",
            "MLE-bench Clean",
            "MLE-bench without the competitions whose labels are known to leak, and with "
            "corrected graders. Its figures cannot be compared with published ones.",
            _clean(),
        ),
        CatalogSuite(
            "mlebench-dev",
            "MLE-bench Dev",
            "Competitions outside the benchmark, for developing an agent.",
            _published("dev"),
        ),
    ]
    return {suite.id: suite for suite in listed}
