"""What users do. Pages, the API and commands all come through here.

A refusal is a `ValidationError`, keyed by the field at fault.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Max

from benchmark import unpacking
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.reports import parse_report
from benchmark.upstream.text_files import MAX_FILE_BYTES, decode_text
from graders.limits import MAX_SUBMISSION_BYTES
from graders.units import MIB
from webapp.accounts.models import Team, User
from webapp.accounts.parties import Party, belonging_to
from webapp.boards.standings import refresh_standings
from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import require_open
from webapp.core.receipts import issue_receipt
from webapp.core.steps import schedule
from webapp.core.uploads import check_size, sha256_of, stored
from webapp.entries.models import (
    Archive,
    Entry,
    Provenance,
    Reason,
    Run,
    RunState,
)
from webapp.quotas.uploads import require_storage, require_turn, require_uploads
from webapp.submissions.lifecycle import move, move_all
from webapp.submissions.reports import digest_of, import_results, remarks_on, results_in
from webapp.workers.spending import has_money_left

CANCELLATION = {
    "reason_code": Reason.CANCELLED,
    "reason": "It was cancelled, which counts as no medal.",
}
MAX_REPORTS_BYTES = 64 * MIB


def submit_file(
    *,
    owner: User,
    name: str,
    version: CompetitionVersion,
    file: File[Any],
    team: Team | None = None,
    private: bool = False,
) -> Run:
    """Add a file to the party's entry of this name, as a further seed, and have it graded."""
    require_open([version], field="competition")
    check_size(file, MAX_SUBMISSION_BYTES, field="file")
    party, sha256, size = Party(owner, team), sha256_of(file), file.size
    party.require_membership()
    with stored(file, "submissions") as stored_name, transaction.atomic():
        require_uploads(party, {version.competition_id: 1}, field="competition")
        require_turn(owner, is_upload=True)
        require_storage(owner, size, field="file")
        entry = _entry_for_uploads(party, name, private=private)
        seeds = entry.runs.counted().filter(version=version)
        run = entry.runs.create(
            version=version,
            seed=seeds.aggregate(last=Max("seed", default=0))["last"] + 1,
            state=RunState.GRADING,
            reason_code=Reason.UPLOADED,
            reason="The file was uploaded.",
            submission=stored_name,
            submission_sha256=sha256,
            uploader=owner,
            uploaded_bytes=size,
        )
        refresh_standings(entry.pk)
        schedule(run)
        issue_receipt(run)
    return run


def _entry_for_uploads(party: Party, name: str, *, private: bool) -> Entry:
    entry, is_new = (
        Entry.objects.select_for_update(no_key=True)
        .filter(party.owned())
        .get_or_create(
            name=name,
            takes_uploads=True,
            provenance=Provenance.UPLOADED,
            defaults={"owner": party.user, "team": party.team, "is_private": private},
        )
    )
    if private and not entry.is_private:
        why = "The entry of this name is public, and stays so. Choose another name."
        raise ValidationError({"private": why})
    namesakes = Entry.objects.filter(belonging_to(party.user), name=name, takes_uploads=True)
    if is_new and not private and (meant := namesakes.filter(is_private=True).first()):
        why = f"{meant.author} has a private entry of this name, and this would be a public one."
        raise ValidationError({"team": f"{why} Choose that entry's team, or another name."})
    return entry


def submit_archive(
    *,
    owner: User,
    name: str,
    file: File[Any],
    team: Team | None = None,
    private: bool = False,
) -> Archive:
    """Keep an archive of run groups or submission lists, and have it made into an entry."""
    check_size(file, unpacking.MAX_ARCHIVE_BYTES, field="file")
    Party(owner, team).require_membership()
    size = file.size
    with stored(file, "archives") as stored_name, transaction.atomic():
        require_storage(owner, size, field="file")
        archive = Archive.objects.create(
            owner=owner,
            team=team,
            name=name,
            is_private=private,
            file=stored_name,
            uploaded_bytes=size,
        )
        schedule(archive)
        issue_receipt(archive)
    return archive


def submit_reports(*, name: str, reports: Sequence[File[Any]]) -> tuple[Entry, list[str]]:
    """Make an imported entry of grading reports. Gives it, and what was amiss in them.

    The same reports under the same name give the entry that they made before.
    """
    try:
        parsed = {}
        for number, file in enumerate(reports, start=1):
            # Upstream gives every group's report much the same name.
            label = f"{file.name} (file {number:03})"
            text = decode_text(file.read(MAX_FILE_BYTES + 1), name=label)
            parsed[label] = parse_report(text, name=label)
        results = results_in(parsed)
        key = hashlib.sha256(f"{name} {digest_of(results)}".encode()).hexdigest()
        entry, _ = import_results(key=f"upload:{key}", name=name, results=results)
    except UpstreamError as error:
        raise ValidationError({"reports": str(error)}) from None
    return entry, remarks_on(parsed)


def cancel_run(run: Run) -> None:
    """The run still counts, as no medal. Its container is stopped at its attempt's next step."""
    if not move(run, RunState.CANCELLED, retry=False, **CANCELLATION):
        raise ValidationError("Only a run that is queued or running can be cancelled.")


def cancel_entry(entry: Entry) -> None:
    """Cancel all of its runs that still can be."""
    move_all(entry.pk, entry.runs.all(), RunState.CANCELLED, retry=False, **CANCELLATION)


@transaction.atomic
def retry_run(run: Run) -> None:
    """Give a failed run another chance. A file that was collected is graded, not made anew."""
    changes = {"reason_code": "", "reason": "An operator retried it."}
    to = RunState.GRADING if run.submission else RunState.QUEUED
    if run.submission and not default_storage.exists(str(run.submission)):
        if not run.entry.agent_id:
            raise ValidationError("Its file is lost. Restore it from a backup, or close the run.")
        to, changes = RunState.QUEUED, changes | {"submission": "", "submission_sha256": ""}
        run.snapshots.all().delete()
    if to == RunState.QUEUED and run.state == RunState.FAILED and not has_money_left(run):
        raise ValidationError(
            "It has spent all the money that was agreed, so it can only be closed."
        )
    if not move(run, to, retry=True, **changes):
        raise ValidationError("Only a run that failed through our fault can be retried.")
    if to == RunState.GRADING:
        schedule(run)


def close_run(run: Run) -> None:
    """Settle a failed run without a score. An upload can be sent again, so it does not count."""
    counts = not run.entry.takes_uploads
    changes = {
        "is_counted": counts,
        "reason_code": Reason.CANCELLED,
        "reason": "It failed through our fault, and an operator closed it. "
        + ("It counts as no medal." if counts else "It does not count: upload the file again."),
    }
    if not move(run, RunState.CANCELLED, retry=True, **changes):
        raise ValidationError("Only a run that failed through our fault can be closed.")
