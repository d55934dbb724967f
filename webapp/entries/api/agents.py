from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response

from benchmark.sandbox.image_archive import MAX_ARCHIVE_BYTES
from webapp.accounts.services import signed_in
from webapp.core.api import valid_data
from webapp.core.uploads import accepts_upload
from webapp.entries import agents
from webapp.entries.models import Agent
from webapp.entries.selectors import agents_for


class AgentUploadSerializer(serializers.ModelSerializer[Agent]):
    image = serializers.FileField(help_text="A `docker save` tar, plain or gzipped.")
    arguments = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=agents.MAX_ARGUMENT_CHARACTERS,
        help_text="Split as a shell would.",
    )

    class Meta:
        model = Agent
        fields = ["name", "image", "arguments", "scaffold", "model", "source_url"]


class AgentSerializer(serializers.ModelSerializer[Agent]):
    arguments = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Agent
        fields = [
            "id", "name", "state", "reason", "digest", "arguments", "scaffold", "model",
            "source_url", "smoke_log", "created_at",
        ]  # fmt: skip


class OwnAgents(generics.GenericAPIView[Agent]):
    permission_classes = [IsAuthenticated]
    serializer_class = AgentSerializer

    def get_queryset(self) -> QuerySet[Agent]:
        return agents_for(self.request.user)


@accepts_upload(MAX_ARCHIVE_BYTES)
class AgentList(OwnAgents, generics.ListAPIView[Agent]):
    parser_classes = [MultiPartParser]

    @extend_schema(request=AgentUploadSerializer, responses={201: AgentSerializer})
    def post(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        sent = valid_data(AgentUploadSerializer, request.data, request)
        agent = agents.submit_agent(owner=signed_in(request), **sent)
        return Response(AgentSerializer(agent).data, status=201)


class AgentDetail(OwnAgents, generics.RetrieveAPIView[Agent]):
    pass
