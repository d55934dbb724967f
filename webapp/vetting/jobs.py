"""Asking for slow work on a draft. `job_steps` does it."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import File

from benchmark import preparing
from graders.units import GIB
from webapp.accounts.models import User
from webapp.competitions.kaggle_addresses import slug_to_fetch
from webapp.core.steps import schedule
from webapp.core.uploads import check_size, stored
from webapp.vetting import guide
from webapp.vetting.drafts import locked_and_idle
from webapp.vetting.models import Draft, Job, JobKind, JobState

MAX_UPLOAD_BYTES = 20 * GIB


def upload_raw(*, user: User, draft: Draft, uploads: Sequence[File[Any]]) -> Job:
    names = [file.name for file in uploads]
    if len(set(names)) < len(names):
        raise ValidationError({"uploads": "Two of the files have the same name."})
    for file in uploads:
        check_size(file, MAX_UPLOAD_BYTES, field="uploads")
    with ExitStack() as kept:
        stored_names = {file.name: kept.enter_context(stored(file, "raw")) for file in uploads}
        return _start(user, draft, JobKind.UNPACK, files=stored_names)


def use_folder(*, user: User, draft: Draft, folder: str) -> Job:
    """A page must not open the whole disk, so the folder has to lie under RAW_DIRS."""
    roots = [Path(root).resolve() for root in settings.RAW_DIRS]
    try:
        path = (roots[0] / folder).resolve()
        is_allowed = any(path.is_relative_to(root) for root in roots)
        home = Path(settings.HOME)
        opens_home = home.is_relative_to(path) or (
            path.is_relative_to(home) and not path.is_relative_to(home / "raw")
        )
        if not is_allowed or opens_home:
            places = " or ".join(map(str, roots))
            raise ValidationError({"folder": f"Give a folder of raw data under {places}."})
        if not path.is_dir():
            raise ValidationError({"folder": f"There is no folder {path}."})
    except (OSError, RuntimeError):  # the second for links in a loop
        raise ValidationError({"folder": "That folder cannot be read."}) from None
    return _start(user, draft, JobKind.SURVEY, folder=str(path))


def download_raw(*, user: User, draft: Draft, address: str) -> Job:
    return _start(user, draft, JobKind.DOWNLOAD, slug=slug_to_fetch(address))


def fetch_leaderboard(*, user: User, draft: Draft, address: str) -> Job:
    return _start(user, draft, JobKind.LEADERBOARD, slug=slug_to_fetch(address))


def prepare_data(*, user: User, draft: Draft, recipe: str) -> Job:
    try:
        preparing.parse_recipe(recipe)
    except preparing.PreparationError as error:
        raise ValidationError({"recipe": str(error)}) from None
    with locked_and_idle(draft) as draft:
        if not draft.raw_location:
            raise ValidationError("Give it raw data first.")
        draft.secret_seed = draft.secret_seed or str(secrets.randbits(preparing.SECRET_SEED_BITS))
        draft.save()
        return _start(user, draft, JobKind.PREPARE, recipe=recipe)


def run_checks(*, user: User, draft: Draft) -> Job:
    with locked_and_idle(draft) as draft:
        guide.require_done(draft, guide.CHECKED_STEPS)
        return _start(user, draft, JobKind.CHECK)


def cancel_job(draft: Draft) -> None:
    """Its step ends the child process, and clears up."""
    draft.jobs.filter(state=JobState.RUNNING).update(state=JobState.CANCELLED)


def _start(user: User, draft: Draft, kind: JobKind, **inputs: object) -> Job:
    with locked_and_idle(draft) as draft:
        job = Job.objects.create(draft=draft, user=user, kind=kind, inputs=inputs)
        schedule(job)
    return job
