from django.contrib.auth.models import AnonymousUser
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from webapp.accounts.models import Membership, User
from webapp.boards.models import CompetitionStanding, competition_standings_of
from webapp.entries.models import Entry
from webapp.entries.models.entry import visible_to
from webapp.entries.selectors import made_by

SHOWN_OTHERS = 10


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


def listed_others(entry: Entry) -> QuerySet[Entry]:
    return other_entries(entry).filter(visible_to(AnonymousUser()))[:SHOWN_OTHERS]


def count_others(entry: Entry) -> dict[str, int]:
    unlisted = Q(is_private=True) | Q(is_hidden=True)
    return other_entries(entry).aggregate(count=Count("pk"), unlisted=Count("pk", filter=unlisted))
