from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.services import current_user
from webapp.competitions.api import pop_version
from webapp.core.api import AnyOfFilter, IntegerFilter, ListFilter, TextFilter, validate_input
from webapp.core.validation import accepts_upload
from webapp.quotas.format_checks import get_format_checks, submit_check
from webapp.quotas.models import FormatCheck, FormatCheckState, Grant, Unit
from webapp.quotas.overview import get_grants, get_overview


class TallySerializer(serializers.Serializer[Any]):
    limit = serializers.IntegerField()
    used = serializers.IntegerField()
    left = serializers.IntegerField()


class HoursSerializer(serializers.Serializer[Any]):
    granted = serializers.FloatField(source="granted.hours")
    reserved = serializers.FloatField(
        source="reserved.hours", help_text="By runs that are queued or running."
    )
    used = serializers.FloatField(source="used.hours")
    left = serializers.FloatField(source="left.hours")


class ShareSerializer(serializers.Serializer[Any]):
    gpu_hours = HoursSerializer()
    cpu_hours = HoursSerializer()
    uploads_today = serializers.DictField(
        child=TallySerializer(), help_text="By competition id, for those that have had any."
    )


class TeamShareSerializer(ShareSerializer):
    id = serializers.IntegerField(source="team.pk")
    name = serializers.CharField(source="team.name")


class QuotasSerializer(serializers.Serializer[Any]):
    is_limited = serializers.BooleanField(help_text="If false, none of these limits applies.")
    daily_uploads = serializers.IntegerField(help_text="For each competition.")
    day_ends_at = serializers.DateTimeField()
    storage_bytes = TallySerializer()
    agents_today = TallySerializer()
    own = ShareSerializer()
    teams = TeamShareSerializer(many=True)


class FormatCheckUploadSerializer(serializers.Serializer[Any]):
    competition = serializers.SlugField(max_length=100)
    version = serializers.IntegerField(required=False, min_value=1, max_value=1000)
    file = serializers.FileField(allow_empty_file=True)


class FormatCheckSerializer(serializers.ModelSerializer[FormatCheck]):
    competition = serializers.CharField(source="version.competition_id")
    version = serializers.IntegerField(source="version.number")
    state = serializers.CharField(help_text="checking, and then valid, invalid or failed.")
    reason = serializers.CharField()
    problems = serializers.ListField(child=serializers.CharField())
    notices = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = FormatCheck
        fields = [
            "id", "competition", "version", "file_name", "state", "reason", "problems", "notices",
            "created_at", "expires_at",
        ]  # fmt: skip


class GrantSerializer(serializers.ModelSerializer[Grant]):
    hours = serializers.FloatField(source="amount.hours", help_text="Negative if taken back.")
    operator = serializers.CharField(
        source="operator.username", allow_null=True, help_text="Null if given by command."
    )

    class Meta:
        model = Grant
        fields = ["id", "team", "unit", "hours", "operator", "note", "created_at"]
        extra_kwargs = {"team": {"help_text": "Null for a grant to you."}}


class GrantFilter(ListFilter):
    team = IntegerFilter("team_id", help_text="A team's id.")
    unit = AnyOfFilter(Unit.values)


class FormatCheckFilter(ListFilter):
    competition = TextFilter("version__competition_id", help_text="A competition's id.")
    state = AnyOfFilter(FormatCheckState.values)


@extend_schema(summary="List your grants")
class GrantList(generics.ListAPIView[Grant]):
    """Hours given to you and your teams, newest first."""

    permission_classes = [IsAuthenticated]
    serializer_class = GrantSerializer
    filterset_class = GrantFilter
    queryset = Grant.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Grant]:
        return get_grants(current_user(self.request))


class Quotas(APIView):
    permission_classes = [IsAuthenticated]

    @extend_schema(summary="Get your hours and limits", responses=QuotasSerializer)
    def get(self, request: Request) -> Response:
        return Response(QuotasSerializer(get_overview(current_user(request))).data)


class OwnChecks(generics.GenericAPIView[FormatCheck]):
    permission_classes = [IsAuthenticated]
    serializer_class = FormatCheckSerializer
    queryset = FormatCheck.objects.none()  # tells the schema what the id in the path is

    def get_queryset(self) -> QuerySet[FormatCheck]:
        return get_format_checks(current_user(self.request))


@accepts_upload(MAX_SUBMISSION_BYTES)
@extend_schema_view(get=extend_schema(summary="List your format checks"))
class FormatCheckUpload(OwnChecks, generics.ListAPIView[FormatCheck]):
    filterset_class = FormatCheckFilter
    parser_classes = [MultiPartParser]

    @extend_schema(
        summary="Check a file's format",
        description="It is free, gives no score, and joins no entry.",
        request=FormatCheckUploadSerializer,
        responses={201: FormatCheckSerializer},
    )
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        sent = validate_input(FormatCheckUploadSerializer, request.data, request)
        check = submit_check(
            sender=current_user(request), version=pop_version(sent), file=sent["file"]
        )
        return Response(FormatCheckSerializer(check).data, status=201)


@extend_schema(summary="Get a format check")
class FormatCheckDetail(OwnChecks, generics.RetrieveAPIView[FormatCheck]):
    pass
