from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from webapp.accounts.models import User
from webapp.entries.models import Agent, Entry, Run

LARGE_VERSION_FIELDS = (
    "version__description",
    "version__obfuscated_description",
    "version__field_scores",
)


def agents_for(user: User | AnonymousUser) -> QuerySet[Agent]:
    """The agents that this user may see and launch."""
    if not user.is_authenticated:
        return Agent.objects.none()
    return Agent.objects.all() if user.is_staff else Agent.objects.filter(owner=user)


def detailed_entries() -> QuerySet[Entry]:
    return Entry.objects.select_related("owner", "agent", "track", "suite")


def detailed_runs() -> QuerySet[Run]:
    return Run.objects.select_related("entry__owner", "entry__track", "version__competition")


def graded_elsewhere(run: Run) -> QuerySet[Run]:
    """The same result under the competition's other versions."""
    first = run.original_id or run.pk
    related = Run.objects.filter(Q(pk=first) | Q(original=first)).exclude(pk=run.pk)
    return related.select_related("version").defer(*LARGE_VERSION_FIELDS).with_grades()


def read_log(run: Run, *, last_bytes: int | None = None) -> str:
    """The stored log or, until there is one, the tail that the latest attempt has seen."""
    if not run.log:
        latest = run.attempts.last()
        return latest.log_tail if latest else ""
    with run.log.open("rb") as file:
        file.seek(max(0, file.size - last_bytes) if last_bytes else 0)
        return bytes(file.read()).decode(errors="replace")
