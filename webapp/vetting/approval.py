"""Approving, rejecting and retiring drafts. This is the only place where their state changes.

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
from webapp.vetting import draft_tasks, selectors, versions, wizard
from webapp.vetting.audit import record_event
from webapp.vetting.drafts import (
    clear_findings,
    inherit_base_data,
    lock_draft,
    lock_idle_draft,
    save_if_id_is_free,
    set_candidate_state,
)
from webapp.vetting.models import CandidateState, Draft, DraftState

# What each approving operator confirms: the paper's nine criteria (appendix A.1), and the labels.
CRITERIA = {
    "skills": "A medal takes ML engineering skills that matter today",
    "description": "The description is enough to solve it, without a forum or outside material",
    "metric": "The metric can be computed locally",
    "finished": "The competition is over, so it will not change",
    "obscure": "The data is not widely used outside Kaggle",
    "distribution": "Train and test share a distribution, so the data can be split again",
    "csv": "The submission is a CSV",
    "self-contained": "No data is needed from other sites",
    "licence": "The licence allows it to be included",
}
CHECKLIST = CRITERIA | {"labels": "Its complexity, category and licence are stated rightly"}


def submit_for_review(*, user: User, draft: Draft) -> None:
    with lock_idle_draft(draft) as draft:
        wizard.require_complete(draft, wizard.REQUIRED_FOR_REVIEW)
        if draft.based_on and not versions.changes_from_base(draft):
            raise ValidationError("Its data, grader, field and descriptions are all unchanged.")
        draft.state, draft.round = DraftState.IN_REVIEW, draft.round + 1
        draft.save()
        record_event(user, Action.SUBMITTED, draft)


def override_check(*, user: User, draft: Draft, check: str, reason: str, checked_at: str) -> None:
    """Accept a failed check. `checked_at` identifies the findings that the user has read."""
    _require_reason(reason)
    with lock_draft(draft, DraftState.EDITING, DraftState.IN_REVIEW) as draft:
        if not draft.checked_at or draft.checked_at.isoformat() != checked_at:
            raise ValidationError("The checks have changed since you read them. Read them again.")
        finding = next(
            (each for each in selectors.get_blocking_failures(draft) if each["check"] == check),
            None,
        )
        if finding is None:
            raise ValidationError("That check has not failed, or is already overridden.")
        draft.overrides.create(check_name=check, user=user, reason=reason)
        record_event(user, Action.OVERRODE, draft, f"{finding['title']}: {reason}")


def approve(
    *, user: User, draft: Draft, round: int, confirmed: Collection[str], note: str = ""
) -> CompetitionVersion | None:
    """Return the new version if this was the last approval that the draft needed."""
    if unmet := [text for name, text in CHECKLIST.items() if name not in confirmed]:
        raise ValidationError({"confirmed": f"Not confirmed: {'; '.join(unmet)}."})
    with lock_draft(draft, DraftState.IN_REVIEW) as draft:
        if round != draft.round:
            raise ValidationError("The draft has changed since you read it. Read it again.")
        if failures := [each["title"] for each in selectors.get_blocking_failures(draft)]:
            raise ValidationError(f"Mend or override the failed checks: {'; '.join(failures)}.")
        _, is_new = draft.approvals.get_or_create(reviewer=user, defaults={"note": note})
        is_enough = len(draft.valid_approvals) >= settings.APPROVALS
        if is_new:
            record_event(user, Action.APPROVED, draft, f"All criteria confirmed. {note}".strip())
        elif not is_enough:  # it may be enough now, if the setting was lowered
            raise ValidationError("You have approved it already. It needs another operator.")
        if not is_enough:
            return None
        wizard.require_complete(draft, wizard.REQUIRED_FOR_REVIEW)
        draft.version, draft.state = versions.create_version(user, draft), DraftState.APPROVED
        draft.save()
        set_candidate_state(draft, CandidateState.ADDED)
        record_event(user, Action.PUBLISHED, draft, f"As version {draft.version.number}.")
        return draft.version


def reopen(*, user: User, draft: Draft, reason: str) -> None:
    _require_reason(reason)
    with lock_draft(draft, DraftState.IN_REVIEW, DraftState.REJECTED) as draft:
        draft.state = DraftState.EDITING
        save_if_id_is_free(draft)
        draft.approvals.all().delete()
        set_candidate_state(draft, CandidateState.TAKEN)
        record_event(user, Action.REOPENED, draft, reason)


def reject(*, user: User, draft: Draft, reason: str) -> None:
    _require_reason(reason)
    with lock_draft(draft, DraftState.EDITING, DraftState.IN_REVIEW) as draft:
        draft_tasks.cancel_running_task(draft)
        draft.state = DraftState.REJECTED
        draft.save()
        set_candidate_state(draft, CandidateState.REJECTED, reason)
        record_event(user, Action.REJECTED, draft, reason)


def delete_files(*, user: User, draft: Draft) -> None:
    """Delete a rejected draft's own files. A folder that it only read, and its base's, stay."""
    with lock_draft(draft, DraftState.REJECTED) as draft:
        inherit_base_data(draft)
        clear_findings(draft)
        draft.save()
        record_event(user, Action.CLEARED, draft)
    draft_tasks.remove_unused_files(draft)


@transaction.atomic
def retire(*, user: User, version: CompetitionVersion, reason: str) -> None:
    """Close a version to new entries. Its boards stay, and launched runs continue."""
    _require_reason(reason)
    current = CompetitionVersion.objects.filter(pk=version.pk, retired_at=None)
    if not current.update(retired_at=timezone.now(), retired_reason=reason):
        raise ValidationError(f"Version {version.number} is retired already.")
    _update_draft_of_version(user, version, DraftState.RETIRED, Action.RETIRED, reason)


@transaction.atomic
def reinstate(*, user: User, version: CompetitionVersion, reason: str) -> None:
    _require_reason(reason)
    retired = CompetitionVersion.objects.filter(pk=version.pk, retired_at__isnull=False)
    if not retired.update(retired_at=None, retired_reason=""):
        raise ValidationError(f"Version {version.number} is not retired.")
    _update_draft_of_version(user, version, DraftState.APPROVED, Action.REINSTATED, reason)


def _update_draft_of_version(
    user: User, version: CompetitionVersion, state: DraftState, action: Action, reason: str
) -> None:
    drafts = Draft.objects.filter(version=version)
    drafts.update(state=state, updated_at=timezone.now())
    subject = drafts.first() or version.competition_id
    record_event(user, action, subject, f"Version {version.number}: {reason}")


def _require_reason(reason: str) -> None:
    if not reason.strip():
        raise ValidationError({"reason": "Give a reason."})
