from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse, StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import MultiPartParser
from rest_framework.permissions import BasePermission, IsAuthenticated
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from graders.limits import MAX_SUBMISSION_BYTES
from webapp.accounts.services import signed_in
from webapp.competitions.selectors import find_version
from webapp.core.api import valid_data
from webapp.core.uploads import accepts_upload
from webapp.entries import downloads, services
from webapp.entries.api.entering import EnteringSerializer, refuse_early
from webapp.entries.models import Run
from webapp.entries.reading import Reader, Record
from webapp.entries.selectors import read_log, visible_runs
from webapp.workers.queue import position_of


class PlacingSerializer(serializers.Serializer[Any]):
    best = serializers.IntegerField(help_text="The rank lies from `best` to `worst`.")
    worst = serializers.IntegerField()
    teams = serializers.IntegerField()
    percentile = serializers.FloatField(help_text="The share of teams equalled or beaten.")


class RunSerializer(serializers.ModelSerializer[Run]):
    competition = serializers.CharField(source="version.competition_id")
    version = serializers.IntegerField(source="version.number")
    known_issue = serializers.CharField(source="version.known_issue")
    score = serializers.FloatField(source="grade.score", allow_null=True, default=None)
    medal = serializers.SerializerMethodField()
    above_median = serializers.BooleanField(source="grade.above_median", default=False)
    score_hidden = serializers.BooleanField(
        source="is_score_hidden",
        help_text="It has a score, shown once its entry's runs have ended.",
    )
    disqualified = serializers.BooleanField(
        source="is_disqualified", help_text="It then has no score and no medal."
    )
    place = PlacingSerializer(source="placing", allow_null=True)
    problems = serializers.ListField(
        source="grade.problems", child=serializers.CharField(), default=list
    )
    notices = serializers.ListField(
        source="grade.notices", child=serializers.CharField(), default=list
    )

    class Meta:
        model = Run
        fields = [
            "id", "entry", "competition", "version", "seed", "state", "reason", "reason_code",
            "score", "medal", "above_median", "place", "problems", "notices",
            "created_at", "ended_at", "original", "known_issue", "score_hidden", "disqualified",
        ]  # fmt: skip

    def get_medal(self, run: Run) -> str | None:
        return (run.grade.medal or None) if run.grade else None


class RunDetailSerializer(RunSerializer):
    position = serializers.SerializerMethodField(help_text="Its estimated place in the queue.")

    class Meta(RunSerializer.Meta):
        fields = [*RunSerializer.Meta.fields, "position"]

    def get_position(self, run: Run) -> int | None:
        return position_of(run)


class SubmissionSerializer(EnteringSerializer):
    name = serializers.CharField(max_length=100, help_text="The entry's name.")
    competition = serializers.SlugField(max_length=100)
    version = serializers.IntegerField(required=False, min_value=1, max_value=1000)
    # An empty file is a submission like any other, which the grader refuses with its reason.
    file = serializers.FileField(allow_empty_file=True)


class ManagesTheRun(IsAuthenticated):
    message = "Only the entry's team and operators may do this."

    def has_object_permission(self, request: Request, view: APIView, run: Run) -> bool:
        return run.entry.is_managed_by(request.user)


class ReadsTheRecord(BasePermission):
    message = "The entry's team has not made this public."

    def has_object_permission(self, request: Request, view: Any, run: Run) -> bool:
        return Reader(run.entry, request.user).may_read(*view.records)


class ErrorsAsJson(DefaultContentNegotiation):
    """For a view that answers with a file, whatever the client says that it accepts."""

    def select_renderer(self, *args: Any, **kwargs: Any) -> tuple[BaseRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type


@accepts_upload(MAX_SUBMISSION_BYTES)
class SubmissionUpload(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=SubmissionSerializer, responses={201: RunSerializer})
    def post(self, request: Request) -> Response:
        refuse_early(request, field="file")
        sent = valid_data(SubmissionSerializer, request.data, request)
        try:
            version = find_version(sent.pop("competition"), sent.pop("version", None))
        except Http404 as error:
            raise serializers.ValidationError({"competition": str(error)}) from None
        run = services.submit_file(owner=signed_in(request), version=version, **sent)
        return Response(RunSerializer(run).data, status=201)


class VisibleRuns(generics.GenericAPIView[Run]):
    def get_queryset(self) -> QuerySet[Run]:
        return visible_runs(self.request.user)


class RunDetail(VisibleRuns, generics.RetrieveAPIView[Run]):
    serializer_class = RunDetailSerializer


class RunRecord(VisibleRuns):
    records: tuple[Record, ...]  # any of them lets a user in
    permission_classes = [ReadsTheRecord]
    content_negotiation_class = ErrorsAsJson


class RunFiles(RunRecord):
    records = (Record.CODE, Record.LOGS)

    @extend_schema(responses={(200, "application/zip"): bytes})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        run = self.get_object()
        return downloads.kept_files(run, Reader(run.entry, request.user))


class RunTranscript(RunRecord):
    records = (Record.TRANSCRIPTS,)

    @extend_schema(responses={(200, "application/jsonl"): bytes})
    def get(self, request: Request, pk: int) -> StreamingHttpResponse:
        run = self.get_object()
        return downloads.transcript(run, Reader(run.entry, request.user))


class RunLog(RunRecord):
    records = (Record.LOGS,)

    @extend_schema(responses={(200, "text/plain"): str})
    def get(self, request: Request, pk: int) -> HttpResponse:
        return HttpResponse(read_log(self.get_object()), content_type="text/plain; charset=utf-8")


class RunCancel(VisibleRuns):
    permission_classes = [ManagesTheRun]

    @extend_schema(request=None, responses=RunSerializer)
    def post(self, request: Request, pk: int) -> Response:
        services.cancel_run(self.get_object())
        return Response(RunSerializer(self.get_object()).data)
