"""Creating a version from an approved draft, and editing its competition's public facts."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max

from benchmark.catalog import KNOWN_ISSUES
from benchmark.public_files import DESCRIPTION_FILE
from webapp.accounts.models import Action, User
from webapp.competitions.models import Competition, CompetitionVersion, InstalledData
from webapp.vetting.audit import describe_edits, record_event
from webapp.vetting.drafts import EDITABLE_FACTS
from webapp.vetting.models import Draft

# What a score or a run depends on. A change to any of them is a new version.
_VERSIONED_FIELDS = {
    "data": ("answers_md5", "data_digest"),
    "grader": ("grader",),
    "medal lines": ("gold", "silver", "bronze", "median"),
    "field": ("field_scores",),
    "description": ("description",),
    "obfuscated description": ("obfuscated_description",),
}


def create_version(user: User, draft: Draft) -> CompetitionVersion:
    """Call this in the transaction of the last approval."""
    data, manifest = draft.data, draft.manifest
    assert data is not None
    if not (data.folder / data.answers).is_file():
        raise ValidationError(f"Its prepared files are no longer in {data.folder}.")
    facts = {name: getattr(draft, name) for name in EDITABLE_FACTS}
    if draft.based_on:
        # Only what the draft changed: an operator may have withdrawn the downloads meanwhile.
        edits = {name: new for name, new in facts.items() if new != draft.inherited_facts[name]}
        edit_facts(user=user, competition=draft.based_on.competition, values=edits)
    else:
        size_gb = manifest.total_bytes / 1e9 if manifest else None
        Competition.objects.create(
            id=draft.competition_id, size_gb=size_gb, complexity=draft.complexity, **facts
        )

    version = _build_version(draft)
    earlier = CompetitionVersion.objects.filter(competition_id=draft.competition_id)
    version.number = (earlier.aggregate(last=Max("number"))["last"] or 0) + 1
    version.save()
    InstalledData.objects.create(version=version, location=data.location, checksums=data.checksums)
    if data.folder.is_relative_to(draft.folder):
        description = data.folder / "public" / DESCRIPTION_FILE
        description.write_text(draft.description, encoding="utf-8")
        description.chmod(0o644)  # agents run as another user
    return version


def changes_from_base(draft: Draft) -> list[str]:
    """The parts in which the draft differs from the version that it is based on."""
    base, version = draft.based_on, _build_version(draft)
    return [
        part
        for part, names in _VERSIONED_FIELDS.items()
        if base and any(getattr(version, name) != getattr(base, name) for name in names)
    ]


@transaction.atomic
def edit_facts(*, user: User, competition: Competition, values: Mapping[str, Any]) -> None:
    """Edit facts that no score depends on, and that therefore need no new version."""
    changed = {name: value for name, value in values.items() if value != getattr(competition, name)}
    if changed:
        Competition.objects.filter(pk=competition.pk).update(**changed)
        record_event(user, Action.EDITED, competition.pk, describe_edits(changed))


@transaction.atomic
def set_known_issue(*, user: User, competition: Competition, kind: str, note: str) -> None:
    competition.known_issue, competition.known_issue_note = kind, note if kind else ""
    competition.save(update_fields=["known_issue", "known_issue_note"])
    text = f"{KNOWN_ISSUES[kind]} {note}".strip() if kind else "None is known."
    record_event(user, Action.NOTED_ISSUE, competition.pk, text)


def _build_version(draft: Draft) -> CompetitionVersion:
    data, thresholds = draft.data, draft.thresholds
    assert data is not None
    assert thresholds is not None
    return CompetitionVersion(
        competition_id=draft.competition_id,
        changes=draft.changes,
        mended_issue=draft.mended_issue,
        description=draft.description,
        obfuscated_description=draft.obfuscated_description,
        metric=draft.metric,
        declared_grader=draft.declared_grader,
        answers=data.answers,
        answers_md5=data.checksums[data.answers],
        data_digest=data.digest,
        sample_submission=data.sample_submission,
        sample_score=draft.sample_score,
        field_kind=draft.field_kind,
        field_size=draft.field_size,
        field_scores=sorted(draft.field_scores, reverse=not thresholds.lower_is_better),
        has_chosen_lines=bool(draft.chosen_lines),
        **asdict(thresholds),
    )
