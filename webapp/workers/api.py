from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from webapp.entries.models import Entry, Run
from webapp.entries.selectors import visible_runs, visible_to
from webapp.workers.models import Attempt, Worker, WorkerStatus
from webapp.workers.queue import Queue, Waiting


class GpuSerializer(serializers.Serializer[Any]):
    uuid = serializers.CharField()
    name = serializers.CharField()
    memory_mb = serializers.IntegerField()


class WorkerSerializer(serializers.ModelSerializer[Worker]):
    status = serializers.ChoiceField(WorkerStatus.choices)
    gpus = GpuSerializer(many=True)

    class Meta:
        model = Worker
        fields = [
            "name", "status", "architecture", "cpu_model", "cpus", "memory_mb", "free_disk_mb",
            "gpus", "engine", "seen_at",
        ]  # fmt: skip


class WaitingSerializer(serializers.Serializer[Any]):
    entry = serializers.IntegerField(source="line.entry")
    track = serializers.CharField(source="track.pk")
    runs = serializers.IntegerField(source="line.length")
    position = serializers.SerializerMethodField(help_text="Of its next run; an estimate.")
    reason = serializers.CharField()
    reason_code = serializers.CharField()

    def get_position(self, waiting: Waiting) -> int | None:
        queue: Queue = self.context["queue"]
        return queue.position(waiting)


class ModelUsageSerializer(serializers.Serializer[Any]):
    calls = serializers.IntegerField()
    input_tokens = serializers.IntegerField()
    output_tokens = serializers.IntegerField()
    cost_usd = serializers.FloatField(allow_null=True, help_text="Null when it has no price.")
    estimated_calls = serializers.IntegerField()


class HostUsageSerializer(serializers.Serializer[Any]):
    allowed = serializers.IntegerField()
    refused = serializers.IntegerField()
    bytes_sent = serializers.IntegerField()
    bytes_received = serializers.IntegerField()


class AttemptSerializer(serializers.ModelSerializer[Attempt]):
    gpus = GpuSerializer(many=True)
    validations = serializers.IntegerField(source="usage.validations")
    budget_spent = serializers.BooleanField(source="usage.budget_spent")
    models = serializers.DictField(source="usage.models", child=ModelUsageSerializer())
    hosts = serializers.DictField(
        source="usage.hosts",
        child=HostUsageSerializer(),
        allow_null=True,
        help_text="Null for all but the entry's team, reviewers and operators.",
    )

    class Meta:
        model = Attempt
        fields = [
            "number", "state", "fault", "worker", "gpus", "cpu_model", "engine", "exit_code",
            "started_at", "ended_at", "validations", "cost_usd", "budget_spent", "models", "hosts",
        ]  # fmt: skip

    def to_representation(self, instance: Attempt) -> dict[str, Any]:
        fields = super().to_representation(instance)
        if not instance.run.entry.is_open_to(self.context["request"].user):
            fields["hosts"] = None  # the agent chose these names, so they are like its log
        return fields


class WorkerList(generics.ListAPIView[Worker]):
    serializer_class = WorkerSerializer
    queryset = Worker.objects.all()


class WaitingList(generics.ListAPIView[Any]):
    """Entries that have runs waiting, oldest first. Others' private ones are left out."""

    serializer_class = WaitingSerializer
    queryset = Run.objects.none()

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        queue = Queue()
        unseen = Entry.objects.exclude(pk__in=Entry.objects.filter(visible_to(request.user)))
        left_out = set(unseen.values_list("pk", flat=True))
        page = self.paginate_queryset([w for w in queue.waiting if w.line.entry not in left_out])
        rows = WaitingSerializer(page, many=True, context={"queue": queue})
        return self.get_paginated_response(rows.data)


class AttemptList(generics.ListAPIView[Any]):
    serializer_class = AttemptSerializer
    queryset = Run.objects.none()  # tells the schema what the id in the path is

    def get_queryset(self) -> Any:
        run = get_object_or_404(visible_runs(self.request.user), pk=self.kwargs["pk"])
        return run.attempts.defer("log_tail")
