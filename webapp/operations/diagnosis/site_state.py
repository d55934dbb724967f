"""What the site's rows say of its data, its workers and its work."""

import stat
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection

from benchmark.upstream.prepared import md5_of
from graders.units import MIB
from webapp.competitions.models import InstalledData
from webapp.core.templatetags.formatting import duration
from webapp.datasets.mounts import mounted_folder
from webapp.operations.backlog import PLACING, SWEEP_SILENT_AFTER, backlogs, sweep_silence
from webapp.operations.diagnosis.findings import Finding, fault, ok, warning
from webapp.workers import membership
from webapp.workers.models import LIVE_STATES, Attempt, Worker, WorkerStatus

MAX_HASHED_BYTES = 32 * MIB
STALLED_AFTER = timedelta(minutes=10)
OPEN_TO_ALL = stat.S_IROTH | stat.S_IXOTH


def is_gpu_host() -> bool:
    mark = membership.site_mark()
    return bool(connection.vendor != "sqlite" and mark and mark.home_key != settings.SITE_KEY)


def check_data() -> Iterator[Finding]:
    installed = list(InstalledData.objects.select_related("version"))
    if is_gpu_host():
        yield from _data_for_gpu_host(installed)
        return
    problems = [problem for data in installed if (problem := _problem_of(data))]
    yield from problems or [ok(f"Competitions whose files are in place: {len(installed):,}.")]


def _problem_of(data: InstalledData) -> Finding | None:
    remedy = "Put its files back, or prepare them again and run `medalboard import`."
    answers, md5 = data.answers_path, data.checksums.get(data.version.answers)
    try:
        mode = data.public_dir.stat().st_mode
        if answers.stat().st_size <= MAX_HASHED_BYTES and md5 and md5_of(answers) != md5:
            return fault(f"{data.version}: its answers have changed since they came.", remedy)
    except OSError as error:
        return fault(f"{data.version}: {error.filename}: {error.strerror}.", remedy)
    if mode & OPEN_TO_ALL != OPEN_TO_ALL:
        remedy = f"Run `chmod -R a+rX {data.public_dir}`."
        return fault(f"{data.version}: agents cannot read its public files.", remedy)
    return None


def _data_for_gpu_host(installed: list[InstalledData]) -> Iterator[Finding]:
    try:
        membership.require_shared_services()
    except membership.CannotJoin as why:
        yield fault("This is not the site's home, and it cannot share the site's files.", str(why))
        return
    mounted = sum(bool(mounted_folder(each.location, each.version.answers)) for each in installed)
    if settings.DATA_MOUNT and not mounted:
        what = (
            "holds none of the site's data" if Path(settings.DATA_MOUNT).is_dir() else "is absent"
        )
        yield warning(f"{settings.DATA_MOUNT} {what}.", "Mount it, or mend MEDALBOARD_DATA_MOUNT.")
    yield ok(f"Read in place: {mounted:,}. Downloaded when needed: {len(installed) - mounted:,}.")


def check_workers() -> Iterator[Finding]:
    busy = set(Attempt.objects.filter(state__in=LIVE_STATES).values_list("worker", flat=True))
    workers = list(Worker.objects.all())
    ready = sum(worker.status == WorkerStatus.READY for worker in workers)
    yield ok(f"Ready: {ready:,} of {len(workers):,}.")
    for worker in workers:
        remedy = f"Run `medalboard doctor` on the host of {worker}."
        if worker.status == WorkerStatus.SILENT and (worker.seen_at or worker.name in busy):
            said = f"{worker} is silent{', and has runs' * (worker.name in busy)}."
            level = fault if worker.name in busy else warning
            yield level(f"{said} {worker.status_sentence}", f"Start it again. {remedy}")
        elif worker.status in (WorkerStatus.UNFIT, WorkerStatus.RESTING):
            yield warning(f"{worker} takes no runs. {worker.status_sentence}", remedy)


def check_work() -> Iterator[Finding]:
    found, silence = [], sweep_silence()
    if silence is None or silence > SWEEP_SILENT_AFTER:
        remedy = "Start `medalboard serve`, or `medalboard service beat`."
        found.append(warning("The sweep is not running, so no run is placed.", remedy))
    for backlog in backlogs():
        if backlog.under_way or backlog.oldest_s < STALLED_AFTER.total_seconds():
            continue
        waiting = f"{backlog.depth:,} waiting, the oldest for {duration(int(backlog.oldest_s))}"
        if backlog.kind != PLACING:
            remedy = "See that the site's services and workers run, and what their logs say."
            found.append(fault(f"{backlog.kind} has stalled: {waiting}.", remedy))
        elif not Attempt.objects.filter(state__in=LIVE_STATES).exists():
            found.append(fault(f"No run is running: {waiting}.", "The page /queue/ says why."))
    yield from found or [ok("The sweep is running, and nothing has stalled.")]
