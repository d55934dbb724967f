from django.contrib.auth.models import AnonymousUser
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from webapp.accounts.models import Membership, User
from webapp.accounts.parties import belonging_to
from webapp.boards.models import CompetitionStanding, competition_standings_of
from webapp.entries.models import Agent, Entry, Run, Snapshot

LARGE_VERSION_FIELDS = (
    "version__description",
    "version__obfuscated_description",
    "version__field_scores",
)
SHOWN_OTHERS = 10


def agents_for(user: User | AnonymousUser) -> QuerySet[Agent]:
    """The agents that this user may see and launch."""
    if not user.is_authenticated:
        return Agent.objects.none()
    return Agent.objects.all() if user.is_staff else Agent.objects.filter(belonging_to(user))


def visible_to(user: User | AnonymousUser, prefix: str = "") -> Q:
    """`Entry.is_listed or Entry.is_open_to(user)`, as a filter."""
    listed = Q(**{f"{prefix}is_private": False, f"{prefix}is_hidden": False})
    if not user.is_authenticated:
        return listed
    return Q() if user.can_review else listed | belonging_to(user, prefix)


def visible_entries(user: User | AnonymousUser) -> QuerySet[Entry]:
    return detailed_entries().filter(visible_to(user))


def listed_entries() -> QuerySet[Entry]:
    return visible_entries(AnonymousUser())


def visible_runs(user: User | AnonymousUser) -> QuerySet[Run]:
    return detailed_runs().filter(visible_to(user, "entry__"))


def other_entries(entry: Entry) -> QuerySet[Entry]:
    """The same people's other tries at any of its competitions, private and hidden ones too."""
    if entry.party is None:
        return Entry.objects.none()
    competitions = competition_standings_of(entry).values("version__competition")
    shared = CompetitionStanding.unfiltered.filter(
        entry=OuterRef("pk"), version__competition__in=competitions
    )
    people = User.objects.filter(
        Q(pk=entry.owner_id)
        | Q(pk__in=entry.runs.values("uploader"))
        | Q(pk__in=Membership.objects.filter(team=entry.team_id).values("user"))
    )
    theirs = entry.party.related() | made_by(people)
    return Entry.objects.filter(theirs, Exists(shared)).exclude(pk=entry.pk)


def made_by(people: QuerySet[User] | list[User]) -> Q:
    """The entries that they began or uploaded to, whichever teams they are in now."""
    uploaded = Run.objects.filter(uploader__in=people).values("entry")
    return Q(owner__in=people) | Q(pk__in=uploaded)


def listed_others(entry: Entry) -> QuerySet[Entry]:
    return other_entries(entry).filter(visible_to(AnonymousUser()))[:SHOWN_OTHERS]


def count_others(entry: Entry) -> dict[str, int]:
    unlisted = Q(is_private=True) | Q(is_hidden=True)
    return other_entries(entry).aggregate(count=Count("pk"), unlisted=Count("pk", filter=unlisted))


def detailed_entries() -> QuerySet[Entry]:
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
