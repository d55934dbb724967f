"""The step that turns an uploaded archive into an entry, with a run for each one that it lists."""

from __future__ import annotations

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
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.run_lists import ListedRun
from benchmark.upstream.unpacked_runs import find_runs, pack_logs_and_code
from graders.units import MIB
from webapp.accounts.parties import Party
from webapp.boards.standings import refresh_standings
from webapp.competitions.selectors import default_versions, require_open
from webapp.core.files import local_copy
from webapp.core.leftovers import remove_stored
from webapp.core.steps import schedule
from webapp.core.uploads import sha256_of, stored
from webapp.entries.models import Archive, ArchiveState, Entry, Provenance, Reason, Run, RunState
from webapp.entries.models.run import NOT_ALL_KEPT
from webapp.quotas.uploads import require_storage, require_uploads

MAX_LOG_BYTES = 16 * MIB
FAULT_RETRY_SECONDS = 300


def unpack_archive(archive: Archive) -> None:
    if archive.state != ArchiveState.UNPACKING:
        return
    try:
        with TemporaryDirectory(dir=settings.SCRATCH_DIR) as scratch:
            _make_entry(archive, Path(scratch))
    except (unpacking.BadArchive, UpstreamError, ValidationError) as error:
        reason = " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
        _unpacking(archive).update(state=ArchiveState.REJECTED, reason=reason, file="")
    remove_stored(str(archive.file))


def postpone_unpacking(archive: Archive, error: Exception) -> float:
    _unpacking(archive).update(reason="Unpacking failed on our side, and will be tried again.")
    return FAULT_RETRY_SECONDS


def _make_entry(archive: Archive, scratch: Path) -> None:
    root = scratch / "unpacked"
    root.mkdir()
    with local_copy(archive.file) as path:
        unpacking.unpack(path, root)
    listed = find_runs(root)
    versions = default_versions({each.competition_id for each in listed})
    require_open(versions.values(), field="file")
    _require_room(listed)

    seeds: Counter[str] = Counter()
    with ExitStack() as files:
        runs = []
        for each in listed:
            seeds[each.competition_id] += 1
            run = Run(version=versions[each.competition_id], seed=seeds[each.competition_id])
            runs.append(_with_files(run, each, scratch, files))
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
            if not _unpacking(archive).update(entry=entry, file="", **accepted):
                raise RuntimeError("Another worker has unpacked this archive.")
            # Now that the archive's own file counts no more.
            require_storage(archive.owner, sum(run.uploaded_bytes for run in runs), field="file")
            for run in runs:
                run.entry, run.uploader = entry, archive.owner
                run.save()
                schedule(run)
            refresh_standings(entry.pk)


def _require_room(listed: list[ListedRun]) -> None:
    """Each run gets its own copy of what it names, so a list could multiply one large folder."""
    paths = Counter(path for run in listed for path in (run.submission, run.logs, run.code) if path)
    size = files = 0
    for path, uses in paths.items():
        for file in [path, *path.rglob("*")]:
            size, files = size + uses * file.stat().st_size, files + uses
        if size > unpacking.MAX_UNPACKED_BYTES or files > 2 * unpacking.MAX_MEMBERS:
            raise unpacking.BadArchive("Its runs name the same files too many times over.")


def _with_files(run: Run, listed: ListedRun, scratch: Path, files: ExitStack) -> Run:
    run.state, run.reason_code = RunState.GRADING, Reason.UPLOADED
    run.reason = "It was uploaded in an archive."
    if listed.submission and listed.submission.is_file():
        with File(listed.submission.open("rb")) as file:
            run.submission_sha256 = sha256_of(file)
            run.submission = _keep(file, "submissions", run, files)
    else:
        run.submission_problem = "The archive has no submission file for this run."
    if listed.console_log and listed.console_log.is_file():
        with listed.console_log.open("rb") as log:
            cut = log.seek(max(0, listed.console_log.stat().st_size - MAX_LOG_BYTES))
            run.lost_records = cut > 0
            run.log = _keep(ContentFile(log.read()), "logs", run, files)
    if listed.logs or listed.code:
        packed = scratch / "kept.zip"
        run.lost_records |= not pack_logs_and_code(listed, packed)
        with File(packed.open("rb")) as file:
            run.kept_files = _keep(file, "kept", run, files)
    run.reason += f" {NOT_ALL_KEPT}" * run.lost_records
    return run


def _keep(file: File[Any], folder: str, run: Run, files: ExitStack) -> str:
    run.uploaded_bytes += file.size  # asking the stored file would take a request
    return files.enter_context(stored(file, folder))


def _unpacking(archive: Archive) -> QuerySet[Archive]:
    return Archive.objects.filter(pk=archive.pk, state=ArchiveState.UNPACKING)
