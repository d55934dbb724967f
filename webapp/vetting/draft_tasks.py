"""Slow work on a draft: starting a task, and the step that runs it in a child process.

Each task writes to a folder of its own, which is emptied if the step is repeated.
"""

from __future__ import annotations

import secrets
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import File
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from benchmark import kaggle, preparing, vetting
from benchmark.vetting.checks.other_versions import Split
from graders.process import WorkFailed, call_in_child
from graders.progress import Progress
from graders.units import GIB
from webapp.accounts.models import Action, User
from webapp.competitions.forms import parse_fetchable_slug
from webapp.competitions.models import FieldKind
from webapp.competitions.selectors import versions_for_listing
from webapp.core.storage.deletion import delete_stored_files
from webapp.core.storage.files import local_copy, store_file
from webapp.core.tasks.steps import schedule
from webapp.core.validation import check_size
from webapp.vetting import child_process, drafts, wizard
from webapp.vetting.audit import record_event
from webapp.vetting.drafts import lock_idle_draft
from webapp.vetting.models import Draft, DraftData, DraftTask, TaskKind, TaskState

MAX_UPLOAD_BYTES = 20 * GIB
# Tasks share the graders' threads, and must leave some for uploads.
MAX_CONCURRENT_TASKS = 2
WAIT_SECONDS = 1


class _Cancelled(Exception):
    pass


def upload_raw(*, user: User, draft: Draft, uploads: Sequence[File[Any]]) -> DraftTask:
    names = [file.name for file in uploads]
    if len(set(names)) < len(names):
        raise ValidationError({"uploads": "Two of the files have the same name."})
    for file in uploads:
        check_size(file, MAX_UPLOAD_BYTES, field="uploads")
    with ExitStack() as stack:
        stored_names = {file.name: stack.enter_context(store_file(file, "raw")) for file in uploads}
        return _start_task(user, draft, TaskKind.UNPACK, files=stored_names)


def use_folder(*, user: User, draft: Draft, folder: str) -> DraftTask:
    """A page must not expose the whole disk, so the folder has to be under RAW_DIRS."""
    roots = [Path(root).resolve() for root in settings.RAW_DIRS]
    try:
        path = (roots[0] / folder).resolve()
        is_allowed = any(path.is_relative_to(root) for root in roots)
        home = Path(settings.HOME)
        exposes_home = home.is_relative_to(path) or (
            path.is_relative_to(home) and not path.is_relative_to(home / "raw")
        )
        if not is_allowed or exposes_home:
            places = " or ".join(map(str, roots))
            raise ValidationError({"folder": f"Give a folder of raw data under {places}."})
        if not path.is_dir():
            raise ValidationError({"folder": f"There is no folder {path}."})
    except (OSError, RuntimeError):  # RuntimeError is for a loop of symbolic links
        raise ValidationError({"folder": "That folder cannot be read."}) from None
    return _start_task(user, draft, TaskKind.SURVEY, folder=str(path))


def download_raw(*, user: User, draft: Draft, address: str) -> DraftTask:
    return _start_task(user, draft, TaskKind.DOWNLOAD, slug=parse_fetchable_slug(address))


def fetch_leaderboard(*, user: User, draft: Draft, address: str) -> DraftTask:
    return _start_task(user, draft, TaskKind.LEADERBOARD, slug=parse_fetchable_slug(address))


def prepare_data(*, user: User, draft: Draft, recipe: str) -> DraftTask:
    try:
        preparing.parse_recipe(recipe)
    except preparing.PreparationError as error:
        raise ValidationError({"recipe": str(error)}) from None
    with lock_idle_draft(draft) as draft:
        if not draft.raw_location:
            raise ValidationError("Give it raw data first.")
        draft.secret_seed = draft.secret_seed or str(secrets.randbits(preparing.SECRET_SEED_BITS))
        draft.save()
        return _start_task(user, draft, TaskKind.PREPARE, recipe=recipe)


