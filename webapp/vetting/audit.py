from webapp.accounts.models import User
from webapp.vetting.models import Action, Draft, Event


def record(actor: User, action: Action, subject: Draft | str, note: str = "") -> None:
    """Call it in the transaction that does the deed, so that neither exists without the other."""
    draft = subject if isinstance(subject, Draft) else None
    name = draft.competition_id if draft else str(subject)
    Event.objects.create(actor=actor, action=action, subject=name, draft=draft, note=note)
