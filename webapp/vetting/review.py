"""The only place where a draft's state changes.

draft ⇄ in review → approved ⇄ retired
  ⇅         ↓
  rejected ←┘
"""

from collections.abc import Collection

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from webapp.accounts.models import Action, User
from webapp.competitions.models import CompetitionVersion
from webapp.vetting import guide, jobs, publishing
from webapp.vetting.audit import record
from webapp.vetting.criteria import CHECKLIST
from webapp.vetting.drafts import (
    follow_with_candidate,
    forget_checks,
    locked,
    locked_and_idle,
    save_if_alone,
    take_bases_data,
)
from webapp.vetting.job_steps import remove_unused_files
from webapp.vetting.models import CandidateState, Draft, DraftState


def submit(*, user: User, draft: Draft) -> None:
    with locked_and_idle(draft) as draft:
        guide.require_done(draft, guide.REVIEWED_STEPS)
        if draft.based_on and not publishing.differences(draft):
            raise ValidationError("Its data, grader, field and descriptions are all unchanged.")
        draft.state, draft.round = DraftState.IN_REVIEW, draft.round + 1
        draft.save()
        record(user, Action.SUBMITTED, draft)


def override(*, user: User, draft: Draft, check: str, reason: str, checked_at: str) -> None:
    """`checked_at` says which run of the checks the user has read."""
    _require_reason(reason)
    with locked(draft, DraftState.DRAFT, DraftState.IN_REVIEW) as draft:
        if not draft.checked_at or draft.checked_at.isoformat() != checked_at:
            raise ValidationError("The checks have changed since you read them. Read them again.")
        finding = next(
            (each for each in guide.open_failures(draft) if each["check"] == check), None
        )
        if finding is None:
            raise ValidationError("That check has not failed, or is already overridden.")
        draft.overrides.create(check_name=check, user=user, reason=reason)
        record(user, Action.OVERRODE, draft, f"{finding['title']}: {reason}")


def approve(
    *, user: User, draft: Draft, round: int, confirmed: Collection[str], note: str = ""
) -> CompetitionVersion | None:
    """Gives the new version, if this was the last approval that it needed."""
    if unmet := [text for name, text in CHECKLIST.items() if name not in confirmed]:
        raise ValidationError({"confirmed": f"Not confirmed: {'; '.join(unmet)}."})
    with locked(draft, DraftState.IN_REVIEW) as draft:
        if round != draft.round:
            raise ValidationError("The draft has changed since you read it. Read it again.")
        if failures := [each["title"] for each in guide.open_failures(draft)]:
            raise ValidationError(f"Mend or override the failed checks: {'; '.join(failures)}.")
        _, is_new = draft.approvals.get_or_create(reviewer=user, defaults={"note": note})
        is_enough = len(draft.valid_approvals) >= settings.APPROVALS
        if is_new:
            record(user, Action.APPROVED, draft, f"All criteria confirmed. {note}".strip())
        elif not is_enough:  # it can be, once the setting has been lowered
            raise ValidationError("You have approved it already. It needs another reviewer.")
        if not is_enough:
            return None
        guide.require_done(draft, guide.REVIEWED_STEPS)
        draft.version, draft.state = publishing.publish(user, draft), DraftState.APPROVED
        draft.save()
        follow_with_candidate(draft, CandidateState.ADDED)
        record(user, Action.PUBLISHED, draft, f"As version {draft.version.number}.")
        return draft.version


def reopen(*, user: User, draft: Draft, reason: str) -> None:
    _require_reason(reason)
    with locked(draft, DraftState.IN_REVIEW, DraftState.REJECTED) as draft:
        draft.state = DraftState.DRAFT
        save_if_alone(draft)
        draft.approvals.all().delete()
        follow_with_candidate(draft, CandidateState.TAKEN)
        record(user, Action.REOPENED, draft, reason)


def reject(*, user: User, draft: Draft, reason: str) -> None:
    _require_reason(reason)
    with locked(draft, DraftState.DRAFT, DraftState.IN_REVIEW) as draft:
        jobs.cancel_job(draft)
        draft.state = DraftState.REJECTED
        draft.save()
        follow_with_candidate(draft, CandidateState.REJECTED, reason)
        record(user, Action.REJECTED, draft, reason)


def delete_files(*, user: User, draft: Draft) -> None:
    """Frees a rejected draft's disk. A folder that it only read, or its base's files, stay."""
    with locked(draft, DraftState.REJECTED) as draft:
        take_bases_data(draft)
        forget_checks(draft)
        draft.save()
        record(user, Action.CLEARED, draft)
    remove_unused_files(draft)


@transaction.atomic
def retire(*, user: User, version: CompetitionVersion, reason: str) -> None:
    """It takes nothing new. Its boards stay, and runs that were launched go on."""
    _require_reason(reason)
    current = CompetitionVersion.objects.filter(pk=version.pk, retired_at=None)
    if not current.update(retired_at=timezone.now(), retired_reason=reason):
        raise ValidationError(f"Version {version.number} is retired already.")
    _follow_version(user, version, DraftState.RETIRED, Action.RETIRED, reason)


@transaction.atomic
def reinstate(*, user: User, version: CompetitionVersion, reason: str) -> None:
    _require_reason(reason)
    retired = CompetitionVersion.objects.filter(pk=version.pk, retired_at__isnull=False)
    if not retired.update(retired_at=None, retired_reason=""):
        raise ValidationError(f"Version {version.number} is not retired.")
    _follow_version(user, version, DraftState.APPROVED, Action.REINSTATED, reason)


def _follow_version(
    user: User, version: CompetitionVersion, state: DraftState, action: Action, reason: str
) -> None:
    its_draft = Draft.objects.filter(version=version)
    its_draft.update(state=state, updated_at=timezone.now())
    subject = its_draft.first() or version.competition_id
    record(user, action, subject, f"Version {version.number}: {reason}")


def _require_reason(reason: str) -> None:
    if not reason.strip():
        raise ValidationError({"reason": "Give a reason."})
