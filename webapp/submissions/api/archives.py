from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from benchmark.unpacking import MAX_ARCHIVE_BYTES
from webapp.accounts.services import signed_in
from webapp.api.idempotency import idempotent
from webapp.core.api import valid_data
from webapp.core.uploads import accepts_upload
from webapp.entries.models import Archive
from webapp.submissions import services
from webapp.submissions.api.entering import EnteringSerializer, refuse_early
from webapp.submissions.api.filters import ArchiveFilter


class ArchiveUploadSerializer(EnteringSerializer):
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
        return signed_in(self.request).archives.all()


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
        refuse_early(request, field="file")
        sent = valid_data(ArchiveUploadSerializer, request.data, request)
        archive = services.submit_archive(owner=signed_in(request), **sent)
        return Response(ArchiveSerializer(archive).data, status=201)


@extend_schema(summary="Get an archive")
class ArchiveDetail(OwnArchives, generics.RetrieveAPIView[Archive]):
    pass
