"""The API's index, schema and interactive docs."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webapp.api.pagination import with_client_scheme
from webapp.api.schema import site_schema


class IndexSerializer(serializers.Serializer[Any]):
    docs = serializers.URLField(help_text="Interactive, for a browser.")
    schema = serializers.URLField()
    routes = serializers.DictField(
        child=serializers.ListField(child=serializers.CharField()),
        help_text="Each path, with its methods.",
    )


class Index(APIView):
    @extend_schema(summary="List the routes", responses=IndexSerializer, tags=["schema"])
    def get(self, request: Request) -> Response:
        links = {
            name: with_client_scheme(request, request.build_absolute_uri(reverse(f"api:{name}")))
            for name in ("docs", "schema")
        }
        paths = site_schema()["paths"]
        routes = {path: [method.upper() for method in methods] for path, methods in paths.items()}
        return Response({**links, "routes": routes})


@extend_schema(summary="Get this schema")
class Schema(SpectacularJSONAPIView):
    """In OpenAPI 3."""

    def _get_schema_response(self, request: Request) -> Response:
        return Response(site_schema())


@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
