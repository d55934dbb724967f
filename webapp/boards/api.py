from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from webapp.boards import selectors
from webapp.competitions.models import Competition, Suite
from webapp.competitions.selectors import find_version
from webapp.core.api import valid_data
from webapp.entries.models import Entry, Provenance


class BoardFilter(serializers.Serializer[Any]):
    provenance = serializers.ChoiceField(Provenance.choices, default="", allow_blank=True)


class CompetitionBoardFilter(BoardFilter):
    version = serializers.IntegerField(required=False, min_value=1, max_value=1000)


class PassAtKFilter(serializers.Serializer[Any]):
    suite = serializers.SlugField(
        required=False, max_length=100, help_text="Default: all of the entry's competitions."
    )


class RateSerializer(serializers.Serializer[Any]):
    mean = serializers.FloatField()
    sem = serializers.FloatField(allow_null=True)


class SuiteRowSerializer(serializers.Serializer[selectors.SuiteRow]):
    rank = serializers.IntegerField(allow_null=True)
    entry = serializers.IntegerField(source="standing.entry_id")
    name = serializers.CharField(source="standing.entry.name")
    owner = serializers.CharField(source="standing.entry.owner.username", allow_null=True)
    provenance = serializers.ChoiceField(Provenance.choices, source="standing.entry.provenance")
    track = serializers.CharField(source="standing.entry.track_id", allow_null=True)
    seeds = serializers.IntegerField(source="standing.seeds")
    complete = serializers.BooleanField(source="standing.is_complete")
    provisional = serializers.BooleanField(source="standing.is_provisional")
    padded = serializers.BooleanField(source="standing.padded")
    made = RateSerializer(source="standing.rates.made")
    valid = RateSerializer(source="standing.rates.valid")
    above_median = RateSerializer(source="standing.rates.above_median")
    bronze = RateSerializer(source="standing.rates.bronze")
    silver = RateSerializer(source="standing.rates.silver")
    gold = RateSerializer(source="standing.rates.gold")
    any_medal = RateSerializer(source="standing.rates.any_medal")


class CompetitionRowSerializer(serializers.Serializer[selectors.CompetitionRow]):
    rank = serializers.IntegerField(allow_null=True)
    entry = serializers.IntegerField(source="entry.pk")
    name = serializers.CharField(source="entry.name")
    owner = serializers.CharField(source="entry.owner.username", allow_null=True)
    provenance = serializers.ChoiceField(Provenance.choices, source="entry.provenance")
    best_score = serializers.FloatField(allow_null=True)
    median_score = serializers.FloatField(allow_null=True)
    medal = serializers.CharField(allow_null=True)
    seeds = serializers.IntegerField(source="runs")
    medals = serializers.IntegerField()
    complete = serializers.BooleanField(source="is_complete")


class PointSerializer(serializers.Serializer[Any]):
    k = serializers.IntegerField()
    value = serializers.FloatField()


@extend_schema(parameters=[BoardFilter])
class SuiteBoard(generics.ListAPIView[Any]):
    serializer_class = SuiteRowSerializer
    queryset = Suite.objects.none()  # tells the schema what the id in the path is

    def get_queryset(self) -> Any:
        chosen = valid_data(BoardFilter, self.request.query_params, self.request)
        return selectors.suite_rows(get_object_or_404(Suite, pk=self.kwargs["pk"]), **chosen)


@extend_schema(parameters=[CompetitionBoardFilter])
class CompetitionBoard(generics.ListAPIView[Any]):
    serializer_class = CompetitionRowSerializer
    queryset = Competition.objects.none()

    def get_queryset(self) -> Any:
        chosen = valid_data(CompetitionBoardFilter, self.request.query_params, self.request)
        version = find_version(self.kwargs["pk"], chosen.pop("version", None))
        return selectors.competition_rows(version, **chosen)


@extend_schema(parameters=[PassAtKFilter])
class PassAtK(generics.ListAPIView[Any]):
    serializer_class = PointSerializer
    queryset = Entry.objects.none()

    def get_queryset(self) -> Any:
        entry = get_object_or_404(Entry, pk=self.kwargs["pk"])
        suite_id = valid_data(PassAtKFilter, self.request.query_params, self.request).get("suite")
        if not suite_id:
            values = selectors.entry_pass_at_k(entry)
        elif standing := entry.standings.filter(suite_id=suite_id).first():
            values = standing.pass_at_k
        else:
            raise Http404(f"This entry does not cover a suite called {suite_id}.")
        return [{"k": k, "value": value} for k, value in enumerate(values, start=1)]
