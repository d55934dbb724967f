"""What runs now, and how hard an agent worked."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from webapp.core.filters import ListFilter, Number, Text
from webapp.entries.models.entry import visible_to
from webapp.entries.selectors import visible_runs
from webapp.submissions.api.filters import OwnedFilter
from webapp.workers.models import LIVE_STATES, Attempt, Sample


class RunningSerializer(serializers.ModelSerializer[Attempt]):
    entry = serializers.IntegerField(source="run.entry_id")
    time_limit_s = serializers.IntegerField(source="run.entry.time_limit_s")

    class Meta:
        model = Attempt
        fields = ["run", "entry", "worker", "state", "started_at", "time_limit_s"]


class RunningFilter(OwnedFilter):
    prefix = "run__entry__"

    entry = Number("run__entry_id", help_text="An entry's id.")
    worker = Text("worker_id", help_text="A worker's name.")


class SampleSerializer(serializers.ModelSerializer[Sample]):
    attempt = serializers.IntegerField(source="attempt.number")

    class Meta:
        model = Sample
        fields = ["attempt", "at_s", "cpus", "memory_mb", "gpu_percent", "gpu_memory_mb"]
        extra_kwargs = {"cpus": {"help_text": "The mean since the sample before."}}


class SampleFilter(ListFilter):
    attempt = Number("attempt__number", help_text="An attempt's number.")


@extend_schema(summary="List running attempts")
class RunningList(generics.ListAPIView[Attempt]):
    """Oldest first. Others' private ones are left out."""

    serializer_class = RunningSerializer
    filterset_class = RunningFilter

    def get_queryset(self) -> QuerySet[Attempt]:
        visible = visible_to(self.request.user, "run__entry__")
        live = Attempt.objects.filter(visible, state__in=LIVE_STATES).order_by("pk")
        return live.select_related("run__entry").defer("log_tail", "usage_json")


@extend_schema(summary="List a run's usage samples")
class SampleList(generics.ListAPIView[Any]):
    """Its load against time, oldest first. The latest attempt is the one that counts."""

    serializer_class = SampleSerializer
    filterset_class = SampleFilter
    queryset = Sample.objects.none()  # tells the schema the model

    def get_queryset(self) -> QuerySet[Sample]:
        run = get_object_or_404(visible_runs(self.request.user), pk=self.kwargs["pk"])
        samples = Sample.objects.filter(attempt__run=run).select_related("attempt")
        return samples.defer("attempt__log_tail", "attempt__usage_json")
