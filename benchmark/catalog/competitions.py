"""The facts about each competition, read from competitions.json, which names their source."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmark.medals import Thresholds

KNOWN_ISSUES = {
    "leak": "The public files give away test labels.",
    "public-source": "The data comes from a public data set, where the test labels can be found.",
    "crowded": "Many human teams have nearly the same score, so the medal lines say little.",
    "missing-data": "The prepared data lacks files that the original competition had.",
    "missing-columns": "The sample submission lacks columns that the original competition had.",
    "checksums": "Preparing the data again may not reproduce upstream's checksums.",
    "bad-split": "The prepared test set does not match the competition's description.",
}


@dataclass(frozen=True)
class CatalogCompetition:
    id: str
    title: str
    split: str  # low, medium, high or dev
    systemcard: bool  # in upstream's split of that name
    category: str
    size_gb: float | None
    metric: str
    versions: int  # version 1 scores as published; version 2 corrects it
    known_issue: str
    teams: int
    thresholds: Thresholds
    percentiles: tuple[float, ...]  # the human score at each percent, best first
    sample_score: float | None
    answers: str  # paths are relative to the competition's prepared/ folder
    answers_md5: str
    sample_submission: str


@cache
def competitions() -> Mapping[str, CatalogCompetition]:
    records = json.loads(Path(__file__).with_name("competitions.json").read_bytes())["competitions"]
    for record in records:
        record["thresholds"] = Thresholds(**record["thresholds"])
        record["percentiles"] = tuple(record["percentiles"])
    return {record["id"]: CatalogCompetition(**record) for record in records}
