"""Preparing MLE-bench's data for this site: installing each result, and the staff's task."""

from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import Error as DatabaseFault
from django.db import IntegrityError, connection, transaction
from django.db.models import QuerySet

from benchmark import catalog
from benchmark.preparing import PreparationError
from benchmark.preparing.mlebench.batch import Batch, Item, State, default_jobs
from benchmark.preparing.mlebench.checksums import checksums
from benchmark.preparing.mlebench.preparation import Preparation
from benchmark.upstream.checkout import Checkout
from benchmark.upstream.errors import UpstreamError
from benchmark.upstream.fetching import Upstream
from benchmark.upstream.splits import competitions_to_prepare
from webapp.accounts.models import Action, User
from webapp.boards.standings import rebuild_standings
from webapp.competitions import importing
from webapp.competitions.corrections import install_corrected
from webapp.core.tasks.steps import schedule
from webapp.entries.models import Entry
from webapp.vetting.audit import record_event
from webapp.vetting.models import PreparationTask, TaskState


class _Cancelled(Exception):
    pass


def install(item: Item, *, texts_dir: Path) -> None:
    """Open a competition whose data has been verified, with whatever texts have been fetched."""
    try:
        _install(item, texts_dir)
    except DatabaseFault as error:
        _drop_connection()
        raise UpstreamError(
            f"It is prepared, but the site's database failed ({type(error).__name__}). Prepare it "
            "again to install it."
        ) from error


def _install(item: Item, texts_dir: Path) -> None:
    spec, report = catalog.competitions()[item.id], importing.ImportReport()
    folder = item.preparation.destination.resolve()
    checkout = Checkout(texts_dir, may_be_empty=True)
    importing.import_instructions(checkout, report)
    importing.import_texts(checkout, spec, folder, report)
    if report.new_fields:  # their percentiles can now be exact
        rebuild_standings(Entry.objects.filter(runs__version__competition=item.id))
    if item.preparation.corrected:
        install_corrected(item.id, folder)
    else:
        importing.install_data(spec, folder, checksums()[item.id].tables)
    item.notices += [*report.warnings, *importing.unreadable_by_agents(folder / "public")]


def start_preparing(*, user: User, name: str, corrected: bool) -> PreparationTask:
    """`name` is a competition's or a suite's id."""
    try:
        chosen = competitions_to_prepare([name], corrected=corrected)
    except UpstreamError:
        raise ValidationError({"corrected": f"{name} has no corrected version."}) from None
    try:
        with transaction.atomic():
            rows = [
                {"id": id_, "corrected": wanted, "state": State.WAITING} for id_, wanted in chosen
            ]
            task = PreparationTask.objects.create(user=user, name=name, rows=rows)
            record_event(user, Action.PREPARED, name, f"Competitions: {len(rows)}.")
            schedule(task)
    except IntegrityError:
        raise ValidationError("Data is being prepared already. Wait, or stop that.") from None
    return task


def stop_preparing() -> None:
    """The task's step notices this and ends its processes. Downloads can be resumed."""
    PreparationTask.objects.filter(state=TaskState.RUNNING).update(state=TaskState.CANCELLED)


def run_task(task: PreparationTask) -> None:
    """One long step. Repeated after a restart, it skips and resumes as the command does."""

    def save(stage: str = "", **fields: Any) -> None:
        rows = [_row(item) for item in batch.items]
        if not _if_running(task).update(stage=stage, rows=rows, **fields):
            raise _Cancelled

    def tick(stage: str = "") -> None:
        """Hours of work must outlast a restart of the database."""
        try:
            save(stage)
        except DatabaseFault:
            _drop_connection()

    preparations = [
        Preparation(row["id"], settings.DATA_DIR, corrected=row["corrected"]) for row in task.rows
    ]
    batch = Batch(preparations, jobs=default_jobs(), on_tick=tick)
    try:
        try:
            upstream = Upstream(settings.UPSTREAM)
            batch.survey()
            save(plan=batch.describe())
            batch.require_disk()
            problems = batch.fetch_texts(upstream)
            save(problems=problems + batch.warnings)
            batch.run(partial(install, texts_dir=batch.texts_dir), lambda _: tick())
        except (PreparationError, UpstreamError) as refusal:
            save(state=TaskState.FAILED, problems=[str(refusal)])
        else:
            has_failed = problems or batch.having(State.FAILED)
            save(state=TaskState.FAILED if has_failed else TaskState.FINISHED)
    except _Cancelled:
        pass


def fail_task(task: PreparationTask, error: Exception) -> None:
    problem = "It failed on our side, and the server's log says how."
    _if_running(task).update(state=TaskState.FAILED, problems=[problem])


def _row(item: Item) -> dict[str, Any]:
    stage, done, total = item.progress
    # PostgreSQL refuses NUL, and the surrogates of a file name that is not UTF-8.
    text = " ".join([item.message.partition("\nDigest")[0], *item.notices]).replace("\0", " ")
    return {
        "id": item.id,
        "corrected": item.preparation.corrected,
        "state": item.state,
        "stage": stage,
        "percent": 100 * done // total if total else None,
        "message": text.encode(errors="replace").decode().strip(),
        "rules_url": item.rules_url if item.needs_rules and item.state != State.PREPARED else "",
    }


def _drop_connection() -> None:
    if not connection.in_atomic_block:
        connection.close()  # it may be what broke


def _if_running(task: PreparationTask) -> QuerySet[PreparationTask]:
    return PreparationTask.objects.filter(pk=task.pk, state=TaskState.RUNNING)
