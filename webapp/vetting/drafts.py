"""Starting a draft and filling it in. A refusal is a `ValidationError`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

import graders
from benchmark import kaggle
from webapp.accounts.models import Action, User
from webapp.competitions.models import Competition, CompetitionVersion
from webapp.core.receipts import issue_receipt
from webapp.vetting.audit import describe_edits, record
from webapp.vetting.models import Candidate, CandidateState, Draft, DraftState, JobState

LINES = ("gold", "silver", "bronze", "median")
# Not the complexity, which frozen suites' rates are broken down by.
EDITABLE_FACTS = ("title", "category", "licence", "source_url", "is_downloadable")
_DATA_FIELDS = (
    "raw_location", "raw_source", "raw_survey", "recipe", "prepared_location", "prepared_survey",
    "manifest_values",
)  # fmt: skip


@transaction.atomic
def start_draft(*, user: User, candidate: Candidate | None = None, **facts: Any) -> Draft:
    draft = Draft(author=user, **facts)
    draft.candidate = candidate or Candidate.objects.filter(pk=draft.competition_id.lower()).first()
    draft.description = draft.candidate.description if draft.candidate else ""
    save_if_alone(draft)
    follow_with_candidate(draft, CandidateState.TAKEN)
    record(user, Action.STARTED, draft)
    issue_receipt(draft)
    return draft


@transaction.atomic
def start_new_version(*, user: User, base: CompetitionVersion) -> Draft:
    """A draft that equals `base`, until something in it is changed."""
    facts = {name: getattr(base.competition, name) for name in EDITABLE_FACTS}
    # With another seed, an earlier version's training rows would become this one's answers.
    seeded = Draft.objects.filter(version__competition=base.competition_id).exclude(secret_seed="")
    draft = Draft(
        author=user,
        based_on=base,
        competition_id=base.competition_id,
        complexity=base.competition.complexity,
        **facts,
        inherited_facts=facts,
        secret_seed=seeded.order_by("pk").values_list("secret_seed", flat=True).last() or "",
        mended_issue=base.mended_issue,
        description=base.description,
        obfuscated_description=base.obfuscated_description,
        declared_grader=base.grader.to_dict(),
        metric=base.metric,
        field_kind=base.field_kind,
        field_source=f"version {base.number}",
        field_size=base.field_size,
        field_scores=base.field_scores,
        chosen_lines={name: getattr(base, name) for name in LINES}
        if base.has_chosen_lines
        else None,
    )
    take_bases_data(draft)
    save_if_alone(draft)
    record(user, Action.STARTED, draft, f"Based on version {base.number}.")
    return draft


def keep_bases_data(*, user: User, draft: Draft) -> None:
    """Undoes giving a new version raw data or a recipe of its own."""
    with locked_and_idle(draft) as draft:
        if draft.based_on is None:
            raise ValidationError("It is not based on a version.")
        take_bases_data(draft)
        forget_checks(draft)
        draft.save()
        record(user, Action.EDITED, draft, f"Data: that of version {draft.based_on.number}")


def take_bases_data(draft: Draft) -> None:
    """Or none at all, for a new competition."""
    earlier = Draft.objects.filter(version=draft.based_on).first() if draft.based_on else None
    for name in _DATA_FIELDS:
        setattr(draft, name, getattr(earlier or Draft(), name))


def edit_texts(*, user: User, draft: Draft, values: Mapping[str, Any]) -> None:
    """Facts and descriptions, which no check reads."""
    with locked(draft, DraftState.DRAFT) as draft:
        changed = {name: value for name, value in values.items() if getattr(draft, name) != value}
        for name, value in changed.items():
            setattr(draft, name, value)
        save_if_alone(draft)
        if changed:
            record(user, Action.EDITED, draft, describe_edits(changed))


def set_grader(*, user: User, draft: Draft, grader: graders.Grader, metric: str) -> None:
    with locked_and_idle(draft) as draft:
        if grader.to_dict() != draft.declared_grader:
            forget_checks(draft)
            record(user, Action.EDITED, draft, describe_edits({"grader": grader.to_dict()}))
        draft.declared_grader, draft.metric = grader.to_dict(), metric
        draft.save()


def set_field(
    *, user: User, draft: Draft, leaderboard: kaggle.Leaderboard, kind: str, source: str
) -> None:
    with locked_and_idle(draft) as draft:
        forget_checks(draft)
        draft.field_kind, draft.field_source = kind, source
        draft.field_scores, draft.field_size = leaderboard.scores, len(leaderboard.scores)
        draft.field_notices = leaderboard.notices
        draft.save()
        record(user, Action.EDITED, draft, f"Field: {draft.field_size:,} scores from {source}")


def choose_lines(*, user: User, draft: Draft, lines: Mapping[str, float] | None) -> None:
    """None goes back to the lines that Kaggle's rules give."""
    with locked_and_idle(draft) as draft:
        if lines != draft.chosen_lines:
            draft.chosen_lines = lines
            if fault := disorder(draft):
                raise ValidationError(fault)
            forget_checks(draft)
            draft.save()
            record(user, Action.EDITED, draft, describe_edits({"lines": lines or "by the rules"}))


def disorder(draft: Draft) -> str:
    """What is wrong with the order of its medal lines, if anything."""
    thresholds = draft.thresholds
    if thresholds is None:
        return ""
    lines = [asdict(thresholds)[name] for name in LINES]
    if lines == sorted(lines, reverse=not thresholds.lower_is_better):
        return ""
    way = "lower" if thresholds.lower_is_better else "higher"
    return f"Gold, silver, bronze and the median must be in that order, and {way} is better."


@contextmanager
def locked(draft: Draft, *states: DraftState) -> Iterator[Draft]:
    """The draft as it is now, in a transaction, if it is in one of these states."""
    with transaction.atomic():
        current = Draft.objects.select_for_update().get(pk=draft.pk)
        if current.state not in states:
            state = current.get_state_display().lower()
            raise ValidationError(f"That cannot be done now: its state is “{state}”.")
        yield current


@contextmanager
def locked_and_idle(draft: Draft) -> Iterator[Draft]:
    """For changes to what a job may be reading."""
    with locked(draft, DraftState.DRAFT) as current:
        if job := current.jobs.filter(state=JobState.RUNNING).first():
            raise ValidationError(f"{job.get_kind_display()} must end first. Wait, or cancel it.")
        yield current


def forget_checks(draft: Draft) -> None:
    draft.findings, draft.checked_at, draft.sample_score = [], None, None
    draft.overrides.all().delete()


def save_if_alone(draft: Draft) -> None:
    """Refuses an id that a competition, or another undecided draft, has."""
    name = draft.competition_id
    if not draft.based_on and Competition.objects.filter(pk__iexact=name).exists():
        advice = "Choose another id, or make a new version of that one."
        raise ValidationError({"competition_id": f"{name} is already on the site. {advice}"})
    try:
        with transaction.atomic():
            draft.save()
    except IntegrityError:
        message = f"Another draft of {name} is in the queue."
        raise ValidationError({"competition_id": message}) from None


def follow_with_candidate(draft: Draft, state: CandidateState, reason: str = "") -> None:
    undecided = Candidate.objects.exclude(state=CandidateState.ADDED)
    undecided.filter(pk=draft.candidate_id or "").update(state=state, reason=reason)
