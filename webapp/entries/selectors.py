from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from webapp.accounts.models import User
from webapp.accounts.parties import belonging_to
from webapp.entries.models import Agent, Entry, Run, Snapshot
from webapp.entries.models.entry import EntryQuerySet, visible_to

LARGE_VERSION_FIELDS = (
    "version__description",
    "version__obfuscated_description",
    "version__field_scores",
)


def agents_for(user: User | AnonymousUser) -> QuerySet[Agent]:
    """The agents that this user may see and launch."""
    if not user.is_authenticated:
        return Agent.objects.none()
    return Agent.objects.all() if user.is_staff else Agent.objects.filter(belonging_to(user))


def visible_entries(user: User | AnonymousUser) -> QuerySet[Entry]:
    return detailed_entries().visible_to(user)


def listed_entries() -> QuerySet[Entry]:
    return visible_entries(AnonymousUser())


def visible_runs(user: User | AnonymousUser) -> QuerySet[Run]:
    return detailed_runs().filter(visible_to(user, "entry__"))


def made_by(people: QuerySet[User] | list[User]) -> Q:
    """The entries that they began or uploaded to, whichever teams they are in now."""
    uploaded = Run.objects.filter(uploader__in=people).values("entry")
    return Q(owner__in=people) | Q(pk__in=uploaded)


def detailed_entries() -> EntryQuerySet:
    return Entry.objects.select_related("owner", "team", "agent", "track", "suite")


def detailed_runs() -> QuerySet[Run]:
    return Run.objects.select_related(
        "entry__owner", "entry__team", "entry__track", "version__competition"
    )


def graded_elsewhere(run: Run) -> QuerySet[Run]:
    """The same result under the competition's other versions."""
    first = run.original_id or run.pk
    related = Run.objects.filter(Q(pk=first) | Q(original=first)).exclude(pk=run.pk)
    return related.select_related("version").defer(*LARGE_VERSION_FIELDS).with_grades()


def shown_snapshots(run: Run) -> QuerySet[Snapshot]:
    """Their medals would tell a score that is hidden or void."""
    if run.entry.is_sealed or run.is_disqualified:
        return Snapshot.objects.none()
    return run.snapshots.filter(is_graded=True)


def own_entry(request: HttpRequest, pk: int) -> Entry:
    entry = get_object_or_404(visible_entries(request.user), pk=pk)
    entry.require_team(request.user)
    return entry
