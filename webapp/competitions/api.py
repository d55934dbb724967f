"""The API of competitions, their versions and data, and suites."""

from typing import Any

from django.db.models import Prefetch, Q, QuerySet
from django.http import Http404
from django.http.response import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request

from benchmark.catalog import Defect
from webapp.competitions import downloads
from webapp.competitions.downloads import downloadable_files
from webapp.competitions.models import Competition, CompetitionVersion, Complexity, Suite
from webapp.competitions.selectors import (
    competitions_for_listing,
    find_version,
    search_versions,
    versions_for_listing,
)
from webapp.core.api import (
    OCTET_STREAM,
    AnyOfFilter,
    BooleanFilter,
    JsonErrorNegotiation,
    ListFilter,
    SearchFilter,
    SortFilter,
    TextFilter,
    as_octet_stream,
    filter_or_exclude,
    validate_input,
)

Competitions = QuerySet[Competition]


class CompetitionFilter(ListFilter):
    suite = TextFilter(method="in_suite", help_text="A suite's id.")
    category = TextFilter(lookup_expr="iexact", help_text="A category, in any case.")
    complexity = AnyOfFilter(Complexity.values)
    open = BooleanFilter(method="is_open", help_text="Whether it takes uploads and runs.")
    search = TextFilter(
        method="has_words",
        help_text="Words, each in its id, title, category, complexity, metric or known issue.",
    )
    sort = SortFilter({"id": "pk", "title": "title", "size_gb": "size_gb"}, default="id")

    def in_suite(self, competitions: Competitions, name: str, suite: str) -> Competitions:
        return competitions.filter(versions__suites=suite).distinct()

    def is_open(self, competitions: Competitions, name: str, value: bool) -> Competitions:
        ids = [each.competition_id for each in search_versions("") if each.is_open]
        return filter_or_exclude(competitions, Q(pk__in=ids), value)

    def has_words(self, competitions: Competitions, name: str, words: str) -> Competitions:
        return competitions.filter(pk__in=[each.competition_id for each in search_versions(words)])


class SuiteFilter(ListFilter):
    competition = TextFilter(
        "versions__competition_id", distinct=True, help_text="An id: the suites that have it."
    )
    search = SearchFilter("id", "title", help_text="Words, each in its id or title.")


class VersionQuery(serializers.Serializer[Any]):
    version = serializers.IntegerField(
        required=False, min_value=1, max_value=1000, help_text="Default: its `default_version`."
    )


def requested_version(request: Request, pk: str) -> CompetitionVersion:
    return find_version(
        pk, validate_input(VersionQuery, request.query_params, request).get("version")
    )


def pop_version(data: dict[str, Any]) -> CompetitionVersion:
    """Remove `competition` and `version` from a request's data, and return that version."""
    try:
        return find_version(data.pop("competition"), data.pop("version", None))
    except Http404 as error:
        raise serializers.ValidationError({"competition": str(error)}) from None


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
    downloadable = serializers.SerializerMethodField(help_text="Whether `data/` gives its data.")

    class Meta:
        model = Competition
        fields = [
            "id", "title", "category", "complexity", "size_gb", "known_issue", "source_url",
            "metric", "lower_is_better", "thresholds", "field_kind", "field_size", "sample_score",
            "installed", "open", "versions", "default_version", "retired", "known_issue_text",
            "licence", "downloadable",
        ]  # fmt: skip

    def get_versions(self, competition: Competition) -> list[int]:
        return [version.number for version in competition.versions.all()]

    def get_downloadable(self, competition: Competition) -> bool:
        return competition.is_downloadable and competition.default_version.is_installed


class CompetitionDetailSerializer(CompetitionSerializer):
    description = serializers.CharField(source="default_version.description")

    class Meta(CompetitionSerializer.Meta):
        fields = [*CompetitionSerializer.Meta.fields, "description"]


class DefectSerializer(serializers.Serializer[Defect]):
    kind = serializers.CharField(help_text="`leak` or `defect`.")
    severity = serializers.CharField(help_text="`critical`, `major` or `minor`.")
    certain = serializers.BooleanField()
    summary = serializers.CharField()
    correction = serializers.CharField(help_text="How the corrected version mends it, or empty.")


