"""Each view's `queryset` only tells the schema what the id in its path is."""

from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.serializers import Serializer

from webapp.boards import serializers
from webapp.boards.comparison import Comparison
from webapp.boards.competition_board import CompetitionBoard
from webapp.boards.curves import entry_pass_at_k
from webapp.boards.filters import EntryFilter
from webapp.boards.models import Standing, standings_of
from webapp.boards.suite_board import SuiteBoard
from webapp.boards.timelines import timeline_of
from webapp.competitions.models import Competition, Suite
from webapp.competitions.selectors import find_version
from webapp.core.api import valid_data
from webapp.entries.models import Entry
from webapp.entries.selectors import visible_entries


@extend_schema(summary="Get a suite's board", parameters=[serializers.SuiteBoardQuery])
class SuiteLeaderboard(generics.ListAPIView[Any]):
    """Rates are percentages. Ranks follow `any_medal`, among the rows that the filters leave."""

    serializer_class = serializers.SuiteRowSerializer
    queryset = Suite.objects.none()

    def get_queryset(self) -> Any:
        asked = valid_data(serializers.SuiteBoardQuery, self.request.query_params, self.request)
        sort = asked.pop("sort")
        return SuiteBoard(
            get_object_or_404(Suite, pk=self.kwargs["pk"]), EntryFilter(**asked), sort
        )


@extend_schema(summary="Get a competition's board", parameters=[serializers.CompetitionBoardQuery])
class CompetitionLeaderboard(generics.ListAPIView[Any]):
    serializer_class = serializers.CompetitionRowSerializer
    queryset = Competition.objects.none()

    def get_queryset(self) -> Any:
        query = self.request.query_params
        asked = valid_data(serializers.CompetitionBoardQuery, query, self.request)
        version = find_version(self.kwargs["pk"], asked.pop("version", None))
        return CompetitionBoard(version, EntryFilter(**asked))


@extend_schema(summary="Compare entries", parameters=[serializers.CompareQuery])
class Compare(generics.ListAPIView[Any]):
    serializer_class = serializers.PairingSerializer
    queryset = Suite.objects.none()

    def get_queryset(self) -> Any:
        return asked_comparison(
            self.request, self.kwargs["pk"], serializers.CompareQuery
        ).pairings()


@extend_schema(
    summary="Get an entry's medal rate against time", parameters=[serializers.PassAtKQuery]
)
class Timeline(generics.ListAPIView[Any]):
    """The corners of the medal rate against time. Empty until every snapshot is graded."""

    serializer_class = serializers.CornerSerializer
    queryset = Entry.objects.none()

    def get_queryset(self) -> Any:
        entry, standing = _entry_and_standing(self.request, self.kwargs["pk"])
        timeline = timeline_of(entry, standing.suite if standing else None)
        corners = timeline.corners if timeline else []
        return [{"at_s": at_s, "value": value} for at_s, value in corners]


@extend_schema(summary="Get an entry's pass@k", parameters=[serializers.PassAtKQuery])
class PassAtK(generics.ListAPIView[Any]):
    """Empty while the entry's scores are hidden."""

    serializer_class = serializers.PointSerializer
    queryset = Entry.objects.none()

    def get_queryset(self) -> Any:
        entry, standing = _entry_and_standing(self.request, self.kwargs["pk"])
        if entry.is_sealed:
            return []
        values = standing.pass_at_k if standing else entry_pass_at_k(entry)
        return [{"k": k, "value": value} for k, value in enumerate(values, start=1)]


def asked_comparison(request: Request, suite_id: str, query: type[Serializer[Any]]) -> Comparison:
    suite = get_object_or_404(Suite, pk=suite_id)
    ids = valid_data(query, request.query_params, request)["entry"]
    ranked = suite.standings.filter(entry_id__in=ids, is_complete=True).select_related("entry")
    by_entry = {standing.entry_id: standing for standing in ranked}
    if absent := [pk for pk in ids if pk not in by_entry]:
        raise ValidationError({"entry": f"Entry {absent[0]} is not ranked on this suite."})
    return Comparison(suite, [by_entry[pk] for pk in ids])


def _entry_and_standing(request: Request, pk: int) -> tuple[Entry, Standing | None]:
    """The standing is on the suite that the query names, if it names one."""
    entry = get_object_or_404(visible_entries(request.user), pk=pk)
    suite = valid_data(serializers.PassAtKQuery, request.query_params, request).get("suite")
    if not suite:
        return entry, None
    if standing := standings_of(entry).filter(suite_id=suite).first():
        return entry, standing
    raise Http404(f"This entry does not cover a suite called {suite}.")
