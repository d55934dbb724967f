"""The starter suite's baseline entries. Trained outside a sandbox, they count as uploads."""

from typing import TYPE_CHECKING

from django.core.files import File
from django.utils import timezone

import graders
from webapp.boards.standings import refresh_standings
from webapp.competitions.models import Suite
from webapp.core.uploads import sha256_of, stored
from webapp.entries.models import Entry, Provenance, Reason, RunState
from webapp.submissions.grading import grade_of

if TYPE_CHECKING:  # importing it loads scikit-learn
    from benchmark.starter import Baseline


def add_baseline(baseline: "Baseline", suite: Suite) -> Entry:
    versions = {version.competition_id: version for version in suite.versions.all()}
    entry = Entry.objects.create(
        name=baseline.name,
        description=baseline.description,
        provenance=Provenance.UPLOADED,
        suite=suite,
    )
    for submission in baseline.submissions:
        version = versions[submission.competition_id]
        evaluation = graders.evaluate(version.grader, submission.path, version.data.answers_path)
        with File(submission.path.open("rb")) as file, stored(file, "submissions") as name:
            grade = grade_of(evaluation, version)
            grade.run = entry.runs.create(
                version=version,
                seed=submission.seed,
                state=RunState.FINISHED,
                reason_code=Reason.UPLOADED,
                reason="This site trained the model itself, outside a sandbox.",
                submission=name,
                submission_sha256=sha256_of(file),
                ended_at=timezone.now(),
            )
            grade.save()
    refresh_standings(entry.pk)
    return entry