class VersionSerializer(serializers.ModelSerializer[CompetitionVersion]):
    thresholds = ThresholdsSerializer()
    installed = serializers.BooleanField(source="is_installed")
    open = serializers.BooleanField(source="is_open")
    retired = serializers.BooleanField(source="is_retired")
    known_issue = serializers.CharField()
    known_issue_text = serializers.CharField()
    defects = DefectSerializer(many=True, help_text="Known faults of the data, worst first.")
    corrected = serializers.BooleanField(
        source="is_corrected", help_text="Whether it has corrected data."
    )
    mended_defects = DefectSerializer(many=True, help_text="Faults of version 1 that it mends.")
    corrected_version = serializers.IntegerField(
        source="corrected_version.number",
        allow_null=True,
        help_text="The version that mends those of `defects` that have a `correction`.",
    )
    files = serializers.SerializerMethodField(
        help_text="The sample submission and the first few files, if they can be downloaded."
    )

    class Meta:
        model = CompetitionVersion
        fields = [
            "competition", "number", "changes", "metric", "lower_is_better", "thresholds",
            "has_chosen_lines", "field_kind", "field_size", "sample_score", "installed", "open",
            "retired", "retired_reason", "known_issue", "known_issue_text", "files", "description",
            "obfuscated_description", "defects", "corrected", "mended_defects", "corrected_version",
        ]  # fmt: skip

    def get_files(self, version: CompetitionVersion) -> list[str]:
        return list(downloadable_files(version))


class SuiteMemberSerializer(serializers.Serializer[CompetitionVersion]):
    id = serializers.CharField(source="competition_id")
    version = serializers.IntegerField(source="number")
    open = serializers.BooleanField(source="is_open")
    known_issue = serializers.CharField()


class SuiteSerializer(serializers.ModelSerializer[Suite]):
    competitions = SuiteMemberSerializer(source="versions", many=True)
    corrected_suite = serializers.CharField(
        allow_null=True, help_text="The id of the suite that is free of this one's leaks."
    )
    leak_warning = serializers.CharField(help_text="A sentence about those leaks, or empty.")

    class Meta:
        model = Suite
        fields = ["id", "title", "description", "competitions", "corrected_suite", "leak_warning"]


@extend_schema(summary="List competitions")
class CompetitionList(generics.ListAPIView[Competition]):
    """A competition's figures are those of its `default_version`."""

    serializer_class = CompetitionSerializer
    filterset_class = CompetitionFilter

    def get_queryset(self) -> QuerySet[Competition]:
        return competitions_for_listing()


@extend_schema(summary="Get a competition")
class CompetitionDetail(generics.RetrieveAPIView[Competition]):
    serializer_class = CompetitionDetailSerializer

    def get_queryset(self) -> QuerySet[Competition]:
        return competitions_for_listing()


@extend_schema(summary="Get a version of a competition")
class VersionDetail(generics.RetrieveAPIView[Any]):
    """With its descriptions, in Markdown."""

    serializer_class = VersionSerializer
    queryset = Competition.objects.none()  # tells the schema what the id in the path is

    def get_object(self) -> CompetitionVersion:
        return find_version(self.kwargs["pk"], str(self.kwargs["number"]))


class Download(generics.GenericAPIView[Competition]):
    queryset = Competition.objects.none()  # tells the schema what the id in the path is
    content_negotiation_class = JsonErrorNegotiation


class PublicData(Download):
    @extend_schema(
        summary="Download a competition's public data",
        parameters=[VersionQuery],
        responses={(200, "application/x-tar"): bytes},
    )
    def get(self, request: Request, pk: str) -> HttpResponseBase:
        """A tar with one folder. It is 404 unless the competition is `downloadable`."""
        return downloads.public_data_response(requested_version(request, pk))


class PublicFile(Download):
    @extend_schema(
        summary="Download one public file",
        operation_id="competitions_data_file_retrieve",
        parameters=[VersionQuery],
        responses={(200, OCTET_STREAM): bytes},
    )
    def get(self, request: Request, pk: str, name: str) -> HttpResponseBase:
        """One of the version's `files`."""
        return as_octet_stream(downloads.public_file_response(requested_version(request, pk), name))


@extend_schema(summary="List suites")
class SuiteList(generics.ListAPIView[Suite]):
    serializer_class = SuiteSerializer
    filterset_class = SuiteFilter
    queryset = Suite.objects.prefetch_related(Prefetch("versions", versions_for_listing()))


@extend_schema(summary="Get a suite")
class SuiteDetail(generics.RetrieveAPIView[Suite]):
    serializer_class = SuiteSerializer
    queryset = SuiteList.queryset
