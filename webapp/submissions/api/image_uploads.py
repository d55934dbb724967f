from http import HTTPStatus
from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.authentication import SessionAuthentication
from rest_framework.parsers import FormParser, MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from benchmark.disk import NoRoom
from webapp.accounts.authentication import BearerAuthentication
from webapp.accounts.services import signed_in
from webapp.core.api import JSONParser, valid_data
from webapp.core.uploads import accepts_upload, declared_length
from webapp.entries.models import ImageUpload
from webapp.entries.models.image_upload import sha256_hex
from webapp.submissions import image_uploads
from webapp.submissions.api.filters import UploadFilter


class ImageUploadSerializer(serializers.ModelSerializer[ImageUpload]):
    class Meta:
        model = ImageUpload
        fields = ["id", "size", "sha256", "name", "fingerprint", "offset", "expires_at"]
        read_only_fields = ["offset", "expires_at"]


class ChunkSerializer(serializers.Serializer[None]):
    offset = serializers.IntegerField(min_value=0, help_text="Where in the file the chunk begins.")
    sha256 = serializers.CharField(
        required=False, validators=[sha256_hex], help_text="Of this chunk."
    )


class WrongOffsetSerializer(serializers.Serializer[None]):
    detail = serializers.CharField()
    code = serializers.CharField()
    offset = serializers.IntegerField(help_text="Where the next chunk must begin.")


class OwnUploads(generics.GenericAPIView[ImageUpload]):
    # The upload page calls these routes too, with its session and CSRF token.
    authentication_classes = [BearerAuthentication, SessionAuthentication]
    permission_classes = [IsAuthenticated]
    serializer_class = ImageUploadSerializer
    queryset = ImageUpload.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[ImageUpload]:
        return image_uploads.uploads_of(signed_in(self.request))

    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, image_uploads.WrongOffset):
            return Response({"detail": str(error), "offset": error.expected}, HTTPStatus.CONFLICT)
        if isinstance(error, NoRoom):
            return Response(
                {"detail": f"{error} Tell the operator."}, HTTPStatus.INSUFFICIENT_STORAGE
            )
        if isinstance(error, ImageUpload.DoesNotExist | Http404):
            error = Http404("There is no such upload. It may have expired, or been used.")
        return super().handle_exception(error)


@extend_schema_view(get=extend_schema(summary="List your unfinished uploads"))
class UploadList(OwnUploads, generics.ListAPIView[ImageUpload]):
    parser_classes = [JSONParser, FormParser, MultiPartParser]
    filterset_class = UploadFilter

    @extend_schema(
        summary="Begin an upload",
        description="Of an image, in chunks. Once it is whole, `POST agents/` takes its id.",
        responses={201: ImageUploadSerializer},
    )
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        sent = valid_data(ImageUploadSerializer, request.data, request)
        upload = image_uploads.begin_upload(owner=signed_in(request), **sent)
        return Response(ImageUploadSerializer(upload).data, status=201)


@accepts_upload(image_uploads.MAX_CHUNK_BYTES)
@extend_schema_view(
    get=extend_schema(summary="Get an upload"), delete=extend_schema(summary="Discard an upload")
)
class UploadDetail(OwnUploads, generics.RetrieveDestroyAPIView[ImageUpload]):
    @extend_schema(
        summary="Send a chunk",
        parameters=[ChunkSerializer],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={200: ImageUploadSerializer, 409: WrongOffsetSerializer},
    )
    def patch(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Append the body. At the wrong offset, the reply is 409 and gives the right one."""
        upload = self.get_object()
        chunk = valid_data(ChunkSerializer, request.query_params, request)
        image_uploads.receive_chunk(upload, request.read, length=declared_length(request), **chunk)
        return Response(ImageUploadSerializer(upload).data)

    def perform_destroy(self, upload: ImageUpload) -> None:
        image_uploads.discard_upload(upload)
