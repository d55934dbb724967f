"""The parts of what a run leaves: single files, single model calls, and earlier submissions."""

from typing import Any

from django.http.response import HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.core.api import valid_data
from webapp.core.file_views import BYTES, as_bytes
from webapp.entries.models import Snapshot
from webapp.entries.reading import Reader, Record
from webapp.entries.selectors import shown_snapshots
from webapp.submissions import browsing, downloads
from webapp.submissions.api.runs import RunRecord, VisibleRuns

MAX_NAME_CHARACTERS = 4096


class KeptFilesQuery(serializers.Serializer[Any]):
    prefix = serializers.CharField(
        default="",
        allow_blank=True,
        trim_whitespace=False,
        max_length=MAX_NAME_CHARACTERS,
        help_text="How the name starts, such as `code/`.",
    )


class KeptFileQuery(serializers.Serializer[Any]):
    name = serializers.CharField(
        trim_whitespace=False,
        max_length=MAX_NAME_CHARACTERS,
        help_text="As `files/list/` gives it.",
    )


class KeptFileSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    size = serializers.IntegerField(help_text="In bytes, before any secret is masked.")


class CallSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    time = serializers.DateTimeField()
    path = serializers.CharField()
    model = serializers.CharField(allow_null=True)
    status = serializers.IntegerField(help_text="The HTTP status that the agent got.")
    tokens = serializers.DictField(child=serializers.IntegerField(), allow_null=True)
    cost_usd = serializers.FloatField(allow_null=True)
    asked = serializers.CharField(help_text="What was new in the request, as an outline.")
    answered = serializers.CharField()


class SnapshotSerializer(serializers.ModelSerializer[Snapshot]):
    has_file = serializers.SerializerMethodField()

    class Meta:
        model = Snapshot
        fields = ["at_s", "has_file", "has_medal"]
        extra_kwargs = {"has_medal": {"help_text": "Null if its grading failed."}}

    def get_has_file(self, snapshot: Snapshot) -> bool:
        return bool(snapshot.file or snapshot.sha256)  # pruning leaves the checksum


class KeptFileList(RunRecord):
    records = (Record.CODE, Record.LOGS)

    @extend_schema(
        summary="List a run's logs and code",
        operation_id="runs_files_list",
        parameters=[KeptFilesQuery],
        responses=KeptFileSerializer(many=True),
    )
    def get(self, request: Request, pk: int) -> Response:
        """Those that you may read, by name."""
        run = self.get_object()
        prefix = valid_data(KeptFilesQuery, request.query_params, request)["prefix"]
        sizes = browsing.kept_sizes(run, Reader(run.entry, request.user))
        rows = [{"name": name, "size": n} for name, n in sizes.items() if name.startswith(prefix)]
        return self.get_paginated_response(self.paginate_queryset(rows))


class KeptFile(RunRecord):
    records = (Record.CODE, Record.LOGS)

    @extend_schema(
        summary="Download one of a run's files",
        parameters=[KeptFileQuery],
        responses={(200, BYTES): bytes},
    )
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        run = self.get_object()
        name = valid_data(KeptFileQuery, request.query_params, request)["name"]
        reader = Reader(run.entry, request.user)
        browsing.size_of_kept(run, name, reader)
        return as_bytes(downloads.kept_file(run, name, reader))


class CallList(RunRecord):
    records = (Record.TRANSCRIPTS,)

    @extend_schema(summary="List a run's model calls", responses=CallSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """In order, with long texts cut short. `transcript/` has them whole."""
        run = self.get_object()
        with browsing.masked_transcript(run, Reader(run.entry, request.user)) as transcript:
            page = self.paginate_queryset(range(len(transcript)))
            calls = transcript.calls(page[0], page[-1] + 1) if page else []
        return self.get_paginated_response(CallSerializer(calls, many=True).data)


class SnapshotList(VisibleRuns):
    @extend_schema(summary="List a run's earlier files", responses=SnapshotSerializer(many=True))
    def get(self, request: Request, pk: int) -> Response:
        """Only the final file counts. Empty while scores are hidden, or once disqualified."""
        page = self.paginate_queryset(list(shown_snapshots(self.get_object())))
        return self.get_paginated_response(SnapshotSerializer(page, many=True).data)
