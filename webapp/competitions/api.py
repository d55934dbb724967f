from typing import Any

from django.db.models import Prefetch, QuerySet
from rest_framework import generics, serializers

from webapp.competitions.models import Competition, CompetitionVersion, Suite
from webapp.competitions.selectors import listed_competitions, listed_versions


class ThresholdsSerializer(serializers.Serializer[Any]):
    gold = serializers.FloatField()
    silver = serializers.FloatField()
    bronze = serializers.FloatField()
    median = serializers.FloatField()


class CompetitionSerializer(serializers.ModelSerializer[Competition]):
    metric = serializers.CharField(source="default_version.metric")
    lower_is_better = serializers.BooleanField(source="default_version.lower_is_better")
    thresholds = ThresholdsSerializer(source="default_version.thresholds")
    field_kind = serializers.CharField(source="default_version.field_kind")
    field_size = serializers.IntegerField(source="default_version.field_size")
    sample_score = serializers.FloatField(source="default_version.sample_score", allow_null=True)
    installed = serializers.BooleanField(source="default_version.is_installed")
    open = serializers.BooleanField(source="default_version.is_open")
    retired = serializers.BooleanField(source="default_version.is_retired")
    known_issue = serializers.CharField(source="default_version.known_issue")
    known_issue_text = serializers.CharField(source="default_version.known_issue_text")
    default_version = serializers.IntegerField(source="default_version.number")
    versions = serializers.SerializerMethodField()

    class Meta:
        model = Competition
        fields = [
            "id", "title", "category", "complexity", "size_gb", "known_issue", "source_url",
            "metric", "lower_is_better", "thresholds", "field_kind", "field_size", "sample_score",
            "installed", "open", "versions", "default_version", "retired", "known_issue_text",
            "licence",
        ]  # fmt: skip

    def get_versions(self, competition: Competition) -> list[int]:
        return [version.number for version in competition.versions.all()]


class CompetitionDetailSerializer(CompetitionSerializer):
    description = serializers.CharField(source="default_version.description")

    class Meta(CompetitionSerializer.Meta):
        fields = [*CompetitionSerializer.Meta.fields, "description"]


class SuiteMemberSerializer(serializers.Serializer[CompetitionVersion]):
    id = serializers.CharField(source="competition_id")
    version = serializers.IntegerField(source="number")
    open = serializers.BooleanField(source="is_open")
    known_issue = serializers.CharField()


class SuiteSerializer(serializers.ModelSerializer[Suite]):
    competitions = SuiteMemberSerializer(source="versions", many=True)

    class Meta:
        model = Suite
        fields = ["id", "title", "description", "competitions"]


class CompetitionList(generics.ListAPIView[Competition]):
    serializer_class = CompetitionSerializer

    def get_queryset(self) -> QuerySet[Competition]:
        return listed_competitions()


class CompetitionDetail(generics.RetrieveAPIView[Competition]):
    serializer_class = CompetitionDetailSerializer

    def get_queryset(self) -> QuerySet[Competition]:
        return listed_competitions()


class SuiteList(generics.ListAPIView[Suite]):
    serializer_class = SuiteSerializer
    queryset = Suite.objects.prefetch_related(Prefetch("versions", listed_versions()))


class SuiteDetail(generics.RetrieveAPIView[Suite]):
    serializer_class = SuiteSerializer
    queryset = SuiteList.queryset
