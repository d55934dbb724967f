from typing import Self

from django.db import models
from django.utils import timezone

from benchmark.sandbox.errors import Fault
from benchmark.sandbox.gpus import Gpu
from benchmark.sandbox.usage import Usage
from webapp.core.steps import Stepped
from webapp.entries.models import Run
from webapp.workers.models.worker import Worker, queue_of, summarise
from webapp.workers.names import attempt_sandbox


class AttemptState(models.TextChoices):
    STARTING = "starting"
    RUNNING = "running"
    ENDED = "ended"  # the agent had its turn, whatever it made of it
    LOST = "lost"  # our fault
    STOPPED = "stopped"  # by a cancellation, or because its worker was shut down


LIVE_STATES = (AttemptState.STARTING, AttemptState.RUNNING)


FAULTS = {
    Fault.ERROR.value: "an error on its worker",
    Fault.SANDBOX_STOPPED.value: "its engine or sandbox stopped",
    Fault.DISK_FULL.value: "its worker's disk filled up",
    Fault.GATEWAY_DOWN.value: "its gateway was down",
    Fault.GPU_LOST.value: "its GPU stopped answering",
    Fault.HOST_GONE.value: "its worker went away",
    Fault.ANSWERS_CHANGED.value: "its answers were missing or had changed",
}


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def holding(self) -> Self:
        """Those whose sandbox may still exist, and so hold their GPUs, live or not."""
        return self.filter(due_at__isnull=False)


class Attempt(Stepped):
    """One try at a run, in a sandbox of its own. Only our faults give a run another."""

    task_name = "advance_attempt"

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts")
    number = models.PositiveSmallIntegerField()
    state = models.CharField(
        max_length=10, choices=AttemptState, default=AttemptState.STARTING, db_index=True
    )
    fault = models.CharField(max_length=20, choices=FAULTS, blank=True)
    note = models.TextField(blank=True)  # for operators: it may name paths on the host

    worker = models.ForeignKey(Worker, models.PROTECT, related_name="attempts")
    gpus = models.JSONField(default=list)
    cpu_model = models.CharField(max_length=200, blank=True)
    engine = models.CharField(max_length=200, blank=True)

    disk_used_mb = models.PositiveIntegerField(default=0)
    usage_json = models.TextField(blank=True)
    cost_usd = models.FloatField(null=True, default=0)  # unknown, if a model had no price
    log_tail = models.TextField(blank=True)
    exit_code = models.IntegerField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    objects = AttemptQuerySet.as_manager()

    class Meta:
        ordering = ["run_id", "number"]
        constraints = [
            models.UniqueConstraint(fields=["run", "number"], name="one_attempt_per_number"),
            models.UniqueConstraint(
                fields=["run"],
                condition=models.Q(state__in=["starting", "running"]),
                name="one_live_attempt",
            ),
        ]

    def __str__(self) -> str:
        return f"Attempt {self.number} at run {self.run_id}"

    @property
    def sandbox_name(self) -> str:
        return attempt_sandbox(self.run_id, self.number)

    @property
    def queue(self) -> str:
        return queue_of(self.worker_id)

    @property
    def gpu_list(self) -> tuple[Gpu, ...]:
        return tuple(Gpu(**fields) for fields in self.gpus)

    @property
    def hardware(self) -> str:
        return "; ".join(filter(None, [summarise(self.gpu_list), self.cpu_model, self.engine]))

    @property
    def usage(self) -> Usage:
        return Usage.from_json(self.usage_json)

    @property
    def age_s(self) -> float:
        return (timezone.now() - self.started_at).total_seconds() if self.started_at else 0

    @property
    def seconds(self) -> float | None:
        if self.started_at and self.ended_at:
            return (self.ended_at - self.started_at).total_seconds()
        return None


class Sample(models.Model):
    """An agent's load at one moment."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="samples")
    at_s = models.FloatField()
    cpu_seconds = models.FloatField()  # since the start
    cpus = models.FloatField()  # the mean since the sample before
    memory_mb = models.FloatField()
    gpu_percent = models.FloatField(null=True)
    gpu_memory_mb = models.FloatField(null=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"Attempt {self.attempt_id} after {self.at_s:.0f} s"
