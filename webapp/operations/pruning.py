"""Removing old files. Grades, standings and timelines are rows, and none of those is touched."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.apps import apps
from django.core.exceptions import ValidationError
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from webapp.accounts.models import User
from webapp.core.storage.backends import get_storage
from webapp.entries.models import Agent, AgentState, PrunableFile, Pruning, Run, RunState, Snapshot
from webapp.entries.selectors import pruned_files
from webapp.operations.inventory import DiskCounter, disk_counter, read_snapshot, referenced_files
from webapp.review.models import Check, Flag, FlagState, Outcome
from webapp.submissions.agents import remove_image
from webapp.submissions.image_uploads import orphaned_chunks
from webapp.vetting.models import ACTIVE_REGRADE_STATES, Regrade
from webapp.workers.models import Attempt

BATCH_SIZE = 100
RECORDS = (PrunableFile.LOG, PrunableFile.KEPT_FILES, PrunableFile.TRANSCRIPT)
WRITTEN_WITHIN = timedelta(days=1)  # a file is stored before the row that names it
IMAGE_PRUNED = "Its image was pruned to save space, as it was never launched."
UNREFERENCED = "files that no row names"
# By folder. Whatever else is in the storage is left alone.
KINDS = {
    "logs": "logs",
    "kept": "kept files",
    "transcripts": "transcripts",
    "snapshots": "snapshots",
    "submissions": "submissions",
    "images": "images of agents that were never launched",
    **dict.fromkeys(("archives", "format-checks", "raw"), UNREFERENCED),
}
SITE_FILE_NAME = re.compile(rf"({'|'.join(KINDS)})/[0-9a-f]{{32}}(\.chunks/[^/]+)?")


@dataclass
class PruneSummary:
    runs: int = 0
    files: Counter[str] = field(default_factory=Counter)  # by kind
    bytes: Counter[str] = field(default_factory=Counter)

    def add(self, kind: str, size: int) -> None:
        self.files[kind] += 1
        self.bytes[kind] += size


def prune(
    *, older_than: timedelta, submissions: bool = False, dry_run: bool = False
) -> PruneSummary:
    """Clear the rows before deleting files, so that a crash leaves only unreferenced files."""
    before, pruned = timezone.now() - older_than, PruneSummary()
    fields = [*RECORDS, PrunableFile.SUBMISSION] if submissions else [*RECORDS]
    with disk_counter() as released, disk_counter() as referenced:
        for batch in _batches(_prunable_runs(before, fields)):
            with transaction.atomic():
                for run in _prunable_runs(before, fields).filter(pk__in=_lock_runs(batch)):
                    released.count(_files_of(run, fields))
                    pruned.runs += 1
                    if not dry_run:
                        _clear_file_fields(run, fields)
        _prune_images(before, pruned, dry_run=dry_run)
        with read_snapshot():  # a name can pass from one table to another
            referenced.count(referenced_files(apps))
            for name in orphaned_chunks().values_list("file", flat=True):
                referenced.set(name, 0)
        if not dry_run:
            orphaned_chunks().delete()
        _remove_files(released, referenced, before, pruned, dry_run=dry_run)
    return pruned


def _prunable_runs(before: datetime, fields: list[PrunableFile]) -> QuerySet[Run]:
    """Leave out failed runs, which can be retried, and evidence that is in review or upheld."""
    own = {"run": OuterRef("pk")}
    has_files = Q(Exists(Snapshot.objects.filter(**own).exclude(file="")))
    for name in fields:
        has_files |= ~Q(**{name.value: ""})
    regrades = Regrade.objects.filter(state__in=ACTIVE_REGRADE_STATES)
    return (
        Run.objects.originals()
        .filter(has_files, state__in=[RunState.FINISHED, RunState.CANCELLED], ended_at__lt=before)
        .filter(due_at=None, is_disqualified=False, entry__is_sealed=False)
        .exclude(Exists(Snapshot.objects.filter(is_graded=False, **own)))
        .exclude(Exists(Attempt.objects.allocated().filter(**own)))
        .exclude(Exists(Check.objects.filter(outcome=Outcome.PENDING, **own)))
        .exclude(Exists(_uncleared_flags().filter(**own)))
        .exclude(version__competition__in=regrades.values("version__competition"))
    )


def _uncleared_flags() -> QuerySet[Flag]:
    return Flag.objects.exclude(state=FlagState.CLEARED)


def _batches(runs: QuerySet[Run]) -> Iterator[set[int]]:
    evidence = _uncleared_flags().values_list("evidence", flat=True)
    cited = {pk for each in evidence.iterator() for pk in each.get("runs", ())}
    last = 0
    while batch := list(runs.filter(pk__gt=last).values_list("pk", flat=True)[:BATCH_SIZE]):
        yield set(batch) - cited
        last = batch[-1]


def _lock_runs(run_ids: set[int]) -> list[int]:
    runs = Run.objects.filter(pk__in=run_ids).select_for_update(no_key=True)
    return list(runs.values_list("pk", flat=True))


def _files_of(run: Run, fields: list[PrunableFile]) -> list[str]:
    names = [getattr(run, name).name for name in fields]
    names += run.snapshots.values_list("file", flat=True)
    if PrunableFile.SUBMISSION in fields:
        names += run.regraded.values_list("submission", flat=True)
    return [name for name in names if name]


def _clear_file_fields(run: Run, fields: list[PrunableFile]) -> None:
    cleared = [name.value for name in fields if getattr(run, name)]
    changes: dict[str, object] = dict.fromkeys(cleared, "")
    if run.uploaded_bytes:  # its uploader's quota gets back what is no longer stored
        changes["uploaded_bytes"] = 0
        if run.submission and PrunableFile.SUBMISSION not in cleared:
            with suppress(FileNotFoundError):
                changes["uploaded_bytes"] = min(run.submission.size, run.uploaded_bytes)
    Run.objects.filter(pk=run.pk).update(**changes)
    if PrunableFile.SUBMISSION in cleared:
        run.regraded.update(submission="")
    if PrunableFile.LOG in cleared:
        run.attempts.update(log_tail="")  # it would be shown in the log's place
    if run.snapshots.exclude(file="").update(file=""):
        cleared.append(PrunableFile.SNAPSHOTS.value)
    facts = {"artefacts": sorted({*pruned_files(run), *cleared}), "pruned_at": timezone.now()}
    Pruning.objects.update_or_create(run=run, defaults=facts)


def _prune_images(before: datetime, pruned: PruneSummary, *, dry_run: bool) -> None:
    """Remove images that were never launched. A launched or shared one is kept for audit."""
    needed = Agent.objects.filter(
        Q(entries__isnull=False) | Q(state=AgentState.CHECKING) | Q(created_at__gte=before)
    )
    unused = Agent.objects.exclude(archive="").exclude(archive__in=needed.values("archive"))
    for name in set(unused.values_list("archive", flat=True)):
        size = default_storage.size(name) if default_storage.exists(name) else 0
        with suppress(ValidationError), transaction.atomic():  # one was launched meanwhile
            for agent in [] if dry_run else unused.filter(archive=name):
                remove_image(agent)
                Agent.objects.filter(pk=agent.pk).update(reason=IMAGE_PRUNED)
            pruned.add(KINDS["images"], size)


def _remove_files(
    released: DiskCounter,
    referenced: DiskCounter,
    before: datetime,
    pruned: PruneSummary,
    *,
    dry_run: bool,
) -> None:
    until = min(before, timezone.now() - WRITTEN_WITHIN)
    # What is older than the site is another's: a new database may have been given an old bucket.
    since = User.objects.aggregate(first=Min("date_joined"))["first"] or until
    for file in get_storage().files():
        releases = released.get(file.name) or 0
        if (referenced.get(file.name) or 0) > (releases if dry_run else 0):
            continue
        if releases or (SITE_FILE_NAME.fullmatch(file.name) and since < file.written_at < until):
            kind = (
                KINDS.get(file.name.partition("/")[0], "other files") if releases else UNREFERENCED
            )
            pruned.add(kind, file.size)
            if not dry_run:
                default_storage.delete(file.name)
