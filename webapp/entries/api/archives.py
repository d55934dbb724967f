from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmark.unpacking import MAX_ARCHIVE_BYTES
from webapp.accounts.services import signed_in
from webapp.core.api import valid_data
from webapp.core.uploads import accepts_upload
from webapp.entries import services
from webapp.entries.api.entering import EnteringSerializer, refuse_early
from webapp.entries.models import Archive


class ArchiveUploadSerializer(EnteringSerializer):
    name = serializers.CharField(max_length=100, help_text="The entry's name.")
    file = serializers.FileField(help_text="A zip or tar of run groups or submission lists.")


class ArchiveSerializer(serializers.ModelSerializer[Archive]):
    class Meta:
        model = Archive
        fields = ["id", "name", "state", "reason", "entry", "created_at"]


@accepts_upload(MAX_ARCHIVE_BYTES)
class ArchiveUpload(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=ArchiveUploadSerializer, responses={201: ArchiveSerializer})
    def post(self, request: Request) -> Response:
        refuse_early(request, field="file")
        sent = valid_data(ArchiveUploadSerializer, request.data, request)
        archive = services.submit_archive(owner=signed_in(request), **sent)
        return Response(ArchiveSerializer(archive).data, status=201)


class ArchiveDetail(generics.RetrieveAPIView[Archive]):
    permission_classes = [IsAuthenticated]
    serializer_class = ArchiveSerializer
    queryset = Archive.objects.none()  # tells the schema what the id in the path is

    def get_queryset(self) -> QuerySet[Archive]:
        return signed_in(self.request).archives.all()