def run_checks(*, user: User, draft: Draft) -> DraftTask:
    with lock_idle_draft(draft) as draft:
        wizard.require_complete(draft, wizard.REQUIRED_FOR_CHECKS)
        return _start_task(user, draft, TaskKind.CHECK)


def cancel_running_task(draft: Draft) -> None:
    """The task's step notices this, ends the child process and cleans up."""
    draft.tasks.filter(state=TaskState.RUNNING).update(state=TaskState.CANCELLED)


def run_task(task: DraftTask) -> float | None:
    if task.is_running:
        if (
            DraftTask.objects.filter(state=TaskState.RUNNING, pk__lt=task.pk).count()
            >= MAX_CONCURRENT_TASKS
        ):
            _if_running(task).update(stage="Waiting for other drafts' work")
            return WAIT_SECONDS
        try:
            _save_result(task, _run_in_child(task))
        except WorkFailed as failure:
            # A database refuses NUL, and the surrogates of a file name that is not UTF-8.
            problem = str(failure).replace("\0", " ").encode(errors="replace").decode()
            _if_running(task).update(state=TaskState.FAILED, problem=problem)
        except _Cancelled:
            pass
    _clean_up(task)
    return None


def fail_task(task: DraftTask, error: Exception) -> None:
    problem = "It failed on our side, and the server's log says how."
    _if_running(task).update(state=TaskState.FAILED, problem=problem)
    _clean_up(task)


def remove_unused_files(draft: Draft, *, ending: DraftTask | None = None) -> None:
    # List tasks before reloading the draft, so that it names the folder of any that just ended.
    ended = draft.tasks.filter(Q(due_at=None) | Q(pk=ending.pk if ending else 0))
    folders = [task.folder for task in ended]
    draft.refresh_from_db()
    used = [Path(settings.HOME, each) for each in (draft.raw_location, draft.prepared_location)]
    for folder in folders:
        if not any(path.is_relative_to(folder) for path in used):
            shutil.rmtree(folder, ignore_errors=True)


def _start_task(user: User, draft: Draft, kind: TaskKind, **inputs: object) -> DraftTask:
    with lock_idle_draft(draft) as draft:
        task = DraftTask.objects.create(draft=draft, user=user, kind=kind, inputs=inputs)
        schedule(task)
    return task


def _run_in_child(task: DraftTask) -> Any:
    def on_progress(stage: str, done: int, total: int) -> None:
        if not _if_running(task).update(
            stage=stage[:200], share_done=done / total if total else None
        ):
            raise _Cancelled

    shutil.rmtree(task.folder, ignore_errors=True)
    task.folder.mkdir(parents=True)
    with ExitStack() as copies:
        return call_in_child(
            _child_function(task, copies),
            refusals=child_process.REFUSALS,
            memory_bytes=settings.VETTING_MEMORY_BYTES,
            on_progress=on_progress,
        )


def _child_function(task: DraftTask, copies: ExitStack) -> Callable[[Progress], Any]:
    draft, inputs = task.draft, task.inputs
    match TaskKind(task.kind):
        case TaskKind.UNPACK:
            uploaded = inputs["files"].items()
            files = {name: copies.enter_context(local_copy(path)) for name, path in uploaded}
            return partial(child_process.unpack, files, task.folder / "raw")
        case TaskKind.SURVEY:
            return partial(child_process.survey, Path(inputs["folder"]))
        case TaskKind.DOWNLOAD:
            return partial(child_process.download, inputs["slug"], task.folder / "raw")
        case TaskKind.PREPARE:
            folders = (Path(settings.HOME, draft.raw_location), task.folder / "prepared")
            return partial(
                child_process.prepare, inputs["recipe"], int(draft.secret_seed), *folders
            )
        case TaskKind.LEADERBOARD:
            return partial(kaggle.fetch_leaderboard, inputs["slug"])
        case TaskKind.CHECK:
            return partial(child_process.check, _check_subject(draft), _other_splits(draft))


