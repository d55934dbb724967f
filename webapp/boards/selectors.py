"""Queries for an entry's standings, and for its makers' other entries."""

from django.contrib.auth.models import AnonymousUser
from django.db import models
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from webapp.accounts.models import Membership, User
from webapp.boards.models import CompetitionStanding, Standing
from webapp.entries.models import Entry
from webapp.entries.models.entry import visible_to
from webapp.entries.selectors import made_by

MAX_OTHER_ENTRIES_SHOWN = 10


def standings_of(entry: Entry) -> models.QuerySet[Standing]:
    """The entry's standings even if it is unlisted: the caller checks who may see it."""
    own = Standing.unfiltered.filter(entry=entry)
    return own.select_related("suite").order_by("suite__position")


def competition_standings_of(entry: Entry) -> models.QuerySet[CompetitionStanding]:
    return CompetitionStanding.unfiltered.filter(entry=entry)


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


def listed_other_entries(entry: Entry) -> QuerySet[Entry]:
    return other_entries(entry).filter(visible_to(AnonymousUser()))[:MAX_OTHER_ENTRIES_SHOWN]


def count_other_entries(entry: Entry) -> dict[str, int]:
    unlisted = Q(is_private=True) | Q(is_hidden=True)
    return other_entries(entry).aggregate(count=Count("pk"), unlisted=Count("pk", filter=unlisted))
