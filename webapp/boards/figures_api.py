"""The figures behind the charts and tables that break a board down.

Each view's `queryset` only tells the schema what the id in its path is.
"""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from webapp.boards import exports
from webapp.boards.api import asked_comparison
from webapp.boards.charts.breakdowns import category_groups
from webapp.boards.charts.field import field_curve
from webapp.boards.comparison import MAX_COMPARED
from webapp.boards.models import CompetitionStanding, competition_standings_of
from webapp.boards.serializers import SuiteRowSerializer
from webapp.boards.suite_board import rows_of
from webapp.competitions.api import VersionQuery, asked_version
from webapp.competitions.models import Competition, Suite
from webapp.core.ids import MAX_ID
from webapp.entries.models import Entry
from webapp.entries.selectors import LARGE_VERSION_FIELDS, visible_entries


class BreakdownQuery(serializers.Serializer[Any]):
    entry = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=MAX_ID),
        min_length=1,
        max_length=MAX_COMPARED,
        help_text="An entry that is ranked on this suite. Repeat it for more.",
    )


class CellSerializer(serializers.Serializer[Any]):
    competition = serializers.CharField()
    category = serializers.CharField()
    complexity = serializers.CharField()
    known_issue = serializers.CharField()
    entry = serializers.IntegerField()
    name = serializers.CharField()
    medals = serializers.IntegerField()
    seeds = serializers.IntegerField(help_text="Those that the entry's rates count.")
    median_score = serializers.FloatField(allow_null=True)


class CategoryRateSerializer(serializers.Serializer[Any]):
    category = serializers.CharField()
    competitions = serializers.IntegerField()
    entry = serializers.IntegerField()
    any_medal = serializers.FloatField(help_text="A percentage.")


class PlaceSerializer(serializers.Serializer[Any]):
    place = serializers.IntegerField()
    score = serializers.FloatField()


class StandingSerializer(SuiteRowSerializer):
    suite = serializers.CharField(source="standing.suite_id")


class ResultSerializer(serializers.ModelSerializer[CompetitionStanding]):
    competition = serializers.CharField(source="version.competition_id")
    version = serializers.IntegerField(source="version.number")
    complete = serializers.BooleanField(source="is_complete")
    seeds = serializers.IntegerField(source="runs")
    scored_seeds = serializers.IntegerField(source="shown_scored_runs", allow_null=True)
    medals = serializers.IntegerField(source="shown_medals", allow_null=True)
    medal = serializers.SerializerMethodField(help_text="That of the best score.")

    class Meta:
        model = CompetitionStanding
        fields = [
            "competition", "version", "complete", "seeds", "scored_seeds", "medals", "best_score",
            "median_score", "medal",
        ]  # fmt: skip

    def get_medal(self, standing: CompetitionStanding) -> str | None:
        return standing.medal or None


@extend_schema(summary="Break entries down by competition", parameters=[BreakdownQuery])
class ByCompetition(generics.ListAPIView[Any]):
    """A row for each competition and entry."""

    serializer_class = CellSerializer
    queryset = Suite.objects.none()

    def get_queryset(self) -> Any:
        comparison = asked_comparison(self.request, self.kwargs["pk"], BreakdownQuery)
        return list(exports.comparison_rows(comparison))


@extend_schema(summary="Break entries down by category", parameters=[BreakdownQuery])
class ByCategory(generics.ListAPIView[Any]):
    """A row for each category and entry, the largest category first."""

    serializer_class = CategoryRateSerializer
    queryset = Suite.objects.none()

    def get_queryset(self) -> Any:
        comparison = asked_comparison(self.request, self.kwargs["pk"], BreakdownQuery)
        return [
            {"category": name, "competitions": size, "entry": each.entry_id, "any_medal": rate}
            for name, size, rates in category_groups(comparison)
            for each, rate in zip(comparison.standings, rates, strict=True)
        ]


@extend_schema(summary="List the scores of a competition's field", parameters=[VersionQuery])
class FieldCurve(generics.ListAPIView[Any]):
    """From best to worst. A large field is thinned below its head."""

    serializer_class = PlaceSerializer
    queryset = Competition.objects.none()

    def get_queryset(self) -> Any:
        curve = field_curve(asked_version(self.request, self.kwargs["pk"]))
        return [{"place": place, "score": score} for place, score in curve]


class OfAnEntry(generics.ListAPIView[Any]):
    queryset = Entry.objects.none()

    def entry(self) -> Entry:
        return get_object_or_404(visible_entries(self.request.user), pk=self.kwargs["pk"])


@extend_schema(summary="List an entry's standings")
class StandingList(OfAnEntry):
    """Its row on each suite that it covers. A private entry has figures, but no rank."""

    serializer_class = StandingSerializer

    def get_queryset(self) -> Any:
        return rows_of(self.entry())


@extend_schema(summary="List an entry's results by competition")
class ResultList(OfAnEntry):
    """Over all of its runs there. While its scores are hidden, its figures are null."""

    serializer_class = ResultSerializer

    def get_queryset(self) -> Any:
        standings = competition_standings_of(self.entry()).select_related("version", "entry")
        in_order = standings.order_by("version__competition_id", "version__number")
        return in_order.defer(*LARGE_VERSION_FIELDS)