def _check_subject(draft: Draft) -> vetting.Subject:
    data, grader, thresholds = draft.data, draft.grader, draft.thresholds
    if not (data and grader and thresholds):
        raise WorkFailed("Its data is no longer installed.")
    return vetting.Subject(
        prepared=data.folder,
        grader=grader,
        answers=data.answers,
        sample_submission=data.sample_submission,
        train=data.train,
        test=data.test,
        leaderboard=draft.field_scores,
        teams=draft.field_size,
        thresholds=thresholds,
    )


def _other_splits(draft: Draft) -> list[Split]:
    """The splits of the competition's versions whose data differs from the draft's."""
    ours, splits = draft.data, []
    for version in versions_for_listing().filter(competition_id=draft.competition_id):
        theirs = DraftData.from_version(version)
        if not version.is_defined or (ours and theirs and theirs.folder == ours.folder):
            continue
        paths = (theirs.train, theirs.test) if theirs else (None, None)
        train, test = (theirs.folder / path if theirs and path else None for path in paths)
        splits.append(Split(f"version {version.number}", train, test, not version.is_retired))
    return splits


@transaction.atomic
def _save_result(task: DraftTask, result: Any) -> None:
    draft = Draft.objects.select_for_update().get(pk=task.draft_id)
    if not _if_running(task).update(state=TaskState.FINISHED):
        return
    if task.kind == TaskKind.LEADERBOARD:
        source = f"Kaggle's private leaderboard of {task.inputs['slug']}"
        drafts.set_field(
            user=task.user, draft=draft, leaderboard=result, kind=FieldKind.HUMANS, source=source
        )
        return
    drafts.clear_findings(draft)
    savers = {TaskKind.PREPARE: _save_prepared_data, TaskKind.CHECK: _save_findings}
    savers.get(TaskKind(task.kind), _save_raw_data)(task, draft, result)
    draft.save()


def _save_raw_data(task: DraftTask, draft: Draft, survey: Any) -> None:
    draft.raw_location = task.inputs.get("folder") or _relative_to_home(task.folder / "raw")
    if task.kind == TaskKind.UNPACK:
        draft.raw_source = f"the upload {', '.join(task.inputs['files'])}"
    elif task.kind == TaskKind.SURVEY:
        draft.raw_source = f"the folder {draft.raw_location}"
    else:
        draft.raw_source = f"Kaggle's {task.inputs['slug']}"
    draft.raw_survey = survey
    draft.prepared_location, draft.prepared_survey, draft.manifest_values = "", None, None
    record_event(task.user, Action.GAVE_DATA, draft, f"From {draft.raw_source}.")


def _save_prepared_data(task: DraftTask, draft: Draft, result: Any) -> None:
    manifest, draft.prepared_survey = result
    drafts.follow_columns(draft, manifest.key, manifest.targets)
    draft.recipe, draft.manifest_values = task.inputs["recipe"], manifest.to_dict()
    draft.prepared_location = _relative_to_home(task.folder / "prepared")
    record_event(task.user, Action.PREPARED, draft, f"Its manifest's digest is {manifest.digest}.")


def _save_findings(task: DraftTask, draft: Draft, report: Any) -> None:
    draft.findings = [asdict(finding) for finding in report.findings]
    draft.checked_at, draft.sample_score = timezone.now(), report.sample_score
    verdicts = Counter(finding.verdict.value for finding in report.findings)
    tally = ", ".join(f"{verdict}: {count}" for verdict, count in verdicts.items())
    record_event(task.user, Action.CHECKED, draft, f"{tally.capitalize()}.")


def _clean_up(task: DraftTask) -> None:
    delete_stored_files(*task.inputs.get("files", {}).values())
    remove_unused_files(task.draft, ending=task)


def _relative_to_home(folder: Path) -> str:
    return str(folder.relative_to(settings.HOME))  # so that the home can move


def _if_running(task: DraftTask) -> QuerySet[DraftTask]:
    return DraftTask.objects.filter(pk=task.pk, state=TaskState.RUNNING)
