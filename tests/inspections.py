"""Runs that have ended, and what the detectors make of them."""

import io
import zipfile
from pathlib import Path

from django.core.files.base import ContentFile
from django.utils import timezone

from graders import evaluate
from webapp.accounts.services import ensure_user
from webapp.core.encryption import encrypt
from webapp.core.storage.files import sha256_of
from webapp.entries.models import Agent, Entry, Grade, Run, RunState, Track
from webapp.review.inspections import request_inspections
from webapp.review.models import Inspection
from webapp.review.tasks import inspect_run
from webapp.submissions.grading import build_grade
from webapp.workers.models import Attempt, Worker

MAX_STEPS = 200


def entry_of(username, **fields):
    owner = ensure_user(username=username, staff=username == "operator") if username else None
    return Entry.objects.create(owner=owner, name="entry", **{"provenance": "uploaded"} | fields)


def launched_by(username, *, secrets=(), network="offline", **fields):
    encrypted = {f"SECRET_{n}": encrypt(secret) for n, secret in enumerate(secrets)}
    owner = ensure_user(username=username, staff=False)
    agent = Agent.objects.create(owner=owner, name="bot", encrypted_secrets=encrypted)
    sizes = {"cpus": 1, "memory_mb": 64, "disk_mb": 64, "time_limit_s": 60}
    track, _ = Track.objects.get_or_create(id=network, network=network, **sizes)
    limits = {"agent": agent, "track": track, "time_limit_s": 60}
    return entry_of(username, provenance="verified", **limits, **fields)


def ended_run(entry, version, content=None, *, log="", kept=None, **fields):
    """Graded, but neither unsealed nor asked to be inspected."""
    run = Run(entry=entry, version_id=version.pk, seed=entry.runs.count() + 1, **fields)
    run.state = RunState.FINISHED
    if content is not None:
        file = ContentFile(content if isinstance(content, bytes) else content.encode())
        run.submission_sha256 = sha256_of(file)
        run.submission.save("submissions/file", file, save=False)
    if log:
        run.log.save("logs/file", ContentFile(log.encode()), save=False)
    if kept:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, text in kept.items():
                archive.writestr(name, text)
        run.kept_files.save("kept/file", ContentFile(packed.getvalue()), save=False)
    run.save()
    grade = Grade(made=False, above_median=False)
    if run.submission:
        files = Path(run.submission.path), version.data.answers_path
        grade = build_grade(evaluate(run.version.grader, *files), version)
    grade.run = run
    grade.save()
    Run.objects.filter(pk=run.pk).update(ended_at=timezone.now())
    return Run.objects.get(pk=run.pk)


def add_attempt(run, usage=None, **fields):
    worker, _ = Worker.objects.get_or_create(pk="local", defaults={"seen_at": timezone.now()})
    return Attempt.objects.create(
        run=run,
        number=run.attempts.count() + 1,
        worker=worker,
        usage_json=usage.to_json() if usage else "",
        **{"state": "ended", "started_at": timezone.now(), "ended_at": timezone.now()} | fields,
    )


def inspect(*runs):
    """Take every step that is due, of these runs or else of all."""
    for entry in {run.entry_id for run in runs}:
        request_inspections(entry)
    chosen = Inspection.objects.filter(run__in=runs) if runs else Inspection.objects.all()
    for _ in range(MAX_STEPS):
        due = chosen.filter(due_at__lte=timezone.now()).order_by("due_at").first()
        if due is None:
            return
        inspect_run(due.pk)
    raise AssertionError("The inspections never come to rest.")


def check_of(run, kind):
    return run.checks.get(kind=kind)


def facts_of(run, kind):
    return dict(run.flags.get(kind=kind).evidence["facts"])
