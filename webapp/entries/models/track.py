from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from benchmark.sandbox.access import Network
from benchmark.sandbox.job import Limits
from benchmark.scheduling import ResourceRequest
from graders.units import MIB
from webapp.core.formatting import mebibytes

MAX_TIME_LIMIT_S = 30 * 24 * 3600
NETWORKS = {
    Network.OFFLINE.value: "no network",
    Network.MODELS.value: "listed models only",
    Network.ALLOWLIST.value: "listed models and hosts",
    Network.MIRROR.value: "listed models, packages and weights",
    Network.OPEN.value: "open network",
}
OPEN_NETWORK_HINT = "Its agent could reach the internet, where answers and solutions can be found"
LIMIT_FIELDS = (
    "gpus", "gpu_model", "cpus", "memory_mb", "disk_mb", "shm_mb", "pids", "time_limit_s",
    "snapshot_interval_s", "network",
)  # fmt: skip


class Availability(models.TextChoices):
    LISTED = "listed", "Listed in the launch form"
    UNLISTED = "unlisted", "Unlisted, but launched by its id"
    CLOSED = "closed", "Closed to new entries"


class Track(models.Model):
    """The limits that a run is held to."""

    id = models.SlugField(primary_key=True, max_length=60)
    title = models.CharField(max_length=100)
    gpus = models.PositiveSmallIntegerField("GPUs", default=0)
    gpu_model = models.CharField(
        "GPU model",
        max_length=100,
        blank=True,
        help_text="Whole words of its name, such as A10 or H100 80GB. Empty takes any.",
    )
    cpus = models.PositiveSmallIntegerField("CPUs", validators=[MinValueValidator(1)])
    memory_mb = models.PositiveIntegerField("memory (MiB)", validators=[MinValueValidator(16)])
    disk_mb = models.PositiveIntegerField("disk (MiB)", validators=[MinValueValidator(16)])
    shm_mb = models.PositiveIntegerField(
        "shared memory (MiB)",
        default=4096,
        validators=[MinValueValidator(1)],
        help_text="PyTorch's data loaders fail on Docker's own default of 64.",
    )
    pids = models.PositiveIntegerField(
        "processes and threads", default=4096, validators=[MinValueValidator(16)]
    )
    time_limit_s = models.PositiveIntegerField(
        "time limit (s)", validators=[MinValueValidator(1), MaxValueValidator(MAX_TIME_LIMIT_S)]
    )
    snapshot_interval_s = models.PositiveIntegerField(
        "seconds between snapshots", default=3600, validators=[MinValueValidator(1)]
    )
    network = models.CharField(max_length=10, choices=NETWORKS, default=Network.OFFLINE.value)
    availability = models.CharField(
        max_length=10, choices=Availability, default=Availability.LISTED.value
    )
    is_default = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["is_default"], condition=models.Q(is_default=True), name="one_default_track"
            )
        ]

    def __str__(self) -> str:
        return self.title

    def clean(self) -> None:
        if self.gpu_model and not self.gpus:
            raise ValidationError("A track with a GPU model needs at least one GPU.")
        if self.is_default and self.has_open_network:
            raise ValidationError("The default track cannot have an open network.")
        if self.is_default and self.availability != Availability.LISTED:
            raise ValidationError("The default track must be listed.")
        used = Track.objects.filter(pk=self.pk, entries__isnull=False)
        stored = used.values(*LIMIT_FIELDS).first() or {}
        if changed := [name for name, value in stored.items() if getattr(self, name) != value]:
            raise ValidationError(
                f"Entries have run under its limits, so {', '.join(changed)} cannot change. "
                "Add a track with another id, and close this one."
            )

    @property
    def has_open_network(self) -> bool:
        return self.network == Network.OPEN

    @property
    def hardware(self) -> str:
        gpus = f"{self.gpus} × {self.gpu_model or 'GPU'}, " if self.gpus else ""
        cpus = f"{self.cpus} CPU{'s' * (self.cpus != 1)}"
        return f"{gpus}{cpus}, {mebibytes(self.memory_mb)} memory"

    def needs(self, architecture: str) -> ResourceRequest:
        sizes = (self.cpus, self.memory_mb, self.disk_mb, self.gpus, self.gpu_model)
        return ResourceRequest(*sizes, architecture=architecture)

    def limits(self, time_limit_s: int) -> Limits:
        return Limits(
            cpus=self.cpus,
            memory_bytes=self.memory_mb * MIB,
            disk_bytes=self.disk_mb * MIB,
            shm_bytes=self.shm_mb * MIB,
            pids=self.pids,
            time_limit_s=time_limit_s,
        )
