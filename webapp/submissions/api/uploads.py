"""Uploading submissions and archives, and what all routes that make an entry or agent share."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmark.unpacking import MAX_ARCHIVE_BYTES
from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.fields import OwnTeamField
from webapp.accounts.services import current_user
from webapp.api.idempotency import idempotent
from webapp.competitions.api import pop_version
from webapp.core.api import validate_input
from webapp.core.validation import MAX_PLAIN_BODY_BYTES, accepts_upload, declared_length
from webapp.entries.models import Archive
from webapp.entries.selectors import visible_runs
from webapp.quotas.upload_limits import require_storage
from webapp.submissions import archives, uploading
from webapp.submissions.api.filters import ArchiveFilter
from webapp.submissions.api.runs import RunSerializer


class NewEntrySerializer(serializers.Serializer[Any]):
    team = OwnTeamField()
    private = serializers.BooleanField(default=False, help_text="Until it is published.")


def require_storage_for_body(request: Request, *, field: str) -> None:
    """Refuse a request before its body is read, if its file is sure to exceed the quota."""
    if (at_least := declared_length(request) - MAX_PLAIN_BODY_BYTES) > 0:
        require_storage(current_user(request), at_least, field=field)


class SubmissionSerializer(NewEntrySerializer):
    name = serializers.CharField(max_length=100, help_text="The entry's name.")
    competition = serializers.SlugField(max_length=100)
    version = serializers.IntegerField(required=False, min_value=1, max_value=1000)
    # An empty file is a submission like any other, which the grader refuses with its reason.
    file = serializers.FileField(allow_empty_file=True)


@accepts_upload(MAX_SUBMISSION_BYTES)
class SubmissionUpload(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(
        summary="Upload a submission",
        description="Each upload under one name is a further seed of one entry, unless its "
        "format is refused. It is graded in the background. Past the daily limit for a "
        "competition, the reply is 429.",
        request=SubmissionSerializer,
        responses={201: RunSerializer},
    )
    @idempotent(among=visible_runs, reply=RunSerializer)
    def post(self, request: Request) -> Response:
        require_storage_for_body(request, field="file")
        data = validate_input(SubmissionSerializer, request.data, request)
        version = pop_version(data)
        run = uploading.submit_file(owner=current_user(request), version=version, **data)
        return Response(RunSerializer(run).data, status=201)


class ArchiveUploadSerializer(NewEntrySerializer):
    name = serializers.CharField(max_length=100, help_text="The entry's name.")
    file = serializers.FileField(help_text="A zip or tar of run groups or submission lists.")


class ArchiveSerializer(serializers.ModelSerializer[Archive]):
    class Meta:
        model = Archive
        fields = ["id", "name", "state", "reason", "entry", "created_at"]


class OwnArchives(generics.GenericAPIView[Archive]):
    permission_classes = [IsAuthenticated]
    serializer_class = ArchiveSerializer
    queryset = Archive.objects.none()  # tells the schema what the id in the path is

    def get_queryset(self) -> QuerySet[Archive]:
        return current_user(self.request).archives.all()


@accepts_upload(MAX_ARCHIVE_BYTES)
@extend_schema_view(get=extend_schema(summary="List your archives"))
class ArchiveUpload(OwnArchives, generics.ListAPIView[Archive]):
    filterset_class = ArchiveFilter
    parser_classes = [MultiPartParser]

    @extend_schema(
        summary="Upload run groups",
        description="Once the archive is `accepted`, it has an `entry`.",
        request=ArchiveUploadSerializer,
        responses={201: ArchiveSerializer},
    )
    @idempotent(among=lambda user: user.archives.all(), reply=ArchiveSerializer)
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        require_storage_for_body(request, field="file")
        data = validate_input(ArchiveUploadSerializer, request.data, request)
        archive = archives.submit_archive(owner=current_user(request), **data)
        return Response(ArchiveSerializer(archive).data, status=201)


@extend_schema(summary="Get an archive")
class ArchiveDetail(OwnArchives, generics.RetrieveAPIView[Archive]):
    pass
