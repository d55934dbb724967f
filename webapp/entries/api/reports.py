from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import IsAdminUser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from webapp.core.api import valid_data
from webapp.core.uploads import accepts_upload
from webapp.entries import services
from webapp.entries.reports import entry_report
from webapp.entries.selectors import visible_entries


class ReportsUploadSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=100, help_text="The entry's name.")
    reports = serializers.ListField(child=serializers.FileField(), min_length=1)


class ImportedSerializer(serializers.Serializer[Any]):
    entry = serializers.IntegerField()
    remarks = serializers.ListField(child=serializers.CharField())


@accepts_upload(services.MAX_REPORTS_BYTES)
class ReportsUpload(APIView):
    parser_classes = [MultiPartParser]
    permission_classes = [IsAdminUser]

    @extend_schema(request=ReportsUploadSerializer, responses={201: ImportedSerializer})
    def post(self, request: Request) -> Response:
        sent = valid_data(ReportsUploadSerializer, request.data, request)
        entry, remarks = services.submit_reports(**sent)
        return Response({"entry": entry.pk, "remarks": remarks}, status=201)


class EntryReport(APIView):
    @extend_schema(responses=OpenApiTypes.OBJECT, description="In upstream's report format.")
    def get(self, request: Request, pk: int) -> Response:
        return Response(entry_report(get_object_or_404(visible_entries(request.user), pk=pk)))
