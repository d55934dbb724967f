"""The step that does a job. Each job writes to a folder of its own, which a repeat begins anew."""

import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from benchmark import kaggle
from graders.process import WorkFailed, call_in_child
from graders.progress import Progress
from webapp.accounts.models import Action
from webapp.competitions.models import FieldKind
from webapp.core.files import local_copy
from webapp.core.leftovers import remove_stored
from webapp.vetting import drafts, work
from webapp.vetting.audit import record
from webapp.vetting.models import Draft, Job, JobKind, JobState
from webapp.vetting.subjects import other_splits, subject_of

# Jobs share the graders' threads, and must leave some for uploads.
MAX_AT_ONCE = 2
WAIT_SECONDS = 1


class _Cancelled(Exception):
    pass


def do_job(job: Job) -> float | None:
    if job.is_running:
        if Job.objects.filter(state=JobState.RUNNING, pk__lt=job.pk).count() >= MAX_AT_ONCE:
            _running(job).update(stage="Waiting for other drafts' work")
            return WAIT_SECONDS
        try:
            _keep(job, _work_in_child(job))
        except WorkFailed as failure:
            # A database refuses NUL, and the surrogates of a file name that is not UTF-8.
            problem = str(failure).replace("\0", " ").encode(errors="replace").decode()
            _running(job).update(state=JobState.FAILED, problem=problem)
        except _Cancelled:
            pass
    _clear_up(job)
    return None


def fail_job(job: Job, error: Exception) -> None:
    problem = "It failed on our side, and the server's log says how."
    _running(job).update(state=JobState.FAILED, problem=problem)
    _clear_up(job)


def remove_unused_files(draft: Draft, *, ending: Job | None = None) -> None:
    # Listed first: a job that ends meanwhile has by then told the draft of its folder.
    ended = draft.jobs.filter(Q(due_at=None) | Q(pk=ending.pk if ending else 0))
    folders = [job.folder for job in ended]
    draft.refresh_from_db()
    used = [Path(settings.HOME, each) for each in (draft.raw_location, draft.prepared_location)]
    for folder in folders:
        if not any(path.is_relative_to(folder) for path in used):
            shutil.rmtree(folder, ignore_errors=True)


def _work_in_child(job: Job) -> Any:
    def report(stage: str, done: int, total: int) -> None:
        if not _running(job).update(stage=stage[:200], share_done=done / total if total else None):
            raise _Cancelled

    shutil.rmtree(job.folder, ignore_errors=True)
    job.folder.mkdir(parents=True)
    with ExitStack() as copies:
        return call_in_child(
            _work_of(job, copies),
            refusals=work.REFUSALS,
            memory_bytes=settings.VETTING_MEMORY_BYTES,
            on_progress=report,
        )


def _work_of(job: Job, copies: ExitStack) -> Callable[[Progress], Any]:
    draft, inputs = job.draft, job.inputs
    match JobKind(job.kind):
        case JobKind.UNPACK:
            uploaded = inputs["files"].items()
            files = {name: copies.enter_context(local_copy(at)) for name, at in uploaded}
            return partial(work.unpack, files, job.folder / "raw")
        case JobKind.SURVEY:
            return partial(work.survey, Path(inputs["folder"]))
        case JobKind.DOWNLOAD:
            return partial(work.download, inputs["slug"], job.folder / "raw")
        case JobKind.PREPARE:
            folders = (Path(settings.HOME, draft.raw_location), job.folder / "prepared")
            return partial(work.prepare, inputs["recipe"], int(draft.secret_seed), *folders)
        case JobKind.LEADERBOARD:
            return partial(kaggle.fetch_leaderboard, inputs["slug"])
        case JobKind.CHECK:
            return partial(work.check, subject_of(draft), other_splits(draft))


@transaction.atomic
def _keep(job: Job, result: Any) -> None:
    draft = Draft.objects.select_for_update().get(pk=job.draft_id)
    if not _running(job).update(state=JobState.FINISHED):
        return
    if job.kind == JobKind.LEADERBOARD:
        source = f"Kaggle's private leaderboard of {job.inputs['slug']}"
        drafts.set_field(
            user=job.user, draft=draft, leaderboard=result, kind=FieldKind.HUMANS, source=source
        )
        return
    drafts.forget_checks(draft)
    keepers = {JobKind.PREPARE: _keep_prepared, JobKind.CHECK: _keep_findings}
    keepers.get(JobKind(job.kind), _keep_raw)(job, draft, result)
    draft.save()


def _keep_raw(job: Job, draft: Draft, survey: Any) -> None:
    draft.raw_location = job.inputs.get("folder") or _location(job.folder / "raw")
    if job.kind == JobKind.UNPACK:
        draft.raw_source = f"the upload {', '.join(job.inputs['files'])}"
    elif job.kind == JobKind.SURVEY:
        draft.raw_source = f"the folder {draft.raw_location}"
    else:
        draft.raw_source = f"Kaggle's {job.inputs['slug']}"
    draft.raw_survey = survey
    draft.prepared_location, draft.prepared_survey, draft.manifest_values = "", None, None
    record(job.user, Action.GAVE_DATA, draft, f"From {draft.raw_source}.")


def _keep_prepared(job: Job, draft: Draft, result: Any) -> None:
    manifest, draft.prepared_survey = result
    draft.recipe, draft.manifest_values = job.inputs["recipe"], manifest.to_dict()
    draft.prepared_location = _location(job.folder / "prepared")
    record(job.user, Action.PREPARED, draft, f"Its manifest's digest is {manifest.digest}.")


def _keep_findings(job: Job, draft: Draft, report: Any) -> None:
    draft.findings = [asdict(finding) for finding in report.findings]
    draft.checked_at, draft.sample_score = timezone.now(), report.sample_score
    verdicts = Counter(finding.verdict.value for finding in report.findings)
    tally = ", ".join(f"{verdict}: {count}" for verdict, count in verdicts.items())
    record(job.user, Action.CHECKED, draft, f"{tally.capitalize()}.")


def _clear_up(job: Job) -> None:
    remove_stored(*job.inputs.get("files", {}).values())
    remove_unused_files(job.draft, ending=job)


def _location(folder: Path) -> str:
    return str(folder.relative_to(settings.HOME))  # so that the home can move


def _running(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, state=JobState.RUNNING)
