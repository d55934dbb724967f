"""Starting a draft and editing it. Each refusal is a `ValidationError`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

import graders
from benchmark import kaggle, preparing
from graders.declaration import EVERY_COLUMN
from webapp.accounts.models import Action, User
from webapp.competitions.models import Competition, CompetitionVersion
from webapp.core.receipts import issue_receipt
from webapp.vetting.audit import describe_edits, record_event
from webapp.vetting.models import Candidate, CandidateState, Draft, DraftState, TaskState

MEDAL_LINES = ("gold", "silver", "bronze", "median")
# The complexity is not among them, since frozen suites' rates are broken down by it.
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
    save_if_id_is_free(draft)
    set_candidate_state(draft, CandidateState.TAKEN)
    record_event(user, Action.STARTED, draft)
    issue_receipt(draft)
    return draft


@transaction.atomic
def start_new_version(*, user: User, base: CompetitionVersion) -> Draft:
    """Start a draft that is a copy of `base`."""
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
        chosen_lines={name: getattr(base, name) for name in MEDAL_LINES}
        if base.has_chosen_lines
        else None,
    )
    inherit_base_data(draft)
    save_if_id_is_free(draft)
    record_event(user, Action.STARTED, draft, f"Based on version {base.number}.")
    return draft


def revert_to_base_data(*, user: User, draft: Draft) -> None:
    """Drop the raw data and recipe that a new version's draft was given."""
    with lock_idle_draft(draft) as draft:
        if draft.based_on is None:
            raise ValidationError("It is not based on a version.")
        follow_columns(draft, draft.based_on.grader.key, draft.based_on.grader.targets)
        inherit_base_data(draft)
        clear_findings(draft)
        draft.save()
        record_event(user, Action.EDITED, draft, f"Data: that of version {draft.based_on.number}")


def inherit_base_data(draft: Draft) -> None:
    """Copy the data fields from the base version's draft, or clear them if there is none."""
    base_draft = draft.base_draft or Draft()
    for name in _DATA_FIELDS:
        setattr(draft, name, getattr(base_draft, name))


def edit_texts(*, user: User, draft: Draft, values: Mapping[str, Any]) -> None:
    """Edit the facts or descriptions. No check reads them, so the findings stay."""
    with lock_draft(draft, DraftState.EDITING) as draft:
        changed = {name: value for name, value in values.items() if getattr(draft, name) != value}
        for name, value in changed.items():
            setattr(draft, name, value)
        save_if_id_is_free(draft)
        if changed:
            record_event(user, Action.EDITED, draft, describe_edits(changed))


def set_grader(*, user: User, draft: Draft, grader: graders.Grader, metric: str) -> None:
    with lock_idle_draft(draft) as draft:
        if grader.to_dict() != draft.declared_grader:
            clear_findings(draft)
            record_event(user, Action.EDITED, draft, describe_edits({"grader": grader.to_dict()}))
        draft.declared_grader, draft.metric = grader.to_dict(), metric
        draft.save()


def follow_columns(draft: Draft, key: Sequence[str], targets: Sequence[str]) -> None:
    """Give the grader the columns of the data that is about to replace the draft's.

    Columns that the operator typed stay while the data has them. A grader whose other fields
    no longer fit is removed, so that the wizard asks for one.
    """
    grader = draft.grader
    if grader is None or grader.answer_reader:
        return
    new = {"key": tuple(key), "targets": tuple(targets)}
    old = new
    if manifest := draft.manifest:
        old = {"key": manifest.key, "targets": manifest.targets}
    elif draft.recipe:  # its raw data was replaced since
        recipe = preparing.parse_recipe(draft.recipe)
        old = {"key": recipe.id, "targets": recipe.targets}
    declared = grader.to_dict()
    for name, columns in new.items():
        current = getattr(grader, name)
        if current == old[name] or not set(current) <= {*columns, EVERY_COLUMN}:
            declared[name] = list(columns)
    gone = set(grader.targets) - set(declared["targets"])
    draft.declared_grader = None
    if gone.isdisjoint(grader.answers):
        with suppress(graders.InvalidDeclaration):
            draft.declared_grader = graders.Grader.from_dict(declared).to_dict()


def set_field(
    *, user: User, draft: Draft, leaderboard: kaggle.Leaderboard, kind: str, source: str
) -> None:
    with lock_idle_draft(draft) as draft:
        clear_findings(draft)
        draft.field_kind, draft.field_source = kind, source
        draft.field_scores, draft.field_size = leaderboard.scores, len(leaderboard.scores)
        draft.field_notices = leaderboard.notices
        draft.save()
        record_event(
            user, Action.EDITED, draft, f"Field: {draft.field_size:,} scores from {source}"
        )


def set_medal_lines(*, user: User, draft: Draft, lines: Mapping[str, float] | None) -> None:
    """With None, the draft returns to the lines that Kaggle's rules give."""
    with lock_idle_draft(draft) as draft:
        if lines != draft.chosen_lines:
            draft.chosen_lines = lines
            if problem := medal_order_problem(draft):
                raise ValidationError(problem)
            clear_findings(draft)
            draft.save()
            record_event(
                user, Action.EDITED, draft, describe_edits({"lines": lines or "by the rules"})
            )


def medal_order_problem(draft: Draft) -> str:
    """A sentence if the draft's medal lines are out of order, or else an empty string."""
    thresholds = draft.thresholds
    if thresholds is None:
        return ""
    lines = [asdict(thresholds)[name] for name in MEDAL_LINES]
    if lines == sorted(lines, reverse=not thresholds.lower_is_better):
        return ""
    direction = "lower" if thresholds.lower_is_better else "higher"
    return f"Gold, silver, bronze and the median must be in that order, and {direction} is better."


@contextmanager
def lock_draft(draft: Draft, *states: DraftState) -> Iterator[Draft]:
    """Lock and reload the draft in a transaction. Refuse unless it is in one of these states."""
    with transaction.atomic():
        current = Draft.objects.select_for_update().get(pk=draft.pk)
        if current.state not in states:
            state = current.get_state_display().lower()
            raise ValidationError(f"That cannot be done now: its state is “{state}”.")
        yield current


@contextmanager
def lock_idle_draft(draft: Draft) -> Iterator[Draft]:
    """Lock an editable draft, and refuse while a task runs, since that may be reading it."""
    with lock_draft(draft, DraftState.EDITING) as current:
        if task := current.tasks.filter(state=TaskState.RUNNING).first():
            raise ValidationError(f"{task.get_kind_display()} must end first. Wait, or cancel it.")
        yield current


def clear_findings(draft: Draft) -> None:
    draft.findings, draft.checked_at, draft.sample_score = [], None, None
    draft.overrides.all().delete()


def save_if_id_is_free(draft: Draft) -> None:
    """Save the draft, unless a competition or another undecided draft has its id."""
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


def set_candidate_state(draft: Draft, state: CandidateState, reason: str = "") -> None:
    undecided = Candidate.objects.exclude(state=CandidateState.ADDED)
    undecided.filter(pk=draft.candidate_id or "").update(state=state, reason=reason)
