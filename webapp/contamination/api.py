"""The analysis in the API. The page's downloads use the same serializers."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from webapp.contamination.analysis import Analysis
from webapp.contamination.models import MAX_NAME_LENGTH
from webapp.core.api import validate_input
from webapp.entries.models import Entry
from webapp.entries.selectors import visible_entries


class ContaminationQuery(serializers.Serializer[Any]):
    model = serializers.CharField(
        required=False,
        max_length=MAX_NAME_LENGTH,
        help_text="A measured model. Default: the entry's own, or else the first by name.",
    )


class FamiliarityRowSerializer(serializers.Serializer[Any]):
    competition = serializers.CharField(source="version.competition_id")
    version = serializers.IntegerField(source="version.number")
    known_issue = serializers.CharField(source="version.known_issue")
    model = serializers.CharField(source="familiarity.model.name", allow_null=True)
    familiarity = serializers.FloatField(source="familiarity.value", allow_null=True)
    tokens = serializers.IntegerField(source="familiarity.tokens", allow_null=True)
    documents = serializers.IntegerField(source="familiarity.documents", allow_null=True)
    normalised_score = serializers.FloatField(source="score.mean", allow_null=True)
    sample_score = serializers.FloatField(source="version.sample_score", allow_null=True)
    gold = serializers.FloatField(source="version.gold")
    runs = serializers.IntegerField(help_text="Those that have been judged or cancelled.")
    scoreless_runs = serializers.IntegerField(source="score.scoreless", allow_null=True)
    clipped_runs = serializers.IntegerField(source="score.clipped", allow_null=True)
    left_out = serializers.CharField(help_text="Why it is not in the correlation, or empty.")


class ContaminationSerializer(serializers.Serializer[Any]):
    model = serializers.CharField(source="model.name", allow_null=True)
    models = serializers.ListField(child=serializers.CharField(), help_text="All those measured.")
    is_own_model = serializers.BooleanField(help_text="Whether the entry declares this model.")
    n = serializers.SerializerMethodField()
    r = serializers.FloatField(source="correlation.r", allow_null=True)
    p = serializers.FloatField(source="correlation.p", allow_null=True, help_text="Two-sided.")
    r_low = serializers.FloatField(source="correlation.low", allow_null=True)
    r_high = serializers.FloatField(source="correlation.high", allow_null=True)
    slope = serializers.FloatField(source="correlation.slope", allow_null=True)
    intercept = serializers.FloatField(source="correlation.intercept", allow_null=True)
    conclusion = serializers.CharField()
    competitions = FamiliarityRowSerializer(source="rows", many=True)

    def get_n(self, analysis: Analysis) -> int:
        return len(analysis.points)


@extend_schema(summary="Get an entry's contamination analysis", parameters=[ContaminationQuery])
class Contamination(generics.RetrieveAPIView[Any]):
    """Normalised scores against a model's familiarity. `r` is null where it is not defined."""

    serializer_class = ContaminationSerializer
    queryset = Entry.objects.none()  # tells the schema what the id in the path is

    def get_object(self) -> Analysis:
        entry = get_object_or_404(visible_entries(self.request.user), pk=self.kwargs["pk"])
        params = validate_input(ContaminationQuery, self.request.query_params, self.request)
        return Analysis(entry, params.get("model"))
