"""The competition that a trial runs on: a starter one, or the catalog's from prepared data."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

import benchmark
from benchmark import catalog
from benchmark.medals import Thresholds
from benchmark.public_files import DESCRIPTION_FILE
from benchmark.upstream.grading import find_answers
from benchmark.upstream.prepared import hidden_from_agents, prepared_dir
from benchmark.upstream.splits import starter_ids
from graders import Grader, get_grader
from graders.isolated import evaluate_isolated, validate_isolated
from graders.limits import MAX_GRADING_BYTES
from medalboard.errors import Refused
from medalboard.folders import cache_folder, scratch_folder
from medalboard.terminal import print_stderr

STARTER_PREFIX = "starter"
# Importing that package loads scikit-learn, which a cached build does without.
STARTER_SOURCE = Path(benchmark.__file__).with_name("starter")
FACTS_FILE = "competitions.json"
GRADING_SECONDS = 900  # a site's default

validate = partial(validate_isolated, memory_bytes=MAX_GRADING_BYTES, seconds=GRADING_SECONDS)
evaluate = partial(evaluate_isolated, memory_bytes=MAX_GRADING_BYTES, seconds=GRADING_SECONDS)


@dataclass(frozen=True)
class Competition:
    id: str
    grader: Grader
    public_dir: Path
    answers: Path
    thresholds: Thresholds
    field: tuple[float, ...]  # best first: every score, or percentiles
    teams: int


def find_competition(competition: str, version: int, data_dir: Path) -> Competition:
    if not competition.startswith(STARTER_PREFIX):
        return _prepared(competition, version, data_dir)
    known = starter_ids()
    if competition not in known or version != 1:
        raise Refused(f"The starter competitions, each in one version, are: {', '.join(known)}.")
    folder = cache_folder("starter") / _starter_fingerprint()
    if not folder.exists():
        _build_starter(folder)
    facts = json.loads((folder / FACTS_FILE).read_bytes())[competition]
    prepared = prepared_dir(folder, competition)
    return Competition(
        id=competition,
        grader=Grader.from_dict(facts["grader"]),
        public_dir=prepared / "public",
        answers=prepared / facts["answers"],
        thresholds=Thresholds(**facts["thresholds"]),
        field=tuple(facts["field"]),
        teams=len(facts["field"]),
    )


def _prepared(competition: str, version: int, data_dir: Path) -> Competition:
    answers = find_answers(competition, data_dir).resolve()
    public = (prepared_dir(data_dir, competition) / "public").resolve()
    if answers.is_relative_to(public):
        raise Refused(f"The answers lie inside {public}, where the agent could read them.")
    if hidden := hidden_from_agents(public):
        print_stderr(
            f"Warning: The agent cannot read {', '.join(hidden[:5])}. Try `chmod -R a+rX {public}`."
        )
    if not (public / DESCRIPTION_FILE).exists():
        print_stderr(
            f"Warning: {public} has no {DESCRIPTION_FILE}. Copy it from MLE-bench's clone."
        )
    listed, grader = catalog.competitions()[competition], get_grader(competition, version)
    field = (listed.thresholds, listed.percentiles, listed.teams)
    return Competition(competition, grader, public, answers, *field)


def _starter_fingerprint() -> str:
    """Another release, or another scikit-learn, may draw other medal lines."""
    digest = hashlib.sha256(installed_version("scikit-learn").encode())
    for path in sorted([*STARTER_SOURCE.glob("*.py"), *STARTER_SOURCE.glob("descriptions/*")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _build_starter(folder: Path) -> None:
    from tqdm import tqdm

    from benchmark.starter import build_starter

    print_stderr("Building the starter competitions and their medal lines. This happens once.")
    with scratch_folder() as scratch, tqdm(unit=" models", leave=False, disable=None) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        built = scratch / "starter"
        facts: dict[str, Any] = {
            each.id: {
                "grader": each.grader.to_dict(),
                "answers": each.answers,
                "thresholds": asdict(each.thresholds),
                "field": each.field,
            }
            for each in build_starter(built, show).competitions
        }
        (built / FACTS_FILE).write_text(json.dumps(facts))
        with suppress(OSError):  # another trial was quicker
            built.rename(folder)
