"""They narrow what the reader may see already, and read no score that is hidden."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from rest_framework.exceptions import NotAuthenticated

from benchmark.medals import Medal
from webapp.accounts.parties import belonging_to
from webapp.boards.models import CompetitionStanding, Standing
from webapp.core.filters import AnyOf, ListFilter, Number, Search, Sort, Switch, Text, where
from webapp.entries.models import (
    AgentState,
    ArchiveState,
    Entry,
    Grade,
    Provenance,
    Run,
    RunState,
)


class OwnedFilter(ListFilter):
    prefix = ""  # leads to the model that has `owner` and `team`

    mine = Switch(method="belongs", help_text="Yours and your teams'. It needs a token.")

    def belongs(self, rows: QuerySet[Any], name: str, value: bool) -> QuerySet[Any]:
        if not self.request.user.is_authenticated:
            raise NotAuthenticated("`mine` needs a token.")
        return where(rows, belonging_to(self.request.user, self.prefix), value)


class EntryListFilter(OwnedFilter):
    suite = Text(method="covers", help_text="A suite's id: the entries that cover it.")
    competition = Text(method="has_runs_on", help_text="An id: the entries with a run on it.")
    provenance = AnyOf(Provenance.values)
    agent = Number("agent_id", help_text="An agent's id.")
    owner = Text("owner__username", help_text="A username.")
    team = Number("team_id", help_text="A team's id.")
    track = Text("track_id", help_text="A track's id.")
    private = Switch("is_private", help_text="Those not yet published, of the ones you may see.")
    search = Search(
        "name", "scaffold", "model", help_text="Words, each in its name, scaffold or model."
    )
    sort = Sort({"id": "pk", "name": "name", "date": "dated"}, default="-id")

    def covers(self, entries: QuerySet[Entry], name: str, suite: str) -> QuerySet[Entry]:
        standing = Standing.unfiltered.filter(entry=OuterRef("pk"), suite_id=suite)
        return entries.filter(Exists(standing))

    def has_runs_on(self, entries: QuerySet[Entry], name: str, pk: str) -> QuerySet[Entry]:
        standings = CompetitionStanding.unfiltered.filter(version__competition_id=pk)
        return entries.filter(Exists(standings.filter(entry=OuterRef("pk"))))


class RunFilter(OwnedFilter):
    prefix = "entry__"

    entry = Number("entry_id", help_text="An entry's id.")
    competition = Text("version__competition_id", help_text="A competition's id.")
    seed = Number(least=0, help_text="Its seed.")
    state = AnyOf(RunState.values)
    medal = AnyOf(
        [medal.value for medal in Medal],
        method="has_medal",
        help_text="A hidden score or a disqualified run has none.",
    )
    sort = Sort({"id": "pk", "ended_at": "ended_at"}, default="id")

    def has_medal(self, runs: QuerySet[Run], name: str, medals: list[str]) -> QuerySet[Run]:
        grade = Grade.objects.filter(run=OuterRef("pk"), is_current=True, medal__in=medals)
        counts = Q(state=RunState.FINISHED, entry__is_sealed=False, is_disqualified=False)
        return runs.filter(counts, Exists(grade))


class AgentFilter(OwnedFilter):
    state = AnyOf(AgentState.values)
    team = Number("team_id", help_text="A team's id.")
    search = Search(
        "name", "scaffold", "model", help_text="Words, each in its name, scaffold or model."
    )
    sort = Sort({"id": "pk", "name": "name"}, default="-id")


class ArchiveFilter(ListFilter):
    state = AnyOf(ArchiveState.values)


class UploadFilter(ListFilter):
    fingerprint = Text(help_text="Finds the upload to resume.")


class TrackFilter(ListFilter):
    gpus = Number(least=0, help_text="How many GPUs a run gets.")
