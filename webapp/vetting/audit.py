"""Writing to the audit trail."""

import json
from collections.abc import Mapping
from typing import Any

from webapp.accounts.models import Action, AuditEvent, User
from webapp.vetting.models import Draft


def record_event(actor: User | None, action: Action, subject: Draft | str, note: str = "") -> None:
    """Call this in the transaction that makes the change, so that both commit or neither does."""
    draft = subject if isinstance(subject, Draft) else None
    name = draft.competition_id if draft else str(subject)
    AuditEvent.objects.create(
        actor=actor, action=action, subject=name, draft_id=draft.pk if draft else None, note=note
    )


def describe_edits(values: Mapping[str, Any]) -> str:
    return "; ".join(_describe_edit(name, value) for name, value in values.items())


def _describe_edit(name: str, value: Any) -> str:
    label = name.removeprefix("is_").replace("_", " ").capitalize()
    if "description" in name:
        return f"{label}: {len(value):,} characters"
    return f"{label}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
