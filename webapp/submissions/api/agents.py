"""Agents, and the chunked uploads of their images."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, cast

from django.db.models import QuerySet
from django.http import Http404, QueryDict
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.authentication import SessionAuthentication
from rest_framework.parsers import FormParser, MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmark.disk import NoRoom
from benchmark.images.archive import MAX_ARCHIVE_BYTES
from benchmark.images.references import MAX_REFERENCE_CHARACTERS
from benchmark.sandbox.agent_settings import (
    MAX_ARGUMENT_CHARACTERS,
    MAX_PAIRS,
    BadSetting,
    parse_pairs,
)
from webapp.accounts.authentication import BearerAuthentication
from webapp.accounts.fields import OwnTeamField
from webapp.accounts.services import current_user
from webapp.api.idempotency import idempotent
from webapp.core.api import JSONParser, validate_input
from webapp.core.validation import accepts_upload, declared_length
from webapp.entries.models import Agent, ImageUpload
from webapp.entries.models.agent import validate_sha256
from webapp.entries.selectors import visible_agents
from webapp.submissions import agents, image_uploads
from webapp.submissions.agent_forms import SETTING_FIELDS
from webapp.submissions.api.filters import AgentFilter, UploadFilter
from webapp.submissions.api.uploads import require_storage_for_body


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class PairsField(serializers.Field[dict[str, str], Any, dict[str, str], Any]):
    """An object in JSON. In a multipart body, NAME=value lines, in one part or several."""

    def get_value(self, dictionary: Mapping[str, Any]) -> Any:
        if isinstance(dictionary, QueryDict) and self.field_name in dictionary:
            parts = dictionary.getlist(str(self.field_name))
            return "\n".join(parts) if all(isinstance(part, str) for part in parts) else parts
        return super().get_value(dictionary)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, str):
            try:
                return parse_pairs(data, field=str(self.field_name))
            except BadSetting as error:
                raise serializers.ValidationError(str(error)) from None
        if isinstance(data, dict) and all(
            type(each) in (str, int, float) for each in data.values()
        ):
            return {name: str(value) for name, value in data.items()}
        raise serializers.ValidationError("Give an object of strings, or NAME=value lines as text.")


class OwnedRelatedField(serializers.PrimaryKeyRelatedField[Any]):
    """Not even an operator builds on another's upload, or agent with its secrets."""

    default_error_messages = {"does_not_exist": "You have none with this id."}

    def get_queryset(self) -> QuerySet[Any]:
        return cast("QuerySet[Any]", super().get_queryset()).filter(
            owner=self.context["request"].user
        )


class NewAgentSerializer(serializers.ModelSerializer[Agent]):
    image = serializers.FileField(
        required=False,
        help_text="A `docker save` tar, plain or gzipped. Or give upload, reference or from_agent.",
    )
    upload = OwnedRelatedField(
        queryset=ImageUpload.objects.all(),
        pk_field=serializers.IntegerField(),
        required=False,
        help_text="A finished upload.",
    )
    reference = serializers.CharField(
        required=False,
        max_length=MAX_REFERENCE_CHARACTERS,
        help_text="An image in a registry that the operator allows.",
    )
    from_agent = OwnedRelatedField(
        queryset=Agent.objects.all(),
        pk_field=serializers.IntegerField(),
        required=False,
        help_text="An agent of yours whose image is used again. Its settings are not.",
    )
    team = OwnTeamField()
    sha256 = serializers.CharField(
        required=False, validators=[validate_sha256], help_text="Of the uploaded file."
    )
    arguments = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=MAX_ARGUMENT_CHARACTERS,
        help_text="Split as a shell would.",
    )
    variables = PairsField(required=False)
    secrets = PairsField(required=False, help_text="Variables that are never shown again.")
    keep_secrets = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=MAX_PAIRS,
        help_text="Names of secrets to copy from from_agent.",
    )
    model_aliases = PairsField(
        required=False, help_text="From the name that the agent asks for to a listed model."
    )
    config = serializers.FileField(required=False, help_text="MLE-bench's agent config.yaml.")
    config_id = serializers.CharField(
        required=False, max_length=200, help_text="Which of its agents, if it has several."
    )

    class Meta:
        model = Agent
        fields = [
            "name", "image", "upload", "reference", "from_agent", "sha256", "arguments",
            "variables", "secrets", "keep_secrets", "model_aliases", "config", "config_id",
            "scaffold", "model", "source_url", "team",
        ]  # fmt: skip


class AgentSettingsSerializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        fields = NewAgentSerializer().get_fields()
        return {name: fields[name] for name in (*SETTING_FIELDS, "from_agent")}


class NoticesSerializer(serializers.Serializer[Any]):
    notices = serializers.ListField(
        child=serializers.CharField(), help_text="What would be left out of its config.yaml."
    )


class AgentSerializer(serializers.ModelSerializer[Agent]):
    owner = serializers.CharField(source="owner.username")
    arguments = serializers.ListField(child=serializers.CharField())
    variables = serializers.DictField(child=serializers.CharField())
    secret_names = serializers.ListField(child=serializers.CharField())
    model_aliases = serializers.DictField(child=serializers.CharField())
    notices = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Agent
        fields = [
            "id", "name", "state", "reason", "digest", "reference", "arguments", "variables",
            "secret_names", "model_aliases", "notices", "scaffold", "model", "source_url",
            "smoke_log", "created_at", "team", "owner",
        ]  # fmt: skip


class OwnAgents(generics.GenericAPIView[Agent]):
    permission_classes = [IsAuthenticated]
    serializer_class = AgentSerializer

    def get_queryset(self) -> QuerySet[Agent]:
        return visible_agents(self.request.user).select_related("owner")


@accepts_upload(MAX_ARCHIVE_BYTES)
@extend_schema_view(get=extend_schema(summary="List your agents"))
class AgentList(OwnAgents, generics.ListAPIView[Agent]):
    parser_classes = [MultiPartParser, JSONParser]
    filterset_class = AgentFilter

    @extend_schema(
        summary="Create an agent",
        description="Give one of `image`, `upload`, `reference` and `from_agent`. "
        "It is `checking`, and then `ready` or `rejected`.",
        request=NewAgentSerializer,
        responses={201: AgentSerializer},
    )
    @idempotent(among=visible_agents, reply=AgentSerializer)
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        require_storage_for_body(request, field="image")
        data = validate_input(NewAgentSerializer, request.data, request)
        agent = agents.submit_agent(owner=current_user(request), **data)
        return Response(AgentSerializer(agent).data, status=201)


@extend_schema(summary="Get an agent")
class AgentDetail(OwnAgents, generics.RetrieveAPIView[Agent]):
    pass


class RemoveImage(OwnAgents):
    @extend_schema(summary="Remove an agent's image", request=None)
    def post(self, request: Request, pk: int) -> Response:
        """It frees the storage of an agent that was never launched, which then never can be."""
        agent = self.get_object()
        agent.require_remover(current_user(request))
        agents.remove_image(agent)
        return Response(AgentSerializer(self.get_object()).data)


class CheckSettings(APIView):
    permission_classes = [IsAuthenticated]
    parser_classes = [MultiPartParser, JSONParser]

    @extend_schema(
        summary="Check an agent's settings",
        request=AgentSettingsSerializer,
        responses=NoticesSerializer,
    )
    def post(self, request: Request) -> Response:
        """Finds a mistake before a large image is sent. It stores nothing."""
        data = validate_input(AgentSettingsSerializer, request.data, request)
        return Response({"notices": agents.resolve_settings(**data)[1]})


class ImageUploadSerializer(serializers.ModelSerializer[ImageUpload]):
    class Meta:
        model = ImageUpload
        fields = ["id", "size", "sha256", "name", "fingerprint", "offset", "expires_at"]
        read_only_fields = ["offset", "expires_at"]


class ChunkSerializer(serializers.Serializer[None]):
    offset = serializers.IntegerField(min_value=0, help_text="Where in the file the chunk begins.")
    sha256 = serializers.CharField(
        required=False, validators=[validate_sha256], help_text="Of this chunk."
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
        return image_uploads.get_open_uploads(current_user(self.request))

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
        data = validate_input(ImageUploadSerializer, request.data, request)
        upload = image_uploads.begin_upload(owner=current_user(request), **data)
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
        chunk = validate_input(ChunkSerializer, request.query_params, request)
        image_uploads.receive_chunk(upload, request.read, length=declared_length(request), **chunk)
        return Response(ImageUploadSerializer(upload).data)

    def perform_destroy(self, upload: ImageUpload) -> None:
        image_uploads.discard_upload(upload)
