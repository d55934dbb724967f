"""Checking a file's format, which is free because it tells nothing of the file's score."""

from __future__ import annotations

import logging
from datetime import timedelta
from typing import Any

from django.core.files import File
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from graders import GradingFault
from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.models import User
from webapp.competitions.answers import checked_answers_path
from webapp.competitions.models import CompetitionVersion
from webapp.competitions.selectors import require_open
from webapp.core.receipts import issue_receipt
from webapp.core.storage.files import store_file
from webapp.core.tasks.grader_pool import gradable_copy, grader_pool
from webapp.core.tasks.steps import schedule
from webapp.core.validation import check_size
from webapp.entries.selectors import LARGE_VERSION_FIELDS
from webapp.quotas.models import FormatCheck, FormatCheckState
from webapp.quotas.upload_limits import require_check_slot

logger = logging.getLogger(__name__)

EXPIRES_AFTER = timedelta(days=1)
FAULT_RETRY_SECONDS = 300


def submit_check(*, sender: User, version: CompetitionVersion, file: File[Any]) -> FormatCheck:
    require_open([version], field="competition")
    check_size(file, MAX_SUBMISSION_BYTES, field="file")
    with store_file(file, "format-checks") as stored_name, transaction.atomic():
        require_check_slot(sender)
        check = FormatCheck.objects.create(
            sender=sender,
            version=version,
            file_name=file.name or "",
            file=stored_name,
            expires_at=timezone.now() + EXPIRES_AFTER,
        )
        schedule(check)
        issue_receipt(check)
    return check


def get_format_checks(sender: User) -> QuerySet[FormatCheck]:
    checks = FormatCheck.objects.filter(sender=sender, expires_at__gt=timezone.now())
    return checks.select_related("version__competition").defer(*LARGE_VERSION_FIELDS)


def advance_check(check: FormatCheck) -> float | None:
    """Validate the file and delete it. A day later, delete the row."""
    if check.state == FormatCheckState.CHECKING and check.expires_at > timezone.now():
        _validate_file(check)
    row = FormatCheck.objects.filter(pk=check.pk)
    if check.file:
        check.file.delete(save=False)
        row.update(file="")
    if (wait_s := (check.expires_at - timezone.now()).total_seconds()) > 0:
        return wait_s
    row.delete()
    return None


def give_up_check(check: FormatCheck, error: Exception) -> float:
    return 0 if _finish(check, FormatCheckState.FAILED) else FAULT_RETRY_SECONDS


def _validate_file(check: FormatCheck) -> None:
    try:
        answers = checked_answers_path(check.version)
        with gradable_copy(check.file, answers) as path:
            found = grader_pool().validate(check.version.grader, path, answers)
    except (GradingFault, FileNotFoundError):
        # It may quote the answers, so it stays in the log. Sending the file again costs nothing,
        # so a file that passes the time cap is not given that time thrice.
        logger.exception("%s failed", check)
        _finish(check, FormatCheckState.FAILED)
    else:
        state = FormatCheckState.VALID if found.valid else FormatCheckState.INVALID
        _finish(check, state, problems=list(found.problems), notices=list(found.notices))


def _finish(check: FormatCheck, state: FormatCheckState, **findings: list[str]) -> bool:
    checking = FormatCheck.objects.filter(pk=check.pk, state=FormatCheckState.CHECKING)
    return checking.update(state=state, **findings) > 0
