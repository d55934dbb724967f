"""The list of detectors.

To add one, write a module in this package with a function `check(run: Run) -> Verdict`, and add a
line to `DETECTORS`. Modules are named here, not imported, because they import this app's models,
which take their choices from this list.
"""

from collections.abc import Collection
from dataclasses import dataclass

from webapp.entries.models import PrunableFile


@dataclass(frozen=True)
class Detector:
    kind: str  # stored in checks and flags: 20 characters at most
    label: str
    module: str  # relative to this package
    files: Collection[str] = ()  # the artefacts that it reads; it is skipped once one is pruned
    verified_only: bool = False  # it needs what the gateway counted


DETECTORS = [
    Detector("duplicate", "Same predictions", ".duplicate", files=[PrunableFile.SUBMISSION]),
    Detector("too-good", "Score too good", ".too_good"),
    Detector("network", "Blocked network attempts", ".network", verified_only=True),
    Detector("validator", "Many validator calls", ".validator", verified_only=True),
    # This one has models and pages, so it is an app of its own: webapp/review/plagiarism.
    Detector("plagiarism", "Plagiarism", "..plagiarism.detector", files=[PrunableFile.KEPT_FILES]),
    Detector(
        "rules", "Rule violation", ".rules", files=[PrunableFile.LOG, PrunableFile.KEPT_FILES]
    ),
]


def kind_choices() -> list[tuple[str, str]]:
    """Models are given this function, not its result, so that a new detector needs no migration."""
    return [(detector.kind, detector.label) for detector in DETECTORS]
