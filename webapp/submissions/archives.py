"""Uploaded archives, and the step that unpacks one into an entry with the runs that it lists."""

from __future__ import annotations

import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import File
from django.core.files.base import ContentFile
from django.db import transaction
from django.db.models import QuerySet

from benchmark import unpacking
from benchmark.failures import find_last_error
from benchmark.sandbox.logs import Log
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.run_lists import ListedRun, find_runs, pack_logs_and_code
from graders.isolated import GradersBusy
from graders.units import MIB
from webapp.accounts.models import Team, User
from webapp.accounts.parties import Party
from webapp.boards.standings import refresh_standings
from webapp.competitions.selectors import default_versions, require_open
from webapp.core.receipts import issue_receipt
from webapp.core.storage.deletion import delete_stored_files
from webapp.core.storage.files import local_copy, sha256_of, store_file
from webapp.core.tasks.steps import schedule
from webapp.core.validation import check_size
from webapp.entries.models import Archive, ArchiveState, Entry, Provenance, Reason, Run, RunState
from webapp.entries.models.run import LOST_RECORDS_MESSAGE
from webapp.quotas.upload_limits import require_storage, require_uploads

MAX_LOG_BYTES = 16 * MIB
FAULT_RETRY_SECONDS = 300

_unpacking = threading.Lock()


def submit_archive(
    *,
    owner: User,
    name: str,
    file: File[Any],
    team: Team | None = None,
    private: bool = False,
) -> Archive:
    """Store an archive of run groups or submission lists, and have it made into an entry."""
    check_size(file, unpacking.MAX_ARCHIVE_BYTES, field="file")
    Party(owner, team).require_membership()
    size = file.size
    with store_file(file, "archives") as stored_name, transaction.atomic():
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


def unpack_archive(archive: Archive) -> None:
    if archive.state != ArchiveState.UNPACKING:
        return
    # One can take minutes, so several would leave the grader no thread for small files.
    if not _unpacking.acquire(blocking=False):
        raise GradersBusy
    try:
        with TemporaryDirectory(dir=settings.SCRATCH_DIR) as scratch:
            _create_entry(archive, Path(scratch))
    except (unpacking.BadArchive, UpstreamError, ValidationError) as error:
        reason = " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
        _still_unpacking(archive).update(state=ArchiveState.REJECTED, reason=reason, file="")
    finally:
        _unpacking.release()
    delete_stored_files(str(archive.file))


def postpone_unpacking(archive: Archive, error: Exception) -> float:
    _still_unpacking(archive).update(
        reason="Unpacking failed on our side, and will be tried again."
    )
    return FAULT_RETRY_SECONDS


def _create_entry(archive: Archive, scratch: Path) -> None:
    root = scratch / "unpacked"
    root.mkdir()
    with local_copy(archive.file) as path:
        unpacking.unpack(path, root)
    listed = find_runs(root)
    versions = default_versions({each.competition_id for each in listed})
    require_open(versions.values(), field="file")
    _require_within_limits(listed)

    seeds: Counter[str] = Counter()
    with ExitStack() as files:
        runs = []
        for each in listed:
            seeds[each.competition_id] += 1
            run = Run(version=versions[each.competition_id], seed=seeds[each.competition_id])
            runs.append(_attach_files(run, each, scratch, files))
        with transaction.atomic():
            require_uploads(Party(archive.owner, archive.team), seeds, field="file")
            entry = Entry.objects.create(
                owner=archive.owner,
                team=archive.team,
                name=archive.name,
                provenance=Provenance.UPLOADED,
                is_private=archive.is_private,
            )
            accepted = {"state": ArchiveState.ACCEPTED, "reason": f"It lists {len(runs)} runs."}
            if not _still_unpacking(archive).update(entry=entry, file="", **accepted):
                raise RuntimeError("Another worker has unpacked this archive.")
            # This comes after the update, so that the archive's own file no longer counts.
            require_storage(archive.owner, sum(run.uploaded_bytes for run in runs), field="file")
            for run in runs:
                run.entry, run.uploader = entry, archive.owner
                run.save()
                schedule(run)
            refresh_standings(entry.pk)


def _require_within_limits(listed: list[ListedRun]) -> None:
    """Each run gets its own copy of what it names, so a list could multiply one large folder."""
    paths = Counter(path for run in listed for path in (run.submission, run.logs, run.code) if path)
    size = files = 0
    for path, uses in paths.items():
        for file in [path, *path.rglob("*")]:
            size, files = size + uses * file.stat().st_size, files + uses
        if size > unpacking.MAX_UNPACKED_BYTES or files > 2 * unpacking.MAX_MEMBERS:
            raise unpacking.BadArchive("Its runs name the same files too many times over.")


def _attach_files(run: Run, listed_run: ListedRun, scratch: Path, files: ExitStack) -> Run:
    run.state, run.reason_code = RunState.GRADING, Reason.UPLOADED
    run.reason = "It was uploaded in an archive."
    if listed_run.submission and listed_run.submission.is_file():
        with File(listed_run.submission.open("rb")) as file:
            run.submission_sha256 = sha256_of(file)
            run.submission = _store_file(file, "submissions", run, files)
    else:
        run.submission_problem = "The archive has no submission file for this run."
    if listed_run.console_log and listed_run.console_log.is_file():
        with listed_run.console_log.open("rb") as log:
            cut = log.seek(max(0, listed_run.console_log.stat().st_size - MAX_LOG_BYTES))
            run.lost_records = cut > 0
            content = log.read()
        run.log = _store_file(ContentFile(content), "logs", run, files)
        if error := find_last_error(Log(content.decode(errors="replace"))):
            run.last_error_line, run.last_error = error
    if listed_run.logs or listed_run.code:
        packed = scratch / "kept.zip"
        run.lost_records |= not pack_logs_and_code(listed_run, packed)
        with File(packed.open("rb")) as file:
            run.kept_files = _store_file(file, "kept", run, files)
    run.reason += f" {LOST_RECORDS_MESSAGE}" * run.lost_records
    return run


def _store_file(file: File[Any], folder: str, run: Run, files: ExitStack) -> str:
    run.uploaded_bytes += file.size  # asking the stored file would take a request
    return files.enter_context(store_file(file, folder))


def _still_unpacking(archive: Archive) -> QuerySet[Archive]:
    return Archive.objects.filter(pk=archive.pk, state=ArchiveState.UNPACKING)
