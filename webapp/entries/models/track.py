from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from benchmark.sandbox.job import Limits

MIB = 1024**2
MAX_TIME_LIMIT_S = 30 * 24 * 3600


class Track(models.Model):
    """The limits that a run is held to."""

    id = models.SlugField(primary_key=True, max_length=60)
    title = models.CharField(max_length=100)
    cpus = models.PositiveSmallIntegerField("CPUs", validators=[MinValueValidator(1)])
    memory_mb = models.PositiveIntegerField("memory (MB)", validators=[MinValueValidator(16)])
    disk_mb = models.PositiveIntegerField("disk (MB)", validators=[MinValueValidator(16)])
    shm_mb = models.PositiveIntegerField(
        "shared memory (MB)",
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

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.title

    @property
    def hardware(self) -> str:
        return f"{self.cpus} CPU{'s' * (self.cpus != 1)}, {self.memory_mb / 1024:.3g} GB memory"

    def limits(self, time_limit_s: int) -> Limits:
        return Limits(
            cpus=self.cpus,
            memory_bytes=self.memory_mb * MIB,
            disk_bytes=self.disk_mb * MIB,
            shm_bytes=self.shm_mb * MIB,
            pids=self.pids,
            time_limit_s=time_limit_s,
        )
