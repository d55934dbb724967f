from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.services import signed_in
from webapp.competitions.selectors import find_version
from webapp.core.api import valid_data
from webapp.core.uploads import accepts_upload
from webapp.quotas.format_checks import checks_of, submit_check
from webapp.quotas.models import FormatCheck
from webapp.quotas.overview import overview_of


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


class Quotas(APIView):
    permission_classes = [IsAuthenticated]

    @extend_schema(responses=QuotasSerializer)
    def get(self, request: Request) -> Response:
        return Response(QuotasSerializer(overview_of(signed_in(request))).data)


@accepts_upload(MAX_SUBMISSION_BYTES)
class FormatCheckUpload(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=FormatCheckUploadSerializer, responses={201: FormatCheckSerializer})
    def post(self, request: Request) -> Response:
        sent = valid_data(FormatCheckUploadSerializer, request.data, request)
        try:
            version = find_version(sent["competition"], sent.get("version"))
        except Http404 as error:
            raise serializers.ValidationError({"competition": str(error)}) from None
        check = submit_check(sender=signed_in(request), version=version, file=sent["file"])
        return Response(FormatCheckSerializer(check).data, status=201)


class FormatCheckDetail(generics.RetrieveAPIView[FormatCheck]):
    permission_classes = [IsAuthenticated]
    serializer_class = FormatCheckSerializer
    queryset = FormatCheck.objects.none()  # tells the schema what the id in the path is

    def get_queryset(self) -> QuerySet[FormatCheck]:
        return checks_of(signed_in(self.request))
