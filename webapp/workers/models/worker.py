from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.db import models
from django.utils import timezone

from benchmark.sandbox.gpus import Gpu
from webapp.accounts.models import Team

SILENT_AFTER = timedelta(seconds=30)


class WorkerStatus(models.TextChoices):
    READY = "ready"
    PAUSED = "paused"
    RESTING = "resting"
    UNFIT = "unfit"
    SILENT = "silent"


class Worker(models.Model):
    """A host that runs agents, as it last described itself."""

    name = models.SlugField(primary_key=True, max_length=60)
    home_key = models.CharField(max_length=200, db_default="", editable=False)  # who has the name
    is_paused = models.BooleanField(
        "paused", default=False, help_text="It finishes its runs, and takes no new ones."
    )
    resting_until = models.DateTimeField(
        null=True,
        blank=True,
        help_text="After losing many attempts in a row. Clear it once mended.",
    )

    architecture = models.CharField(max_length=16, blank=True)
    cpu_model = models.CharField("CPU model", max_length=200, blank=True)
    cpus = models.PositiveIntegerField("CPUs", default=0)
    memory_mb = models.PositiveIntegerField("memory (MiB)", default=0)
    free_disk_mb = models.PositiveIntegerField("free disk (MiB)", default=0)
    gpus = models.JSONField("GPUs", default=list)
    engine = models.CharField(max_length=200, blank=True)  # its version and runtime

    engine_problem = models.TextField(blank=True)  # why it has no engine
    problem = models.TextField(blank=True)  # why else it takes no runs
    seen_at = models.DateTimeField(null=True)
    engine_seen_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> WorkerStatus:
        if self.seen_at is None or self.seen_at < silent_before():
            return WorkerStatus.SILENT
        if self.engine_problem or self.problem:
            return WorkerStatus.UNFIT
        if self.is_paused:
            return WorkerStatus.PAUSED
        if self.resting_until and self.resting_until > timezone.now():
            return WorkerStatus.RESTING
        return WorkerStatus.READY

    @property
    def status_sentence(self) -> str:
        match self.status:
            case WorkerStatus.SILENT:
                return f"Last heard {naturaltime(self.seen_at)}." if self.seen_at else "Stopped."
            case WorkerStatus.UNFIT:
                return "Its Docker engine does not answer." if self.engine_problem else self.problem
            case WorkerStatus.PAUSED:
                return "It finishes its runs, and takes no new ones."
            case WorkerStatus.RESTING:
                return "Several runs in a row could not be started on it."
            case _:
                return self.engine

    @property
    def gpu_list(self) -> tuple[Gpu, ...]:
        return tuple(Gpu(**fields) for fields in self.gpus)

    @property
    def gpu_summary(self) -> str:
        return summarise(self.gpu_list)


class Turn(models.Model):
    """When a run of this user's was last placed."""

    owner = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Turn of user {self.owner_id}"


class TeamTurn(models.Model):
    """A team takes turns as one, however many of its members launch."""

    team = models.OneToOneField(Team, models.CASCADE, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return f"Turn of team {self.team_id}"


def silent_before() -> datetime:
    return timezone.now() - min(SILENT_AFTER, timedelta(seconds=settings.WORKER_GONE_SECONDS))


def queue_of(worker_name: str) -> str:
    return f"worker.{worker_name}"


def summarise(gpus: Iterable[Gpu]) -> str:
    counts = Counter(f"{gpu.name} ({gpu.memory_mb / 1024:.0f} GiB)" for gpu in gpus)
    return ", ".join(f"{count} × {name}" for name, count in counts.items())
